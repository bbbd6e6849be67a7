package sorting

import (
	"fmt"

	"warpflight/cuda"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
)

const (
	radixBits = 9
	bins      = 1 << radixBits
	maxDigits = 8
	// passTile is the entries that a block of a pass ranks, if two such blocks fit a multiprocessor.
	passTile = 12 * bins
	// shortPassTile spreads a sort over the device, if all its blocks then run at once.
	shortPassTile = 8 * bins
	finishTile    = 2048
	finishReach   = 32

	// The scratch holds, as u32: the digits' counts, a ticket for each pass of two tries, a flag, and two arrays of status.
	ticketsAt = maxDigits * bins
	raisedAt  = ticketsAt + 2*maxDigits
	statusAt  = ticketsAt + bins
)

// radix sorts a round's words, with a value for each, back and forth between two pairs of arrays.
type radix struct {
	*sorter
	r *round

	valueBytes int      // 0 for no values.
	source     cuda.Ptr // The values before the first pass; 0 for the positions.
	keepWords  bool     // The sorted words are wanted, as (word ^ flip) + base.
	flip, base uint64

	wordBytes, digitBits, digits, tile int
	words, values                      [2]*cuda.Buffer
	scratch                            *cuda.Buffer
	side, passes                       int
}

// wordBytes is the size of the round's words. Only whole keys are held in short ones.
func (r *round) wordBytes() int {
	if r.exact && r.bits <= 32 {
		return 4
	}
	return 8
}

func (x *radix) release() {
	for _, b := range []*cuda.Buffer{x.words[0], x.words[1], x.values[0], x.values[1], x.scratch} {
		b.Release()
	}
}

func (x *radix) at(word int) cuda.Ptr { return x.scratch.Ptr() + cuda.Ptr(4*word) }

func (x *radix) tiles() int { return kernels.Ceil(x.r.count, x.tile) }

func (x *radix) shift(digit int) int { return max(x.r.bits-(digit+1)*x.digitBits, 0) }

func (x *radix) allocate() (err error) {
	x.wordBytes, x.digitBits, x.tile = x.r.wordBytes(), radixBits, passTile
	x.digits = max(kernels.Ceil(x.r.bits, radixBits), 1)
	if x.wordBytes == 4 { // Every digit will be sorted, and narrow ones make longer runs.
		x.digitBits = kernels.Ceil(x.r.bits, x.digits)
	}
	if x.s.Device().Info().MaxSharedBytes < 2*16*passTile {
		x.tile /= 2
	} else if x.r.count <= 2*x.s.Device().Info().Multiprocessors*shortPassTile {
		x.tile = shortPassTile
	}
	n := int64(x.r.count)
	for side := range 2 {
		if x.words[side], err = x.s.Alloc(n * int64(x.wordBytes)); err == nil && x.valueBytes > 0 {
			x.values[side], err = x.s.Alloc(n * int64(x.valueBytes))
		}
		if err != nil {
			return err
		}
	}
	if x.scratch, err = x.s.Alloc(4 * int64(statusAt+2*bins*x.tiles())); err != nil {
		return err
	}
	return x.s.Fill(x.scratch.Ptr(), 0, 4*int64(statusAt+bins*x.tiles()))
}

// pack writes the words. It returns the digits that vary, highest first, and how many of them to sort by.
func (x *radix) pack() (varying []int, leading int, err error) {
	r := x.r
	job := kernels.New("SortPack", x.keys, maxPieces, bins).With(r.term(), (r.bits-r.segmentBits())%wordBits, len(r.pieces))
	for _, p := range append(r.pieces[:len(r.pieces):len(r.pieces)], make([]piece, maxPieces-len(r.pieces))...) {
		job = job.With(p.field, p.part, r.skips != nil && p.field == r.from.field, p.base, p.flip(), p.drop, p.mask(), p.place)
	}
	var reply *cuda.Reply
	var replyAt cuda.Ptr
	if x.wordBytes == 8 { // For short words a wait costs more than it can save.
		if reply, err = x.s.Reply(x.digits); err != nil {
			return nil, 0, err
		}
		replyAt = reply.Ptr()
	}
	shape := r.shape(4096)
	shape.Threads = 512
	job = job.With(x.words[0], x.wordBytes == 8, r.bits, x.digitBits, x.digits, x.at(0), x.s.Counters(), replyAt)
	commonest := make([]uint64, x.digits)
	if err = kernels.Launch(x.s, job, shape); err == nil && reply != nil {
		commonest, err = reply.Wait()
	}
	if err != nil {
		return nil, 0, err
	}
	// If digits are independent, tied is the size of the longest run. A segment's are not independent of the rest.
	tied := float64(r.count)
	for digit, count := range commonest {
		if int(count) == r.count && (digit < x.digits-1 || len(varying) > 0) {
			continue
		}
		varying = append(varying, digit)
		if leading == 0 || tied > Tuning.TiedRows || reply == nil || r.segments != nil {
			leading++
			tied *= float64(count) / float64(r.count)
		}
	}
	if r.exact && leading == len(varying)-1 { // Finishing costs as much as a pass.
		leading++
	}
	return varying, leading, nil
}

