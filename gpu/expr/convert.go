package expr

import (
	"cmp"
	"math"
	"math/big"

	"warpflight/gpu/types"
)

// Convert gives the literal another type of its family. It fails unless that
// type holds the value exactly, or is a float, which takes the nearest value.
func (l *Literal) Convert(to types.DataType) (*Literal, bool) {
	from := l.typ
	switch {
	case l.null:
		return Null(to), true
	case sameType(from, to):
		retyped := *l
		retyped.typ = to
		return &retyped, true
	case from.IsSignedInteger() && to.IsSignedInteger(): // Lists have thousands, and big numbers take a microsecond each.
		if spare := 64 - 8*to.Width(); int64(l.lo)<<spare>>spare == int64(l.lo) {
			return &Literal{typ: to, lo: l.lo, hi: l.hi}, true
		}
	case from.ID == types.Float32 && to.ID == types.Float64:
		return Float64(l.Float()), true
	case from.IsExact() && to.ID == types.Float64:
		v, _ := l.rational().Float64()
		return Float64(v), true
	case from.IsExact() && to.ID == types.Float32:
		v, _ := l.rational().Float32()
		return Float32(v), !math.IsInf(float64(v), 0)
	case isDate64(to) && !from.IsDate():
		return nil, false
	case from.IsExact() && to.IsExact(), sameTimeline(from, to):
		v := l.rational()
		if v.Quo(v, unitOf(to)); v.IsInt() && rangeOf(to).holds(v.Num()) {
			return stored(to, v.Num()), true
		}
	}
	return nil, false
}

// rational is the value of an exact number, or a time in nanoseconds.
func (l *Literal) rational() *big.Rat {
	v := new(big.Rat).SetInt(l.Int())
	return v.Mul(v, unitOf(l.typ))
}

// unitOf is what a stored 1 stands for.
func unitOf(t types.DataType) *big.Rat {
	switch {
	case t.IsChrono():
		return big.NewRat(tick(t), 1)
	case t.Scale < 0:
		return new(big.Rat).SetInt(PowerOfTen(-t.Scale))
	default:
		return new(big.Rat).SetFrac(big.NewInt(1), PowerOfTen(t.Scale))
	}
}

// PowerOfTen returns a new 10^n, and 1 for a negative n.
func PowerOfTen(n int32) *big.Int {
	if 0 <= n && n <= 18 {
		return big.NewInt(int64(math.Pow10(int(n)))) // A float64 holds these exactly.
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

// compareLiterals orders scalars of one type as the device does, nulls last.
func compareLiterals(a, b *Literal) int {
	switch {
	case a.null || b.null:
		return compareBools(a.null, b.null)
	case a.typ.ID == types.String:
		return cmp.Compare(a.text, b.text)
	case a.typ.IsFloatingPoint():
		x, y := a.Float(), b.Float()
		return cmp.Or(compareBools(math.IsNaN(x), math.IsNaN(y)), cmp.Compare(x, y))
	default:
		return cmp.Or(cmp.Compare(int64(a.hi), int64(b.hi)), cmp.Compare(a.lo, b.lo))
	}
}

func compareBools(a, b bool) int { return cmp.Compare(Bool(a).lo, Bool(b).lo) }

// valueRange is the stored integers that a type allows.
type valueRange struct{ low, high *big.Int }

func rangeOf(t types.DataType) valueRange {
	one := big.NewInt(1)
	bits := uint(8 * t.Width())
	low, end := new(big.Int), new(big.Int)
	switch {
	case t.IsFixedPoint():
		end = PowerOfTen(t.Precision)
		low.Sub(one, end)
	case t.TimeOfDay:
		end.SetInt64(nanosPerDay / tick(t))
	case t.IsUnsigned():
		end.Lsh(one, bits)
	default:
		low.Neg(end.Lsh(one, bits-1))
	}
	return valueRange{low, end.Sub(end, one)}
}

func (r valueRange) holds(v *big.Int) bool { return r.low.Cmp(v) <= 0 && v.Cmp(r.high) <= 0 }

// alwaysFits reports whether every value of from lies within the range of to.
// Both are exact numbers, or both are times.
func alwaysFits(from, to types.DataType) bool {
	if from.Identical(to) {
		return true
	}
	source, target := rangeOf(from), rangeOf(to)
	if !from.IsChrono() && from.Scale == to.Scale {
		return target.holds(source.low) && target.holds(source.high)
	}
	ratio := new(big.Rat).Quo(unitOf(from), unitOf(to))
	scaled := func(v *big.Int) *big.Rat { return new(big.Rat).Mul(new(big.Rat).SetInt(v), ratio) }
	return scaled(source.low).Cmp(new(big.Rat).SetInt(target.low)) >= 0 &&
		scaled(source.high).Cmp(new(big.Rat).SetInt(target.high)) <= 0
}
