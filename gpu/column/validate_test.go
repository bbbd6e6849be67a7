package column_test

import (
	"math"
	"slices"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"

	"warpflight/cuda/cudatest"
	"warpflight/gpu/column"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

func int32s(values ...int32) []byte { return arrow.GetBytes(values) }
func int64s(values ...int64) []byte { return arrow.GetBytes(values) }

func wrap(buffers [][]byte) []*memory.Buffer {
	wrapped := make([]*memory.Buffer, len(buffers))
	for i, b := range buffers {
		if b != nil {
			wrapped[i] = memory.NewBufferBytes(b)
		}
	}
	return wrapped
}

func raw(t arrow.DataType, rows, nulls int, buffers ...[]byte) *array.Data {
	return array.NewData(t, rows, wrap(buffers), nil, nulls, 0)
}

func parent(t arrow.DataType, rows int, child arrow.ArrayData, buffers ...[]byte) *array.Data {
	return array.NewData(t, rows, wrap(buffers), []arrow.ArrayData{child}, array.UnknownNullCount, 0)
}

func indexed(index arrow.DataType, rows int, keys *array.Data, buffers ...[]byte) *array.Data {
	t := &arrow.DictionaryType{IndexType: index, ValueType: keys.DataType()}
	return array.NewDataWithDictionary(t, rows, wrap(buffers), array.UnknownNullCount, 0, keys)
}

// unchecked is an array that Arrow's constructors have not looked at.
type unchecked struct {
	arrow.Array
	data arrow.ArrayData
}

func (u unchecked) Data() arrow.ArrayData    { return u.data }
func (u unchecked) DataType() arrow.DataType { return u.data.DataType() }
func (u unchecked) Len() int                 { return u.data.Len() }
func (unchecked) Retain()                    {}

var (
	i32      = arrow.PrimitiveTypes.Int32
	utf8     = arrow.BinaryTypes.String
	three    = raw(i32, 3, 0, nil, int32s(1, 2, 3))
	badText  = raw(utf8, 2, 0, nil, int32s(0, 1, 2), []byte("a\xff"))
	longText = []byte("abcdefghijklmnop")
	// A view of all of longText starts like this; a buffer and an offset follow.
	longView = slices.Concat(int32s(16), longText[:4])
)

func TestValidateRefuses(t *testing.T) {
	s := cudatest.Stream(t)
	views, record := arrow.BinaryTypes.StringView, arrow.StructOf(arrow.Field{Name: "f", Type: i32})
	for _, c := range []struct {
		data *array.Data
		says string
	}{
		{raw(i32, 3, 0, nil, int32s(1, 2)), "too short"},
		{raw(i32, 1, 0), "too short"},
		{raw(arrow.FixedWidthTypes.Boolean, 9, 0, nil, []byte{1}), "too short"},
		{raw(&arrow.FixedSizeBinaryType{ByteWidth: 3}, 2, 0, nil, []byte("abcde")), "too short"},
		{raw(i32, 1, 1, nil, int32s(1)), "without a validity bitmap"},
		{raw(arrow.PrimitiveTypes.Int8, 9, 1, []byte{1}, make([]byte, 9)), "bitmap has 1 bytes"},
		{raw(i32, 2, 2, []byte{1}, int32s(1, 2)), "null count of 2"},
		{raw(i32, 2, 0, []byte{1}, int32s(1, 2)), "null count of 0"},
		{array.NewData(i32, 1, three.Buffers(), nil, 0, -1), "offset -1"},
		{raw(utf8, 2, 0, nil, int32s(0, 1), []byte("ab")), "too short"},
		{raw(utf8, 2, 0, nil, int32s(0, 2, 1), []byte("ab")), "row 1"},
		{raw(utf8, 2, 1, []byte{2}, int32s(-1, 1, 2), []byte("ab")), "row 0"},
		{raw(arrow.BinaryTypes.LargeBinary, 1, 0, nil, int64s(0, 1<<32+1), []byte("ab")), "row 0"},
		{badText, "row 1: invalid argument: invalid UTF-8"},
		{raw(utf8, 2, 0, nil, int32s(0, 1, 2), []byte("é")), "row 0: invalid argument: invalid UTF-8"},
		{raw(views, 1, 0, nil, int32s(1, 0xff, 0, 0)), "UTF-8"},
		{raw(views, 1, 0, nil, int32s(-1, 0, 0, 0)), "-1 bytes"},
		{raw(views, 1, 0, nil, slices.Concat(longView, int32s(1, 0)), longText), "outside buffer 1"},
		{raw(views, 1, 0, nil, slices.Concat(longView, int32s(-1, 0)), longText), "outside buffer -1"},
		{raw(views, 1, 0, nil, slices.Concat(longView, int32s(0, 1)), longText), "outside buffer 0"},
		{raw(views, 1, 0, nil, int32s(16, 0, 0, 0), longText), "prefix"},
		{parent(arrow.ListOf(i32), 1, three, nil, int32s(0, 4)), "row 0"},
		{parent(arrow.ListOf(utf8), 1, badText, nil, int32s(0, 2)), `field "item": row 1`},
		{raw(arrow.ListOf(i32), 1, 0, nil, int32s(0, 0)), "0 children"},
		{parent(arrow.FixedSizeListOf(2, i32), 2, three, nil), "more than 3 elements"},
		{parent(arrow.ListViewOf(i32), 2, three, nil, int32s(0, 2), int32s(3, 2)), "row 1"},
		{parent(arrow.ListViewOf(i32), 2, three, nil, int32s(0, 2), int32s(3)), "too short"},
		{parent(arrow.LargeListViewOf(i32), 1, three, nil, int64s(math.MaxInt64), int64s(2)), "row 0"},
		{parent(record, 4, three, nil), `field "f" has 3 rows`},
		{indexed(i32, 2, three, nil, int32s(2, 3)), "row 1"},
		{indexed(i32, 1, three, nil, int32s(-1)), "outside the 3 keys"},
		{indexed(arrow.PrimitiveTypes.Int8, 1, array.NewNull(300).Data().(*array.Data), nil, []byte{0x80}), "outside"},
		{indexed(arrow.PrimitiveTypes.Uint64, 1, three, nil, int64s(1<<32)), "outside"},
		{indexed(i32, 0, badText, nil, nil), "dictionary keys: row 1"},
		{raw(&arrow.DictionaryType{IndexType: i32, ValueType: i32}, 1, 0, nil, int32s(0)), "without keys"},
		{raw(&arrow.Decimal128Type{Precision: 2}, 2, 0, nil, int64s(-99, -1, 100, 0)), "row 1"},
		{raw(&arrow.Decimal128Type{Precision: 38}, 1, 0, nil, int64s(0, math.MinInt64)), "more digits"},
		{raw(types.NewNarrowDecimal(4, 3, 0), 1, 0, nil, int32s(-1000)), "more digits"},
		{raw(arrow.FixedWidthTypes.Time32s, 2, 0, nil, int32s(86399, 86400)), "row 1"},
	} {
		batch := batchOf(unchecked{data: c.data})
		err := column.Validate(batch)
		require.ErrorIs(t, err, types.ErrInvalidArgument, "%s: %s", c.data.DataType(), c.says)
		require.ErrorContains(t, err, `column "x"`)
		require.ErrorContains(t, err, c.says)
		_, err = column.FromRecord(s, batch)
		require.ErrorIs(t, err, types.ErrInvalidArgument)
		_, err = column.FromArrow(s, batch.Column(0))
		require.ErrorIs(t, err, types.ErrInvalidArgument)
	}
}

func TestBatchMustMatchItsSchema(t *testing.T) {
	s := cudatest.Stream(t)
	a := fromJSON(t, i32, `[1,null]`)
	required := arrow.NewSchema([]arrow.Field{{Name: "x", Type: i32}}, nil)
	require.ErrorContains(t, column.Validate(array.NewRecord(required, []arrow.Array{a}, 2)), `column "x": row 1`)
	require.ErrorIs(t, column.Validate(array.NewRecord(batchOf(a).Schema(), []arrow.Array{a}, 1)), types.ErrInvalidArgument)
	_, err := importAll(t, s, batchOf(a), batchOf(fromJSON(t, utf8, `["a"]`)))
	require.ErrorIs(t, err, types.ErrTypeMismatch)
	_, err = column.FromRecords(s, types.Schema{}, batchOf(a))
	require.ErrorIs(t, err, types.ErrInvalidArgument)
}

func TestSharedViewsAreBounded(t *testing.T) {
	const size, rows = 1 << 20, 1 << 12
	views := slices.Repeat(int32s(size, 0, 0, 0), rows)
	batch := batchOf(unchecked{data: raw(arrow.BinaryTypes.StringView, rows, 0, nil, views, make([]byte, size))})
	require.ErrorIs(t, column.Validate(batch), types.ErrOverflow)
}

func TestOddButValidArrays(t *testing.T) {
	s := cudatest.Stream(t)
	second := []byte{2} // The first row is null, over junk.
	for _, c := range []struct {
		data *array.Data
		want []any
	}{
		{raw(utf8, 2, 1, second, int32s(1, 2, 3), []byte("\xff\xffb\xff")), []any{nil, "b"}},
		{raw(utf8, 0, 0, nil, nil, nil), nil},
		{raw(arrow.BinaryTypes.StringView, 2, 1, second, int32s(99, 9, 9, 9, 1, 'b', 0, 0)), []any{nil, "b"}},
		{raw(&arrow.FixedSizeBinaryType{}, 2, 1, second, nil), []any{nil, ""}},
		{raw(types.NewNarrowDecimal(4, 1, 0), 2, 1, second, int32s(99, -9)), []any{nil, -9}},
		{indexed(i32, 2, three, second, int32s(-7, 2)), []any{nil, 3}},
		{parent(arrow.ListViewOf(i32), 2, three, second, int32s(-5, 1), int32s(9, 2)), []any{nil, []any{2, 3}}},
		{
			parent(arrow.ListViewOf(i32), 3, three, nil, int32s(2, 0, 1), int32s(1, 3, 0)),
			[]any{[]any{3}, []any{1, 2, 3}, []any{}},
		},
	} {
		got, err := column.FromArrow(s, unchecked{data: c.data})
		require.NoError(t, err, "%s", c.data.DataType())
		gputest.RequireSame(t, gputest.Col(got.Type(), c.want...), gputest.Read(t, s, got))
		got.Release()
	}
}

func damage(t *testing.T, data arrow.ArrayData, flip func(b []byte) []byte) *array.Data {
	t.Helper()
	buffers := make([][]byte, len(data.Buffers()))
	for i, b := range data.Buffers() {
		if b != nil {
			buffers[i] = flip(slices.Clone(b.Bytes()))
		}
	}
	var children []arrow.ArrayData
	for _, child := range data.Children() {
		children = append(children, damage(t, child, flip))
	}
	damaged := array.NewData(data.DataType(), data.Len(), wrap(buffers), children, array.UnknownNullCount, 0)
	if data.DataType().ID() == arrow.DICTIONARY {
		damaged.SetDictionary(damage(t, data.Dictionary(), flip))
	}
	return damaged
}

// A damaged array is refused, or else gives a column that keeps every layout rule.
func TestDamagedArrays(t *testing.T) {
	s, rng := cudatest.Stream(t), gputest.Rand(t)
	flip := func(b []byte) []byte {
		switch {
		case len(b) == 0 || rng.IntN(3) > 0:
		case rng.IntN(6) == 0:
			return slices.Clip(b[:rng.IntN(len(b))])
		default:
			b[rng.IntN(len(b))] ^= 1 << rng.IntN(8)
		}
		return b
	}
	for _, typ := range everyForm(t) {
		batch := export(t, s, gputest.Layout{}.Table(t, s, gputest.Generator{Rand: rng, Nulls: 0.3}.Column(typ, 12)))
		for range 60 {
			c, err := column.FromArrow(s, unchecked{data: damage(t, batch.Column(0).Data(), flip)})
			if err != nil {
				require.ErrorIs(t, err, types.ErrInvalidArgument)
				continue
			}
			gputest.Read(t, s, c)
			a, err := c.ToArrow(s, memory.DefaultAllocator)
			require.NoError(t, err, "%s", typ)
			require.Equal(t, c.Len(), a.Len())
			c.Release()
		}
	}
}
