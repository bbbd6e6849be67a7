package opt

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// A row holds integers, booleans and nils. A value in the making may also be errFault.
type row []any

var errFault = errors.New("a row failed")

// value evaluates e as the device does: a failure is a value until it reaches a result.
func value(e expr.Expr, r row) any {
	switch e := e.(type) {
	case *expr.Column:
		return r[e.Index()]
	case *expr.Literal:
		switch {
		case e.IsNull():
			return nil
		case e.Type().IsBoolean():
			return e.Bool()
		}
		return e.Int().Int64()
	}
	name, args := callOf(e)
	v := values(args, r)
	failed, null := slices.Contains(v, any(errFault)), slices.Contains(v, nil)
	switch {
	case name == "and" && slices.Contains(v, any(false)), name == "or" && slices.Contains(v, any(true)):
		return name == "or"
	case name == "try" && failed:
		return nil
	case name == "try", name == "coalesce" && v[0] != nil:
		return v[0]
	case name == "coalesce":
		return v[1]
	case failed:
		return errFault
	case name == "is_null", name == "is_not_null":
		return null == (name == "is_null")
	case name == "is_true":
		return v[0] == true
	case name == "is_not_distinct_from":
		return v[0] == v[1]
	case null:
		return nil
	}
	return strictValue(name, v)
}

func strictValue(name string, v row) any {
	x, _ := v[0].(int64)
	y, _ := v[len(v)-1].(int64)
	switch name {
	case "and", "or":
		return name == "and"
	case "not":
		return v[0] == false
	case "equal":
		return v[0] == v[1]
	case "lt":
		return x < y
	case "least":
		return min(x, y)
	case "divide":
		if y == 0 {
			return errFault
		}
		return x / y
	}
	panic("no function " + name)
}

func values(exprs []expr.Expr, r row) row {
	out := make(row, len(exprs))
	for i, e := range exprs {
		out[i] = value(e, r)
	}
	return out
}

// interpreter runs plans row by row, and notes whether any row failed.
type interpreter struct{ failed bool }

func (in *interpreter) results(exprs []expr.Expr, r row) row {
	out := values(exprs, r)
	for i, v := range out {
		if v == any(errFault) {
			in.failed, out[i] = true, nil
		}
	}
	return out
}

func (in *interpreter) passes(condition expr.Expr, r row) bool {
	v := values(conjuncts(condition), r)
	if slices.Contains(v, nil) || slices.Contains(v, any(false)) {
		return false
	}
	in.failed = in.failed || slices.Contains(v, any(errFault))
	return true
}

func (in *interpreter) run(plan ir.Rel) (out []row) {
	var input []row
	if _, isJoin := plan.(*ir.Join); !isJoin {
		for _, r := range plan.Inputs() {
			input = append(input, in.run(r)...)
		}
	}
	switch r := plan.(type) {
	case *ir.Scan:
		t, _ := r.Table.(*stored)
		for _, whole := range t.rows {
			out = append(out, ir.At(whole, r.Columns))
		}
	case *ir.Values:
		out = make([]row, r.Rows)
	case *ir.Union:
		out = input
	case *ir.Filter:
		out = slices.DeleteFunc(input, func(v row) bool { return !in.passes(r.Condition, v) })
	case *ir.Project:
		for _, v := range input {
			out = append(out, in.results(r.Exprs, v))
		}
	case *ir.Fetch:
		out = firstRows(input[min(int(r.Offset), len(input)):], r.Count)
	case *ir.Sort:
		keys := expr.SortExprs(r.Keys)
		slices.SortStableFunc(input, func(a, b row) int { return cmp.Compare(fmt.Sprint(values(keys, a)), fmt.Sprint(values(keys, b))) })
		out = firstRows(input, r.Limit)
	case *ir.Aggregate:
		out = in.aggregate(r, input)
	case *ir.Window: // Each call counts its partition.
		for _, group := range in.groups(r.Partition, input) {
			for _, v := range group {
				out = append(out, slices.Concat(v, slices.Repeat(row{int64(len(group))}, len(r.Calls))))
			}
		}
	case *ir.Join:
		out = in.join(r, in.run(r.Left), in.run(r.Right))
	}
	return out
}

func firstRows(rows []row, limit int64) []row {
	if limit == ir.NoLimit {
		return rows
	}
	return rows[:min(int(limit), len(rows))]
}

func (in *interpreter) groups(keys []expr.Expr, rows []row) (groups [][]row) {
	places := map[string]int{}
	for _, v := range rows {
		key := fmt.Sprint(in.results(keys, v))
		if _, ok := places[key]; !ok {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], v)
	}
	return groups
}

// aggregate takes each measure for a count.
func (in *interpreter) aggregate(r *ir.Aggregate, input []row) (out []row) {
	groups := in.groups(r.Keys, input)
	if len(r.Keys) == 0 {
		groups = [][]row{input}
	}
	for _, group := range groups {
		var result row
		if len(r.Keys) > 0 {
			result = in.results(r.Keys, group[0])
		}
		for _, m := range r.Measures {
			counted := slices.DeleteFunc(slices.Clone(group), func(v row) bool { return slices.Contains(in.results(m.Args, v), nil) })
			result = append(result, int64(len(counted)))
		}
		out = append(out, result)
	}
	return out
}

// compare says whether a pair matches, or nil if only a null in an IN keeps it from doing so.
func (in *interpreter) compare(j *ir.Join, l, r row) any {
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

func (in *interpreter) join(j *ir.Join, lefts, rights []row) (out []row) {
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
			out = append(out, slices.Concat(l, row{mark}))
		case is(ir.LeftSemi) && mark == true, is(ir.LeftAnti) && mark == false:
			out = append(out, l)
		case is(ir.Left, ir.Full, ir.LeftSingle) && mark == false:
			out = append(out, slices.Concat(l, make(row, len(j.Right.Fields()))))
		}
	}
	for i, r := range rights {
		in.results(j.RightKeys, r)
		if is(ir.RightSemi) && matched[i] || is(ir.RightAnti) && !matched[i] {
			out = append(out, r)
		} else if is(ir.Right, ir.Full) && !matched[i] {
			out = append(out, slices.Concat(make(row, len(j.Left.Fields())), r))
		}
	}
	return out
}
