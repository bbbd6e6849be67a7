package plantest

import (
	"cmp"
	"errors"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// A Row holds int64s, booleans and nils.
type Row []any

// errFault is the value of what has failed.
var errFault = errors.New("a row failed")

// Order compares two values of a Row, with null last.
func Order(a, b any) int {
	rank := func(v any) (bool, int64) {
		if n, ok := v.(int64); ok || v != true {
			return v == nil, n
		}
		return false, 1
	}
	aNull, x := rank(a)
	bNull, y := rank(b)
	switch {
	case aNull == bNull:
		return cmp.Compare(x, y)
	case aNull:
		return 1
	}
	return -1
}

// value evaluates e as the device does: a failure is a value until it reaches a result.
func value(e expr.Expr, r Row) any {
	switch e := e.(type) {
	case *expr.Column:
		return r[e.Index()]
	case *expr.Literal:
		if e.IsNull() {
			return nil
		} else if e.Type().IsBoolean() {
			return e.Bool()
		}
		return e.Int().Int64()
	case *expr.Call:
		return Apply(e.Function().Name, values(e.Args(), r)...)
	}
	return nil
}

func values(exprs []expr.Expr, r Row) Row {
	out := make(Row, len(exprs))
	for i, e := range exprs {
		out[i] = value(e, r)
	}
	return out
}

// Apply calls one of a few scalar functions. A cast is to an integer.
func Apply(name string, v ...any) any {
	failed, null := slices.Contains(v, any(errFault)), slices.Contains(v, nil)
	switch {
	case name == "and" && slices.Contains(v, any(false)), name == "or" && slices.Contains(v, any(true)):
		return name == "or"
	case name == "try" && failed:
		return nil
	case name == "try", name == "coalesce" && v[0] != nil, name == "case" && (len(v) == 1 || v[0] == any(errFault)):
		return v[0]
	case name == "coalesce", name == "case" && v[0] == true:
		return v[1]
	case name == "case":
		return Apply(name, v[2:]...)
	case failed:
		return errFault
	case name == "is_null", name == "is_not_null":
		return null == (name == "is_null")
	case name == "is_true":
		return v[0] == true
	case name == "is_not_false":
		return v[0] != false
	case name == "is_not_distinct_from":
		return v[0] == v[1]
	case null:
		return nil
	}
	return applyStrictly(name, v)
}

func applyStrictly(name string, v Row) any {
	x, _ := v[0].(int64)
	y, _ := v[len(v)-1].(int64)
	order := Order(v[0], v[len(v)-1])
	switch {
	case name == "divide" && y == 0:
		return errFault
	case name == "divide":
		return x / y
	case v[0] == true:
		x = 1
	}
	result, ok := map[string]any{
		"and": true, "or": false, "not": v[0] == false, "cast": x, "least": min(x, y), "add": x + y, "subtract": x - y,
		"equal": order == 0, "not_equal": order != 0, "lt": order < 0, "lte": order <= 0, "gt": order > 0, "gte": order >= 0,
	}[name]
	if !ok {
		panic("no function " + name)
	}
	return result
}

// Reduce computes count, sum, min or max of the rows of its arguments that have no null.
func Reduce(name string, args []Row) (result any) {
	args = slices.DeleteFunc(slices.Clone(args), func(r Row) bool { return slices.Contains(r, nil) })
	if name == expr.Count {
		return int64(len(args))
	}
	if name == expr.Sum0 {
		name, result = expr.Sum, int64(0)
	}
	for _, r := range args {
		switch v := r[0]; {
		case result == nil, name == expr.Min && Order(v, result) < 0, name == expr.Max && Order(v, result) > 0:
			result = v
		case name == expr.Sum:
			result = Apply("add", result, v)
		}
	}
	return result
}

// Filled is a table with rows, for Interpret.
type Filled interface {
	ir.Table
	Rows() []Row
}
