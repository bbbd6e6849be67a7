package expr

import (
	"cmp"
	"fmt"
	"strings"

	"warpflight/gpu/types"
)

const mathHeader = "fn_math.cuh"

var (
	// NONE is how the specification's test vectors spell NULL.
	realDomainOption = Option{"on_domain_error", []string{"NAN", "NULL", "NONE", "ERROR"}}
	logZeroOption    = Option{"on_log_zero", []string{"MINUS_INFINITY", "NAN", "ERROR"}}
	complexOption    = Option{"complex_number_result", []string{"NAN", "ERROR"}}
)

var mathematicalFunctions = []*Function{
	{
		Name: "power", Aliases: []string{"pow", "power_checked"}, Signature: "(number, number)", arity: exactly(2),
		Doc:      "x to the power y. Of integers it is an int64, and a negative y is an error unless x is 1 or -1.",
		Fallible: true, Options: []Option{overflowOption, roundingOption, complexOption}, bind: bindPower,
	},
	{
		Name: "sqrt", Aliases: []string{"sqrt_checked"}, Signature: "(number)", arity: exactly(1),
		Doc:      "The square root. That of a negative integer or decimal is an error, or null under NAN.",
		Fallible: true, Options: []Option{roundingOption, realDomainOption}, bind: bindSquareRoot,
	},
	realFunction("cbrt", "The cube root."),
	realFunction("exp", "e to the power x."),
	realFunction("sin", "The sine of x radians."),
	realFunction("cos", "The cosine."),
	realFunction("tan", "The tangent."),
	realFunction("sinh", "The hyperbolic sine."),
	realFunction("cosh", "The hyperbolic cosine."),
	realFunction("tanh", "The hyperbolic tangent."),
	realFunction("asin", "The inverse of `sin`.", realDomainOption),
	realFunction("acos", "The inverse of `cos`.", realDomainOption),
	realFunction("atan", "The inverse of `tan`."),
	realFunction("asinh", "The inverse of `sinh`."),
	realFunction("acosh", "The inverse of `cosh`.", realDomainOption),
	realFunction("atanh", "The inverse of `tanh`.", realDomainOption),
	ofTwo(realFunction("atan2", "The angle of the point whose ordinate is x and whose abscissa is y.", realDomainOption)),
	realFunction("radians", "x degrees in radians."),
	realFunction("degrees", "x radians in degrees."),
	{
		Name: "factorial", Signature: "(integer) or (decimal without places)", arity: exactly(1),
		Doc:      "x!, as an int32, an int64 or a decimal(38,0). A negative x is an error.",
		Fallible: true, Options: []Option{overflowOption}, bind: bindFactorial,
	},
	{
		Name: "bitwise_not", Aliases: []string{"bit_wise_not"}, Signature: "(integer)", Doc: "x with each bit flipped.", arity: exactly(1),
		bind: func(c *Call) error {
			err := c.require(types.DataType.IsInteger, int64Type)
			c.typ = c.argType(0)
			c.strict("%s(~%s)", DeviceType(c.typ), bare(0))
			return err
		},
	},
	bitwise("and", "&", "The bits that both have, in two's complement."),
	bitwise("or", "|", "The bits that either has."),
	bitwise("xor", "^", "The bits that just one has."),
	bitShift("shift_left", "The bits of x moved up y places; those that leave the type are lost. A negative y is an error.", "bitwise_shift_left"),
	bitShift("shift_right", "The bits of x moved down, with its sign filling in.", "bitwise_shift_right"),
	bitShift("shift_right_unsigned", "The bits of x moved down, with zeros filling in."),
}

var logarithmicFunctions = []*Function{
	logarithm("ln", "log", "The natural logarithm."),
	logarithm("log2", "log2", "The logarithm to base 2."),
	logarithm("log10", "log10", "The logarithm to base 10."),
	logarithm("log1p", "log1p", "The natural logarithm of 1 + x."),
	{
		Name: "logb", Signature: "(number, number)", arity: exactly(2), Options: []Option{roundingOption, realDomainOption, logZeroOption},
		Doc: "Refused unless the plan's producer says which argument is the base. Use `log`.",
		bind: func(*Call) error {
			return fmt.Errorf("%w: Substrait's definition has the base last and its test vectors have it first; "+
				"write log(base, x) or ln(x) / ln(base)", types.ErrUnsupported)
		},
	},
	{
		Name: "log", Signature: "(number) or (number, number)", Doc: "`log10` of one argument; of two, the logarithm of y to base x.", arity: arity{1, 2},
		Fallible: true, Options: []Option{roundingOption, realDomainOption, logZeroOption},
		bind: func(c *Call) error { return c.logarithmStep([]string{"log10", "logb"}[len(c.args)-1]) },
	},
}

func realFunction(name, doc string, options ...Option) *Function {
	return &Function{
		Name: name, Signature: "(number)", Doc: doc, arity: exactly(1),
		Fallible: len(options) > 0, Options: append([]Option{roundingOption}, options...),
		bind: func(c *Call) error { return c.realStep(name, c.onDomainError()) },
	}
}

