package pipeline

import (
	"fmt"
	"math"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// GroupThresholds choose how an Aggregator works. No value of them changes a result.
type GroupThresholds struct {
	// SmallRows is the most rows that are added with no sample and no shared memory.
	SmallRows int
	// Samples is the most rows that a sample takes.
	Samples int
	// SharedBytes is the most shared memory for a block's groups.
	SharedBytes int
	// Probes is how far a row searches before it leaves the table to grow.
	Probes int
	// Spread is how many values a key's range may have for each group, if each is to have a slot of its own.
	Spread int
	// RunGroups is the fewest groups in the first flow for which a lone key is checked for order.
	RunGroups int
}

// GroupTuning holds the thresholds in force. Only tests change it, while nothing runs.
var GroupTuning = GroupThresholds{SmallRows: 1 << 15, Samples: 1 << 16, SharedBytes: 100 << 10, Probes: 512, Spread: 3, RunGroups: 1 << 20}

const (
	asideSlots = 2
	maxSlots   = column.MaxLen - asideSlots
	spareSlots = 32 // For the rare keys that a sample misses.
	wordBytes  = 8
	// A table of fewer groups is sparser, since lanes that search it in shared memory wait for the slowest.
	fewGroups = 1 << 10
	// A block copies so many slots in one step, and a handful of keys seldom collide in them.
	fewSlots = updateThreads
)

// groupTable is a GroupTable of group_table.cuh.
type groupTable struct {
	stream              *cuda.Stream
	keys                *keyLayout
	hotWords, coldWords int

	tableShape
	memory *cuda.Buffer
	copies []*cuda.Buffer // What words of the table point to.
	runs   []*runTable    // In place of memory, while the keys have come in order.

	groups int
	// The bounds of the keys of one word that have been seen, if any has.
	highest, notLowest uint64
}

// tableShape says where keys go.
type tableShape struct {
	capacity   int
	base, span uint64
}

func (t *groupTable) slots() int { return t.capacity + asideSlots }

func (t *groupTable) term() kernels.Term {
	cold := t.memory.Ptr() + cuda.Ptr(t.slots()*t.hotWords*wordBytes)
	return kernels.New("GroupTable").With(t.memory, cold, t.hotWords, t.coldWords, t.capacity, t.base, t.span)
}

func (t *groupTable) release() {
	t.forget()
	for _, b := range t.copies {
		b.Release()
	}
	t.copies = nil
}

// forget drops the groups.
func (t *groupTable) forget() {
	t.freeSlots()
	t.tableShape, t.groups, t.highest, t.notLowest = tableShape{}, 0, 0, 0
}

func (t *groupTable) freeSlots() {
	for _, part := range t.parts() {
		part.memory.Release()
	}
	t.memory, t.runs = nil, nil
}

// parts returns the tables that have the slots.
func (t *groupTable) parts() []*runTable {
	if len(t.runs) > 0 {
		return t.runs
	}
	return []*runTable{{groupTable: *t, used: t.slots()}}
}

func (t *groupTable) overflow() error {
	return fmt.Errorf("aggregate: %w: more than %d groups", types.ErrOverflow, t.groups)
}

// note takes in what a launch has done.
func (t *groupTable) note(done tally) {
	t.groups += done.made
	t.highest, t.notLowest = max(t.highest, done.highest), max(t.notLowest, done.notLowest)
}

// keyRange returns the lowest key seen, and how many values lie from there to the highest.
func (t *groupTable) keyRange() (lowest, size uint64) {
	if t.highest == 0 {
		return 0, 0
	}
	return ^t.notLowest, t.highest - ^t.notLowest + 1
}

// hashed is the shape for so many groups with any keys.
func hashed(groups int) tableShape {
	return tableShape{capacity: min(max(2*groups+2*min(groups, fewGroups)+spareSlots, min(64*groups, fewSlots)), maxSlots)}
}

// shapeFor gives each value in the range of the keys its own slot, if they are dense.
func (t *groupTable) shapeFor(groups int) tableShape {
	lowest, size := t.keyRange()
	if size == 0 || size > uint64(min(GroupTuning.Spread*groups, maxSlots/2)) {
		return hashed(groups)
	}
	// A sample misses the ends of the range, and a range that has moved will move again.
	below, above := size/64+1, size/64+1
	if t.span > 0 && lowest < t.base {
		below = size / 2
	} else if t.span > 0 && t.highest-t.base >= t.span {
		above = size / 2
	}
	below = min(below, lowest-2) // Below are no ordinary keys.
	span := below + size + min(above, ^t.highest)
	return tableShape{capacity: int(span + span/16 + spareSlots), base: lowest - below, span: span}
}

// suits reports whether the table has room for so many groups.
func (t *groupTable) suits(groups int) bool {
	if t.span > 0 {
		lowest, _ := t.keyRange()
		return lowest >= t.base && t.highest-t.base < t.span
	}
	return t.memory != nil && (10*groups <= 7*t.capacity || t.capacity == maxSlots)
}

// reserve makes room for so many groups, and for as many more as there are now.
func (t *groupTable) reserve(groups int) error {
	if t.memory != nil && (t.keys.words == 0 || t.suits(groups)) {
		return nil
	}
	return t.reshape(t.shapeFor(max(groups, 2*t.groups)))
}

// grow makes room after a launch that left some rows.
func (t *groupTable) grow(done tally) error {
	if t.capacity == maxSlots {
		return t.overflow()
	}
	// Early rows make groups faster than later ones, so the rate is trusted only so far.
	rate := float64(done.made+1) / float64(done.taken-done.left+1)
	more := min(max(int(rate*float64(done.left)), t.groups), 7*t.groups+GroupTuning.Samples, done.left)
	return t.reshape(t.shapeFor(t.groups + more))
}

// reshape moves the groups to a new table.
func (t *groupTable) reshape(shape tableShape) error {
	next := *t
	next.tableShape, next.runs = shape, nil
	var err error
	if next.memory, err = rows.Filled(t.stream, int64(next.slots())*int64(t.hotWords+t.coldWords)*wordBytes, 0); err != nil {
		return err
	}
	for _, part := range t.parts() {
		if part.groups == 0 {
			continue
		}
		move := kernels.New("MoveGroups", t.keys.class()).With(part.term(), next.term())
		if err := kernels.Launch(t.stream, move, kernels.PerThread(part.slots())); err != nil {
			next.memory.Release()
			return err
		}
	}
	t.freeSlots()
	*t = next
	return nil
}

// repay gives the table its own copy of what the words in a list of GroupLoans point to.
func (t *groupTable) repay(list *cuda.Buffer, count int) error {
	if count == 0 {
		return nil
	}
	s := t.stream
	places, err := s.Alloc(int64(count) * wordBytes)
	if err != nil {
		return err
	}
	defer places.Release()
	reply, err := s.Reply(1)
	if err != nil {
		return err
	}
	launch := func(store *cuda.Buffer) error {
		return kernels.Launch(s, kernels.New("RepayLoans").With(list, count, places, store, s.Counters(), reply.Ptr()), kernels.PerThread(count))
	}
	if err := launch(nil); err != nil {
		return err
	}
	total, err := reply.Wait()
	if err != nil {
		return err
	}
	store, err := s.Alloc(int64(total[0]))
	if err != nil {
		return err
	}
	t.copies = append(t.copies, store)
	return launch(store)
}

// likelyGroups is the number of keys in all rows, if some of them had seen keys
// and all keys are equally common.
func likelyGroups(seen, some, all float64) int {
	among := func(draws, keys float64) float64 { return -keys * math.Expm1(-draws/keys) }
	low, high := max(seen, 1), max(64*all, 1)
	for high > 1.01*low {
		if middle := math.Sqrt(low * high); among(some, middle) < seen {
			low = middle
		} else {
			high = middle
		}
	}
	return int(math.Ceil(max(among(all, low), seen)))
}
