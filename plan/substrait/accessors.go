package substrait

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// accessors are the functions that DataFusion writes in place of references into structs and lists.
var accessors = map[string]func(args []expr.Expr) (expr.Expr, error){
	"get_field":     namedField,
	"array_element": elementFromOne,
}

// namedField follows a path of names into a struct.
func namedField(args []expr.Expr) (e expr.Expr, err error) {
	if len(args) < 2 {
		return nil, types.Invalidf("get_field takes a struct and names")
	}
	e = args[0]
	for _, arg := range args[1:] {
		name, ok := arg.(*expr.Literal)
		if !ok || name.IsNull() || name.Type().ID != types.String || e.Type().ID != types.Struct {
			return nil, types.Unsupportedf("get_field of anything but a struct and literal names")
		}
		i := slices.IndexFunc(e.Type().Fields, func(f types.Field) bool { return f.Name == name.Text() })
		if i < 0 {
			return nil, types.Invalidf("%.200s has no field %.100q", e.Type(), name.Text())
		}
		if e, err = expr.NewField(e, i); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// elementFromOne counts a list's elements from 1, and from its end with -1. Element 0 is null.
func elementFromOne(args []expr.Expr) (expr.Expr, error) {
	if len(args) != 2 {
		return nil, types.Invalidf("array_element takes a list and an index")
	}
	index, err := expr.NewCall("nullif", []expr.Expr{args[1], expr.Int64(0)})
	if err != nil {
		return nil, err
	}
	var positive expr.When
	if positive.If, err = expr.NewCall("gt", []expr.Expr{index, expr.Int64(0)}); err != nil {
		return nil, err
	}
	if positive.Then, err = expr.NewCall("subtract", []expr.Expr{index, expr.Int64(1)}); err != nil {
		return nil, err
	}
	if index, err = expr.NewCase([]expr.When{positive}, index); err != nil {
		return nil, err
	}
	return expr.NewCall(expr.ExtractListElement, []expr.Expr{args[0], index})
}
