package pipeline

import (
	"context"
	"fmt"
	"slices"

	"warpflight/cuda"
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

	job       kernels.Term
	at        int // The job's words from here are the GroupLaunch and then the source.
	minBlocks int
	first     groupLaunch // How all rows are first tried.
}

// tally is what a launch reports: a GroupTally and the number of loans.
type tally struct {
	taken, made, left  int
	highest, notLowest uint64
	sampled, descents  int
	loans              int
}

const tallyWords = 7

func newUpdater(f *feed, flow Flow, s state) *updater {
	u := &updater{to: f.to, table: &f.to.table, n: flow.n, state: s, first: groupLaunch{probes: GroupTuning.Probes}}
	if u.table.searches() || !flow.suitsAdjacentRows() {
		u.program = flow.program(f.to.stream)
	} else {
		u.program = flow.adjacentProgram(f.to.stream)
	}
	if !u.adjacent || u.table.dense && s.words > 2 {
		u.mostRows = min(u.mostRows, 4)
	}
	return u
}

// update adds the input to the table, unless a sample of it gives the Aggregator a lister.
// If it is not the first for that flow, the groups are there already.
func (in groupInput) update(ctx context.Context, first bool) error {
	u := newUpdater(in.feed, in.flow, in.state())
	defer u.release()
	u.records = in.print(u.program, u.state)
	t, err := u.table, u.printSink()
	before := t.groups
	switch {
	case err != nil || !first || t.dense:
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
	launch := p.member("launch", groupLaunch{}.term(u))
	if u.table.searches() {
		// When a launch takes only the rows that were left, most batches have none.
		stages := p.phases.String()
		p.phases.Reset()
		fmt.Fprintf(&p.phases, "    %s.narrow(rows, live);\n    if (!fn::warp_has(live)) break;\n%s", launch, stages)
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
			l.left, err = rows.Filled(u.stream, column.ValidityBytes(u.n), 0)
			u.chooseFront(&l)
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
	const groupNumberBytes = 2
	t := u.table
	if u.noFront || u.n <= GroupTuning.SmallRows || !u.fitCopies(l, t.capacity*(t.keys.words*wordBytes+groupNumberBytes), t.groups+t.groups/4+1) {
		l.frontGroups, l.copyShift, l.sharedBytes = 0, 0, 0
	}
}

// fitCopies reports whether so many groups fit shared memory beside some other bytes. If so it
// gives each as many copies as keep lanes apart and leave room for several blocks.
func (u *updater) fitCopies(l *groupLaunch, otherBytes, groups int) bool {
	info := u.stream.Device().Info()
	bytes := func(shift int) int { return otherBytes + (groups<<shift)*u.state.words*wordBytes }
	limit := min(GroupTuning.SharedBytes, info.MaxSharedBytes)
	if bytes(0) > limit {
		return false
	}
	l.frontGroups, l.copyShift = groups, 0
	for 2<<l.copyShift <= info.WarpSize && bytes(l.copyShift+1) <= limit/2 {
		l.copyShift++
	}
	// Few different sizes keep the record of each kernel's occupancy short.
	l.sharedBytes = min(kernels.Ceil(bytes(l.copyShift), 1<<10)<<10, limit)
	return true
}

// groupLaunch is a GroupLaunch of group_sink.cuh.
type groupLaunch struct {
	sampleRuns, probes                  int
	only, left, loans, records          *cuda.Buffer
	frontGroups, copyShift, sharedBytes int
	reply                               cuda.Ptr
}

func (l groupLaunch) term(u *updater) kernels.Term {
	counters := u.stream.Counters()
	places, planesAt := l.frontGroups<<l.copyShift, u.table.capacity*u.table.keys.words*wordBytes
	return kernels.New("GroupLaunch").With(u.table.term(), l.loans, counters+tallyWords*wordBytes, l.records, l.records.Len(),
		u.n, l.sampleRuns > 0, l.probes, l.only, l.left, l.frontGroups, l.copyShift,
		places, planesAt, planesAt+places*u.state.words*wordBytes, u.table.byteCounts, counters, l.reply)
}

// run launches the kernel once. On return the table points to nothing of the flow's.
func (u *updater) run(l groupLaunch) (done tally, err error) {
	s, t := u.stream, u.table
	lenders := u.records + t.keys.strings
	if lenders > 0 {
		if l.loans, err = s.Alloc(int64(lenders) * int64(min(u.n, t.slots())) * wordBytes); err != nil {
			return done, err
		}
		defer l.loans.Release()
		if l.records, err = s.Alloc(int64(u.records) * int64(u.n) * recordBytes); err != nil {
			return done, err
		}
		defer l.records.Release()
	}
	if done, err = u.launch(l, lenders > 0 || t.searches()); err != nil {
		return done, err
	}
	t.note(done)
	return done, t.repay(l.loans, done.loans)
}

func (u *updater) launch(l groupLaunch, reports bool) (done tally, err error) {
	var reply *cuda.Reply
	if reports {
		if reply, err = u.stream.Reply(tallyWords); err != nil {
			return done, err
		}
		l.reply = reply.Ptr()
		reply.Guess(uint64(min(u.n, GroupTuning.Samples)), uint64(max(0, min(u.n, guessedGroups)-u.table.groups)))
	}
	outcome, word, err := u.verdict()
	if err != nil {
		return done, err
	}
	source, job := u.source(l.sampleRuns), u.job
	job.Words = slices.Clone(job.Words)
	copy(job.Words[u.at:], l.term(u).With(source.Term).Words)
	err = kernels.Launch(u.stream, job.With(word), kernels.Shape{
		Blocks:  kernels.Ceil(source.Tiling.Shape().Blocks, updateThreads/kernels.DefaultThreads),
		Threads: updateThreads, MinBlocks: u.minBlocks, SharedBytes: l.sharedBytes, Resident: true,
	})
	if !reports {
		u.to.verdicts = append(u.to.verdicts, outcome)
		return done, err
	}
	if err == nil {
		err = outcome.wait()
	}
	if err != nil {
		return done, err
	}
	w, err := reply.Wait()
	if err != nil {
		return done, err
	}
	return tally{int(w[0]), int(w[1]), int(w[2]), w[3], w[4], int(uint32(w[5])), int(w[5] >> 32), int(w[6])}, nil
}
