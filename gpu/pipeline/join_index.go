package pipeline

import (
	"context"
	"math"
	"math/bits"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/internal/sorting"
	"warpflight/gpu/types"
)

const (
	// Codes address bits while those take at most twice the room of slots, and heads
	// while at least one in headsPerRow is used. Small arrays are always worth it.
	bitsPerRow, smallBits   = 512, 1 << 26
	headsPerRow, smallHeads = 32, 1 << 16
	// Heads need no clearing and keep sorted keys in order, so they may be sparser while they take a small part of the device's memory.
	sparseHeadsPerRow, sparseHeadsShare = 256, 24

	slotBytes = 16
	// A table that stays in the cache anyway is made emptier, which shortens searches.
	cachedSlots = 1 << 19

	// Slots for at most so many rows get a bitmap of folded codes for sieves, which stays in the cache.
	mostFolded, foldedPerRow, leastFoldedBits = 1 << 19, 16, 1 << 19
	foldOnePerRow                             = 2

	// shortRun is the most rows of one code that a lane tests by itself.
	shortRun = 64
)

// detail is what an index must tell about the rows of a code, if codes are exact.
type detail int

const (
	whetherAny detail = iota
	oneRow
	everyRow
)

// index finds the build rows that have a code (join_index.cuh).
type index struct {
	coding
	coded    int  // The rows that have a code.
	unique   bool // No two of them have the same.
	whole    bool // Its keys are unfiltered and close together, so most probes are likely to match.
	longRuns bool // More than shortRun of them have the same.

	bits, heads, slots *cuda.Buffer
	capacity           int
	// folded, if there is one, has 2^foldShift bits.
	folded    *cuda.Buffer
	foldShift int
	foldsOne  bool // It holds the widest digit in place of the code.

	runs      *cuda.Buffer
	list      *column.Column
	runLength int // Of every run, if there is no list.
}

// newIndex indexes the rows of keys by its columns.
func newIndex(ctx context.Context, s *cuda.Stream, keys Flow, nullsMatch []bool, need detail) (*index, error) {
	if keys.err != nil {
		return nil, keys.err
	}
	c, err := chooseCoding(s, keys, nullsMatch)
	if err != nil {
		return nil, err
	}
	x := &index{coding: c, unique: true, runLength: 1}
	switch {
	case keys.n == 0 || x.span == 0:
		x.span = 0
	case len(keys.columns) == 0:
		x.coded, x.runLength, x.unique, x.longRuns = keys.n, keys.n, keys.n == 1, keys.n > shortRun
	default:
		if !x.exact {
			need = everyRow
		}
		if err := x.fill(ctx, s, keys, need); err != nil {
			x.release()
			return nil, err
		}
	}
	return x, nil
}

func (x *index) fill(ctx context.Context, s *cuda.Stream, keys Flow, need detail) error {
	codes, written, err := x.codes(s, keys)
	defer written.Release()
	if err != nil {
		return err
	}
	if err := x.allocate(s, keys.n, need); err != nil {
		return err
	}
	tiling, n := rows.Tile(s, keys.n), uint64(keys.n)
	guess := n
	if s.Supposing("join keys repeat") {
		guess = (n + 1) / 2
	}
	var lone digit
	if x.foldsOne {
		lone = x.digits[x.widest()]
	}
	counts, err := ask(s, kernels.New("IndexCodes", codes).With(x.term(), x.foldedTerm(), lone.weight, lone.size(), tiling.Term()), resident(tiling), n, guess, n, 1)
	if err != nil {
		return err
	}
	coded, distinct, changes, displaced := counts[0], counts[1], counts[2], counts[3]
	x.coded, x.unique = int(coded), coded == distinct
	if distinct == x.span {
		x.bits.Release()
		if x.bits = nil; displaced == 0 {
			x.heads.Release()
			x.heads = nil
		}
	}
	if x.unique || need != everyRow {
		return nil
	}
	return x.listRuns(ctx, s, codes, keys.n, x.coded == keys.n && changes == distinct)
}

// within reports whether codes fit 32 bits, and the greater of two sizes.
func within(span uint64, size, small int) bool {
	return span <= uint64(min(max(size, small), math.MaxUint32))
}

// suitsHeads reports whether n rows are worth an array with a place for each code.
func suitsHeads(s *cuda.Stream, span uint64, n int) bool {
	return within(span, headsPerRow*n, smallHeads) ||
		within(span, sparseHeadsPerRow*n, 0) && rowBytes*int64(span) <= s.Device().Memory().Limit()/sparseHeadsShare
}

