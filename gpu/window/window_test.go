package window_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
	"warpflight/gpu/window"
)

var rounds = map[bool]int{false: 1, true: 5}[os.Getenv("WARPFLIGHT_TEST_THOROUGH") == "1"]

// fixture is a table that grows a column at a time, and the keys of its window.
type fixture struct {
	*testing.T
	s         *cuda.Stream
	rng       *rand.Rand
	n         int
	columns   []gputest.Values
	partition []expr.Expr
	order     []expr.SortKey
}

func newFixture(t *testing.T, n int) *fixture {
	return &fixture{T: t, s: cudatest.Stream(t), rng: gputest.Rand(t), n: n}
}

func (f *fixture) add(v gputest.Values) *expr.Column {
	f.columns = append(f.columns, v)
	return expr.NewColumn(len(f.columns)-1, types.Field{Type: v.Type, Nullable: true})
}

// column adds values from next, and a few nulls.
func (f *fixture) column(typ string, next func() any) *expr.Column {
	rows := make([]any, f.n)
	for i := range rows {
		if i > 0 && f.rng.IntN(8) > 0 {
			rows[i] = next()
		}
	}
	return f.add(gputest.Col(gputest.Type(typ), rows...))
}

func (f *fixture) between(typ string, low, high int) *expr.Column {
	return f.column(typ, func() any { return low + f.rng.IntN(high-low+1) })
}

// edgy adds a few values, the type's edge values among them.
func (f *fixture) edgy(typ string, count uint64) *expr.Column {
	g := gputest.Generator{Rand: f.rng, MaxBytes: 20}
	return f.column(typ, func() any { return g.Value(gputest.Type(typ), f.rng.Uint64N(count)) })
}

func (f *fixture) orderBy(keys ...expr.Expr) {
	f.order = nil
	for _, e := range keys {
		f.order = append(f.order, expr.SortKey{Expr: e, Descending: f.rng.IntN(2) == 0, NullsFirst: f.rng.IntN(2) == 0})
	}
}

func (f *fixture) call(name string, frame expr.Frame, args ...expr.Expr) *expr.Window {
	w, err := expr.NewWindow(name, args, frame)
	require.NoError(f, err)
	return w
}

func (f *fixture) over(a *expr.Aggregate, frame expr.Frame) *expr.Window {
	w, err := expr.NewAggregateWindow(a, frame)
	require.NoError(f, err)
	return w
}

// frame returns any frame that moves, with offsets from the given ones.
func (f *fixture) frame(isRange bool, offsets ...*expr.Literal) expr.Frame {
	bound := func() expr.Bound {
		if len(offsets) == 0 {
			return expr.Bound{Kind: gputest.Pick(f.rng, expr.Unbounded, expr.CurrentRow)}
		}
		return expr.Bound{Kind: expr.BoundKind(f.rng.IntN(4)), Offset: gputest.Pick(f.rng, offsets...)}
	}
	if frame := (expr.Frame{Range: isRange, Start: bound(), End: bound()}); frame.Start.Kind != expr.Unbounded || frame.End.Kind != expr.Unbounded {
		return frame
	}
	return f.frame(isRange, offsets...)
}

func (f *fixture) anyFrame() expr.Frame {
	if f.rng.IntN(4) == 0 {
		return f.frame(true)
	}
	return f.frame(false, expr.Int64(0), expr.Int32(1), expr.Int64(5), expr.Int64(21), expr.Int64(math.MaxInt64))
}

// prepare returns a function that runs the calls on a stream.
func (f *fixture) prepare(calls ...*expr.Window) func(*cuda.Stream) (*column.Table, error) {
	op, err := window.New(f.partition, f.order, calls)
	require.NoError(f, err)
	table := gputest.Layout{Rand: f.rng, Sliced: true, Junk: true, MessyKeys: true}.Table(f.T, f.s, f.columns...)
	operands, _, err := pipeline.Pipeline{Outputs: op.Operands()}.Run(f.Context(), f.s, table, f.n)
	require.NoError(f, err)
	f.Cleanup(operands.Release)
	return func(s *cuda.Stream) (*column.Table, error) { return op.Run(f.Context(), s, operands, f.n) }
}

func (f *fixture) results(calls ...*expr.Window) []gputest.Values {
	f.Helper()
	table, err := f.prepare(calls...)(f.s)
	require.NoError(f, err)
	defer table.Release()
	return gputest.ReadTable(f.T, f.s, table)
}

