package pipeline

import (
	"context"
	"fmt"
	"slices"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// Left is the side of a join that streams.
type Left struct {
	Types []types.DataType
	// Flows passes the rows on in order, and returns the first error.
	Flows func(out func(Flow) error) error
}

// Run passes the join's rows to out, which borrows each flow. They come in the order
// of the left rows, each with its partners in their order. If it is known that no row
// can have a partner, and none without is wanted, the left side is not run.
func (t *JoinTable) Run(ctx context.Context, s *cuda.Stream, left Left, out func(Flow) error) error {
	r := joinRun{JoinTable: t, ctx: ctx, stream: s, out: out}
	kind := t.join.Kind
	if slices.Contains([]JoinKind{RightJoin, FullJoin, RightSemiJoin, RightAntiJoin}, kind) {
		flags, err := rows.Filled(s, int64(t.rows), 0)
		if err != nil {
			return err
		}
		r.matched = column.New(column.Parts{Type: types.Of(types.Bool8), Len: t.rows, Data: flags})
		defer r.matched.Release()
	}
	if t.index.coded > 0 || slices.Contains([]JoinKind{LeftJoin, FullJoin, LeftSingleJoin, LeftAntiJoin, LeftMarkJoin}, kind) {
		if err := left.Flows(r.probe); err != nil {
			return err
		}
	}
	if r.matched == nil {
		return nil
	}
	return r.rightRows(left.Types)
}

// joinRun is one pass of a left side over a table.
type joinRun struct {
	*JoinTable
	ctx    context.Context
	stream *cuda.Stream
	out    func(Flow) error
	// matched flags the right rows that have a partner, if the kind asks.
	matched *column.Column
}

func (r joinRun) matcher(t *JoinTable, left Flow, keys []expr.Expr) (matcher, error) {
	if left.err != nil {
		return matcher{}, left.err
	}
	nodes, err := left.nodes(keys...)
	return matcher{JoinTable: t, ctx: r.ctx, stream: r.stream, left: left, keys: nodes}, err
}

func (r joinRun) probe(f Flow) error {
	m, err := r.matcher(r.JoinTable, f, r.join.LeftKeys)
	if err != nil {
		return err
	}
	switch r.join.Kind {
	case InnerJoin, RightJoin:
		return m.all(f, keepMatched, r.pairs)
	case LeftJoin, FullJoin:
		return m.all(f, keepAll, r.pairs)
	case LeftSingleJoin:
		return m.first(f, keepAll, true, r.pairs)
	case LeftSemiJoin:
		return m.first(f, keepMatched, false, func(f Flow, _ *side) error { return r.out(f) })
	case LeftAntiJoin, LeftMarkJoin:
		return r.mark(m, f)
	default:
		if r.flagsFirstOnly() {
			return m.first(f, keepMatched, false, r.flag)
		}
		return r.flagAll(m, f)
	}
}

// flagAll flags every partner of every row. Only long runs, and tests that build strings, need the pairs listed.
func (r joinRun) flagAll(m matcher, f Flow) error {
	st, err := m.probe(keepMatched)
	if err != nil {
		return err
	}
	if m.index.unique && !st.searches || m.index.longRuns || builds(st.test.conjuncts) {
		return m.all(f, keepMatched, r.flag)
	}
	st.searches, st.flags = true, r.matched.Data()
	return f.then(st).drain(r.stream, "FlagAllPartners", func(*program) {})
}

// pairs passes on rows with the columns of their partners.
func (r joinRun) pairs(f Flow, partners *side) error {
	if f = r.withColumns(f, partners); r.matched == nil {
		return r.out(f)
	}
	// Stages have no effects, as a sink may run them any number of times.
	kept, err := f.sift(r.ctx, r.stream, f.with(f.graph.hasRow(partners)).columns...)
	if err != nil {
		return err
	}
	defer kept.release()
	if f, err = kept.settled(); err == nil {
		err = r.flag(f, partners)
	}
	if err != nil {
		return err
	}
	return r.out(f)
}

func (r joinRun) flag(f Flow, partners *side) error {
	return f.drain(r.stream, "FlagPartners", func(p *program) {
		fmt.Fprintf(&p.body, "      fn::flag_row(%s, live[j], %s[j]);\n", p.address("flags", "u8*", r.matched.Data()), p.rowsOf(partners))
	})
}

// flagsFirstOnly reports whether one right row stands for all with its key, which spares listing the pairs.
func (r joinRun) flagsFirstOnly() bool { return r.join.needs() == oneRow && !r.index.unique }

// rightRows passes on the right rows that the kind wants once all left rows have been seen.
func (r joinRun) rightRows(leftTypes []types.DataType) error {
	f, own := newFlow(r.rows)
	f = r.withColumns(f, own)
	wanted := func(f Flow, flagged *side) Flow {
		return f.where(test{gates: []gate{{f.graph.stored(flagged, r.matched), r.join.Kind == RightSemiJoin}}})
	}
	switch {
	case r.flagsFirstOnly():
		m, err := r.matcher(r.JoinTable, f, r.join.RightKeys)
		if err != nil {
			return err
		}
		return m.first(f, keepAll, false, func(f Flow, first *side) error { return r.out(wanted(f, first)) })
	case r.join.Kind == RightSemiJoin || r.join.Kind == RightAntiJoin:
		return r.out(wanted(f, own))
	}
	right := f.columns
	f.columns, f.types = nil, nil
	nulls := &side{first: true}
	for _, t := range leftTypes {
		null, err := Constants(r.stream, t, []*expr.Literal{expr.Null(t)})
		if err != nil {
			return err
		}
		defer null.Release()
		f = f.withStored(nulls, null)
	}
	return r.out(wanted(f.with(right...), own))
}
