package expr

import (
	"fmt"
	"math"
	"math/big"

	"warpflight/gpu/types"
)

// Frame says which rows of its partition a window call sees from each row. The
// zero Frame is the whole partition.
type Frame struct {
	// Range measures the bounds in values of the order key, and not in rows. The
	// current row then stands for all its peers.
	Range      bool
	Start, End Bound
}

// DefaultFrame is SQL's: from the start of the partition to the row's last peer.
func DefaultFrame() Frame { return Frame{Range: true, End: Bound{Kind: CurrentRow}} }

// BoundKind says where an end of a frame lies.
type BoundKind int

// The kinds of bound.
const (
	Unbounded BoundKind = iota // The partition's edge on that side.
	Preceding
	CurrentRow
	Following
)

// Bound is one end of a frame.
type Bound struct {
	Kind BoundKind
	// Offset is how far Preceding and Following go, and is not negative. Rows take
	// an integer. A range takes a number, a duration for a temporal key, or also a
	// count of days for a date.
	Offset *Literal
}

// HasOffset reports whether the bound is Preceding or Following.
func (b Bound) HasOffset() bool { return b.Kind == Preceding || b.Kind == Following }

// Distance returns the offset in the units that a key of that type is stored
// in, negated for Preceding. For rows the key is any integer type.
func (b Bound) Distance(key types.DataType) (*big.Rat, error) {
	if !b.HasOffset() {
		return new(big.Rat), nil
	}
	key, t := ValueType(key), b.Offset.typ
	var distance *big.Rat
	switch {
	case key.IsDate() && t.IsInteger():
		distance = new(big.Rat).Mul(b.Offset.rational(), big.NewRat(nanosPerDay, tick(key)))
	case key.IsNumber() && t.IsFloatingPoint():
		distance = new(big.Rat).SetFloat64(b.Offset.Float())
		distance.Quo(distance, unitOf(key))
	case key.IsNumber() && t.IsExact(), key.IsChrono() && isDuration(t):
		distance = new(big.Rat).Quo(b.Offset.rational(), unitOf(key))
	default:
		return nil, fmt.Errorf("%w: a frame offset of %s on a key of %s", types.ErrInvalidType, t, key)
	}
	if b.Kind == Preceding {
		distance.Neg(distance)
	}
	return distance, nil
}

func (b Bound) check(isRange bool) error {
	if !b.HasOffset() {
		return nil
	}
	if b.Offset == nil || b.Offset.null {
		return fmt.Errorf("%w: a frame offset is missing or null", types.ErrInvalidArgument)
	}
	t := b.Offset.typ
	var valid bool
	switch {
	case isRange && t.IsMonthInterval():
		return fmt.Errorf("%w: a frame offset in months", types.ErrUnsupported)
	case isRange && t.IsFloatingPoint():
		valid = b.Offset.Float() >= 0 && !math.IsInf(b.Offset.Float(), 1)
	case t.IsInteger(), isRange && (t.IsFixedPoint() || isDuration(t)):
		valid = b.Offset.Int().Sign() >= 0
	default:
		return fmt.Errorf("%w: a frame offset of %s", types.ErrInvalidType, t)
	}
	if !valid {
		return fmt.Errorf("%w: the frame offset %s is negative or not finite", types.ErrInvalidArgument, b.Offset)
	}
	return nil
}

func (f Frame) check() error {
	if err := f.Start.check(f.Range); err != nil {
		return err
	}
	return f.End.check(f.Range)
}

// CheckOrder reports whether the frame can be measured along these order keys.
func (f Frame) CheckOrder(order []SortKey) error {
	for _, b := range []Bound{f.Start, f.End} {
		if !f.Range || !b.HasOffset() {
			continue
		}
		if len(order) != 1 {
			return fmt.Errorf("%w: a range frame with an offset needs one order key, not %d", types.ErrInvalidArgument, len(order))
		}
		if _, err := b.Distance(order[0].Expr.Type()); err != nil {
			return err
		}
	}
	return nil
}

// String prints the frame as in "rows 2::int64 preceding to current".
func (f Frame) String() string {
	unit := "rows"
	if f.Range {
		unit = "range"
	}
	return fmt.Sprintf("%s %s to %s", unit, f.Start, f.End)
}

// String prints the bound.
func (b Bound) String() string {
	switch b.Kind {
	case Preceding:
		return b.Offset.String() + " preceding"
	case Following:
		return b.Offset.String() + " following"
	case CurrentRow:
		return "current"
	default:
		return "unbounded"
	}
}
