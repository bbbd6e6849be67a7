package expr

import (
	"fmt"

	"warpflight/gpu/types"
)

var (
	boolean     = types.Of(types.Bool8)
	float64Type = types.Of(types.Float64)
)

// ValueType is the type in which functions see a column: a dictionary is read
// by value.
func ValueType(t types.DataType) types.DataType {
	if t.IsDictionary() {
		return t.Elem()
	}
	return t
}

func (c *Call) argType(i int) types.DataType { return ValueType(c.args[i].Type()) }

func isFixedSize(t types.DataType) bool { return t.Form == types.FixedSize }

// sameType reports whether a stored value means the same under both types.
func sameType(a, b types.DataType) bool {
	return a.Equal(b) && a.Precision == b.Precision && a.Size == b.Size && isFixedSize(a) == isFixedSize(b) &&
		a.IsDate() == b.IsDate() && (!a.IsChrono() || sameTimeline(a, b))
}

// commonType is the type that values of both a and b convert to. It holds all
// of them exactly, unless it is a float or would need more than 38 digits.
func commonType(a, b types.DataType) (types.DataType, error) {
	switch {
	case a.ID == types.Empty:
		return b, nil
	case b.ID == types.Empty, sameType(a, b) && a.TimeZone == b.TimeZone:
		return a, nil
	case a.ID == types.String && b.ID == types.String:
		return types.Binary(), nil
	case a.IsInteger() && b.IsInteger():
		return commonInteger(a, b), nil
	case a.IsExact() && b.IsExact():
		x, y := shapeOf(a), shapeOf(b)
		scale := max(x.scale, y.scale, 0)
		return shape{min(max(x.whole(), y.whole(), 0)+scale, maxDigits), scale}.decimal(), nil
	case a.IsNumber() && b.IsNumber():
		if fitsFloat32(a) && fitsFloat32(b) {
			return types.Of(types.Float32), nil
		}
		return float64Type, nil
	case sameTimeline(a, b):
		return finer(a, b), nil
	}
	return a, fmt.Errorf("%w: %s and %s have no common type", types.ErrTypeMismatch, a, b)
}

func fitsFloat32(t types.DataType) bool {
	return t.ID == types.Float32 || t.IsInteger() && t.Width() <= 2
}

func commonInteger(a, b types.DataType) types.DataType {
	for _, t := range []types.DataType{a, b, types.Of(types.Int16), types.Of(types.Int32), types.Of(types.Int64)} {
		if alwaysFits(a, t) && alwaysFits(b, t) {
			return t
		}
	}
	return shapeOf(types.Of(types.Uint64)).decimal()
}

// coerce casts an argument to t.
func (c *Call) coerce(i int, t types.DataType) (err error) {
	if !sameType(c.argType(i), t) {
		c.args[i], err = NewCast(c.args[i], t, CastError)
	}
	return err
}

// common is the common type of the arguments at the given positions.
func (c *Call) common(positions []int) (t types.DataType, err error) {
	for _, i := range positions {
		if err := checkDecimal(c.argType(i)); err != nil {
			return t, err
		}
		if t, err = commonType(t, c.argType(i)); err != nil {
			return t, err
		}
	}
	if t.IsNested() {
		return t, fmt.Errorf("%w: arguments of type %s", types.ErrUnsupported, t)
	}
	return t, nil
}

// unify casts the arguments at the given positions to their common type.
func (c *Call) unify(positions []int) (types.DataType, error) {
	t, err := c.common(positions)
	for _, i := range positions {
		if err == nil {
			err = c.coerce(i, t)
		}
	}
	return t, err
}

// typeNulls gives each untyped null the type t.
func (c *Call) typeNulls(t types.DataType) error {
	for i := range c.args {
		if c.argType(i).ID == types.Empty {
			if err := c.coerce(i, t); err != nil {
				return err
			}
		}
	}
	return nil
}

// require checks that every argument passes accept. An untyped null becomes
// the fallback type first.
func (c *Call) require(accept func(types.DataType) bool, fallback types.DataType) error {
	if err := c.typeNulls(fallback); err != nil {
		return err
	}
	for i := range c.args {
		if !accept(c.argType(i)) {
			return c.refuseTypes()
		}
	}
	return nil
}

// positions lists the positions of all arguments.
func (c *Call) positions() []int {
	all := make([]int, len(c.args))
	for i := range all {
		all[i] = i
	}
	return all
}
