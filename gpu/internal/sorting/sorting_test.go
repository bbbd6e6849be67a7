package sorting_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
	"warpflight/gpu"
	"warpflight/gpu/gputest"
	"warpflight/gpu/internal/sorting"
	"warpflight/gpu/types"
)

var thorough = os.Getenv("WARPFLIGHT_TEST_THOROUGH") == "1"

func tune(t *testing.T, to sorting.Thresholds) {
	old := sorting.Tuning
	sorting.Tuning = to
	t.Cleanup(func() { sorting.Tuning = old })
}

func eachPreset(t *testing.T, test func(t *testing.T, s *cuda.Stream, rng *rand.Rand)) {
	for name, preset := range sorting.Presets {
		t.Run(name, func(t *testing.T) {
			tune(t, preset)
			test(t, cudatest.Stream(t), gputest.Rand(t))
		})
	}
}

// generated returns a column whose row i is f(i).
func generated(typ string, n int, f func(i int) any) gputest.Values {
	rows := make([]any, n)
	for i := range rows {
		rows[i] = f(i)
	}
	return gputest.Col(gputest.Type(typ), rows...)
}

func numbered(n int) gputest.Values { return generated("int64", n, func(i int) any { return i }) }

func randomKeys(rng *rand.Rand, n int) []gpu.SortKey {
	keys := make([]gpu.SortKey, n)
	for i := range keys {
		keys[i] = gpu.SortKey{Column: i, Descending: rng.IntN(2) == 0, NullsFirst: rng.IntN(2) == 0}
	}
	return keys
}

// check compares the first limit rows with the oracle's, and returns the names of the kernels that ran.
func check(t *testing.T, s *cuda.Stream, l gputest.Layout, values []gputest.Values, keys []gpu.SortKey, limit int) (kernels []string) {
	t.Helper()
	var by []gputest.OrderKey
	for _, k := range keys {
		by = append(by, gputest.OrderKey{Values: values[k.Column], Descending: k.Descending, NullsFirst: k.NullsFirst})
	}
	n := len(values[0].Rows)
	want, table := gputest.SortedOrder(by, n)[:min(limit, n)], l.Table(t, s, values...)
	s.StartTrace()
	got, err := gpu.TopN(t.Context(), s, table, keys, limit)
	require.NoError(t, err)
	defer got.Release()
	spans, err := s.StopTrace()
	require.NoError(t, err)
	for i, v := range gputest.ReadTable(t, s, got) {
		gputest.Equality{Exact: !v.Type.IsDictionary() && !v.Type.IsNested()}.Require(t, values[i].Take(want), v)
	}
	for _, span := range spans {
		kernels = append(kernels, strings.TrimPrefix(span.Name, "wf_"))
	}
	return kernels
}

func count(kernels []string, name string) int {
	return len(slices.DeleteFunc(slices.Clone(kernels), func(k string) bool { return k != name }))
}

func TestRandomTables(t *testing.T) {
	all := append(gputest.AllTypes(), gputest.Types("string", "decimal(38,0)", "dictionary<int64>", "list<null>", "int64")...)
	if testing.Short() {
		all = all[len(all)-5:]
	}
	eachPreset(t, func(t *testing.T, s *cuda.Stream, rng *rand.Rand) {
		for i := range map[bool]int{false: 1, true: 20}[thorough] * len(all) {
			columns := []types.DataType{all[i%len(all)], gputest.Pick(rng, all...), gputest.Pick(rng, all...)}[:1+rng.IntN(3)]
			g := gputest.Generator{
				Rand: rng, Distribution: gputest.Distribution(rng.IntN(int(gputest.NumDistributions))),
				Nulls: gputest.Pick(rng, 0, 0, 0.2), Dense: rng.IntN(2) == 0, MaxBytes: gputest.Pick(rng, 5, 40),
			}
			n := gputest.Pick(rng, 0, 1, 2, 65, 300, 300, 700, 700)
			l := gputest.Layout{Rand: rng, Sliced: rng.IntN(2) == 0, Junk: rng.IntN(2) == 0, MessyKeys: true}
			check(t, s, l, append(g.Table(columns, n), numbered(n)), randomKeys(rng, len(columns)), gputest.Pick(rng, n, n, n+1, rng.IntN(20)))
		}
	})
}

