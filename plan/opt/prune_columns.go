package opt

import (
	"maps"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// pruneColumns makes each relation return only the columns that are read above
// it. It leaves projects that only pick columns, for mergeProjects to remove.
func pruneColumns(p *pass, plan ir.Rel) ir.Rel {
	n := &narrower{pass: p, wanted: map[ir.Rel][]int{}}
	everything := ir.Positions(width(plan))
	// A shared subplan keeps what any reader wants, so a first round only asks them all.
	if shared := p.sharedFromTop(plan); len(shared) > 0 {
		n.asking = true
		n.narrow(plan, everything)
		for _, r := range shared {
			n.narrowRelation(r, n.wanted[r])
		}
		n.asking = false
	}
	return n.narrow(plan, everything)
}

// sharedFromTop lists the shared subplans, each after all those that read it.
func (p *pass) sharedFromTop(plan ir.Rel) (shared []ir.Rel) {
	if len(p.readers) == 0 {
		return nil
	}
	arrived := map[ir.Rel]bool{}
	var visit func(ir.Rel)
	visit = func(r ir.Rel) {
		if arrived[r] {
			return
		}
		for _, input := range r.Inputs() {
			visit(input)
		}
		if p.isShared(r) {
			arrived[r], shared = true, append(shared, r)
		}
	}
	visit(plan)
	slices.Reverse(shared)
	return shared
}

type narrower struct {
	*pass
	asking bool
	wanted map[ir.Rel][]int // of each shared subplan
}

// narrow returns r with only the wanted columns, whose positions ascend.
func (n *narrower) narrow(r ir.Rel, wanted []int) ir.Rel {
	switch {
	case !n.isShared(r):
		return n.narrowRelation(r, wanted)
	case n.asking:
		n.wanted[r] = union(n.wanted[r], wanted)
		return pick(r, wanted)
	}
	kept := n.wanted[r]
	return pick(n.once(r, func() ir.Rel { return n.narrowRelation(r, kept) }), within(kept, wanted))
}

func (n *narrower) narrowRelation(r ir.Rel, wanted []int) ir.Rel {
	switch r := r.(type) {
	case *ir.Scan:
		if len(wanted) == len(r.Columns) {
			return r
		}
		return scanOf(r, wanted)
	case *ir.Values:
		return &ir.Values{Rows: r.Rows, Columns: ir.At(r.Columns, wanted), Output: ir.At(r.Output, wanted)}
	case *ir.Project:
		out, _ := n.narrowInput(&ir.Project{Input: r.Input, Exprs: ir.At(r.Exprs, wanted), Output: ir.At(r.Output, wanted)}, nil)
		if p, _ := out.(*ir.Project); isIdentity(p) {
			return p.Input
		}
		return out
	case *ir.Filter, *ir.Sort, *ir.Fetch:
		out, kept := n.narrowInput(r, wanted)
		return pick(out, within(kept, wanted))
	case *ir.Union:
		return mapInputs(r, func(part ir.Rel) ir.Rel { return n.narrow(part, wanted) })
	case *ir.Compact:
		kept, out := union(wanted, r.Keys), *r
		out.Input, out.Keys = n.narrow(r.Input, kept), within(kept, r.Keys)
		return pick(&out, within(kept, wanted))
	case *ir.Join:
		return n.narrowJoin(pairOf(r), wanted)
	case *ir.Aggregate:
		return n.narrowAggregate(r, wanted)
	case *ir.Window:
		return n.narrowWindow(r, wanted)
	case *ir.Extend:
		return n.narrowExtend(r, wanted)
	}
	// Any other relation reads all the columns of its inputs.
	return pick(mapInputs(r, func(input ir.Rel) ir.Rel { return n.narrow(input, ir.Positions(width(input))) }), wanted)
}

// narrowInput narrows the one input of r to what r reads and what it passes on,
// and returns which columns those are.
func (n *narrower) narrowInput(r ir.Rel, passed []int) (_ ir.Rel, kept []int) {
	kept = union(passed, expr.Columns(ir.Exprs(r)...))
	out := withInputs(r, n.narrow(r.Inputs()[0], kept))
	if len(kept) == 0 || kept[len(kept)-1] == len(kept)-1 { // No column has moved.
		return out, kept
	}
	return n.mapExprs(out, func(e expr.Expr) expr.Expr { return renumber(e, kept) }), kept
}

func (n *narrower) narrowJoin(j pair, wanted []int) ir.Rel {
	kept := [2][]int{expr.Columns(j.LeftKeys...), expr.Columns(j.RightKeys...)}
	marked := false
	for _, c := range wanted {
		if side, column, ok := j.source(c); ok {
			kept[side] = append(kept[side], column)
		} else {
			marked = true
		}
	}
	if j.Kind == ir.LeftMark && !marked {
		return n.narrow(j.Left, wanted)
	}
	for _, c := range expr.Columns(j.Residual) {
		side, column := j.locate(c)
		kept[side] = append(kept[side], column)
	}
	l, r, out := union(kept[left], nil), union(kept[right], nil), *j.Join
	out.Left, out.LeftKeys = n.narrow(j.Left, l), renumberAll(j.LeftKeys, l)
	out.Right, out.RightKeys = n.narrow(j.Right, r), renumberAll(j.RightKeys, r)
	both := slices.Concat(l, offset(r, j.leftWidth))
	out.Residual = renumber(j.Residual, both)
	if !kinds[j.Kind].returns[left] {
		return pick(&out, within(r, wanted))
	}
	return pick(&out, within(both, wanted)) // A mark is found where the right columns begin.
}

func (n *narrower) narrowAggregate(r *ir.Aggregate, wanted []int) ir.Rel {
	keys, measures := cut(wanted, len(r.Keys))
	if len(r.Keys)+len(measures) == 0 {
		return &ir.Values{Rows: 1}
	}
	out, _ := n.narrowInput(&ir.Aggregate{Input: r.Input, Keys: r.Keys, Measures: ir.At(r.Measures, measures)}, nil)
	return pick(out, slices.Concat(keys, ir.Span(len(r.Keys), len(measures))))
}

func (n *narrower) narrowWindow(r *ir.Window, wanted []int) ir.Rel {
	passed, calls := cut(wanted, width(r.Input))
	if len(calls) == 0 {
		return n.narrow(r.Input, passed)
	}
	out, kept := n.narrowInput(&ir.Window{Input: r.Input, Partition: r.Partition, Order: r.Order, Calls: ir.At(r.Calls, calls)}, passed)
	return pick(out, append(within(kept, passed), ir.Span(len(kept), len(calls))...))
}

// narrowExtend also drops the calls whose outputs nobody reads.
func (n *narrower) narrowExtend(r *ir.Extend, wanted []int) ir.Rel {
	live := map[int]bool{}
	for _, c := range wanted {
		live[c] = true
	}
	var calls []ir.Call
	first := len(r.Output)
	for _, call := range slices.Backward(r.Calls) {
		first -= len(call.Output)
		if outputs := ir.Span(first, len(call.Output)); slices.ContainsFunc(outputs, func(c int) bool { return live[c] }) {
			calls = append(calls, call)
			for _, c := range slices.Concat(outputs, expr.Columns(call.Args...)) {
				live[c] = true
			}
		}
	}
	kept := slices.Sorted(maps.Keys(live))
	fromInput, _ := cut(kept, first)
	input := n.narrow(r.Input, fromInput)
	if len(calls) == 0 {
		return input
	}
	out := ir.NewExtend(input)
	for _, call := range slices.Backward(calls) {
		call.Args = renumberAll(call.Args, kept)
		out.Add(call)
	}
	return pick(out, within(kept, wanted))
}

// cut splits ascending positions into those before n, and the rest counted from n.
func cut(columns []int, n int) (before, after []int) {
	i, _ := slices.BinarySearch(columns, n)
	return columns[:i], offset(columns[i:], -n)
}

func offset(columns []int, by int) []int {
	out := make([]int, len(columns))
	for i, c := range columns {
		out[i] = c + by
	}
	return out
}

func renumber(e expr.Expr, kept []int) expr.Expr {
	return expr.Renumber(e, func(c int) int {
		position, _ := slices.BinarySearch(kept, c)
		return position
	})
}

func renumberAll(exprs []expr.Expr, kept []int) []expr.Expr {
	out := make([]expr.Expr, len(exprs))
	for i, e := range exprs {
		out[i] = renumber(e, kept)
	}
	return out
}

// within returns where each of columns lies in kept.
func within(kept, columns []int) []int {
	out := make([]int, len(columns))
	for i, c := range columns {
		out[i], _ = slices.BinarySearch(kept, c)
	}
	return out
}
