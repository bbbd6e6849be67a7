package opt

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// dropSingleCheck makes a plain left join of a single join that cannot find a
// second match, so that other rules may turn it inner or build its other side.
func dropSingleCheck(_ *pass, r ir.Rel) ir.Rel {
	j, ok := r.(*ir.Join)
	if !ok || j.Kind != ir.LeftSingle || !isUnique(j.Right, bareColumns(j.RightKeys)) {
		return r
	}
	out := *j
	out.Kind = ir.Left
	return &out
}

func bareColumns(exprs []expr.Expr) (columns []int) {
	for _, e := range exprs {
		if c, ok := columnOf(e); ok {
			columns = append(columns, c)
		}
	}
	return columns
}

// isUnique reports whether the plan alone proves that no two rows of r agree in all the columns.
func isUnique(r ir.Rel, columns []int) bool {
	covers := func(keys []int) bool { return all(keys, func(key int) bool { return slices.Contains(columns, key) }) }
	switch r := r.(type) {
	case *ir.Values:
		return r.Rows <= 1
	case *ir.Aggregate:
		return covers(ir.Positions(len(r.Keys)))
	case *ir.Compact:
		return isDistinct(r) && covers(r.Keys) && r.Equality == ir.Equality{Nulls: types.NullsEqual, NaNs: types.NaNsEqual}
	case *ir.Project:
		return isUnique(r.Input, bareColumns(ir.At(r.Exprs, columns)))
	case *ir.Fetch:
		return r.Count == 1 || isUnique(r.Input, columns)
	case *ir.Filter, *ir.Sort:
		return isUnique(r.Inputs()[0], columns)
	}
	return false
}
