// Package decorrelate turns subqueries into joins, as a front end builds a plan.
//
// A front end writes a subquery, and a column that a subquery reads from
// outside, as a stand-in: a column reference with a negative position. It then
// builds each relation through an Unnester, innermost first, which joins the
// subqueries in. What comes out of the outermost one is plain IR.
//
// Correlated conditions are pulled up into the join where that is possible.
// Any other subquery is computed once for each distinct outer value, after
// Neumann and Kemper, "Unnesting Arbitrary Queries". The package knows only the IR.
package decorrelate

import (
	"fmt"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// The limits of one plan. Unnesting may rebuild a relation for each subquery
// around it, so its work is counted too, in relations and their columns.
const (
	MaxSubqueries = 1024
	maxWork       = 1 << 19
)

// Unnester holds the subqueries of one plan. The zero value is ready for use.
type Unnester struct {
	subqueries map[int]*subquery // by the position of their stand-ins
	standIns   int
	work       int
}

// Binding gives a value to a stand-in for an outer column.
type Binding struct {
	StandIn *expr.Column
	// Value reads the input of the relation that holds the subquery.
	Value expr.Expr
}

// Query is the relation of a subquery, with the outer columns that it reads
// from the relation that holds it. It may read others from further out.
type Query struct {
	Rel   ir.Rel
	Outer []Binding
}

type subquery struct {
	Query
	scalar  bool
	needles []expr.Expr // of an IN
}

// failure carries an error from deep in a rewrite to the exported function
// that started it. Nearly every step can meet the limits of an expression.
type failure struct{ err error }

func must[T any](value T, err error) T {
	if err != nil {
		panic(failure{err})
	}
	return value
}

func refuse(kind error, format string, args ...any) {
	panic(failure{fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))})
}

func catch(err *error) {
	switch caught := recover().(type) {
	case nil:
	case failure:
		*err = caught.err
	default:
		panic(caught)
	}
}

func (u *Unnester) charge(r ir.Rel) {
	if u.work += 1 + len(r.Fields()); u.work > maxWork {
		refuse(types.ErrInvalidArgument, "the plan's subqueries are too large or too deeply nested")
	}
}

// StandIn returns a new stand-in for a value. It is never a dictionary.
func (u *Unnester) StandIn(field types.Field) *expr.Column {
	u.standIns++
	field.Type = expr.ValueType(field.Type)
	return expr.NewColumn(-u.standIns, field)
}

// Bind returns a new stand-in for a value that a subquery reads from outside.
func (u *Unnester) Bind(value expr.Expr) (Binding, error) {
	standIn := u.StandIn(types.Field{Name: "outer", Type: value.Type(), Nullable: value.Nullable()})
	value, err := expr.NewCast(value, standIn.Type(), expr.CastError)
	return Binding{standIn, value}, err
}

func (u *Unnester) add(s *subquery, t types.DataType, nullable bool) expr.Expr {
	if len(u.subqueries) == MaxSubqueries {
		refuse(types.ErrInvalidArgument, "more than %d subqueries", MaxSubqueries)
	}
	if u.subqueries == nil {
		u.subqueries = map[int]*subquery{}
	}
	standIn := u.StandIn(types.Field{Name: "subquery", Type: t, Nullable: nullable})
	u.subqueries[standIn.Index()] = s
	return standIn
}

func needColumns(q Query, n int) {
	if got := len(q.Rel.Fields()); got != n || n == 0 {
		refuse(types.ErrInvalidArgument, "the subquery has %d columns, and needs %d", got, max(n, 1))
	}
}

// Scalar stands for the one value of q: null if it has no row, and an error if
// it has several.
func (u *Unnester) Scalar(q Query) (_ expr.Expr, err error) {
	defer catch(&err)
	needColumns(q, 1)
	return u.add(&subquery{Query: q, scalar: true}, q.Rel.Fields()[0].Type, true), nil
}

// Exists stands for whether q has a row.
func (u *Unnester) Exists(q Query) (_ expr.Expr, err error) {
	defer catch(&err)
	return u.add(&subquery{Query: q}, boolean, false), nil
}

