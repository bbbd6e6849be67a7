package pipeline_test

import (
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
)

// roundedBy rounds to an integer by choosing between the two neighbours.
func roundedBy(mode string, v *big.Rat) *big.Int {
	low := floor(v)
	side := new(big.Rat).Sub(v, new(big.Rat).SetInt(low)).Cmp(big.NewRat(1, 2))
	positive, odd := v.Sign() > 0, low.Bit(0) == 1
	up, directed := map[string]bool{"CEILING": true, "FLOOR": false, "TRUNCATE": !positive, "AWAY_FROM_ZERO": positive}[mode]
	if !directed {
		up = side > 0 || side == 0 && map[string]bool{
			"TIE_UP": true, "TIE_TO_EVEN": odd, "TIE_TO_ODD": !odd, "TIE_AWAY_FROM_ZERO": positive, "TIE_TOWARDS_ZERO": !positive,
		}[mode]
	}
	if up && !v.IsInt() {
		low.Add(low, big.NewInt(1))
	}
	return low
}

func TestRounding(t *testing.T) {
	b := newBench(t, 500)
	decimal := typeNamed("decimal(30,4)")
	decimals := draw(b, decimal, func() decimal128.Num { return decimal128.FromBigInt(b.stored(decimal)) })
	integers, places := b.integers("int16", -300, 300), b.integers("int8", -3, 6)
	// Eighths scale exactly, so their ties are real.
	floats := draw(b, typeNamed("float64"), func() float64 { return float64(b.rng.IntN(8000)-4000) / 8 })
	round, err := expr.Lookup("round")
	b.must(nil, err)
	var claims []claim
	for _, mode := range round.Options[0].Values {
		to := func(v *big.Rat, i int) *big.Rat {
			step := ten(-int32(places.at[i]))
			return step.Mul(step, new(big.Rat).SetInt(roundedBy(mode, v.Quo(v, step))))
		}
		claims = append(claims,
			claim{b.call("round rounding="+mode, decimals.Expr, places.Expr), func(i int) any {
				return toColumn(decimal, to(scaled(decimals.at[i].BigInt(), decimal), i))
			}},
			claim{b.call("round rounding="+mode, integers.Expr, places.Expr), func(i int) any { return to(rat(integers.at[i]), i).Num().Int64() }},
			claim{b.call("round rounding="+mode, floats.Expr, places.Expr), func(i int) any {
				v, _ := to(new(big.Rat).SetFloat64(floats.at[i]), i).Float64()
				return v
			}},
		)
	}
	b.expect(append(claims,
		claim{b.call("floor", decimals.Expr), func(i int) any { return decimal128.FromBigInt(floor(scaled(decimals.at[i].BigInt(), decimal))) }},
		claim{b.call("trunc", expr.Float64(0.29), expr.Int32(2)), func(int) any { return 0.29 }},
		claim{b.call("round", expr.Float64(1e300), expr.Int64(math.MinInt64)), func(int) any { return 0.0 }},
		claim{b.call("round", integers.Expr, expr.Int64(math.MinInt64)), func(int) any { return 0 }},
	)...)
}

func TestMathematics(t *testing.T) {
	b := newBench(t, 500)
	x := draw(b, typeNamed("float64"), func() float64 {
		return gputest.Pick(b.rng, 0, 1, -1, math.Inf(1), math.NaN(), b.rng.NormFloat64(), 9*b.rng.Float64())
	})
	base, n := b.integers("int32", -40, 40), b.integers("int8", 0, 70)
	var claims []claim
	for name, f := range map[string]func(float64) float64{
		"sqrt": math.Sqrt, "cbrt": math.Cbrt, "exp": math.Exp, "atan": math.Atan, "ln": math.Log, "log1p": math.Log1p,
		"degrees": func(v float64) float64 { return v * 180 / math.Pi },
	} {
		claims = append(claims, claim{b.call(name, x.Expr), func(i int) any { return f(x.at[i]) }})
	}
	slices.SortFunc(claims, func(p, q claim) int { return strings.Compare(p.e.String(), q.e.String()) })
	power := func(i int) *big.Rat {
		return new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(base.at[i]), big.NewInt(n.at[i]), nil))
	}
	int64Type := typeNamed("int64")
	for _, overflow := range []string{"SILENT", "SATURATE"} {
		claims = append(claims,
			claim{b.call("power overflow="+overflow, base.Expr, n.Expr), func(i int) any { return toColumn(int64Type, fit(power(i), int64Type, truncate, overflow)) }},
			claim{b.call("factorial overflow="+overflow, n.Expr), func(i int) any {
				return toColumn(int64Type, fit(new(big.Rat).SetInt(new(big.Int).MulRange(1, n.at[i])), base.Type(), truncate, overflow))
			}},
		)
	}
	b.expect(append(claims,
		claim{b.call("shift_left", base.Expr, n.Expr), func(i int) any { return int(int32(base.at[i]) << n.at[i]) }},
		claim{b.call("shift_right", base.Expr, n.Expr), func(i int) any { return base.at[i] >> n.at[i] }},
		claim{b.call("shift_right_unsigned", base.Expr, n.Expr), func(i int) any { return int(int32(uint32(base.at[i]) >> n.at[i])) }},
	)...)
}
