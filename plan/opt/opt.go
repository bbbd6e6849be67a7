// Package opt rewrites a plan into a cheaper one with the same answer.
//
// A rule is one file, and the list in this file is their only order. No rule
// makes an expression run on a row that it would not have met, so none adds an
// error; one may remove an error from a value that nobody reads. The package
// knows only the IR.
package opt

import (
	"fmt"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

type rule struct {
	name  string
	apply func(ir.Rel) (ir.Rel, error)
}

var rules = []rule{
	{"prune-columns", pruneColumns},
	{"merge-projects", bottomUp(mergeProjects)},
	{"push-filters", bottomUp(pushFilter)},
	{"push-fetches", bottomUp(pushFetch)},
	{"prune-columns", pruneColumns},
	{"merge-projects", bottomUp(mergeProjects)},
}

// Optimize applies every rule.
func Optimize(plan ir.Rel) (ir.Rel, error) {
	for _, r := range rules {
		next, err := r.apply(plan)
		if err != nil {
			return nil, fmt.Errorf("rule %s: %w", r.name, err)
		}
		if !slices.EqualFunc(plan.Fields(), next.Fields(), sameType) {
			return nil, fmt.Errorf("rule %s changed the result from %s to %s",
				r.name, ir.FormatFields(plan.Fields()), ir.FormatFields(next.Fields()))
		}
		plan = next
	}
	return plan, nil
}

func sameType(a, b types.Field) bool { return a.Type.Identical(b.Type) }

// bottomUp applies a rewrite of one relation to each, inputs first.
func bottomUp(rewrite func(ir.Rel) ir.Rel) func(ir.Rel) (ir.Rel, error) {
	var visit func(ir.Rel) ir.Rel
	visit = func(r ir.Rel) ir.Rel {
		inputs := r.Inputs()
		for i, input := range inputs {
			inputs[i] = visit(input)
		}
		return rewrite(r.WithInputs(inputs))
	}
	return func(r ir.Rel) (ir.Rel, error) { return visit(r), nil }
}

// substitute replaces each column reference in exprs.
func substitute(exprs []expr.Expr, replace func(*expr.Column) expr.Expr) ([]expr.Expr, error) {
	out := make([]expr.Expr, len(exprs))
	for i, e := range exprs {
		var err error
		out[i], err = expr.Rewrite(e, func(node expr.Expr) (expr.Expr, error) {
			if column, ok := node.(*expr.Column); ok {
				return replace(column), nil
			}
			return node, nil
		})
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

// inline rewrites exprs, which read the output of p, to read its input. It
// declines if that would repeat a computation or pass the limits of an
// expression, and if a call would get a literal, which may resolve differently.
func inline(exprs []expr.Expr, p *ir.Project) ([]expr.Expr, bool) {
	used, safe := map[int]bool{}, true
	for _, e := range exprs {
		expr.Walk(e, func(node expr.Expr) bool {
			if column, ok := node.(*expr.Column); ok {
				switch p.Exprs[column.Index()].(type) {
				case *expr.Call:
					safe = safe && !used[column.Index()]
					used[column.Index()] = true
				case *expr.Literal:
					safe = safe && node == e
				}
			}
			return safe
		})
	}
	if !safe {
		return nil, false
	}
	out, err := substitute(exprs, func(column *expr.Column) expr.Expr { return p.Exprs[column.Index()] })
	return out, err == nil
}
