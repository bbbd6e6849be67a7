package decorrelate

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// compared keeps the rows that meet a comparison with a correlated aggregate by a semi
// join, and reports whether it could. That is so if the subquery is null where it has no
// rows, and can be computed for groups that no outer row asks for without failing.
func (a *attacher) compared(condition expr.Expr) bool {
	test, ok := condition.(*expr.Call)
	if !ok || len(test.Args()) != 2 || test.Function().Nulls != expr.NullIfAny || mayFail(test) || expr.NeedsWholeColumn(test) {
		return false
	}
	side := slices.IndexFunc(test.Args(), a.Holds)
	s := a.subqueryOf(test.Args()[max(side, 0)])
	if s == nil || !s.scalar || a.Holds(test.Args()[1-side]) || slices.ContainsFunc(s.Outer, func(b Binding) bool { return a.hard(b.Value) }) {
		return false
	}
	input, value := s.Rel, ir.Columns(s.Rel)[0]
	for p, ok := input.(*ir.Project); ok && expr.Size(value) <= maxInlined; p, ok = input.(*ir.Project) {
		input, value = p.Input, inline(value, p.Exprs)
	}
	c := a.correlation(s.Outer)
	summary, ok := input.(*ir.Aggregate)
	if !ok || len(summary.Keys) > 0 || !c.dependent(summary) || !readsRow(value) || !isSafe(value, summary.Measures) {
		return false
	}
	p, ok := c.pullAggregate(summary)
	if !ok {
		return false
	}
	p.rel, p.outputs = computed(p.rel, []expr.Expr{inline(value, p.outputs)}, always)
	p, args := c.beside(p, width(a.rel)), slices.Clone(test.Args())
	args[side] = p.outputs[0]
	a.rel = join(a.rel, p.rel, ir.LeftSemi, append(p.conditions, must(test.WithArgs(args)))...)
	return true
}

// isSafe reports whether e, which reads measures, is null where they have no rows, and cannot fail.
func isSafe(e expr.Expr, measures []*expr.Aggregate) bool {
	switch e := e.(type) {
	case *expr.Column:
		return e.Index() >= 0 && measures[e.Index()].Nullable()
	case *expr.Call:
		fits := e.Type().IsFixedPoint() && wholeDigits(e, measures) < e.Type().Precision-e.Type().Scale
		return e.Function().Nulls == expr.NullIfAny && (fits || !e.Code().Raises) &&
			!slices.ContainsFunc(e.Args(), func(arg expr.Expr) bool { return !isSafe(arg, measures) })
	}
	return true
}

// wholeDigits bounds the digits of e before the point, which in a measure are often fewer than its type has.
func wholeDigits(e expr.Expr, measures []*expr.Aggregate) int32 {
	const unknown, rowCount = 100, 19
	ofType := func(e expr.Expr) int32 {
		if t := expr.ValueType(e.Type()); t.IsFixedPoint() {
			return t.Precision - t.Scale
		} else if t.IsIntegralNotBool() {
			return int32(5*t.Width()+1) / 2
		}
		return unknown
	}
	switch x := e.(type) {
	case *expr.Column:
		if m := measures[max(x.Index(), 0)]; x.Index() >= 0 && m.Name == expr.Sum {
			return ofType(m.Args[0]) + rowCount
		} else if x.Index() >= 0 && m.Name == expr.Avg {
			return ofType(m.Args[0])
		}
	case *expr.Call:
		if x.Function().Name == "multiply" {
			return wholeDigits(x.Args()[0], measures) + wholeDigits(x.Args()[1], measures)
		}
		return unknown
	}
	return ofType(e)
}
