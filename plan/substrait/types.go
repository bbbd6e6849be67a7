package substrait

import (
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"warpflight/gpu/types"
)

// instantZone is the zone of a timestamp that Substrait says has one.
const instantZone = "UTC"

// arrowTypes are the user-defined types of Arrow's extension_types.yaml.
var arrowTypes = map[string]types.DataType{
	"null":         {},
	"u8":           types.Of(types.Uint8),
	"u16":          types.Of(types.Uint16),
	"u32":          types.Of(types.Uint32),
	"u64":          types.Of(types.Uint64),
	"large_string": {ID: types.String, Form: types.Large},
	"large_binary": {ID: types.String, Form: types.Large, Binary: true},
	"date_millis":  {ID: types.TimestampMilliseconds, Form: types.Date64},
	"time_seconds": {ID: types.DurationSeconds, TimeOfDay: true},
	"time_millis":  {ID: types.DurationMilliseconds, TimeOfDay: true},
	"time_nanos":   {ID: types.DurationNanoseconds, TimeOfDay: true},
}

// parameters is what every kind of type has.
type parameters interface {
	GetNullability() pb.Type_Nullability
	GetTypeVariationReference() uint32
}

func parametersOf(t *pb.Type) parameters {
	if p, ok := member(t.GetKind()).(parameters); ok {
		return p
	}
	return (*pb.Type_Boolean)(nil)
}

// dataType lowers a type that lies depth levels inside lists and structs.
func (l *lowerer) dataType(t *pb.Type, depth int) (types.DataType, error) {
	if depth > types.MaxDepth {
		return types.DataType{}, types.Unsupportedf("lists and structs nested more than %d deep", types.MaxDepth)
	}
	base, err := l.baseType(t, depth)
	if err != nil {
		return types.DataType{}, err
	}
	return l.vary(base, t, "kind", parametersOf(t).GetTypeVariationReference())
}

//nolint:staticcheck // The deprecated kinds are what older producers write.
func (l *lowerer) baseType(t *pb.Type, depth int) (types.DataType, error) {
	switch k := t.GetKind().(type) {
	case *pb.Type_Bool:
		return types.Of(types.Bool8), nil
	case *pb.Type_I8_:
		return types.Of(types.Int8), nil
	case *pb.Type_I16_:
		return types.Of(types.Int16), nil
	case *pb.Type_I32_:
		return types.Of(types.Int32), nil
	case *pb.Type_I64_:
		return types.Of(types.Int64), nil
	case *pb.Type_Fp32:
		return types.Of(types.Float32), nil
	case *pb.Type_Fp64:
		return types.Of(types.Float64), nil
	case *pb.Type_String_, *pb.Type_Varchar, *pb.Type_FixedChar_:
		return types.Of(types.String), nil
	case *pb.Type_Binary_, *pb.Type_Uuid:
		return types.Binary(), nil
	case *pb.Type_FixedBinary_:
		return types.DataType{ID: types.String, Binary: true, Form: types.FixedSize, Size: max(k.FixedBinary.GetLength(), 0)}, nil
	case *pb.Type_Decimal_:
		return decimalType(k.Decimal.GetPrecision(), k.Decimal.GetScale())
	case *pb.Type_Date_:
		return types.Of(types.TimestampDays), nil
	case *pb.Type_Time_:
		return withPrecision(timeOfDay, microseconds)
	case *pb.Type_PrecisionTime_:
		return withPrecision(timeOfDay, k.PrecisionTime.GetPrecision())
	case *pb.Type_Timestamp_:
		return withPrecision(timestamp, microseconds)
	case *pb.Type_PrecisionTimestamp_:
		return withPrecision(timestamp, k.PrecisionTimestamp.GetPrecision())
	case *pb.Type_TimestampTz:
		return withPrecision(instant, microseconds)
	case *pb.Type_PrecisionTimestampTz:
		return withPrecision(instant, k.PrecisionTimestampTz.GetPrecision())
	case *pb.Type_IntervalDay_:
		if k.IntervalDay.Precision == nil {
			return withPrecision(duration, microseconds)
		}
		return withPrecision(duration, k.IntervalDay.GetPrecision())
	case *pb.Type_IntervalYear_:
		return types.MonthInterval(), nil
	case *pb.Type_List_:
		element, err := l.dataType(k.List.GetType(), depth+1)
		return types.ListOf(types.Item(element)), at("list.type", err)
	case *pb.Type_Struct_:
		fields, err := l.fields(k.Struct, depth+1)
		return types.StructOf(fields...), at("struct", err)
	case *pb.Type_Map_:
		entry, err := l.fields(&pb.Type_Struct{Types: []*pb.Type{k.Map.GetKey(), k.Map.GetValue()}}, depth+2)
		return types.DataType{ID: types.List, Form: types.Map, Fields: []types.Field{{Type: types.StructOf(entry...)}}}, at("map", err)
	case *pb.Type_UserDefined_:
		return l.userType(k.UserDefined.GetTypeReference())
	case *pb.Type_UserDefinedTypeReference:
		return l.userType(k.UserDefinedTypeReference)
	}
	return types.DataType{}, refuse("type", t, "kind")
}

