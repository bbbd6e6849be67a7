package expr

import (
	"fmt"

	"warpflight/gpu/types"
)

const (
	maxDigits = 38
	// keptPlaces is the scale below which a result never gives up places to
	// make room for whole digits.
	keptPlaces = 6
)

// shape is the digits of an exact number: all of them, and those after the point.
type shape struct{ precision, scale int32 }

// shapeOf treats an integer as the narrowest decimal that holds it.
func shapeOf(t types.DataType) shape {
	if t.IsFixedPoint() {
		return shape{t.Precision, t.Scale}
	}
	return shape{int32(len(rangeOf(t).high.String())), 0}
}

// checkDecimal refuses a decimal type that the device code has no room for.
func checkDecimal(t types.DataType) error {
	if t.IsFixedPoint() && (t.Precision < 1 || t.Precision > t.ID.MaxPrecision() ||
		t.Scale > maxDigits || t.Scale < t.Precision-maxDigits) {
		return fmt.Errorf("%w: arithmetic on %s", types.ErrUnsupported, t)
	}
	return nil
}

func (s shape) whole() int32 { return s.precision - s.scale }

func (s shape) decimal() types.DataType { return types.Decimal(types.Decimal128, s.precision, s.scale) }

// String is the shape as a C++ type.
func (s shape) String() string { return fmt.Sprintf("fn::Shape<%d, %d>", s.precision, s.scale) }

// The shapes of exact results, as Substrait derives them.

func sumShape(x, y shape) shape {
	scale := max(x.scale, y.scale)
	return shape{scale + max(x.whole(), y.whole()) + 1, scale}
}

func productShape(x, y shape) shape {
	return shape{x.precision + y.precision + 1, x.scale + y.scale}
}

func quotientShape(x, y shape) shape {
	scale := max(keptPlaces, x.scale+y.precision+1)
	return shape{x.whole() + y.precision + scale, scale}
}

func remainderShape(x, y shape) shape {
	scale := max(x.scale, y.scale)
	return shape{min(x.whole(), y.whole()) + scale, scale}
}

// capped fits a shape into 38 digits by giving up places.
func (s shape) capped() shape {
	if s.precision <= maxDigits {
		return s
	}
	return shape{maxDigits, max(s.scale-(s.precision-maxDigits), min(s.scale, keptPlaces))}
}

// normalizeDecimals casts away what Arrow allows and Substrait's rules do not:
// a scale below zero or above the precision.
func (c *Call) normalizeDecimals() error {
	for i := range c.args {
		if s := shapeOf(c.argType(i)); s.scale < 0 || s.whole() < 0 {
			scale := max(s.scale, 0)
			if err := c.coerce(i, shape{max(s.whole(), 0) + scale, scale}.decimal()); err != nil {
				return err
			}
		}
	}
	return nil
}

// decimalStep calls the decimal form of the call's function, whose exact
// result has the given shape. More template arguments may follow.
func (c *Call) decimalStep(o outcome, exact shape, more string) {
	result := exact.capped()
	c.typ, c.code.Header = result.decimal(), decimalHeader
	c.checked(o, "fn::decimal_%s<%s, %s, %s%s>(%s, %s)",
		c.function.Name, shapeOf(c.argType(0)), shapeOf(c.argType(1)), result, more, bare(0), bare(1))
}
