package pipeline

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda/cudatest"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

var (
	number = expr.NewColumn(0, types.Field{Type: types.Of(types.Int32)})
	name   = expr.NewColumn(1, types.Field{Type: types.Of(types.String)})
)

func call(t *testing.T, function string, args ...expr.Expr) expr.Expr {
	t.Helper()
	e, err := expr.NewCall(function, args)
	require.NoError(t, err)
	return e
}

// source is the text that the expressions add to a kernel, which is also its cache key.
func source(t *testing.T, exprs ...expr.Expr) string {
	t.Helper()
	s := cudatest.Stream(t)
	input := []*column.Column{gputest.Upload(t, s, gputest.Col(number.Type(), 1)), gputest.Upload(t, s, gputest.Col(name.Type(), "a"))}
	f := From(nil, 1).withStored(new(side), input...).Project(exprs...)
	p := f.program(s)
	defer p.release()
	for _, n := range f.columns {
		p.value(n)
	}
	term, err := p.term(selectSink)
	require.NoError(t, err)
	return term.Source
}

func TestLiteralsAreNotInTheSource(t *testing.T) {
	with := func(low, high int32, text string, count int) string {
		literal, err := expr.NewString(text)
		require.NoError(t, err)
		options := make([]expr.Expr, count)
		for i := range options {
			options[i], err = expr.NewString(fmt.Sprint(text, i))
			require.NoError(t, err)
		}
		in, err := expr.NewIn(name, options)
		require.NoError(t, err)
		return source(t, call(t, "between", number, expr.Int32(low), expr.Int32(high)), call(t, "equal", name, literal), in)
	}
	require.Equal(t, with(1, 1, "", 1), with(-7, 99, `"; trap(); ${0}`, 20000))
}

func TestEqualBoundsGiveTheSameSourceAsOthers(t *testing.T) {
	with := func(a, b int32) string {
		return source(t, call(t, "lt", number, expr.Int32(a)), call(t, "lt", number, expr.Int32(b)))
	}
	require.Equal(t, with(1, 2), with(1, 1))
}

func TestCommonSubexpressionsAreComputedOnce(t *testing.T) {
	sum := func(n int32) expr.Expr { return call(t, "add", number, expr.Int32(n)) }
	text := source(t, call(t, "multiply", sum(1), sum(1)), sum(1), sum(2))
	require.Equal(t, 2, strings.Count(text, "fn::add"))
	require.Equal(t, 1, strings.Count(text, "fn::read"))
}

func TestSourceGrowsLinearly(t *testing.T) {
	nested := func(depth int) int {
		e := expr.Expr(number)
		for range depth {
			e = call(t, "nullif", e, number) // Its code mentions each argument twice.
		}
		return len(source(t, e))
	}
	require.Less(t, nested(900), 10*nested(100))
}
