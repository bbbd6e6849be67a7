package column_test

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
	"warpflight/gpu/column"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

// arrowValue reads a row with Arrow's own accessors, in gputest's form.
func arrowValue(a arrow.Array, row int) any {
	if a.DataType().ID() == arrow.NULL || a.IsNull(row) {
		return nil
	}
	switch a := a.(type) {
	case *types.NarrowDecimalArray:
		stored := a.Storage().(*array.FixedSizeBinary).Value(row)
		if len(stored) == 4 {
			return int64(int32(binary.LittleEndian.Uint32(stored)))
		}
		return int64(binary.LittleEndian.Uint64(stored))
	case *array.Dictionary:
		return arrowValue(a.Dictionary(), a.GetValueIndex(row))
	case *array.Struct:
		fields := []any{}
		for i := range a.NumField() {
			fields = append(fields, arrowValue(a.Field(i), row))
		}
		return fields
	case array.ListLike:
		items := []any{}
		for at, end := a.ValueOffsets(row); at < end; at++ {
			items = append(items, arrowValue(a.ListValues(), int(at)))
		}
		return items
	}
	return flatValue(a, row)
}

func flatValue(a arrow.Array, row int) any {
	switch value := reflect.ValueOf(a).MethodByName("Value").Call([]reflect.Value{reflect.ValueOf(row)})[0]; {
	case value.CanInt():
		return value.Int()
	case value.CanUint():
		return value.Uint()
	case value.Kind() == reflect.Slice:
		return string(value.Bytes())
	case a.DataType().ID() == arrow.FLOAT32: // Reflection would quieten a signalling NaN.
		return arrow.GetValues[float32](a.Data(), 1)[row]
	default:
		return value.Interface()
	}
}

func arrowValues(t *testing.T, a arrow.Array) gputest.Values {
	t.Helper()
	typ, err := types.FromArrow(a.DataType())
	require.NoError(t, err)
	v := gputest.Values{Type: typ, Rows: make([]any, a.Len())}
	for row := range v.Rows {
		v.Rows[row] = arrowValue(a, row)
	}
	return v
}

// checked returns an allocator that hands out dirty memory and reports leaks.
func checked(t *testing.T) memory.Allocator {
	t.Helper()
	mem := memory.NewCheckedAllocator(dirty{memory.DefaultAllocator})
	t.Cleanup(func() { mem.AssertSize(t, 0) })
	return mem
}

type dirty struct{ memory.Allocator }

func (d dirty) Allocate(size int) []byte {
	b := d.Allocator.Allocate(size)
	memory.Set(b, 0xA5)
	return b
}

func export(t *testing.T, s *cuda.Stream, table *column.Table) arrow.Record {
	t.Helper()
	batch, err := table.ToRecord(s, table.Schema(), checked(t))
	require.NoError(t, err)
	t.Cleanup(batch.Release)
	return batch
}

func importAll(t *testing.T, s *cuda.Stream, batches ...arrow.Record) (*column.Table, error) {
	t.Helper()
	schema, err := types.SchemaFromArrow(batches[0].Schema())
	require.NoError(t, err)
	table, err := column.FromRecords(s, schema, batches...)
	t.Cleanup(table.Release)
	return table, err
}

func fromJSON(t *testing.T, typ arrow.DataType, text string) arrow.Array {
	t.Helper()
	a, _, err := array.FromJSON(memory.DefaultAllocator, typ, strings.NewReader(text))
	require.NoError(t, err)
	return a
}

func batchOf(a arrow.Array) arrow.Record {
	schema := arrow.NewSchema([]arrow.Field{{Name: "x", Type: a.DataType(), Nullable: true}}, nil)
	return array.NewRecord(schema, []arrow.Array{a}, int64(a.Len()))
}

func throughIPC(t *testing.T, batch arrow.Record) arrow.Record {
	t.Helper()
	var stream bytes.Buffer
	w := ipc.NewWriter(&stream, ipc.WithSchema(batch.Schema()))
	require.NoError(t, w.Write(batch))
	require.NoError(t, w.Close())
	r, err := ipc.NewReader(&stream)
	require.NoError(t, err)
	read, err := r.Read()
	require.NoError(t, err)
	return read
}

