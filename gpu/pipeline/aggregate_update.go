package pipeline

import (
	"context"
	"fmt"
	"slices"

	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
)

const (
	updateThreads = 512
	recordBytes   = 16
)

// updater is the kernel that adds the rows of one flow to some cells of the table. It serves
// for the sample too, and for the rows that had to wait for the table to grow.
type updater struct {
	*program
	to      *Aggregator
	table   *groupTable
	n       int
	state   state
	records int // How many cells have them.
	noFront bool
	// sieveTerm is the Sieve that the kernel runs behind, if it has a type.
	sieveTerm kernels.Term

	job       kernels.Term
	at        int // The job's words from here are the GroupLaunch and then the source.
	minBlocks int
	first     groupLaunch // How all rows are first tried.
}

func newUpdater(f *feed, flow Flow, s state) *updater {
	u := &updater{to: f.to, table: &f.to.table, n: flow.n, state: s, first: groupLaunch{probes: f.to.keys.firstProbes()}}
	switch {
	case u.table.searches() || builds(flow.columns):
		u.program = flow.program(f.to.stream)
	case flow.suitsAdjacentRows() && !u.prefersSieve(flow):
		u.program = flow.adjacentProgram(f.to.stream)
	default:
		u.program, u.sieveTerm = flow.behindSieve(f.to.stream)
	}
	if !u.adjacent || u.table.dense && s.words > 2 {
		u.mostRows = min(u.mostRows, 4)
	}
	return u
}

// firstProbes is how far a row searches a table whose size is a guess. Skewed keys outnumber the guess, and then every
// row in flight searches that far in vain. A probe costs a load for each word, so wide keys give up sooner, though
// at a distance that a half-full table all but never needs.
func (l *keyLayout) firstProbes() int {
	if l.words > 1 {
		return kernels.Ceil(GroupTuning.Probes, 4)
	}
	return GroupTuning.Probes
}

// prefersSieve reports whether the flow has a sieve, and a row costs the sink so much that dead ones should not reach it.
func (u *updater) prefersSieve(flow Flow) bool {
	if !u.table.dense || u.table.capacity*u.state.words*wordBytes <= GroupTuning.SharedBytes {
		return false
	}
	v, _ := flow.sieved()
	return v != nil
}

// update adds the input to the table, unless a sample of it gives the Aggregator a lister.
// If it is not the first for that flow, the groups are there already.
func (in groupInput) update(ctx context.Context, first bool) error {
	u := newUpdater(in.feed, in.flow, in.state())
	defer u.release()
	t, err := u.table, u.makeRoomy(in) // The device clears it while the kernel is printed.
	if err != nil {
		return err
	}
	u.records = in.print(u.program, u.state)
	err = u.printSink()
	before := t.groups
	switch {
	case err != nil || !first || t.dense:
	case t.sampled > 0:
		return u.addRoomy()
	case t.keys.words == 0:
		err = t.reserve(1)
	case u.n > GroupTuning.SmallRows:
		u.to.lister, err = u.prepare(in)
	case t.memory == nil:
		err = t.reserve(u.n)
	default:
		err = t.reserve(t.groups)
	}
	if err != nil {
		return err
	}
	if u.to.lister != nil {
		t.forget() // It has only the keys of the sample.
		return nil
	}
	err = u.addAll(ctx)
	if first && before > 0 {
		t.trend.rows, t.trend.made = u.n, t.groups-before
	}
	return err
}

// searches reports whether rows must look for their groups, and may find no room.
func (t *groupTable) searches() bool { return t.keys.words > 0 && !t.dense }

