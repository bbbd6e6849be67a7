package pipeline

import (
	"context"
	"fmt"
	"math"

	"warpflight/cuda"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
)

// groupLists holds the groups that kernels have totalled without a table (group_lists.cuh). A list has
// whole groups in its first slots, and shares no key with another list, the spill or the table.
type groupLists struct {
	table *groupTable
	lists []*groupTable
	spill groupTable // Its groups are parts of groups.
	// The bounds of the keys of one word, as in a groupTable.
	highest, notLowest uint64
}

// lister adds flows without stages to groupLists.
type lister interface {
	// add reports whether it could, and has added nothing if not.
	add(ctx context.Context, in groupInput) (bool, error)
	// finish completes the lists. Nothing is added afterwards.
	finish() error
	release()
}

// listCounts is a ListCounts.
type listCounts struct {
	listed, spilled, loans int
	flagged                bool
	firstKey, lastKey      uint64
}

const listCountWords = 6

// draft is a list, and more of the spill, that have not been kept yet.
type draft struct {
	listCounts
	list     *groupTable
	loanList *cuda.Buffer
}

func (d draft) release() {
	d.loanList.Release()
	if d.list != nil {
		d.list.release()
	}
}

func (g *groupLists) release() {
	for _, list := range g.lists {
		list.release()
	}
	g.lists = nil
	g.spill.release()
}

// newSlots returns memory, not cleared, for so many of the table's slots with some more cold words.
func (g *groupLists) newSlots(capacity, moreCold int) (t groupTable, err error) {
	t = groupTable{stream: g.table.stream, keys: g.table.keys, hotWords: g.table.hotWords, coldWords: g.table.coldWords + moreCold}
	if t.capacity = capacity; capacity > maxSlots {
		return t, errTooManyGroups
	}
	t.memory, err = t.stream.Alloc(t.bytes())
	return t, err
}

// reserveSpill makes room for so many more parts.
func (g *groupLists) reserveSpill(more int) error {
	old := g.spill
	if old.memory != nil && old.groups+more <= old.capacity {
		return nil
	}
	next, err := g.newSlots(more+2*old.groups, 1)
	if err != nil {
		return err
	}
	defer old.release()
	g.spill, g.spill.groups = next, old.groups
	if old.groups == 0 {
		return nil
	}
	if err := old.stream.Copy(next.memory.Ptr(), old.memory.Ptr(), int64(old.groups*old.hotWords*wordBytes)); err != nil {
		return err
	}
	return old.stream.Copy(next.cold(), old.cold(), int64(old.groups*old.coldWords*wordBytes))
}

// collect calls launch, which queues kernels that write to C++ GroupLists, with room for about so many
// groups and parts. It calls it again while there is too little room. The caller releases the draft.
func (g *groupLists) collect(listed, spilled int, launch func(lists kernels.Term) error) (draft, error) {
	for {
		d, err := g.try(listed, spilled, launch)
		if err != nil || g.spill.groups+d.spilled <= g.spill.capacity {
			return d, err
		}
		d.release()
		// Which entries overflow a bin is a matter of chance.
		listed, spilled = max(listed, d.listed), (d.spilled-max(d.listed-listed, 0))*5/4
	}
}

func (g *groupLists) try(listed, spilled int, launch func(lists kernels.Term) error) (d draft, err error) {
	s := g.table.stream
	if err := g.reserveSpill(spilled); err != nil {
		return d, err
	}
	list, err := g.newSlots(listed, 0)
	if d.list = &list; err != nil {
		return d, err
	}
	if lenders := g.table.keys.strings; lenders > 0 {
		if d.loanList, err = s.Alloc(int64(lenders * listed * wordBytes)); err != nil {
			return d, err
		}
	}
	counts, err := rows.Filled(s, listCountWords*wordBytes, 0)
	if err != nil {
		return d, err
	}
	defer counts.Release()
	const loanCountAt = 2 * wordBytes
	if err := launch(kernels.New("GroupLists").With(list.term(), g.spill.term(), g.spill.groups, d.loanList, counts.Ptr()+loanCountAt, 0, 0, counts)); err != nil {
		return d, err
	}
	reply, err := s.Reply(listCountWords)
	if err != nil {
		return d, err
	}
	key := max(g.highest, firstOrdinaryKey)
	reply.Guess(uint64(listed), uint64(min(spilled, guessedGroups)), 0, 0, key, key)
	if err := kernels.Launch(s, kernels.New("ReportListCounts").With(counts, reply.Ptr()), kernels.PerThread(1)); err != nil {
		return d, err
	}
	w, err := reply.Wait()
	if err == nil {
		d.listCounts = listCounts{int(w[0]), int(w[1]), int(w[2]), w[3] != 0, w[4], w[5]}
	}
	return d, err
}

