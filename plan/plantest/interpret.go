package plantest

import (
	"fmt"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// Interpret runs a plan over Filled tables row by row, so that tests of rewrites
// need no kernels. It reports whether any row failed. Each frame is a whole partition.
func Interpret(plan ir.Rel) (rows []Row, failed bool) {
	in := interpreter{done: map[ir.Rel][]Row{}}
	rows = in.run(plan)
	return rows, in.failed
}

type interpreter struct {
	failed bool
	done   map[ir.Rel][]Row
}

func (in *interpreter) results(exprs []expr.Expr, r Row) Row {
	out := values(exprs, r)
	for i, v := range out {
		if v == any(errFault) {
			in.failed, out[i] = true, nil
		}
	}
	return out
}

func (in *interpreter) passes(condition expr.Expr, r Row) bool {
	if condition == nil {
		return true
	}
	v := values(expr.Conjuncts(condition), r)
	if slices.Contains(v, nil) || slices.Contains(v, any(false)) {
		return false
	}
	in.failed = in.failed || slices.Contains(v, any(errFault))
	return true
}

func (in *interpreter) run(plan ir.Rel) []Row {
	if _, ok := in.done[plan]; !ok {
		var input []Row
		for _, r := range plan.Inputs() {
			input = append(input, in.run(r)...)
		}
		in.done[plan] = in.step(plan, input)
	}
	return in.done[plan]
}

func (in *interpreter) step(plan ir.Rel, input []Row) (out []Row) {
	switch r := plan.(type) {
	case *ir.Scan:
		t, _ := r.Table.(Filled)
		for _, whole := range t.Rows() {
			out = append(out, ir.At(whole, r.Columns))
		}
	case *ir.Values:
		for i := range r.Rows {
			var row Row
			for _, column := range r.Columns {
				row = append(row, value(column[i], nil))
			}
			out = append(out, row)
		}
	case *ir.Union:
		out = input
	case *ir.Filter:
		out = slices.DeleteFunc(input, func(v Row) bool { return !in.passes(r.Condition, v) })
	case *ir.Project:
		for _, v := range input {
			out = append(out, in.results(r.Exprs, v))
		}
	case *ir.Fetch:
		out = firstRows(input[min(int(r.Offset), len(input)):], r.Count)
	case *ir.Sort:
		slices.SortStableFunc(input, inOrder(r.Keys))
		out = firstRows(input, r.Limit)
	case *ir.Compact:
		for _, group := range in.groups(ir.Pick(r.Input, r.Keys).Exprs, input) {
			out = append(out, group[0])
		}
	case *ir.Aggregate:
		out = in.aggregate(r, input)
	case *ir.Window:
		out = in.window(r, input)
	case *ir.Join:
		out = in.join(r, in.run(r.Left), in.run(r.Right))
	default:
		panic("cannot interpret " + plan.String())
	}
	return out
}

// inOrder sorts ascending with nulls last, or the reverse.
func inOrder(keys []expr.SortKey) func(a, b Row) int {
	return func(a, b Row) int {
		for _, key := range keys {
			if order := Order(value(key.Expr, a), value(key.Expr, b)); order != 0 && key.Descending {
				return -order
			} else if order != 0 {
				return order
			}
		}
		return 0
	}
}

func firstRows(rows []Row, limit int64) []Row {
	if limit == ir.NoLimit {
		return rows
	}
	return rows[:min(int(limit), len(rows))]
}

// Groups gathers the rows that have the same key, in order of appearance.
func Groups(rows []Row, key func(Row) Row) (groups [][]Row) {
	places := map[string]int{}
	for _, v := range rows {
		text := fmt.Sprint(key(v))
		if _, ok := places[text]; !ok {
			places[text], groups = len(groups), append(groups, nil)
		}
		groups[places[text]] = append(groups[places[text]], v)
	}
	return groups
}

func (in *interpreter) groups(keys []expr.Expr, rows []Row) [][]Row {
	return Groups(rows, func(r Row) Row { return in.results(keys, r) })
}

func (in *interpreter) measure(m *expr.Aggregate, group []Row) any {
	var args []Row
	for _, v := range group {
		if in.passes(m.Filter, v) {
			args = append(args, in.results(m.Args, v))
		}
	}
	return Reduce(m.Name, args)
}

func (in *interpreter) aggregate(r *ir.Aggregate, input []Row) (out []Row) {
	groups := in.groups(r.Keys, input)
	if len(r.Keys) == 0 {
		groups = [][]Row{input}
	}
	for _, group := range groups {
		var result Row
		if len(r.Keys) > 0 {
			result = in.results(r.Keys, group[0])
		}
		for _, m := range r.Measures {
			result = append(result, in.measure(m, group))
		}
		out = append(out, result)
	}
	return out
}

func (in *interpreter) window(r *ir.Window, input []Row) (out []Row) {
	order := inOrder(r.Order)
	for _, group := range in.groups(r.Partition, input) {
		slices.SortStableFunc(group, order)
		for i, v := range group {
			result := slices.Clone(v)
			for _, call := range r.Calls {
				switch call.Name {
				case "row_number":
					result = append(result, int64(i+1))
				case "rank":
					peer, _ := slices.BinarySearchFunc(group, v, order)
					result = append(result, int64(peer+1))
				default:
					result = append(result, in.measure(call.Aggregate, group))
				}
			}
			out = append(out, result)
		}
	}
	return out
}

// compare says whether a pair matches, or nil if only a null in an IN keeps it from doing so.
func (in *interpreter) compare(j *ir.Join, l, r Row) any {
	var match any = true
	a, b := values(j.LeftKeys, l), values(j.RightKeys, r)
	for i := range a {
		if null := a[i] == nil || b[i] == nil; null && j.NullAware && i == len(a)-1 {
			match = nil
		} else if a[i] != b[i] || null && !j.NullsMatch[i] {
			return false
		}
	}
	if !in.passes(j.Residual, slices.Concat(l, r)) {
		return false
	}
	return match
}

// join returns its rows backwards, since a join promises no order.
func (in *interpreter) join(j *ir.Join, lefts, rights []Row) (out []Row) {
	is := func(kinds ...ir.JoinKind) bool { return slices.Contains(kinds, j.Kind) }
	matched := make([]bool, len(rights))
	for _, l := range lefts {
		in.results(j.LeftKeys, l)
		var mark any = false
		for i, r := range rights {
			switch match := in.compare(j, l, r); {
			case match == true:
				in.failed = in.failed || mark == true && is(ir.LeftSingle)
				if mark, matched[i] = true, true; is(ir.Inner, ir.Left, ir.Right, ir.Full, ir.LeftSingle) {
					out = append(out, slices.Concat(l, r))
				}
			case match == nil && mark == false:
				mark = nil
			}
		}
		switch {
		case is(ir.LeftMark):
			out = append(out, slices.Concat(l, Row{mark}))
		case is(ir.LeftSemi) && mark == true, is(ir.LeftAnti) && mark == false:
			out = append(out, l)
		case is(ir.Left, ir.Full, ir.LeftSingle) && mark == false:
			out = append(out, slices.Concat(l, make(Row, len(j.Right.Fields()))))
		}
	}
	for i, r := range rights {
		in.results(j.RightKeys, r)
		if is(ir.RightSemi) && matched[i] || is(ir.RightAnti) && !matched[i] {
			out = append(out, r)
		} else if is(ir.Right, ir.Full) && !matched[i] {
			out = append(out, slices.Concat(make(Row, len(j.Left.Fields())), r))
		}
	}
	slices.Reverse(out)
	return out
}
