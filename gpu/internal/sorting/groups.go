package sorting

import (
	"context"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// Groups cuts positions into runs, which are numbered from 0.
type Groups struct {
	heads          *rows.Selection
	starts, before *column.Column
	rows           int
}

// Peers groups the positions of order, which sorts the keys, where their rows tie.
func Peers(ctx context.Context, s *cuda.Stream, keys []Key, order *column.Column) (*Groups, error) {
	st, err := newSorter(ctx, s, keys, order.Len())
	if err != nil {
		return nil, err
	}
	defer st.release()
	return st.peers(listed(order))
}

func (st *sorter) peers(sorted input) (*Groups, error) {
	return newGroups(st.s, kernels.New("SortKeyChange", st.keys).With(sorted.term()), sorted.count)
}

// newGroups starts a group at each of n positions where begins, a C++ function object, is true.
func newGroups(s *cuda.Stream, begins kernels.Term, n int) (_ *Groups, err error) {
	g := &Groups{rows: n}
	if g.heads, err = rows.Where(s, begins, 1, n); err == nil {
		g.starts, err = input{}.at(s, g.heads.Source())
	}
	if err == nil {
		count := kernels.New("SortGroupsBefore").With(g.starts.Data(), g.Count())
		g.before, err = rows.Map(s, rows.All(s, kernels.Ceil(n, 32)), count, types.Int32)
	}
	if err != nil {
		g.Release()
		return nil, err
	}
	return g, nil
}

// Count returns the number of groups.
func (g *Groups) Count() int { return g.starts.Len() }

// Term is the C++ SortGroups.
func (g *Groups) Term() kernels.Term {
	return kernels.New("SortGroups").With(g.heads.Bitmap(), g.before.Data(), g.starts.Data(), g.Count(), g.rows)
}

// Numbers returns, as Int32, the group of each position.
func (g *Groups) Numbers(s *cuda.Stream) (*column.Column, error) {
	return rows.Map(s, rows.All(s, g.rows), g.Term(), types.Int32)
}

// Release frees the groups. Nil is ignored.
func (g *Groups) Release() {
	if g != nil {
		g.heads.Release()
		g.starts.Release()
		g.before.Release()
	}
}
