package pipeline

import (
	"fmt"
	"slices"

	"warpflight/cuda"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
)

const (
	// glanceRows is how many rows must be in order before all are looked at.
	glanceRows = 1 << 12
	// runsPerGroup is how many slots a group may cost, where stages leave runs without a row.
	runsPerGroup = 4
)

// runTable holds the groups of one flow whose lone key ascends. Slot i is for the
// flow's ith run of equal keys, so nothing is searched and memory is written in order.
type runTable struct {
	groupTable
	used    int // The slots after these are empty.
	lastKey uint64
}

// keyRuns describes the runs of a flow's key.
type keyRuns struct {
	heads             *rows.Selection
	count             int
	firstKey, lastKey uint64
}

// keySink makes the program the Keys of a RunHeads.
var keySink = sink{
	name: "RunKeys", live: "true", close: "  }\n",
	open: "  WF_FN void read(const Row (&rows)[ROWS], u64 (&words)[ROWS]) const {\n",
}

// findRuns returns the runs of the flow's first column before any stage, or nil unless
// it can be read there and ascends. The caller releases their heads.
func findRuns(s *cuda.Stream, flow Flow) (*keyRuns, error) {
	key := flow.columns[0]
	foundByStage := func(leaf *node) bool {
		_, known := flow.paths[leaf.side]
		return !known
	}
	if key.builds || slices.ContainsFunc(leaves(key), foundByStage) {
		return nil, nil
	}
	flow.stages = nil
	p := flow.program(s)
	defer p.release()
	p.headers["group_table.cuh"] = true
	fmt.Fprintf(&p.body, "      words[j] = GroupKey<0, 1>::ordinary_word(%s);\n", p.value(key))
	keys, err := p.term(keySink)
	if err != nil || p.raises {
		return nil, err
	}
	keys = keys.With(0)
	runs, err := selectRuns(s, keys, min(flow.n, glanceRows))
	if runs == nil || flow.n <= glanceRows {
		return runs, err
	}
	runs.heads.Release()
	return selectRuns(s, keys, flow.n)
}

func selectRuns(s *cuda.Stream, keys kernels.Term, n int) (*keyRuns, error) {
	reply, err := s.Reply(2)
	if err != nil {
		return nil, err
	}
	heads, err := rows.Select(s, kernels.New("RunHeads", keys).With(n-1, s.Counters(), reply.Ptr()), n)
	if err != nil {
		return nil, err
	}
	var ends []uint64
	count, disordered, err := heads.CountAndFlag()
	if err == nil {
		ends, err = reply.Wait()
	}
	if err != nil || disordered {
		heads.Release()
		return nil, err
	}
	return &keyRuns{heads: heads, count: count, firstKey: ends[0], lastKey: ends[1]}, nil
}

// addRuns adds the flow as a runTable, and reports whether it could: its keys must
// ascend from those of the last one, in at most so many runs.
func (u *updater) addRuns(most int) (bool, error) {
	t := u.table
	runs, err := findRuns(u.stream, u.flow)
	if runs == nil {
		return false, err
	}
	defer runs.heads.Release()
	if runs.count > min(most, maxSlots) || len(t.runs) > 0 && runs.firstKey < t.runs[len(t.runs)-1].lastKey {
		return false, nil
	}
	if len(t.runs) == 0 {
		t.forget() // It has only the keys of the sample.
	}
	next := &runTable{used: runs.count, lastKey: runs.lastKey}
	next.groupTable = groupTable{stream: t.stream, keys: t.keys, hotWords: t.hotWords, coldWords: t.coldWords}
	if err := next.reshape(tableShape{capacity: runs.count}); err != nil {
		return false, err
	}
	t.runs = append(t.runs, next)
	if t.highest == runs.firstKey {
		if err := t.runs[len(t.runs)-2].handOver(next); err != nil {
			return false, err
		}
	}
	u.table = &next.groupTable
	done, err := u.run(groupLaunch{heads: runs.heads})
	u.table = t
	t.note(done)
	return true, err
}

// handOver moves the last group to the first slot of the next table, where its run goes on.
func (r *runTable) handOver(next *runTable) error {
	r.used--
	r.groups--
	next.groups++
	return kernels.Launch(r.stream, kernels.New("MoveGroup").With(r.term(), next.term(), r.used), kernels.PerThread(1))
}

// continueRuns is addRuns for a table that has some. If it cannot, the groups move to an ordinary table.
func (u *updater) continueRuns() (bool, error) {
	t, slots := u.table, 0
	for _, r := range t.runs {
		slots += r.capacity
	}
	if slots <= 2*runsPerGroup*t.groups {
		if added, err := u.addRuns(u.n); added || err != nil {
			return added, err
		}
	}
	if t.groups >= maxSlots {
		return false, t.overflow()
	}
	return false, t.reshape(t.shapeFor(t.groups))
}
