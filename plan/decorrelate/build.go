package decorrelate

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// Short forms of the constructors of expr and ir, which fail through must.

var boolean = types.Of(types.Bool8)

func call(name string, args ...expr.Expr) expr.Expr { return must(expr.NewCall(name, args)) }

func substitute(e expr.Expr, replace func(*expr.Column) expr.Expr) expr.Expr {
	return must(expr.Substitute(e, replace))
}

// inline replaces each input column that e reads by its value.
func inline(e expr.Expr, values []expr.Expr) expr.Expr {
	return substitute(e, func(c *expr.Column) expr.Expr {
		if c.Index() < 0 {
			return c
		}
		return values[c.Index()]
	})
}

// shiftFrom moves the columns at first and after it.
func shiftFrom(e expr.Expr, first, by int) expr.Expr {
	return substitute(e, func(c *expr.Column) expr.Expr {
		if c.Index() < first {
			return c
		}
		return expr.NewColumn(c.Index()+by, c.Field())
	})
}

func shift(exprs []expr.Expr, by int) []expr.Expr {
	return ir.Each(exprs, func(e expr.Expr) expr.Expr { return shiftFrom(e, 0, by) })
}

// readsRow reports whether e reads an input column, and not just stand-ins.
func readsRow(e expr.Expr) bool {
	positions := expr.Columns(e)
	return len(positions) > 0 && positions[len(positions)-1] >= 0
}

// mayFail reports whether it matters which rows e meets.
func mayFail(e expr.Expr) (found bool) {
	expr.Walk(e, func(node expr.Expr) bool {
		if c, ok := node.(*expr.Call); ok && c.Code().Raises && len(expr.Columns(c)) > 0 {
			found = true
		}
		return !found
	})
	return found
}

func width(r ir.Rel) int { return len(r.Fields()) }

func project(r ir.Rel, exprs ...expr.Expr) ir.Rel { return must(ir.NewProject(r, exprs)) }

func filter(r ir.Rel, conditions ...expr.Expr) ir.Rel {
	if len(conditions) == 0 {
		return r
	}
	return must(ir.NewFilter(r, must(expr.And(conditions...))))
}

func join(left, right ir.Rel, kind ir.JoinKind, conditions ...expr.Expr) *ir.Join {
	return must(ir.NewJoin(left, right, kind, must(expr.And(conditions...))))
}

// appended returns r with a column for each expression, and references to those.
func appended(r ir.Rel, exprs ...expr.Expr) (ir.Rel, []expr.Expr) {
	if len(exprs) == 0 {
		return r, nil
	}
	out := project(r, append(ir.Columns(r), exprs...)...)
	return out, ir.Columns(out)[width(r):]
}

// computed makes a column of each expression that is chosen, and returns all
// with references in the places of those.
func computed(r ir.Rel, exprs []expr.Expr, chosen func(expr.Expr) bool) (ir.Rel, []expr.Expr) {
	var places []int
	for i, e := range exprs {
		if column, ok := e.(*expr.Column); (!ok || column.Index() < 0) && chosen(e) {
			places = append(places, i)
		}
	}
	r, columns := appended(r, ir.At(exprs, places)...)
	exprs = slices.Clone(exprs)
	for i, place := range places {
		exprs[place] = columns[i]
	}
	return r, exprs
}

func always(expr.Expr) bool { return true }

// sameValues says that each of x is not distinct from its partner in y.
func sameValues(x, y []expr.Expr) []expr.Expr {
	return ir.Each(ir.Positions(len(x)), func(i int) expr.Expr { return must(ir.Equate(x[i], y[i], x[i].Nullable() && y[i].Nullable())) })
}

// distinct returns the different values that exprs take over r.
func distinct(r ir.Rel, exprs []expr.Expr) ir.Rel {
	if len(exprs) == 0 {
		return &ir.Values{Rows: 1}
	}
	return must(ir.NewAggregate(r, exprs, nil))
}

// overNoRows completes the measures that an outer join left null: those that
// cannot be null are 0 for no rows.
func overNoRows(measures []*expr.Aggregate, joined []expr.Expr) []expr.Expr {
	return ir.Each(ir.Positions(len(measures)), func(i int) expr.Expr {
		t := measures[i].Type()
		switch {
		case measures[i].Nullable():
			return joined[i]
		case t.IsFloatingPoint():
			return call("coalesce", joined[i], must(expr.NewCast(expr.Float64(0), t, expr.CastError)))
		default:
			return call("coalesce", joined[i], must(expr.NewInt(t, 0)))
		}
	})
}
