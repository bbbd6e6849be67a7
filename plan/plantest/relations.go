package plantest

import (
	"fmt"
	"strings"
)

// Join joins r to right. kind is a JoinType without its prefix, such as "LEFT_SEMI".
func (r Rel) Join(kind string, right Rel, condition Expr) Rel {
	return r.Beside("join", right, fmt.Sprintf(`"type":"JOIN_TYPE_%s","expression":%s`, kind, condition))
}

// Beside returns a relation of the given kind whose left input is r.
func (r Rel) Beside(kind string, right Rel, members ...string) Rel {
	return Rel(fmt.Sprintf(`{%q:{%s}}`, kind, strings.Join(append([]string{`"left":` + string(r), `"right":` + string(right)}, members...), ",")))
}

// Set combines r with others. op is a SetOp without its prefix, such as "UNION_ALL".
func (r Rel) Set(op string, others ...Rel) Rel {
	return Rel(fmt.Sprintf(`{"set":{"op":"SET_OP_%s","inputs":%s}}`, op, array("%s", append([]Rel{r}, others...))))
}

// Group aggregates r. Each of sets lists positions among the keys, and a measure is a Call.
func (r Rel) Group(keys []Expr, sets [][]int, measures ...Expr) Rel {
	groupings, bodies := make([]string, len(sets)), make([]string, len(measures))
	for i, set := range sets {
		groupings[i] = array("%d", set)
	}
	for i, m := range measures {
		bodies[i] = m.Members()
	}
	return r.Over("aggregate", fmt.Sprintf(`"groupingExpressions":%s,"groupings":%s,"measures":%s`,
		array("%s", keys), array(`{"expressionReferences":%s}`, groupings), array(`{"measure":{%s}}`, bodies)))
}

// Members returns the members of a Call, for use in another kind of call.
func (e Expr) Members() string {
	return strings.TrimSuffix(strings.TrimPrefix(string(e), `{"scalarFunction":{`), "}}")
}

// Sorts is the sorts member of a relation or a call, ascending with nulls last.
func Sorts(keys ...Expr) string {
	return `"sorts":` + array(`{"expr":%s,"direction":"SORT_DIRECTION_ASC_NULLS_LAST"}`, keys)
}

// Windowed makes a Call a window function over partitions, with more members.
func (e Expr) Windowed(partitions []Expr, members ...string) Expr {
	return Expr(`{"windowFunction":{` + strings.Join(append(members, e.Members(), `"partitions":`+array("%s", partitions)), ",") + `}}`)
}

// Outer refers to a column beyond that many subquery boundaries.
func Outer(steps, column int) Expr {
	return Expr(strings.Replace(string(Col(column)), `"rootReference":{}`, fmt.Sprintf(`"outerReference":{"stepsOut":%d}`, steps), 1))
}

// Scalar is the one value of r.
func (r Rel) Scalar() Expr { return Expr(`{"subquery":{"scalar":{"input":` + r + `}}}`) }

// Is applies the set predicate "EXISTS" or "UNIQUE" to r.
func (r Rel) Is(predicate string) Expr {
	return Expr(fmt.Sprintf(`{"subquery":{"setPredicate":{"predicateOp":"PREDICATE_OP_%s","tuples":%s}}}`, predicate, r))
}

// Has is (needles) IN (r).
func (r Rel) Has(needles ...Expr) Expr {
	return Expr(fmt.Sprintf(`{"subquery":{"inPredicate":{"needles":%s,"haystack":%s}}}`, array("%s", needles), r))
}

// Compare is e op ANY (r) or e op ALL (r), with an op such as "LT".
func (e Expr) Compare(op, reduction string, r Rel) Expr {
	return Expr(fmt.Sprintf(`{"subquery":{"setComparison":{"reductionOp":"REDUCTION_OP_%s","comparisonOp":"COMPARISON_OP_%s","left":%s,"right":%s}}}`,
		reduction, op, e, r))
}
