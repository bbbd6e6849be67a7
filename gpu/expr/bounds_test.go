package expr_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

func TestWithin(t *testing.T) {
	of := func(t types.DataType) expr.Expr { return expr.NewColumn(0, types.Field{Type: t}) }
	decimal := func(precision, scale int32) expr.Expr { return of(types.Decimal(types.Decimal128, precision, scale)) }
	in := func(low, high int64) expr.Bounds { return expr.Bounds{Low: low, High: high, Known: true} }
	int8s, uint8s, unknown := of(types.Of(types.Int8)), of(types.Of(types.Uint8)), expr.Bounds{}
	for _, c := range []struct {
		name       string
		x, y       expr.Expr
		a, b, want expr.Bounds
	}{
		{"subtract", decimal(20, 0), decimal(15, 2), in(1, 1), in(0, 10), in(90, 100)},
		{"multiply", decimal(38, 4), decimal(23, 2), in(-5, 3), in(-2, 7), in(-35, 21)},
		{"multiply", decimal(38, 4), decimal(23, 2), in(0, 1<<32), in(0, 1<<31), unknown},
		{"multiply", decimal(38, 4), decimal(38, 4), in(1, 1), in(1, 1), unknown}, // It is rounded.
		{"add", decimal(38, 10), decimal(38, 0), in(1, 1), in(1, 1), unknown},     // Likewise.
		{"add", decimal(30, 0), decimal(30, 0), in(0, math.MaxInt64), in(0, 1), unknown},
		{"add", int8s, int8s, in(0, 100), in(-3, 27), in(-3, 127)},
		{"add", int8s, int8s, in(0, 100), in(-3, 28), unknown},
		{"add", int8s, int8s, in(0, 1), unknown, unknown},
		{"subtract", uint8s, uint8s, in(1, 5), in(0, 2), unknown},
		{"divide", int8s, int8s, in(1, 1), in(1, 1), unknown},
	} {
		e, err := expr.NewCall(c.name, []expr.Expr{c.x, c.y})
		require.NoError(t, err)
		call, _ := e.(*expr.Call)
		code, got := call.Within([]expr.Bounds{c.a, c.b})
		require.Equal(t, c.want, got, "%+v", c)
		if !got.Known {
			require.Equal(t, call.Code(), code)
			continue
		}
		require.False(t, code.Raises)
		other, _ := call.Within([]expr.Bounds{in(1, 1), in(0, 0)})
		require.Equal(t, code, other, "the code depends on the bounds")
	}
}
