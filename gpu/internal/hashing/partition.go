package hashing

import (
	"math"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/internal/rows"
)

var (
	splitTile, splitThreads   = kernels.Knob("split_tile", 4096), kernels.Knob("split_threads", 512)
	leafCapacity, leafThreads = kernels.Knob("leaf", 2048), kernels.Knob("leaf_threads", 256)
	// The second split takes the bins in this many rounds, which bounds its memory.
	splitRounds = kernels.Knob("rounds", 6)
)

// partitionWords is the widest key that is carried along; a wider one is hashed.
const partitionWords = 2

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

	split := func(entries, out kernels.Term, earlierFanout, fanout, blocks int) error {
		job := kernels.New("SplitKeys", entries, splitTile).With(out, partitionSeed, earlierFanout, fanout, verdicts)
		return kernels.Launch(s, job, kernels.Shape{
			Blocks: blocks, Threads: splitThreads, MinBlocks: kernels.Knob("split_blocks", 2), SharedBytes: splitTile*(key.Bytes()+6) + 8*fanout,
		})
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
		shape := kernels.Shape{
			Blocks: binCount * leavesPerBin, Threads: leafThreads, MinBlocks: kernels.Knob("leaf_blocks", 4), SharedBytes: leafCapacity * (key.Bytes() + 12),
		}
		if err := kernels.Launch(s, job, shape); err != nil {
			return err
		}
	}
	return nil
}
