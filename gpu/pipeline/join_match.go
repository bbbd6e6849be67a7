package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// pairsPerGroup is PairPlaces::GROUP.
const pairsPerGroup = 2048

// matcher finds the partners that the rows of one flow have in a JoinTable.
type matcher struct {
	*JoinTable
	ctx    context.Context
	stream *cuda.Stream
	// left has the columns that the join's expressions read. The flows given to the
	// methods descend from it and start with those columns.
	left Flow
	keys []*node
	only test // Rows that fail it have no partner.
}

// found takes a flow and the side in which its rows have their partners.
type found func(f Flow, partners *side) error

// probe returns the stage that finds a first partner, in a new side.
func (m matcher) probe(k keep) (probeStage, error) {
	st := probeStage{index: m.index, side: &side{mayMiss: k != keepMatched}, keys: m.indexedKeys(), only: m.only, keep: k, tries: allTries}
	var err error
	st.test, err = m.pairTest(st.side)
	st.searches, st.blind = !st.test.isEmpty(), m.join.Kind == LeftSemiJoin && st.test.isEmpty()
	return st, err
}

// indexedKeys returns the keys that make a row's code.
func (m matcher) indexedKeys() []*node {
	if m.indexed == nil {
		return m.keys
	}
	return m.keys[m.indexed[0] : m.indexed[0]+1]
}

// pairTest is what is left to test of a pair whose codes agree.
func (m matcher) pairTest(partners *side) (t test, err error) {
	right := m.withColumns(Flow{graph: m.left.graph}, partners)
	if !m.index.exact || len(m.indexedKeys()) < len(m.keys) {
		keys := right.Project(m.join.RightKeys...)
		if m.builtKeys != nil {
			keys = Flow{graph: m.left.graph}.withStored(partners, m.builtKeys.Columns()...)
		}
		if keys.err != nil {
			return t, keys.err
		}
		for i, key := range keys.columns {
			if !slices.Contains(m.indexed, i) {
				t.keys = append(t.keys, keyPair{m.keys[i], key, m.join.NullsMatch[i]})
			}
		}
	}
	if m.join.Residual != nil {
		t.conjuncts, err = m.left.with(right.columns...).conjuncts(m.join.Residual)
	}
	return t, err
}

// first finds for each row one partner, which in a single join must be its only one.
// Without a residual, rows with equal keys get the same.
func (m matcher) first(f Flow, k keep, single bool, out found) error {
	if len(m.keys) == 0 && m.rows == 1 && m.only.isEmpty() && (k == keepMatched || k == keepAll && m.join.Residual == nil) {
		only := &side{first: true}
		t, err := m.pairTest(only)
		if err != nil {
			return err
		}
		return out(f.where(t), only)
	}
	st, err := m.probe(k)
	if err != nil {
		return err
	}
	if m.index.unique && k == keepMatched { // The one candidate needs no search.
		pair := st.test
		st.test, st.searches = test{}, false
		return out(f.then(st).where(pair), st.side)
	}
	if single && !m.index.unique {
		st.searches, st.single = true, true
	}
	if m.index.longRuns && m.join.Residual != nil || builds(st.test.conjuncts) {
		return m.firstOfMany(f, st, out)
	}
	return out(f.then(st), st.side)
}

// firstOfMany is first where runs are too long for one lane. Most searches end
// early, so it tries a few rows of each run and lists pairs only for the rest.
func (m matcher) firstOfMany(f Flow, st probeStage, out found) error {
	k, matched := st.keep, f.graph.hasRow(st.side)
	if st.keep, st.tries = keepAll, shortRun; st.single {
		st.tries = 0
	}
	if builds(st.test.conjuncts) { // A string is built for a position, so its pair needs one.
		st.tries, st.test = 0, test{}
	}
	kept, err := f.then(st).sift(m.ctx, m.stream, f.with(matched).columns...)
	if err != nil {
		return err
	}
	defer kept.release()
	partners, origin := kept.flow.paths[st.side][0], new(side)
	kept.flow.paths[origin] = nil
	if f, err = kept.settled(); err != nil {
		return err
	}
	rest := m
	rest.only.gates = append(slices.Clip(m.only.gates), gate{matched, false})
	err = rest.pairs(f, keepMatched, func(pairs Flow, candidates *side) error {
		return pairs.drain(m.stream, "RecordMatches", func(p *program) {
			p.failSingleIf(st.single, fmt.Sprintf("live[j] && fn::record_match<%t>(%s + %s[j], %s[j])",
				st.single, p.address("found", "Row*", partners), p.rowsOf(origin), p.rowsOf(candidates)))
		})
	})
	if err != nil {
		return err
	}
	if k != keepAll {
		f = f.where(test{gates: []gate{{matched, k == keepMatched}}})
	}
	return out(f, st.side)
}

