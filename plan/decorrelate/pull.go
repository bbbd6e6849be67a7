package decorrelate

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// correlation removes one subquery's outer columns from its relations. Those
// from further out count as constants. It rewrites a shared subplan once.
type correlation struct {
	*Unnester
	outer  []Binding
	places map[int]int // in outer, by the position of a stand-in
	domain ir.Rel      // the distinct outer values, for push

	dependents map[ir.Rel]bool
	pulls      map[ir.Rel]pulled
	pushes     map[ir.Rel]ir.Rel
}

func (u *Unnester) correlation(outer []Binding) *correlation {
	c := &correlation{
		Unnester: u, outer: outer, places: map[int]int{},
		dependents: map[ir.Rel]bool{}, pulls: map[ir.Rel]pulled{}, pushes: map[ir.Rel]ir.Rel{},
	}
	for i, b := range outer {
		c.places[b.StandIn.Index()] = i
	}
	return c
}

// correlated reports whether e reads an outer column.
func (c *correlation) correlated(e expr.Expr) bool {
	return slices.ContainsFunc(expr.Columns(e), func(position int) bool {
		_, ok := c.places[position]
		return ok
	})
}

// dependent reports whether r or a relation beneath it reads an outer column.
func (c *correlation) dependent(r ir.Rel) bool {
	found, known := c.dependents[r]
	if !known && len(c.outer) > 0 {
		c.charge(r)
		found = slices.ContainsFunc(r.Inputs(), c.dependent) || slices.ContainsFunc(ir.Exprs(r), c.correlated)
		c.dependents[r] = found
	}
	return found
}

// bind replaces the outer columns in e by values, or by their own if that is nil.
func (c *correlation) bind(e expr.Expr, values []expr.Expr) expr.Expr {
	return substitute(e, func(column *expr.Column) expr.Expr {
		place, ok := c.places[column.Index()]
		switch {
		case !ok:
			return column
		case values == nil:
			return c.outer[place].Value
		}
		return values[place]
	})
}

func (c *correlation) bindAll(exprs, values []expr.Expr) []expr.Expr {
	return ir.Each(exprs, func(e expr.Expr) expr.Expr { return c.bind(e, values) })
}

// pulled stands for a dependent relation: the outputs of those rows of rel that
// meet the conditions. rel itself reads no outer column.
type pulled struct {
	rel                 ir.Rel
	conditions, outputs []expr.Expr
}

// beside returns p for the right side of a join whose left, of n columns, is the outer relation.
func (c *correlation) beside(p pulled, n int) pulled {
	return pulled{p.rel, c.bindAll(shift(p.conditions, n), nil), c.bindAll(shift(p.outputs, n), nil)}
}

// pull moves all that reads outer columns to the top of r, if it can.
func (c *correlation) pull(r ir.Rel) (pulled, bool) {
	p, known := c.pulls[r]
	if known {
		return p, p.rel != nil
	}
	var ok bool
	if c.dependent(r) {
		p, ok = c.pullDependent(r)
	} else {
		p, ok = pulled{rel: r, outputs: ir.Columns(r)}, true
	}
	size := 0
	for _, e := range p.conditions {
		size += expr.Size(e)
	}
	if !ok || size > maxPulled || slices.ContainsFunc(p.outputs, func(e expr.Expr) bool { return expr.Size(e) > maxInlined }) {
		p = pulled{}
	}
	c.pulls[r] = p
	return p, p.rel != nil
}

// maxPulled keeps the conditions of one join well within an expression's limit.
const maxPulled = expr.MaxSize / 4

func (c *correlation) pullDependent(r ir.Rel) (pulled, bool) {
	switch r := r.(type) {
	case *ir.Aggregate:
		if len(r.Keys) == 0 {
			return pulled{}, false // It has a row where the conditions leave none.
		}
		return c.pullAggregate(r)
	case *ir.Join:
		return c.pullJoin(r)
	}
	p, ok := c.pull(r.Inputs()[0])
	if !ok {
		return p, false
	}
	switch r := r.(type) {
	case *ir.Filter:
		local := c.restrict(&p, expr.Conjuncts(inline(r.Condition, p.outputs)))
		p.rel = filter(p.rel, local...)
		return p, true
	case *ir.Project:
		outputs := ir.Each(r.Exprs, func(e expr.Expr) expr.Expr { return inline(e, p.outputs) })
		p.rel, p.outputs = computed(p.rel, outputs, func(e expr.Expr) bool { return !c.stuck(p, e) })
		return p, true
	case *ir.Sort:
		return p, r.Limit == ir.NoLimit
	}
	return p, false
}

