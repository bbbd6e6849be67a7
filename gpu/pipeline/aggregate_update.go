package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

const (
	updateThreads = 512
	sampleRun     = 32 // The adjacent rows of a SpacedRow.
	recordBytes   = 16
	rowsPerSample = 32
	fewTaken      = 16
)

// updater is the kernel that adds the rows of one flow to some cells. It serves for
// the sample too, and for the rows that had to wait for the table to grow.
type updater struct {
	*program
	table *groupTable
	flow  Flow
	n     int
	// mayRun says that the flow's rows may be added by runs, if their keys ascend.
	mayRun bool

	job        kernels.Term
	at         int // The job's words from here are the GroupLaunch and then the source.
	stateWords int
	records    int // How many cells have them.
	minBlocks  int
}

// tally is what a launch reports: a GroupTally and the number of loans.
type tally struct {
	taken, made, left  int
	highest, notLowest uint64
	loans              int
}

const tallyWords, selectedRowsWords = 6, 6

// update runs one kernel's worth of cells over a flow of the keys and operands.
// Unless it is the first for that flow, the groups are there already.
func (f *feed) update(ctx context.Context, flow Flow, cells []*cell, first bool) error {
	t := &f.to.table
	u := updater{program: flow.program(f.to.stream), table: t, flow: flow, n: flow.n}
	defer u.release()
	err := u.print(f, flow.columns, cells)
	u.mayRun = t.keys.lone && len(f.to.feeds) == 1 && len(f.cells) <= cellsPerKernel && u.records == 0
	added := false
	if err == nil && len(t.runs) > 0 {
		added, err = u.continueRuns()
	}
	switch {
	case err != nil || added || !first:
	case t.keys.words == 0:
		err = t.reserve(1)
	case u.n > GroupTuning.SmallRows:
		added, err = u.prepare()
	case t.memory == nil:
		err = t.reserve(u.n)
	default:
		err = t.reserve(t.groups)
	}
	if err != nil || added {
		return err
	}
	return u.addAll(ctx)
}

func (u *updater) print(f *feed, columns []*node, cells []*cell) (err error) {
	p, keys := u.program, u.table.keys
	p.headers["group_sink.cuh"], p.mostRows = true, min(p.mostRows, 4)
	if keys.words > 0 {
		keys.pack(p, columns)
		p.steps += 4 * min(keys.words, 3)
	}
	operands := map[int]string{}
	placed := make([]string, len(cells))
	p.reads.WriteString("    State states[ROWS] = {};\n")
	for i, c := range cells {
		args := []string{fmt.Sprint("states[j].w + ", u.stateWords)}
		for _, o := range c.operands {
			if operands[o] == "" {
				operands[o] = u.operand(f.operands[o], columns[len(f.keys)+o])
			}
			args = append(args, operands[o])
		}
		if c.record {
			args = append(args, "live[j]", fmt.Sprintf("sink.launch.record(%d, rows[j])", u.records))
			u.records++
		}
		class, words := c.in(columns[len(f.keys):], u.n)
		fmt.Fprintf(&p.body, "      %s::put(%s);\n", class, strings.Join(args, ", "))
		placed[i] = fmt.Sprintf("PlacedCell<%s, %d, %d, %d>", class, u.stateWords, c.first, c.rest)
		u.stateWords += words
		if p.steps++; class == c.class && len(c.operands) > 0 {
			p.steps += 3
		}
	}
	// Small kernels are held to the registers that let two blocks share a multiprocessor.
	if p.steps <= 32 && p.laneRows()*(keys.words+u.stateWords) <= 16 {
		u.minBlocks = 2
	}

	u.at = len(p.words)
	launch, class, finish := p.member("launch", groupLaunch{}.term(u)), "TotalSink<State>", "    sink.add(live, states);\n"
	// When a launch takes only the rows that were left, most batches have none.
	stages := p.phases.String()
	p.phases.Reset()
	fmt.Fprintf(&p.phases, "    %s.narrow(rows, live);\n    if (!fn::warp_has(live)) break;\n%s", launch, stages)
	if keys.words > 0 {
		class, finish = "GroupSink<"+keys.class()+", State>", "    sink.add(batch, live, keys, states);\n"
	}
	if u.records > 0 {
		finish = "    fence();\n" + finish
	}
	open := fmt.Sprintf("    using State = GroupState<%s>;\n    %s sink(%s);\n", strings.Join(placed, ", "), class, launch)
	u.job, err = p.term(p.job("Aggregate", u.source(0), open, finish, "    sink.finish();\n"))
	return err
}

// operand prints a value for cells. They rely on an expression that says it is never null.
func (u *updater) operand(e expr.Expr, n *node) string {
	value := u.value(n)
	if n.nullable && !e.Nullable() {
		u.sites, u.raises = append(u.sites, undeclaredNull{e}), true
		value = u.line(fmt.Sprintf("never_null(%d, %s)", len(u.sites), value))
	}
	return u.noted("live[j]", value)
}

// undeclaredNull is an argument that was null although its type rules that out.
type undeclaredNull struct{ of expr.Expr }

func (e undeclaredNull) Err(expr.Fault) error {
	return fmt.Errorf("aggregate: %w: %s is not nullable", types.ErrHasNulls, e.of)
}

