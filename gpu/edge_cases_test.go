package gpu_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

// These are kinds of fault that other GPU libraries have shipped.

func (r rig) requireKept(keys values, keep types.Keep, want ...int) {
	r.Helper()
	input := []values{keys, rowNumbers(len(keys.Rows))}
	r.sameRows(input, want, r.table(gpu.StableDistinct(r.ctx(), r.s, r.tableOf(input...), []int{0}, gpu.DistinctOptions{Keep: keep})))
}

func TestKeepFirstAndLastDoNotDependOnTies(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	short := gputest.Col(int64Type, 7, 3, 7, 9, 3, 7)
	r.requireKept(short, types.KeepFirst, 0, 1, 3)
	r.requireKept(short, types.KeepLast, 3, 4, 5)
	r.requireKept(short, types.KeepNone, 3)

	keys := make([]int32, 1_000_000)
	for row := range keys {
		keys[row] = int32(row % 3)
	}
	long := r.tableFrom(r.keep(gpu.FromSlice(r.s, keys, nil)))
	for range 3 {
		for keep, want := range map[types.Keep][]int{
			types.KeepFirst: {0, 1, 2}, types.KeepLast: {999997, 999998, 999999}, types.KeepNone: nil,
		} {
			require.Equal(t, want, sorted(integers(r.column(gpu.DistinctIndices(r.ctx(), r.s, long, gpu.DistinctOptions{Keep: keep})))))
		}
	}
}

func TestNullsInsideAStructKey(t *testing.T) {
	t.Parallel()
	keys := gputest.Col(gputest.Type("struct<p:struct<x:int32>>"), []any{[]any{4}}, []any{nil}, []any{[]any{nil}}, []any{nil})
	newRig(t).requireKept(keys, types.KeepFirst, 0, 1, 2)
}

func TestTheKeptZeroKeepsItsSign(t *testing.T) {
	t.Parallel()
	newRig(t).requireKept(gputest.Col(float64Type, math.Copysign(0, -1), 2.5, 0.0), types.KeepFirst, 0, 1)
}

func TestNoNullAppearsPastAWordEdge(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	x := rowNumbers(300)
	x.Rows[299] = nil
	for _, n := range []int{31, 32, 33, 64, 65, 128, 129, 257} {
		out, err := gpu.ApplyBooleanMask(r.ctx(), r.s, r.tableOf(x), r.upload(maskOf(300, span(n))))
		require.NoError(t, err)
		require.Zero(t, r.nullCount(out.Column(0)))
		r.same(rowNumbers(n), r.table(out, nil)[0])
	}
}

func TestFilterOfNarrowTypesAndOfNoRows(t *testing.T) {
	t.Parallel()
	for _, r := range []rig{newRig(t), newRig(t).clean()} {
		input := []values{gputest.Col(types.Of(types.Int8), 11, 12, 13, 14, 15), gputest.Col(types.Of(types.Int16), 11, 12, 13, 14, 15)}
		hiddenTrue := r.upload(maskOf(5, []int{0, 1, 3, 4})).WithValidity(r.buffer(0b11101), 1)
		r.sameRows(input, []int{0, 3, 4}, r.table(gpu.ApplyBooleanMask(r.ctx(), r.s, r.tableOf(input...), r.keep(hiddenTrue, nil))))

		none := []values{gputest.Col(int64Type), gputest.Col(stringType)}
		r.sameRows(none, nil, r.table(gpu.ApplyBooleanMask(r.ctx(), r.s, r.tableOf(none...), r.upload(maskOf(0, nil)))))
	}
}

func TestValidityOfASlice(t *testing.T) {
	t.Parallel()
	r := newRig(t).clean()
	v := generate(stringType, 70, func(row int) any { return fmt.Sprint(row) })
	v.Rows[40], v.Rows[69] = nil, nil
	slice := r.keep(r.upload(v).Slice(13, 57))
	got := gputest.Read(t, r.s, slice)
	require.Equal(t, []int{27, 56}, where(57, func(row int) bool { return got.Rows[row] == nil }))
	require.Len(t, r.table(gpu.DropNulls(r.ctx(), r.s, r.tableFrom(slice), []int{0}))[0].Rows, 55)
}

func TestSetKeysKeepsValuesInTheirRows(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, c := range []struct {
		rows, newKeys, keys values
		indices             []any
	}{
		{
			gputest.Col(stringType, "oak", "elm", "elm", "elm", "yew"), gputest.Col(stringType, "ash", "oak", "yew"),
			gputest.Col(stringType, "ash", "oak", "yew"), []any{1, nil, nil, nil, 2},
		},
		{gputest.Col(int64Type, 30, 10, 20, 30), gputest.Col(int64Type, 30, 10), gputest.Col(int64Type, 10, 30), []any{1, 0, nil, 1}},
	} {
		encoded := r.keep(gpu.Encode(r.ctx(), r.s, r.upload(c.rows), types.Int32))
		d := r.keep(gpu.SetKeys(r.ctx(), r.s, encoded, r.upload(c.newKeys)))
		r.same(c.keys, gputest.Read(t, r.s, d.Children()[0]))
		r.same(gputest.Col(int32Type, c.indices...), r.column(d.WithType(int32Type), nil))
	}
}

func TestCopyOfASlicedDictionary(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	d := r.keep(gpu.Encode(r.ctx(), r.s, r.upload(gputest.Col(stringType, "red", "blue", nil, "green", "blue")), types.Int32))
	indices := r.keep(r.keep(d.Slice(2, 3)).WithType(int32Type), nil)
	copied := r.keep(gpu.MakeDictionaryColumn(r.ctx(), r.s, d.Children()[0], indices))
	r.same(gputest.Col(stringType, nil, "green", "blue"), r.column(gpu.Decode(r.ctx(), r.s, copied)))
}

func TestStringsPast32BitOffsetsAreRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	big := gputest.Col(stringType, strings.Repeat("x", 1<<20))
	repeat := func(n int) (*gpu.Table, error) {
		return gpu.Gather(r.ctx(), r.s, r.tableOf(big), r.upload(generate(int32Type, n, func(int) any { return 0 })))
	}
	require.ErrorIs(t, errorOf(repeat(2100)), gpu.ErrOverflow)
	require.ErrorIs(t, errorOf(repeat(4200)), gpu.ErrOverflow)
	r.sameRows([]values{big}, []int{0, 0, 0}, r.table(repeat(3)))
}
