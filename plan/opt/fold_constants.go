package opt

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// foldConstants replaces calls on literals by their values. One that fails stays
// a call, and so raises only if a row evaluates it.
//
// Plain arithmetic is done here. The evaluator may have to compile a kernel, so
// it is asked only where that can change the plan: for a constant in a condition
// that counts as fallible until its value is known.
func foldConstants(p *pass, r ir.Rel) ir.Rel {
	var evaluate Evaluator
	switch r.(type) {
	case *ir.Filter, *ir.Join:
		evaluate = p.evaluate
	}
	changed := false
	out, err := ir.MapExprs(r, func(e expr.Expr) (expr.Expr, error) {
		folded := fold(e, nil)
		if evaluate != nil && expr.CanFail(folded) {
			folded = fold(folded, evaluate)
		}
		changed = changed || folded != e
		return folded, nil
	})
	if err != nil || !changed || !sameTypes(out.Fields(), r.Fields()) {
		return r // An aggregate may take a literal amiss, as a function may.
	}
	return out
}

func fold(e expr.Expr, evaluate Evaluator) expr.Expr {
	call, ok := e.(*expr.Call)
	if !ok {
		return e
	}
	if evaluate != nil && isConstant(e) && expr.CanFail(e) && !grows(e) {
		if value := evaluate(e); value != nil {
			return value
		}
		return e
	}
	args := slices.Clone(call.Args())
	for i, arg := range args {
		args[i] = fold(arg, evaluate)
	}
	e, _ = withArgs(call, args)
	if value := expr.Fold(e); value != nil {
		return value
	}
	return e
}