// Each case has several tiles, and must take the expected route.
func TestRadixRoutes(t *testing.T) {
	const n = 20_000
	tune(t, sorting.Presets["radix"])
	s, rng := cudatest.Stream(t), gputest.Rand(t)
	hashed := func(distinct uint64) func(int) any {
		return func(int) any { return int64(gputest.Mix(rng.Uint64N(distinct))) }
	}
	small := func(int) any { return rng.IntN(n) - 5000 }
	for _, c := range []struct {
		name                      string
		keys                      []gputest.Values
		payload                   string
		passes, finishes, gathers int
	}{
		{"dense", []gputest.Values{generated("int32", n, small)}, "int64", 2, 0, 0},
		{"narrowed", []gputest.Values{generated("int64", n, small)}, "float32", 2, 0, 0},
		{"keys alone", []gputest.Values{generated("int16", n, small), generated("uint8", n, func(i int) any { return i % 7 })}, "", 2, 0, 0},
		{"random", []gputest.Values{generated("int64", n, hashed(1<<62))}, "int64", 2, 1, 0},
		{"random alone", []gputest.Values{generated("int64", n, hashed(1<<62))}, "", 2, 1, 0},
		{"repeated", []gputest.Values{generated("int64", n, hashed(40))}, "int16", 3, 1, 1},
		{"misleading digits", []gputest.Values{generated("int64", n, func(i int) any {
			return int64(i%256)*0x0040201008000000 | rng.Int64N(1<<20)
		})}, "int64", 2 + 7, 1, 0},
		{"whole floats", []gputest.Values{generated("float64", n, func(int) any { return 256 + rng.IntN(256) })}, "int64", 1, 0, 1},
		{"long common prefix", []gputest.Values{generated("string", n, func(int) any {
			return strings.Repeat("x", 100) + fmt.Sprintf("%04d", rng.IntN(10000))
		})}, "int64", 4, 0, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			values := c.keys
			if c.payload != "" {
				values = append(values, generated(c.payload, n, func(i int) any { return i }))
			}
			ran := check(t, s, gputest.Layout{}, values, randomKeys(rng, len(c.keys)), n)
			require.Equal(t, []int{c.passes, c.finishes, c.gathers}, []int{count(ran, "RadixPass"), count(ran, "RadixFinish"), count(ran, "Gather")})
		})
	}
}

// These keys tie in long runs, round after round.
func TestRefinement(t *testing.T) {
	n := 1500
	if testing.Short() {
		n = 150
	}
	eachPreset(t, func(t *testing.T, s *cuda.Stream, rng *rand.Rand) {
		wide := func(int) any { return int64(gputest.Mix(rng.Uint64N(3))) }
		path := func(int) any {
			if rng.IntN(20) == 0 {
				return nil
			}
			text := ""
			for range 1 + rng.IntN(4) {
				text += strings.Repeat(gputest.Pick(rng, "a", "b"), 19)
			}
			return text + gputest.Pick(rng, "", "\x00", "\x00\x00", "z")
		}
		var many []gputest.Values
		for range 20 {
			many = append(many, generated("bool", n, func(int) any { return rng.IntN(30) == 0 }))
		}
		for _, keys := range [][]gputest.Values{
			{generated("string", n, path), generated("int64", n, wide), generated("string", n, path)},
			{generated("int64", n, wide), generated("int64", n, wide), generated("dictionary<string>", n, path), generated("int64", n, wide)},
			{generated("binary", n, func(int) any { return strings.Repeat("\x00", rng.IntN(200)) })},
			{generated("string", n, func(int) any { return strings.Repeat("a", rng.IntN(200)) + "b" })},
			{generated("decimal(38,0)", n, func(int) any { return decimal128.New(rng.Int64N(3)-1, gputest.Mix(rng.Uint64N(500))) })},
			many,
		} {
			check(t, s, gputest.Layout{}, append(keys, numbered(n)), randomKeys(rng, len(keys)), n)
		}
	})
}

// A merge compares codes of 55 bytes, in which bytes 0 and 1 take two. These keys end on either side of that.
func TestKeysAroundTheSizeOfACode(t *testing.T) {
	const n = 600
	s, rng := cudatest.Stream(t), gputest.Rand(t)
	few := func(int) any { return rng.IntN(3) - 1 }
	for _, shared := range []int{0, 40, 46, 50, 54} {
		text := func(int) any {
			tail := ""
			for range rng.IntN(4) {
				tail += gputest.Pick(rng, "\x00", "\x01", "\x02", "\xfe", "\xff")
			}
			return strings.Repeat("x", shared) + tail
		}
		check(t, s, gputest.Layout{}, []gputest.Values{generated("binary", n, text), generated("int64", n, few), numbered(n)}, randomKeys(rng, 2), n)
	}
	for _, last := range []string{"int32", "int64"} {
		var keys []gputest.Values
		for _, typ := range append(slices.Repeat([]string{"int64"}, 6), last) {
			keys = append(keys, generated(typ, n, few))
		}
		check(t, s, gputest.Layout{}, append(keys, numbered(n)), randomKeys(rng, len(keys)), n)
	}
}

