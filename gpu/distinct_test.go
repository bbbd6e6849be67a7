package gpu_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu"
	"warpflight/gpu/gputest"
	"warpflight/gpu/internal/hashing"
	"warpflight/gpu/types"
)

// thorough reports whether to run what takes minutes without a GPU: every key shape
// down every path, and the large inputs.
func thorough() bool {
	return !testing.Short() && (os.Getenv("WARPFLIGHT_TEST_DEVICE") == "cuda" || os.Getenv("WARPFLIGHT_TEST_THOROUGH") == "1")
}

// keyShape is some key columns. Each shape compiles kernels of its own.
type keyShape struct {
	// columns holds the types, with spaces between them.
	columns string
	// noBitmaps leaves out all nulls, and messy makes dictionaries compare by value.
	noBitmaps, messy bool
	// everyPath runs the shape under each of the hashing presets.
	everyPath bool
}

func keyShapes() []keyShape {
	shapes := []keyShape{
		{columns: "int32", noBitmaps: true, everyPath: true},
		{columns: "int64", noBitmaps: true},
		{columns: "int64", everyPath: true},
		{columns: "float64"},
		{columns: "binary", everyPath: true},
		{columns: "string", noBitmaps: true},
		{columns: "dictionary<string>"},
		{columns: "dictionary<float64>", messy: true},
		{columns: "bool int16 float32 null", everyPath: true},
		{columns: "int64 binary uint8", everyPath: true},
		{columns: "list<float32>", everyPath: true},
		{columns: "struct<>"},
		{columns: "struct<p:struct<x:float64>,l:list<list<string>>,d:dictionary<float32>,n:null>", messy: true},
		{columns: strings.Repeat("int8 float64 string int32 date ", 10)},
		{columns: "null"},
		{columns: "dictionary<null> int8", messy: true},
	}
	for _, t := range fewIfShort(gputest.FixedWidthTypes()) {
		if t.ID != types.Int64 && t.ID != types.Float64 {
			shapes = append(shapes, keyShape{columns: t.String()})
		}
	}
	if thorough() {
		shapes = append(shapes,
			keyShape{columns: "dictionary<binary>", messy: true}, keyShape{columns: "list<struct<a:bool,b:dictionary<int8>>>"},
			keyShape{columns: "int32 int32", noBitmaps: true}, keyShape{columns: "float64", noBitmaps: true},
			keyShape{columns: "string string"}, keyShape{columns: "decimal(38,0) float64 int32"},
		)
	}
	return shapes
}

func (k keyShape) String() string {
	return fmt.Sprintf("%.60s,bitmaps=%t", k.columns, !k.noBitmaps)
}

// keyed is a table of key columns and then the row numbers, on the host and the device.
type keyed struct {
	rig
	input         []values
	all, onlyKeys *gpu.Table
	keys          []int
}

func (r rig) keyed(shape keyShape, distribution gputest.Distribution, n int) keyed {
	g := r.generator(0.15)
	g.Distribution = distribution
	r.layout.MessyKeys = shape.messy
	if shape.noBitmaps {
		g.Nulls, r.layout.Junk = 0, false
	}
	columns := gputest.Types(strings.Fields(shape.columns)...)
	if len(columns) > 10 {
		n = min(n, 1500)
	}
	k := keyed{rig: r, input: append(g.Table(columns, n), rowNumbers(n)), keys: span(len(columns))}
	k.all = r.tableOf(k.input...)
	var err error
	k.onlyKeys, err = k.all.Select(k.keys)
	require.NoError(r, err)
	r.Cleanup(k.onlyKeys.Release)
	return k
}

func (k keyed) groups(equality gputest.Equality, adjacent bool) groups {
	return groupRows(k.input[:len(k.keys)], equality, adjacent)
}

// rowsOf checks that an operator's result holds whole rows of the input, and returns which.
func (k keyed) rowsOf(table *gpu.Table, err error) []int {
	k.Helper()
	got := k.table(table, err)
	rows := integers(got[len(k.keys)])
	k.sameRows(k.input, rows, got)
	return rows
}

