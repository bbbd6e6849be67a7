package pipeline

import (
	"fmt"
	"slices"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// Flow is rows that have not been computed yet: a source, and the stages that
// they go through. It is an immutable value that borrows all that it reads, and
// the flows made from one source serve one goroutine.
//
// Adding a stage runs nothing and cannot fail: a sink reports what was wrong.
type Flow struct {
	// The source is positions 0 to n-1. A side that no stage finds has a path.
	n     int
	paths map[*side]path

	stages  []stage
	graph   *graph
	columns []*node
	types   []types.DataType // A shared node may differ in the descriptive part of its type.
	err     error
}

// side is a table that a flow reads: the source's, or the build side of a join.
// Each row of the flow has one row of it.
type side struct {
	mayMiss bool // That row may be NO_ROW.
	first   bool // That row is always 0.
	// With a parent, and no path of its own, that row is the list's entry for the parent's row.
	parent *side
	list   cuda.Ptr
}

// path leads from a position to a side's row through lists of rows, of which
// any can hold NO_ROW. An empty one leads to the position itself.
type path []cuda.Ptr

// pathTo returns the path of a side that no stage finds.
func (f Flow) pathTo(to *side) path {
	if own, ok := f.paths[to]; ok || to.parent == nil {
		return own
	}
	return append(slices.Clip(f.pathTo(to.parent)), to.list)
}

// isSource reports whether the flow's positions are the rows of a side.
func (f Flow) isSource(of *side) bool {
	own, ok := f.paths[of]
	return ok && len(own) == 0
}

// stage is a part of a kernel that drops rows, or finds their rows in a side.
type stage interface{ print(p *program) }

// From returns the n rows of input, which may be nil if it has no columns.
func From(input *column.Table, n int) Flow {
	var columns []*column.Column
	if input != nil {
		columns = input.Columns()
	}
	f, source := newFlow(n)
	if n < 0 || n > column.MaxLen || len(columns) > 0 && columns[0].Len() != n {
		f.err = fmt.Errorf("pipeline: %w: the input does not have %d rows", types.ErrSizeMismatch, n)
	}
	return f.withStored(source, columns...)
}

// FromNumbered is From with a last column of Int32 row numbers.
func FromNumbered(input *column.Table, n int) Flow {
	f := From(input, n)
	numbers := new(side)
	f.paths[numbers] = nil
	return f.with(f.graph.rowNumber(numbers))
}

// newFlow returns n rows without columns, and the side whose rows they are.
func newFlow(n int) (Flow, *side) {
	source := new(side)
	return Flow{n: n, paths: map[*side]path{source: nil}, graph: newGraph()}, source
}

// MaxRows is the number of rows before any stage has dropped some.
func (f Flow) MaxRows() int { return f.n }

// Filter keeps the rows on which condition is true; nil keeps all. An operand
// of its top-level "and" cannot fail on a row that another operand drops.
func (f Flow) Filter(condition expr.Expr) Flow {
	if condition == nil || f.err != nil {
		return f
	}
	var conjuncts []*node
	conjuncts, f.err = f.conjuncts(condition)
	return f.where(test{conjuncts: conjuncts})
}

// Project replaces the columns. An output is evaluated where it is used, on the
// rows that get there. A bare column, of any type, passes through as it is stored.
func (f Flow) Project(outputs ...expr.Expr) Flow {
	if f.err != nil {
		return f
	}
	if f.columns, f.err = f.nodes(outputs...); f.err != nil {
		return f
	}
	f.types = make([]types.DataType, len(outputs))
	for i, e := range outputs {
		f.types[i] = e.Type()
	}
	return f
}

// Stored returns, borrowed, the stored column that e takes its values from if it is
// a bare reference to one, and otherwise nil.
func (f Flow) Stored(e expr.Expr) *column.Column {
	if f = f.Project(e); f.err != nil {
		return nil
	}
	return f.columns[0].column
}

func (f Flow) then(st stage) Flow {
	f.stages = append(slices.Clip(f.stages), st)
	return f
}

// with appends columns.
func (f Flow) with(columns ...*node) Flow {
	f.columns, f.types = append(slices.Clip(f.columns), columns...), slices.Grow(slices.Clip(f.types), len(columns))
	for _, n := range columns {
		f.types = append(f.types, n.expr.Type())
	}
	return f
}

func (f Flow) withStored(from *side, columns ...*column.Column) Flow {
	nodes := make([]*node, len(columns))
	for i, c := range columns {
		nodes[i] = f.graph.packed(from, Plain(c))
	}
	return f.with(nodes...)
}

// nodes binds expressions to the flow's columns.
func (f Flow) nodes(exprs ...expr.Expr) (nodes []*node, err error) {
	bound := map[expr.Expr]*node{}
	for _, e := range exprs {
		expr.Walk(e, func(e expr.Expr) bool {
			if err == nil {
				err = f.check(e)
			}
			return err == nil
		})
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, f.graph.node(e, f.columns, bound))
	}
	return nodes, nil
}

// conjuncts binds the operands of a condition's top-level "and".
func (f Flow) conjuncts(condition expr.Expr) ([]*node, error) {
	if t := expr.ValueType(condition.Type()); !t.IsBoolean() && t.ID != types.Empty {
		return nil, fmt.Errorf("pipeline: %w: the condition is %s, not boolean", types.ErrInvalidType, t)
	}
	condition, err := expr.NewCast(condition, types.Of(types.Bool8), expr.CastError)
	if err != nil {
		return nil, err
	}
	operands, err := f.nodes(expr.Conjuncts(condition)...)
	return f.graph.guardArguments("and", operands), err
}

// check makes sure that kernels read only what is there.
func (f Flow) check(e expr.Expr) error {
	switch e := e.(type) {
	case nil:
		return fmt.Errorf("pipeline: %w: an expression is nil", types.ErrInvalidArgument)
	case *expr.Call:
		if e.Function().WholeColumn {
			return fmt.Errorf("pipeline: %w: %s works on whole columns", types.ErrUnsupported, e.Function().Name)
		}
	case *expr.Column:
		if e.Index() < 0 || e.Index() >= len(f.types) {
			return fmt.Errorf("pipeline: %w: column %d of an input with %d", types.ErrOutOfRange, e.Index(), len(f.types))
		}
		have := f.types[e.Index()]
		if !have.Equal(e.Type()) || expr.ValueType(have).Precision > expr.ValueType(e.Type()).Precision {
			return fmt.Errorf("pipeline: %w: column %s is %s, not %s", types.ErrTypeMismatch, e, have, e.Type())
		}
	}
	return nil
}
