package window

import (
	"fmt"
	"math"
	"math/big"

	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// The values of WindowBoundKind.
const (
	boundEdge = iota
	boundRows
	boundPeers
	boundValues
)

// bound is a WindowBound.
type bound struct {
	kind      int
	backward  bool
	low, high uint64
}

type frame struct {
	bounds [2]bound
	key    *orderKey // Set for a range with an offset.
}

func (f frame) isWhole() bool { return f.bounds == [2]bound{} }

func (op *Operator) planFrame(given expr.Frame, order []expr.SortKey) (f frame, err error) {
	if err := given.CheckOrder(order); err != nil {
		return f, err
	}
	for i, b := range []expr.Bound{given.Start, given.End} {
		switch {
		case b.Kind == expr.Unbounded, given.Range && len(order) == 0:
		case !given.Range:
			f.bounds[i], err = measure(b, boundRows, types.Of(types.Int64), i == 1)
		case b.HasOffset():
			f.bounds[i], err = measure(b, boundValues, expr.ValueType(order[0].Expr.Type()), i == 1)
			f.key = &orderKey{descending: order[0].Descending, nullsFirst: order[0].NullsFirst}
		default:
			f.bounds[i].kind = boundPeers
		}
		if err != nil {
			return f, err
		}
	}
	if f.key == nil {
		return f, nil
	}
	if order[0].Expr.Type().Ordered {
		return f, fmt.Errorf("%w: a range frame with an offset on an ordered dictionary", types.ErrUnsupported)
	}
	f.key.operand, err = op.plainOperand(order[0].Expr)
	return f, err
}

// measure converts an offset to the units of a key. A fraction of one is rounded towards the inside of the frame.
func measure(b expr.Bound, kind int, key types.DataType, end bool) (bound, error) {
	distance, err := b.Distance(key)
	if err != nil {
		return bound{}, err
	}
	out := bound{kind: kind, backward: distance.Sign() < 0}
	if key.IsFloatingPoint() {
		f, _ := distance.Float64()
		out.low = math.Float64bits(math.Abs(f))
		return out, nil
	}
	size, rest := new(big.Int).QuoRem(new(big.Int).Abs(distance.Num()), distance.Denom(), new(big.Int))
	if rest.Sign() != 0 && out.backward == end {
		size.Add(size, big.NewInt(1))
	}
	switch {
	case kind == boundRows && size.BitLen() > 32:
		out.low = math.MaxUint32
	case size.BitLen() > 128:
		out.low, out.high = math.MaxUint64, math.MaxUint64
	default:
		out.high = new(big.Int).Rsh(size, 64).Uint64()
		out.low = size.And(size, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
	}
	return out, nil
}

// frame returns the C++ WindowFrame.
func (r *run) frame(f frame) (kernels.Term, error) {
	key := kernels.New("WindowKey").With(constant(0), 0, false, false, false, false)
	if f.key != nil {
		sorted, err := r.keep(r.gather(r.order, r.column(f.key.operand)))
		if err != nil {
			return key, err
		}
		t := sorted.Type()
		key = kernels.New("WindowKey").With(inputOf(sorted), t.Width(), !t.IsUnsigned(), t.IsFloatingPoint(), f.key.descending, f.key.nullsFirst)
	}
	peers, err := r.peerGroups(max(f.bounds[0].kind, f.bounds[1].kind) >= boundPeers)
	if err != nil {
		return key, err
	}
	term := kernels.New("WindowFrame").With(r.partitions.Term(), peers.Term(), key)
	for _, b := range f.bounds {
		term = term.With(b.kind, b.backward, b.low, b.high)
	}
	return term, nil
}

// gather returns c at the listed rows, of which a null gives a null.
func (r *run) gather(list, c *column.Column) (*column.Column, error) {
	return rows.GatherOne(r.s, rows.Listed(r.s, list, c.Len(), true), c)
}
