package types

import (
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
)

// The field metadata by which Arrow marks an extension type.
const (
	extensionNameKey     = "ARROW:extension:name"
	extensionMetadataKey = "ARROW:extension:metadata"
)

// simple pairs the types that have no parameters with their Arrow types.
var simple = []struct {
	ours  DataType
	arrow arrow.DataType
}{
	{Of(Empty), arrow.Null},
	{Of(Int8), arrow.PrimitiveTypes.Int8},
	{Of(Int16), arrow.PrimitiveTypes.Int16},
	{Of(Int32), arrow.PrimitiveTypes.Int32},
	{Of(Int64), arrow.PrimitiveTypes.Int64},
	{Of(Uint8), arrow.PrimitiveTypes.Uint8},
	{Of(Uint16), arrow.PrimitiveTypes.Uint16},
	{Of(Uint32), arrow.PrimitiveTypes.Uint32},
	{Of(Uint64), arrow.PrimitiveTypes.Uint64},
	{Of(Float32), arrow.PrimitiveTypes.Float32},
	{Of(Float64), arrow.PrimitiveTypes.Float64},
	{Of(Bool8), arrow.FixedWidthTypes.Boolean},
	{Of(TimestampDays), arrow.FixedWidthTypes.Date32},
	{DataType{ID: TimestampMilliseconds, Form: Date64}, arrow.FixedWidthTypes.Date64},
	{MonthInterval(), arrow.FixedWidthTypes.MonthInterval},
	{Of(String), arrow.BinaryTypes.String},
	{DataType{ID: String, Form: Large}, arrow.BinaryTypes.LargeString},
	{DataType{ID: String, Form: View}, arrow.BinaryTypes.StringView},
	{Binary(), arrow.BinaryTypes.Binary},
	{DataType{ID: String, Binary: true, Form: Large}, arrow.BinaryTypes.LargeBinary},
	{DataType{ID: String, Binary: true, Form: View}, arrow.BinaryTypes.BinaryView},
}

var listForms = map[arrow.Type]Form{
	arrow.LIST: Plain, arrow.LARGE_LIST: Large, arrow.LIST_VIEW: View, arrow.LARGE_LIST_VIEW: LargeView,
	arrow.FIXED_SIZE_LIST: FixedSize, arrow.MAP: Map,
}

// FromArrow returns the type that holds an Arrow type, or ErrUnsupported. An
// extension type is held as its storage. Dictionary keys that are views become
// plain strings, because Arrow Go cannot write such a dictionary.
func FromArrow(t arrow.DataType) (DataType, error) { return fromArrow(t, 0) }

// FieldFromArrow converts a field. An extension type moves into the field's
// metadata, which is how IPC carries it.
func FieldFromArrow(f arrow.Field) (Field, error) {
	field, err := fieldFromArrow(f, 0)
	if err != nil {
		return Field{}, fmt.Errorf("column %q: %w", f.Name, err)
	}
	return field, nil
}

// SchemaFromArrow converts a schema. An error names the column and its type.
func SchemaFromArrow(s *arrow.Schema) (Schema, error) {
	if !s.IsNativeEndian() {
		return Schema{}, fmt.Errorf("%w: %s-endian data", ErrUnsupported, s.Endianness())
	}
	schema := Schema{Fields: make([]Field, s.NumFields()), Metadata: s.Metadata()}
	for i := range schema.Fields {
		var err error
		if schema.Fields[i], err = FieldFromArrow(s.Field(i)); err != nil {
			return Schema{}, err
		}
	}
	return schema, nil
}

func fieldFromArrow(f arrow.Field, depth int) (Field, error) {
	t, err := fromArrow(f.Type, depth)
	field := Field{Name: f.Name, Type: t, Nullable: f.Nullable, Metadata: f.Metadata}
	if ext, ok := f.Type.(arrow.ExtensionType); ok && ext.ExtensionName() != NarrowDecimalName &&
		f.Metadata.FindKey(extensionNameKey) < 0 {
		field.Metadata = arrow.NewMetadata(
			slices.Concat(f.Metadata.Keys(), []string{extensionNameKey, extensionMetadataKey}),
			slices.Concat(f.Metadata.Values(), []string{ext.ExtensionName(), ext.Serialize()}))
	}
	return field, err
}