func (x *index) allocate(s *cuda.Stream, n int, need detail) (err error) {
	hasBits := within(x.span, bitsPerRow*n, smallBits)
	if hasBits {
		if err = x.clearBits(s); err != nil {
			return err
		}
	}
	switch {
	case hasBits && need == whetherAny:
	case suitsHeads(s, x.span, n):
		x.heads, err = s.Alloc(rowBytes * int64(x.span))
	default:
		x.capacity = max(2*n, 2*min(2*n, cachedSlots/2))
		x.slots, err = rows.Filled(s, slotBytes*int64(x.capacity), 0xFF)
	}
	if err == nil && !hasBits && x.exact && n <= mostFolded {
		x.foldShift = bits.Len(uint(max(foldedPerRow*n, leastFoldedBits) - 1))
		// Where one of several keys is sure to drop most rows, a bitmap of it alone is smaller and sharper.
		if size := x.digits[x.widest()].size(); len(x.digits) > 1 && size >= foldOnePerRow*uint64(n) {
			x.foldsOne, x.foldShift = true, min(x.foldShift, bits.Len64(size))
		}
		x.folded, err = rows.Filled(s, column.ValidityBytes(1<<x.foldShift), 0)
	}
	return err
}

// clearBits makes the bits, and one more for a filter's codes that are out of range.
func (x *index) clearBits(s *cuda.Stream) (err error) {
	x.bits, err = rows.Filled(s, column.ValidityBytes(int(x.span)+1), 0)
	return err
}

// listRuns puts the rows of each code side by side, unless they lie so already. The sort
// is stable, so they stay in order whichever of them became the head.
func (x *index) listRuns(ctx context.Context, s *cuda.Stream, codes kernels.Term, n int, inRuns bool) error {
	heads, err := rows.Map(s, rows.All(s, n), kernels.New("HeadOfRow", codes).With(x.term(), n), types.Int32)
	if err != nil {
		return err
	}
	defer heads.Release()
	if !inRuns {
		if x.list, err = sorting.Positions(ctx, s, []sorting.Key{{Column: heads}}, n); err != nil {
			return err
		}
	}
	if x.runs, err = s.Alloc(2 * rowBytes * int64(n)); err != nil {
		return err
	}
	shape := kernels.PerThread(x.coded)
	shape.Resident = true
	long, err := ask(s, kernels.New("FindRuns").With(heads.Data(), x.listed(), x.coded, shortRun, x.runs), shape, 0)
	x.longRuns = err == nil && long[0] != 0
	return err
}

// term is the C++ JoinIndex.
func (x *index) term() kernels.Term {
	return kernels.New("JoinIndex").With(x.span, x.bits, x.heads, x.slots, x.capacity, joinSeed)
}

// hasFilter reports whether a bitmap tells of codes that the index lacks.
func (x *index) hasFilter() bool { return x.bits != nil || x.folded != nil }

// filterTerm is the C++ JoinFilter of that bitmap.
func (x *index) filterTerm() kernels.Term {
	if x.bits == nil {
		return x.foldedTerm()
	}
	return kernels.New("JoinFilter").With(x.bits, x.span, math.MaxUint32)
}

// filterDigit returns digit i as it enters the code that the filter is asked for.
func (x *index) filterDigit(i int) digit {
	d := x.digits[i]
	if x.foldsOne {
		d.weight = 0
	}
	if x.foldsOne && i == x.widest() {
		d.weight = 1
	}
	return d
}

func (x *index) foldedTerm() kernels.Term {
	return kernels.New("JoinFilter").With(x.folded, math.MaxUint32, 1<<x.foldShift-1)
}

// runsTerm is the C++ JoinRuns.
func (x *index) runsTerm() kernels.Term {
	return kernels.New("JoinRuns").With(x.runs, x.listed(), x.runLength)
}

// listed is the address of the list, or 0.
func (x *index) listed() cuda.Ptr {
	if x.list == nil {
		return 0
	}
	return x.list.Data()
}

func (x *index) release() {
	if x == nil {
		return
	}
	for _, buffer := range []*cuda.Buffer{x.bits, x.heads, x.slots, x.folded, x.runs} {
		buffer.Release()
	}
	x.list.Release()
}
