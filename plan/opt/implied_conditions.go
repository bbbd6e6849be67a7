package opt

import (
	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// implied returns a condition on one side that holds wherever c does, and that
// cannot fail unless it joins two tables. It is nil if there is none. Of (a and x) or (b and y), the
// side of a and b gets a or b.
func (j *joinPush) implied(c expr.Expr, side int) expr.Expr {
	name, args := callOf(c)
	switch within := j.within(c, side); {
	case within && !expr.CanFail(c):
		return c
	case name == "and" || name == "or":
		var parts []expr.Expr
		for _, arg := range args {
			if part := j.implied(arg, side); part != nil && (name == "and" || !expr.CanFail(part)) {
				parts = including(parts, part)
			} else if name == "or" {
				return nil
			}
		}
		if len(parts) == 0 {
			return nil
		}
		return j.connect(name, parts)
	case !within || isConstant(c):
		return nil
	}
	if j.joinsTables(c) {
		return c
	}
	if grows(c) {
		return nil
	}
	// A row on which c fails goes on, and c raises above if the row gets there.
	return j.call("coalesce", j.must(expr.Try(j.call("is_true", c))), expr.Bool(true))
}

// joinsTables reports whether c is an equality between two tables. One that can
// fail becomes a key all the same, or the join would be a cross product.
func (j *joinPush) joinsTables(c expr.Expr) bool {
	x, y, _, ok := ir.Equated(c)
	if !ok || isConstant(x) || isConstant(y) {
		return false
	}
	table := func(e expr.Expr) ir.Rel {
		side, column := j.locate(expr.Columns(e)[0])
		return origin(j.input(side), column)
	}
	return table(x) != table(y) || !j.within(c, left) && !j.within(c, right)
}

// origin returns the relation beneath all joins that a column of r comes from.
func origin(r ir.Rel, c int) ir.Rel {
	switch r := r.(type) {
	case *ir.Filter:
		return origin(r.Input, c)
	case *ir.Project:
		if read := expr.Columns(r.Exprs[c]); len(read) > 0 {
			return origin(r.Input, read[0])
		}
	case *ir.Join:
		j := pairOf(r)
		if side, column, ok := j.source(c); ok {
			return origin(j.input(side), column)
		}
	}
	return r
}
