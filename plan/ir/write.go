package ir

import "warpflight/gpu/types"

// WriteMode says what a Write does about a table that has its name.
type WriteMode uint8

// The modes of a Write.
const (
	// Create fails if there is one.
	Create WriteMode = iota
	// CreateOrReplace replaces it.
	CreateOrReplace
	// CreateOrAppend adds to its rows.
	CreateOrAppend
	// CreateOrIgnore leaves it alone, and writes no rows.
	CreateOrIgnore
	// Append adds to its rows, and fails if there is none.
	Append
)

// Write stores its input as a table, and returns one row with the number of
// rows written. It is only ever the root of a plan.
type Write struct {
	Input Rel
	Name  string
	Mode  WriteMode
	// Stored has the input's types under the table's names.
	Stored []types.Field
}

// Fields implements Rel.
func (*Write) Fields() []types.Field {
	return []types.Field{{Name: "count", Type: types.Of(types.Int64)}}
}

// Inputs implements Rel.
func (r *Write) Inputs() []Rel { return []Rel{r.Input} }

// WithInputs implements Rel.
func (r *Write) WithInputs(in []Rel) Rel { return &Write{in[0], r.Name, r.Mode, r.Stored} }
