package substrait

import (
	"fmt"
	"math/big"
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

func (l *lowerer) literal(v *pb.Expression_Literal) (*expr.Literal, error) {
	literal, err := l.plainLiteral(v)
	if err != nil || literal.IsNull() {
		return literal, err
	}
	t, err := l.vary(literal.Type(), v, "literal_type", v.GetTypeVariationReference())
	if err != nil || t.ID == literal.Type().ID {
		return literal, err
	}
	n := literal.Int()
	if t.IsUnsigned() && n.Sign() < 0 { // An unsigned value travels as the signed one of the same bits.
		n.Add(n, new(big.Int).Lsh(big.NewInt(1), uint(8*t.Width())))
	}
	return expr.NewBigInt(t, n)
}

//nolint:staticcheck // The deprecated kinds are what older producers write.
func (l *lowerer) plainLiteral(v *pb.Expression_Literal) (*expr.Literal, error) {
	switch k := v.GetLiteralType().(type) {
	case *pb.Expression_Literal_Boolean:
		return expr.Bool(k.Boolean), nil
	case *pb.Expression_Literal_I8:
		return smallInteger(types.Int8, k.I8, v)
	case *pb.Expression_Literal_I16:
		return smallInteger(types.Int16, k.I16, v)
	case *pb.Expression_Literal_I32:
		return expr.Int32(k.I32), nil
	case *pb.Expression_Literal_I64:
		return expr.Int64(k.I64), nil
	case *pb.Expression_Literal_Fp32:
		return expr.Float32(k.Fp32), nil
	case *pb.Expression_Literal_Fp64:
		return expr.Float64(k.Fp64), nil
	case *pb.Expression_Literal_String_:
		return expr.NewString(k.String_)
	case *pb.Expression_Literal_FixedChar:
		return expr.NewString(k.FixedChar)
	case *pb.Expression_Literal_VarChar_:
		return expr.NewString(k.VarChar.GetValue())
	case *pb.Expression_Literal_Binary:
		return expr.Binary(k.Binary), nil
	case *pb.Expression_Literal_FixedBinary:
		return expr.Binary(k.FixedBinary), nil
	case *pb.Expression_Literal_Uuid:
		return expr.Binary(k.Uuid), nil
	case *pb.Expression_Literal_Decimal_:
		return decimal(k.Decimal)
	case *pb.Expression_Literal_Date:
		return expr.NewInt(types.Of(types.TimestampDays), int64(k.Date))
	case *pb.Expression_Literal_Time:
		return ticks(timeOfDay, microseconds, big.NewInt(k.Time))
	case *pb.Expression_Literal_PrecisionTime_:
		return ticks(timeOfDay, k.PrecisionTime.GetPrecision(), big.NewInt(k.PrecisionTime.GetValue()))
	case *pb.Expression_Literal_Timestamp:
		return ticks(timestamp, microseconds, big.NewInt(k.Timestamp))
	case *pb.Expression_Literal_PrecisionTimestamp_:
		return ticks(timestamp, k.PrecisionTimestamp.GetPrecision(), big.NewInt(k.PrecisionTimestamp.GetValue()))
	case *pb.Expression_Literal_TimestampTz:
		return ticks(instant, microseconds, big.NewInt(k.TimestampTz))
	case *pb.Expression_Literal_PrecisionTimestampTz:
		return ticks(instant, k.PrecisionTimestampTz.GetPrecision(), big.NewInt(k.PrecisionTimestampTz.GetValue()))
	case *pb.Expression_Literal_IntervalDayToSecond_:
		return interval(k.IntervalDayToSecond)
	case *pb.Expression_Literal_IntervalYearToMonth_:
		return months(k.IntervalYearToMonth)
	case *pb.Expression_Literal_IntervalCompound_:
		return compound(k.IntervalCompound)
	case *pb.Expression_Literal_Null:
		if k.Null.GetKind() == nil { // It takes the type that its place needs.
			return expr.Null(types.DataType{}), nil
		}
		t, err := l.dataType(k.Null, 0)
		return expr.Null(t), at("null", err)
	case *pb.Expression_Literal_List_:
		elements, err := each("list.values", k.List.GetValues(), l.literal)
		if err != nil {
			return nil, err
		}
		return listOf(elements)
	case *pb.Expression_Literal_EmptyList:
		element, err := l.dataType(k.EmptyList.GetType(), 1)
		if err != nil {
			return nil, at("empty_list.type", err)
		}
		return expr.NewList(element, nil)
	case *pb.Expression_Literal_UserDefined_:
		literal, err := l.userLiteral(k.UserDefined)
		return literal, at("user_defined", err)
	}
	return nil, refuse("literal", v, "literal_type")
}

// smallInteger reads an i8 or i16, which travels in 32 bits. A variation may
// make it unsigned, and then it may use all the bits of its own width.
func smallInteger(id types.ID, n int32, v *pb.Expression_Literal) (*expr.Literal, error) {
	if span := int32(1) << (8 * id.Width()); v.GetTypeVariationReference() != 0 && span/2 <= n && n < span {
		n -= span
	}
	return expr.NewInt(types.Of(id), int64(n))
}

func decimal(d *pb.Expression_Literal_Decimal) (*expr.Literal, error) {
	t, err := decimalType(d.GetPrecision(), d.GetScale())
	if err != nil {
		return nil, err
	}
	if len(d.GetValue()) != t.Width() {
		return nil, types.Invalidf("a decimal has %d bytes, not %d", t.Width(), len(d.GetValue()))
	}
	bigEndian := slices.Clone(d.GetValue())
	slices.Reverse(bigEndian)
	n := new(big.Int).SetBytes(bigEndian)
	if bits := 8 * t.Width(); n.BitLen() == bits {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(bits)))
	}
	return expr.NewBigInt(t, n)
}

