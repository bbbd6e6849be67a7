package expr_test

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

func text(s string) expr.Expr { return must(expr.NewString(s)) }

func TestRefusedLiterals(t *testing.T) {
	s, date, utc := col(0, "string"), col(0, "date"), col(0, "utc")
	one := expr.Int64(1)
	for _, c := range []struct {
		function string
		args     []expr.Expr
		kind     error
		names    string
	}{
		{"like", []expr.Expr{s, s, text("ab")}, types.ErrInvalidArgument, "escape"},
		{"regexp_like", []expr.Expr{s, s}, types.ErrUnsupported, "not a literal"},
		{"regexp_like", []expr.Expr{s, text("a(?=b)")}, types.ErrUnsupported, "lookaround"},
		{"regexp_like", []expr.Expr{s, text("a"), text("x")}, types.ErrUnsupported, "flags"},
		{"regexp_like", []expr.Expr{s, text("a{1000}b{1000}")}, types.ErrUnsupported, "states"},
		{"regexp_like", []expr.Expr{s, text(strings.Repeat("a", 1<<20))}, types.ErrUnsupported, "bytes"},
		{"regexp_full_match", []expr.Expr{s, text("a)(b")}, types.ErrInvalidArgument, "a)(b"},
		{"regexp_strpos", []expr.Expr{s, text("a{300}")}, types.ErrUnsupported, "states"},
		{"regexp_extract", []expr.Expr{s, text("a"), one}, types.ErrInvalidArgument, "no group 1"},
		{"regexp_replace", []expr.Expr{s, text("(a)"), text("$1")}, types.ErrUnsupported, "$1"},
		{"regexp_replace", []expr.Expr{s, text("a"), text(`x\`)}, types.ErrInvalidArgument, "backslash"},
		{"local_timestamp", []expr.Expr{utc, text("Mars/Olympus")}, types.ErrInvalidArgument, "Mars/Olympus"},
		{"local_timestamp", []expr.Expr{utc, text("Local")}, types.ErrInvalidArgument, "Local"},
		{"local_timestamp", []expr.Expr{utc, text("Europe/./Oslo")}, types.ErrInvalidArgument, "time zone"},
		{"local_timestamp", []expr.Expr{date, text("UTC")}, types.ErrInvalidType, "has none"},
		{"date_part", []expr.Expr{text("year"), col(0, "time")}, types.ErrInvalidType, "YEAR"},
		{"date_part", []expr.Expr{text("era"), date}, types.ErrUnsupported, "ERA"},
		{"date_trunc", []expr.Expr{text("fortnight"), date}, types.ErrUnsupported, "FORTNIGHT"},
		{"strftime", []expr.Expr{date, text("%Y%")}, types.ErrUnsupported, "format"},
		{"strptime_date", []expr.Expr{s, text("%V")}, types.ErrUnsupported, "%V"},
		{"add", []expr.Expr{one, one, one}, types.ErrInvalidType, "add"},
		{"add", []expr.Expr{one, expr.Months(1)}, types.ErrInvalidType, "months"},
		{"lt", []expr.Expr{expr.Int32(1), expr.Months(1)}, types.ErrTypeMismatch, "months"},
	} {
		_, err := expr.NewCall(c.function, c.args)
		require.ErrorIs(t, err, c.kind, "%s%v", c.function, c.names)
		require.ErrorContains(t, err, c.names)
	}
}

// The optimiser moves a predicate freely only if it cannot fail.
func TestUsualCallsCannotFail(t *testing.T) {
	s := col(0, "string")
	for function, args := range map[string][]expr.Expr{
		"substring": {s, expr.Int32(1), expr.Int32(2)},
		"like":      {s, text("%a%b%")},
		"year":      {col(0, "date")},
		"round":     {col(0, "decimal(15,2)"), expr.Int32(1)},
	} {
		require.False(t, expr.CanFail(must(expr.NewCall(function, args))), function)
	}
}

// Any call either is refused, or keeps its entry's promises and resolves again to itself.
func TestRandomCalls(t *testing.T) {
	rng := gputest.Rand(t)
	pool := []expr.Expr{
		col(0, "string"), col(1, "date"), col(2, "oslo"), col(3, "time"), col(4, "uint64"), col(5, "decimal(38,2)"), col(6, "float32"),
		text("day"), text("UTC"), text("(a)%"), text(""), expr.Int64(1), expr.Int64(math.MinInt64), expr.Months(1),
		expr.Null(types.DataType{}), expr.Null(types.DataType{}),
	}
	for _, family := range expr.Families() {
		for _, f := range family.Functions {
			for range 400 {
				args := make([]expr.Expr, 1+rng.IntN(1+rng.IntN(5)))
				for i := range args {
					args[i] = gputest.Pick(rng, pool...)
				}
				var options []expr.Option
				for _, o := range f.Options[:rng.IntN(2)*len(f.Options)] {
					options = append(options, expr.Option{Name: o.Name, Values: []string{gputest.Pick(rng, o.Values...)}})
				}
				e, err := expr.NewCall(f.Name, args, options...)
				if call, ok := e.(*expr.Call); ok && err == nil {
					require.True(t, f.Fallible || !call.Code().Raises, "%s", e)
					again, err := call.WithArgs(call.Args())
					require.NoError(t, err, "%s", e)
					require.True(t, expr.Same(e, again), "%s became %s", e, again)
				}
			}
		}
	}
}