func (f *fixture) check(calls ...*expr.Window) {
	f.Helper()
	o := oracle{columns: f.columns}
	values := func(e expr.Expr) gputest.Values {
		c, _ := e.(*expr.Column)
		return f.columns[c.Index()]
	}
	for _, e := range f.partition {
		o.partition = append(o.partition, gputest.OrderKey{Values: values(e)})
	}
	for _, k := range f.order {
		o.order = append(o.order, gputest.OrderKey{Values: values(k.Expr), Descending: k.Descending, NullsFirst: k.NullsFirst})
	}
	for i, got := range f.results(calls...) {
		want := o.evaluate(calls[i])
		require.True(f, want.Type.Equal(got.Type), "%s is %s", calls[i], got.Type)
		for row, v := range want.Rows {
			x, isFloat := v.(float64)
			y, _ := got.Rows[row].(float64)
			near := isFloat && got.Rows[row] != nil && math.Abs(x-y) <= 1e-9*max(math.Abs(x), 1e-3)
			if e := (gputest.Equality{}); !near && e.Key(want.Type, v) != e.Key(want.Type, got.Rows[row]) {
				f.Fatalf("%s by %v, row %d: want %v, got %v", calls[i], f.order, row, v, got.Rows[row])
			}
		}
	}
}

func text(t *testing.T, v string) *expr.Literal {
	l, err := expr.NewString(v)
	require.NoError(t, err)
	return l
}

func TestRankingsAndChoices(t *testing.T) {
	for _, n := range []int{0, 1, 2, 140 + 10*rounds} {
		f := newFixture(t, n)
		keys := []expr.Expr{f.edgy("float64", 5), f.edgy("dictionary<string>", 3), f.edgy("struct<a:int16,b:string>", 6), f.between("int8", 0, 20)}
		x, word, list := f.between("int64", 0, 1000), f.edgy("string", 50), f.edgy("list<int32>", 50)
		steps, buckets, none := f.between("int64", -3, 3), f.between("int64", 1, 9), expr.Frame{}
		for cut := range len(keys) + 1 {
			f.partition = keys[:cut%3]
			f.orderBy(keys[cut:]...)
			f.check(f.call("row_number", none), f.call("rank", none), f.call("dense_rank", none), f.call("percent_rank", none), f.call("cume_dist", none),
				f.call("ntile", none, expr.Int32(4)), f.call("ntile", none, expr.Int64(1<<40)), f.call("ntile", none, buckets),
				f.call("lag", f.anyFrame(), x), f.call("lead", none, keys[1], expr.Int32(2)), f.call("lag", none, x, steps, buckets),
				f.call("lead", none, word, steps, text(t, "none")), f.call("lag", none, list, expr.Int64(1<<50)), f.call("lead", none, x, expr.Int64(0), expr.Int32(-1)),
				f.call("first_value", f.anyFrame(), word), f.call("last_value", f.anyFrame(), list), f.call("last_value", none, x),
				f.call("nth_value", f.anyFrame(), x, steps), f.call("nth_value", expr.DefaultFrame(), x, expr.Int32(3)))
		}
	}
}

