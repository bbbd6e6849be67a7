package opt

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// dropSorts removes the sorts whose order cannot show in the result.
func dropSorts(p *pass, plan ir.Rel) ir.Rel { return p.keepingOrder(plan, true) }

// orderless lists the aggregates whose values do not depend on the order of rows, but for rounding.
var orderless = []string{
	expr.Count, expr.ApproxCountDistinct, expr.Sum, expr.Sum0, expr.Avg, expr.Min, expr.Max, expr.BoolAnd, expr.BoolOr,
	expr.Variance, expr.VariancePop, expr.StdDev, expr.StdDevPop, expr.Covariance, expr.CovariancePop, expr.Corr, expr.Median, expr.Quantile,
}

// keepingOrder rewrites r, where shows says whether its reader depends on the order of its rows.
func (p *pass) keepingOrder(r ir.Rel, shows bool) ir.Rel {
	shows = shows || p.isShared(r)
	return p.once(r, func() ir.Rel {
		switch r := r.(type) {
		case *ir.Join: // The side that streams may pass its order on.
			return withInputs(r, p.keepingOrder(r.Left, shows), p.keepingOrder(r.Right, false))
		case *ir.Sort:
			if !shows && r.Limit == ir.NoLimit {
				return p.keepingOrder(r.Input, false)
			}
		}
		return mapInputs(r, func(input ir.Rel) ir.Rel { return p.keepingOrder(input, showsThrough(r, shows)) })
	})
}

// showsThrough reports whether the order of the rows that r streams can show, given whether that of its own can.
func showsThrough(r ir.Rel, shows bool) bool {
	switch r := r.(type) {
	case *ir.Aggregate:
		return !all(r.Measures, func(m *expr.Aggregate) bool { return slices.Contains(orderless, m.Name) })
	case *ir.Filter, *ir.Project, *ir.Extend, *ir.Union, *ir.Join:
		return shows
	}
	return true // In a sort, among ties.
}

// OrderShows returns the relations of a plan whose order of rows can show in its result.
func OrderShows(plan ir.Rel) map[ir.Rel]bool {
	found := map[ir.Rel]bool{}
	var visit func(r ir.Rel, shows bool)
	visit = func(r ir.Rel, shows bool) {
		if known, seen := found[r]; known || seen && !shows {
			return
		}
		found[r] = shows
		_, isJoin := r.(*ir.Join)
		for i, input := range r.Inputs() {
			visit(input, (!isJoin || i == 0) && showsThrough(r, shows))
		}
	}
	visit(plan, true)
	return found
}
