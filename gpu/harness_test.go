package gpu_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda/cudatest"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

type values = gputest.Values

var (
	boolType    = types.Of(types.Bool8)
	int32Type   = types.Of(types.Int32)
	int64Type   = types.Of(types.Int64)
	float64Type = types.Of(types.Float64)
	stringType  = types.Of(types.String)

	// Sizes on both sides of a word, a batch, a tile, a block of tiles and beyond.
	smallSizes = []int{0, 1, 2, 31, 32, 33, 63, 65, 127, 128, 129, 255, 257, 511, 513, 1023, 1024, 1025}
	largeSizes = []int{4095, 4096, 4097, 32767, 32769}
)

// rig is a test with a stream and a seeded generator. What it uploads, and what
// operators return through it, lives until the test ends.
type rig struct {
	*testing.T
	s      *gpu.Stream
	rng    *rand.Rand
	layout gputest.Layout
}

// newRig returns a rig that uploads slices with junk under their nulls.
func newRig(t *testing.T) rig {
	t.Helper()
	rng := gputest.Rand(t)
	return rig{T: t, s: cudatest.Stream(t), rng: rng, layout: gputest.Layout{Rand: rng, Sliced: true, Junk: true}}
}

// parallel runs a subtest beside its siblings, so that their kernels compile side by side.
func parallel(t *testing.T, name string, test func(r rig)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(newRig(t))
	})
}

// clean returns the rig with compact uploads, in which a column without nulls has no bitmap.
func (r rig) clean() rig {
	r.layout = gputest.Layout{Rand: r.rng}
	return r
}

func (r rig) ctx() context.Context           { return r.Context() }
func (r rig) upload(v values) *gpu.Column    { return r.layout.Upload(r.T, r.s, v) }
func (r rig) tableOf(v ...values) *gpu.Table { return r.layout.Table(r.T, r.s, v...) }

// keep takes an operator's column.
func (r rig) keep(c *gpu.Column, err error) *gpu.Column {
	r.Helper()
	require.NoError(r, err)
	r.Cleanup(c.Release)
	return c
}

// column takes an operator's column and reads it.
func (r rig) column(c *gpu.Column, err error) values {
	r.Helper()
	return gputest.Read(r.T, r.s, r.keep(c, err))
}

// columns takes an operator's columns and reads them.
func (r rig) columns(columns []*gpu.Column, err error) []values {
	r.Helper()
	require.NoError(r, err)
	defer column.ReleaseAll(columns)
	read := make([]values, len(columns))
	for i, c := range columns {
		read[i] = gputest.Read(r.T, r.s, c)
	}
	return read
}

// table takes an operator's table and reads it.
func (r rig) table(table *gpu.Table, err error) []values {
	r.Helper()
	require.NoError(r, err)
	defer table.Release()
	return gputest.ReadTable(r.T, r.s, table)
}

func (r rig) count(n int32, err error) int {
	r.Helper()
	require.NoError(r, err)
	return int(n)
}

func (r rig) same(want, got values) {
	r.Helper()
	gputest.RequireSame(r.T, want, got)
}

// sameRows requires that got is the given rows of input, bit for bit.
func (r rig) sameRows(input []values, rows []int, got []values) {
	r.Helper()
	require.Len(r, got, len(input))
	for i, v := range input {
		r.same(v.Take(rows), got[i])
	}
}

// sizes returns a few of the edge sizes; over many tests, every one comes up often.
func (r rig) sizes(small, large int) []int {
	pick := func(from []int, n int) []int {
		from = slices.Clone(from)
		r.rng.Shuffle(len(from), func(i, j int) { from[i], from[j] = from[j], from[i] })
		return from[:min(n, len(from))]
	}
	return append(pick(smallSizes, small), pick(largeSizes, large)...)
}

// generator returns one with a random distribution and the given share of nulls.
func (r rig) generator(nulls float64) gputest.Generator {
	distribution := gputest.Distribution(r.rng.IntN(int(gputest.NumDistributions)))
	if nulls == 0 && distribution == gputest.AllNull {
		distribution = gputest.Pairs
	}
	return gputest.Generator{
		Rand: r.rng, Distribution: distribution, Nulls: nulls, Dense: r.rng.IntN(2) == 0,
		MaxBytes: gputest.Pick(r.rng, 0, 0, 7, 8, 16),
	}
}

// fewIfShort keeps the first and the last item in a short run, such as one under
// compute-sanitizer, where every launch is slow.
func fewIfShort[T any](items []T) []T {
	if testing.Short() {
		return []T{items[0], items[len(items)-1]}
	}
	return items
}

func span(n int) []int {
	rows := make([]int, n)
	for i := range rows {
		rows[i] = i
	}
	return rows
}

func where(n int, holds func(row int) bool) []int {
	return slices.DeleteFunc(span(n), func(row int) bool { return !holds(row) })
}

func generate(t types.DataType, n int, value func(row int) any) values {
	rows := make([]any, n)
	for i := range rows {
		rows[i] = value(i)
	}
	return gputest.Col(t, rows...)
}

func rowNumbers(n int) values { return generate(int32Type, n, func(row int) any { return row }) }

func maskOf(n int, rows []int) values {
	mask := generate(boolType, n, func(int) any { return false })
	for _, row := range rows {
		mask.Rows[row] = true
	}
	return mask
}

// integers returns the values of an integer column that has no nulls.
func integers(v values) []int {
	out := make([]int, len(v.Rows))
	for i, row := range v.Rows {
		out[i] = int(row.(int64))
	}
	return out
}

func errorOf[T any](_ T, err error) error { return err }

// tableFrom returns a table of columns that are already on the device.
func (r rig) tableFrom(columns ...*gpu.Column) *gpu.Table {
	r.Helper()
	table, err := column.NewTable(column.RetainAll(columns)...)
	require.NoError(r, err)
	r.Cleanup(table.Release)
	return table
}
