package expr

import (
	"fmt"

	"warpflight/gpu/types"
)

// CastMode says what a cast does with a value that the target cannot hold.
type CastMode string

// The cast modes.
const (
	// CastError rounds what is too precise and fails on the rest.
	CastError CastMode = "ERROR"
	// CastNull gives null where CastError fails.
	CastNull CastMode = "NULL"
	// CastExact also fails where a number or a time would be rounded, unless to a float.
	CastExact CastMode = "EXACT"
)

var (
	onFailureOption = Option{"on_failure", []string{string(CastError), string(CastNull), string(CastExact)}}
	dialectOption   = Option{"dialect", []string{"POSTGRESQL"}}
)

var castFunction = &Function{
	Name: "cast", Signature: "(any)", Doc: "x as a value of another type.", arity: exactly(1),
	Fallible: true, Options: []Option{onFailureOption, dialectOption}, bind: bindCast,
}

// NewCast converts e to the type to. The result is e itself if it has that
// type, and a literal if e is a literal that needs no rounding.
func NewCast(e Expr, to types.DataType, mode CastMode) (Expr, error) {
	var options []Option
	if mode != CastError {
		options = []Option{{onFailureOption.Name, []string{string(mode)}}}
	}
	if e != nil && e.Type().Identical(to) {
		return e, nil
	}
	if l, ok := e.(*Literal); ok && l.null && !to.IsDictionary() {
		return Null(to), nil
	}
	cast, err := castFunction.call([]Expr{e}, options, to)
	if l, ok := e.(*Literal); ok && err == nil {
		if converted, ok := l.Convert(to); ok {
			return converted, nil
		}
	}
	return cast, err
}

// NewPostgresCast is NewCast under CastError, but converts as PostgreSQL does
// from a float to text or a decimal, and from text to a date or a timestamp.
func NewPostgresCast(e Expr, to types.DataType) (Expr, error) {
	from := ValueType(e.Type())
	ofFloat := from.IsFloatingPoint() && (to.IsText() || to.IsFixedPoint())
	ofText := from.IsText() && to.IsTimestamp() && !isLocal(to) && !isDate64(to)
	if isNullLiteral(e) || !ofFloat && !ofText {
		return NewCast(e, to, CastError)
	}
	return castFunction.call([]Expr{e}, []Option{dialectOption}, to)
}

func bindCast(c *Call) error {
	from, to := c.argType(0), c.typ
	for _, t := range []types.DataType{from, to} {
		if err := checkDecimal(t); err != nil {
			return err
		}
	}
	k := caster{Call: c, from: from, to: to, target: DeviceType(to)}
	if zoned, err := k.zoned(); zoned {
		return err
	}
	if !k.write() {
		return fmt.Errorf("%w: a cast from %s to %s", types.ErrUnsupported, from, to)
	}
	if c.Option(onFailureOption.Name) == string(CastExact) {
		k.refuseRounding()
	}
	return nil
}

// caster writes the code of one cast. Its methods report whether they could.
type caster struct {
	*Call
	from, to types.DataType
	target   string // The C++ type of to.
}

func (k caster) asPostgres() bool { return k.Option(dialectOption.Name) != "" }

func (k caster) write() bool {
	from, to := k.from, k.to
	switch {
	case to.IsNested() || to.IsDictionary():
		return false
	case from.ID == types.Empty:
		k.step("fn::null<%s>()", k.target)
	case sameType(from, to), from.ID == types.String && to.Binary && !isFixedSize(to):
		k.step("%s", arg(0))
	case from.Binary && isFixedSize(to):
		k.emit(arithmeticHeader, false, "fn::Checked<%s>{%s, %[2]s.size == %d ? 0u : fn::NO_RESULT}", k.target, bare(0), to.Size)
	case from.IsMonthInterval() || to.IsMonthInterval():
		return false
	case from.ID == types.String:
		return k.parse()
	case to.ID == types.String:
		return !to.Binary && k.print()
	case from.IsChrono() || to.IsChrono():
		return k.temporal()
	case (from.IsNumber() || from.IsBoolean()) && (to.IsNumber() || to.IsBoolean()):
		k.number()
	default:
		return false
	}
	return true
}

// emit adds code that returns an fn::Checked, which is known to hold no fault
// if safe is set.
func (k caster) emit(header string, safe bool, format string, a ...any) {
	k.code.Header = header
	switch {
	case safe:
		k.strict("%s.value", fmt.Sprintf(format, a...))
	case k.Option(onFailureOption.Name) == string(CastNull):
		k.checked(outcome{null: anyFault}, format, a...)
	default:
		k.checked(outcome{raise: anyFault}, format, a...)
	}
}

