package types_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/endian"
	"github.com/stretchr/testify/require"

	"warpflight/gpu/types"
)

func TestSizeOf(t *testing.T) {
	sizes := []int{0, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 1, 4, 8, 8, 8, 8, 4, 8, 8, 8, 8, 0, 0, 0, 4, 8, 16, 0}
	require.Len(t, sizes, int(types.NumTypeIDs))
	for id, want := range append(sizes, 0) {
		size, err := types.Of(types.ID(id)).SizeOf()
		require.Equal(t, want, size, "id %d", id)
		if want == 0 {
			require.ErrorIs(t, err, types.ErrInvalidType)
		} else {
			require.NoError(t, err)
		}
	}
}

func TestPredicates(t *testing.T) {
	// One letter an id: empty, ints, uints, floats, bool, timestamps, durations,
	// dictionary, string, list, decimals, struct.
	for _, p := range []struct {
		holds func(types.DataType) bool
		want  string
	}{
		{types.DataType.IsNumeric, ". YYYY YYYY YY Y ..... ..... . . . ... ."},
		{types.DataType.IsNumericNotBool, ". YYYY YYYY YY . ..... ..... . . . ... ."},
		{types.DataType.IsIntegral, ". YYYY YYYY .. Y ..... ..... . . . ... ."},
		{types.DataType.IsIntegralNotBool, ". YYYY YYYY .. . ..... ..... . . . ... ."},
		{types.DataType.IsIndexType, ". YYYY YYYY .. . ..... ..... . . . ... ."},
		{types.DataType.IsSigned, ". YYYY .... YY . ..... ..... . . . ... ."},
		{types.DataType.IsUnsigned, ". .... YYYY .. Y ..... ..... . . . ... ."},
		{types.DataType.IsFloatingPoint, ". .... .... YY . ..... ..... . . . ... ."},
		{types.DataType.IsBoolean, ". .... .... .. Y ..... ..... . . . ... ."},
		{types.DataType.IsTimestamp, ". .... .... .. . YYYYY ..... . . . ... ."},
		{types.DataType.IsDuration, ". .... .... .. . ..... YYYYY . . . ... ."},
		{types.DataType.IsChrono, ". .... .... .. . YYYYY YYYYY . . . ... ."},
		{types.DataType.IsFixedPoint, ". .... .... .. . ..... ..... . . . YYY ."},
		{types.DataType.IsFixedWidth, ". YYYY YYYY YY Y YYYYY YYYYY . . . YYY ."},
		{types.DataType.IsDictionary, ". .... .... .. . ..... ..... Y . . ... ."},
		{types.DataType.IsCompound, ". .... .... .. . ..... ..... Y Y Y ... Y"},
		{types.DataType.IsNested, ". .... .... .. . ..... ..... . . Y ... Y"},
		{types.DataType.IsEqualityComparable, ". YYYY YYYY YY Y YYYYY YYYYY Y Y . YYY ."},
		{types.DataType.IsRelationallyComparable, ". YYYY YYYY YY Y YYYYY YYYYY Y Y . YYY ."},
		{types.DataType.HasAtomicSupport, ". YYYY YYYY YY Y YYYYY YYYYY Y . Y Y.. Y"},
		{types.DataType.IsRepLayoutCompatible, ". YYYY YYYY YY Y YYYYY YYYYY . . . ... ."},
		{types.Of(types.Float32).IsBitCastable, ". ..Y. ..Y. Y. . Y.... Y.... . . . Y.. ."},
		{types.Of(types.String).IsBitCastable, ". .... .... .. . ..... ..... . . . ... ."},
	} {
		for id, want := range strings.ReplaceAll(p.want, " ", "") {
			require.Equal(t, want == 'Y', p.holds(types.Of(types.ID(id))), "%s in %q", types.ID(id), p.want)
		}
	}
}

