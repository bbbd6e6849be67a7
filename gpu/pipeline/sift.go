package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"warpflight/cuda"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
)

// selectSink makes the program a Test of select.cuh.
var selectSink = sink{
	name:  "Filter",
	open:  "  WF_FN void test(const Row (&rows)[ROWS], bool (&flags)[ROWS]) const {\n",
	live:  "true",
	close: "    WF_UNROLL\n    for (int j = 0; j < ROWS; j++) flags[j] = live[j];\n  }\n",
}

// sifted is a flow whose stages have run.
type sifted struct {
	stream *cuda.Stream
	// flow has no stages. Of its positions only those of source count, and its
	// paths lead anywhere from the others.
	flow      Flow
	source    rows.Source
	count     int
	selection *rows.Selection // Nil if every position is known to be kept.
	// Until wait has been called, the count may be left to a counter, and the errors of the stages pending.
	counter func() (int, error)
	outcome verdict

	held []interface{ Release() }
}

// sift runs the stages, and keeps what they found of the sides that the nodes read.
func (f Flow) sift(ctx context.Context, s *cuda.Stream, used ...*node) (*sifted, error) {
	v, rest := f.sieved()
	return rest.siftBehind(ctx, s, v, used)
}

// siftBehind is sift for the rows that pass a sieve, which may be nil.
func (f Flow) siftBehind(ctx context.Context, s *cuda.Stream, v *sieve, used []*node) (*sifted, error) {
	k, err := f.startSifting(ctx, s, v, used)
	if err != nil {
		return nil, err
	}
	if err := k.wait(); err != nil {
		k.release()
		return nil, err
	}
	return k, nil
}

// siftOutputs is sift for all columns, but leaves the wait to the caller, which can print a kernel meanwhile.
func (f Flow) siftOutputs(ctx context.Context, s *cuda.Stream) (*sifted, error) {
	v, rest := f.sieved()
	return rest.startSifting(ctx, s, v, f.columns)
}

