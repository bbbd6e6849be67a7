package hashing

import (
	"math"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/internal/rows"
)

const (
	// splitTile is how many entries a block sorts by bin, and leafCapacity how many it resolves.
	splitTile, leafCapacity = 4096, 2048
	// The second split takes the bins in this many rounds, which bounds its memory.
	splitRounds = 6
	// partitionWords is the widest key that is carried along; a wider one is hashed.
	partitionWords = 2
)

// partitionShapes returns the launches that split and resolve. They fill a
// multiprocessor with threads unless the key needs more registers than that leaves.
func partitionShapes(key layout.Key) (split, resolve kernels.Shape) {
	split = kernels.Shape{Threads: 1024, MinBlocks: 2, SharedBytes: splitTile * (key.Bytes() + 6)}
	resolve = kernels.Shape{Threads: 512, MinBlocks: 4, SharedBytes: leafCapacity * (key.Bytes() + 12)}
	if !key.IsOneWord() {
		split.Threads, resolve.MinBlocks = 512, 3
	}
	return split, resolve
}

// bins is the memory of a C++ Bins, but for its counts.
type bins struct {
	memory          *cuda.Buffer
	count, capacity int
	keyBytes        int
}

func newBins(s *cuda.Stream, key layout.Key, count, capacity int) (b bins, err error) {
	b = bins{count: count, capacity: capacity, keyBytes: key.Bytes()}
	b.memory, err = s.Alloc(int64(count) * int64(capacity) * int64(b.keyBytes+4))
	return b, err
}

func (b bins) term(counts cuda.Ptr) kernels.Term {
	return kernels.New("Bins").With(b.memory, b.memory.Ptr()+cuda.Ptr(b.count*b.capacity*b.keyBytes), counts, b.capacity)
}

// partition is Earliest for many keys.
func (q search) partition(in subset, keys int) (*cuda.Buffer, error) {
	s, bitmapBytes := q.stream, column.ValidityBytes(q.rows)
	presumed := byte(0)
	if 2*keys > in.count {
		presumed = 0xFF
	}
	earliest, err := rows.Filled(s, bitmapBytes, presumed)
	if err != nil {
		return nil, err
	}
	defer earliest.Release()
	undecided, err := rows.Filled(s, bitmapBytes, 0)
	if err != nil {
		return nil, err
	}
	defer undecided.Release()
	if err := q.splitAndResolve(in, kernels.New("Verdicts").With(q.scan(in.only), earliest, presumed != 0, undecided)); err != nil {
		return nil, err
	}
	rest, err := rows.FromBitmap(s, undecided.Retain(), q.rows, nil, nil)
	if err != nil {
		return nil, err
	}
	defer rest.Release()
	if count, err := rest.Count(); err != nil {
		return nil, err
	} else if count == 0 {
		return earliest.Retain(), nil
	}
	found, err := q.among(rest, false)
	if err != nil {
		return nil, err
	}
	defer found.Release()
	words := int(bitmapBytes / 4)
	if err := kernels.Launch(s, kernels.New("AddBits").With(earliest, found, words), kernels.PerThread(words)); err != nil {
		return nil, err
	}
	return earliest.Retain(), nil
}

func (q search) splitAndResolve(in subset, verdicts kernels.Term) error {
	s, key := q.stream, layout.GroupingKey(q.columns, partitionWords)
	leafCount := kernels.Ceil(in.count, Tuning.LeafRows)
	fanout := int(math.Ceil(math.Sqrt(float64(leafCount))))
	leavesPerBin, binsPerRound := kernels.Ceil(leafCount, fanout), kernels.Ceil(fanout, splitRounds)

	first, err := newBins(s, key, fanout, kernels.Ceil(in.count/fanout*17/16+256, 32)*32)
	if err != nil {
		return err
	}
	defer first.memory.Release()
	leaves, err := newBins(s, key, binsPerRound*leavesPerBin, leafCapacity)
	if err != nil {
		return err
	}
	defer leaves.memory.Release()
	counts, err := rows.Filled(s, int64(4*fanout*(1+leavesPerBin)), 0)
	if err != nil {
		return err
	}
	defer counts.Release()

	splitShape, resolveShape := partitionShapes(key)
	split := func(entries, out kernels.Term, earlierFanout, fanout, blocks int) error {
		job := kernels.New("SplitKeys", entries, splitTile).With(out, partitionSeed, earlierFanout, fanout, verdicts)
		shape := splitShape
		shape.Blocks, shape.SharedBytes = blocks, shape.SharedBytes+8*fanout
		return kernels.Launch(s, job, shape)
	}
	fromRows := kernels.New("RowEntries", key.Term(partitionSeed)).With(q.scan(in.only))
	if err := split(fromRows, first.term(counts.Ptr()), 1, fanout, kernels.Ceil(q.rows, splitTile)); err != nil {
		return err
	}
	tilesPerBin := kernels.Ceil(first.capacity, splitTile)
	for bin := 0; bin < fanout; bin += binsPerRound {
		binCount := min(binsPerRound, fanout-bin)
		out := leaves.term(counts.Ptr() + cuda.Ptr(4*(fanout+bin*leavesPerBin)))
		fromBins := kernels.New("BinEntries", key.WordsType()).With(first.term(counts.Ptr()), bin, tilesPerBin)
		if err := split(fromBins, out, fanout, leavesPerBin, binCount*tilesPerBin); err != nil {
			return err
		}
		job := kernels.New("ResolveLeaves", key.Term(partitionSeed), leafCapacity).
			With(out, counts.Ptr()+cuda.Ptr(4*bin), first.capacity, leavesPerBin, verdicts)
		resolveShape.Blocks = binCount * leavesPerBin
		if err := kernels.Launch(s, job, resolveShape); err != nil {
			return err
		}
	}
	return nil
}
