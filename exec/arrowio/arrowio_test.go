package arrowio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/stretchr/testify/require"

	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

func sample(t testing.TB) arrow.Record {
	t.Helper()
	metadata := arrow.MetadataFrom(map[string]string{"k": "v"})
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "when", Type: &arrow.TimestampType{TimeZone: "UTC"}, Nullable: true, Metadata: metadata},
		{Name: "view", Type: arrow.BinaryTypes.StringView, Nullable: true},
		{Name: "code", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}},
		{Name: "deep", Type: arrow.ListOf(arrow.StructOf(arrow.Field{Name: "s", Type: arrow.BinaryTypes.String})), Nullable: true},
	}, &metadata)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[
		{"when": "2024-01-01", "view": "more than twelve bytes", "code": "a", "deep": [{"s": "x"}, {"s": "y"}]},
		{"when": null, "view": null, "code": "b", "deep": null}]`))
	require.NoError(t, err)
	return record
}

func stream(t testing.TB, record arrow.Record, options ...ipc.Option) []byte {
	t.Helper()
	var out bytes.Buffer
	w := ipc.NewWriter(&out, append(options, ipc.WithSchema(record.Schema()))...)
	require.NoError(t, errors.Join(w.Write(record), w.Close()))
	return out.Bytes()
}

func readAll(content []byte) (records []arrow.Record, err error) {
	r, err := OpenStream(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, err
	}
	err = r.Each(func(record arrow.Record) error {
		records = append(records, record)
		return column.Validate(record)
	})
	return records, err
}

func allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestReadsWhatArrowGoWrites(t *testing.T) {
	record := sample(t)
	for _, options := range [][]ipc.Option{nil, {ipc.WithLZ4()}, {ipc.WithZstd()}} {
		got, err := readAll(stream(t, record, options...))
		require.NoError(t, err)
		require.Len(t, got, 1)
		require.True(t, array.RecordEqual(record, got[0]))
	}
}

func TestDamageGivesAnErrorOfAKnownKind(t *testing.T) {
	good, rng, refused := stream(t, sample(t)), rand.New(rand.NewPCG(1, 2)), 0
	const trials = 20_000
	for range trials {
		content := slices.Clone(good)
		for range 1 + rng.IntN(3) {
			content[rng.IntN(len(content))] = []byte{0, 1, 0x7F, 0xFF, byte(rng.Uint32())}[rng.IntN(5)]
		}
		if _, err := readAll(content); err != nil {
			refused++
			known := errors.Is(err, types.ErrInvalidArgument) || errors.Is(err, types.ErrUnsupported) || errors.Is(err, io.EOF)
			require.True(t, known, err)
		}
	}
	require.Greater(t, refused, trials/4)
}

func TestAStreamCutInsideAMessageIsRefused(t *testing.T) {
	good, accepted := stream(t, sample(t)), 0
	for size := 1; size < len(good); size++ {
		if _, err := readAll(good[:size]); err == nil {
			accepted++
		} else {
			require.ErrorIs(t, err, types.ErrInvalidArgument)
		}
	}
	require.Equal(t, 3, accepted, "only the ends of the schema, the dictionary and the batch")
}

func TestADeclaredSizeIsNotAllocated(t *testing.T) {
	const rows = 1234
	b := array.NewInt8Builder(memory.DefaultAllocator)
	b.AppendEmptyValues(rows)
	schema := arrow.NewSchema([]arrow.Field{{Name: "x", Type: arrow.PrimitiveTypes.Int8}}, nil)
	content := stream(t, array.NewRecord(schema, []arrow.Array{b.NewArray()}, rows), ipc.WithLZ4())
	at := bytes.Index(content, []byte("\x04\x22\x4d\x18")) - 8 // The size precedes LZ4's magic number.
	for _, size := range []uint64{MaxBatchBytes, 1 << 50} {
		binary.LittleEndian.PutUint64(content[at:], size)
		require.Less(t, allocated(func() {
			_, err := readAll(content)
			require.ErrorIs(t, err, types.ErrInvalidArgument)
		}), uint64(4*trustedBytes))
	}
}

func TestADeclaredWindowIsNotAllocated(t *testing.T) {
	frame := func(windowLog byte) []byte {
		return append([]byte{0x28, 0xB5, 0x2F, 0xFD, 0, (windowLog - 10) << 3, 3<<3 | 1, 0, 0}, "abc"...)
	}
	require.Less(t, allocated(func() {
		content, err := decompress(codecZstd, frame(27), 3)
		require.NoError(t, err)
		require.Equal(t, "abc", string(content))
		for _, size := range []int{2, 4, trustedBytes + 1} {
			_, err = decompress(codecZstd, frame(27+byte(size/trustedBytes)*2), size)
			require.ErrorIs(t, err, types.ErrInvalidArgument)
		}
	}), uint64(2*trustedBytes))
}

func TestASchemaThatExpandsIsRefused(t *testing.T) {
	b := flatbuffers.NewBuilder(0)
	var children flatbuffers.UOffsetT
	for range 60 { // Each level holds the next one twice.
		b.StartObject(fieldChildren + 1)
		b.PrependUOffsetTSlot(fieldChildren, children, 0)
		field := b.EndObject()
		children = b.CreateVectorOfTables([]flatbuffers.UOffsetT{field, field})
	}
	b.StartObject(schemaFields + 1)
	b.PrependUOffsetTSlot(schemaFields, children, 0)
	schema := b.EndObject()
	b.StartObject(messageHeader + 1)
	b.PrependUOffsetTSlot(messageHeader, schema, 0)
	b.PrependInt16Slot(messageVersion, version4, 0)
	b.PrependByteSlot(messageKind, kindSchema, 0)
	b.Finish(b.EndObject())
	_, err := DecodeSchema(Frame(b.FinishedBytes()))
	require.ErrorContains(t, err, "at most 100000 fields")
}

func TestNarrowDecimalsSurviveAtAnyDepth(t *testing.T) {
	small, medium := types.Decimal(types.Decimal32, 9, 2), types.Decimal(types.Decimal64, 4, -1)
	nested := types.StructOf(types.Item(types.Decimal(types.Decimal128, 4, 0)), types.Item(types.ListOf(types.Item(small))))
	want := []types.Field{types.Item(types.DictionaryOf(types.Int8, medium)), types.Item(nested), types.Item(medium)}
	encoded, err := EncodeSchema(types.Schema{Fields: want})
	require.NoError(t, err)
	got, err := DecodeSchema(encoded)
	require.NoError(t, err)
	require.True(t, slices.EqualFunc(want, got.Fields, types.Field.Identical), got.Fields)
}

func TestWriterSendsOnlyTheDictionariesThatChanged(t *testing.T) {
	typ := types.DictionaryOf(types.Int8, types.Of(types.Float64))
	schema := types.Schema{Fields: []types.Field{types.Item(typ), types.Item(typ)}}
	dictionary := func(key float64) arrow.Array {
		keys, indices := array.NewFloat64Builder(memory.DefaultAllocator), array.NewInt8Builder(memory.DefaultAllocator)
		keys.Append(key)
		indices.Append(0)
		return array.NewDictionaryArray(typ.Arrow(), indices.NewArray(), keys.NewArray())
	}
	var content, kinds []byte
	w, err := NewWriter(schema, func(header []byte, body [][]byte) error {
		content, kinds = slices.Concat(content, Frame(header), slices.Concat(body...)), append(kinds, root(header).byte(messageKind))
		return nil
	})
	require.NoError(t, err)
	var want []arrow.Record
	for _, key := range []float64{1, 1, 1 + 1e-12} {
		want = append(want, array.NewRecord(schema.Arrow(), []arrow.Array{dictionary(7), dictionary(key)}, 1))
		require.NoError(t, w.Write(want[len(want)-1]))
	}
	require.Equal(t, []byte{kindSchema, kindDictionary, kindDictionary, kindBatch, kindBatch, kindDictionary, kindBatch}, kinds)
	got, err := readAll(content)
	require.NoError(t, err)
	require.True(t, slices.EqualFunc(want, got, array.RecordEqual))
}
