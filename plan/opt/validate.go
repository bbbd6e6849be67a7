package opt

import (
	"fmt"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// validator catches a rule that leaves a plan ill typed, before a kernel reads
// the wrong column. It remembers the fields of the relations that it has passed.
type validator map[ir.Rel][]types.Field

func (v validator) plan(plan ir.Rel, result []types.Field) error {
	fields, err := v.fields(plan)
	if err == nil && !sameTypes(fields, result) {
		return fmt.Errorf("the result changed from %s to %s", ir.FormatFields(result), ir.FormatFields(fields))
	}
	return err
}

func sameTypes(a, b []types.Field) bool {
	return slices.EqualFunc(a, b, func(x, y types.Field) bool { return x.Type.Identical(y.Type) })
}

func (v validator) fields(r ir.Rel) ([]types.Field, error) {
	if fields, ok := v[r]; ok {
		return fields, nil
	}
	var inputs [][]types.Field
	for _, input := range r.Inputs() {
		fields, err := v.fields(input)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, fields)
	}
	if v[r] = r.Fields(); !wellTyped(r, v[r], inputs) {
		return nil, fmt.Errorf("%.200s does not fit its inputs", r)
	}
	return v[r], nil
}

func wellTyped(r ir.Rel, output []types.Field, inputs [][]types.Field) bool {
	switch r := r.(type) {
	case *ir.Scan, *ir.Values:
		return true
	case *ir.Join:
		return reads(r.LeftKeys, inputs[0], nil) && reads(r.RightKeys, inputs[1], nil) && reads([]expr.Expr{r.Residual}, inputs[0], inputs[1]) &&
			slices.EqualFunc(r.LeftKeys, r.RightKeys, func(x, y expr.Expr) bool { return expr.ValueType(x.Type()).Equal(expr.ValueType(y.Type())) })
	case *ir.Union:
		return !slices.ContainsFunc(inputs, func(part []types.Field) bool { return !sameTypes(part, output) })
	case *ir.Extend:
		return reads(ir.Exprs(r), output, nil)
	}
	return reads(ir.Exprs(r), inputs[0], nil)
}

// reads reports whether exprs find their columns among the left and then the right fields.
func reads(exprs []expr.Expr, left, right []types.Field) bool {
	ok := true
	for _, e := range exprs {
		expr.Walk(e, func(node expr.Expr) bool {
			if c, isColumn := node.(*expr.Column); isColumn {
				fields, i := left, c.Index()
				if i >= len(left) {
					fields, i = right, i-len(left)
				}
				ok = ok && 0 <= i && i < len(fields) && fields[i].Type.Equal(c.Type())
			}
			return ok
		})
	}
	return ok
}