func fromArrow(t arrow.DataType, depth int) (DataType, error) {
	switch t := t.(type) {
	case nil:
		return DataType{}, fmt.Errorf("%w: no type", ErrInvalidArgument)
	case *NarrowDecimal:
		return narrowDecimalFromArrow(t)
	case arrow.ExtensionType:
		return fromArrow(t.StorageType(), depth)
	case *arrow.Decimal128Type:
		return checkedDecimal(Decimal128, t.Precision, t.Scale)
	case *arrow.TimestampType:
		return withUnit(DataType{ID: TimestampSeconds, TimeZone: t.TimeZone}, t.Unit, arrow.Second, arrow.Nanosecond)
	case *arrow.DurationType:
		return withUnit(Of(DurationSeconds), t.Unit, arrow.Second, arrow.Nanosecond)
	case *arrow.Time32Type:
		return withUnit(DataType{ID: DurationSeconds, TimeOfDay: true}, t.Unit, arrow.Second, arrow.Millisecond)
	case *arrow.Time64Type:
		return withUnit(DataType{ID: DurationSeconds, TimeOfDay: true}, t.Unit, arrow.Microsecond, arrow.Nanosecond)
	case *arrow.FixedSizeBinaryType:
		if t.ByteWidth < 0 || t.ByteWidth > Int32.MaxIndex() {
			return DataType{}, fmt.Errorf("%w: type %s", ErrInvalidArgument, t)
		}
		return DataType{ID: String, Binary: true, Form: FixedSize, Size: int32(t.ByteWidth)}, nil
	case *arrow.DictionaryType:
		return dictionaryFromArrow(t, depth)
	case *arrow.StructType:
		return withFields(Of(Struct), t.Fields(), depth)
	case arrow.ListLikeType:
		return listFromArrow(t, depth)
	}
	for _, pair := range simple {
		if pair.arrow.ID() == t.ID() {
			return pair.ours, nil
		}
	}
	return DataType{}, fmt.Errorf("%w: type %s", ErrUnsupported, t)
}

// withUnit moves t, whose id counts seconds, to the id of a unit in [first, last].
func withUnit(t DataType, unit, first, last arrow.TimeUnit) (DataType, error) {
	if unit < first || unit > last {
		return DataType{}, fmt.Errorf("%w: time unit %d does not suit the type", ErrInvalidArgument, int(unit))
	}
	t.ID += ID(unit)
	return t, nil
}

func checkedDecimal(id ID, precision, scale int32) (DataType, error) {
	if precision < 1 || precision > id.MaxPrecision() {
		return DataType{}, fmt.Errorf("%w: %s cannot have precision %d", ErrInvalidArgument, id, precision)
	}
	return Decimal(id, precision, scale), nil
}

func narrowDecimalFromArrow(t *NarrowDecimal) (DataType, error) {
	if dict, ok := t.Storage.(*arrow.DictionaryType); ok {
		keys := NewNarrowDecimal(t.ByteWidth(), t.Precision, t.Scale)
		return dictionaryFromArrow(&arrow.DictionaryType{IndexType: dict.IndexType, ValueType: keys, Ordered: dict.Ordered}, 0)
	}
	for _, id := range []ID{Decimal32, Decimal64} {
		if id.Width() == t.ByteWidth() {
			return checkedDecimal(id, t.Precision, t.Scale)
		}
	}
	return DataType{}, fmt.Errorf("%w: %s stored as %s", ErrInvalidArgument, NarrowDecimalName, t.Storage)
}

func dictionaryFromArrow(t *arrow.DictionaryType, depth int) (DataType, error) {
	index, err := fromArrow(t.IndexType, depth)
	if err != nil || !index.IsIndexType() {
		return DataType{}, fmt.Errorf("%w: dictionary indices of type %s", ErrInvalidArgument, t.IndexType)
	}
	keys, err := fromArrow(t.ValueType, depth)
	if err != nil {
		return DataType{}, err
	}
	if keys.IsNested() || keys.IsDictionary() {
		return DataType{}, fmt.Errorf("%w: type %s: dictionary keys cannot be nested", ErrUnsupported, t)
	}
	if keys.Form == View {
		keys.Form = Plain
	}
	dict := DictionaryOf(index.ID, keys)
	dict.Ordered = t.Ordered
	return dict, nil
}

func listFromArrow(t arrow.ListLikeType, depth int) (DataType, error) {
	list := DataType{ID: List, Form: listForms[t.ID()]}
	switch t := t.(type) {
	case *arrow.FixedSizeListType:
		list.Size = t.Len()
	case *arrow.MapType:
		list.Ordered = t.KeysSorted
	}
	return withFields(list, []arrow.Field{t.ElemField()}, depth)
}

func withFields(t DataType, fields []arrow.Field, depth int) (DataType, error) {
	if depth == MaxDepth {
		return DataType{}, fmt.Errorf("%w: lists and structs nested more than %d deep", ErrUnsupported, MaxDepth)
	}
	t.Fields = make([]Field, len(fields))
	for i, f := range fields {
		var err error
		if t.Fields[i], err = fieldFromArrow(f, depth+1); err != nil {
			return DataType{}, err
		}
	}
	return t, nil
}
