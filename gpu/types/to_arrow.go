package types

import "github.com/apache/arrow/go/v17/arrow"

// Arrow returns the Arrow type that t leaves as. Decimal32 and Decimal64 leave as
// NarrowDecimal. Arrow has no duration in days, so that one leaves in seconds.
func (t DataType) Arrow() arrow.DataType {
	switch {
	case t.ID == Decimal128:
		return &arrow.Decimal128Type{Precision: t.Precision, Scale: t.Scale}
	case t.IsFixedPoint():
		return NewNarrowDecimal(t.Width(), t.Precision, t.Scale)
	case t.IsDuration():
		return t.arrowDuration()
	case t.IsTimestamp() && t.ID != TimestampDays && t.Form != Date64:
		return &arrow.TimestampType{Unit: arrow.TimeUnit(t.ID - TimestampSeconds), TimeZone: t.TimeZone}
	case t.ID == String && t.Form == FixedSize:
		return &arrow.FixedSizeBinaryType{ByteWidth: int(t.Size)}
	case t.ID == Dictionary32:
		keys := t.Elem()
		if keys.Form == View {
			keys.Form = Plain
		}
		return &arrow.DictionaryType{IndexType: Of(t.Index).Arrow(), ValueType: keys.Arrow(), Ordered: t.Ordered}
	case t.ID == List && len(t.Fields) == 1:
		return t.arrowList()
	case t.ID == Struct:
		return arrow.StructOf(arrowFields(t.Fields)...)
	}
	for _, pair := range simple {
		if pair.ours.ID == t.ID && pair.ours.Form == t.Form && pair.ours.Binary == t.Binary {
			return pair.arrow
		}
	}
	return arrow.Null
}

func (t DataType) arrowDuration() arrow.DataType {
	unit := arrow.TimeUnit(max(t.ID, DurationSeconds) - DurationSeconds)
	switch {
	case !t.TimeOfDay:
		return &arrow.DurationType{Unit: unit}
	case unit <= arrow.Millisecond:
		return &arrow.Time32Type{Unit: unit}
	}
	return &arrow.Time64Type{Unit: unit}
}

func (t DataType) arrowList() arrow.DataType {
	elem := t.Fields[0].Arrow()
	switch t.Form {
	case Large:
		return arrow.LargeListOfField(elem)
	case View:
		return arrow.ListViewOfField(elem)
	case LargeView:
		return arrow.LargeListViewOfField(elem)
	case FixedSize:
		return arrow.FixedSizeListOfField(t.Size, elem)
	case Map:
		key, value := t.Elem().Fields[0], t.Elem().Fields[1]
		m := arrow.MapOfWithMetadata(key.Type.Arrow(), key.Metadata, value.Type.Arrow(), value.Metadata)
		m.SetItemNullable(value.Nullable)
		m.KeysSorted = t.Ordered
		return m
	default:
		return arrow.ListOfField(elem)
	}
}

// Arrow returns the Arrow field that f leaves as.
func (f Field) Arrow() arrow.Field {
	return arrow.Field{Name: f.Name, Type: f.Type.Arrow(), Nullable: f.Nullable, Metadata: f.Metadata}
}

// Arrow returns the Arrow schema that s leaves as.
func (s Schema) Arrow() *arrow.Schema { return arrow.NewSchema(arrowFields(s.Fields), &s.Metadata) }

func arrowFields(fields []Field) []arrow.Field {
	out := make([]arrow.Field, len(fields))
	for i, f := range fields {
		out[i] = f.Arrow()
	}
	return out
}
