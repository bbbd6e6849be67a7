package opt

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// maxVisits bounds one search for what is known of a column.
const maxVisits = 256

// addTransitive gives a key the bounds that hold for the key that it must equal,
// on each side whose rows without a match do not matter.
func (j *joinPush) addTransitive() {
	for i := range j.keys(left) {
		keys := [2]expr.Expr{j.LeftKeys[i], j.RightKeys[i]}
		columns := bareColumns(keys[:])
		if len(columns) < 2 {
			continue
		}
		var known [2][]*expr.Call
		for side, c := range columns {
			search := boundSearch{found: boundsIn(j.sides[side], c)}
			search.column(j.input(side), c)
			known[side] = search.found
		}
		for side, key := range keys {
			if kinds[j.Kind].keeps[side] {
				continue
			}
			for _, bound := range known[1-side] {
				if slices.ContainsFunc(known[side], func(other *expr.Call) bool { return sameBound(bound, other) }) {
					continue
				}
				args := slices.Clone(bound.Args())
				args[slices.IndexFunc(args, func(e expr.Expr) bool { return !ir.IsLiteral(e) })] = key
				if moved, ok := withArgs(bound, args); ok && !expr.CanFail(moved) {
					j.sides[side] = including(j.sides[side], moved)
				}
			}
		}
	}
}

// comparisons cannot tell equal values apart, and are never true of a null.
var comparisons = []string{"equal", "not_equal", "lt", "lte", "gt", "gte", "between", "in"}

// boundsIn returns the conditions that compare the column with literals.
func boundsIn(conditions []expr.Expr, column int) (bounds []*expr.Call) {
	for _, c := range conditions {
		call, ok := c.(*expr.Call)
		if !ok || !slices.Contains(comparisons, call.Function().Name) {
			continue
		}
		if rest := slices.DeleteFunc(slices.Clone(call.Args()), ir.IsLiteral); len(rest) == 1 && slices.Contains(bareColumns(rest), column) {
			bounds = append(bounds, call)
		}
	}
	return bounds
}

func sameBound(a, b *expr.Call) bool {
	return a.Function() == b.Function() && slices.EqualFunc(a.Args(), b.Args(), func(x, y expr.Expr) bool {
		return !ir.IsLiteral(x) && !ir.IsLiteral(y) || expr.Same(x, y)
	})
}

// boundSearch collects the bounds that every value of a column meets.
type boundSearch struct {
	found  []*expr.Call
	visits int
}

func (s *boundSearch) value(r ir.Rel, e expr.Expr) {
	if c, ok := columnOf(e); ok {
		s.column(r, c)
	}
}

func (s *boundSearch) column(r ir.Rel, c int) {
	if s.visits++; s.visits > maxVisits {
		return
	}
	switch r := r.(type) {
	case *ir.Filter:
		s.found = append(s.found, boundsIn(expr.Conjuncts(r.Condition), c)...)
		s.column(r.Input, c)
	case *ir.Sort, *ir.Fetch, *ir.Compact:
		s.column(r.Inputs()[0], c)
	case *ir.Project:
		s.value(r.Input, r.Exprs[c])
	case *ir.Aggregate:
		if c < len(r.Keys) {
			s.value(r.Input, r.Keys[c])
		}
	case *ir.Join:
		j, kind := pairOf(r), kinds[r.Kind]
		side, column, ok := j.source(c)
		if !ok || !kind.copies(side) {
			return
		}
		s.column(j.input(side), column)
		for i, key := range j.keys(side) {
			if own, bare := columnOf(key); bare && own == column && !kind.keeps[side] {
				s.value(j.input(1-side), j.keys(1 - side)[i])
			}
		}
	}
}
