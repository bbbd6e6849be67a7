package expr

import (
	"cmp"

	"warpflight/gpu/types"
)

var (
	overflowOption     = Option{"overflow", []string{"ERROR", "SATURATE", "SILENT"}}
	roundingOption     = Option{"rounding", []string{"TIE_TO_EVEN"}}
	zeroDivisorOption  = Option{"on_division_by_zero", []string{"ERROR", "NULL", "NAN", "IEEE", "LIMIT"}}
	domainOption       = Option{"on_domain_error", []string{"ERROR", "NULL", "NAN"}}
	divisionTypeOption = Option{"division_type", []string{"TRUNCATE", "FLOOR"}}
)

var arithmeticFunctions = []*Function{
	{
		Name: "add", Aliases: []string{"add_checked", "add_intervals"}, Doc: "x + y.",
		Signature: "(number, number), (time, interval[, zone]) or (date, integer)", arity: arity{2, 3},
		Fallible: true, Options: []Option{overflowOption, roundingOption},
		bind: operator{symbol: "+", decimal: sumShape, temporal: bindTemporalSum}.bind,
	},
	{
		Name: "subtract", Aliases: []string{"subtract_checked"}, Doc: "x - y.",
		Signature: "As `add`, or (time, time)", arity: arity{2, 3},
		Fallible: true, Options: []Option{overflowOption, roundingOption},
		bind: operator{symbol: "-", decimal: sumShape, temporal: bindTemporalDifference}.bind,
	},
	{
		Name: "multiply", Aliases: []string{"multiply_checked"}, Doc: "x * y.",
		Signature: "(number, number) or (integer, interval)", arity: exactly(2),
		Fallible: true, Options: []Option{overflowOption, roundingOption},
		bind: operator{symbol: "*", decimal: productShape, temporal: bindIntervalProduct}.bind,
	},
	{
		Name: "divide", Aliases: []string{"divide_checked"}, Doc: "x / y. An integer quotient is truncated.",
		Signature: "(number, number)", arity: exactly(2),
		Fallible: true, Options: []Option{overflowOption, roundingOption, zeroDivisorOption, domainOption},
		bind: bindDivide,
	},
	{
		Name: "modulus", Aliases: []string{"mod"}, Doc: "The remainder of x / y. It has the sign of x, or under FLOOR of y.",
		Signature: "(number, number)", arity: exactly(2),
		Fallible: true, Options: []Option{overflowOption, divisionTypeOption, domainOption},
		bind: bindModulus,
	},
	signChange("negate", "-x.", "negate_checked", "negative"),
	signChange("abs", "x without its sign.", "abs_checked"),
	{
		Name: "sign", Aliases: []string{"signum"}, Signature: "(number)", arity: exactly(1), bind: bindSign,
		Doc: "-1, 0 or 1 in the type of x, or as a decimal(1,0) for a decimal. Zeros and NaN stay as they are.",
	},
}

// operator describes +, - and *, which can fail only by overflow.
type operator struct {
	symbol   string
	decimal  func(x, y shape) shape
	temporal func(*Call) error
}

func (op operator) bind(c *Call) error {
	x, y := c.argType(0), c.argType(1)
	if len(c.args) > 2 && !y.IsMonthInterval() { // Only months need a zone.
		return c.refuseTypes()
	}
	if x.IsChrono() || y.IsChrono() || x.IsMonthInterval() || y.IsMonthInterval() {
		return op.temporal(c)
	}
	if err := c.makeNumeric(); err != nil {
		return err
	}
	switch {
	case c.typ.IsFloatingPoint():
		c.strict("%s %s %s", bare(0), op.symbol, bare(1))
	case c.typ.IsFixedPoint():
		exact := op.decimal(shapeOf(c.argType(0)), shapeOf(c.argType(1)))
		var o outcome
		if exact.precision > maxDigits {
			o = c.onOverflow()
		}
		c.decimalStep(o, exact, "")
	default:
		c.integerStep(c.onOverflow(), c.wraps())
	}
	return nil
}

func bindDivide(c *Call) error {
	if err := c.makeNumeric(); err != nil {
		return err
	}
	onZero := c.Option(zeroDivisorOption.Name)
	if c.typ.IsFloatingPoint() {
		o := outcome{}.with(FaultZeroDivisor, cmp.Or(onZero, "ERROR")).with(FaultDomain, c.Option(domainOption.Name))
		if onZero == "NAN" {
			return c.refuseOption(zeroDivisorOption.Name)
		}
		c.checked(o, "fn::float_divide<%t>(%s, %s)", onZero == "LIMIT", bare(0), bare(1))
		return nil
	}
	if onZero == "IEEE" || onZero == "LIMIT" {
		return c.refuseOption(zeroDivisorOption.Name)
	}
	o := c.onOverflow().withExactZero(cmp.Or(onZero, c.Option(domainOption.Name)))
	if x, y := c.argType(0), c.argType(1); x.IsFixedPoint() || y.IsFixedPoint() {
		c.decimalStep(o, quotientShape(shapeOf(x), shapeOf(y)), "")
	} else {
		c.integerStep(o, c.wraps())
	}
	return nil
}

