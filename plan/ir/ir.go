// Package ir is the typed logical plan that front ends produce, plan/opt
// rewrites and exec runs.
//
// A plan is made of immutable relations, and one that is an input twice is a
// shared subplan. Each knows its output fields, and refers to its input's
// columns by position. A relation is well typed when it is built, so whoever
// reads one checks nothing. The package knows nothing of Substrait or of devices.
package ir

import (
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// Rel is a relation: an ordered list of rows.
type Rel interface {
	// Fields describes the output columns. Callers do not modify the slice.
	Fields() []types.Field
	// Inputs returns the relations that this one reads.
	Inputs() []Rel
	// WithInputs returns a copy that reads other inputs of the same types.
	WithInputs(inputs []Rel) Rel
	// String describes this relation alone, on one line.
	String() string
}

// Table is a stored table, as far as planning needs to know it.
type Table interface {
	Schema() types.Schema
	// Stored returns the columns that a write must give. Those of Schema may have wider dictionary indices.
	Stored() []types.Field
	// KeyCount returns how many different keys a dictionary column has.
	KeyCount(column int) (int, error)
	NumRows() int64
	// Statistics may read the whole column the first time that it is asked.
	Statistics(column int) (Statistics, error)
}

// Statistics describes a stored column. Only Distinct is an estimate.
type Statistics struct {
	Nulls, Distinct int64
	// Min and Max are the extremes, as stored, of a type that is stored as an
	// integer. They hold only if Ranged.
	Min, Max int64
	Ranged   bool
	// Ascending says that there is no null and no value below the one before it, and
	// Increasing that none equals it either. They may be false though that is so.
	Ascending, Increasing bool
}

// Scan reads some columns of a table, in its order of ingest.
type Scan struct {
	Name    string
	Table   Table
	Columns []int
	Output  []types.Field
}

// Values is a table written out in the plan. It may have rows but no columns.
type Values struct {
	Rows    int
	Columns [][]*expr.Literal
	Output  []types.Field
}

// Filter keeps the rows whose Condition is true. Front ends build one with NewFilter.
type Filter struct {
	Input     Rel
	Condition expr.Expr
}

// Project computes one column from each expression. Front ends build one with NewProject.
type Project struct {
	Input  Rel
	Exprs  []expr.Expr
	Output []types.Field
}

// NoLimit is the Count of a Fetch that takes every row after its offset.
const NoLimit = -1

// Fetch skips Offset rows and keeps the next Count.
type Fetch struct {
	Input         Rel
	Offset, Count int64
}

// Pick returns the columns of input at the given positions.
func Pick(input Rel, columns []int) *Project {
	fields := At(input.Fields(), columns)
	return &Project{Input: input, Exprs: expr.NewColumns(columns, fields), Output: fields}
}

// Leading returns the first n columns of input.
func Leading(input Rel, n int) Rel {
	if len(input.Fields()) == n {
		return input
	}
	return Pick(input, Positions(n))
}

// Columns returns a reference to each column of r.
func Columns(r Rel) []expr.Expr {
	fields := r.Fields()
	return expr.NewColumns(Positions(len(fields)), fields)
}

// AppendInputs appends r.Inputs(). For the common relations it allocates nothing, as the call is direct.
func AppendInputs(to []Rel, r Rel) []Rel {
	switch r := r.(type) {
	case *Project:
		return append(to, r.Inputs()...)
	case *Filter:
		return append(to, r.Inputs()...)
	case *Join:
		return append(to, r.Inputs()...)
	case *Aggregate:
		return append(to, r.Inputs()...)
	case *Sort:
		return append(to, r.Inputs()...)
	}
	return append(to, r.Inputs()...)
}

// UsualRelations is a size for a map by relation, which most plans then need not grow.
const UsualRelations = 28

// Readers counts, for each relation of a plan, how often it is an input. The
// root counts once. A shared subplan has more than one reader.
func Readers(plan Rel) map[Rel]int {
	readers := make(map[Rel]int, UsualRelations)
	var visit func(Rel)
	visit = func(r Rel) {
		if readers[r]++; readers[r] == 1 {
			for _, input := range AppendInputs(make([]Rel, 0, 2), r) {
				visit(input)
			}
		}
	}
	visit(plan)
	return readers
}

// At returns the items at the given positions.
func At[T any](items []T, positions []int) []T {
	out := make([]T, len(positions))
	for i, p := range positions {
		out[i] = items[p]
	}
	return out
}

// Each converts every item.
func Each[From, To any](items []From, convert func(From) To) []To {
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}

// Positions returns 0 to n-1.
func Positions(n int) []int { return Span(0, n) }

// Span returns n positions from first on.
func Span(first, n int) []int {
	out := make([]int, n)
	for i := range out {
		out[i] = first + i
	}
	return out
}

// Fields implements Rel.
func (r *Scan) Fields() []types.Field { return r.Output }

// Inputs implements Rel.
func (*Scan) Inputs() []Rel { return nil }

// WithInputs implements Rel.
func (r *Scan) WithInputs([]Rel) Rel { return r }

// Fields implements Rel.
func (r *Values) Fields() []types.Field { return r.Output }

// Inputs implements Rel.
func (*Values) Inputs() []Rel { return nil }

// WithInputs implements Rel.
func (r *Values) WithInputs([]Rel) Rel { return r }

// Fields implements Rel.
func (r *Filter) Fields() []types.Field { return r.Input.Fields() }

// Inputs implements Rel.
func (r *Filter) Inputs() []Rel { return []Rel{r.Input} }

// WithInputs implements Rel.
func (r *Filter) WithInputs(in []Rel) Rel { return &Filter{in[0], r.Condition} }

// Fields implements Rel.
func (r *Project) Fields() []types.Field { return r.Output }

// Inputs implements Rel.
func (r *Project) Inputs() []Rel { return []Rel{r.Input} }

// WithInputs implements Rel.
func (r *Project) WithInputs(in []Rel) Rel { return &Project{in[0], r.Exprs, r.Output} }

// Fields implements Rel.
func (r *Fetch) Fields() []types.Field { return r.Input.Fields() }

// Inputs implements Rel.
func (r *Fetch) Inputs() []Rel { return []Rel{r.Input} }

// WithInputs implements Rel.
func (r *Fetch) WithInputs(in []Rel) Rel { return &Fetch{in[0], r.Offset, r.Count} }
