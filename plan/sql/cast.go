package sql

import (
	"errors"
	"math/big"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

func (s *scope) typeCast(n *pg.TypeCast) value {
	to := s.typeOf(n.GetTypeName())
	if s.place = max(n.GetLocation(), n.GetTypeName().GetLocation()); n.GetArg().GetAConst().GetFval() != nil && !to.free && to.IsNumber() && !to.IsInteger() {
		// The number may have more digits than any type holds.
		return value{Expr: s.cast(textLiteral(n.GetArg().GetAConst().GetFval().GetFval()), to.DataType), name: to.name, weak: true}
	}
	from := s.expression(n.GetArg())
	v := s.convert(from, to)
	if v.name, v.weak = from.name, false; from.name == "" || from.weak {
		v.name, v.weak = to.name, true
	}
	return v
}

func (s *scope) convert(from value, to declared) value {
	if l, ok := from.Expr.(*expr.Literal); ok && !l.IsNull() && l.Type().IsText() && to.name == "interval" && to.ID != types.List {
		return intervalValue(parseInterval(l.Text(), to.fields))
	}
	if to.Identical(durationType) && to.fields == 0 {
		if v, ok := s.countOfUnit(from.Expr); ok {
			return v
		}
	}
	if to.ID == types.List && from.open != nil && from.open.array {
		element := declared{DataType: to.Elem(), name: to.name}
		return value{Expr: s.list(ir.Each(from.open.elements, func(v value) expr.Expr { return s.convert(v, element).Expr }), to.Elem())}
	}
	t := valueType(from)
	if to.free && from.isUnknown() && t.IsText() && !from.Nullable() {
		l, _ := from.Expr.(*expr.Literal)
		return value{Expr: decimalLiteral(l.Text())}
	}
	from = s.exactly(from, to.DataType)
	e := s.as(from, to.DataType)
	switch t = valueType(e); {
	case to.fields != 0 && !t.IsMonthInterval():
		unsupported("a cast to an interval of some fields")
	case to.free && t.IsFixedPoint(), to.name == "interval" && t.IsMonthInterval():
		to.DataType = t
	case to.free && t.IsInteger():
		to.DataType = must(expr.CommonType(t, decimalType(1, 0)))
	case to.TimeZone != "" && t.TimeZone != "":
		to.TimeZone = t.TimeZone
	}
	if e = s.cast(e, to.DataType); to.length > 0 {
		e = s.cut(e, to.length)
	}
	return value{Expr: e}
}

// cut keeps the first characters of a string.
func (b *binder) cut(e expr.Expr, length int32) expr.Expr {
	if l, ok := e.(*expr.Literal); ok && len(l.Text()) <= int(length) {
		return e
	}
	return call("left", e, expr.Int32(length))
}

// cast converts e as PostgreSQL does. Most literals stay literals, so that a long list of them stays data.
func (b *binder) cast(e expr.Expr, to types.DataType) expr.Expr {
	if e.Type().Identical(to) {
		return e
	}
	if l, ok := e.(*expr.Literal); ok && !l.IsNull() {
		if converted := b.castLiteral(l, to); converted != nil {
			return converted
		}
	}
	switch from := valueType(e); {
	case from.IsText() && to.Form == types.Date64:
		e = castOnDevice(e, dateType)
	case from.ID == types.String && to.ID == types.String && from.Binary != to.Binary:
		unsupported("a cast between text and bytea; use convert_to or convert_from")
	case from.IsTimestamp() && to.IsTimestamp() && !to.IsDate() && !from.IsDate() && to.ID < from.ID:
		half := must(expr.NewInt(types.Of(from.ID-types.TimestampDays+types.DurationDays), int64(expr.Unit(to)/expr.Unit(from))/2))
		e = call("add", e, half) // The device rounds toward the past.
	}
	return castOnDevice(e, to)
}

func castOnDevice(e expr.Expr, to types.DataType) expr.Expr {
	cast, err := expr.NewPostgresCast(e, to)
	if errors.Is(err, types.ErrUnsupported) && expr.Size(e) < expr.MaxDepth {
		unsupported("a cast from %s to %s", TypeName(e.Type()), TypeName(to))
	}
	return must(cast, err)
}

// castLiteral returns nil for what it leaves to the device.
func (b *binder) castLiteral(l *expr.Literal, to types.DataType) expr.Expr {
	switch from := l.Type(); {
	case from.IsText() && to.IsFixedPoint():
		return rounded(parseNumber(l.Text(), to), to)
	case from.IsText() && !to.IsText():
		return b.cast(b.literalOf(l.Text(), to), to)
	case from.ID == types.List && to.ID == types.List:
		return b.list(ir.Each(l.Elements(), func(e *expr.Literal) expr.Expr { return e }), to.Elem())
	case from.IsInteger() && to.IsInteger():
		return inRange(l.Int(), to)
	case from.IsExact() && to.IsExact():
		return rounded(scaled(l.Int(), -from.Scale), to)
	case from.IsExact() && to.IsText() && to.Form == types.Plain:
		return textLiteral(scaled(l.Int(), -from.Scale).FloatString(int(max(from.Scale, 0))))
	case from.IsFloatingPoint() && to.IsFixedPoint():
		sureDigits := map[types.ID]int{types.Float32: 6, types.Float64: 15}[from.ID]
		return b.cast(textLiteral(strconv.FormatFloat(l.Float(), 'g', sureDigits, 64)), to)
	case from.IsFloatingPoint() && to.ID == types.Float32:
		return b.cast(textLiteral(strconv.FormatFloat(l.Float(), 'g', -1, 8*from.Width())), to)
	case from.IsTimestamp() && from.TimeZone == "" && to.TimeZone != "":
		return b.cast(zoned(l, to.TimeZone), to)
	case from.IsTimestamp() && to.IsTimestamp() && (from.TimeZone == "") == (to.TimeZone == "") && !to.IsDate() && to.ID < from.ID:
		perTick := big.NewInt(int64(expr.Unit(to) / expr.Unit(from)))
		ticks := l.Int()
		return inRange(ticks.Div(ticks.Add(ticks, new(big.Int).Rsh(perTick, 1)), perTick), to)
	}
	if converted, ok := l.Convert(to); ok {
		return converted
	}
	return nil
}

// scaled returns digits times ten to the power.
func scaled(digits *big.Int, power int32) *big.Rat {
	factor := expr.PowerOfTen(max(power, -power))
	if power < 0 {
		return new(big.Rat).SetFrac(digits, factor)
	}
	return new(big.Rat).SetInt(factor.Mul(factor, digits))
}

// nearest rounds halves away from zero.
func nearest(v *big.Rat) *big.Int {
	twice := new(big.Int).Lsh(v.Num(), 1)
	twice.Add(twice, new(big.Int).Mul(v.Denom(), big.NewInt(int64(v.Sign()))))
	return twice.Quo(twice, new(big.Int).Lsh(v.Denom(), 1))
}

// rounded returns v as an integer or a decimal.
func rounded(v *big.Rat, t types.DataType) *expr.Literal {
	return inRange(nearest(v.Mul(v, scaled(big.NewInt(1), t.Scale))), t)
}

func inRange(stored *big.Int, t types.DataType) *expr.Literal {
	l, err := expr.NewBigInt(t, stored)
	if errors.Is(err, types.ErrOverflow) {
		name := TypeName(t)
		if t.IsFixedPoint() {
			name += "(" + strconv.Itoa(int(t.Precision)) + "," + strconv.Itoa(int(t.Scale)) + ")"
		}
		fail(types.ErrOverflow, "the value is out of range for %s", name)
	}
	return must(l, err)
}
