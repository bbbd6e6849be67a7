package gpu_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

var noNulls gpu.Validity

// give uploads a column for a factory to take over.
func (r rig) give(t types.DataType, rows ...any) *gpu.Column {
	return r.upload(gputest.Col(t, rows...)).Retain()
}

func (r rig) buffer(bytes ...byte) *cuda.Buffer { return gputest.Buffer(r.T, r.s, bytes) }

// bits is the validity in one byte, with the null count left out.
func (r rig) bits(bitmap byte) gpu.Validity {
	return gpu.Bitmap(r.buffer(bitmap), column.UnknownNullCount)
}

func (r rig) nullCount(c *gpu.Column) int {
	r.Helper()
	nulls, err := c.NullCount(r.s)
	require.NoError(r, err)
	return nulls
}

func TestMakeEmptyColumns(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, typ := range gputest.AllTypes() {
		plain, err := gpu.MakeEmptyColumn(r.ctx(), r.s, typ)
		lists, listsErr := gpu.MakeEmptyListsColumn(r.ctx(), r.s, typ)
		if typ.IsNested() {
			require.ErrorIs(t, err, gpu.ErrInvalidType)
			require.ErrorIs(t, listsErr, gpu.ErrInvalidType)
			continue
		}
		r.same(gputest.Col(typ), r.column(plain, err))
		r.same(gputest.Col(types.ListOf(types.Item(typ))), r.column(lists, listsErr))
	}
	require.True(t, r.keep(gpu.MakeEmptyColumn(r.ctx(), r.s, types.Of(types.Dictionary32))).Type().IsDictionary())
	require.ErrorIs(t, errorOf(gpu.MakeEmptyColumn(r.ctx(), r.s, types.Of(types.NumTypeIDs))), gpu.ErrInvalidType)
}

func TestMakeFixedWidthColumns(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, f := range []struct {
		build   func(context.Context, *gpu.Stream, types.DataType, int, gpu.Validity) (*gpu.Column, error)
		accepts func(types.DataType) bool
	}{
		{gpu.MakeNumericColumn, types.DataType.IsNumeric},
		{gpu.MakeFixedPointColumn, types.DataType.IsFixedPoint},
		{gpu.MakeTimestampColumn, types.DataType.IsTimestamp},
		{gpu.MakeDurationColumn, types.DataType.IsDuration},
		{gpu.MakeFixedWidthColumn, types.DataType.IsFixedWidth},
	} {
		for _, typ := range gputest.AllTypes() {
			c, err := f.build(r.ctx(), r.s, typ, 3, r.bits(0b101))
			if !f.accepts(typ) {
				require.ErrorIs(t, err, gpu.ErrInvalidType)
				continue
			}
			require.NoError(t, r.s.Fill(r.keep(c, err).Data(), 0, int64(3*typ.Width())))
			r.same(gputest.Col(typ, 0, nil, 0), gputest.Read(t, r.s, c))
			require.Equal(t, 1, r.nullCount(c))
		}
	}
}

func TestFactoryValidity(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	build := func(size int, v gpu.Validity) (*gpu.Column, error) {
		return gpu.MakeNumericColumn(r.ctx(), r.s, int32Type, size, v)
	}
	for state, nulls := range []int{0, 0, 0, 70} {
		c := r.keep(build(70, gpu.Mask(types.MaskState(state))))
		require.Equal(t, nulls, r.nullCount(c))
		words, _ := c.Bitmap()
		require.Equal(t, types.MaskState(state) == types.Unallocated, words == 0)
		if types.MaskState(state) == types.Uninitialized {
			require.NoError(t, r.s.Fill(words, 0x0F, column.ValidityBytes(70)))
			nulls = 34
		}
		c.SetNullCount(column.UnknownNullCount)
		require.Equal(t, nulls, r.nullCount(c))
	}
	require.Equal(t, 2, r.nullCount(r.keep(build(3, gpu.Bitmap(r.buffer(0b110), 2)))), "a given count is trusted")
	require.Zero(t, r.nullCount(r.keep(build(3, gpu.Bitmap(nil, column.UnknownNullCount)))))
	for _, err := range []error{
		errorOf(build(-1, r.bits(0))), errorOf(build(3, gpu.Bitmap(nil, 1))), errorOf(build(9, r.bits(0))),
		errorOf(build(3, gpu.Bitmap(r.buffer(0), 4))), errorOf(build(3, gpu.Mask(types.AllNull+1))),
	} {
		require.ErrorIs(t, err, gpu.ErrInvalidArgument)
	}
	require.ErrorIs(t, errorOf(build(1<<31, noNulls)), gpu.ErrOverflow)
}

