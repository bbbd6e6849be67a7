package expr

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"unicode/utf8"

	"warpflight/gpu/types"
)

// Literal is a constant: a scalar, a list of constants or a typed null.
type Literal struct {
	typ      types.DataType
	null     bool
	lo, hi   uint64 // A fixed-width value as stored, sign-extended to 128 bits.
	text     string
	elements []*Literal
}

// Null returns the null of type t. The null of type Empty takes whatever type
// its place in a call needs.
func Null(t types.DataType) *Literal { return &Literal{typ: ValueType(t), null: true} }

// Bool returns a boolean literal.
func Bool(v bool) *Literal {
	l := &Literal{typ: boolean}
	if v {
		l.lo = 1
	}
	return l
}

// Int32 returns an int32 literal.
func Int32(v int32) *Literal { return stored(types.Of(types.Int32), big.NewInt(int64(v))) }

// Int64 returns an int64 literal.
func Int64(v int64) *Literal { return stored(types.Of(types.Int64), big.NewInt(v)) }

// Months returns a year-month interval.
func Months(v int32) *Literal { return stored(types.MonthInterval(), big.NewInt(int64(v))) }

// Float32 returns a float32 literal.
func Float32(v float32) *Literal {
	return &Literal{typ: types.Of(types.Float32), lo: uint64(math.Float32bits(v))}
}

// Float64 returns a float64 literal.
func Float64(v float64) *Literal {
	return &Literal{typ: types.Of(types.Float64), lo: math.Float64bits(v)}
}

// NewInt is NewBigInt for a value that fits int64.
func NewInt(t types.DataType, v int64) (*Literal, error) { return NewBigInt(t, big.NewInt(v)) }

// NewBigInt returns a literal of a type that is stored as an integer: v is an
// integer, the digits of a decimal without its point, or a count of ticks.
func NewBigInt(t types.DataType, v *big.Int) (*Literal, error) {
	if !t.IsExact() && !t.IsChrono() && !t.IsMonthInterval() {
		return nil, fmt.Errorf("literal: %w: %s is not stored as an integer", types.ErrInvalidType, t)
	}
	if err := checkDecimal(t); err != nil {
		return nil, fmt.Errorf("literal: %w", err)
	}
	if !rangeOf(t).holds(v) {
		return nil, fmt.Errorf("literal: %w: %s does not fit %s", types.ErrOverflow, v, t)
	}
	return stored(t, v), nil
}

// NewString returns a string literal, which must be valid UTF-8.
func NewString(v string) (*Literal, error) {
	if !utf8.ValidString(v) {
		return nil, fmt.Errorf("literal: %w: a string is not valid UTF-8", types.ErrInvalidArgument)
	}
	return &Literal{typ: types.Of(types.String), text: v}, nil
}

// Binary returns a binary literal.
func Binary(v []byte) *Literal { return &Literal{typ: types.Binary(), text: string(v)} }

// NewList returns a list literal. Each element is null or of the element type.
func NewList(element types.DataType, elements []*Literal) (*Literal, error) {
	l := &Literal{typ: listOf(element), elements: make([]*Literal, len(elements))}
	for i, e := range elements {
		switch {
		case e.null:
			e = Null(element)
		case !sameType(e.typ, element):
			return nil, fmt.Errorf("list literal: %w: element %d is %s, not %s", types.ErrTypeMismatch, i, e.typ, element)
		}
		l.elements[i] = e
	}
	return l, nil
}

func listOf(element types.DataType) types.DataType {
	return types.ListOf(types.Item(element))
}

func stored(t types.DataType, v *big.Int) *Literal {
	word := new(big.Int).SetUint64(math.MaxUint64)
	high := new(big.Int).Rsh(v, 64)
	return &Literal{typ: t, lo: new(big.Int).And(v, word).Uint64(), hi: high.And(high, word).Uint64()}
}

// Type is the literal's type.
func (l *Literal) Type() types.DataType { return l.typ }

// Nullable is the same as IsNull.
func (l *Literal) Nullable() bool { return l.null }

// IsNull reports whether the literal is null. Its value then reads as zero.
func (l *Literal) IsNull() bool { return l.null }

// Bool is the value of a boolean.
func (l *Literal) Bool() bool { return l.lo != 0 }

// Int is the value of a type that is stored as an integer; see NewBigInt.
func (l *Literal) Int() *big.Int {
	v := big.NewInt(int64(l.hi))
	return v.Lsh(v, 64).Add(v, new(big.Int).SetUint64(l.lo))
}

// Float is the value of a float32 or float64.
func (l *Literal) Float() float64 {
	if l.typ.ID == types.Float32 {
		return float64(math.Float32frombits(uint32(l.lo)))
	}
	return math.Float64frombits(l.lo)
}

// Text is the bytes of a string or binary value.
func (l *Literal) Text() string { return l.text }

// Elements returns the elements of a list. Do not modify it.
func (l *Literal) Elements() []*Literal { return l.elements }

// Words is a fixed-width value as two little-endian words.
func (l *Literal) Words() (lo, hi uint64) { return l.lo, l.hi }

// AppendTo appends a fixed-width or string value as a column stores it.
func (l *Literal) AppendTo(dst []byte) []byte {
	if l.typ.ID == types.String {
		return append(dst, l.text...)
	}
	end := len(dst) + l.typ.Width()
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, l.lo), l.hi)[:end]
}
