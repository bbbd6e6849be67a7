package expr

import (
	"fmt"

	"warpflight/gpu/types"
)

var comparisonFunctions = []*Function{
	equalFunction,
	relation("not_equal", "Whether x differs from y.", "!fn::equal(%s, %s)", unordered),
	relation("lt", "Whether x is below y.", "fn::less(%s, %s)", ordered, "less"),
	relation("lte", "Whether x is at most y.", "!fn::less(%[2]s, %[1]s)", ordered, "less_equal"),
	relation("gt", "Whether x is above y.", "fn::less(%[2]s, %[1]s)", ordered, "greater"),
	relation("gte", "Whether x is at least y.", "!fn::less(%s, %s)", ordered, "greater_equal"),
	{
		Name: "between", Signature: "(any, any, any)", Doc: "Whether x is at least y and at most z.",
		arity: exactly(3), bind: bindBetween,
	},
	distinctness("is_distinct_from", "Whether x differs from y, where null is a value like any other.", false),
	distinctness("is_not_distinct_from", "Whether x equals y, where null equals null.", true),
	inFunction,
	nullTest("is_null", "Whether x is null. NaN is not.", false, "isnull", "is_unknown"),
	nullTest("is_not_null", "Whether x is not null.", true, "is_valid", "is_not_unknown"),
	floatTest("is_nan", "Whether x is NaN.", "isnan"),
	floatTest("is_finite", "Whether x is neither infinite nor NaN.", "isfinite"),
	floatTest("is_infinite", "Whether x is infinite.", "is_inf", "isinf"),
}

var equalFunction = relation("equal", "Whether x equals y.", "fn::equal(%s, %s)", unordered)

// ordering says whether a function depends on the order of values.
type ordering bool

const (
	ordered   ordering = true
	unordered ordering = false
)

func relation(name, doc, code string, order ordering, aliases ...string) *Function {
	return &Function{
		Name: name, Aliases: aliases, Signature: "(any, any)", Doc: doc, arity: exactly(2),
		bind: func(c *Call) error {
			if err := c.makeComparable(order); err != nil {
				return err
			}
			x, y := c.operands(0, 1)
			c.strict(code, x, y)
			return nil
		},
	}
}

func bindBetween(c *Call) error {
	if err := c.makeComparable(ordered); err != nil {
		return err
	}
	above, low := c.operands(0, 1)
	below, high := c.operands(0, 2)
	c.strict("!fn::less(%s, %s) && !fn::less(%s, %s)", above, low, high, below)
	return nil
}

func distinctness(name, doc string, same bool) *Function {
	return &Function{
		Name: name, Signature: "(any, any)", Doc: doc, Nulls: NeverNull, arity: exactly(2),
		bind: func(c *Call) error {
			if err := c.makeComparable(unordered); err != nil {
				return err
			}
			x, y := c.operands(0, 1)
			c.step("fn::is_same<%t>(fn::equal(%s, %s), %s)", same, x, y, c.allArgs())
			return nil
		},
	}
}

func nullTest(name, doc string, valid bool, aliases ...string) *Function {
	return &Function{
		Name: name, Aliases: aliases, Signature: "(any)", Doc: doc, Nulls: NeverNull, arity: exactly(1),
		bind: func(c *Call) error {
			c.typ = boolean
			c.step("fn::known(%s.valid == %t, %[1]s)", arg(0), valid)
			return nil
		},
	}
}

func floatTest(name, doc string, aliases ...string) *Function {
	return &Function{
		Name: name, Aliases: aliases, Signature: "(number)", Doc: doc, arity: exactly(1),
		bind: func(c *Call) error {
			if err := c.require(types.DataType.IsNumber, float64Type); err != nil {
				return err
			}
			c.typ, c.code.Header = boolean, compareHeader
			c.strict("fn::%s(f64(%s))", name, bare(0))
			return nil
		},
	}
}

// makeComparable prepares the arguments for operands, and makes the call a test.
// Exact numbers and times keep their own types, as no common type may hold both.
func (c *Call) makeComparable(order ordering) error {
	c.typ, c.code.Header = boolean, compareHeader
	if err := c.checkOrder(order); err != nil {
		return err
	}
	t, err := c.common(c.positions())
	switch {
	case err != nil:
		return err
	case t.ID == types.Empty:
		return c.typeNulls(boolean)
	case t.IsFloatingPoint():
		_, err = c.unify(c.positions())
		return err
	default:
		return c.typeNulls(t)
	}
}

func (c *Call) checkOrder(order ordering) error {
	for _, a := range c.args {
		if t := a.Type(); order == ordered && t.IsDictionary() && t.Ordered {
			return fmt.Errorf("%w: comparing by the order of an ordered dictionary; "+
				"apply dictionary_decode to compare its values", types.ErrUnsupported)
		}
	}
	return nil
}

// operands returns two comparable arguments as C++ values of one type.
func (c *Call) operands(i, j int) (x, y string) {
	return comparands(bare(i), c.argType(i), bare(j), c.argType(j))
}

// comparands brings x of type a and y of type b to one C++ type, so that
// their order is kept exactly.
func comparands(x string, a types.DataType, y string, b types.DataType) (string, string) {
	switch {
	case a.IsChrono() && tick(a) != tick(b):
		unit := min(tick(a), tick(b))
		return inTicks(x, a, unit), inTicks(y, b, unit)
	case a.IsInteger() && b.IsInteger():
		t := DeviceType(commonInteger(a, b))
		return t + "(" + x + ")", t + "(" + y + ")"
	case a.IsExact() && b.IsExact():
		p, q := shapeOf(a), shapeOf(b)
		scale := max(p.scale, q.scale)
		digits := max(p.whole(), q.whole()) + scale
		const aligned = "fn::aligned<%d, %d>(%s)"
		return fmt.Sprintf(aligned, digits, scale-p.scale, x), fmt.Sprintf(aligned, digits, scale-q.scale, y)
	}
	return x, y
}