// pairs returns (address, length) pairs that point into a device copy of the strings.
func (r rig) pairs(v values, null cuda.Ptr) *cuda.Buffer {
	text := r.clean().upload(v)
	offsets, words := gputest.Offsets(r.T, r.s, text), []uint64{}
	for i, row := range v.Rows {
		if row == nil {
			words = append(words, uint64(null), r.rng.Uint64())
		} else {
			words = append(words, uint64(text.Bytes())+uint64(offsets[i]), uint64(offsets[i+1]-offsets[i]))
		}
	}
	buffer := r.buffer(arrow.GetBytes(words)...)
	r.Cleanup(buffer.Release)
	return buffer
}

func TestMakeStringsFromPairs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var all []values
	var buffers []*cuda.Buffer
	for _, n := range smallSizes {
		v := r.generator(0.2).Column(stringType, n)
		all, buffers = append(all, v), append(buffers, r.pairs(v, 0))
		r.same(v, r.column(gpu.MakeStringsColumnFromPairs(r.ctx(), r.s, buffers[len(buffers)-1])))
		placeholder := r.upload(gputest.Col(stringType, "a")).Bytes()
		r.same(v, r.column(gpu.MakeStringsColumnFromViews(r.ctx(), r.s, r.pairs(v, placeholder), placeholder)))
	}
	batch := r.columns(gpu.MakeStringsColumnBatch(r.ctx(), r.s, buffers...))
	for i, v := range all {
		r.same(v, batch[i])
	}

	text := r.upload(gputest.Col(stringType, strings.Repeat("x", 1<<20)))
	tooMany := r.buffer(arrow.GetBytes(slices.Repeat([]uint64{uint64(text.Bytes()), 1 << 20}, 2048))...)
	defer tooMany.Release()
	require.ErrorIs(t, errorOf(gpu.MakeStringsColumnBatch(r.ctx(), r.s, buffers[3], tooMany)), gpu.ErrOverflow)
	torn := r.buffer(1, 2, 3)
	defer torn.Release()
	require.ErrorIs(t, errorOf(gpu.MakeStringsColumnFromPairs(r.ctx(), r.s, torn)), gpu.ErrInvalidArgument)
}

func TestMakeStringsFromOffsets(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	build := func(size int, offsets *gpu.Column) (*gpu.Column, error) {
		return gpu.MakeStringsColumn(r.ctx(), r.s, size, offsets, r.buffer([]byte("oakelm")...), r.bits(0b1101))
	}
	r.same(gputest.Col(stringType, "oak", nil, "", "lm"), r.column(build(4, r.give(int32Type, 0, 3, 4, 4, 6))))
	require.ErrorIs(t, errorOf(build(2, r.give(int32Type, 0, 3))), gpu.ErrSizeMismatch)
	require.ErrorIs(t, errorOf(build(0, r.give(int32Type))), gpu.ErrSizeMismatch)
	require.ErrorIs(t, errorOf(build(1, r.give(int32Type, 0, nil))), gpu.ErrHasNulls)
	require.ErrorIs(t, errorOf(build(1, r.give(int64Type, 0, 1))), gpu.ErrInvalidType)
	require.ErrorIs(t, errorOf(build(-1, r.give(int32Type))), gpu.ErrInvalidArgument)
}

