package gpu_test

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/stretchr/testify/require"

	"warpflight/cuda/cudatest"
	"warpflight/gpu"
	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
)

// groupTunings send a few thousand rows down each path.
var groupTunings = map[string]pipeline.GroupThresholds{
	"default":       pipeline.GroupTuning,
	"shared memory": {Samples: 512, SharedBytes: 48 << 10, Probes: 512, Spread: 3, CachedBytes: math.MaxInt},
	"roomy":         {RoomyBytes: 1 << 20, Samples: 512, SharedBytes: 48 << 10, Probes: 512, Spread: 3, CachedBytes: math.MaxInt},
	"hashed":        {Samples: 128, Probes: 512, RunGroups: math.MaxInt, CachedBytes: math.MaxInt},
	"growing":       {Samples: 32, SharedBytes: 48 << 10, Probes: 1, Spread: 50, CachedBytes: math.MaxInt},
}

// eachGroupTuning changes what all tests share, so its test is not parallel.
func eachGroupTuning(t *testing.T, test func(r rig)) {
	defer func() { pipeline.GroupTuning = groupTunings["default"] }()
	for _, name := range slices.Sorted(maps.Keys(groupTunings)) {
		pipeline.GroupTuning = groupTunings[name]
		t.Run(name, func(t *testing.T) { test(newRig(t)) })
	}
}

func of(name string, columns ...int) measureSpec { return measureSpec{name: name, columns: columns} }

func (m measureSpec) with(option, value string) measureSpec {
	m.options = append(slices.Clone(m.options), expr.Option{Name: option, Values: []string{value}})
	return m
}

func (m measureSpec) once() measureSpec {
	m.distinct = true
	return m
}

func (m measureSpec) when(filter int) measureSpec {
	m.filter = []int{filter}
	return m
}

func references(input []values, columns []int) (refs []expr.Expr) {
	for _, c := range columns {
		refs = append(refs, expr.NewColumn(c, types.Field{Type: input[c].Type, Nullable: true}))
	}
	return refs
}

func (r rig) bind(input []values, specs []measureSpec) (measures []*expr.Aggregate) {
	for _, spec := range specs {
		args := references(input, spec.columns)
		if spec.bins {
			args = append([]expr.Expr{spec.literal}, args...)
		} else if spec.literal != nil {
			args = append(args, spec.literal)
		}
		m, err := expr.NewAggregate(spec.name, args, spec.options...)
		require.NoError(r, err)
		for _, filter := range references(input, spec.filter) {
			m, err = m.WithFilter(filter)
			require.NoError(r, err)
		}
		measures = append(measures, m.WithDistinct(spec.distinct))
	}
	return measures
}

// grouped gives a Grouper the input in so many chunks, each of which is freed before the next.
func (r rig) grouped(input []values, chunks int, keys []expr.Expr, measures []*expr.Aggregate) ([]values, error) {
	return r.groupedWith(pipeline.GroupFacts{}, input, chunks, keys, measures)
}

func (r rig) groupedWith(facts pipeline.GroupFacts, input []values, chunks int, keys []expr.Expr, measures []*expr.Aggregate) (got []values, err error) {
	g, err := gpu.NewGrouperWith(r.s, keys, measures, facts)
	require.NoError(r, err)
	defer g.Release()
	for rows := range slices.Chunk(span(len(input[0].Rows)), len(input[0].Rows)/chunks+1) {
		chunk := make([]values, len(input))
		for i, v := range input {
			chunk[i] = v.Take(rows)
		}
		scope := &cleanupScope{TB: r.T}
		err := g.Add(r.ctx(), pipeline.From(r.layout.Table(scope, r.s, chunk...), len(rows)))
		if scope.end(); err != nil {
			return nil, err
		}
	}
	err = g.Result(r.ctx(), 0, func(t *gpu.Table, _ int) error {
		got = withRows(got, gputest.ReadTable(r.T, r.s, t))
		return nil
	})
	return got, err
}

// withRows appends a piece to a table, which is nil before the first.
func withRows(table, piece []values) []values {
	for i, v := range table {
		piece[i].Rows = append(v.Rows, piece[i].Rows...)
	}
	return piece
}

// cleanupScope runs its cleanups at end, and not when the test does.
type cleanupScope struct {
	testing.TB
	cleanups []func()
}

