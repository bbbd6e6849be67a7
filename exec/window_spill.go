package exec

import (
	"encoding/binary"
	"slices"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
	"warpflight/gpu/window"
	"warpflight/plan/ir"
)

// windowSpilling partitions the rows by their keys. If ordered is set, they come in the order of the input.
func (r *run) windowSpilling(in source, rel *ir.Window, w *window.Operator, ordered bool, out sink) error {
	width, sorts := len(rel.Input.Fields()), onlyRanks(rel)
	if sorts && len(rel.Partition)+len(rel.Order) == 0 {
		return r.rankSorted(in, rel, out)
	}
	keys := make([]expr.SortKey, len(rel.Partition))
	for i, e := range rel.Partition {
		keys[i].Expr = e
	}
	partitioned := func(in source, width int, out sink) error {
		p := partitioning{run: r, what: "one partition of a window", keys: [][]expr.Expr{rel.Partition}}
		p.work = func(a *attempt, in []source) error { return r.windowOver(in[0], in[0], w, a.to(out)) }
		if sorts {
			p.alike = func(a *attempt, in []source) error {
				st := sorter{run: r, limit: noLimit, spills: true}
				return r.rankSorted(func(sorted sink) error { return st.sortBy(slices.Concat(keys, rel.Order), in[0], width, sorted) }, rel, a.to(out))
			}
		}
		return p.over(in)
	}
	if !ordered || len(keys) == 0 && !sorts {
		return partitioned(in, width, out)
	}
	return r.keepingOrder(in, width, func(in source, out sink) error { return partitioned(in, width+1, out) }, out)
}

// onlyRanks reports whether a row's results follow from those of the row that a sort puts before it.
// An ordered dictionary is sorted by its keys' order, which differs from chunk to chunk, and partitioned by value.
func onlyRanks(rel *ir.Window) bool {
	return !slices.ContainsFunc(rel.Calls, func(w *expr.Window) bool {
		return w.Name != "row_number" && w.Name != "rank" && w.Name != "dense_rank"
	}) && !slices.ContainsFunc(slices.Concat(rel.Partition, expr.SortExprs(rel.Order)), func(e expr.Expr) bool { return e.Type().Ordered })
}

// rankSorted ranks rows that come in the window's order, a piece at a time. Each piece is ranked behind
// the last row of the one before, and the rows in that row's partition go on from its results.
func (r *run) rankSorted(in source, rel *ir.Window, out sink) error {
	number, err := expr.NewWindow("row_number", nil, expr.Frame{})
	if err != nil {
		return err
	}
	calls := append(slices.Clip(rel.Calls), number)
	w, err := window.New(rel.Partition, rel.Order, calls)
	if err != nil {
		return err
	}
	var last chunk // of operands
	defer func() { last.table.Release() }()
	before := make([]int64, len(calls)) // its results
	return r.pieces(in)(func(c chunk) error {
		var held owner
		defer held.release()
		operands, err := held.chunk(r.project(c, nil, w.Operands()...))
		if err == nil && last.table == nil { // The first row follows a peer whose number is 0.
			last, err = operands.slice(0, 1)
			for i, call := range calls {
				if call.Name != number.Name {
					before[i] = 1
				}
			}
		}
		if err != nil {
			return err
		}
		joined, err := held.table(r.concatenateTables([]*column.Table{last.table, operands.table}))
		if err != nil {
			return err
		}
		alone, err := held.table(w.Run(r.ctx, r.s, joined, 1+c.rows))
		if err != nil {
			return err
		}
		results, err := held.table(r.continued(alone, calls, before))
		if err == nil {
			before, err = r.lastRow(results)
		}
		if err != nil {
			return err
		}
		hold(&held, last.table)
		if last, err = operands.slice(c.rows-1, 1); err != nil {
			return err
		}
		return out.emit(tableOf(slices.Concat(c.table.Columns(), results.Columns()[:len(rel.Calls)])...))
	})
}

// continued returns the ranks of all rows but the first, whose true ones are before. The last call is row_number.
func (r *run) continued(ranks *column.Table, calls []*expr.Window, before []int64) (_ *column.Table, err error) {
	call := func(name string, a, b expr.Expr) (e expr.Expr) {
		if err == nil {
			e, err = expr.NewCall(name, []expr.Expr{a, b})
		}
		return e
	}
	number := len(calls) - 1
	row := expr.NewColumn(len(calls), types.Field{Type: types.Of(types.Int32)})
	inLaterPartition := call("not_equal", reference(ranks, number), call("add", expr.Int64(2), row))
	outputs := make([]expr.Expr, len(calls))
	for i, w := range calls {
		rank, from := reference(ranks, i), before[number]
		if w.Name == "dense_rank" {
			from = before[i]
		}
		cases := []expr.When{
			{If: inLaterPartition, Then: rank},
			{If: call("equal", rank, expr.Int64(1)), Then: expr.Int64(before[i])}, // A peer of the first row.
		}
		if further := call("add", rank, expr.Int64(from-1)); err == nil {
			outputs[i], err = expr.NewCase(cases, further)
		}
	}
	if err != nil {
		return nil, err
	}
	rest, err := ranks.Slice(1, ranks.NumRows()-1)
	if err != nil {
		return nil, err
	}
	defer rest.Release()
	results, _, err := pipeline.FromNumbered(rest, rest.NumRows()).Project(outputs...).Materialize(r.ctx, r.s)
	return results, err
}

// lastRow reads the last row of int64 columns.
func (r *run) lastRow(t *column.Table) ([]int64, error) {
	const width = 8
	values, ranges := make([]int64, t.NumCols()), make([]cuda.Range, t.NumCols())
	for i, c := range t.Columns() {
		ranges[i] = cuda.Range{Host: make([]byte, width), Device: c.Data() + cuda.Ptr(width*(c.Len()-1))}
	}
	err := r.s.DownloadAll(ranges...)
	for i, read := range ranges {
		values[i] = int64(binary.LittleEndian.Uint64(read.Host))
	}
	return values, err
}