func (f Flow) startSifting(ctx context.Context, s *cuda.Stream, v *sieve, used []*node) (*sifted, error) {
	if f.err != nil {
		return nil, f.err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	k := &sifted{stream: s, flow: f, source: rows.All(s, f.n), count: f.n}
	if len(f.stages) == 0 && v == nil {
		return k, nil
	}
	k.flow.stages, k.flow.paths = nil, maps.Clone(f.paths)
	if err := k.run(f, v, used); err != nil {
		k.release()
		return nil, err
	}
	return k, nil
}

func (k *sifted) run(f Flow, v *sieve, used []*node) error {
	if len(f.stages) == 1 {
		if groups, ok := f.stages[0].(groupSource); ok {
			return groups.sift(k)
		}
	}
	p, sieve := f.behind(k.stream, v)
	defer p.release()
	for _, leaf := range leaves(used...) {
		if _, known := k.flow.paths[leaf.side]; known || leaf.side.first {
			continue
		}
		list, err := k.list(f.n)
		if err != nil {
			return err
		}
		k.flow.paths[leaf.side] = path{list}
		p.storeRows(leaf.side, list)
	}
	idle := len(p.phases)+len(p.body) == 0
	test, err := p.term(selectSink)
	if err != nil {
		return err
	}
	outcome, word, err := p.verdict()
	if err != nil {
		return err
	}
	var selection *rows.Selection
	switch {
	case sieve.Type == "":
		selection, err = rows.Select(k.stream, test.With(word), f.n)
	case idle:
		selection, err = rows.SelectSieved(k.stream, sieve, kernels.New("NoTest").With(0), f.n)
	default:
		selection, err = rows.SelectSieved(k.stream, sieve, test.With(word), f.n)
	}
	if err != nil {
		return err
	}
	k.keep(selection)
	k.outcome = outcome
	return nil
}

// keep takes over the selection of the positions that count.
func (k *sifted) keep(selection *rows.Selection) {
	k.selection, k.source, k.held = selection, selection.Source(), append(k.held, selection)
	k.counter = selection.Count
}

// wait makes the count known.
func (k *sifted) wait() (err error) {
	count := k.counter
	if count == nil {
		return nil
	}
	k.counter = nil
	if err := k.outcome.wait(); err != nil {
		return err
	}
	if k.count, err = count(); k.count == k.flow.n {
		k.selection, k.source = nil, rows.All(k.stream, k.count)
	}
	return err
}

// storeRows prints the writing of each live row's row of a side, at its position in a list.
func (p *program) storeRows(of *side, list cuda.Ptr) {
	fmt.Fprintf(&p.body, "      if (live[j]) %s[rows[j]] = %s[j];\n", p.address("found", "Row*", list), p.rowsOf(of))
}

// list allocates n rows, which k owns.
func (k *sifted) list(n int) (cuda.Ptr, error) {
	buffer, err := k.stream.Alloc(rowBytes * int64(n))
	k.held = append(k.held, buffer)
	return buffer.Ptr(), err
}

const rowBytes = 4

// positions lists the kept positions, in memory that k owns.
func (k *sifted) positions() (cuda.Ptr, error) {
	list, err := k.list(k.count)
	if err != nil || k.count == 0 {
		return list, err
	}
	return list, kernels.Launch(k.stream, kernels.New("ListRows", k.source.Term).With(list), k.source.Tiling.Shape())
}

// settled returns the kept rows as a flow of their own, which is good until k is released.
func (k *sifted) settled() (Flow, error) {
	if k.selection == nil {
		return k.flow, nil
	}
	list, err := k.positions()
	return k.flow.at(list, k.count), err
}

// compacted passes on a large flow that a join thins with its rows side by side, and any other as it
// is. A warp runs all of a sink's code for a single live row. How many rows live does not enter into
// the choice, so that other literals compile nothing.
func (f Flow) compacted(ctx context.Context, s *cuda.Stream, out func(Flow) error) error {
	joins := func(st stage) bool {
		probe, isProbe := st.(probeStage)
		filter, _ := st.(filterStage)
		return isProbe && probe.keep != keepAll || len(filter.gates) > 0
	}
	if f.n < LeastSieved || !slices.ContainsFunc(f.stages, joins) {
		return out(f)
	}
	// Where a sieve drops nearly all that the joins would, the sink runs the stages, and no row that they find is stored.
	v, rest := f.sieved()
	used, later := f.columns, []stage(nil)
	if v != nil && v.suffices {
		used, later, rest.stages = nil, rest.stages, nil
	}
	kept, err := rest.siftBehind(ctx, s, v, used)
	if errors.Is(err, cuda.ErrOutOfMemory) {
		return out(f)
	} else if err != nil {
		return err
	}
	defer kept.release()
	if f, err = kept.settled(); err != nil {
		return err
	}
	f.stages = later
	return out(f)
}

// sourceOf returns the rows of a side at the kept positions.
func (k *sifted) sourceOf(of *side) rows.Source {
	source := k.source
	if of.first {
		source = rows.Repeated(k.stream, 0, k.count)
	}
	for lists := range slices.Chunk(k.flow.pathTo(of), 2) {
		lists = append(lists, 0)
		source.Term = kernels.New("fn::FollowedRows", source.Term).With(lists[0], lists[1])
	}
	source.MayMiss, source.MaxBytes = of.mayMiss, k.source.MaxBytes
	return source
}

func (k *sifted) release() {
	k.outcome.reply.Discard()
	for _, item := range k.held {
		item.Release()
	}
}

// at returns the flow, which has no stages, at the n positions in a list.
func (f Flow) at(list cuda.Ptr, n int) Flow {
	paths := make(map[*side]path, len(f.paths)+1)
	for to, old := range f.paths {
		paths[to] = append(path{list}, old...)
	}
	f.paths, f.n = paths, n
	return f
}
