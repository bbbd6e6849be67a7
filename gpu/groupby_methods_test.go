package gpu_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda/cudatest"
	"warpflight/gpu"
	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
)

func between(low, high int64) pipeline.KeyFacts {
	return pipeline.KeyFacts{Bounds: expr.Bounds{Low: low, High: high, Known: true}, Distinct: high - low + 1}
}

func TestGroupByBoundedKeys(t *testing.T) {
	for name, tuning := range map[string]pipeline.GroupThresholds{
		"copies": pipeline.GroupTuning, "shared": {SharedBytes: 8 << 10, DenseSlots: 1 << 20}, "table": {DenseSlots: 1 << 20},
		"hashed": groupTunings["growing"],
	} {
		t.Run(name, func(t *testing.T) {
			r := tuned(t, tuning)
			const n, low = 3000, math.MinInt64
			input := []values{
				r.random("int64", n, func() any { return low + r.rng.Int64N(3) }), r.random("decimal128(30,0)", n, func() any { return r.rng.IntN(4) - 1 }),
				r.edgy("int64", n), r.edgy("string", n),
			}
			facts := pipeline.GroupFacts{Keys: []pipeline.KeyFacts{between(low, low+2), between(-1, 3)}}
			r.checkKnown("Aggregate", facts, input, 3, []int{0, 1}, of("sum", 2).with("overflow", "SATURATE"), of("max", 3))
			// Narrow columns are read in vectors, and some keys come in runs.
			input = []values{
				r.random("int8", n, func() any { return r.rng.IntN(20) - 9 }), generate(gputest.Type("uint16"), n, func(row int) any { return row / 3 % 20 }),
				r.edgy("int16", n),
			}
			facts.Keys = []pipeline.KeyFacts{between(-9, 19)}
			for key := range 2 {
				r.checkKnown("Aggregate", facts, input, 2, []int{key}, of("sum", 2))
			}
		})
	}
}

func TestGroupByKeysWithTooWideBounds(t *testing.T) {
	r := newRig(t)
	input := []values{r.edgy("int64", 300)}
	r.checkKnown("Aggregate", pipeline.GroupFacts{Keys: []pipeline.KeyFacts{between(math.MinInt64, math.MaxInt64)}}, input, 1, []int{0}, of("count"))
	_, err := gpu.NewGrouperWith(r.s, nil, nil, pipeline.GroupFacts{Keys: make([]pipeline.KeyFacts, 1)})
	require.ErrorIs(t, err, gpu.ErrSizeMismatch)
}

// Counts carry out of their bytes, through full ones beside them, and into slots that have no rows.
func TestGroupByByteCounts(t *testing.T) {
	r := tuned(t, pipeline.GroupThresholds{DenseSlots: 1 << 20})
	var keys []any
	for key, count := range []int{255, 255, 256, 700, 0, 0, 1, 2000, 255, 512} {
		keys = append(keys, slices.Repeat([]any{key}, count)...)
	}
	for range 2 {
		input := []values{gputest.Col(int64Type, keys...)}
		r.checkKnown("AddByteCounts", pipeline.GroupFacts{Keys: []pipeline.KeyFacts{between(0, 9)}}, input, 2, []int{0}, of("count"))
		r.rng.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	}
}

// Runs that a condition drops within a warp are dropped there, and the others when they are whole.
func TestGroupByWantedRuns(t *testing.T) {
	r := tuned(t, groupTunings["shared memory"]).clean()
	const n = 20_000
	for _, c := range []struct{ longest, least, chunks int }{{7, 520, 3}, {7, 0, 1}, {1500, 30_000, 7}} {
		key, left, sums := int64(-50), 0, map[any]int{}
		input := []values{
			generate(int64Type, n, func(int) any {
				if left--; left < 0 {
					key, left = key+1+r.rng.Int64N(3), r.rng.IntN(c.longest)
				}
				return key
			}),
			generate(int64Type, n, func(int) any { return r.rng.IntN(100) }),
		}
		for row, amount := range integers(input[1]) {
			sums[input[0].Rows[row]] += amount
		}
		specs := []measureSpec{of("sum", 1), of("count")}
		measures := r.bind(input, specs)
		wanted, err := expr.NewCall("gt", []expr.Expr{references(input, []int{1})[0], expr.Int64(int64(c.least))})
		require.NoError(t, err)
		facts := pipeline.GroupFacts{Keys: []pipeline.KeyFacts{between(-50, key)}, Wanted: wanted}
		facts.Keys[0].Ascending = true
		r.s.StartTrace()
		got, err := r.groupedWith(facts, input, c.chunks, references(input, []int{0}), measures)
		r.requireKernel("TotalRuns")
		kept := slices.DeleteFunc(span(n), func(row int) bool { return sums[input[0].Rows[row]] <= c.least })
		require.NotEmpty(t, kept)
		r.requireGroups([]values{input[0].Take(kept), input[1].Take(kept)}, []int{0}, specs, got, err)
	}
}

