package decorrelate

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// Attach joins the subqueries in exprs to input. The result has input's rows,
// in any order, and its columns first. The expressions returned read it.
func (u *Unnester) Attach(input ir.Rel, exprs []expr.Expr) (_ ir.Rel, _ []expr.Expr, err error) {
	defer catch(&err)
	a := u.attacher(input)
	exprs = ir.Each(exprs, a.resolve)
	return a.rel, exprs, nil
}

// Filter returns the rows of input that meet a condition, in any order if it
// has subqueries. A conjunct that is EXISTS or IN, or NOT of one, becomes a semi
// or an anti join, as do most comparisons with a correlated aggregate.
func (u *Unnester) Filter(input ir.Rel, condition expr.Expr) (_ ir.Rel, err error) {
	defer catch(&err)
	return u.filter(input, condition), nil
}

func (u *Unnester) filter(input ir.Rel, condition expr.Expr) ir.Rel {
	if !u.Holds(condition) {
		return filter(input, condition)
	}
	first, later := split(expr.Conjuncts(condition), u.Holds)
	r := filter(input, first...)
	for _, c := range later {
		a := u.attacher(r)
		if s, kind := u.membership(c); s != nil {
			a.test(s, kind)
		} else if !a.compared(c) {
			c = a.resolve(c)
			a.rel = filter(a.rel, c)
		}
		r = ir.Leading(a.rel, width(input))
	}
	return r
}

// split returns the conjuncts that may go before all the hard ones, and the rest.
func split(all []expr.Expr, hard func(expr.Expr) bool) (first, later []expr.Expr) {
	for _, c := range all {
		if hard(c) || len(later) > 0 && mayFail(c) {
			later = append(later, c)
		} else {
			first = append(first, c)
		}
	}
	return first, later
}

// membership returns the EXISTS or IN that e is, if any, and the join that keeps the same rows.
func (u *Unnester) membership(e expr.Expr) (*subquery, ir.JoinKind) {
	kind, opposite := ir.LeftSemi, ir.LeftAnti
	for c, ok := e.(*expr.Call); ok && c.Function().Name == "not"; c, ok = e.(*expr.Call) {
		e, kind, opposite = c.Args()[0], opposite, kind
	}
	if s := u.subqueryOf(e); s != nil && !s.scalar {
		return s, kind
	}
	return nil, kind
}

// attacher joins subqueries to a relation, one after another.
type attacher struct {
	*Unnester
	rel    ir.Rel
	values map[*subquery]expr.Expr
}

func (u *Unnester) attacher(input ir.Rel) *attacher {
	return &attacher{u, input, map[*subquery]expr.Expr{}}
}

// resolve attaches the subqueries in e, and returns e with their values.
func (a *attacher) resolve(e expr.Expr) expr.Expr {
	return substitute(e, func(c *expr.Column) expr.Expr {
		s := a.subqueryOf(c)
		switch {
		case s == nil:
			return c
		case a.values[s] != nil:
		case s.scalar:
			a.values[s] = must(expr.NewCast(a.scalar(a.correlate(s).Outer, s.Rel)[0], c.Type(), expr.CastError))
		default:
			a.values[s] = a.test(s, ir.LeftMark)
		}
		return a.values[s]
	})
}

// correlate returns s with what it takes from the outer row ready for use in a join.
func (a *attacher) correlate(s *subquery) *subquery {
	a.charge(a.rel)
	return s.with(func(e expr.Expr) expr.Expr {
		values := []expr.Expr{a.resolve(e)}
		a.rel, values = computed(a.rel, values, expr.NeedsWholeColumn)
		return values[0]
	})
}

// open rewrites r, which depends on the outer row, as the right side of a join.
// The conditions and outputs then read the columns of both sides.
func (a *attacher) open(outer []Binding, r ir.Rel) pulled {
	c := a.correlation(outer)
	if p, ok := c.pull(r); ok {
		return c.beside(p, width(a.rel))
	}
	right, same := c.overDomain(a.rel, r)
	return pulled{right, same, shift(ir.Columns(right)[:width(r)], width(a.rel))}
}

// test joins an EXISTS or an IN. For a LeftMark it returns the answer.
func (a *attacher) test(s *subquery, kind ir.JoinKind) (answer expr.Expr) {
	s = a.correlate(s)
	p := a.open(s.Outer, essence(s.Rel, len(s.needles) == 0))
	equalities := ir.Each(ir.Positions(len(s.needles)), func(i int) expr.Expr { return call("equal", s.needles[i], p.outputs[i]) })
	a.rel, answer = match(a.rel, p.rel, kind, p.conditions, equalities)
	return answer
}

// essence strips from r what cannot change which rows it has, or with
// anyRow whether it has one.
func essence(r ir.Rel, anyRow bool) ir.Rel {
	for {
		var idle bool
		switch r := r.(type) {
		case *ir.Project, *ir.Window:
			idle = anyRow
		case *ir.Sort:
			idle = r.Limit == ir.NoLimit || anyRow && r.Limit > 0
		case *ir.Fetch:
			idle = anyRow && r.Offset == 0 && r.Count != 0
		case *ir.Compact:
			idle = isGrouping(r) && (anyRow || len(r.Keys) == width(r) && slices.Equal(r.Keys, ir.Positions(width(r))))
		}
		if !idle {
			return r
		}
		r = r.Inputs()[0]
	}
}

