package hashing

import (
	"math"

	"warpflight/cuda"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
)

// The second split takes the bins in this many rounds, which bounds its memory.
const splitRounds = 6

// Splitter sorts entries by hash, twice, into leaves that fit shared memory (split.cuh). The first
// split may take any number of inputs. Set the exported fields first, and release it at the end.
type Splitter struct {
	Stream *cuda.Stream
	// Words is the C++ type of an entry, which has WordBytes and, if Numbered, a position besides.
	Words     string
	WordBytes int
	Numbered  bool
	// A block of Shape sorts Tile entries, and a leaf holds Leaf.
	Shape      kernels.Shape
	Tile, Leaf int
	// Fanout is the number of bins of the first split.
	Fanout int

	inputs []bins
	lossy  *cuda.Buffer
}

// Fanout returns the Fanout that suits so many leaves.
func Fanout(leaves int) int { return int(math.Ceil(math.Sqrt(float64(max(leaves, 1))))) }

// Seed is that of the hashes by which entries are split.
func (p *Splitter) Seed() uint64 { return partitionSeed }

// bins is a C++ Bins.
type bins struct {
	memory, counts  *cuda.Buffer
	count, capacity int
	entries         int
}

func (b bins) release() {
	b.memory.Release()
	b.counts.Release()
}

func (p *Splitter) positionBytes() int {
	if p.Numbered {
		return 4
	}
	return 0
}

// newBins makes so many bins, and zeroes some counts for them.
func (p *Splitter) newBins(count, capacity, counts int) (b bins, err error) {
	b = bins{count: count, capacity: capacity}
	if b.memory, err = p.Stream.Alloc(int64(count) * int64(capacity) * int64(p.WordBytes+p.positionBytes())); err != nil {
		return b, err
	}
	if b.counts, err = rows.Filled(p.Stream, 4*int64(counts), 0); err != nil {
		b.memory.Release()
	}
	return b, err
}

func (p *Splitter) term(b bins, firstCount int) kernels.Term {
	positions := b.memory.Ptr() + cuda.Ptr(b.count*b.capacity*p.WordBytes)
	return kernels.New("Bins").With(b.memory, positions, b.counts.Ptr()+cuda.Ptr(4*firstCount), b.capacity)
}

func (p *Splitter) split(entries, rest, out kernels.Term, lossy *cuda.Buffer, earlierFanout, fanout, blocks int) error {
	shape := p.Shape
	shape.Blocks, shape.SharedBytes = blocks, p.Tile*(p.WordBytes+p.positionBytes()+2)+8*fanout
	return kernels.Launch(p.Stream, kernels.New("SplitKeys", entries, rest, p.Tile).With(out, lossy, partitionSeed, earlierFanout, fanout), shape)
}

// Add runs the first split on C++ entries, of which count are live among so many positions. rest takes what overflows.
func (p *Splitter) Add(entries, rest kernels.Term, positions, count int) (err error) {
	if p.lossy == nil {
		if p.lossy, err = rows.Filled(p.Stream, 4*int64(p.Fanout), 0); err != nil {
			return err
		}
	}
	b, err := p.newBins(p.Fanout, kernels.Ceil(count/p.Fanout*17/16+256, 32)*32, p.Fanout)
	if err != nil {
		return err
	}
	b.entries = count
	p.inputs = append(p.inputs, b)
	return p.split(entries, rest, p.term(b, 0), p.lossy, 1, p.Fanout, kernels.Ceil(positions, p.Tile))
}

// Undo forgets the last Add.
func (p *Splitter) Undo() {
	last := len(p.inputs) - 1
	p.inputs[last].release()
	p.inputs = p.inputs[:last]
}

// Entries returns how many have been added.
func (p *Splitter) Entries() (count int) {
	for _, b := range p.inputs {
		count += b.entries
	}
	return count
}

// Resolve runs the second split, into leaves of about leafEntries, and passes on C++ Leaves, some at a time, that are
// good for the kernels which resolve queues. rest takes what overflows. It may be called again.
func (p *Splitter) Resolve(leafEntries int, rest kernels.Term, resolve func(leaves kernels.Term, count int) error) error {
	const mostFanout = 1 << 12 // It bounds shared memory.
	leavesPerBin := min(kernels.Ceil(kernels.Ceil(max(p.Entries(), 1), leafEntries), p.Fanout), mostFanout)
	binsPerRound := kernels.Ceil(p.Fanout, splitRounds)
	leaves, err := p.newBins(binsPerRound*leavesPerBin, p.Leaf, p.Fanout*leavesPerBin)
	if err != nil {
		return err
	}
	defer leaves.release()
	for bin := 0; bin < p.Fanout; bin += binsPerRound {
		binCount, out := min(binsPerRound, p.Fanout-bin), p.term(leaves, bin*leavesPerBin)
		for _, in := range p.inputs {
			tilesPerBin := kernels.Ceil(in.capacity, p.Tile)
			entries := kernels.New("BinEntries", p.Words, p.Numbered).With(p.term(in, 0), bin, tilesPerBin)
			if err := p.split(entries, rest, out, nil, p.Fanout, leavesPerBin, binCount*tilesPerBin); err != nil {
				return err
			}
		}
		if err := resolve(kernels.New("Leaves").With(out, p.lossy.Ptr()+cuda.Ptr(4*bin), leavesPerBin), binCount*leavesPerBin); err != nil {
			return err
		}
	}
	return nil
}

// Release frees the entries.
func (p *Splitter) Release() {
	for len(p.inputs) > 0 {
		p.Undo()
	}
	p.lossy.Release()
	p.lossy = nil
}