// ticks returns a time of the given kind from a count of 10^-precision seconds.
func ticks(kind types.DataType, precision int32, n *big.Int) (*expr.Literal, error) {
	t, err := withPrecision(kind, precision)
	if err != nil {
		return nil, err
	}
	return expr.NewBigInt(t, n.Mul(n, expr.PowerOfTen(int32(t.ID-kind.ID)*digitsInUnit-precision)))
}

func interval(v *pb.Expression_Literal_IntervalDayToSecond) (*expr.Literal, error) {
	const secondsInDay = 24 * 60 * 60
	precision, fraction := v.GetPrecision(), v.GetSubseconds()
	if old, ok := v.GetPrecisionMode().(*pb.Expression_Literal_IntervalDayToSecond_Microseconds); ok {
		precision, fraction = microseconds, fraction+int64(old.Microseconds) //nolint:staticcheck // The old form.
	}
	if _, err := withPrecision(duration, precision); err != nil {
		return nil, err
	}
	n := big.NewInt(int64(v.GetDays())*secondsInDay + int64(v.GetSeconds()))
	return ticks(duration, precision, n.Add(n.Mul(n, expr.PowerOfTen(precision)), big.NewInt(fraction)))
}

func monthCount(v *pb.Expression_Literal_IntervalYearToMonth) int64 {
	const monthsInYear = 12
	return int64(v.GetYears())*monthsInYear + int64(v.GetMonths())
}

func months(v *pb.Expression_Literal_IntervalYearToMonth) (*expr.Literal, error) {
	return expr.NewInt(types.MonthInterval(), monthCount(v))
}

// isMixed reports whether v has both months and a duration, which no type of ours holds.
func isMixed(v *pb.Expression_Literal_IntervalCompound) bool {
	if monthCount(v.GetIntervalYearToMonth()) == 0 {
		return false
	}
	rest, err := interval(v.GetIntervalDayToSecond())
	return err != nil || rest.Int().Sign() != 0
}

func compound(v *pb.Expression_Literal_IntervalCompound) (*expr.Literal, error) {
	switch {
	case isMixed(v):
		return nil, types.Unsupportedf("an interval of both months and days that is not added to or subtracted from a time")
	case monthCount(v.GetIntervalYearToMonth()) != 0:
		return months(v.GetIntervalYearToMonth())
	}
	return interval(v.GetIntervalDayToSecond())
}

// userLiteral reads a value of one of Arrow's types, as pyarrow wraps it.
func (l *lowerer) userLiteral(v *pb.Expression_Literal_UserDefined) (*expr.Literal, error) {
	if v.GetValue() == nil || chosen(v, "type_anchor_type") == "type_alias_reference" {
		return nil, types.Unsupportedf("a user-defined literal that is not a wrapped value")
	}
	t, err := l.userType(v.GetTypeReference())
	if err != nil {
		return nil, err
	}
	wrapped, err := v.GetValue().UnmarshalNew()
	if err != nil {
		return nil, types.Invalidf("value %.200q: %v", v.GetValue().GetTypeUrl(), err)
	}
	literal, err := unwrap(wrapped, t)
	if err != nil {
		return nil, err
	}
	return convert(literal, t)
}

func unwrap(wrapped proto.Message, t types.DataType) (*expr.Literal, error) {
	switch w := wrapped.(type) {
	case *wrapperspb.UInt64Value:
		return expr.NewBigInt(t, new(big.Int).SetUint64(w.GetValue()))
	case *wrapperspb.UInt32Value:
		return expr.NewInt(t, int64(w.GetValue()))
	case *wrapperspb.Int64Value:
		return expr.NewInt(t, w.GetValue())
	case *wrapperspb.Int32Value:
		return expr.NewInt(t, int64(w.GetValue()))
	case *wrapperspb.StringValue:
		return expr.NewString(w.GetValue())
	case *wrapperspb.BytesValue:
		return expr.Binary(w.GetValue()), nil
	}
	return nil, types.Unsupportedf("a %s as a %s", wrapped.ProtoReflect().Descriptor().FullName(), t)
}

// listOf makes a list of the first typed element's type. Decimals of one scale
// may differ in precision.
func listOf(elements []*expr.Literal) (*expr.Literal, error) {
	var t types.DataType
	for _, e := range elements {
		if t.ID == types.Empty || t.Equal(e.Type()) && t.Precision < e.Type().Precision {
			t = e.Type()
		}
	}
	if t.Depth() >= types.MaxDepth {
		return nil, types.Unsupportedf("lists nested more than %d deep", types.MaxDepth)
	}
	for i, e := range elements {
		if t.IsFixedPoint() && t.Equal(e.Type()) {
			var err error
			if elements[i], err = convert(e, t); err != nil {
				return nil, err
			}
		}
	}
	return expr.NewList(t, elements)
}

// convert returns v as a literal of type t, which must hold it exactly.
func convert(v *expr.Literal, t types.DataType) (*expr.Literal, error) {
	if v.Type().ID == types.List && t.ID == types.List && !v.IsNull() {
		elements, err := each("list.values", v.Elements(), func(e *expr.Literal) (*expr.Literal, error) {
			return convert(e, t.Elem())
		})
		if err != nil {
			return nil, err
		}
		return expr.NewList(t.Elem(), elements)
	}
	cast, err := expr.NewCast(v, t, expr.CastExact)
	if err != nil {
		return nil, err
	}
	literal, ok := cast.(*expr.Literal)
	if !ok {
		return nil, fmt.Errorf("%w: %.200s is no %s", types.ErrTypeMismatch, v, t)
	}
	return literal, nil
}
