package pipeline

import (
	"fmt"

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
	// RoomyBytes is the largest table that has room for a group of every row, so that nothing waits for a sample.
	RoomyBytes int
	// Samples is the most rows that a sample takes.
	Samples int
	// SharedBytes is the most shared memory for a block's groups.
	SharedBytes int
	// Probes is how far a row searches before it leaves the table to grow.
	Probes int
	// Spread is how many values a key's range may have for each group, if each is to have a slot of its own.
	Spread int
	// RunGroups is the fewest groups for which keys that ascend are totalled run by run.
	RunGroups int
	// DenseSlots is the most slots of a table that has one for every possible key.
	DenseSlots int
	// CachedBytes is the most bytes of groups that stay in the L2 cache.
	CachedBytes int
	// PartitionShare is the part of a sample that must have keys of its own if larger groups are to be partitioned.
	PartitionShare float64
	// LeafFill scales the size of their leaves.
	LeafFill float64
}

// GroupTuning holds the thresholds in force. Only tests change it, while nothing runs.
var GroupTuning = GroupThresholds{
	SmallRows: 1 << 15, Samples: 1 << 16, SharedBytes: 100 << 10, Probes: 512, Spread: 3, RunGroups: 1 << 20,
	RoomyBytes: 64 << 20, DenseSlots: 1 << 26, CachedBytes: 32 << 20, PartitionShare: 0.9, LeafFill: 1,
}

const (
	asideSlots = 2
	maxSlots   = column.MaxLen - asideSlots
	spareSlots = 32 // For the rare keys that a sample misses.
	wordBytes  = 8
	// firstOrdinaryKey is the lowest word of a key of one word that is not a lone null.
	firstOrdinaryKey = 2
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

	// dense says that each code of the keys has its slot. Its groups are not counted.
	dense      bool
	byteCounts *cuda.Buffer

	groups int
	// unread are the tallies of launches whose groups are not in that count yet. added follows them.
	unread []*cuda.Reply
	added  *cuda.Event
	// trend is the rows of the last flow that found groups here, and how many it made.
	trend struct{ rows, made int }
	// The bounds of the keys of one word that have been seen, if any has.
	highest, notLowest uint64
}

// tableShape says where keys go.
type tableShape struct {
	capacity   int
	base, span uint64
	// sampled is how many slots come first that have keys of a sample, which only a front finds.
	sampled int
}

func (t *groupTable) slots() int { return t.capacity + asideSlots }

func (t *groupTable) uncounted() bool { return t.dense || len(t.unread) > 0 }

func (t *groupTable) bytes() int64 {
	return int64(t.slots()) * int64(t.hotWords+t.coldWords) * wordBytes
}

func (t *groupTable) cold() cuda.Ptr {
	return t.memory.Ptr() + cuda.Ptr(t.slots()*t.hotWords*wordBytes)
}

func (t *groupTable) term() kernels.Term { return t.termOf(t.tableShape) }

// termOf is the table's memory in another shape.
func (t *groupTable) termOf(s tableShape) kernels.Term {
	return kernels.New("GroupTable").With(t.memory, t.cold(), t.hotWords, t.coldWords, s.capacity, s.base, s.span, max(s.span, uint64(s.sampled)))
}

func (t *groupTable) release() {
	t.discardTallies()
	t.forget()
	for _, b := range t.copies {
		b.Release()
	}
	t.byteCounts.Release()
	t.copies, t.byteCounts = nil, nil
}

// forget drops the groups.
func (t *groupTable) forget() {
	t.memory.Release()
	t.memory, t.tableShape, t.groups, t.highest, t.notLowest = nil, tableShape{}, 0, 0, 0
}

var errTooManyGroups = fmt.Errorf("aggregate: %w: more than %d groups", types.ErrTooLarge, maxSlots)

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
	below = min(below, lowest-firstOrdinaryKey)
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

// hasRoom reports whether so many more rows are sure to find slots without a long search.
func (t *groupTable) hasRoom(rows int) bool {
	return t.span == 0 && 3*(t.groups+rows) <= 2*(t.capacity-t.sampled)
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
		return errTooManyGroups
	}
	// Early rows make groups faster than later ones, so the rate is trusted only so far.
	rate := float64(done.made+1) / float64(done.taken-done.left+1)
	more := min(max(int(rate*float64(done.left)), t.groups), 7*t.groups+GroupTuning.Samples, done.left)
	return t.reshape(t.shapeFor(t.groups + more))
}

// reshape moves the groups, and those of some lists, to a new table.
func (t *groupTable) reshape(shape tableShape, lists ...*groupTable) error {
	next := *t
	next.tableShape, next.groups = shape, 0
	var err error
	if next.memory, err = rows.Filled(t.stream, next.bytes(), 0); err != nil {
		return err
	}
	for _, from := range append(lists, t) {
		slots := from.groups
		if from == t && slots > 0 {
			slots = t.slots()
		}
		move := kernels.New("MoveGroups", t.keys.class()).With(from.term(), next.term(), slots)
		if err := kernels.Launch(t.stream, move, kernels.PerThread(slots)); err != nil {
			next.memory.Release()
			return err
		}
		next.groups += from.groups
	}
	t.memory.Release()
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
