package decorrelate

import (
	"math"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// overDomain computes r for each distinct outer value in left. It returns the
// conditions on which left joins the result, too.
func (c *correlation) overDomain(left, r ir.Rel) (ir.Rel, []expr.Expr) {
	values := ir.Each(c.outer, func(b Binding) expr.Expr { return b.Value })
	if i := slices.IndexFunc(values, func(e expr.Expr) bool { return e.Type().IsNested() }); i >= 0 {
		refuse(types.ErrUnsupported, "a subquery that must be run for each value of a whole %s", values[i].Type())
	}
	c.domain = distinct(left, values)
	right, columns := c.pushed(r)
	return right, sameValues(values, shift(columns, width(left)))
}

// keepsRight reports whether a join can return a right row by itself.
func keepsRight(kind ir.JoinKind) bool {
	return kind == ir.Right || kind == ir.Full || kind == ir.RightSemi || kind == ir.RightAnti
}

// push returns the rows that r has for each row of the domain: r's columns, and
// then the domain's. They come in any order.
func (c *correlation) push(r ir.Rel) ir.Rel {
	if c.pushes[r] == nil {
		c.charge(r)
		c.pushes[r] = c.pushOnce(r)
	}
	return c.pushes[r]
}

// pushed returns push(r) and its columns of the domain.
func (c *correlation) pushed(r ir.Rel) (ir.Rel, []expr.Expr) {
	out := c.push(r)
	return out, ir.Columns(out)[width(r):]
}

func (c *correlation) pushOnce(r ir.Rel) ir.Rel {
	if p, ok := c.pull(r); ok {
		values := shift(ir.Columns(c.domain), width(p.rel))
		joined := join(p.rel, c.domain, ir.Inner, c.bindAll(p.conditions, values)...)
		return project(joined, append(c.bindAll(p.outputs, values), values...)...)
	}
	switch r := r.(type) {
	case *ir.Filter:
		input, values := c.pushed(r.Input)
		return filter(input, c.bind(r.Condition, values))
	case *ir.Project:
		input, values := c.pushed(r.Input)
		return project(input, append(c.bindAll(r.Exprs, values), values...)...)
	case *ir.Extend:
		input, values := c.pushed(r.Input)
		return extendWider(r, input, func(e expr.Expr) expr.Expr { return c.bind(e, values) })
	case *ir.Window:
		input, values := c.pushed(r.Input)
		w := rebound(c, r, values)
		return extraLast(&ir.Window{Input: input, Partition: slices.Concat(values, w.Partition), Order: w.Order, Calls: w.Calls}, width(r.Input), len(values))
	case *ir.Aggregate:
		return c.pushAggregate(r)
	case *ir.Sort:
		if r.Limit == ir.NoLimit {
			return c.push(r.Input)
		}
		return c.pushFetch(&ir.Fetch{Input: &ir.Sort{Input: r.Input, Keys: r.Keys, Limit: ir.NoLimit}, Count: r.Limit})
	case *ir.Fetch:
		return c.pushFetch(r)
	case *ir.Union:
		return r.WithInputs(ir.Each(r.Parts, c.push))
	case *ir.Join:
		return c.pushJoin(r)
	case *ir.Compact:
		out := *r
		if out.Input = c.push(r.Input); isGrouping(r) {
			out.Keys = slices.Concat(r.Keys, ir.Span(width(r), len(c.outer)))
		}
		if isGrouping(r) || r.Op == ir.DropNulls || r.Op == ir.DropNaNs {
			return &out
		}
	}
	refuse(types.ErrUnsupported, "%.200s over a correlated input", r)
	return nil
}

// rebound returns r with values for the outer columns in its own expressions.
func rebound[R ir.Rel](c *correlation, r R, values []expr.Expr) R {
	out, _ := must(ir.MapExprs(r, func(e expr.Expr) (expr.Expr, error) { return c.bind(e, values), nil })).(R)
	return out
}

// extraLast moves the n columns of r from first on to its end.
func extraLast(r ir.Rel, first, n int) ir.Rel {
	if n == 0 || first+n == width(r) {
		return r
	}
	return ir.Pick(r, slices.Concat(ir.Positions(first), ir.Span(first+n, width(r)-first-n), ir.Span(first, n)))
}

// extendWider returns r over an input that has extra columns, which come last.
func extendWider(r *ir.Extend, input ir.Rel, bind func(expr.Expr) expr.Expr) ir.Rel {
	first, out := width(r.Input), ir.NewExtend(input)
	for _, c := range r.Calls {
		c.Args = ir.Each(c.Args, func(e expr.Expr) expr.Expr { return bind(shiftFrom(e, first, width(input)-first)) })
		out.Add(c)
	}
	return extraLast(out, first, width(input)-first)
}

// pushOrdered is pushed for an r whose order matters. It returns the keys of
// that order too. They may need columns between r's and the domain's.
func (c *correlation) pushOrdered(r ir.Rel) (out ir.Rel, values []expr.Expr, keys []expr.SortKey) {
	r, keys = ordering(r)
	out, values = c.pushed(r)
	return out, values, rebound(c, &ir.Sort{Keys: keys}, values).Keys
}

func (c *correlation) pushAggregate(r *ir.Aggregate) ir.Rel {
	var (
		input  ir.Rel
		values []expr.Expr
		order  []expr.SortKey
	)
	if !slices.ContainsFunc(r.Measures, followsOrder) {
		input, values = c.pushed(r.Input)
	} else if input, values, order = c.pushOrdered(r.Input); len(order) > 0 {
		input = &ir.Sort{Input: input, Keys: order, Limit: ir.NoLimit}
	}
	bound, n := rebound(c, r, values), len(values)
	grouped := &ir.Aggregate{Input: input, Keys: slices.Concat(values, bound.Keys), Measures: bound.Measures}
	if len(r.Keys) > 0 {
		return extraLast(grouped, 0, n)
	}
	// An outer value that has no rows still has its one group.
	joined := join(c.domain, grouped, ir.Left, sameValues(ir.Columns(c.domain), shift(ir.Columns(grouped)[:n], n))...)
	columns := ir.Columns(joined)
	return project(joined, append(overNoRows(r.Measures, columns[2*n:]), columns[:n]...)...)
}

// pushFetch numbers the rows of each outer value.
func (c *correlation) pushFetch(r *ir.Fetch) ir.Rel {
	input, values, order := c.pushOrdered(r.Input)
	numbered := must(ir.Numbered(input, values, order))
	number := ir.Columns(numbered)[width(input)]
	var bounds []expr.Expr
	if r.Offset > 0 {
		bounds = append(bounds, call("gt", number, expr.Int64(r.Offset)))
	}
	if r.Count != ir.NoLimit && r.Count <= math.MaxInt64-r.Offset {
		bounds = append(bounds, call("lte", number, expr.Int64(r.Offset+r.Count)))
	}
	return project(filter(numbered, bounds...), append(ir.Columns(r), values...)...)
}

// pushJoin gives the domain to each side that reads it or whose unmatched rows
// count. If both have it, only rows of the same outer value match.
func (c *correlation) pushJoin(r *ir.Join) ir.Rel {
	keepsLeft := r.Kind == ir.Full || r.Kind != ir.Inner && !keepsRight(r.Kind)
	onRight := keepsRight(r.Kind) || c.dependent(r.Right) || r.NullAware && c.correlated(r.RightKeys[len(r.RightKeys)-1])
	onLeft := keepsLeft || c.dependent(r.Left) || !onRight

	left, right := r.Left, r.Right
	var leftValues, rightValues []expr.Expr
	if onLeft {
		left, leftValues = c.pushed(left)
	}
	if onRight {
		right, rightValues = c.pushed(right)
	}
	values := leftValues
	if !onLeft {
		values = shift(rightValues, width(left))
	}
	var conditions []expr.Expr
	if onLeft && onRight {
		conditions = sameValues(leftValues, shift(rightValues, width(left)))
	}
	j := join(left, right, r.Kind, append(conditions, c.bind(shiftFrom(must(r.Condition()), width(r.Left), len(leftValues)), values))...)
	if last := len(r.LeftKeys) - 1; r.NullAware {
		j = must(j.WithIn(c.bind(r.LeftKeys[last], leftValues), c.bind(r.RightKeys[last], rightValues)))
	}
	if r.Kind == ir.RightSemi || r.Kind == ir.RightAnti {
		return j
	}
	if !onLeft || !onRight || r.Kind == ir.LeftSemi || r.Kind == ir.LeftAnti || r.Kind == ir.LeftMark {
		return extraLast(j, width(r.Left), len(leftValues))
	}
	return oneDomain(j, width(r.Left), len(values))
}

// oneDomain returns a join with both sides' columns, of which the n after the
// left's own and the last n are the domain's, with those once and last.
func oneDomain(j *ir.Join, first, n int) ir.Rel {
	columns := ir.Columns(j)
	left, right := columns[first:first+n], columns[len(columns)-n:]
	var values []expr.Expr
	switch j.Kind {
	case ir.Right:
		values = right
	case ir.Full:
		values = ir.Each(ir.Positions(n), func(i int) expr.Expr { return call("coalesce", left[i], right[i]) })
	default:
		values = left
	}
	return project(j, slices.Concat(columns[:first], columns[first+n:len(columns)-n], values)...)
}
