package expr

import (
	"math/big"
	"slices"
	"strconv"

	"warpflight/gpu/types"
)

// Bounds holds, if Known, every value that is not null of a type that is stored as an integer.
type Bounds struct {
	Low, High int64
	Known     bool
}

// Bounds returns those of an exact number that fits 64 bits. Any hold for a null.
func (l *Literal) Bounds() Bounds {
	if !l.typ.IsExact() || int64(l.hi) != int64(l.lo)>>63 {
		return Bounds{}
	}
	return Bounds{int64(l.lo), int64(l.lo), true}
}

// Within returns the call's code and bounds for arguments within the given bounds. Exact
// arithmetic that is proved to fit 64 bits is done in them, without checks. The code
// depends on that verdict alone, and not on the bounds.
func (c *Call) Within(args []Bounds) (Code, Bounds) {
	if !c.typ.IsExact() {
		return c.code, Bounds{}
	}
	if c.function == caseFunction {
		return c.code, chosenBounds(args)
	}
	for i, b := range args {
		if !b.Known || !c.argType(i).IsExact() {
			return c.code, Bounds{}
		}
	}
	var result term
	switch name := c.function.Name; name {
	case "cast":
		result = c.term(0, args, c.typ.Scale)
	case "add":
		result = c.term(0, args, c.typ.Scale).with("+", (*big.Int).Add, c.term(1, args, c.typ.Scale))
	case "subtract":
		result = c.term(0, args, c.typ.Scale).with("-", (*big.Int).Sub, c.term(1, args, c.typ.Scale))
	case "multiply":
		scale := c.argType(0).Scale
		result = c.term(0, args, scale).with("*", (*big.Int).Mul, c.term(1, args, c.typ.Scale-scale))
	}
	if result.code == "" {
		return c.code, Bounds{}
	}
	low, high := slices.MinFunc(result.ends, (*big.Int).Cmp), slices.MaxFunc(result.ends, (*big.Int).Cmp)
	if r := rangeOf(c.typ); !low.IsInt64() || !high.IsInt64() || !r.holds(low) || !r.holds(high) {
		return c.code, Bounds{}
	}
	narrow := Call{args: c.args}
	narrow.strict("%s(i64(%s))", DeviceType(c.typ), result.code)
	return narrow.code, Bounds{low.Int64(), high.Int64(), true}
}

// chosenBounds returns the bounds of a CASE.
func chosenBounds(args []Bounds) Bounds {
	all := args[len(args)-1]
	for i := 1; i < len(args); i += 2 {
		all = Bounds{min(all.Low, args[i].Low), max(all.High, args[i].High), all.Known && args[i].Known}
	}
	return all
}

// term is a number whose extremes are among its ends. Its code computes it modulo 2^64,
// which is exact for any result that fits. A term that would be rounded has no code.
type term struct {
	code string
	ends []*big.Int
}

// term returns argument i at a scale.
func (c *Call) term(i int, args []Bounds, scale int32) term {
	shift := scale - c.argType(i).Scale
	if shift < 0 || shift > types.Decimal64.MaxPrecision() {
		return term{}
	}
	factor := PowerOfTen(shift)
	low, high := big.NewInt(args[i].Low), big.NewInt(args[i].High)
	return term{"(u64(" + bare(i) + ") * " + strconv.FormatInt(factor.Int64(), 10) + "ull)", []*big.Int{low.Mul(low, factor), high.Mul(high, factor)}}
}

func (t term) with(symbol string, apply func(z, x, y *big.Int) *big.Int, other term) (result term) {
	if t.code == "" || other.code == "" {
		return result
	}
	result.code = t.code + " " + symbol + " " + other.code
	for _, x := range t.ends {
		for _, y := range other.ends {
			result.ends = append(result.ends, apply(new(big.Int), x, y))
		}
	}
	return result
}