func everyForm(t *testing.T) []types.DataType {
	t.Helper()
	text, number, fixed := arrow.BinaryTypes, arrow.PrimitiveTypes.Int16, arrow.FixedWidthTypes
	words := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Uint16, ValueType: text.LargeString}
	required := arrow.StructOf(arrow.Field{Name: "n", Type: number}, arrow.Field{Name: "w", Type: words},
		arrow.Field{Name: "v", Type: arrow.FixedSizeListOfNonNullable(2, text.String)})
	all := slices.DeleteFunc(gputest.AllTypes(), func(t types.DataType) bool { return t.ID == types.DurationDays })
	for _, from := range []arrow.DataType{
		text.LargeString, text.StringView, text.LargeBinary, text.BinaryView, &arrow.FixedSizeBinaryType{ByteWidth: 5},
		fixed.Date64, fixed.Time32s, fixed.Time32ms, fixed.Time64us, fixed.Timestamp_ns, words, required,
		arrow.LargeListOf(fixed.Boolean), arrow.ListViewOf(text.StringView), arrow.LargeListViewOf(arrow.ListViewOf(words)),
		arrow.FixedSizeListOf(3, required), arrow.ListOf(types.NewNarrowDecimal(4, 5, 1)), arrow.MapOf(text.String, number),
		&arrow.DictionaryType{IndexType: number, ValueType: types.NewNarrowDecimal(8, 12, 3)},
		&arrow.DictionaryType{IndexType: number, ValueType: fixed.Boolean},
	} {
		typ, err := types.FromArrow(from)
		require.NoError(t, err)
		all = append(all, typ)
	}
	return all
}

func TestRoundTrip(t *testing.T) {
	for _, typ := range everyForm(t) {
		t.Run(typ.Arrow().String(), func(t *testing.T) {
			s, rng := cudatest.Stream(t), gputest.Rand(t)
			var whole gputest.Values
			var slicesOfAll []arrow.Record
			for i, rows := range []int{70, 0, 1, 33, 300, 129} {
				g := gputest.Generator{Rand: rng, Distribution: gputest.Pairs, Nulls: gputest.Pick(rng, 0, 0.3, 0.3)}
				want := g.Column(typ, rows)
				layout := gputest.Layout{Rand: rng, Sliced: i%2 == 1, Junk: i%3 != 2, MessyKeys: i == 3}
				batch := export(t, s, layout.Table(t, s, want))
				require.True(t, arrow.TypeEqual(typ.Arrow(), batch.Column(0).DataType()))
				gputest.RequireSame(t, want, arrowValues(t, batch.Column(0)))

				back, err := column.FromRecord(s, throughIPC(t, batch))
				require.NoError(t, err)
				t.Cleanup(back.Release)
				require.True(t, typ.Identical(back.Column(0).Type()))
				gputest.RequireSame(t, want, gputest.Read(t, s, back.Column(0)))

				for range 3 {
					first := rng.IntN(rows + 1)
					end := first + rng.IntN(rows-first+1)
					slice := batch.NewSlice(int64(first), int64(end))
					t.Cleanup(slice.Release)
					slicesOfAll = append(slicesOfAll, slice)
					whole = gputest.Values{Type: typ, Rows: append(whole.Rows, want.Rows[first:end]...)}
				}
			}
			joined, err := importAll(t, s, slicesOfAll...)
			require.NoError(t, err)
			gputest.RequireSame(t, whole, gputest.Read(t, s, joined.Column(0)))
		})
	}
}

func TestBatchesLargerThanTheStagingBuffer(t *testing.T) {
	s, rng := cudatest.Stream(t), gputest.Rand(t)
	g := gputest.Generator{Rand: rng, Distribution: gputest.Pairs, Nulls: 0.1, MaxBytes: 9}
	want := g.Table(gputest.Types("int64", "bool", "string"), 300_001)
	batch := export(t, s, gputest.Layout{}.Table(t, s, want...))
	var batches []arrow.Record
	for _, cut := range [][2]int64{{0, 3}, {3, 290_000}, {290_000, 300_001}} {
		batches = append(batches, batch.NewSlice(cut[0], cut[1]))
		t.Cleanup(batches[len(batches)-1].Release)
	}
	table, err := importAll(t, s, batches...)
	require.NoError(t, err)
	for i, got := range gputest.ReadTable(t, s, table) {
		gputest.RequireSame(t, want[i], got)
	}
}

func appendBuffers(all []byte, data arrow.ArrayData) []byte {
	for _, buffer := range data.Buffers() {
		if buffer != nil {
			all = append(all, buffer.Bytes()...)
		}
	}
	for _, child := range data.Children() {
		all = appendBuffers(all, child)
	}
	return all
}