func bindModulus(c *Call) error {
	if err := c.makeNumeric(); err != nil {
		return err
	}
	floor, onDomain := c.Option(divisionTypeOption.Name) == "FLOOR", c.Option(domainOption.Name)
	switch {
	case c.typ.IsFloatingPoint():
		o := outcome{}.with(FaultZeroDivisor, cmp.Or(onDomain, "ERROR")).with(FaultDomain, onDomain)
		c.checked(o, "fn::float_modulus<%t>(%s, %s)", floor, bare(0), bare(1))
	case c.typ.IsFixedPoint():
		// Under FLOOR a remainder can be nearly as large as the divisor.
		x, y := shapeOf(c.argType(0)), shapeOf(c.argType(1))
		o, mode := outcome{}, ", false"
		if floor {
			o, mode, x.precision = c.onOverflow(), ", true", y.whole()+x.scale
		}
		c.decimalStep(o.withExactZero(onDomain), remainderShape(x, y), mode)
	default:
		c.integerStep(outcome{}.withExactZero(onDomain), floor)
	}
	return nil
}

func signChange(name, doc string, aliases ...string) *Function {
	return &Function{
		Name: name, Aliases: aliases, Signature: "(number) or (interval)", Doc: doc, arity: exactly(1),
		Fallible: true, Options: []Option{overflowOption},
		bind: func(c *Call) error {
			accept := func(t types.DataType) bool { return t.IsNumber() || t.IsInterval() }
			if err := c.require(accept, types.Of(types.Int32)); err != nil {
				return err
			}
			c.typ, c.code.Header = c.argType(0), arithmeticHeader
			if c.typ.IsFloatingPoint() || c.typ.IsFixedPoint() {
				c.strict("fn::symmetric_%s(%s)", name, bare(0))
			} else {
				c.checked(c.onOverflow(), "fn::%s<%t>(%s)", name, c.wraps(), bare(0))
			}
			return nil
		},
	}
}

func bindSign(c *Call) error {
	if err := c.require(types.DataType.IsNumber, types.Of(types.Int32)); err != nil {
		return err
	}
	c.typ, c.code.Header = c.argType(0), arithmeticHeader
	if c.typ.IsFixedPoint() {
		c.typ = shape{1, 0}.decimal()
	}
	c.strict("%s(fn::sign(%s))", DeviceType(c.typ), bare(0))
	return nil
}

// makeNumeric checks that the arguments are numbers and gives the call their
// common type. Floats are cast to it. Exact numbers keep their own types, from
// which a decimal result derives its own.
func (c *Call) makeNumeric() (err error) {
	fallback := types.Of(types.Int32)
	for i := range c.args {
		if c.argType(i).IsNumber() {
			fallback = c.argType(i)
		}
	}
	if err := c.require(types.DataType.IsNumber, fallback); err != nil {
		return err
	}
	c.code.Header = arithmeticHeader
	if c.typ, err = c.common(c.positions()); err != nil {
		return err
	}
	if c.typ.IsFloatingPoint() {
		_, err = c.unify(c.positions())
		return err
	}
	// An integer sum or product is never rounded, so any rounding holds for it.
	if c.Option(roundingOption.Name) != "" && (c.typ.IsFixedPoint() || c.function.Name == "divide") {
		return c.refuseOption(roundingOption.Name)
	}
	return c.normalizeDecimals()
}

// integerStep calls the device function of the call's name in its type.
func (c *Call) integerStep(o outcome, variant bool) {
	c.checked(o, "fn::%s<%s, %t>(%s, %s)", c.function.Name, DeviceType(c.typ), variant, bare(0), bare(1))
}

func (c *Call) wraps() bool { return c.Option(overflowOption.Name) == "SILENT" }

// onOverflow raises an overflow unless the call accepts what the device
// function returns with it: the wrapped or the saturated value.
func (c *Call) onOverflow() outcome {
	return outcome{}.with(FaultOverflow, cmp.Or(c.Option(overflowOption.Name), "ERROR"))
}

// with adds what an option's value asks for on a fault.
func (o outcome) with(fault Fault, value string) outcome {
	switch value {
	case "ERROR":
		o.raise |= fault
	case "NULL":
		o.null |= fault
	}
	return o
}

// withExactZero handles a zero divisor for a type without NaN, for which
// Substrait lets null stand in.
func (o outcome) withExactZero(value string) outcome {
	if value == "NAN" {
		value = "NULL"
	}
	return o.with(FaultZeroDivisor, cmp.Or(value, "ERROR"))
}