func (k keyed) rowsIn(mask *gpu.Column, err error) []int {
	k.Helper()
	got := k.column(mask, err)
	rows := where(len(got.Rows), func(row int) bool { return got.Rows[row] == true })
	k.same(maskOf(k.all.NumRows(), rows), got)
	return rows
}

func sorted(rows []int) []int { return slices.Sorted(slices.Values(rows)) }

func (k keyed) requireRows(want, got []int, about any) {
	k.Helper()
	if !slices.Equal(want, got) {
		at := 0
		for at < min(len(want), len(got)) && want[at] == got[at] {
			at++
		}
		k.Fatalf("%+v on %d rows: want %d rows and got %d; from number %d on, want %v and got %v", about, k.all.NumRows(),
			len(want), len(got), at, want[at:min(at+5, len(want))], got[at:min(at+5, len(got))])
	}
}

var (
	everyKeep         = []types.Keep{types.KeepAny, types.KeepFirst, types.KeepLast, types.KeepNone}
	everyNullEquality = []types.NullEquality{types.NullsEqual, types.NullsUnequal}
)

// checkDistinct runs every keep option, each through one of the four forms.
func (k keyed) checkDistinct(nulls types.NullEquality, nans types.NaNEquality) {
	ctx, s, all := k.ctx(), k.s, k.groups(gputest.Equality{Nulls: nulls, NaNs: nans}, false)
	for _, keep := range everyKeep {
		opts := gpu.DistinctOptions{Keep: keep, Nulls: nulls, NaNs: nans}
		var got []int
		switch k.rng.IntN(4) {
		case 0:
			got = sorted(k.rowsOf(gpu.Distinct(ctx, s, k.all, k.keys, opts)))
		case 1:
			got = k.rowsOf(gpu.StableDistinct(ctx, s, k.all, k.keys, opts))
			require.True(k, slices.IsSorted(got))
		case 2:
			indices := k.column(gpu.DistinctIndices(ctx, s, k.onlyKeys, opts))
			require.Equal(k, int32Type, indices.Type)
			got = sorted(integers(indices))
		default:
			got = k.rowsIn(gpu.DistinctMask(ctx, s, k.onlyKeys, opts))
		}
		if keep != types.KeepAny || !all.oneOfEach(got) {
			k.requireRows(all.kept(keep), got, opts)
		}
	}
	if nans == types.NaNsEqual {
		require.Equal(k, len(all), k.count(gpu.DistinctCount(ctx, s, k.onlyKeys, nulls)))
	}
}

func (k keyed) checkUnique(nulls types.NullEquality) {
	ctx, s, runs := k.ctx(), k.s, k.groups(gputest.Equality{Nulls: nulls}, true)
	for _, keep := range everyKeep {
		k.requireRows(runs.kept(keep), k.rowsOf(gpu.Unique(ctx, s, k.all, k.keys, keep, nulls)), []any{keep, nulls})
		k.requireRows(runs.kept(keep), k.rowsIn(gpu.UniqueMask(ctx, s, k.onlyKeys, keep, nulls)), []any{keep, nulls})
	}
	require.Equal(k, len(runs), k.count(gpu.UniqueCount(ctx, s, k.onlyKeys, nulls)))
}

func (k keyed) checkColumnCounts() {
	v, c := k.input[0], k.all.Column(0)
	for _, nulls := range []types.NullPolicy{types.ExcludeNulls, types.IncludeNulls} {
		for _, nans := range []types.NaNPolicy{types.NaNIsNull, types.NaNIsValid} {
			require.Equal(k, countColumn(v, nulls, nans, true), k.count(gpu.UniqueCountColumn(k.ctx(), k.s, c, nulls, nans)))
			require.Equal(k, countColumn(v, nulls, nans, false), k.count(gpu.DistinctCountColumn(k.ctx(), k.s, c, nulls, nans)))
		}
	}
}