func TestStringColumnsShareLaunches(t *testing.T) {
	s, rng := cudatest.Stream(t), gputest.Rand(t)
	for _, c := range []struct{ rows, columns, measures, copies int }{{300, 5, 1, 1}, {9000, 3, 1, 1}, {300, 9, 2, 2}} {
		var values []gputest.Values
		for range c.columns {
			values = append(values, generated("string", c.rows, func(int) any { return fmt.Sprint(rng.Uint64() >> rng.IntN(64)) }))
		}
		ran := check(t, s, gputest.Layout{}, values, randomKeys(rng, 1), c.rows)
		require.Equal(t, []int{c.measures, c.copies}, []int{count(ran, "MeasureExtents"), count(ran, "CopyShortStrings")})
	}
}

func TestSizesAroundThresholds(t *testing.T) {
	s, rng := cudatest.Stream(t), gputest.Rand(t)
	sizes := map[int]int{512: 1, 513: 2, 8192: 2, 8193: 3}
	if s.Device().Info().Kind == cuda.CPU {
		sizes[8192], sizes[8193] = 5, 6
	}
	if thorough {
		sizes[1<<16+1], sizes[3_000_000] = 0, 0
	}
	for n, launches := range sizes {
		key := generated("int64", n, func(int) any { return int64(gputest.Mix(rng.Uint64N(uint64(n)))) })
		ran := check(t, s, gputest.Layout{}, []gputest.Values{key, numbered(n)}, randomKeys(rng, 1), n)
		require.Equal(t, launches, count(ran, "SortMerge"))
	}
}

func TestTopNSortsFewRows(t *testing.T) {
	const n = 70_000
	s, rng := cudatest.Stream(t), gputest.Rand(t)
	for _, f := range []func(int) any{
		func(int) any { return rng.Int64() }, func(i int) any { return i }, func(i int) any { return -i }, func(int) any { return 7 },
	} {
		ran := check(t, s, gputest.Layout{}, []gputest.Values{generated("int64", n, f), numbered(n)}, []gpu.SortKey{{}}, 10)
		require.Zero(t, count(ran, "RadixPass"))
		require.LessOrEqual(t, count(ran, "SortMerge"), 3)
	}
}

func TestOrderedDictionarySortsByItsKeys(t *testing.T) {
	eachPreset(t, func(t *testing.T, s *cuda.Stream, _ *rand.Rand) {
		v := gputest.Col(gputest.Type("dictionary<string>"), "high", nil, "low", "medium", "low")
		v.Type.Ordered, v.Keys = true, []any{"low", "medium", "high"}
		order, err := gpu.SortedOrder(t.Context(), s, gputest.Layout{}.Table(t, s, v), []gpu.SortKey{{}})
		require.NoError(t, err)
		defer order.Release()
		gputest.RequireSame(t, gputest.Col(types.Of(types.Int32), 2, 4, 3, 0, 1), gputest.Read(t, s, order))
	})
}

func TestErrors(t *testing.T) {
	s := cudatest.Stream(t)
	table := gputest.Layout{}.Table(t, s, numbered(3))
	_, err := gpu.Sort(t.Context(), s, table, []gpu.SortKey{{Column: 1}})
	require.ErrorIs(t, err, gpu.ErrOutOfRange)
	_, err = gpu.TopN(t.Context(), s, table, nil, -1)
	require.ErrorIs(t, err, gpu.ErrInvalidArgument)
	_, err = gpu.Sort(t.Context(), s, table, make([]gpu.SortKey, 257))
	require.ErrorIs(t, err, gpu.ErrUnsupported)
	_, err = gpu.SortedOrder(t.Context(), s, nil, nil)
	require.ErrorIs(t, err, gpu.ErrInvalidArgument)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = gpu.Sort(ctx, s, table, nil)
	require.ErrorIs(t, err, context.Canceled)
}

func TestAllocationFailures(t *testing.T) {
	const n = 200
	eachPreset(t, func(t *testing.T, s *cuda.Stream, rng *rand.Rand) {
		table := gputest.Layout{}.Table(t, s,
			generated("string", n, func(i int) any { return strings.Repeat(fmt.Sprint(i%2), 20) + fmt.Sprint(rng.IntN(50)) }),
			generated("list<int32>", n, func(i int) any { return []any{i % 3} }), numbered(n))
		for _, c := range []struct {
			keys  []gpu.SortKey
			limit int
		}{{[]gpu.SortKey{{}}, n}, {[]gpu.SortKey{{Column: 1}}, 3}, {[]gpu.SortKey{{Column: 2}}, n}} {
			cudatest.FailEachAllocation(t, s, func(s *cuda.Stream) error {
				out, err := gpu.TopN(t.Context(), s, table, c.keys, c.limit)
				out.Release()
				return err
			})
		}
	})
}