func (k caster) number() {
	from, to, x := k.from, k.to, bare(0)
	switch {
	case to.IsBoolean():
		k.strict("%s != 0", x)
	case from.IsBoolean() && !to.IsFixedPoint():
		k.strict("%s(%s)", k.target, x)
	case from.IsBoolean():
		k.emit(decimalHeader, shapeOf(to).whole() > 0, "fn::rescale<%s, %s, %s>(%s)", k.target, shape{1, 0}, shapeOf(to), x)
	case from.ID == types.Float64 && to.ID == types.Float32:
		k.emit(floatHeader, false, "fn::narrow_float(%s)", x)
	case to.IsFloatingPoint():
		if from.IsFixedPoint() {
			k.code.Header = floatHeader
		}
		k.strict("%s", toFloat(x, from, to))
	case from.IsFloatingPoint() && to.IsInteger():
		k.emit(floatHeader, false, "fn::float_to_integer<%s>(%s)", k.target, x)
	case from.IsFloatingPoint() && k.asPostgres():
		k.emit(floatTextHeader, false, "fn::sure_digits_to_decimal<%s, %s>(%s)", k.target, shapeOf(to), x)
	case from.IsFloatingPoint():
		k.emit(floatHeader, false, "fn::float_to_decimal<%s, %s>(%s)", k.target, shapeOf(to), x)
	case from.IsInteger() && to.IsInteger():
		k.emit(arithmeticHeader, alwaysFits(from, to), "fn::narrow<%s>(i128(%s))", k.target, x)
	case to.IsInteger():
		k.emit(decimalHeader, alwaysFits(from, to), "fn::decimal_to_integer<%s, %s>(%s)", k.target, shapeOf(from), x)
	default:
		k.emit(decimalHeader, alwaysFits(from, to), "fn::rescale<%s, %s, %s>(%s)", k.target, shapeOf(from), shapeOf(to), x)
	}
}

// toFloat is the number x as the nearest float.
func toFloat(x string, from, to types.DataType) string {
	if from.IsFixedPoint() {
		return fmt.Sprintf("fn::decimal_to_float<%s, %d>(%s)", DeviceType(to), from.Scale, x)
	}
	return fmt.Sprintf("%s(%s)", DeviceType(to), x)
}

func (k caster) temporal() bool {
	from, to, x := k.from, k.to, bare(0)
	switch {
	case from.IsInteger() && (to.TimeOfDay || isDate64(to)):
		return false // Not every count of ticks is a value.
	case from.IsInteger() || to.IsInteger():
		k.emit(arithmeticHeader, false, "fn::narrow<%s>(i128(%s))", k.target, x)
		return true
	case from.IsTimestamp() && !isLocal(from) && to.TimeOfDay:
		x = fmt.Sprintf("fn::modulus<i64, true>(%s, %d).value", x, nanosPerDay/tick(from))
	case !sameTimeline(from, to):
		return false
	}
	unit, safe := tick(from), alwaysFits(from, to) || to.TimeOfDay
	// A date stored in milliseconds still has to be whole days.
	coarse := tick(to)
	if to.IsDate() {
		coarse, safe = nanosPerDay, safe && !isDate64(to)
	}
	switch {
	case coarse > unit && isDuration(from):
		x, unit = fmt.Sprintf("%s / %d", x, coarse/unit), coarse
	case coarse > unit:
		x, unit = fmt.Sprintf("fn::floor_divide(%s, %d)", x, coarse/unit), coarse
	}
	k.emit(arithmeticHeader, safe, "fn::narrow<%s>(i128(%s) * %d)", k.target, x, unit/tick(to))
	return true
}

// textForm names the device functions that print and parse t, and their
// template arguments. It is empty for a type without a text form.
func textForm(t types.DataType) (form, header string) {
	switch {
	case t.IsBoolean():
		return "bool", ""
	case t.IsInteger():
		return fmt.Sprintf("integer<%s>", DeviceType(t)), ""
	case t.IsFixedPoint():
		return fmt.Sprintf("decimal<%s, %s>", DeviceType(t), shapeOf(t)), ""
	case t.IsFloatingPoint():
		return fmt.Sprintf("float<%s>", DeviceType(t)), floatTextHeader
	case t.IsDate():
		return fmt.Sprintf("date<%s, %d>", DeviceType(t), nanosPerDay/tick(t)), ""
	case t.TimeOfDay:
		return fmt.Sprintf("time<%s, %d>", DeviceType(t), tick(t)), ""
	case t.IsTimestamp() && !isLocal(t):
		return fmt.Sprintf("timestamp<%d, %t>", tick(t), t.TimeZone != ""), ""
	}
	return "", ""
}

// longestText bounds what a value prints as: 38 digits, a sign, a leading zero
// and a point, or a timestamp with a year of twelve digits.
const longestText = 48

func (k caster) print() bool {
	form, header := textForm(k.from)
	if header == "" {
		header = formatHeader
	}
	if k.asPostgres() {
		form = fmt.Sprintf("float<%s, true>", DeviceType(k.from))
	}
	k.code.Header, k.code.Scratch = header, longestText
	k.strict("fn::format_%s(%s, ${scratch})", form, bare(0))
	return form != ""
}

func (k caster) parse() bool {
	form, header := textForm(k.to)
	if header == "" {
		header = parseHeader
	}
	if k.asPostgres() {
		form = fmt.Sprintf("loose_timestamp<%s, %d, %t>", k.target, tick(k.to), k.to.TimeZone != "")
	}
	if k.from.Binary {
		k.emit(parseHeader, false, "fn::parse_utf8(%s)", bare(0))
		return k.to.IsText()
	}
	k.emit(header, false, "fn::parse_%s(%s)", form, bare(0))
	return form != ""
}

// refuseRounding fails the rows whose value the cast changed.
func (k caster) refuseRounding() {
	from, to := k.from, k.to
	x, y := bare(0), last+".value"
	if to.IsBoolean() {
		to = types.Of(types.Uint8)
	}
	switch {
	case from.IsExact() && to.IsExact() && (to.Scale < from.Scale || k.to.IsBoolean()),
		sameTimeline(from, to) && (tick(to) > tick(from) || isDate64(to)):
		x, y = comparands(x, from, y, to)
	case from.IsFloatingPoint() && to.IsExact():
		y = toFloat(y, to, from)
	default:
		return
	}
	k.code.Raises = true
	k.step("fn::require(${site}, %s == %s, %s)", x, y, last)
}