func (k keyShape) distributions() []gputest.Distribution {
	var all []gputest.Distribution
	for d := range gputest.NumDistributions {
		if d != gputest.AllNull || !k.noBitmaps {
			all = append(all, d)
		}
	}
	if testing.Short() {
		return []gputest.Distribution{gputest.Pairs}
	}
	return all
}

func TestDuplicates(t *testing.T) {
	t.Parallel()
	for _, shape := range keyShapes() {
		parallel(t, shape.String(), func(r rig) {
			sizes := r.sizes(len(shape.distributions())-1, 0)
			sizes = append(sizes, gputest.Pick(r.rng, largeSizes[:3]...))
			r.rng.Shuffle(len(sizes), func(i, j int) { sizes[i], sizes[j] = sizes[j], sizes[i] })
			for i, distribution := range shape.distributions() {
				k := r.keyed(shape, distribution, sizes[i])
				for _, nulls := range everyNullEquality {
					k.checkUnique(nulls)
					k.checkDistinct(nulls, types.NaNsEqual)
					k.checkDistinct(nulls, types.NaNsUnequal)
				}
				if len(k.keys) == 1 {
					k.checkColumnCounts()
				}
			}
		})
	}
}

// eachPreset runs test under each set of thresholds. They are global, so the caller
// must not be a parallel test.
func eachPreset(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	before := hashing.Tuning
	defer func() { hashing.Tuning = before }()
	for _, name := range slices.Sorted(maps.Keys(hashing.Presets)) {
		hashing.Tuning = hashing.Presets[name]
		t.Run(name, test)
	}
}

func TestDistinctOnEveryPath(t *testing.T) {
	eachPreset(t, func(t *testing.T) {
		for _, shape := range keyShapes() {
			if !shape.everyPath && (!thorough() || gputest.Type(strings.Fields(shape.columns)[0]).IsChrono()) {
				continue
			}
			parallel(t, shape.String(), func(r rig) {
				for _, distribution := range shape.distributions() {
					n := gputest.Pick(r.rng, slices.Concat(r.sizes(2, 0), largeSizes[:3], []int{9000})...)
					if testing.Short() {
						// racecheck takes a second or so for each partitioned run.
						k, opts := r.keyed(shape, distribution, 1025), gpu.DistinctOptions{Keep: types.KeepLast}
						got := k.rowsIn(gpu.DistinctMask(k.ctx(), k.s, k.onlyKeys, opts))
						k.requireRows(k.groups(gputest.Equality{}, false).kept(opts.Keep), got, opts)
						continue
					}
					if distribution == gputest.Pairs && !strings.Contains(shape.columns, "list") {
						n = gputest.Pick(r.rng, largeSizes[2:]...)
					}
					k := r.keyed(shape, distribution, n)
					k.checkDistinct(types.NullsEqual, types.NaNsEqual)
					k.checkDistinct(gputest.Pick(r.rng, everyNullEquality...), types.NaNsUnequal)
				}
			})
		}
	})
}

func TestHashRows(t *testing.T) {
	t.Parallel()
	for _, columns := range []string{"bool float32 binary", "list<struct<a:float64,d:dictionary<string>>> dictionary<int64>"} {
		parallel(t, columns, func(r rig) {
			const n = 600
			g := gputest.Generator{Rand: r.rng, Distribution: gputest.Pairs, Nulls: 0.2}
			input := g.Table(gputest.Types(strings.Fields(columns)...), n)
			hashes := r.column(gpu.HashRows(r.ctx(), r.s, r.tableOf(input...)))
			require.Equal(r, types.Of(types.Uint64), hashes.Type)
			require.Equal(r, groupRows(input, gputest.Equality{}, false), groupRows([]values{hashes}, gputest.Equality{}, false))

			// The same rows elsewhere, with other keys and fewer bitmaps, hash alike.
			rows := where(n, func(row int) bool { return input[0].Rows[row] != nil })
			for i, v := range input {
				input[i] = v.Take(rows)
			}
			r.layout = gputest.Layout{Rand: r.rng, MessyKeys: true}
			r.same(hashes.Take(rows), r.column(gpu.HashRows(r.ctx(), r.s, r.tableOf(input...))))
		})
	}
}
