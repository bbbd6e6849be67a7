package gpu_test

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda"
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

// tuned sets the thresholds for the rest of a test, which is therefore not parallel.
func tuned(t *testing.T, tuning pipeline.GroupThresholds) rig {
	t.Cleanup(func() { pipeline.GroupTuning = groupTunings["default"] })
	pipeline.GroupTuning = tuning
	return newRig(t)
}

// checkKnown is checkGroups with facts, which must lead to a kernel of that name.
func (r rig) checkKnown(kernel string, facts pipeline.GroupFacts, input []values, chunks int, keys []int, specs ...measureSpec) {
	r.Helper()
	r.s.StartTrace()
	got, err := r.groupedWith(facts, input, chunks, references(input, keys), r.bind(input, specs))
	r.requireKernel(kernel)
	r.requireGroups(input, keys, specs, got, err)
}

func (r rig) requireKernel(name string) {
	r.Helper()
	spans, err := r.s.StopTrace()
	require.NoError(r, err)
	require.True(r, slices.ContainsFunc(spans, func(s cuda.Span) bool { return strings.Contains(s.Name, name) }), "no %s has run", name)
}
