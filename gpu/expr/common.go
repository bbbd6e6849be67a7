package expr

import (
	"cmp"

	"warpflight/gpu/types"
)

// CommonType is the type in which values of a and b, read as ValueType does,
// are compared or share a column. It holds all of them exactly, unless it is a
// float, a finer unit of time or would need more than 38 digits.
func CommonType(a, b types.DataType) (types.DataType, error) {
	a, b = ValueType(a), ValueType(b)
	if err := cmp.Or(checkDecimal(a), checkDecimal(b)); err != nil {
		return a, err
	}
	return commonType(a, b)
}

// Coerce is NewCast, but leaves e alone if its stored values, or a dictionary's
// keys, already mean the same under the type to.
func Coerce(e Expr, to types.DataType, mode CastMode) (Expr, error) {
	if sameType(ValueType(e.Type()), to) {
		return e, nil
	}
	return NewCast(e, to, mode)
}

// And joins conditions, passing over nil ones. It returns nil for none.
func And(conditions ...Expr) (Expr, error) {
	var operands []Expr
	for _, c := range conditions {
		if c != nil {
			operands = append(operands, c)
		}
	}
	switch len(operands) {
	case 0:
		return nil, nil //nolint:nilnil // No condition.
	case 1:
		return operands[0], nil
	}
	return andFunction.call(operands, nil, types.DataType{})
}

// Substitute replaces each column reference in e, which may be nil.
func Substitute(e Expr, replace func(*Column) Expr) (Expr, error) {
	return Rewrite(e, func(node Expr) (Expr, error) {
		if column, ok := node.(*Column); ok {
			return replace(column), nil
		}
		return node, nil
	})
}

// Shift adds by to the position of each column that e reads. A negative
// position, with which a planner marks what is not a column yet, stays.
func Shift(e Expr, by int) (Expr, error) {
	return Substitute(e, func(c *Column) Expr {
		if c.index < 0 {
			return c
		}
		return &Column{c.index + by, c.field}
	})
}