func TestGroupByPartitions(t *testing.T) {
	const n = 15_000
	for name, fill := range map[string]float64{"roomy": 0.3, "overflowing": 1.2} {
		t.Run(name, func(t *testing.T) {
			r := tuned(t, pipeline.GroupThresholds{Samples: 512, Probes: 512, Spread: 3, RunGroups: math.MaxInt, LeafFill: fill})
			many := func() any { return r.rng.Int64N(n) * 977 }
			skewed := func() any {
				return gputest.Pick(r.rng, many(), many(), many(), gputest.Pick[any](r.rng, 5, 5, int64(math.MinInt64), int64(math.MinInt64+1)))
			}
			for _, key := range []func() any{many, skewed} {
				input := []values{r.random("int64", n, key), r.edgy("uint64", n), r.edgy("decimal128(38,2)", n)}
				r.checkKnown("TotalLeaves", pipeline.GroupFacts{}, input, gputest.Pick(r.rng, 1, 3), []int{0},
					of("count"), of("sum", 1).with("overflow", "SATURATE"), of("sum", 2).with("overflow", "SATURATE"))
			}
			// Long strings come in the first chunk or only in a later one.
			for _, from := range []int{0, n / 2} {
				input := []values{generate(stringType, n, func(row int) any {
					return strings.Repeat("x", r.rng.IntN(20)*min(row/(from+1), 1)) + string(rune(0x100+r.rng.IntN(n)))
				})}
				r.checkKnown("TotalLeaves", pipeline.GroupFacts{}, input, 3, []int{0}, of("count"))
				table := r.tableOf(input[0].Take(span(n)[n-2000:]))
				cudatest.FailEachAllocation(t, r.s, func(s *gpu.Stream) error {
					groups, err := gpu.GroupBy(r.ctx(), s, table, []int{0}, r.bind(input, []measureSpec{of("count")})...)
					groups.Release()
					return err
				})
			}
		})
	}
}

// Every kind of measure can be tested before its group is written.
func TestGroupByWantedMeasures(t *testing.T) {
	r := tuned(t, groupTunings["shared memory"]).clean()
	const n = 2000
	input := []values{
		generate(int64Type, n, func(row int) any { return row / 3 }), r.eighths("float64", n, 0),
		r.random("decimal128(30,2)", n, func() any { return r.rng.IntN(1000) }),
	}
	specs := []measureSpec{of("avg", 2), of("min", 1), of("variance", 1)}
	measures := r.bind(input, specs)
	var present []expr.Expr
	for i, m := range measures {
		test, err := expr.NewCall("is_not_null", []expr.Expr{expr.NewColumn(1+i, types.Field{Type: m.Type(), Nullable: true})})
		require.NoError(t, err)
		present = append(present, test)
	}
	wanted, err := expr.And(present...)
	require.NoError(t, err)
	r.s.StartTrace()
	got, err := r.groupedWith(pipeline.GroupFacts{Keys: []pipeline.KeyFacts{{Ascending: true}}, Wanted: wanted}, input, 2, references(input, []int{0}), measures)
	r.requireKernel("TotalRuns")
	kept := slices.DeleteFunc(span(n), func(row int) bool {
		group := span(n)[row/3*3 : min(row/3*3+3, n)]
		return len(specs[0].countedRows(input, group)) < 1 || len(specs[2].countedRows(input, group)) < 2
	})
	r.requireGroups([]values{input[0].Take(kept), input[1].Take(kept), input[2].Take(kept)}, []int{0}, specs, got, err)
}

// Long runs and a few common keys are combined in the warp, in front of shared memory and of the table.
func TestGroupByClusteredKeys(t *testing.T) {
	eachGroupTuning(t, func(r rig) {
		const n = 40_000
		for _, key := range []func(row int) any{
			func(row int) any { return row / 100 },
			func(int) any { return gputest.Pick(r.rng, 5, 5, 5, r.rng.IntN(400)*1000) },
			func(row int) any { return -row / 3 },
		} {
			input := []values{
				generate(int64Type, n, key), r.random("int64", n, func() any { return r.rng.Int64N(1<<48) - 1<<47 }),
				generate(gputest.Type("decimal128(38,0)"), n, func(row int) any { return row }),
			}
			r.checkGroups(input, gputest.Pick(r.rng, 1, 3), []int{0}, of("sum", 1), of("sum", 2))
		}
	})
}

