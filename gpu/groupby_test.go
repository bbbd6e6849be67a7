package gpu_test

import (
	"fmt"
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
	for _, interpolation := range []string{"LINEAR", "LOWER", "HIGHER", "MIDPOINT", "NEAREST", "DISCRETE", "DISCRETE_DESCENDING"} {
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