func (l *lowerer) fields(s *pb.Type_Struct, depth int) ([]types.Field, error) {
	return each("types", s.GetTypes(), func(t *pb.Type) (types.Field, error) {
		lowered, err := l.dataType(t, depth)
		return types.Field{Type: lowered, Nullable: parametersOf(t).GetNullability() != pb.Type_NULLABILITY_REQUIRED}, err
	})
}

func (l *lowerer) userType(anchor uint32) (types.DataType, error) {
	name, ok := l.userTypes[anchor]
	if !ok {
		return types.DataType{}, types.Invalidf("type anchor %d is not declared", anchor)
	}
	t, ok := arrowTypes[name]
	if !ok {
		return types.DataType{}, types.Unsupportedf("user-defined type %.100q", name)
	}
	return t, nil
}

// vary applies a type variation to t, whose kind is the member that m has set of a oneof.
func (l *lowerer) vary(t types.DataType, m proto.Message, oneof protoreflect.Name, variation uint32) (types.DataType, error) {
	if variation == 0 && t.ID != types.TimestampMicroseconds {
		return t, nil
	}
	kind := chosen(m, oneof)
	switch arrow := l.quirks.has(arrowVariations); {
	case arrow && kind == "timestamp" && variation <= 3:
		t.ID = types.TimestampSeconds + types.ID(variation)
	case variation == 0:
	case arrow && variation == 1 && t.IsSignedInteger():
		t.ID += types.Uint8 - types.Int8
	case arrow && variation <= 2 && (t.ID == types.String || t.ID == types.List && t.Form != types.Map):
	case arrow && variation == 1 && kind == "date":
		t = arrowTypes["date_millis"]
	case arrow && variation == 1 && slices.Contains([]string{"precision_time", "interval_day"}, kind): // 64 bits, or a duration.
	case arrow && variation == 1 && kind == "map": // A dictionary, as a map from its indices to its keys.
		return t.Elem().Fields[1].Type, nil
	default:
		return t, types.Unsupportedf("variation %d of type %s", variation, t)
	}
	return t, nil
}

func decimalType(precision, scale int32) (types.DataType, error) {
	if precision < 1 || precision > types.Decimal128.MaxPrecision() {
		return types.DataType{}, types.Invalidf("a decimal of precision %d", precision)
	}
	return types.Decimal(types.Decimal128, precision, scale), nil
}

// The kinds of time, each in seconds.
var (
	timestamp = types.Of(types.TimestampSeconds)
	instant   = types.DataType{ID: types.TimestampSeconds, TimeZone: instantZone}
	duration  = types.Of(types.DurationSeconds)
	timeOfDay = types.DataType{ID: types.DurationSeconds, TimeOfDay: true}
)

// A precision counts the digits after the second.
const (
	microseconds = 6
	nanoseconds  = 9
	digitsInUnit = 3
)

// withPrecision returns a kind of time in the coarsest unit that holds precision.
func withPrecision(t types.DataType, precision int32) (types.DataType, error) {
	if precision < 0 || precision > nanoseconds {
		return t, types.Unsupportedf("a time with %d digits after the second", precision)
	}
	t.ID += types.ID((precision + digitsInUnit - 1) / digitsInUnit)
	return t, nil
}