func TestEnumerationsCountFromZero(t *testing.T) {
	for _, members := range [][]int{
		{int(types.Ascending), int(types.Descending)},
		{int(types.NullsAfter), int(types.NullsBefore)},
		{int(types.ExcludeNulls), int(types.IncludeNulls)},
		{int(types.NaNIsNull), int(types.NaNIsValid)},
		{int(types.NaNsEqual), int(types.NaNsUnequal)},
		{int(types.NullsEqual), int(types.NullsUnequal)},
		{int(types.SortedNo), int(types.SortedYes)},
		{int(types.Unallocated), int(types.Uninitialized), int(types.AllValid), int(types.AllNull)},
		{int(types.KeepAny), int(types.KeepFirst), int(types.KeepLast), int(types.KeepNone)},
		{int(types.Linear), int(types.Lower), int(types.Higher), int(types.Midpoint), int(types.Nearest)},
	} {
		require.Equal(t, []int{0, 1, 2, 3, 4}[:len(members)], members)
	}
}

func TestIndexFor(t *testing.T) {
	for _, c := range []struct {
		id, want types.ID
		keys     int
	}{
		{types.Int8, types.Int8, 128}, {types.Int8, types.Int16, 129}, {types.Int8, types.Int32, 32769},
		{types.Uint8, types.Uint8, 256}, {types.Uint8, types.Int16, 257}, {types.Uint16, types.Int32, 65537},
		{types.Int64, types.Int64, 0},
	} {
		require.Equal(t, c.want, types.IndexFor(c.id, c.keys), "%+v", c)
	}
}

func ours(t *testing.T, from arrow.DataType) types.DataType {
	t.Helper()
	converted, err := types.FromArrow(from)
	require.NoError(t, err)
	return converted
}

func TestEqual(t *testing.T) {
	text, fixed := arrow.BinaryTypes.String, arrow.FixedWidthTypes
	for _, c := range []struct {
		a, b  arrow.DataType
		equal bool
	}{
		{text, arrow.BinaryTypes.LargeString, true},
		{arrow.ListOf(text), arrow.FixedSizeListOf(2, arrow.BinaryTypes.StringView), true},
		{&arrow.Decimal128Type{Precision: 9, Scale: 2}, &arrow.Decimal128Type{Precision: 20, Scale: 2}, true},
		{fixed.Timestamp_us, &arrow.TimestampType{Unit: arrow.Microsecond}, true},
		{arrow.StructOf(arrow.Field{Name: "a", Type: text}), arrow.StructOf(arrow.Field{Name: "b", Type: text}), true},
		{text, arrow.BinaryTypes.Binary, false},
		{fixed.Time64us, fixed.Duration_us, false},
		{fixed.Timestamp_us, fixed.Timestamp_ms, false},
		{&arrow.Decimal128Type{Precision: 9, Scale: 2}, &arrow.Decimal128Type{Precision: 9, Scale: 3}, false},
		{arrow.ListOf(text), arrow.ListOf(fixed.Date32), false},
	} {
		a, b := ours(t, c.a), ours(t, c.b)
		require.Equal(t, c.equal, a.Equal(b), "%s and %s", c.a, c.b)
		require.False(t, a.Identical(b), "%s and %s", c.a, c.b)
		require.True(t, a.Identical(ours(t, c.a)))
	}
}