// keep takes in a draft. The list then points to nothing of the input's, but the spill may.
func (g *groupLists) keep(d *draft) error {
	g.spill.groups += d.spilled
	if d.list.groups = min(d.listed, d.list.capacity); d.list.groups == 0 {
		return nil
	}
	g.lists, d.list = append(g.lists, d.list), nil
	return g.table.repay(d.loanList, d.loans)
}

// addSpill adds the parts to the table. With mergesLists, the lists move there too.
func (g *groupLists) addSpill(ctx context.Context, f *feed, mergesLists bool) error {
	t := g.table
	var moved []*groupTable
	groups := t.groups + g.spill.groups
	if mergesLists {
		moved = g.lists
		defer g.release()
	}
	for _, list := range moved {
		groups += list.groups
	}
	if groups == t.groups {
		return nil
	}
	if groups-g.spill.groups >= maxSlots {
		return errTooManyGroups
	}
	t.highest, t.notLowest = g.highest, g.notLowest
	if err := t.reshape(t.shapeFor(groups), moved...); err != nil || g.spill.groups == 0 {
		return err
	}
	defer g.spill.release()
	flow, source := newFlow(g.spill.groups)
	u := newUpdater(f, flow, newState(f.cells, func(c *cell) (string, int) { return c.class, c.words }))
	defer u.release()
	// Shared memory cannot hold the counts of so many rows as the parts may stand for.
	u.noFront, u.headers["group_lists.cuh"] = true, true
	spill, row := u.member("spill", kernels.New("GroupSpill").With(g.spill.term())), u.rowsOf(source)+"[j]"
	fmt.Fprintf(&u.reads, "    %s keys[ROWS];\n    State states[ROWS];\n", t.keys.class())
	fmt.Fprintf(&u.body, "      keys[j] = %s.key<%s>(%s);\n      states[j] = State::read(%[1]s, %[3]s);\n", spill, t.keys.class(), row)
	u.mostRows = 1
	if err := u.printSink(); err != nil {
		return err
	}
	return u.addAll(ctx)
}

// anyKeys says that the lists' keys may be any.
func (g *groupLists) anyKeys() { g.highest, g.notLowest = math.MaxUint64, ^uint64(firstOrdinaryKey) }

// addListed gives the lister a flow, and reports whether it took it. If not, all groups move to the table for good.
func (a *Aggregator) addListed(ctx context.Context, in groupInput) (bool, error) {
	kept, err := in.flow.sift(ctx, a.stream, in.flow.columns...)
	if err != nil {
		return false, err
	}
	defer kept.release()
	if in.flow, err = kept.settled(); err != nil || in.flow.n == 0 {
		return true, err
	}
	if added, err := a.lister.add(ctx, in); added || err != nil {
		return added, err
	}
	return false, a.endLists(ctx, true)
}

// endLists leaves every group whole, in a list or in the table.
func (a *Aggregator) endLists(ctx context.Context, mergesLists bool) error {
	if a.lister == nil {
		return nil
	}
	err := a.lister.finish()
	a.lister.release()
	if a.lister, a.mayList = nil, false; err != nil {
		return err
	}
	return a.lists.addSpill(ctx, a.feeds[0], mergesLists)
}