// source is all rows, or a sample of so many runs.
func (u *updater) source(runs int) rows.Source {
	if runs == 0 {
		return rows.Mapped(u.stream, kernels.New("SpacedRow").With(0), u.n, false)
	}
	run := min(sampleRun, u.n)
	return rows.Mapped(u.stream, kernels.New("SpacedRow").With(u.n/runs-run), runs*run, false)
}

// prepare fits the table to what a sample suggests about all rows, unless it adds them by runs.
func (u *updater) prepare() (added bool, err error) {
	t := u.table
	empty := t.groups == 0
	expected, enlarged, err := u.sample()
	if err == nil && u.mayRun && empty && expected >= GroupTuning.RunGroups {
		added, err = u.addRuns(runsPerGroup * expected)
	}
	switch shape := t.shapeFor(expected); {
	case err != nil || added:
	case !enlarged:
		err = t.reserve(expected)
	case shape != t.tableShape:
		err = t.reshape(shape)
	}
	return added, err
}

// sample makes the groups of some of the rows. It returns how many all rows will
// leave, and whether it has enlarged the table to find that out.
func (u *updater) sample() (expected int, enlarged bool, err error) {
	t := u.table
	runs := max(min(GroupTuning.Samples, u.n/rowsPerSample)/sampleRun, 1)
	before, scale := t.groups, float64(u.n)/float64(runs*sampleRun)
	var done tally
	if t.memory != nil {
		if done, err = u.run(groupLaunch{sampleRuns: runs, probes: GroupTuning.Probes}); err != nil {
			return 0, false, err
		}
	}
	// A small table is cheap to move, and without room in it the sample cannot tell few new keys from many.
	if enlarged = t.memory == nil || done.left > 0 && before <= 4*GroupTuning.Samples; enlarged {
		if err := t.reshape(hashed(t.groups + runs*sampleRun)); err != nil {
			return 0, false, err
		}
		if done, err = u.run(groupLaunch{sampleRuns: runs, probes: GroupTuning.Probes}); err != nil {
			return 0, false, err
		}
	}
	fresh, taken := float64(t.groups-before+done.left), float64(done.taken)
	// A sample that few rows got through says little, so each of its keys stands for many.
	more := int(fresh * scale)
	if taken < fewTaken && 2*fresh >= taken {
		more = int(min(2*(taken+2)*scale, float64(u.n)))
	} else if before <= GroupTuning.Samples {
		more = likelyGroups(fresh, taken, taken*scale)
	}
	return max(before+more, t.groups), enlarged, nil
}

// addAll adds every row, and grows the table for those that find no room.
func (u *updater) addAll(ctx context.Context) error {
	l := groupLaunch{probes: GroupTuning.Probes}
	defer func() {
		l.only.Release()
		l.left.Release()
	}()
	for {
		err := ctx.Err()
		if err == nil && u.table.keys.words > 0 {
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

// chooseFront accumulates in shared memory if the table is small, with as many
// copies of each group as keep lanes apart and leave room for several blocks.
func (u *updater) chooseFront(l *groupLaunch) {
	const mostCopyShift, groupNumberBytes = 5, 2
	t := u.table
	l.frontGroups, l.copyShift = t.groups+t.groups/4+1, 0
	bytes := func(shift int) int {
		return t.capacity*(t.keys.words*wordBytes+groupNumberBytes) + (l.frontGroups<<shift)*u.stateWords*wordBytes
	}
	limit := min(GroupTuning.SharedBytes, u.stream.Device().Info().MaxSharedBytes)
	if u.n <= GroupTuning.SmallRows || bytes(0) > limit {
		l.frontGroups, l.sharedBytes = 0, 0
		return
	}
	for 2<<l.copyShift <= min(u.stream.Device().Info().WarpSize, 1<<mostCopyShift) && bytes(l.copyShift+1) <= limit/2 {
		l.copyShift++
	}
	// Few different sizes keep the record of each kernel's occupancy short.
	l.sharedBytes = min(kernels.Ceil(bytes(l.copyShift), 1<<10)<<10, limit)
}

// groupLaunch is a GroupLaunch of group_sink.cuh.
type groupLaunch struct {
	sampleRuns, probes                  int
	only, left, loans, records          *cuda.Buffer
	frontGroups, copyShift, sharedBytes int
	heads                               *rows.Selection
	reply                               cuda.Ptr
}

func (l groupLaunch) term(u *updater) kernels.Term {
	counters, heads := u.stream.Counters(), kernels.Term{Words: make([]uint64, selectedRowsWords)}
	if l.heads != nil {
		heads = l.heads.Source().Term
	}
	places, planesAt := l.frontGroups<<l.copyShift, u.table.capacity*u.table.keys.words*wordBytes
	return kernels.New("GroupLaunch").With(u.table.term(), l.loans, counters+tallyWords*wordBytes, l.records, l.records.Len(),
		u.n, l.sampleRuns > 0, l.probes, l.only, l.left, l.frontGroups, l.copyShift,
		places, planesAt, planesAt+places*u.stateWords*wordBytes, heads, counters, l.reply)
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
	if done, err = u.launch(l, lenders > 0 || t.keys.words > 0); err != nil {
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
	if err == nil {
		err = outcome.wait()
	}
	if err != nil || !reports {
		return done, err
	}
	w, err := reply.Wait()
	if err != nil {
		return done, err
	}
	return tally{int(w[0]), int(w[1]), int(w[2]), w[3], w[4], int(w[5])}, nil
}