func (s *cleanupScope) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *cleanupScope) end() {
	for _, f := range slices.Backward(s.cleanups) {
		f()
	}
}

// checkGroups compares a grouping of bare columns with the oracle.
func (r rig) checkGroups(input []values, chunks int, keys []int, specs ...measureSpec) {
	r.Helper()
	measures := r.bind(input, specs)
	got, err := r.grouped(input, chunks, references(input, keys), measures)
	r.requireGroups(input, keys, specs, got, err)
}

func (r rig) requireGroups(input []values, keys []int, specs []measureSpec, got []values, err error) {
	r.Helper()
	groups, measures, want := groupsOf(input, keys), r.bind(input, specs), map[string][]any{}
	for key, rows := range groups {
		want[key] = make([]any, len(specs))
		for i, spec := range specs {
			if want[key][i] = spec.answer(measures[i].Type(), input, spec.countedRows(input, rows)); want[key][i] == (overflowed{}) {
				require.ErrorIs(r, err, gpu.ErrOverflow)
				require.ErrorContains(r, err, "does not fit")
				return
			}
		}
	}
	require.NoError(r, err)
	require.Len(r, got, len(keys)+len(specs))
	require.Len(r, got[0].Rows, len(groups))
	for i, k := range keys {
		require.True(r, got[i].Type.Equal(input[k].Type), got[i].Type)
	}
	for row := range got[0].Rows {
		key := groupKey(got, span(len(keys)), row)
		answers, ok := want[key]
		require.True(r, ok, "group %d is unknown or repeated", row)
		delete(want, key)
		for i, m := range measures {
			value := got[len(keys)+i].Rows[row]
			matches := func(answer any) bool { return nearlyEqual(m.Type(), answer, value) }
			ok := matches(answers[i])
			if m.Name == expr.AnyValue && value != nil {
				ok = slices.ContainsFunc(input[specs[i].columns[0]].Take(specs[i].countedRows(input, groups[key])).Rows, matches)
			}
			if !ok || !got[len(keys)+i].Type.Equal(m.Type()) {
				r.Fatalf("%s of %d rows is %v of %s, want %v", m, len(groups[key]), value, got[len(keys)+i].Type, answers[i])
			}
		}
	}
}

func nearlyEqual(t types.DataType, want, got any) bool {
	if (gputest.Equality{}).Key(t, want) == (gputest.Equality{}).Key(t, got) {
		return true
	}
	if want == nil || got == nil || !t.IsFloatingPoint() {
		return false
	}
	tolerance := map[types.ID]float64{types.Float32: 2e-7, types.Float64: 1e-12}[t.ID]
	return math.Abs(floatOf(t, want)/floatOf(t, got)-1) < tolerance
}

// random returns a column with a tenth of nulls.
func (r rig) random(typ string, n int, value func() any) values {
	return generate(gputest.Type(typ), n, func(int) any {
		if r.rng.IntN(10) == 0 {
			return nil
		}
		return value()
	})
}

// edgy returns a column that is rich in edge values.
func (r rig) edgy(typ string, n int) values {
	return gputest.Generator{Rand: r.rng, Distribution: gputest.Skewed, Nulls: 0.1}.Column(gputest.Type(typ), n)
}

// eighths returns floats whose sums are exact in any order.
func (r rig) eighths(typ string, n int, offset float64) values {
	return r.random(typ, n, func() any { return offset + float64(r.rng.IntN(2001)-1000)/8 })
}

func (r rig) keyColumns(distribution gputest.Distribution, n int, typeNames ...string) []values {
	g := gputest.Generator{Rand: r.rng, Distribution: distribution, Nulls: 0.05, Dense: r.rng.IntN(2) == 0}
	return g.Table(gputest.Types(typeNames...), n)
}

// eachDistribution calls test with numbers of rows and chunks for every distribution of keys.
func (r rig) eachDistribution(test func(d gputest.Distribution, n, chunks int)) {
	if testing.Short() {
		test(gputest.FewKeys, 700, 1)
		test(gputest.Pairs, 200, 2)
		return
	}
	for d := range gputest.NumDistributions {
		test(d, gputest.Pick(r.rng, 33, 700, 2049), gputest.Pick(r.rng, 1, 1, 2, 5))
	}
	test(gputest.FewKeys, 0, 1)
	test(gputest.Pairs, 40, 40)
}