// printSink completes the kernel, whose code has set keys[j] and states[j].
func (u *updater) printSink() (err error) {
	p, keys := u.program, u.table.keys
	class, finish := "TotalSink<State>", "    sink.add(rows, live, keys, states);\n"
	switch {
	case u.table.dense:
		if class, err = u.denseSink(&u.first); err != nil {
			return err
		}
	case keys.words > 0:
		class, p.headers["group_sink.cuh"] = "GroupSink<"+keys.class()+", State>", true
		p.steps += 4 * min(keys.words, 3)
	default:
		finish, p.headers["group_launch.cuh"] = "    sink.add(live, states);\n", true
	}
	// Small kernels are held to the registers that let two blocks share a multiprocessor.
	if p.steps <= 32 && p.laneRows()*(keys.words+u.state.words) <= 16 || !u.table.searches() && p.steps <= 48 && u.state.words <= 8 {
		u.minBlocks = 2
	}

	u.at = len(p.words)
	launch := p.member("launch", new(groupLaunch).term(u))
	if u.table.searches() {
		// When a launch takes only the rows that were left, most batches have none.
		p.phases = slices.Insert(p.phases, 0, text("    "+launch+".narrow(rows, live);\n    if (!fn::warp_has(live)) break;\n")...)
	}
	if u.records > 0 {
		finish = "    fence();\n" + finish
	}
	open := fmt.Sprintf("    using State = %s;\n    %s sink(%s);\n", u.state.class, class, launch)
	job := p.job("Aggregate", u.source(0), open, finish, "    sink.finish();\n")
	if p.adjacent {
		job.live = adjacentLive
	}
	u.job, err = p.term(job)
	return err
}

// source is all rows, or a sample of so many runs.
func (u *updater) source(runs int) rows.Source {
	if u.adjacent {
		return adjacentRows(u.stream, u.n)
	}
	if !u.table.searches() {
		return sievedSource(u.stream, u.sieveTerm, u.n)
	}
	if runs == 0 {
		return rows.Mapped(u.stream, kernels.New("SpacedRow").With(0), u.n, false)
	}
	run := min(sampleRun, u.n)
	return rows.Mapped(u.stream, kernels.New("SpacedRow").With(u.n/runs-run), runs*run, false)
}

// addAll adds every row, and grows the table for those that find no room.
func (u *updater) addAll(ctx context.Context) error {
	l := u.first
	defer func() {
		l.only.Release()
		l.left.Release()
	}()
	for {
		err := ctx.Err()
		if err == nil && u.table.searches() {
			if u.chooseFront(&l); u.table.hasRoom(u.n) {
				l.probes = maxSlots
			} else {
				l.left, err = rows.Filled(u.stream, column.ValidityBytes(u.n), 0)
			}
		}
		if err != nil {
			return err
		}
		done, err := u.run(l)
		if err != nil || done.left == 0 {
			return err
		}
		if err := u.table.grow(done); err != nil {
			return err
		}
		l.only.Release()
		// Searching further each time ends the growth even if many keys hash alike.
		l.only, l.left, l.probes = l.left, nil, min(2*l.probes, maxSlots)
	}
}

// chooseFront accumulates in shared memory if the table is small.
func (u *updater) chooseFront(l *groupLaunch) {
	const probes = 32
	t := u.table
	l.front = front{}
	if !u.noFront && u.n > GroupTuning.SmallRows && u.fitCopies(l, t.capacity*t.frontSlotBytes(), t.groups+t.groups/4+1) {
		l.slots, l.frontProbes = t.capacity, probes
	}
}

// frontSlotBytes is what a GroupFront keeps of a slot: its key, and the number of its group.
func (t *groupTable) frontSlotBytes() int { return t.keys.words*wordBytes + 2 }

// fitCopies reports whether so many groups fit shared memory beside some other bytes. If so it
// gives each as many copies as keep lanes apart and leave room for several blocks.
func (u *updater) fitCopies(l *groupLaunch, otherBytes, groups int) bool {
	info := u.stream.Device().Info()
	bytes := func(shift int) int { return otherBytes + (groups<<shift)*u.state.words*wordBytes }
	limit := min(GroupTuning.SharedBytes, info.MaxSharedBytes)
	if bytes(0) > limit {
		return false
	}
	l.copyShift = 0
	for 2<<l.copyShift <= info.WarpSize && bytes(l.copyShift+1) <= limit/2 {
		l.copyShift++
	}
	// Few different sizes keep the record of each kernel's occupancy short.
	l.places, l.sharedBytes = groups<<l.copyShift, min(kernels.Ceil(bytes(l.copyShift), 1<<10)<<10, limit)
	return true
}
