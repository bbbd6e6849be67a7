package sql

import (
	"fmt"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/build"
	"warpflight/plan/ir"
)

// percentileDisc is the function table's quantile with an option.
const percentileDisc = "percentile_disc"

// orderedSets are the aggregates that take WITHIN GROUP.
var orderedSets = []string{"percentile_cont", percentileDisc, expr.Mode}

// aggregate binds a call without OVER to the column that it will be.
func (s *scope) aggregate(name string, n *pg.FuncCall) value {
	a, order, numeric := s.in("the arguments of an aggregate").measure(name, n)
	if read := expr.Columns(a.Exprs()...); len(read) > 0 && read[len(read)-1] < 0 && !slices.ContainsFunc(a.Exprs(), s.Holds) {
		unsupported("an aggregate of only an outer query's columns")
	}
	if !s.allowsAggregates {
		invalid("an aggregate is not allowed in %s", s.clause)
	}
	field := types.Field{Name: a.Name, Type: a.Type(), Nullable: a.Nullable()}
	key := fmt.Sprint(a, order)
	if _, ok := s.level.known[key]; !ok {
		s.level.known[key] = len(s.level.pending)
		s.pend(pending{measure: a, order: order}, field)
	}
	return value{Expr: expr.NewColumn(len(s.fields)+s.level.known[key], field), numeric: numeric}
}

// measure binds an aggregate. It returns the order that it needs its rows in, and whether the value is numeric.
func (s *scope) measure(name string, n *pg.FuncCall) (_ *expr.Aggregate, order []expr.SortKey, numeric bool) {
	if name == expr.Count && n.GetAggDistinct() && len(n.GetArgs()) == 1 && n.GetArgs()[0].GetRowExpr() != nil {
		unsupported("count(DISTINCT (a, b)); count the rows of a SELECT DISTINCT, or write count(DISTINCT a, b) to skip nulls")
	}
	args, options := s.arguments(n)
	if n.GetAggStar() && name != expr.Count || !n.GetAggStar() && name == expr.Count && len(args) == 0 {
		invalid("* is the argument of count alone, and count needs it or another")
	}
	order = s.sortKeys(n.GetAggOrder())
	if n.GetAggWithinGroup() {
		args = s.withinGroup(name, args, n.GetAggOrder())
	} else if name != expr.Mode && slices.Contains(orderedSets, name) {
		invalid("%s needs WITHIN GROUP", name)
	}
	discrete := name == percentileDisc
	if discrete {
		name, options = expr.Quantile, []expr.Option{option("interpolation", map[bool]string{false: "DISCRETE", true: "DISCRETE_DESCENDING"}[order[0].Descending])}
	}
	var exprs []expr.Expr
	if f := must(expr.Lookup(name)); f.Name == expr.StringAgg && len(args) == 2 {
		exprs = []expr.Expr{s.as(args[0], textType), s.constant(args[1], "the separator", textLiteral(""))}
	} else if discrete {
		exprs = ir.Each(args, s.typed)
	} else {
		exprs = ir.Each(args, func(v value) expr.Expr { return s.measured(f.Name, v) })
	}
	a := must(build.Measure(name, exprs, options...)).WithDistinct(n.GetAggDistinct())
	if n.GetAggFilter() != nil {
		a = must(a.WithFilter(s.in("FILTER").condition(n.GetAggFilter())))
	}
	if a.Name == expr.StringAgg && n.GetAggDistinct() && len(order) == 0 { // PostgreSQL sorts to find the distinct values.
		order = []expr.SortKey{{Expr: exprs[0]}}
	}
	if a.Name != expr.StringAgg && a.Name != expr.Mode { // No other depends on the order.
		order = nil
	}
	if a.Name == expr.Count {
		return a, order, false
	}
	of := valueType(args[0])
	if discrete {
		return a, order, args[0].numeric
	}
	wide := a.Name == expr.Sum && of.IsInteger() && of.Width() == 8
	return a, order, wide || anyNumeric(args...) || of.IsExact() && a.Type().IsFloatingPoint() && len(args) == 1
}

// measured gives the argument of an aggregate the type in which PostgreSQL's answer lies.
func (s *scope) measured(name string, v value) expr.Expr {
	switch name {
	case expr.Count, expr.Min, expr.Max, expr.AnyValue, expr.Mode, expr.StringAgg, expr.ApproxCountDistinct:
		return s.typed(v)
	case expr.BoolAnd, expr.BoolOr:
		return s.as(v, booleanType)
	}
	e := s.as(v, float64Type)
	t := valueType(e)
	keepsType := name == expr.Sum || name == expr.Sum0 || name == expr.Product || name == expr.Quantile
	if !keepsType && (t.IsInteger() || t.IsFloatingPoint()) {
		return s.cast(e, float64Type)
	}
	if !keepsType && t.IsDuration() && !t.TimeOfDay && t.ID < durationType.ID {
		return s.cast(e, durationType)
	}
	return e
}

// withinGroup returns the arguments of the engine's function for those of an ordered-set aggregate.
func (s *scope) withinGroup(name string, args []value, order []*pg.Node) []value {
	if !slices.Contains(orderedSets, name) {
		unsupported("%s WITHIN GROUP", name)
	}
	if len(order) != 1 || name == expr.Mode && len(args) != 0 || name != expr.Mode && len(args) != 1 {
		invalid("%s has the wrong number of arguments or of sort keys", name)
	}
	of := s.expression(order[0].GetSortBy().GetNode())
	if name == expr.Mode {
		return []value{of}
	}
	fraction := s.constant(args[0], "the fraction", expr.Float64(0))
	if fraction, ok := s.cast(fraction, float64Type).(*expr.Literal); ok && !fraction.IsNull() && fraction.Float() >= 0 && fraction.Float() <= 1 {
		if name == percentileDisc {
			return []value{of, {Expr: fraction}}
		}
		if direction(order[0].GetSortBy(), nil).Descending {
			fraction = expr.Float64(1 - fraction.Float())
		}
		return []value{{Expr: s.typed(of)}, {Expr: fraction}}
	}
	invalid("the fraction of %s must be from 0 to 1", name)
	return nil
}

func (s *scope) sortKeys(items []*pg.Node) []expr.SortKey {
	return ir.Each(items, func(item *pg.Node) expr.SortKey {
		return direction(item.GetSortBy(), s.typed(s.expression(item.GetSortBy().GetNode())))
	})
}

func (s *scope) groupingMask(n *pg.GroupingFunc) value {
	if !s.allowsAggregates {
		invalid("GROUPING is not allowed in %s", s.clause)
	}
	if len(n.GetArgs()) > 31 {
		invalid("GROUPING takes at most 31 arguments")
	}
	keys := ir.Each(s.in("the arguments of GROUPING").expressions(n.GetArgs()), s.typed)
	return value{Expr: s.pend(pending{grouping: keys}, types.Field{Name: "grouping", Type: int32Type}), name: "grouping"}
}