func TestMakeListsColumn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ctx, s := r.ctx(), r.s
	numbers := func() *gpu.Column { return r.give(int32Type, 5, 6, 7) }
	inner := r.keep(gpu.MakeListsColumn(ctx, s, 2, r.give(int32Type, 0, 1, 3), numbers(), noNulls))
	r.same(gputest.Col(gputest.Type("list<list<int32>>"), []any{[]any{5}, []any{6, 7}}, []any{}),
		r.column(gpu.MakeListsColumn(ctx, s, 2, r.give(int32Type, 0, 2, 2), inner.Retain(), noNulls)))

	emptied := r.keep(gpu.MakeListsColumn(ctx, s, 2, r.give(int32Type, 0, 2, 3), numbers(), r.bits(0b10)))
	r.same(gputest.Col(inner.Type(), nil, []any{7}), gputest.Read(t, s, emptied))
	require.Equal(t, []int32{0, 0, 1}, gputest.Offsets(t, s, emptied))
	r.same(gputest.Col(inner.Type()), r.column(gpu.MakeListsColumn(ctx, s, 0, r.give(int32Type), numbers(), noNulls)))

	require.ErrorIs(t, errorOf(gpu.MakeListsColumn(ctx, s, 1, r.give(int32Type, 0), numbers(), noNulls)), gpu.ErrSizeMismatch)
	require.ErrorIs(t, errorOf(gpu.MakeListsColumn(ctx, s, 1, r.give(int32Type, nil, 1), numbers(), noNulls)), gpu.ErrHasNulls)
	require.ErrorIs(t, errorOf(gpu.MakeListsColumn(ctx, s, 1, r.give(int32Type, 0, 1), nil, noNulls)), gpu.ErrInvalidArgument)
}

func TestMakeStructsColumn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ctx, s, nested := r.ctx(), r.s, gputest.Type("struct<w:string>")
	fields := []*gpu.Column{r.give(int32Type, 1, 2, nil), r.give(nested, []any{"a"}, []any{"b"}, nil)}
	c := r.keep(gpu.MakeStructsColumn(ctx, s, 3, fields, r.bits(0b101), "n"))
	require.Equal(t, "struct<n:int32,f1:struct<w:string>>", c.Type().String())
	r.same(gputest.Col(c.Type(), []any{1, []any{"a"}}, nil, []any{nil, nil}), gputest.Read(t, s, c))
	r.same(gputest.Col(int32Type, 1, nil, nil), gputest.Read(t, s, c.Children()[0]))
	require.Nil(t, gputest.Read(t, s, c.Children()[1].Children()[0]).Rows[1])

	r.same(gputest.Col(types.StructOf(), []any{}, []any{}), r.column(gpu.MakeStructsColumn(ctx, s, 2, nil, noNulls)))
	r.same(gputest.Col(types.StructOf(), nil), r.column(gpu.MakeStructsColumn(ctx, s, 1, nil, gpu.Mask(types.AllNull))))
	require.ErrorIs(t, errorOf(gpu.MakeStructsColumn(ctx, s, 2, []*gpu.Column{r.give(int32Type, 1)}, r.bits(1))), gpu.ErrSizeMismatch)
}

func TestMakeFromScalar(t *testing.T) {
	t.Parallel()
	for _, typ := range gputest.AllTypes() {
		parallel(t, typ.String(), func(r rig) {
			value := gputest.Generator{Rand: r.rng, Nulls: 0.1}.Value(typ, 7)
			valid, err := gpu.ScalarAt(r.s, r.upload(gputest.Col(typ, nil, value)), 1)
			require.NoError(r, err)
			defer valid.Release()
			null, err := gpu.NullScalar(r.s, typ)
			require.NoError(r, err)
			defer null.Release()
			for _, n := range []int{0, 1, 130} {
				r.checkScalar(valid, value, n)
				r.checkScalar(null, nil, n)
			}
			require.ErrorIs(r, errorOf(gpu.MakeColumnFromScalar(r.ctx(), r.s, valid, -1)), gpu.ErrInvalidArgument)
		})
	}
}

func (r rig) checkScalar(scalar *gpu.Scalar, value any, n int) {
	typ := scalar.Type()
	want := generate(typ, n, func(int) any { return value })
	if c, err := gpu.MakeColumnFromScalar(r.ctx(), r.s, scalar, n); typ.IsDictionary() {
		require.ErrorIs(r, err, gpu.ErrInvalidType)
	} else {
		r.same(want, r.column(c, err))
	}
	switch d, err := gpu.MakeDictionaryFromScalar(r.ctx(), r.s, scalar, n); {
	case typ.IsNested() || typ.IsDictionary():
		require.ErrorIs(r, err, gpu.ErrInvalidType)
	case value == nil && n > 0:
		require.ErrorIs(r, err, gpu.ErrHasNulls)
	default:
		r.same(rekeyed(typ, want.Rows, want.Rows), r.column(d, err))
		require.Equal(r, types.Int32, d.Type().Index)
	}
}

