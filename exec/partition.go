package exec

import (
	"math"
	"slices"

	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
)

const (
	// Rows are dealt to as many parts as leave a part so many bytes of each piece, within bounds.
	pageBytes          = 64 << 10
	minParts, maxParts = 8, 64
)

// partitioning runs an operator that only ever relates rows with equal keys, a few keys at a time.
//
// It deals the rows of each input to queues by the hash of their keys, and gives the operator as
// many of those parts at once as fit. A part that does not fit is dealt again, until its rows all
// have one hash. The rows of a key keep their order.
type partitioning struct {
	*run
	// what names the rows of one key, for an error.
	what string
	// keys has the keys of each input. The first input is the one that work holds. Without keys all rows are one part.
	keys [][]expr.Expr
	// streams says that work may hold far less than it reads, and so is tried on a part of any size.
	streams bool
	work    func(a *attempt, inputs []source) error
	// alike, unless it is nil, is another way to work on a part that cannot be dealt again.
	alike func(a *attempt, inputs []source) error
}

// part is the rows of each input that have some hashes.
type part struct {
	inputs    []queue
	low, high uint64 // of the first input
}

func (p *part) release() {
	for _, q := range p.inputs {
		q.Release()
	}
}

func (p *part) isEmpty() bool {
	return !slices.ContainsFunc(p.inputs, func(q queue) bool { return q.Rows() > 0 })
}

func (p *partitioning) over(inputs ...source) error {
	return p.split(inputs, 0, int(min(max(p.pieceBytes()/pageBytes, minParts), maxParts)), nil)
}

// split deals the inputs to n parts, and works on them all. from, unless it is nil, is the part that they read.
func (p *partitioning) split(inputs []source, depth, n int, from *part) error {
	parts := make([]*part, n)
	for i := range parts {
		parts[i] = &part{low: math.MaxUint64}
		for range inputs {
			parts[i].inputs = append(parts[i].inputs, p.newQueue())
		}
		defer parts[i].release()
	}
	for i, in := range inputs {
		if err := p.pieces(in)(func(c chunk) error { return p.deal(c, i, depth, parts) }); err != nil {
			return err
		}
	}
	if from != nil {
		from.release()
	}
	for parts = slices.DeleteFunc(parts, (*part).isEmpty); len(parts) > 0; parts = parts[n:] {
		for n = 1; n < len(parts) && p.isBatch(heldSize(parts[:n+1])); {
			n++
		}
		if err := p.settle(parts[:n], depth); err != nil {
			return err
		}
	}
	return nil
}

func heldSize(parts []*part) (total size) {
	for _, one := range parts {
		total = total.plus(one.inputs[0].size())
	}
	return total
}

// byHash is gpu.PartitionByHash by computed keys.
func (r *run) byHash(c chunk, keys []expr.Expr, seed, n int) (*column.Table, []gpu.HashPart, error) {
	values, err := r.project(c, nil, keys...)
	if err != nil {
		return nil, nil, err
	}
	defer values.table.Release()
	return gpu.PartitionByHash(r.ctx, r.s, c.table, values.table, seed, n)
}

// deal adds the rows of a chunk of one input to the parts.
func (p *partitioning) deal(c chunk, input, depth int, parts []*part) error {
	if len(p.keys[input]) == 0 {
		return parts[0].inputs[input].push(c)
	}
	dealt, counts, err := p.byHash(c, p.keys[input], depth, len(parts))
	if err != nil {
		return err
	}
	defer dealt.Release()
	done := 0
	for i, count := range counts {
		if count.Rows == 0 {
			continue
		}
		to := parts[i]
		if input == 0 {
			to.low, to.high = min(to.low, count.Low), max(to.high, count.High)
		}
		if err := sink(to.inputs[input].push).emit(dealt.Slice(done, count.Rows)); err != nil {
			return err
		}
		done += count.Rows
	}
	return nil
}

// settle works on some parts, and releases them.
func (p *partitioning) settle(parts []*part, depth int) error {
	inputs := make([]source, len(p.keys))
	for i := range inputs {
		inputs[i] = noRows
		for _, one := range parts {
			inputs[i] = inputs[i].then(one.inputs[i].each)
		}
		inputs[i] = p.pieces(inputs[i])
	}
	for _, one := range parts {
		defer one.release()
	}
	work := func(a *attempt) error { return p.work(a, inputs) }
	held, alike := heldSize(parts), len(parts) == 1 && parts[0].low >= parts[0].high
	if alike && p.alike == nil {
		return p.lastResort(p.what, held, work)
	}
	if isBatch := p.isBatch(held); isBatch || p.streams {
		most := p.room() / 4 * 3
		if isBatch {
			most = anyRoom
		}
		if again, err := p.try(most, work); !again {
			return err
		}
	}
	switch half := len(parts) / 2; {
	case alike:
		return p.lastResort(p.what, held, func(a *attempt) error { return p.alike(a, inputs) })
	case half == 0:
		return p.split(inputs, depth+1, int(min(max(held.weight()/max(1, p.pieceBytes()), minParts), maxParts)), parts[0])
	default:
		if err := p.settle(parts[:half], depth); err != nil {
			return err
		}
		return p.settle(parts[half:], depth)
	}
}
