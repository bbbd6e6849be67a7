package opt

import (
	"maps"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// pruneColumns makes each relation return only the columns that are read above
// it. It leaves projects that only pick columns, for mergeProjects to remove.
func pruneColumns(r ir.Rel) (ir.Rel, error) { return narrow(r, ir.Positions(len(r.Fields()))) }

// narrow returns r with only the wanted columns, whose positions ascend.
func narrow(r ir.Rel, wanted []int) (ir.Rel, error) {
	switch r := r.(type) {
	case *ir.Scan:
		return &ir.Scan{Name: r.Name, Table: r.Table, Columns: ir.At(r.Columns, wanted), Output: ir.At(r.Output, wanted)}, nil
	case *ir.Values:
		return &ir.Values{Rows: r.Rows, Columns: ir.At(r.Columns, wanted), Output: ir.At(r.Output, wanted)}, nil
	case *ir.Project:
		exprs := ir.At(r.Exprs, wanted)
		input, exprs, err := narrowFor(r.Input, expr.Columns(exprs...), exprs)
		return &ir.Project{Input: input, Exprs: exprs, Output: ir.At(r.Output, wanted)}, err
	case *ir.Filter:
		kept := union(wanted, expr.Columns(r.Condition))
		input, condition, err := narrowFor(r.Input, kept, []expr.Expr{r.Condition})
		if err != nil {
			return nil, err
		}
		return ir.Pick(&ir.Filter{Input: input, Condition: condition[0]}, within(kept, wanted)), nil
	case *ir.Fetch:
		input, err := narrow(r.Input, wanted)
		return r.WithInputs([]ir.Rel{input}), err
	case *ir.Compact:
		kept, out := union(wanted, r.Keys), *r
		input, err := narrow(r.Input, kept)
		if err != nil {
			return nil, err
		}
		out.Input, out.Keys = input, within(kept, r.Keys)
		return ir.Pick(&out, within(kept, wanted)), nil
	case *ir.Extend:
		return narrowExtend(r, wanted)
	}
	// Any other relation reads all the columns of its inputs.
	inputs := r.Inputs()
	for i := range inputs {
		var err error
		if inputs[i], err = pruneColumns(inputs[i]); err != nil {
			return nil, err
		}
	}
	return ir.Pick(r.WithInputs(inputs), wanted), nil
}

// narrowFor narrows input to the kept columns, and renumbers exprs to match.
func narrowFor(input ir.Rel, kept []int, exprs []expr.Expr) (ir.Rel, []expr.Expr, error) {
	input, err := narrow(input, kept)
	if err != nil {
		return nil, nil, err
	}
	exprs, err = renumber(exprs, kept)
	return input, exprs, err
}

// narrowExtend also drops the calls whose outputs nobody reads.
func narrowExtend(r *ir.Extend, wanted []int) (ir.Rel, error) {
	live := map[int]bool{}
	for _, c := range wanted {
		live[c] = true
	}
	var calls []ir.Call
	first := len(r.Output)
	for _, call := range slices.Backward(r.Calls) {
		first -= len(call.Output)
		outputs := make([]int, len(call.Output))
		for i := range outputs {
			outputs[i] = first + i
		}
		if slices.ContainsFunc(outputs, func(c int) bool { return live[c] }) {
			calls = append(calls, call)
			for _, c := range slices.Concat(outputs, expr.Columns(call.Args...)) {
				live[c] = true
			}
		}
	}
	kept := slices.Sorted(maps.Keys(live))
	fromInput, _ := slices.BinarySearch(kept, first)
	input, err := narrow(r.Input, kept[:fromInput])
	if err != nil || len(calls) == 0 {
		return input, err
	}
	out := ir.NewExtend(input)
	for _, call := range slices.Backward(calls) {
		if call.Args, err = renumber(call.Args, kept); err != nil {
			return nil, err
		}
		out.Add(call)
	}
	return ir.Pick(out, within(kept, wanted)), nil
}

func renumber(exprs []expr.Expr, kept []int) ([]expr.Expr, error) {
	return substitute(exprs, func(column *expr.Column) expr.Expr {
		position, _ := slices.BinarySearch(kept, column.Index())
		return expr.NewColumn(position, column.Field())
	})
}

// within returns where each of columns lies in kept.
func within(kept, columns []int) []int {
	out := make([]int, len(columns))
	for i, c := range columns {
		out[i], _ = slices.BinarySearch(kept, c)
	}
	return out
}

func union(a, b []int) []int {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