func TestMakeDictionaryColumn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ctx, s := r.ctx(), r.s
	keys := func() *gpu.Column { return r.give(stringType, "ash", "elm", "fir") }
	want := rekeyed(stringType, []any{"fir", nil, "ash"}, []any{"ash", "elm", "fir"})
	for id := types.Int8; id <= types.Float32; id++ {
		index := types.Of(id)
		copied, copyErr := gpu.MakeDictionaryColumn(ctx, s, r.keep(keys(), nil), r.keep(r.give(index, 2, nil, 0), nil))
		masked, maskErr := gpu.TakeDictionaryColumnWithValidity(ctx, s, keys(), r.give(index, 2, 1, 0), r.bits(0b101))
		if index.IsSignedInteger() {
			r.same(want, r.column(copied, copyErr))
			r.same(want, r.column(masked, maskErr))
			require.Equal(t, []types.ID{id, id}, []types.ID{copied.Type().Index, masked.Type().Index})
		} else {
			require.ErrorIs(t, copyErr, gpu.ErrInvalidType)
			require.ErrorIs(t, maskErr, gpu.ErrInvalidType)
		}
		if taken, err := gpu.TakeDictionaryColumn(ctx, s, keys(), r.give(index, 2, nil, 0)); index.IsIndexType() {
			r.same(want, r.column(taken, err))
			require.True(t, types.Of(taken.Type().Index).IsSignedInteger() && taken.Type().Index.Width() == id.Width())
		} else {
			require.ErrorIs(t, err, gpu.ErrInvalidType)
		}
	}
	many := rowNumbers(201)
	widened := r.column(gpu.TakeDictionaryColumn(ctx, s, r.upload(many).Retain(), r.give(types.Of(types.Uint8), 200, nil)))
	r.same(rekeyed(int32Type, []any{int64(200), nil}, many.Rows), widened)
	require.Equal(t, types.Int16, widened.Type.Index)
	r.same(rekeyed(stringType, []any{nil}, nil),
		r.column(gpu.MakeDictionaryColumn(ctx, s, r.upload(gputest.Col(stringType)), r.upload(gputest.Col(int32Type, nil)))))

	require.ErrorIs(t, errorOf(gpu.TakeDictionaryColumn(ctx, s, r.give(stringType, nil), r.give(int32Type))), gpu.ErrHasNulls)
	require.ErrorIs(t, errorOf(gpu.TakeDictionaryColumnWithValidity(ctx, s, keys(), r.give(int32Type, nil), noNulls)), gpu.ErrHasNulls)
	require.ErrorIs(t, errorOf(gpu.TakeDictionaryColumn(ctx, s, r.give(types.StructOf()), r.give(int32Type))), gpu.ErrInvalidType)
}

func TestGoSlices(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	c := r.keep(gpu.FromSlice(r.s, []uint16{7, 8, 9}, []bool{true, false, true}))
	r.same(gputest.Col(types.Of(types.Uint16), 7, nil, 9), gputest.Read(t, r.s, c))
	numbers, valid, err := gpu.ToSlice[uint16](r.s, c)
	require.NoError(t, err)
	require.Equal(t, []uint16{7, 0, 9}, numbers)
	require.Equal(t, []bool{true, false, true}, valid)
	r.same(gputest.Col(stringType), r.column(gpu.FromSlice[string](r.s, nil, nil)))

	_, _, err = gpu.ToSlice[int16](r.s, c)
	require.ErrorIs(t, err, gpu.ErrTypeMismatch)
	require.ErrorIs(t, errorOf(gpu.FromSlice(r.s, []bool{true}, []bool{})), gpu.ErrSizeMismatch)
	require.ErrorIs(t, errorOf(gpu.FromSlice(r.s, []string{"\xff"}, nil)), gpu.ErrInvalidArgument)
}