// all pairs each row with every partner. With keepAll, a row without any is kept once.
func (m matcher) all(f Flow, k keep, out found) error {
	switch {
	case m.index.unique:
		return m.first(f, k, false, out)
	case k == keepMatched || m.index.exact && m.join.Residual == nil:
		return m.pairs(f, k, out)
	}
	// A row whose candidates all fail must stay in its place, so it is given none.
	return m.first(f, keepAll, false, func(f Flow, partners *side) error {
		m.only = test{gates: []gate{{f.graph.hasRow(partners), true}}}
		return m.pairs(f, keepAll, out)
	})
}

// pairs cuts the pipeline. It runs the stages so far, counts the candidates, and starts
// a flow on each slice of them, at least one, which drops those that are no partners.
func (m matcher) pairs(f Flow, k keep, out found) error {
	heads := probeStage{index: m.index, side: &side{mayMiss: true}, keys: m.indexedKeys(), only: m.only, keep: k}
	kept, err := f.then(heads).sift(m.ctx, m.stream, f.with(f.graph.hasRow(heads.side)).columns...)
	if err != nil {
		return err
	}
	defer kept.release()
	places, total, err := m.countPairs(kept, kept.flow.paths[heads.side][0])
	if err != nil {
		return err
	}
	if m.join.SlicePairs == 0 && total > column.MaxLen {
		return fmt.Errorf("%w: %d pairs of rows, and a column holds %d", types.ErrOverflow, total, column.MaxLen)
	}
	check := filterStage{}
	partners := &side{mayMiss: k == keepAll}
	if check.test, err = m.pairTest(partners); err != nil {
		return err
	}
	if partners.mayMiss {
		check.orMissing = partners
	}
	most := min(cmp.Or(m.join.SlicePairs, total), total, column.MaxLen)
	lists, err := kept.list(2 * most) // Every slice's work is queued before the next is written.
	if err != nil {
		return err
	}
	left, right := lists, lists+cuda.Ptr(rowBytes*most)
	for done := 0; ; {
		tiling := rows.Tile(m.stream, min(most, total-done))
		job := kernels.New("ListPairs").With(places, m.index.runsTerm(), done, tiling.Term(), left, right)
		if err := kernels.Launch(m.stream, job, tiling.Shape()); err != nil {
			return err
		}
		slice := kept.flow.at(left, tiling.Rows)
		if slice.paths[partners] = (path{right}); !check.isEmpty() {
			slice = slice.then(check)
		}
		if err := out(slice, partners); err != nil {
			return err
		}
		if done += tiling.Rows; done == total {
			return nil
		}
		// Waiting keeps the queue short, so that a huge join can be cancelled.
		if err := errors.Join(m.stream.Sync(), m.ctx.Err()); err != nil {
			return err
		}
	}
}

// countPairs returns the C++ PairPlaces of the kept rows, in memory that kept owns, and the number of pairs.
func (m matcher) countPairs(kept *sifted, heads cuda.Ptr) (kernels.Term, int, error) {
	list, err := kept.positions()
	if err != nil {
		return kernels.Term{}, 0, err
	}
	groups := kernels.Ceil(kept.count, pairsPerGroup)
	memory, err := kept.list(2*groups + 3*kept.count)
	if err != nil {
		return kernels.Term{}, 0, err
	}
	within := memory + cuda.Ptr(8*groups)
	places := kernels.New("PairPlaces").With(list, kept.count, memory, within, within+cuda.Ptr(8*kept.count))
	total, err := ask(m.stream, kernels.New("CountPairs").With(places, m.index.runsTerm(), heads), kernels.Shape{Blocks: groups}, uint64(kept.count))
	if err != nil {
		return kernels.Term{}, 0, err
	}
	return places, int(total[0]), nil
}