func TestGroupByTotals(t *testing.T) {
	saturated := func(name string, c int) measureSpec { return of(name, c).with("overflow", "SATURATE") }
	specs := []measureSpec{
		of("count"), of("count", 1), saturated("sum", 1), of("sum", 1).with("overflow", "SILENT"), of("avg", 1), of("min", 1), of("max", 1),
		saturated("sum0", 2), saturated("avg", 2), of("max", 2), of("sum", 3), of("avg", 3), of("min", 4), of("any_value", 4),
	}
	eachGroupTuning(t, func(r rig) {
		r.eachDistribution(func(d gputest.Distribution, n, chunks int) {
			input := append(r.keyColumns(d, n, "int64"), r.edgy("int64", n), r.edgy("decimal128(38,2)", n), r.eighths("float32", n, 0), r.edgy("string", n))
			r.checkGroups(input, chunks, []int{0}, specs...)
			r.checkGroups(input, chunks, nil, specs...)
		})
	})
}

func TestGroupByKeys(t *testing.T) {
	keySets := [][]string{{"string", "float64", "dictionary<string>", "int8", "decimal128(38,2)", "bool", "decimal128(15,2)", "null"}, {"int16", "date"}}
	if os.Getenv("WARPFLIGHT_TEST_THOROUGH") != "" {
		for _, typ := range []string{"string", "binary", "float32", "float64", "uint64", "uint8", "bool", "null", "decimal128(38,2)", "dictionary<int32>"} {
			keySets = append(keySets, []string{typ})
		}
		keySets = append(keySets, slices.Repeat([]string{"int16"}, 40), []string{"struct<a:int8,s:string>", "dictionary<string>"})
	}
	eachGroupTuning(t, func(r rig) {
		for _, names := range keySets {
			r.eachDistribution(func(d gputest.Distribution, n, chunks int) {
				r.checkGroups(r.keyColumns(d, n, names...), chunks, span(len(names)), of("count"))
			})
		}
	})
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

func TestGroupByOtherMeasures(t *testing.T) {
	specs := []measureSpec{
		of("variance", 1), of("stddev_pop", 1), of("corr", 1, 2), of("covar_samp", 1, 2), of("std_dev", 2).with("distribution", "POPULATION"),
		of("product", 3).with("overflow", "SATURATE"), of("product", 3).with("overflow", "SILENT"), of("product", 4),
		of("bool_and", 5), of("bool_or", 5), of("min", 6), of("max", 6), of("sum", 7).with("overflow", "SATURATE"), of("max", 7),
		of("count").when(5), of("sum", 3).when(5), of("count", 1, 3),
	}
	eachGroupTuning(t, func(r rig) {
		for _, d := range []gputest.Distribution{gputest.FewKeys, gputest.Pairs, gputest.Runs} {
			const n = 900
			input := append(r.keyColumns(d, n, "int64"),
				r.eighths("float64", n, 1e9), r.random("float32", n, func() any { return gputest.Pick(r.rng, 0.1, 0.1, 0.1, 7.3) }),
				r.random("int32", n, func() any { return gputest.Pick(r.rng, 1, -1, -1, 2, 3, -7, r.rng.IntN(20), 1<<16) }),
				r.random("float64", n, func() any { return gputest.Pick(r.rng, 0.5, -2, 1.25) }),
				r.edgy("bool", n), r.edgy("float64", n), r.edgy("uint64", n))
			r.checkGroups(input, 2, []int{0}, specs...)
		}
	})
}

func TestGroupByDistinct(t *testing.T) {
	specs := []measureSpec{of("count", 1).once(), of("avg", 1).once(), of("approx_count_distinct", 2).when(3)}
	eachGroupTuning(t, func(r rig) {
		r.eachDistribution(func(d gputest.Distribution, n, chunks int) {
			input := append(r.keyColumns(d, n, "int32"), r.edgy("decimal128(15,2)", n), r.edgy("string", n), r.edgy("bool", n))
			r.checkGroups(input, chunks, []int{0}, specs...)
		})
	})
}

func TestGroupByWholeGroups(t *testing.T) {
	r := newRig(t)
	separator, err := expr.NewString("; ")
	require.NoError(t, err)
	specs := []measureSpec{
		of("median", 1), of("median", 1).once(), of("median", 2), of("mode", 1), of("any_value", 0), of("count", 0).once(),
		{name: "string_agg", columns: []int{3}, literal: separator},
		measureSpec{name: "quantile", columns: []int{1}, literal: expr.Int64(3), bins: true, fractions: []float64{0, 1. / 3, 2. / 3}}.with("boundaries", "MINIMUM"),
	}
	for _, interpolation := range []string{"LINEAR", "LOWER", "HIGHER", "MIDPOINT", "NEAREST"} {
		for _, q := range []float64{0.25, 0.9, 7} {
			spec := measureSpec{name: "quantile", columns: []int{2}, literal: expr.Float64(q), fractions: []float64{min(q, 1)}}
			specs = append(specs, spec.with("interpolation", interpolation))
		}
	}
	r.eachDistribution(func(d gputest.Distribution, n, chunks int) {
		n = min(n, 300)
		input := append(r.keyColumns(d, n, "list<int32>"), r.edgy("int64", n), r.eighths("float64", n, 0), r.edgy("string", n))
		r.checkGroups(input, chunks, []int{0}, specs...)
		r.checkGroups(input, chunks, nil, specs[:4]...)
	})
}

func TestGroupByOverflowDependsOnTheTotal(t *testing.T) {
	greatest := decimal128.GetMaxValue(38)
	eachGroupTuning(t, func(r rig) {
		for _, last := range []int{0, 1} {
			const n = 601
			// Half the rows go far beyond the type, and the rest come back to its edge or past it.
			swing := func(typ string, high, low any) values {
				v := generate(gputest.Type(typ), n+1, func(row int) any { return map[bool]any{true: high, false: low}[row <= n/2] })
				v.Rows[n] = gputest.Col(v.Type, last).Rows[0]
				return v
			}
			input := []values{
				generate(int64Type, n+1, func(int) any { return 7 }), swing("int64", math.MaxInt64, -math.MaxInt64),
				swing("decimal128(38,0)", greatest, greatest.Negate()),
			}
			r.checkGroups(input, 3, []int{0}, of("sum", 1), of("sum", 2))
			input[1].Rows[n] = int64(0)
			r.checkGroups(input, 1, []int{0}, of("sum", 1), of("sum", 2))
		}
	})
}

func TestGroupByEdgeCases(t *testing.T) {
	r := newRig(t).clean()
	run := func(input []values, keys []int, specs ...measureSpec) []values {
		table := r.tableOf(input...)
		var measures []*expr.Aggregate
		for _, spec := range specs {
			m, err := gpu.Measure(table, spec.name, spec.columns...)
			require.NoError(t, err)
			measures = append(measures, m)
		}
		got := r.table(gpu.GroupBy(r.ctx(), r.s, table, keys, measures...))
		r.requireGroups(input, keys, specs, got, nil)
		return got
	}
	zeros := run([]values{gputest.Col(float64Type, math.Copysign(0, -1), 2.5, 0.0)}, []int{0}, of("count"))
	require.ElementsMatch(t, []int{2, 1}, integers(zeros[1]))

	extremes := run([]values{gputest.Col(stringType, "u", "u", "w"), gputest.Col(int64Type, 2, 9, 4)}, []int{0}, of("min", 1), of("max", 1))
	u := slices.Index(extremes[0].Rows, any("u"))
	require.Equal(t, []any{int64(2), int64(9)}, []any{extremes[1].Rows[u], extremes[2].Rows[u]})

	nulls := run([]values{gputest.Col(int64Type, nil, nil)}, nil, of("sum", 0), of("count", 0), of("count"))
	require.Equal(t, []any{nil, int64(0), int64(2)}, []any{nulls[0].Rows[0], nulls[1].Rows[0], nulls[2].Rows[0]})

	// The lowest two values of a lone key have slots of their own.
	lowest := gputest.Col(int64Type, math.MinInt64, nil, 0, math.MinInt64+1, math.MinInt64+2, math.MaxInt64, math.MinInt64)
	r.checkGroups([]values{lowest}, 2, []int{0}, of("count"))
}

// Ordered dictionaries sort by the order of their keys, so a grouping must keep it.
func TestGroupByKeepsDictionaryKeys(t *testing.T) {
	r := newRig(t).clean()
	keys := gputest.Col(stringType, "low", "medium", "high")
	d := r.keep(gpu.MakeDictionaryColumn(r.ctx(), r.s, r.upload(keys), r.upload(gputest.Col(int32Type, 2, 0, 2))))
	ordered := d.Type()
	ordered.Ordered = true
	groups, err := gpu.GroupBy(r.ctx(), r.s, r.tableFrom(r.keep(d.WithType(ordered), nil)), []int{0})
	require.NoError(t, err)
	defer groups.Release()
	require.True(t, groups.Column(0).Type().Identical(ordered))
	r.same(keys, gputest.Read(t, r.s, groups.Column(0).Children()[0]))
	require.ElementsMatch(t, []any{"low", "high"}, gputest.Read(t, r.s, groups.Column(0)).Rows)
}

func TestGroupByComputed(t *testing.T) {
	r := newRig(t)
	must := func(e expr.Expr, err error) expr.Expr {
		require.NoError(t, err)
		return e
	}
	input := []values{gputest.Col(int64Type, 0, 5, 0, int64(1e17), 5, nil, int64(1e17))}
	x := references(input, []int{0})[0]
	// The key is a temporary string, and the filter drops the rows on which the argument would fail.
	key, quotient := must(expr.NewCast(x, stringType, expr.CastError)), must(expr.NewCall("divide", []expr.Expr{expr.Int64(100), x}))
	sum, err := expr.NewAggregate("sum", []expr.Expr{quotient})
	require.NoError(t, err)
	filtered, err := sum.WithFilter(must(expr.NewCall("not_equal", []expr.Expr{x, expr.Int64(0)})))
	require.NoError(t, err)
	got, err := r.grouped(input, 1, []expr.Expr{key}, []*expr.Aggregate{filtered})
	require.NoError(t, err)
	var rows []string
	for i := range got[0].Rows {
		rows = append(rows, fmt.Sprint(got[0].Rows[i], "=", got[1].Rows[i]))
	}
	require.ElementsMatch(t, []string{"0=<nil>", "5=40", "1" + strings.Repeat("0", 17) + "=0", "<nil>=<nil>"}, rows)

	_, err = r.grouped(input, 1, nil, []*expr.Aggregate{sum})
	require.ErrorContains(t, err, "division by zero")

	strict, err := sum.WithArgs([]expr.Expr{expr.NewColumn(0, types.Field{Type: int64Type})})
	require.NoError(t, err)
	_, err = r.grouped(input, 1, nil, []*expr.Aggregate{strict})
	require.ErrorIs(t, err, gpu.ErrHasNulls)
}

func TestGroupByFailures(t *testing.T) {
	r := newRig(t)
	const n = 200
	input := append(r.keyColumns(gputest.Pairs, n, "int32"), r.edgy("decimal128(15,2)", n), r.edgy("string", n), r.edgy("bool", n))
	table := r.tableOf(input...)
	_, err := gpu.GroupBy(r.ctx(), r.s, table, []int{4})
	require.ErrorIs(t, err, gpu.ErrOutOfRange)
	_, err = gpu.GroupBy(r.ctx(), r.s, table, nil, nil)
	require.ErrorIs(t, err, gpu.ErrInvalidArgument)
	_, err = gpu.Measure(table, "sum", 2)
	require.ErrorIs(t, err, gpu.ErrInvalidType)
	_, err = gpu.Measure(table, "add", 0, 0)
	require.ErrorIs(t, err, gpu.ErrInvalidArgument)
	_, err = gpu.GroupBy(r.ctx(), r.s, table, nil, r.bind([]values{input[2]}, []measureSpec{of("min", 0)})...)
	require.ErrorIs(t, err, gpu.ErrTypeMismatch)

	defer func() { pipeline.GroupTuning = groupTunings["default"] }()
	pipeline.GroupTuning = groupTunings["growing"]
	whole := append(r.keyColumns(gputest.Pairs, n, "list<int32>"), r.edgy("int64", n))
	for table, measures := range map[*gpu.Table][]*expr.Aggregate{
		table:               r.bind(input, []measureSpec{of("count", 1).once(), of("avg", 1).once(), of("approx_count_distinct", 2).when(3)}),
		r.tableOf(whole...): r.bind(whole, []measureSpec{of("median", 1).once(), of("mode", 1)}),
	} {
		cudatest.FailEachAllocation(t, r.s, func(s *gpu.Stream) error {
			groups, err := gpu.GroupBy(r.ctx(), s, table, []int{0}, measures...)
			groups.Release()
			return err
		})
	}
}
