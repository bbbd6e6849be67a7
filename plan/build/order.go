package build

import (
	"math"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/decorrelate"
	"warpflight/plan/ir"
)

// Sort orders input by any number of keys.
func (b *Builder) Sort(input ir.Rel, keys []expr.SortKey) (ir.Rel, error) {
	if len(keys) == 0 {
		return input, nil
	}
	wider, sort, err := attach(b, input, &ir.Sort{Keys: keys})
	if err == nil {
		wider, err = ir.NewSort(wider, sort.Keys, ir.NoLimit)
	}
	if err != nil {
		return nil, err
	}
	return ir.Leading(wider, len(input.Fields())), nil
}

// Limit skips offset rows of input, or none for null, and keeps count, or all for null.
func (b *Builder) Limit(input ir.Rel, offset, count expr.Expr) (ir.Rel, error) {
	skipped, knownOffset := offset.(*expr.Literal)
	kept, knownCount := count.(*expr.Literal)
	if !knownOffset || !knownCount {
		wider, keys, err := decorrelate.Ordering(input)
		if err == nil {
			wider, err = b.NumberedFetch(wider, keys, offset, count, false)
		}
		if err != nil {
			return nil, err
		}
		return ir.Leading(wider, len(input.Fields())), nil
	}
	fetch := &ir.Fetch{Input: input, Count: ir.NoLimit}
	if !skipped.IsNull() {
		fetch.Offset = skipped.Int().Int64()
	}
	if !kept.IsNull() {
		fetch.Count = kept.Int().Int64()
	}
	return fetch, nil
}

// NumberedFetch is a sort and a fetch as a filter on the rows' numbers. That
// serves for limits that are known only at run time, and can keep the rows
// that tie with the last.
func (b *Builder) NumberedFetch(input ir.Rel, keys []expr.SortKey, offset, count expr.Expr, ties bool) (ir.Rel, error) {
	last := "row_number"
	if ties {
		last = "rank"
	}
	var calls []*expr.Window
	for _, name := range []string{"row_number", last} {
		call, err := expr.NewWindow(name, nil, expr.Frame{})
		if err != nil {
			return nil, err
		}
		calls = append(calls, call)
	}
	rel, err := b.window(input, &ir.Window{Order: keys, Calls: calls})
	if err != nil {
		return nil, err
	}
	numbers := ir.Columns(rel)[len(rel.Fields())-len(calls):]
	call := func(name string, args ...expr.Expr) (e expr.Expr) {
		if err == nil {
			e, err = expr.NewCall(name, args)
		}
		return e
	}
	rows := func(n expr.Expr, ifNull int64) expr.Expr {
		for _, id := range []types.ID{types.Uint64, types.Int64} { // The first cast fails on a negative number.
			if err == nil {
				n, err = expr.NewCast(n, types.Of(id), expr.CastError)
			}
		}
		return call("coalesce", n, expr.Int64(ifNull))
	}
	offset, count = rows(offset, 0), rows(count, math.MaxInt64)
	condition := call("and", call("gt", count, expr.Int64(0)), call("gt", numbers[0], offset), call("lte", call("subtract", numbers[1], offset), count))
	if err == nil {
		rel, err = b.Filter(rel, condition)
	}
	if err != nil {
		return nil, err
	}
	return ir.Leading(&ir.Sort{Input: rel, Keys: []expr.SortKey{{Expr: numbers[0]}}, Limit: ir.NoLimit}, len(input.Fields())), nil
}
