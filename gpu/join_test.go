package gpu_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda/cudatest"
	"warpflight/gpu"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

// joinedRows are the results of joins, by trying every pair. -1 is null.
type joinedRows struct{ inner, left, full, semi, anti [][2]int }

func joinByHand(left, right []any, nulls types.NullEquality) (want joinedRows) {
	matched := make([]bool, len(right))
	for l, x := range left {
		before := len(want.inner)
		for r, y := range right {
			if x == y && (x != nil || nulls == types.NullsEqual) {
				want.inner, want.left, matched[r] = append(want.inner, [2]int{l, r}), append(want.left, [2]int{l, r}), true
			}
		}
		if alone := [2]int{l, -1}; len(want.inner) == before {
			want.left, want.anti = append(want.left, alone), append(want.anti, alone)
		} else {
			want.semi = append(want.semi, alone)
		}
	}
	want.full = append(want.full, want.left...)
	for r, has := range matched {
		if !has {
			want.full = append(want.full, [2]int{-1, r})
		}
	}
	return want
}

func (r rig) requireRowNumbers(want [][2]int, columns ...*gpu.Column) {
	r.Helper()
	for side, c := range columns {
		numbers := make([]any, len(want))
		for i, pair := range want {
			if pair[side] >= 0 {
				numbers[i] = pair[side]
			}
		}
		gputest.RequireSame(r.T, gputest.Col(int32Type, numbers...), gputest.Read(r.T, r.s, c))
	}
}

func TestHashJoin(t *testing.T) {
	r := newRig(t).clean()
	pairs := func(want [][2]int) func(*gpu.Table, error) {
		return func(got *gpu.Table, err error) {
			require.NoError(t, err)
			defer got.Release()
			require.Equal(t, 2, got.NumCols())
			r.requireRowNumbers(want, got.Columns()...)
		}
	}
	keys := func(n, distinct int) values {
		rows := []any{nil}
		for _, id := range r.rng.Perm(n) {
			rows = append(rows, id%distinct)
		}
		return gputest.Col(int64Type, rows...)
	}
	for _, built := range []values{keys(0, 1), keys(200, 200), keys(200, 30)} {
		for _, nulls := range []types.NullEquality{types.NullsEqual, types.NullsUnequal} {
			right := r.tableOf(built)
			join, err := gpu.NewHashJoin(r.ctx(), r.s, right, nulls)
			require.NoError(t, err)
			t.Cleanup(join.Release)
			for _, probed := range []values{keys(20, 20), keys(300, 300)} {
				left, want := r.tableOf(probed), joinByHand(probed.Rows, built.Rows, nulls)
				pairs(want.inner)(join.Inner(r.ctx(), r.s, left))
				pairs(want.left)(join.Left(r.ctx(), r.s, left))
				pairs(want.full)(join.Full(r.ctx(), r.s, left))
				r.requireRowNumbers(want.semi, r.keep(join.Semi(r.ctx(), r.s, left)))
				r.requireRowNumbers(want.anti, r.keep(join.Anti(r.ctx(), r.s, left)))

				pairs(want.inner)(gpu.InnerJoin(r.ctx(), r.s, left, right, nulls))
				pairs(want.left)(gpu.LeftJoin(r.ctx(), r.s, left, right, nulls))
				pairs(want.full)(gpu.FullJoin(r.ctx(), r.s, left, right, nulls))
				r.requireRowNumbers(want.semi, r.keep(gpu.SemiJoin(r.ctx(), r.s, left, right, nulls)))
				r.requireRowNumbers(want.anti, r.keep(gpu.AntiJoin(r.ctx(), r.s, left, right, nulls)))
			}
		}
	}

	table := r.tableOf(keys(50, 5))
	cudatest.FailEachAllocation(t, r.s, func(s *gpu.Stream) error {
		joined, err := gpu.FullJoin(r.ctx(), s, table, table, types.NullsUnequal)
		joined.Release()
		return err
	})
	for want, left := range map[error]*gpu.Table{
		gpu.ErrInvalidArgument: nil,
		gpu.ErrTypeMismatch:    r.tableOf(gputest.Col(int32Type, 1)),
		gpu.ErrSizeMismatch:    r.tableOf(keys(1, 1), keys(1, 1)),
	} {
		_, err := gpu.InnerJoin(r.ctx(), r.s, left, table, types.NullsEqual)
		require.ErrorIs(t, err, want)
	}
}
