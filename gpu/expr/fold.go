package expr

import (
	"math/big"
	"slices"
	"time"

	"warpflight/gpu/types"
)

// Fold returns the value of a call on literals if plain exact arithmetic gives
// it, and otherwise nil. Whatever would round, overflow or fail is left to the
// device, so no option matters here.
func Fold(e Expr) *Literal {
	c, ok := e.(*Call)
	if !ok || len(c.args) == 0 || len(c.args) > 2 {
		return nil
	}
	x, first := c.args[0].(*Literal)
	y, second := c.args[len(c.args)-1].(*Literal)
	if !first || !second || x.null || y.null {
		return nil
	}
	switch name := c.function.Name; name {
	case "cast":
		return x.foldCast(c.typ)
	case "not":
		return Bool(!x.Bool())
	case "add", "subtract", "multiply":
		return foldArithmetic(name, x, y, c.typ)
	default:
		if orders, ok := holdsFor[name]; ok && x.typ.Identical(y.typ) {
			return Bool(slices.Contains(orders, compareLiterals(x, y)))
		}
		return nil
	}
}

// holdsFor lists the results of compareLiterals on which a comparison is true.
var holdsFor = map[string][]int{"equal": {0}, "not_equal": {-1, 1}, "lt": {-1}, "lte": {-1, 0}, "gt": {1}, "gte": {0, 1}}

func (l *Literal) foldCast(to types.DataType) *Literal {
	if l.typ.IsText() && to.IsTimestamp() {
		day, err := time.Parse(time.DateOnly, l.text)
		if err != nil {
			return nil
		}
		l = dateOf(day)
	}
	if converted, ok := l.Convert(to); ok {
		return converted
	}
	return nil
}

const daySeconds = nanosPerDay / int64(time.Second)

func dateOf(midnight time.Time) *Literal {
	return stored(types.Of(types.TimestampDays), big.NewInt(midnight.Unix()/daySeconds))
}

func foldArithmetic(name string, x, y *Literal, result types.DataType) *Literal {
	if x.typ.ID == types.TimestampDays && y.typ.IsMonthInterval() && name != "multiply" {
		// In these bounds every month has the day, and no count can overflow.
		const everyMonthsDays, mostMonths = 28, 1 << 16
		day, months := time.Unix(int64(x.lo)*daySeconds, 0).UTC(), int(int32(y.lo))
		if day.Day() > everyMonthsDays || day.Year() < 0 || day.Year() > 9999 || max(months, -months) > mostMonths {
			return nil
		}
		if name == "subtract" {
			months = -months
		}
		return dateOf(day.AddDate(0, months, 0)).foldCast(result)
	}
	if x.typ.ID == types.TimestampDays && y.typ.IsInteger() {
		if !rangeOf(x.typ).holds(y.Int()) {
			return nil
		}
		y = stored(types.Of(types.DurationDays), y.Int())
	}
	numbers := x.typ.IsExact() && y.typ.IsExact() && result.IsExact()
	times := x.typ.IsChrono() && y.typ.IsChrono() && result.IsChrono() && name != "multiply"
	if !numbers && !times {
		return nil
	}
	v := x.rational()
	switch name {
	case "add":
		v.Add(v, y.rational())
	case "subtract":
		v.Sub(v, y.rational())
	default:
		v.Mul(v, y.rational())
	}
	if v.Quo(v, unitOf(result)); !v.IsInt() || !rangeOf(result).holds(v.Num()) {
		return nil
	}
	return stored(result, v.Num())
}

// Unit is what a stored 1 stands for in an exact number, or in nanoseconds in a
// time. It is 0 for any other type.
func Unit(t types.DataType) float64 {
	if t = ValueType(t); !t.IsExact() && !t.IsChrono() {
		return 0
	}
	if t.Scale == 0 && !t.IsChrono() {
		return 1
	}
	unit, _ := unitOf(t).Float64()
	return unit
}
