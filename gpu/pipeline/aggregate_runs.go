package pipeline

import (
	"context"
	"fmt"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
)

const (
	// stretchesPerMultiprocessor evens out the work of the warps, each stretch of which spills two parts.
	stretchesPerMultiprocessor = 64
	// wantedPerSpill is the rows for each group that is expected to pass a condition, and is spilled to spare it a list.
	wantedPerSpill = 1 << 10
)

// runLister totals flows whose one word of key ascends, run by run (group_runs.cuh).
type runLister struct {
	*Aggregator
	// groupsPerRow is how many it expects to list.
	groupsPerRow float64
}

// newRunLister expects so many groups for each row, but few if it may drop some.
func (a *Aggregator) newRunLister(groupsPerRow float64) lister {
	if a.dropsRuns() {
		groupsPerRow = 0
	}
	return &runLister{a, groupsPerRow}
}

func (r *runLister) finish() error { return nil }

func (r *runLister) release() {}

// runLaneRows is as many rows as leave a lane's keys and states in registers.
func runLaneRows(s state) int {
	const mostWords = 24
	n := 8
	for n > 1 && n*(1+s.words) > mostWords {
		n /= 2
	}
	return n
}

func (r *runLister) add(_ context.Context, in groupInput) (added bool, err error) {
	s, n, g := in.state(), in.flow.n, &r.lists
	p, wanted, err := r.printWanted(s)
	defer p.release()
	if err != nil {
		return false, err
	}
	const batchRows = 256 // At most.
	stretch := kernels.Ceil(n, r.stream.Device().Info().Multiprocessors*stretchesPerMultiprocessor*batchRows) * batchRows
	stretches := kernels.Ceil(n, stretch)
	listed, spilled := min(int(1.1*r.groupsPerRow*float64(n)), n), 2*stretches+n/wantedPerSpill
	if listed < n/wantedPerSpill/2 {
		listed = 0
	}
	var d draft
	defer func() { d.release() }()
	err = in.withRows(s, runLaneRows(s), func(rows kernels.Term) (err error) {
		d, err = g.collect(listed, spilled, func(lists kernels.Term) error {
			job := kernels.New("TotalRuns", rows, wanted, runLaneRows(s)).With(lists, n, stretch)
			return kernels.Launch(r.stream, job, kernels.PerThread(32*stretches))
		})
		return err
	})
	if err != nil || d.flagged || d.firstKey < g.highest {
		return false, err
	}
	g.highest, g.notLowest = d.lastKey, max(g.notLowest, ^d.firstKey)
	r.groupsPerRow = float64(d.listed) / float64(n)
	return true, g.keep(&d)
}

// dropsRuns reports whether a run that lies within a flow is certain to be a whole group, which is dropped unless it is wanted.
func (a *Aggregator) dropsRuns() bool {
	isKey := func(column int) bool { return column < len(a.keys.fields) }
	return a.facts.Wanted != nil && a.facts.ascend() && !slices.ContainsFunc(expr.Columns(a.facts.Wanted), isKey)
}

// printWanted returns the Wanted of a TotalRuns, and its program, which the caller releases.
// A group on which the condition fails is kept, so that it fails again where it counts.
func (r *runLister) printWanted(s state) (*program, kernels.Term, error) {
	f, source := newFlow(1)
	p, every := f.program(r.stream), kernels.New("EveryGroup").With(0)
	if !r.dropsRuns() {
		return p, every, nil
	}
	f = r.withResults(f, source, func(p *program) *group { return &group{program: p, state: &s} })
	conjuncts, err := f.conjuncts(r.facts.Wanted)
	if err != nil || builds(conjuncts) {
		return p, every, err
	}
	for _, conjunct := range conjuncts {
		fmt.Fprintf(&p.body, "      flags[j] &= !fn::is<false>(fn::passes(%s));\n", p.value(conjunct))
	}
	p.mostRows = 1
	wanted, err := p.term(sink{
		name: "WantedGroup", live: "true", close: "  }\n",
		open: "  WF_FN void test(const " + s.class + "* states, bool* flags) const {\n",
	})
	return p, wanted.With(0), err
}
