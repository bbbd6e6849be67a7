package decorrelate

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// Ordering returns the keys by which a sort has ordered r, if any, so that the
// order can be restored after a join or a window. They read the relation
// returned, which is r with any columns that they need after its own.
func Ordering(r ir.Rel) (_ ir.Rel, _ []expr.SortKey, err error) {
	defer catch(&err)
	r, keys := ordering(r)
	return r, keys, nil
}

func ordering(r ir.Rel) (ir.Rel, []expr.SortKey) {
	var own []expr.SortKey
	switch r := r.(type) {
	case *ir.Sort:
		own = r.Keys
	case *ir.Filter, *ir.Fetch, *ir.Project, *ir.Extend:
	default:
		return r, nil
	}
	input, keys := ordering(r.Inputs()[0])
	if len(keys) == 0 {
		return r, own
	}
	switch r := r.(type) {
	case *ir.Project:
		out := project(input, slices.Concat(r.Exprs, expr.SortExprs(keys))...)
		keys = slices.Clone(keys)
		for i, column := range ir.Columns(out)[len(r.Exprs):] {
			keys[i].Expr = column
		}
		return out, keys
	case *ir.Extend:
		keys = slices.Clone(keys)
		for i := range keys {
			keys[i].Expr = shiftFrom(keys[i].Expr, width(r.Input), width(r)-width(r.Input))
		}
		return extendWider(r, input, func(e expr.Expr) expr.Expr { return e }), keys
	}
	if input != r.Inputs()[0] {
		r = r.WithInputs([]ir.Rel{input})
	}
	return r, slices.Concat(own, keys) // A sort is stable.
}
