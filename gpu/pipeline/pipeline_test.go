package pipeline_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
)

func (b *bench) string(text string) expr.Expr { return b.must(expr.NewString(text)) }

// query keeps the rows with y != 0 and share < percent. Its filter and its
// outputs would both fail on the rows with y = 0.
func (b *bench) query(percent int32) pipeline.Pipeline {
	small := func(limit int64) func() any { return func() any { return rat(b.rng.Int64N(limit)) } }
	x, y := b.fill(types.Of(types.Int64), small(1000)), b.fill(types.Of(types.Int16), small(9))
	share, name := b.fill(types.Of(types.Int8), small(100)), b.random("dictionary<string>")
	ratio := b.call("divide", x, y)
	return pipeline.Pipeline{
		Filter: b.call("and", b.call("is_not_false", b.call("gte", ratio, expr.Int32(0))),
			b.call("and", b.call("not_equal", y, expr.Int32(0)), b.call("lt", share, expr.Int32(percent)))),
		Outputs: []expr.Expr{
			name, ratio, b.call("add", ratio, ratio), b.random("string"), ratio, b.string("constant"),
			b.call("case", b.must(expr.NewIn(name, []expr.Expr{b.string("a"), b.string("")})), b.string("short"),
				b.call("gt", ratio, expr.Int32(99)), b.cast(ratio, "string", expr.CastError), name),
		},
	}
}

func TestFusedAgreesWithOracleAndUnfused(t *testing.T) {
	for _, rows := range []int{0, 1, 31, 32, 33, 127, 128, 129, 257, 1025, 20000} {
		t.Run(fmt.Sprint(rows), func(t *testing.T) {
			b := newBench(t, rows)
			for _, percent := range []int32{0, 3, 100} {
				b.inputs = nil
				b.checkFusion(b.query(percent))
			}
		})
	}
}

func (b *bench) checkFusion(p pipeline.Pipeline) {
	input := b.upload(b.inputs...)
	fused, err := b.run(p, input, b.rows)
	require.NoError(b, err)
	kept := 0
	for r := range b.rows {
		if row := b.row(r); as[bool](evaluate(p.Filter, row)) {
			for i, e := range p.Outputs {
				b.requireValue(e, r, evaluate(e, row), fused[i].Rows[kept])
			}
			kept++
		}
	}
	require.Len(b, fused[0].Rows, kept)

	filter := pipeline.Pipeline{Filter: p.Filter}
	for i, field := range input.Schema().Fields {
		filter.Outputs = append(filter.Outputs, expr.NewColumn(i, field))
	}
	between, count, err := filter.Run(b.Context(), b.s, input, b.rows)
	require.NoError(b, err)
	defer between.Release()
	unfused, err := b.run(pipeline.Pipeline{Outputs: p.Outputs}, between, count)
	require.NoError(b, err)
	for i := range fused {
		gputest.RequireSame(b.T, fused[i], unfused[i])
	}
}

func TestColumnsOfEveryTypePassThrough(t *testing.T) {
	b := newBench(t, 150)
	p := pipeline.Pipeline{Filter: b.random("bool")}
	var kept []int
	for r, v := range b.inputs[0].Rows {
		if as[bool](v) {
			kept = append(kept, r)
		}
	}
	for _, typ := range gputest.AllTypes() {
		p.Outputs = append(p.Outputs, b.add(gputest.Generator{Rand: b.rng, Nulls: 0.1}.Column(typ, b.rows)))
	}
	input := b.upload(b.inputs...)
	got, err := b.run(p, input, b.rows)
	require.NoError(t, err)
	for i, v := range b.inputs[1:] {
		gputest.RequireSame(t, v.Take(kept), got[i])
	}

	p.Filter = expr.Bool(true)
	all, _, err := p.Run(t.Context(), b.s, input, b.rows)
	require.NoError(t, err)
	defer all.Release()
	for i, c := range all.Columns() {
		require.Same(t, input.Column(i+1), c, "a filter that keeps every row copies nothing")
	}
}

func TestNoInputColumns(t *testing.T) {
	b := newBench(t, 0)
	list, err := expr.NewList(types.Of(types.Int32), []*expr.Literal{expr.Int32(7), expr.Null(types.DataType{})})
	require.NoError(t, err)
	p := pipeline.Pipeline{Outputs: []expr.Expr{b.call("add", expr.Int32(1), expr.Int64(2)), b.call("and"), b.string(""), list}}
	want := []any{3, true, "", []any{7, nil}}
	for _, typ := range gputest.AllTypes() {
		p.Outputs, want = append(p.Outputs, expr.Null(typ)), append(want, nil)
	}
	got, err := b.run(p, nil, 3)
	require.NoError(t, err)
	for i, v := range want {
		gputest.RequireSame(t, gputest.Col(p.Outputs[i].Type(), v, v, v), got[i])
	}

	for filter, count := range map[expr.Expr]int{expr.Bool(true): 70, expr.Bool(false): 0, expr.Null(types.DataType{}): 0} {
		output, got, err := pipeline.Pipeline{Filter: filter}.Run(t.Context(), b.s, nil, 70)
		require.NoError(t, err)
		require.Equal(t, count, got)
		output.Release()
	}
}

