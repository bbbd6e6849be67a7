package pipeline

import (
	"slices"

	"warpflight/cuda"
	"warpflight/gpu/internal/kernels"
)

// groupLaunch is a GroupLaunch of group_launch.cuh.
type groupLaunch struct {
	front
	sampleRuns, probes int
	only, left         *cuda.Buffer
	// capacity, unless it is 0, confines the launch to so many of the table's first slots.
	capacity int

	// These belong to a launch that has started.
	loans, records *cuda.Buffer
	reply          *cuda.Reply // Nil if nothing need wait for it.
	verdict        verdict
}

// front is what a block keeps in shared memory.
type front struct{ slots, frontProbes, places, copyShift, sharedBytes int }

// tally is what a launch reports: a GroupTally and the number of loans.
type tally struct {
	taken, made, left  int
	highest, notLowest uint64
	sampled, descents  int
	loans              int
}

const tallyWords = 7

func (l *groupLaunch) term(u *updater) kernels.Term {
	t, counters := u.table, u.stream.Counters()
	table, planesAt := t.term(), l.slots*t.keys.words*wordBytes
	if l.capacity > 0 {
		table = t.termOf(tableShape{capacity: l.capacity})
	}
	var reply cuda.Ptr
	if l.reply != nil {
		reply = l.reply.Ptr()
	}
	return kernels.New("GroupLaunch").With(table, l.loans, counters+tallyWords*wordBytes, l.records, l.records.Len(),
		u.n, l.sampleRuns > 0, l.probes, l.only, l.left, l.slots, l.places, l.copyShift,
		l.frontProbes, planesAt, planesAt+l.places*u.state.words*wordBytes, t.byteCounts, counters, reply)
}

func (l *groupLaunch) release() {
	l.loans.Release()
	l.records.Release()
	l.reply.Discard()
}

// run launches the kernel once. On return the table points to nothing of the flow's.
func (u *updater) run(l groupLaunch) (tally, error) {
	defer l.release()
	if err := u.start(&l); err != nil {
		return tally{}, err
	}
	return u.finish(&l)
}

// start queues the kernel. The caller releases l.
func (u *updater) start(l *groupLaunch) (err error) {
	s, t := u.stream, u.table
	lenders := u.records + t.keys.strings
	if lenders > 0 {
		if l.loans, err = s.Alloc(int64(lenders) * int64(min(u.n, t.slots())) * wordBytes); err != nil {
			return err
		}
	}
	if u.records > 0 {
		if l.records, err = s.Alloc(int64(u.records) * int64(u.n) * recordBytes); err != nil {
			return err
		}
	}
	if lenders > 0 || t.searches() {
		if l.reply, err = s.Reply(tallyWords); err != nil {
			return err
		}
		u.guess(l, lenders > 0)
	}
	var word cuda.Ptr
	if l.verdict, word, err = u.verdict(); err != nil {
		return err
	}
	source, job := u.source(l.sampleRuns), u.job
	job.Words = slices.Clone(job.Words)
	copy(job.Words[u.at:], l.term(u).With(source.Term).Words)
	return kernels.Launch(s, job.With(word), kernels.Shape{
		Blocks:  kernels.Ceil(source.Tiling.Shape().Blocks, updateThreads/kernels.DefaultThreads),
		Threads: updateThreads, MinBlocks: u.minBlocks, SharedBytes: l.sharedBytes, Resident: true,
	})
}

// guess tells a rehearsal that there are few groups, or else that keys ascend and half the rows have a new one.
func (u *updater) guess(l *groupLaunch, lends bool) {
	if !u.stream.Rehearsing() {
		return
	}
	t, taken := u.table, u.source(l.sampleRuns).Tiling.Rows
	made := max(0, min(taken, guessedGroups)-t.groups)
	if u.stream.Supposing("groups are many") {
		if made = taken; l.sampleRuns == 0 {
			made /= 2
		}
		made = max(0, min(made, t.capacity-t.groups))
	}
	var loans uint64
	if lends {
		loans = 1
	}
	l.reply.Guess(uint64(taken), uint64(made), 0, 0, 0, uint64(taken), loans)
}

// finish waits for a launch if it must, and takes in what it has done.
func (u *updater) finish(l *groupLaunch) (done tally, err error) {
	if l.reply == nil {
		u.to.verdicts = append(u.to.verdicts, l.verdict)
		return done, nil
	}
	if err := l.verdict.wait(); err != nil {
		return done, err
	}
	words, err := l.reply.Wait()
	if err != nil {
		return done, err
	}
	done = tallyOf(words)
	u.table.note(done)
	return done, u.table.repay(l.loans, done.loans)
}

func tallyOf(w []uint64) tally {
	return tally{int(w[0]), int(w[1]), int(w[2]), w[3], w[4], int(uint32(w[5])), int(w[5] >> 32), int(w[6])}
}