func TestNothingUnderANullIsExported(t *testing.T) {
	s, rng := cudatest.Stream(t), gputest.Rand(t)
	for _, typ := range everyForm(t) {
		v := gputest.Generator{Rand: rng, Nulls: 0.4}.Column(typ, 75)
		if typ.IsDictionary() {
			v.Keys = gputest.Equality{Exact: true}.SortedKeys(typ.Elem(), v.Rows)
		} else if strings.Contains(typ.String(), "dictionary") {
			continue // The junk would add keys, and so change the indices.
		}
		clean := export(t, s, gputest.Layout{}.Table(t, s, v))
		junk := export(t, s, gputest.Layout{Rand: rng, Sliced: true, Junk: true}.Table(t, s, v))
		require.Equal(t, appendBuffers(nil, clean.Column(0).Data()), appendBuffers(nil, junk.Column(0).Data()), "%s", typ)
	}
}

func TestASliceUploadsOnlyWhatItReaches(t *testing.T) {
	s := cudatest.Stream(t)
	a := fromJSON(t, arrow.ListOf(arrow.BinaryTypes.String), `[`+strings.Repeat(`["ab","cd"],`, 999)+`["e"]]`)
	c, err := column.FromArrow(s, array.NewSlice(a, 998, 1000))
	require.NoError(t, err)
	defer c.Release()
	gputest.RequireSame(t, gputest.Col(c.Type(), []any{"ab", "cd"}, []any{"e"}), gputest.Read(t, s, c))
	require.EqualValues(t, 3*4+4*4+5, c.DeviceBytes())
}

func TestOffsetAbove2To31(t *testing.T) {
	s := cudatest.Stream(t)
	const offset = 1<<31 + 2
	values := make([]byte, offset+14) // Pages that are never touched cost nothing.
	copy(values[offset:], []byte{50, 51, 52})
	huge := array.MakeFromData(raw(arrow.PrimitiveTypes.Int8, len(values), 0, nil, values))
	c, err := column.FromArrow(s, array.NewSlice(huge, offset, offset+3))
	require.NoError(t, err)
	defer c.Release()
	gputest.RequireSame(t, gputest.Col(c.Type(), 50, 51, 52), gputest.Read(t, s, c))

	_, err = column.FromArrow(s, huge)
	require.ErrorIs(t, err, types.ErrOverflow)
}

func TestOverflowAcrossBatches(t *testing.T) {
	s := cudatest.Stream(t)
	for _, a := range []arrow.Array{
		array.NewNull(1 << 30),
		array.MakeFromData(raw(arrow.BinaryTypes.Binary, 1, 0, nil, int32s(0, 1<<30), make([]byte, 1<<30))),
		array.MakeFromData(parent(arrow.ListOf(arrow.Null), 1, array.NewNull(1<<30).Data(), nil, int32s(0, 1<<30))),
	} {
		_, err := importAll(t, s, batchOf(a), batchOf(a))
		require.ErrorIs(t, err, types.ErrOverflow, "%s", a.DataType())
	}
}

func TestExportConverts(t *testing.T) {
	s := cudatest.Stream(t)
	as := func(v gputest.Values, typ types.DataType) (arrow.Record, error) {
		schema := types.Schema{Fields: []types.Field{{Name: "x", Type: typ, Nullable: true}}}
		return gputest.Layout{}.Table(t, s, v).ToRecord(s, schema, memory.DefaultAllocator)
	}
	days := gputest.Col(types.Of(types.DurationDays), -2, nil)
	batch, err := as(days, days.Type)
	require.NoError(t, err)
	gputest.RequireSame(t, gputest.Col(types.Of(types.DurationSeconds), -172800, nil), arrowValues(t, batch.Column(0)))

	g := gputest.Generator{Rand: gputest.Rand(t), Distribution: gputest.AllDistinct}
	many := g.Column(gputest.Type("dictionary<int64>"), 200)
	batch, err = as(many, types.DictionaryOf(types.Uint8, many.Type.Elem()))
	require.NoError(t, err)
	gputest.RequireSame(t, many, arrowValues(t, batch.Column(0)))
	_, err = as(many, types.DictionaryOf(types.Int8, many.Type.Elem()))
	require.ErrorIs(t, err, types.ErrOverflow)

	_, err = as(gputest.Col(types.Binary(), "ab", "c"), types.DataType{ID: types.String, Binary: true, Form: types.FixedSize, Size: 2})
	require.ErrorIs(t, err, types.ErrSizeMismatch)
	_, err = as(days, types.Of(types.Int32))
	require.ErrorIs(t, err, types.ErrTypeMismatch)
}

func TestImportOutOfMemory(t *testing.T) {
	s := cudatest.Stream(t)
	values := gputest.Generator{Rand: gputest.Rand(t), Nulls: 0.3}.Table(gputest.CompoundTypes(), 40)
	batch := export(t, s, gputest.Layout{}.Table(t, s, values...))
	cudatest.FailEachAllocation(t, s, func(s *cuda.Stream) error {
		table, err := column.FromRecord(s, batch)
		table.Release()
		return err
	})
}
