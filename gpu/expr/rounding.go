package expr

import "cmp"

const roundHeader = "fn_round.cuh"

var roundingModeOption = Option{"rounding", []string{
	"TIE_AWAY_FROM_ZERO", "TIE_TO_EVEN", "TIE_TO_ODD", "TIE_TOWARDS_ZERO", "TIE_DOWN", "TIE_UP",
	"TRUNCATE", "AWAY_FROM_ZERO", "FLOOR", "CEILING",
}}

var roundingFunctions = []*Function{
	wholeRounding("ceil", "CEILING", "The least whole number that is not below x. A decimal loses its places.", "ceiling"),
	wholeRounding("floor", "FLOOR", "The greatest whole number that is not above x."),
	{
		Name: "round", Signature: "(number[, integer])", arity: arity{1, 2}, Fallible: true, Options: []Option{roundingModeOption},
		Doc: "x to y places, by default 0; y may be negative. A decimal keeps its scale and gains a digit. " +
			"A float is scaled by a power of ten, rounded and scaled back.",
		bind: func(c *Call) error {
			return c.roundStep(cmp.Or(c.Option(roundingModeOption.Name), roundingModeOption.Values[0]))
		},
	},
	{
		Name: "trunc", Aliases: []string{"truncate"}, Signature: "(number[, integer])", Doc: "`round` toward zero.",
		arity: arity{1, 2}, Fallible: true, bind: func(c *Call) error { return c.roundStep("TRUNCATE") },
	},
}

func (c *Call) prepareRounding() error {
	if err := c.takes(aNumber, aCount); err != nil {
		return err
	}
	err := c.normalizeDecimals()
	c.typ, c.code.Header = c.argType(0), roundHeader
	return err
}

func wholeRounding(name, mode, doc string, aliases ...string) *Function {
	return &Function{
		Name: name, Aliases: aliases, Signature: "(number)", Doc: doc, arity: exactly(1),
		bind: func(c *Call) error {
			switch err := c.prepareRounding(); {
			case err != nil:
				return err
			case c.typ.IsFloatingPoint():
				c.strict("%s(WF_MATH(%s)(f64(%s)))", DeviceType(c.typ), name, bare(0))
			case c.typ.IsFixedPoint():
				c.strict("fn::round_whole<%d>(fn::Rounding::%s, %s)", c.typ.Scale, mode, bare(0))
				c.typ = shape{min(shapeOf(c.typ).whole()+1, maxDigits), 0}.decimal()
			default:
				c.step("%s", arg(0))
			}
			return nil
		},
	}
}

func (c *Call) roundStep(mode string) error {
	if err := c.prepareRounding(); err != nil {
		return err
	}
	operands := "(fn::Rounding::" + mode + ", " + bare(0) + ", " + c.bareOr(1, "0") + ")"
	keepsWhole := c.isAtLeast(1, 0)
	switch t := c.typ; {
	case t.IsFloatingPoint():
		c.strict("fn::round_float%s", operands)
	case t.IsFixedPoint():
		result := shape{min(t.Precision+1, maxDigits), t.Scale}
		c.typ = result.decimal()
		c.checked(raisingUnless(keepsWhole && t.Precision < maxDigits, FaultOverflow), "fn::round_decimal<%s>%s", result, operands)
	default:
		c.checked(raisingUnless(keepsWhole, FaultOverflow), "fn::round_integer%s", operands)
	}
	return nil
}
