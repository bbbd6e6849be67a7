package arrowio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"

	"warpflight/gpu/types"
)

// FuzzBatches takes any bytes through the reader and the validator, as an upload goes. Arrow Go checks no offset
// or index before it follows one, so printing the values of a batch that passed shows whether it should have.
func FuzzBatches(f *testing.F) {
	const printed = 1000
	for _, seed := range []struct {
		typ  arrow.DataType
		rows string
	}{
		{arrow.FixedWidthTypes.Boolean, `[true, null, false]`},
		{arrow.Null, `[null, null]`},
		{arrow.FixedWidthTypes.Time32s, `["01:02:03", null]`},
		{&arrow.Decimal128Type{Precision: 5, Scale: 2}, `["1.25", null]`},
		{&arrow.FixedSizeBinaryType{ByteWidth: 3}, `["YWJj", null]`},
		{arrow.BinaryTypes.String, `["é", null, "abc"]`},
		{arrow.BinaryTypes.LargeString, `["a", "", "bc"]`},
		{arrow.BinaryTypes.StringView, `["more than twelve bytes", null, "few"]`},
		{&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}, `["a", "b", null, "a"]`},
		{arrow.ListOf(arrow.StructOf(arrow.Field{Name: "s", Type: arrow.BinaryTypes.String})), `[[{"s": "x"}, {"s": "y"}], null, []]`},
		{arrow.ListViewOf(arrow.PrimitiveTypes.Int16), `[[1, 2], null, [3]]`},
		{arrow.FixedSizeListOf(2, arrow.PrimitiveTypes.Int8), `[[1, 2], null]`},
		{arrow.MapOf(arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int8), `[[{"key": "k", "value": 1}], null]`},
	} {
		values, _, err := array.FromJSON(memory.DefaultAllocator, seed.typ, strings.NewReader(seed.rows))
		require.NoError(f, err)
		schema := arrow.NewSchema([]arrow.Field{{Name: "x", Type: seed.typ, Nullable: true}}, nil)
		f.Add(stream(f, array.NewRecord(schema, []arrow.Array{values}, int64(values.Len()))), []byte{})
	}
	f.Add(stream(f, sample(f), ipc.WithLZ4()), []byte{})
	f.Add(stream(f, sample(f), ipc.WithZstd()), []byte{})
	f.Fuzz(func(t *testing.T, content, patches []byte) {
		// The fuzzer mostly inserts and removes bytes, which the framing refuses. A patch overwrites one.
		for content = bytes.Clone(content); len(patches) >= 3 && len(content) > 0; patches = patches[3:] {
			content[int(binary.LittleEndian.Uint16(patches))%len(content)] = patches[2]
		}
		var records []arrow.Record
		var err error
		require.Less(t, allocated(func() { records, err = readAll(content) }), uint64(4*trustedBytes+2*maxWindowBytes+len(content)<<12))
		if err != nil {
			known := errors.Is(err, types.ErrInvalidArgument) || errors.Is(err, types.ErrUnsupported) || errors.Is(err, types.ErrOverflow)
			require.True(t, known || errors.Is(err, io.EOF), err)
			return
		}
		for _, record := range records {
			for _, values := range record.Columns() {
				for row := range min(values.Len(), printed) {
					printValue(values, row, printed)
				}
			}
		}
	})
}

// printValue reads a value, and at most so many elements of each list in it.
func printValue(values arrow.Array, row, most int) {
	if values.DataType().ID() == arrow.NULL || values.IsNull(row) {
		return
	}
	switch v := values.(type) {
	case array.ListLike:
		start, end := v.ValueOffsets(row)
		for i := start; i < min(end, start+int64(most)); i++ {
			printValue(v.ListValues(), int(i), most/10)
		}
	case *array.Struct:
		for i := range v.NumField() {
			printValue(v.Field(i), row, most)
		}
	case *array.Dictionary:
		printValue(v.Dictionary(), v.GetValueIndex(row), most)
	case *array.Timestamp: // Arrow Go cannot print one in a zone that it does not know, which a table may have.
		v.Value(row)
	case *array.Decimal128:
		v.Value(row)
	default:
		values.ValueStr(row)
	}
}