// In stands for SQL's (needles) IN (q), which is null if nulls leave it open.
func (u *Unnester) In(needles []expr.Expr, q Query) (_ expr.Expr, err error) {
	defer catch(&err)
	needColumns(q, len(needles))
	return u.add(&subquery{Query: q, needles: needles}, boolean, true), nil
}

// Any stands for SQL's value op ANY (q), where op names a comparison function.
// Apart from equality, the least and greatest of q decide it.
func (u *Unnester) Any(value expr.Expr, op string, q Query) (_ expr.Expr, err error) {
	if op == "equal" {
		return u.In([]expr.Expr{value}, q)
	}
	defer catch(&err)
	needColumns(q, 1)
	candidate := ir.Columns(q.Rel)
	must(expr.NewCall(op, []expr.Expr{value, candidate[0]}))
	summary := must(ir.NewAggregate(q.Rel, nil, []*expr.Aggregate{
		must(expr.NewAggregate(expr.Min, candidate)), must(expr.NewAggregate(expr.Max, candidate)),
		must(expr.NewAggregate(expr.Count, nil)), must(expr.NewAggregate(expr.Count, candidate)),
	}))
	binding, columns := must(u.Bind(value)), ir.Columns(summary)
	x := binding.StandIn
	least, greatest, rows, values := columns[0], columns[1], columns[2], columns[3]
	var test expr.Expr
	switch op {
	case "lt", "lte":
		test = call(op, x, greatest)
	case "gt", "gte":
		test = call(op, x, least)
	default:
		test = call("or", call(op, x, least), call(op, x, greatest))
	}
	open := call("and", call("gt", rows, values), expr.Null(boolean))
	test = call("and", call("gt", rows, expr.Int64(0)), call("or", test, open))
	return u.Scalar(Query{project(summary, test), append(slices.Clip(q.Outer), binding)})
}

// subqueryOf returns the subquery that e stands for, or nil.
func (u *Unnester) subqueryOf(e expr.Expr) *subquery {
	if column, ok := e.(*expr.Column); ok {
		return u.subqueries[column.Index()]
	}
	return nil
}

// Holds reports whether e has a subquery in it.
func (u *Unnester) Holds(e expr.Expr) bool {
	return slices.ContainsFunc(expr.Columns(e), func(position int) bool { return u.subqueries[position] != nil })
}

// with returns s with each expression that reads the outer row replaced.
func (s subquery) with(replace func(expr.Expr) expr.Expr) *subquery {
	s.needles, s.Outer = ir.Each(s.needles, replace), slices.Clone(s.Outer)
	for i := range s.Outer {
		s.Outer[i].Value = replace(s.Outer[i].Value)
	}
	return &s
}

// Reads returns the input columns that e and its subqueries read, in ascending order.
func (u *Unnester) Reads(e expr.Expr) (positions []int) {
	for _, position := range expr.Columns(e) {
		if s := u.subqueries[position]; s != nil {
			s.with(func(arg expr.Expr) expr.Expr {
				positions = append(positions, u.Reads(arg)...)
				return arg
			})
		} else if position >= 0 {
			positions = append(positions, position)
		}
	}
	slices.Sort(positions)
	return slices.Compact(positions)
}

// moved returns e with the input columns that it and its subqueries read at other positions.
func (u *Unnester) moved(e expr.Expr, to func(position int) int) expr.Expr {
	copies := map[*subquery]expr.Expr{}
	return substitute(e, func(c *expr.Column) expr.Expr {
		s := u.subqueryOf(c)
		switch {
		case c.Index() >= 0:
			return expr.NewColumn(to(c.Index()), c.Field())
		case s == nil:
			return c
		case copies[s] == nil:
			copies[s] = u.add(s.with(func(arg expr.Expr) expr.Expr { return u.moved(arg, to) }), c.Type(), c.Nullable())
		}
		return copies[s]
	})
}

// Rebase returns a stand-in for the subquery that c stands for, with replace
// applied to all that it reads of the outer row. Any other c is returned as it is.
func (u *Unnester) Rebase(c *expr.Column, replace func(expr.Expr) expr.Expr) (_ expr.Expr, err error) {
	defer catch(&err)
	if s := u.subqueryOf(c); s != nil && len(s.needles)+len(s.Outer) > 0 {
		return u.add(s.with(replace), c.Type(), c.Nullable()), nil
	}
	return c, nil
}