func TestErrorsNameTheFunction(t *testing.T) {
	b := newBench(t, 3)
	x := b.add(gputest.Col(types.Of(types.Int8), 100, 0, nil))
	flag := b.add(gputest.Col(types.Of(types.Bool8), true, nil, true))
	input := b.upload(b.inputs...)
	whole := b.call("equal", b.call("divide", x, x), expr.Int32(1))

	_, err := b.run(pipeline.Pipeline{Filter: whole}, input, b.rows)
	require.EqualError(t, err, "divide: invalid argument: division by zero")
	_, err = b.run(pipeline.Pipeline{Outputs: []expr.Expr{b.call("subtract", x, x), b.call("abs", b.call("add", x, x))}}, input, b.rows)
	require.EqualError(t, err, "add: overflow: a result does not fit int8")
	_, err = b.run(pipeline.Pipeline{Outputs: []expr.Expr{b.cast(b.string("x"), "date", expr.CastError)}}, nil, 1)
	require.ErrorContains(t, err, "cast from string to date")

	got, err := b.run(pipeline.Pipeline{Filter: b.call("and", whole, flag), Outputs: []expr.Expr{x}}, input, b.rows)
	require.NoError(t, err, "a row that a null condition drops cannot fail")
	require.Equal(t, []any{int64(100)}, got[0].Rows)
}

// TestErrorSurvivesFullMailbox leaves room for the filter's error word, but not for the selection's reply.
func TestErrorSurvivesFullMailbox(t *testing.T) {
	b := newBench(t, 0)
	_, err := b.s.Reply(cuda.MaxReplyWords - 1)
	require.NoError(t, err)
	_, err = b.run(pipeline.Pipeline{Filter: b.cast(b.string("maybe"), "bool", expr.CastError)}, nil, 1)
	require.ErrorIs(t, err, types.ErrInvalidArgument)
}

func TestBadPipelines(t *testing.T) {
	b := newBench(t, 2)
	x := b.random("decimal(20,2)")
	input := b.upload(b.inputs...)
	output := func(e expr.Expr) pipeline.Pipeline { return pipeline.Pipeline{Outputs: []expr.Expr{e}} }
	for _, c := range []struct {
		p    pipeline.Pipeline
		rows int
		kind error
	}{
		{output(x), 3, types.ErrSizeMismatch},
		{output(nil), 2, types.ErrInvalidArgument},
		{pipeline.Pipeline{Filter: x}, 2, types.ErrInvalidType},
		{output(expr.NewColumn(1, types.Field{})), 2, types.ErrOutOfRange},
		{output(expr.NewColumn(0, types.Field{Type: typeNamed("decimal(9,2)")})), 2, types.ErrTypeMismatch},
		{output(b.call("is_null", b.call("dictionary_encode", x))), 2, types.ErrUnsupported},
	} {
		_, err := b.run(c.p, input, c.rows)
		require.ErrorIs(t, err, c.kind)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err := output(x).Run(ctx, b.s, input, 2)
	require.ErrorIs(t, err, context.Canceled)
	_, err = pipeline.Constants(b.s, types.Of(types.Int64), []*expr.Literal{expr.Int32(1)})
	require.ErrorIs(t, err, types.ErrTypeMismatch)
}

func TestAllocationFailure(t *testing.T) {
	b := &bench{T: t, s: cudatest.Stream(t), rng: gputest.Rand(t), rows: 100}
	p := b.query(50)
	input := b.upload(b.inputs...)
	cudatest.FailEachAllocation(t, b.s, func(s *cuda.Stream) error {
		output, _, err := p.Run(t.Context(), s, input, b.rows)
		output.Release()
		return err
	})
}

func TestColumnsWithoutNulls(t *testing.T) {
	b := newBench(t, 2)
	values := gputest.Col(types.Of(types.Int32), 1, 2)
	x := b.add(values)
	input, err := column.NewTable(gputest.Upload(t, b.s, values).Retain())
	require.NoError(t, err)
	defer input.Release()
	p := pipeline.Pipeline{Outputs: []expr.Expr{b.call("negate", x), b.call("nullif", x, expr.Int32(2))}}
	output, _, err := p.Run(t.Context(), b.s, input, 2)
	require.NoError(t, err)
	defer output.Release()
	require.Zero(t, output.Column(0).KnownNullCount())
	gputest.RequireSame(t, gputest.Col(values.Type, -1, -2), gputest.Read(t, b.s, output.Column(0)))
	gputest.RequireSame(t, gputest.Col(values.Type, 1, nil), gputest.Read(t, b.s, output.Column(1)))
}

func TestLargeExpressions(t *testing.T) {
	b := newBench(t, 40)
	x := b.fill(types.Of(types.Int32), func() any { return rat(b.rng.Int64N(220)) })
	deep, branches := x, []expr.When{}
	for range expr.MaxDepth - 1 {
		deep = b.call("coalesce", deep)
	}
	for i := range int32(200) {
		branches = append(branches, expr.When{If: b.call("equal", x, expr.Int32(i)), Then: expr.Int64(int64(-i))})
	}
	b.check(deep, b.must(expr.NewCase(branches, nil)))
}
