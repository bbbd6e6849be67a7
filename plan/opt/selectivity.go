package opt

import (
	"math"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// The parts of the rows that are taken to meet a condition which statistics say nothing of.
const (
	comparisonPart = 1.0 / 3
	otherPart      = 0.1 // A pattern, say.
)

// selectivity estimates the part of the rows that meet a condition, which may be nil.
func (in columns) selectivity(condition expr.Expr) float64 {
	return in.selectivityOfAll(expr.Conjuncts(condition))
}

// selectivityOfAll takes conditions to be independent, but for the two ends of a range.
func (in columns) selectivityOfAll(conditions []expr.Expr) float64 {
	part := 1.0
	var ranges []valueRange
	for _, c := range conditions {
		r, ok := in.rangeOf(c)
		if !ok {
			part *= in.selectivityOfOne(c)
		} else if i := slices.IndexFunc(ranges, func(other valueRange) bool { return expr.Same(other.value, r.value) }); i >= 0 {
			ranges[i].low, ranges[i].high = max(ranges[i].low, r.low), min(ranges[i].high, r.high)
		} else {
			ranges = append(ranges, r)
		}
	}
	for _, r := range ranges {
		s := in.spread(r.value)
		part *= (1 - s.nulls) * max(min(r.high, s.high)-max(r.low, s.low)+s.unit, 0) / (s.high - s.low + s.unit)
	}
	return part
}

func (in columns) selectivityOfOne(c expr.Expr) float64 {
	if isTruth(c, false) {
		return 0
	}
	if isConstant(c) {
		return 1
	}
	switch name, args := callOf(c); name {
	case "or":
		missed := 1.0
		for _, arg := range args {
			missed *= 1 - in.selectivity(arg)
		}
		return 1 - missed
	case "not":
		return 1 - in.selectivity(args[0])
	case "is_null":
		return in.spread(args[0]).nulls
	case "is_not_null":
		return 1 - in.spread(args[0]).nulls
	case "equal", "is_not_distinct_from":
		return in.equalPart(args[0], args[1])
	case "not_equal", "is_distinct_from":
		return 1 - in.equalPart(args[0], args[1])
	case "in":
		list, _ := args[1].(*expr.Literal)
		return min(float64(len(list.Elements()))*in.equalPart(args[0], list), 1)
	case "lt", "lte", "gt", "gte", "between":
		return comparisonPart
	case "coalesce", "try", "is_true":
		return in.selectivity(args[0])
	case "":
		return 0.5
	}
	return otherPart
}

func (in columns) equalPart(x, y expr.Expr) float64 {
	a, b := in.spread(x), in.spread(y)
	part := (1 - a.nulls) * (1 - b.nulls) / max(a.domain, b.domain)
	// A function of a column, such as a year or a prefix, may have far fewer values than the column.
	if name, _ := callOf(x); name != "" && name != "cast" && ir.IsLiteral(y) {
		return max(part, otherPart/2)
	}
	return part
}

// valueRange is the ends, both included, that a condition gives to a value whose own range is known.
type valueRange struct {
	value     expr.Expr
	low, high float64
}

var reversed = map[string]string{"lt": "gt", "lte": "gte", "gt": "lt", "gte": "lte"}

func (in columns) rangeOf(c expr.Expr) (r valueRange, ok bool) {
	name, args := callOf(c)
	if _, ordered := reversed[name]; !ordered && name != "between" {
		return r, false
	}
	if ir.IsLiteral(args[0]) && name != "between" {
		name, args = reversed[name], []expr.Expr{args[1], args[0]}
	}
	var ends []float64
	for _, arg := range args[1:] {
		end, ok := magnitude(arg)
		if !ok {
			return r, false
		}
		ends = append(ends, end)
	}
	r = valueRange{args[0], math.Inf(-1), math.Inf(1)}
	unit := in.spread(r.value).unit
	switch name {
	case "lt":
		r.high = ends[0] - unit
	case "lte":
		r.high = ends[0]
	case "gt":
		r.low = ends[0] + unit
	case "gte":
		r.low = ends[0]
	default:
		r.low, r.high = ends[0], ends[1]
	}
	return r, unit > 0
}

// magnitude returns the value of a literal number or time, on the scale of expr.Unit.
func magnitude(e expr.Expr) (float64, bool) {
	l, ok := e.(*expr.Literal)
	if !ok || l.IsNull() {
		return 0, false
	}
	if l.Type().IsFloatingPoint() {
		return l.Float(), !math.IsNaN(l.Float())
	}
	stored, _ := l.Int().Float64()
	unit := expr.Unit(l.Type())
	return stored * unit, unit > 0
}