// Keys that ascend are grouped by runs, which go on across chunks, until a chunk breaks the order.
func TestGroupByAscendingKeys(t *testing.T) {
	r := tuned(t, groupTunings["shared memory"])
	const n = 9000
	specs := []measureSpec{of("sum", 1), of("sum", 2)}
	for _, longest := range []int{1, 7, 200, 2 * n} {
		for _, intruder := range []any{"none", nil, int64(math.MinInt64), int64(-3)} {
			key, left := int64(-50), 0
			input := []values{
				generate(int64Type, n, func(int) any {
					if left--; left < 0 {
						key, left = key+1+r.rng.Int64N(30), r.rng.IntN(longest)
					}
					return key
				}),
				r.random("int64", n, func() any { return r.rng.Int64N(5) - 2 }),
				generate(gputest.Type("decimal128(38,0)"), n, func(row int) any { return math.MaxInt64 - row }),
			}
			if intruder != "none" {
				input[0].Rows[n/2+r.rng.IntN(n/2)] = intruder
			}
			r.checkGroups(input, gputest.Pick(r.rng, 1, 2, 7), []int{0}, specs...)
		}
	}
}

// A filter leaves some runs without a row, among them those at the edges of chunks.
func TestGroupByFilteredRuns(t *testing.T) {
	r := tuned(t, groupTunings["shared memory"]).clean()
	const n, chunkRows = 20_000, 4001
	for _, dropped := range []func(row int) bool{func(int) bool { return r.rng.IntN(2) == 0 }, func(row int) bool { return row > 5000 && row < 19_000 }} {
		input := []values{
			generate(int64Type, n, func(row int) any { return row / 3 }), generate(int64Type, n, func(int) any { return r.rng.IntN(100) }),
			generate(gputest.Type("bool"), n, func(row int) any { return !dropped(row) }),
		}
		var chunks []*gpu.Table
		for rows := range slices.Chunk(span(n), chunkRows) {
			chunks = append(chunks, r.tableOf(input[0].Take(rows), input[1].Take(rows), input[2].Take(rows)))
		}
		specs, columns := []measureSpec{of("max", 1)}, references(input, span(3))
		// The key has a literal in it, as that of a packed column has.
		key, err := expr.NewCall("greatest", []expr.Expr{columns[0], expr.Int64(-5)})
		require.NoError(t, err)
		group := func(s *gpu.Stream, chunks []*gpu.Table, out func(*gpu.Table, int) error) error {
			g, err := gpu.NewGrouper(s, []expr.Expr{key}, r.bind(input, specs))
			require.NoError(t, err)
			defer g.Release()
			for _, chunk := range chunks {
				if err := g.Add(r.ctx(), pipeline.From(chunk, chunk.NumRows()).Filter(columns[2])); err != nil {
					return err
				}
			}
			return g.Result(r.ctx(), 0, out)
		}
		var got []values
		r.s.StartTrace()
		err = group(r.s, chunks, func(piece *gpu.Table, _ int) error {
			got = withRows(got, gputest.ReadTable(t, r.s, piece))
			return nil
		})
		r.requireKernel("TotalRuns")
		kept := slices.DeleteFunc(span(n), func(row int) bool { return input[2].Rows[row] == false })
		r.requireGroups([]values{input[0].Take(kept), input[1].Take(kept)}, []int{0}, specs, got, err)
		cudatest.FailEachAllocation(t, r.s, func(s *gpu.Stream) error {
			return group(s, []*gpu.Table{chunks[0], chunks[1], chunks[0]}, func(*gpu.Table, int) error { return nil })
		})
	}
}

// Sums of small values take one word within a chunk, and still carry between chunks.
func TestGroupByBoundedSums(t *testing.T) {
	const n, most = 3000, math.MaxInt64 >> 27
	eachGroupTuning(t, func(r rig) {
		r = r.clean()
		input := []values{
			generate(int64Type, n, func(int) any { return r.rng.IntN(5) }),
			generate(int64Type, n, func(int) any { return gputest.Pick[int64](r.rng, most, most, -most, 1) }),
		}
		// The first row brings its group to the edge of a word.
		input[1].Rows[0] = int64(math.MaxInt64)
		specs := []measureSpec{of("avg", 1)}
		g, err := gpu.NewGrouper(r.s, references(input, []int{0}), r.bind(input, specs))
		require.NoError(r, err)
		defer g.Release()
		for _, rows := range [][]int{{0}, span(n)[1:]} {
			chunk := r.tableOf(input[0].Take(rows), input[1].Take(rows))
			amounts := pipeline.Plain(chunk.Column(1))
			amounts.Bounds = expr.Bounds{Low: -most, High: most, Known: len(rows) > 1}
			require.NoError(r, g.Add(r.ctx(), pipeline.FromPacked([]pipeline.Packed{pipeline.Plain(chunk.Column(0)), amounts}, len(rows))))
		}
		require.NoError(r, g.Result(r.ctx(), 0, func(groups *gpu.Table, _ int) error {
			r.requireGroups(input, []int{0}, specs, gputest.ReadTable(r.T, r.s, groups), nil)
			return nil
		}))
	})
}