func TestMovingAggregates(t *testing.T) {
	f := newFixture(t, 90)
	halves := []expr.Expr{f.between("int8", 0, 0)}
	key, ints, signs, flags := f.between("int32", 0, 40), f.between("int64", -1<<50, 1<<50), f.between("int64", -1, 1), f.edgy("bool", 2)
	floats := f.column("float64", func() any { return 1e9 + f.rng.Float64() })
	near := f.column("float64", func() any { return gputest.Pick(f.rng, 0.5, 1, -1.5) })
	cents, words := f.between("decimal(12,2)", -1e9, 1e9), f.edgy("string", 30)
	wide := f.column("decimal(38,2)", func() any { return decimal128.New(f.rng.Int64N(1<<30)-1<<29, f.rng.Uint64()) })
	odd, lists := f.edgy("float64", 12), f.edgy("list<int32>", 9)
	for round := range 4 * rounds {
		f.partition = halves[:round%2]
		f.orderBy(key)
		var calls []*expr.Window
		for _, c := range []struct {
			names []string
			args  [][]expr.Expr
		}{
			{[]string{"count"}, [][]expr.Expr{{}, {words}}},
			{[]string{"sum", "avg"}, [][]expr.Expr{{ints}, {floats}, {cents}, {wide}}},
			{[]string{"sum0"}, [][]expr.Expr{{ints}}},
			{[]string{"product"}, [][]expr.Expr{{signs}, {near}}},
			{[]string{"min", "max"}, [][]expr.Expr{{odd}, {cents}, {wide}, {words}}},
			{[]string{"any_value"}, [][]expr.Expr{{lists}}},
			{[]string{"bool_and", "bool_or"}, [][]expr.Expr{{flags}}},
			{[]string{"variance", "stddev_pop"}, [][]expr.Expr{{floats}}},
			{[]string{"covar_samp", "covar_pop", "corr"}, [][]expr.Expr{{floats, near}}},
		} {
			for _, name := range c.names {
				for _, args := range c.args {
					a, err := f.call(name, expr.Frame{}, args...).Aggregate.WithFilter([]expr.Expr{nil, flags}[round/2%2])
					require.NoError(t, err)
					calls = append(calls, f.over(a, f.anyFrame()))
				}
			}
		}
		f.check(calls...)
	}
}

func TestRangeOffsets(t *testing.T) {
	literal := func(typ string, v *big.Int) *expr.Literal {
		l, err := expr.NewBigInt(gputest.Type(typ), v)
		require.NoError(t, err)
		return l
	}
	f := newFixture(t, 50)
	f.partition = []expr.Expr{f.between("int8", 0, 0)}
	x := f.between("int64", 0, 1000)
	numbers := []*expr.Literal{expr.Int64(0), expr.Int32(3), literal("decimal(9,3)", big.NewInt(2625)), expr.Float64(0.5)}
	huge := []*expr.Literal{
		numbers[0], numbers[1], expr.Int64(math.MaxInt64), literal("decimal(38,0)", new(big.Int).Lsh(big.NewInt(1), 121)), expr.Float64(1e300),
	}
	times := []*expr.Literal{literal("duration[s]", big.NewInt(36*3600)), literal("duration[s]", big.NewInt(2*86400)), literal("duration[s]", big.NewInt(1))}
	special := func() any {
		return gputest.Pick[any](f.rng, math.NaN(), math.Inf(1), math.Inf(-1), 0.0, -0.5, 2.5, 3.0, 5.625)
	}
	for _, c := range []struct {
		key     expr.Expr
		offsets []*expr.Literal
	}{
		{f.between("int16", -10, 10), numbers}, {f.between("decimal(9,2)", -400, 400), numbers}, {f.column("float64", special), numbers},
		{f.between("dictionary<int64>", 0, 20), numbers}, {f.edgy("int64", 12), huge}, {f.edgy("uint64", 12), huge}, {f.edgy("decimal(38,2)", 12), huge},
		{f.between("date", -9, 9), times}, {f.between("timestamp[ms]", -3000, 3000), times},
	} {
		for range 3 * rounds {
			f.orderBy(c.key)
			frame := func() expr.Frame { return f.frame(true, c.offsets...) }
			f.check(f.call("count", frame()), f.call("count", frame()), f.call("sum", frame(), x), f.call("first_value", frame(), x))
		}
	}
}

func TestWholePartitions(t *testing.T) {
	f := newFixture(t, 100)
	f.partition = []expr.Expr{f.edgy("string", 7)}
	x, words, all := f.between("int64", 0, 9), f.edgy("string", 30), expr.Frame{}
	f.check(f.call("sum", expr.DefaultFrame(), x))
	f.orderBy(x)
	f.check(f.call("sum", all, x), f.over(f.call("count", all, x).Aggregate.WithDistinct(true), all), f.call("string_agg", all, words))
}

func TestIntegerOffsetsCountDays(t *testing.T) {
	f := newFixture(t, 4)
	f.order = []expr.SortKey{{Expr: f.add(gputest.Col(gputest.Type("date"), 10, 13, 11, 14))}}
	near := expr.Frame{Range: true, Start: expr.Bound{Kind: expr.Preceding, Offset: expr.Int64(2)}, End: expr.Bound{Kind: expr.CurrentRow}}
	gputest.RequireSame(t, gputest.Col(gputest.Type("int64"), 1, 2, 2, 2), f.results(f.call("count", near))[0])

	instants := []expr.SortKey{{Expr: f.between("timestamp[ms]", 0, 9)}}
	require.ErrorIs(t, near.CheckOrder(instants), types.ErrInvalidType)
}

