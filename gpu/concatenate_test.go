package gpu_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

func TestConcatenate(t *testing.T) {
	t.Parallel()
	for _, typ := range append(gputest.AllTypes(), gputest.Type("dictionary<duration[d]>")) {
		parallel(t, typ.String(), func(r rig) {
			for _, sizes := range [][]int{{5}, {0, 0}, {33, 0, 1, 1025}, r.sizes(12, 0), slices.Repeat([]int{3, 0, 1}, 20)} {
				want := values{Type: typ}
				var tables []*gpu.Table
				for _, n := range sizes {
					v := r.generator(gputest.Pick(r.rng, 0, 0.3)).Column(typ, n)
					if typ.Index == types.Uint8 { // Every NaN would be a key of its own.
						v = nansToNulls(values{Type: typ.Elem(), Rows: v.Rows})
						v.Type = typ
					}
					r.layout = gputest.Layout{Rand: r.rng, Sliced: r.rng.IntN(2) == 0, Junk: r.rng.IntN(2) == 0, MessyKeys: n == 33}
					tables, want.Rows = append(tables, r.tableOf(v)), append(want.Rows, v.Rows...)
				}
				r.same(want, r.table(gpu.Concatenate(r.ctx(), r.s, tables...))[0])
			}
		})
	}
}

func TestConcatenateManySlicesInFewLaunches(t *testing.T) {
	r := newRig(t)
	const n = 3000
	input := r.generator(0.2).Table(gputest.Types("int64", "list<string>", "dictionary<string>"), n)
	table := r.tableOf(input...)
	rows, pieces := r.rng.Perm(n), make([]*gpu.Table, n)
	for i, row := range rows {
		var err error
		pieces[i], err = table.Slice(row, 1)
		require.NoError(t, err)
		t.Cleanup(pieces[i].Release)
	}
	r.s.StartTrace()
	joined, err := gpu.Concatenate(r.ctx(), r.s, pieces...)
	require.NoError(t, err)
	steps, err := r.s.StopTrace()
	require.NoError(t, err)
	require.Less(t, len(steps), 40)
	require.Equal(t, table.Column(2).Children()[0].Bytes(), joined.Column(2).Children()[0].Bytes())
	r.sameRows(input, rows, r.table(joined, nil))
}

func TestConcatenateDictionaries(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	over := func(index types.ID, ordered bool, keys ...any) *gpu.Column {
		v := gputest.Col(types.DictionaryOf(index, float64Type), keys...)
		v.Type.Ordered, v.Keys = ordered, v.Rows
		return r.upload(v)
	}
	minusZero := math.Copysign(0, -1)
	got := r.column(gpu.ConcatenateColumns(r.ctx(), r.s, over(types.Int8, false, 9, 0), over(types.Int16, false, minusZero, 9, 1)))
	want := gputest.Col(got.Type, 9, 0, minusZero, 9, 1)
	want.Keys = []any{9.0, 0.0, minusZero, 1.0}
	r.same(want, got)
	require.Equal(t, types.Int16, got.Type.Index)

	require.True(t, r.column(gpu.ConcatenateColumns(r.ctx(), r.s, over(types.Int8, true, 2), over(types.Int8, true, 2, 1))).Type.Ordered)
	_, err := gpu.ConcatenateColumns(r.ctx(), r.s, over(types.Int8, true, 1, 2), over(types.Int8, true, 2, 1))
	require.ErrorIs(t, err, gpu.ErrOverflow)
	full := generate(float64Type, 128, func(row int) any { return row })
	_, err = gpu.ConcatenateColumns(r.ctx(), r.s, over(types.Int8, false, full.Rows...), over(types.Int8, false, -1))
	require.ErrorIs(t, err, gpu.ErrOverflow)
}

func TestConcatenateLoosensTheType(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	pairs := gputest.Type("list<decimal(3,1)>")
	pairs.Form, pairs.Size = types.FixedSize, 2
	wider := gputest.Type("list<decimal(9,1)>")
	got := r.column(gpu.ConcatenateColumns(r.ctx(), r.s,
		r.upload(gputest.Col(pairs, []any{1, 2})), r.upload(gputest.Col(wider, []any{12345}))))
	require.True(t, wider.Identical(got.Type))
	r.same(gputest.Col(wider, []any{1, 2}, []any{12345}), got)
}

func TestConcatenateErrors(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ctx, numbers := r.ctx(), r.tableOf(rowNumbers(3))
	require.ErrorIs(t, errorOf(gpu.Concatenate(ctx, r.s)), gpu.ErrInvalidArgument)
	require.ErrorIs(t, errorOf(gpu.Concatenate(ctx, r.s, numbers, r.tableOf(maskOf(3, nil)))), gpu.ErrTypeMismatch)
	require.ErrorIs(t, errorOf(gpu.Concatenate(ctx, r.s, numbers, r.tableOf())), gpu.ErrSizeMismatch)

	nulls := r.keep(column.New(column.Parts{Len: 1 << 30}), nil)
	require.ErrorIs(t, errorOf(gpu.ConcatenateColumns(ctx, r.s, nulls, nulls)), gpu.ErrOverflow)
	mebibyte := r.upload(gputest.Col(stringType, string(make([]byte, 1<<20))))
	require.ErrorIs(t, errorOf(gpu.ConcatenateColumns(ctx, r.s, slices.Repeat([]*gpu.Column{mebibyte}, 4200)...)), gpu.ErrOverflow)
}
