package opt

import (
	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// pushFilter moves a filter beneath projects and into the filter below, so that
// a chain of them ends as one project over one filter, which is one pipeline.
// A conjunct never fails on a row that another one drops.
func pushFilter(r ir.Rel) ir.Rel {
	f, ok := r.(*ir.Filter)
	if !ok {
		return r
	}
	switch below := f.Input.(type) {
	case *ir.Project:
		if condition, ok := inline([]expr.Expr{f.Condition}, below); ok {
			return below.WithInputs([]ir.Rel{pushFilter(&ir.Filter{Input: below.Input, Condition: condition[0]})})
		}
	case *ir.Filter:
		conjuncts := append(expr.Conjuncts(below.Condition), expr.Conjuncts(f.Condition)...)
		if both, err := expr.NewCall("and", conjuncts); err == nil { // else it is too large
			return &ir.Filter{Input: below.Input, Condition: both}
		}
	}
	return r
}