// match joins each left row to the right rows that meet conditions, and asks
// whether all tests hold for any of them, in three-valued logic. A LeftSemi
// keeps the rows where that is true, a LeftAnti those where it is false, and a
// LeftMark returns it.
func match(left, right ir.Rel, kind ir.JoinKind, conditions, tests []expr.Expr) (ir.Rel, expr.Expr) {
	var open []expr.Expr
	conditions = slices.Clip(conditions)
	for _, test := range tests {
		if test.Nullable() && kind != ir.LeftSemi {
			open = append(open, test)
		} else {
			conditions = append(conditions, test)
		}
	}
	j := join(left, right, kind, conditions...)
	if len(open) == 1 {
		if key := join(left, right, kind, open...); len(key.LeftKeys) == 1 && !losesValues(key, open[0]) {
			j, open = must(j.WithIn(key.LeftKeys[0], key.RightKeys[0])), nil
		}
	}
	if len(open) == 0 {
		return j, mark(j)
	}
	possible := slices.Concat(conditions, ir.Each(open, func(e expr.Expr) expr.Expr { return call("is_not_false", e) }))
	if kind == ir.LeftAnti {
		return join(left, right, kind, possible...), nil
	}
	surely := join(left, right, kind, append(conditions, open...)...)
	perhaps := join(surely, right, kind, ir.Each(possible, func(e expr.Expr) expr.Expr { return shiftFrom(e, width(left), 1) })...)
	return perhaps, call("or", mark(surely), call("and", mark(perhaps), expr.Null(boolean)))
}

// losesValues reports whether the one key of j may be null where the operands
// of the equality that it was made from are not.
func losesValues(j *ir.Join, equality expr.Expr) bool {
	x, y, _, _ := ir.Equated(equality)
	return slices.ContainsFunc([]expr.Expr{j.LeftKeys[0], j.RightKeys[0]}, func(key expr.Expr) bool {
		cast, ok := key.(*expr.Call)
		return ok && !x.Type().Identical(y.Type()) && cast.NullableWhen(func(int) bool { return false })
	})
}

func mark(j *ir.Join) expr.Expr {
	if j.Kind != ir.LeftMark {
		return nil
	}
	last := width(j) - 1
	return expr.NewColumn(last, j.Fields()[last])
}

// hasOneRow reports whether r always has exactly one row.
func hasOneRow(r ir.Rel) bool {
	switch r := r.(type) {
	case *ir.Project:
		return hasOneRow(r.Input)
	case *ir.Aggregate:
		return len(r.Keys) == 0
	case *ir.Values:
		return r.Rows == 1
	}
	return false
}

// scalar joins the one row of r, or nulls if it has none, and returns its columns.
func (a *attacher) scalar(outer []Binding, r ir.Rel) (values []expr.Expr) {
	c, first := a.correlation(outer), width(a.rel)
	switch r := r.(type) {
	case *ir.Project:
		if hasOneRow(r) && c.dependent(r) {
			inputs := a.scalar(outer, r.Input)
			a.rel, inputs = computed(a.rel, inputs, func(e expr.Expr) bool { return expr.Size(e) > maxInlined })
			values = ir.Each(r.Exprs, func(e expr.Expr) expr.Expr { return c.bind(inline(e, inputs), nil) })
			// A literal may not be inlined: a call may resolve differently for one.
			a.rel, values = computed(a.rel, values, ir.IsLiteral)
			return values
		}
	case *ir.Aggregate:
		if len(r.Keys) > 0 || !c.dependent(r) {
			break
		}
		if p, ok := c.pullAggregate(r); ok {
			p = c.beside(p, first)
			a.rel = join(a.rel, p.rel, ir.Left, p.conditions...)
			columns := ir.Columns(a.rel)
			return overNoRows(r.Measures, columns[len(columns)-len(r.Measures):])
		}
	}
	p, kind := a.open(outer, r), ir.LeftSingle
	if hasOneRow(r) {
		kind = ir.Inner
	}
	if slices.ContainsFunc(p.outputs, func(e expr.Expr) bool { return !isColumnFrom(e, first) }) {
		p.rel, _ = appended(p.rel, expr.Bool(true))
	}
	a.rel = join(a.rel, p.rel, kind, p.conditions...)
	columns := ir.Columns(a.rel)
	return ir.Each(p.outputs, func(e expr.Expr) expr.Expr {
		if isColumnFrom(e, first) {
			return inline(e, columns)
		}
		found := columns[len(columns)-1] // The true that was appended, or null with no match.
		return must(expr.NewCase([]expr.When{{If: found, Then: inline(e, columns)}}, nil))
	})
}

// maxInlined bounds the nodes of a value that is written into those that read it.
const maxInlined = 16

func isColumnFrom(e expr.Expr, first int) bool {
	column, ok := e.(*expr.Column)
	return ok && column.Index() >= first
}
