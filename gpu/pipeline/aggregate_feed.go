package pipeline

import (
	"context"
	"slices"

	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// feed is one way for rows to reach the table, and the cells that they update.
type feed struct {
	to   *Aggregator
	set  *Aggregator // Of a feed of distinct arguments: what finds them.
	keys []expr.Expr

	operands []expr.Expr
	cells    []*cell

	// The operands are told apart as nodes over stand-ins for the input's columns.
	graph    *graph
	standIns []*node
}

func newFeed(to *Aggregator, keys []expr.Expr) *feed {
	return &feed{to: to, keys: keys, graph: newGraph()}
}

// identify returns the same node for equal expressions.
func (f *feed) identify(e expr.Expr) *node {
	for _, i := range expr.Columns(e) {
		for len(f.standIns) <= min(i, maxColumns) {
			f.standIns = append(f.standIns, f.graph.leaf(nil, types.DataType{}, false))
		}
		if i < 0 || i > maxColumns {
			return new(node) // Adding a flow reports it.
		}
	}
	return f.graph.node(e, f.standIns, map[expr.Expr]*node{})
}

// maxColumns is more than any table has.
const maxColumns = 1 << 20

// operand returns the position of e among the operands, which it joins if it is new.
func (f *feed) operand(e expr.Expr) int {
	n := f.identify(e)
	i := slices.IndexFunc(f.operands, func(o expr.Expr) bool { return f.identify(o) == n && o.Nullable() == e.Nullable() })
	if i < 0 {
		i, f.operands = len(f.operands), append(f.operands, e)
	}
	return i
}

// add updates the feed's cells with the rows of a flow.
func (f *feed) add(ctx context.Context, flow Flow) error {
	if flow = flow.Project(slices.Concat(f.keys, f.operands)...); flow.err != nil || flow.n == 0 {
		return flow.err
	}
	// The table may point to a string, so that must outlast its row.
	temporary := func(n *node) bool { return n.scratch > 0 }
	if slices.ContainsFunc(flow.columns[:len(f.keys)], temporary) ||
		slices.ContainsFunc(f.cells, func(c *cell) bool { return c.record && temporary(flow.columns[len(f.keys)+c.operands[0]]) }) {
		return flow.Chunks(ctx, f.to.stream, 0, func(t *column.Table, n int) error { return f.addStored(ctx, From(t, n)) })
	}
	return f.addStored(ctx, flow)
}

// cellsPerKernel keeps a kernel's cells in registers, and its compile time short.
const cellsPerKernel = 16

// addStored is add for a flow whose columns are the keys and then the operands.
func (f *feed) addStored(ctx context.Context, flow Flow) error {
	if flow.n == 0 {
		return nil
	}
	f.to.keys.noteNulls(flow.columns)
	cells := slices.DeleteFunc(slices.Clone(f.cells), func(c *cell) bool {
		if c.class != nullCountCell {
			return false
		}
		n := flow.columns[len(f.keys)+c.operands[0]]
		// An operand that no other cell reads may still have to fail.
		return !n.nullable && (!n.fallible ||
			slices.ContainsFunc(f.cells, func(d *cell) bool { return d != c && slices.Contains(d.operands, c.operands[0]) }))
	})
	if err := f.addCells(ctx, flow, cells); err != nil {
		return err
	}
	for _, c := range cells {
		c.reach += c.reachIn(flow.columns[len(f.keys):], flow.n)
	}
	return nil
}

func (f *feed) addCells(ctx context.Context, flow Flow, cells []*cell) error {
	a := f.to
	if a.lister != nil {
		if added, err := a.addListed(ctx, groupInput{f, flow, cells}); added || err != nil {
			return err
		}
	}
	for first := 0; first == 0 || first < len(cells); first += cellsPerKernel {
		if err := (groupInput{f, flow, cells[first:min(first+cellsPerKernel, len(cells))]}).update(ctx, first == 0); err != nil {
			return err
		}
		if a.lister != nil { // The sample has chosen it, and no row has been added.
			return f.addCells(ctx, flow, cells)
		}
	}
	return nil
}
