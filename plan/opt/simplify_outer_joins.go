package opt

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// simplifyOuterJoins stops a join from padding a side with nulls where a filter
// or a join above would drop every row so padded.
func simplifyOuterJoins(p *pass, plan ir.Rel) ir.Rel { return p.rejecting(plan, nil) }

// rejecting rewrites r, whose reader drops the rows with a null in any of the columns.
func (p *pass) rejecting(r ir.Rel, columns []int) ir.Rel {
	if p.isShared(r) {
		columns = nil
	}
	return p.once(r, func() ir.Rel {
		var below []int
		switch r := r.(type) {
		case *ir.Join:
			return p.rejectingJoin(r, columns)
		case *ir.Filter:
			below = union(columns, rejected(r.Condition))
		case *ir.Project:
			below = nullifying(ir.At(r.Exprs, columns)...)
		case *ir.Aggregate:
			keys, _ := cut(columns, len(r.Keys))
			below = nullifying(ir.At(r.Keys, keys)...)
		case *ir.Union:
			below = columns
		case *ir.Sort:
			if r.Limit == ir.NoLimit {
				below = columns
			}
		}
		return mapInputs(r, func(input ir.Rel) ir.Rel { return p.rejecting(input, below) })
	})
}

func (p *pass) rejectingJoin(r *ir.Join, columns []int) ir.Rel {
	j := pairOf(r)
	var above, own [2][]int
	for _, c := range columns {
		if side, column, ok := j.source(c); ok {
			above[side] = append(above[side], column)
		}
	}
	if kind := withoutPadding(r.Kind, len(above[left]) > 0, len(above[right]) > 0); kind != r.Kind {
		out := *r
		out.Kind, j.Join = kind, &out
	}
	own[left], own[right] = cut(rejected(j.Residual), j.leftWidth)
	inputs := j.Inputs()
	for side := range inputs {
		var below []int
		if kinds[j.Kind].copies(side) {
			below = above[side]
		}
		if !kinds[j.Kind].keeps[side] {
			below = union(below, own[side])
			for i, key := range j.keys(side) {
				if !j.NullsMatch[i] {
					below = union(below, nullifying(key))
				}
			}
		}
		inputs[side] = p.rejecting(inputs[side], below)
	}
	return withInputs(j.Join, inputs...)
}

// withoutPadding returns the kind that does not pad the given sides.
func withoutPadding(kind ir.JoinKind, onLeft, onRight bool) ir.JoinKind {
	switch {
	case kind == ir.Left && onRight, kind == ir.Right && onLeft, kind == ir.Full && onLeft && onRight:
		return ir.Inner
	case kind == ir.Full && onLeft:
		return ir.Left
	case kind == ir.Full && onRight:
		return ir.Right
	}
	return kind
}

// rejected returns the columns in which a null keeps the condition from being true.
func rejected(condition expr.Expr) (columns []int) {
	switch name, args := callOf(condition); name {
	case "and":
		for _, arg := range args {
			columns = union(columns, rejected(arg))
		}
	case "or":
		for i, arg := range args {
			others := rejected(arg)
			if i == 0 {
				columns = others
			}
			columns = slices.DeleteFunc(columns, func(c int) bool { return !slices.Contains(others, c) })
		}
	case "is_not_null", "is_false":
		return nullifying(args...)
	default:
		return nullifying(condition)
	}
	return columns
}

// nullifying returns the columns in which a null makes one of exprs null.
func nullifying(exprs ...expr.Expr) (columns []int) {
	for _, e := range exprs {
		expr.Walk(e, func(node expr.Expr) bool {
			if c, ok := columnOf(node); ok {
				columns = append(columns, c)
			}
			call, ok := node.(*expr.Call)
			return ok && (call.Function().Nulls == expr.NullIfAny || call.Function().Name == "in")
		})
	}
	return union(columns, nil)
}