// run sorts the words. Unless the round is exact, the values are rows, and runs of words that tie above shift may be
// left out of order: then it reports that shift, and the runs are still in the other side's words. Otherwise shift is -1.
func (x *radix) run() (shift int, err error) {
	if err := x.allocate(); err != nil {
		return 0, err
	}
	varying, leading, err := x.pack()
	if err != nil {
		return 0, err
	}
	done := x.r.exact && leading == len(varying)
	if err := x.sweep(varying[:leading], done); err != nil || done {
		return -1, err
	}
	if leading < len(varying) {
		shift = x.shift(varying[leading-1])
	}
	disordered, err := x.finish(shift)
	if err == nil && disordered && x.r.exact {
		return -1, x.sweep(varying, true)
	}
	if x.side = 1 - x.side; !disordered {
		shift = -1
	}
	return shift, err
}

// transfer is the SortTransfer to the other side.
func (x *radix) transfer(last bool) kernels.Term {
	values, outWords := x.values[x.side].Ptr(), x.words[1-x.side]
	if x.passes == 0 {
		values = x.source
	}
	var flip, base uint64
	if last {
		if flip, base = x.flip, x.base; !x.keepWords {
			outWords = nil
		}
	}
	return kernels.New("SortTransfer").With(x.words[x.side], values, outWords, x.values[1-x.side], flip, base, x.r.count)
}

func unsigned(bytes int) string { return fmt.Sprint("u", 8*max(bytes, 4)) }

// sweep sorts by the digits, from the lowest.
func (x *radix) sweep(digits []int, last bool) error {
	status := func(pass int) cuda.Ptr { return x.at(statusAt + pass%2*bins*x.tiles()) }
	shape := kernels.Shape{Blocks: x.tiles(), Threads: bins, MinBlocks: 2}
	shape.SharedBytes = 4*bins + max(4*bins*shape.Threads/32, x.tile*(x.wordBytes+max(x.valueBytes, 4)))
	for i := len(digits) - 1; i >= 0; i-- {
		digit := digits[i]
		width := min(x.digitBits, x.r.bits-digit*x.digitBits)
		job := kernels.New("RadixPass", unsigned(x.wordBytes), unsigned(x.valueBytes), x.tile, radixBits).With(x.transfer(last && i == 0),
			x.shift(digit), 1<<width-1)
		for bit := range radixBits {
			job = job.With(1 << bit)
		}
		job = job.With(x.at(digit*bins), x.at(ticketsAt+x.passes), status(x.passes), status(x.passes+1))
		if err := kernels.Launch(x.s, job, shape); err != nil {
			return err
		}
		x.side, x.passes = 1-x.side, x.passes+1
	}
	return nil
}

// finish writes the other side, with the short runs sorted. It reports whether a long one is out of order.
func (x *radix) finish(shift int) (bool, error) {
	keys := x.keys
	if x.r.exact {
		keys = kernels.New("SortByWord").With(0)
	}
	reply, err := x.s.Reply(1)
	if err != nil {
		return false, err
	}
	job := kernels.New("RadixFinish", keys, unsigned(x.valueBytes), finishTile, finishReach).With(x.transfer(true), shift, x.at(raisedAt), reply.Ptr())
	if err := kernels.Launch(x.s, job, kernels.Shape{Blocks: kernels.Ceil(x.r.count, finishTile)}); err != nil {
		return false, err
	}
	words, err := reply.Wait()
	return err == nil && words[0] != 0, err
}

// wordRuns groups the positions where the other side's words tie above shift.
func (x *radix) wordRuns(positions input, shift int) (*Groups, error) {
	return newGroups(x.s, kernels.New("SortWordChange").With(x.words[1-x.side], positions.term(), shift), positions.count)
}

// disorderedRuns selects the positions in the runs that run left out of order.
func (x *radix) disorderedRuns(shift int) (*rows.Selection, error) {
	n := x.r.count
	runs, err := x.wordRuns(input{count: n}, shift)
	if err != nil {
		return nil, err
	}
	defer runs.Release()
	marks, err := rows.Filled(x.s, 4*int64(runs.Count()), 0)
	if err != nil {
		return nil, err
	}
	defer marks.Release()
	job := kernels.New("SortMarkDisorder", x.keys).With(runs.Term(), x.values[x.side], finishReach, marks)
	if err := kernels.Launch(x.s, job, kernels.PerThread(n)); err != nil {
		return nil, err
	}
	return rows.Where(x.s, kernels.New("SortIsMarked").With(runs.Term(), marks), 4, n)
}