// stuck reports whether e has to wait for the conditions of p.
func (c *correlation) stuck(p pulled, e expr.Expr) bool {
	return c.correlated(e) || len(p.conditions) > 0 && mayFail(e)
}

// restrict adds to p the conjuncts that have to wait, and returns the others.
func (c *correlation) restrict(p *pulled, all []expr.Expr) (local []expr.Expr) {
	p.conditions = slices.Clip(p.conditions)
	for _, e := range all {
		if c.stuck(*p, e) {
			p.conditions = append(p.conditions, e)
		} else {
			local = append(local, e)
		}
	}
	return local
}

// pullAggregate groups by the inner side of each condition too, if all are
// equalities. The measures are the last columns of the relation that it returns.
func (c *correlation) pullAggregate(r *ir.Aggregate) (pulled, bool) {
	p, ok := c.pull(r.Input)
	if !ok || slices.ContainsFunc(r.Measures, followsOrder) {
		return p, false
	}
	moved, _ := must(ir.MapExprs(r, func(e expr.Expr) (expr.Expr, error) { return inline(e, p.outputs), nil })).(*ir.Aggregate)
	if slices.ContainsFunc(ir.Exprs(moved), func(e expr.Expr) bool { return c.stuck(p, e) }) {
		return p, false
	}
	keys, conditions := slices.Clip(moved.Keys), slices.Clone(p.conditions)
	for i, condition := range conditions {
		if !readsRow(condition) {
			continue
		}
		inner, outer, nullsMatch, ok := ir.Equated(condition)
		if ok && readsRow(outer) {
			inner, outer = outer, inner
		}
		if !ok || readsRow(outer) || c.correlated(inner) || i > 0 && mayFail(inner) {
			return p, false
		}
		keys = append(keys, inner)
		key := (&ir.Aggregate{Keys: keys}).Fields()[len(keys)-1]
		conditions[i] = must(ir.Equate(expr.NewColumn(len(keys)-1, key), outer, nullsMatch))
	}
	grouped := &ir.Aggregate{Input: p.rel, Keys: keys, Measures: moved.Measures}
	return pulled{grouped, conditions, slices.Delete(ir.Columns(grouped), len(r.Keys), len(keys))}, true
}

func followsOrder(m *expr.Aggregate) bool { return m.Name == expr.StringAgg }

// isGrouping reports whether r keeps any one row for each value of its keys.
func isGrouping(r *ir.Compact) bool {
	return r.Op == ir.Distinct && r.Keep == types.KeepAny && r.Equality == ir.Equality{Nulls: types.NullsEqual, NaNs: types.NaNsEqual}
}

func (c *correlation) pullJoin(r *ir.Join) (pulled, bool) {
	left, leftOK := c.pull(r.Left)
	right, rightOK := c.pull(r.Right)
	if !leftOK || !rightOK {
		return left, false
	}
	n := width(left.rel)
	p := pulled{conditions: slices.Concat(left.conditions, shift(right.conditions, n)), outputs: slices.Concat(left.outputs, shift(right.outputs, n))}
	condition := inline(must(r.Condition()), p.outputs)
	if r.Kind == ir.Inner {
		local := c.restrict(&p, expr.Conjuncts(condition))
		p.rel = join(left.rel, right.rel, ir.Inner, local...)
		return p, true
	}
	// The conditions of a side that is kept whole may wait until after the join.
	keepsLeft := slices.Contains([]ir.JoinKind{ir.Left, ir.LeftSemi, ir.LeftAnti, ir.LeftMark}, r.Kind)
	if !keepsLeft || c.dependent(r.Right) || c.stuck(p, condition) {
		return p, false
	}
	j := join(left.rel, r.Right, r.Kind, condition)
	if last := len(r.LeftKeys) - 1; r.NullAware {
		needle := inline(r.LeftKeys[last], left.outputs)
		if c.stuck(p, needle) || c.correlated(r.RightKeys[last]) {
			return p, false
		}
		j = must(j.WithIn(needle, r.RightKeys[last]))
	}
	return pulled{j, left.conditions, slices.Concat(left.outputs, ir.Columns(j)[n:])}, true
}