func TestSchemaSurvivesARoundTrip(t *testing.T) {
	note := arrow.MetadataFrom(map[string]string{"unit": "m"})
	elem := arrow.Field{Name: "element", Type: types.NewNarrowDecimal(4, 7, -2), Metadata: note}
	sorted := arrow.MapOf(arrow.BinaryTypes.String, arrow.PrimitiveTypes.Uint16)
	sorted.KeysSorted = true
	fixed := arrow.FixedWidthTypes
	printed := map[arrow.DataType]string{
		arrow.Null: "null", fixed.Boolean: "bool", fixed.Date32: "date", fixed.Date64: "date64",
		fixed.Time32s: "time[s]", fixed.Time32ms: "time[ms]", fixed.Time64ns: "time[ns]", fixed.Duration_ms: "duration[ms]",
		arrow.BinaryTypes.BinaryView: "binary", arrow.BinaryTypes.LargeString: "string",
		&arrow.FixedSizeBinaryType{ByteWidth: 16}:                            "binary",
		&arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "Asia/Tokyo"}: "timestamp[ns,Asia/Tokyo]",
		&arrow.Decimal128Type{Precision: 21, Scale: 4}:                       "decimal(21,4)",
		arrow.LargeListViewOfField(elem):                                     "list<decimal32(7,-2)>",
		arrow.FixedSizeListOfField(3, elem):                                  "list<decimal32(7,-2)>",
		arrow.StructOf(elem):                                                 "struct<element:decimal32(7,-2)>",
		sorted:                                                               "list<struct<key:string,value:uint16>>",
		&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Uint8, ValueType: fixed.Date32, Ordered: true}: "dictionary<date>",
	}
	for from, text := range printed {
		want := arrow.NewSchema([]arrow.Field{{Name: "a", Type: from, Metadata: note}, {Name: "a", Type: from, Nullable: true}}, &note)
		schema, err := types.SchemaFromArrow(want)
		require.NoError(t, err)
		require.Equal(t, text, schema.Fields[0].Type.String())
		require.Equal(t, want, schema.Arrow())
	}
}

type label struct{ types.NarrowDecimal }

func (*label) ExtensionName() string { return "example.label" }
func (*label) Serialize() string     { return "v1" }

func TestExtensionBecomesStorageAndMetadata(t *testing.T) {
	field, err := types.FieldFromArrow(arrow.Field{Name: "x", Type: &label{*types.NewNarrowDecimal(8, 1, 0)}})
	require.NoError(t, err)
	require.Equal(t, &arrow.FixedSizeBinaryType{ByteWidth: 8}, field.Arrow().Type)
	require.Equal(t, map[string]string{"ARROW:extension:name": "example.label", "ARROW:extension:metadata": "v1"},
		field.Metadata.ToMap())
}

func TestRefusals(t *testing.T) {
	deep := arrow.Null
	for range types.MaxDepth {
		deep = arrow.ListOf(deep)
	}
	require.Equal(t, types.MaxDepth, ours(t, deep).Depth())
	integer := arrow.PrimitiveTypes.Int32
	for _, c := range []struct {
		from arrow.DataType
		kind error
		says string
	}{
		{arrow.FixedWidthTypes.Float16, types.ErrUnsupported, "float16"},
		{arrow.ListOf(&arrow.Decimal256Type{Precision: 50}), types.ErrUnsupported, "decimal256"},
		{arrow.FixedWidthTypes.MonthDayNanoInterval, types.ErrUnsupported, "interval"},
		{arrow.RunEndEncodedOf(integer, integer), types.ErrUnsupported, "run_end_encoded"},
		{arrow.DenseUnionOf(nil, nil), types.ErrUnsupported, "dense_union"},
		{&arrow.DictionaryType{IndexType: integer, ValueType: arrow.ListOf(integer)}, types.ErrUnsupported, "nested"},
		{arrow.ListOf(deep), types.ErrUnsupported, "64 deep"},
		{&arrow.Decimal128Type{Precision: 39}, types.ErrInvalidArgument, "precision 39"},
		{types.NewNarrowDecimal(4, 10, 0), types.ErrInvalidArgument, "precision 10"},
		{&arrow.Time32Type{Unit: arrow.Nanosecond}, types.ErrInvalidArgument, "unit"},
	} {
		_, err := types.SchemaFromArrow(arrow.NewSchema([]arrow.Field{{Name: "odd", Type: c.from}}, nil))
		require.ErrorIs(t, err, c.kind)
		require.ErrorContains(t, err, `column "odd"`)
		require.ErrorContains(t, err, c.says)
	}
	_, err := types.SchemaFromArrow(arrow.NewSchemaWithEndian(nil, nil, endian.NonNativeEndian))
	require.ErrorIs(t, err, types.ErrUnsupported)
}
