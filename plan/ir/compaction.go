package ir

import "warpflight/gpu/types"

// Equality says which rows are duplicates of each other.
type Equality struct {
	Nulls types.NullEquality
	NaNs  types.NaNEquality
}

// CompactOp is how a Compact chooses its rows.
type CompactOp uint8

// The stream compaction operators.
const (
	Distinct CompactOp = iota
	StableDistinct
	Unique
	DropNulls
	DropNaNs
)

// Compact keeps some rows of its input, with all their columns, by looking at
// the Keys columns. There is at least one key.
type Compact struct {
	Input     Rel
	Op        CompactOp
	Keys      []int
	Keep      types.Keep // Distinct, StableDistinct, Unique
	Equality  Equality   // the same; Unique always takes NaNs for equal
	Threshold int        // DropNulls, DropNaNs
}

// SummaryOp is what a Summary computes.
type SummaryOp uint8

// The operators that return something other than their input's rows.
const (
	DistinctIndices SummaryOp = iota
	UniqueCount
	DistinctCount
	UniqueCountColumn
	DistinctCountColumn
)

// Summary takes every column of its input as a key, and returns one int64
// column of positions or one count.
type Summary struct {
	Input      Rel
	Op         SummaryOp
	Keep       types.Keep       // DistinctIndices
	Equality   Equality         // DistinctIndices and the table counts
	NullPolicy types.NullPolicy // the column counts
	NaNPolicy  types.NaNPolicy  // the column counts
}

// Fields implements Rel.
func (r *Compact) Fields() []types.Field { return r.Input.Fields() }

// Inputs implements Rel.
func (r *Compact) Inputs() []Rel { return []Rel{r.Input} }

// WithInputs implements Rel.
func (r *Compact) WithInputs(in []Rel) Rel {
	out := *r
	out.Input = in[0]
	return &out
}

// Fields implements Rel.
func (r *Summary) Fields() []types.Field {
	name := "count"
	if r.Op == DistinctIndices {
		name = "index"
	}
	return []types.Field{{Name: name, Type: types.Of(types.Int64)}}
}

// Inputs implements Rel.
func (r *Summary) Inputs() []Rel { return []Rel{r.Input} }

// WithInputs implements Rel.
func (r *Summary) WithInputs(in []Rel) Rel {
	out := *r
	out.Input = in[0]
	return &out
}