// A value that swamps the others must not outlast the frames that hold it.
func TestFloatsDoNotCancel(t *testing.T) {
	f := newFixture(t, 7)
	x := f.add(gputest.Col(gputest.Type("float64"), 1e300, 1, 2, math.Inf(1), math.NaN(), 3, 4))
	pairs := expr.Frame{Start: expr.Bound{Kind: expr.Preceding, Offset: expr.Int64(1)}, End: expr.Bound{Kind: expr.CurrentRow}}
	want := gputest.Col(x.Type(), 1e300, 1e300, 3, math.Inf(1), math.NaN(), math.NaN(), 7)
	gputest.Equality{}.Require(t, want, f.results(f.call("sum", pairs, x))[0])
}

func TestLongRunningSum(t *testing.T) {
	f := newFixture(t, 20_000*rounds*rounds)
	keys, want := make([]any, f.n), make([]any, f.n)
	for i, k := range f.rng.Perm(f.n) {
		keys[i], want[i] = k, k*(k+1)/2
	}
	x := f.add(gputest.Col(gputest.Type("int64"), keys...))
	f.order = []expr.SortKey{{Expr: x}}
	gputest.RequireSame(t, gputest.Col(x.Type(), want...), f.results(f.call("sum", expr.DefaultFrame(), x))[0])
}

func TestErrors(t *testing.T) {
	f := newFixture(t, 3)
	x := f.add(gputest.Col(gputest.Type("int64"), math.MaxInt64, 1, -5))
	running := expr.Frame{End: expr.Bound{Kind: expr.CurrentRow}}
	_, err := f.prepare(f.call("sum", running, x))(f.s)
	require.ErrorIs(t, err, types.ErrOverflow)
	_, err = f.prepare(f.call("ntile", running, x))(f.s)
	require.ErrorIs(t, err, types.ErrInvalidArgument)
	for option, second := range map[string]int{"SILENT": math.MinInt64, "SATURATE": math.MaxInt64} {
		w, err := expr.NewWindow("sum", []expr.Expr{x}, running, expr.Option{Name: "overflow", Values: []string{option}})
		require.NoError(t, err)
		gputest.RequireSame(t, gputest.Col(x.Type(), math.MaxInt64, second, math.MaxInt64-4), f.results(w)[0])
	}

	for _, w := range []*expr.Window{f.call("median", running, x), f.over(f.call("count", running, x).Aggregate.WithDistinct(true), running)} {
		_, err = window.New(nil, nil, []*expr.Window{w})
		require.ErrorIs(t, err, types.ErrUnsupported)
		require.ErrorContains(t, err, w.Name)
	}
	near := expr.Frame{Range: true, Start: expr.Bound{Kind: expr.Preceding, Offset: expr.Int64(1)}}
	_, err = window.New(nil, nil, []*expr.Window{f.call("count", near)})
	require.ErrorIs(t, err, types.ErrInvalidArgument)
	_, err = window.New(nil, []expr.SortKey{{Expr: text(t, "a")}}, []*expr.Window{f.call("count", near)})
	require.ErrorIs(t, err, types.ErrInvalidType)
	near.Start.Offset = expr.Int64(-1)
	_, err = expr.NewWindow("count", nil, near)
	require.ErrorIs(t, err, types.ErrInvalidArgument)
	_, err = expr.NewCall("rank", nil)
	require.ErrorIs(t, err, types.ErrInvalidArgument)
}

func TestAllocationFailures(t *testing.T) {
	f := newFixture(t, 20)
	x, words := f.between("int64", 0, 9), f.edgy("string", 5)
	f.partition = []expr.Expr{words}
	f.orderBy(x)
	near := expr.Frame{Range: true, Start: expr.Bound{Kind: expr.Preceding, Offset: expr.Int64(1)}}
	run := f.prepare(f.call("rank", near), f.call("lag", near, words, expr.Int64(1), text(t, "")), f.call("min", near, words), f.call("sum", expr.Frame{}, x))
	cudatest.FailEachAllocation(t, f.s, func(s *cuda.Stream) error {
		table, err := run(s)
		table.Release()
		return err
	})
}