func ofTwo(f *Function) *Function {
	f.Signature, f.arity = "(number, number)", exactly(2)
	return f
}

func logarithm(name, device, doc string) *Function {
	f := realFunction(name, doc, realDomainOption, logZeroOption)
	f.bind = func(c *Call) error { return c.logarithmStep(device) }
	return f
}

func (c *Call) logarithmStep(device string) error {
	return c.realStep(device, c.onDomainError().withExactZero(cmp.Or(c.Option(logZeroOption.Name), "MINUS_INFINITY")))
}

func (c *Call) domainChoice() string {
	return strings.Replace(c.Option(realDomainOption.Name), "NONE", "NULL", 1)
}

func (c *Call) onDomainError() outcome { return outcome{}.with(FaultDomain, c.domainChoice()) }

// realStep calls a function of float64s. The result is a float32 if all arguments are.
func (c *Call) realStep(device string, o outcome) error {
	if err := c.takes(aNumber); err != nil {
		return err
	}
	c.typ, c.code.Header = types.Of(types.Float32), mathHeader
	values := make([]string, len(c.args))
	for i := range c.args {
		if c.argType(i).ID != types.Float32 {
			c.typ = float64Type
		}
		values[i] = toFloat(bare(i), c.argType(i), float64Type)
	}
	all := strings.Join(values, ", ")
	c.checked(o, "fn::real_result<%s>(fn::real_%s(%s), %s <= 0, %[3]s)", DeviceType(c.typ), device, all, values[len(values)-1])
	return nil
}

func bindSquareRoot(c *Call) error {
	o := c.onDomainError()
	if c.argType(0).IsExact() {
		o = outcome{}.with(FaultDomain, strings.Replace(cmp.Or(c.domainChoice(), "ERROR"), "NAN", "NULL", 1))
	}
	return c.realStep("sqrt", o)
}

func bindPower(c *Call) error {
	if !c.argType(0).IsInteger() || !c.argType(1).IsInteger() {
		return c.realStep("pow", outcome{}.with(FaultDomain, c.Option(complexOption.Name)))
	}
	c.typ, c.code.Header = int64Type, mathHeader
	c.checked(c.onOverflow().with(FaultDomain, "ERROR"), "fn::integer_power<%t>(%s, %s)", c.wraps(), bare(0), bare(1))
	return c.takes(aCount)
}

func isWhole(t types.DataType) bool { return t.IsExact() && t.Scale == 0 }

func bindFactorial(c *Call) error {
	if err := c.require(isWhole, int64Type); err != nil {
		return err
	}
	c.typ, c.code.Header = int64Type, mathHeader
	if t := c.argType(0); t.IsFixedPoint() {
		c.typ = shape{maxDigits, 0}.decimal()
	} else if alwaysFits(t, types.Of(types.Int32)) {
		c.typ = types.Of(types.Int32)
	}
	most, wraps := fmt.Sprintf("fn::HIGHEST<%s>", DeviceType(c.typ)), c.wraps()
	if c.typ.IsFixedPoint() {
		most, wraps = "fn::TEN_TO<fn::MAX_DIGITS> - 1", false
	}
	c.checked(c.onOverflow().with(FaultDomain, "ERROR"), "fn::factorial<%s, %t>(%s, %s)", DeviceType(c.typ), wraps, bare(0), most)
	return nil
}

func bitwise(name, symbol, doc string) *Function {
	return &Function{
		Name: "bitwise_" + name, Aliases: []string{"bit_wise_" + name}, Doc: doc,
		Signature: "(integers or decimals without places)", arity: exactly(2), Fallible: true,
		bind: func(c *Call) (err error) {
			if err := c.require(isWhole, types.Of(types.Int8)); err != nil {
				return err
			}
			if c.typ, err = c.common(c.positions()); err != nil {
				return err
			}
			t := DeviceType(c.typ)
			bits := fmt.Sprintf("%s(%[1]s(%s) %s %[1]s(%[4]s))", t, bare(0), symbol, bare(1))
			if c.code.Header = mathHeader; c.typ.IsFixedPoint() {
				c.typ = shapeOf(c.typ).decimal()
				c.checked(outcome{raise: FaultOverflow}, "fn::decimal_bits<%d>(%s)", c.typ.Precision, bits)
			} else {
				c.strict("%s", bits)
			}
			return nil
		},
	}
}

func bitShift(name, doc string, aliases ...string) *Function {
	return &Function{
		Name: name, Aliases: aliases, Signature: "(integer, integer)", Doc: doc, arity: exactly(2), Fallible: true,
		bind: func(c *Call) error {
			err := c.takes(parameter{types.DataType.IsInteger, types.Of(types.Int32)}, aCount)
			c.typ, c.code.Header = c.argType(0), mathHeader
			c.checked(raisingUnless(err == nil && c.isAtLeast(1, 0), FaultDomain), "fn::%s(%s, %s)", name, bare(0), bare(1))
			return err
		},
	}
}
