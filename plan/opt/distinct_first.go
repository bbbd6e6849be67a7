package opt

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// distinctFirst drops the duplicates among a join's rows before an aggregate whose measures all take
// the distinct values of one column. Where few rows go, that is cheaper than a table of all the others.
func distinctFirst(p *pass, r ir.Rel) ir.Rel {
	a, ok := r.(*ir.Aggregate)
	if !ok || len(a.Measures) == 0 || !a.Measures[0].Distinct {
		return r
	}
	input, _ := p.beneathPicks(a.Input)
	exprs := slices.Concat(a.Keys, a.Measures[0].Args)
	alike := func(m *expr.Aggregate) bool {
		return m.Distinct && m.Filter == nil && slices.Contains([]string{expr.Count, expr.Sum, expr.Avg}, m.Name) &&
			slices.EqualFunc(m.Args, a.Measures[0].Args, expr.Same)
	}
	isColumn := func(e expr.Expr) bool { _, ok := columnOf(e); return ok }
	if _, joined := input.(*ir.Join); !joined || !all(a.Measures, alike) || !all(exprs, isColumn) {
		return r
	}
	columns := expr.Columns(exprs...)
	distinct := &ir.Compact{Input: pick(a.Input, columns), Op: ir.Distinct, Keys: ir.Positions(len(columns))}
	if p.rows(distinct) < mostPassing*p.rows(a.Input) {
		return r
	}
	out := &ir.Aggregate{Input: distinct, Keys: a.Keys}
	for _, m := range a.Measures {
		out.Measures = append(out.Measures, m.WithDistinct(false))
	}
	return p.mapExprs(out, func(e expr.Expr) expr.Expr {
		return expr.Renumber(e, func(c int) int { return slices.Index(columns, c) })
	})
}
