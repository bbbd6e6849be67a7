package gpu_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu"
	"warpflight/gpu/gputest"
)

func (r rig) describe(v values) *gpu.Description {
	r.Helper()
	d, err := gpu.Describe(r.ctx(), r.s, r.upload(v))
	require.NoError(r, err)
	return d
}

func TestDescribe(t *testing.T) {
	r := newRig(t)
	const n = 40_000
	for _, distinct := range []int{1, 7, 300, 6000, n} {
		// Every fifth row is null, which takes no value away unless all differ.
		numbers := generate(gputest.Type("int64"), n, func(row int) any {
			if row%5 == 4 {
				return nil
			}
			return (row-row/5)%distinct*1000 - 5000
		})
		want := min(distinct, n-n/5)
		d := r.describe(numbers)
		require.Equal(t, [4]int64{n, n / 5, -5000, int64(want-1)*1000 - 5000}, [4]int64{d.Rows, d.Nulls, d.Min, d.Max})
		require.True(t, d.Ranged)
		require.InEpsilon(t, want, d.Distinct(), 0.07)

		d = r.describe(generate(gputest.Type("string"), n, func(row int) any { return fmt.Sprint("customer #", row%distinct) }))
		require.False(t, d.Ranged)
		require.InEpsilon(t, distinct, d.Distinct(), 0.07)
	}
	require.EqualValues(t, 5000, r.describe(generate(int32Type, n, func(row int) any { return row % 5000 })).Distinct(), "a full range")
}

func TestDescriptionsAddUp(t *testing.T) {
	r := newRig(t)
	var all gpu.Description
	for _, rows := range [][]any{{}, {nil}, {5, nil, 7}, {nil, nil}, {7, int64(math.MinInt64), int64(math.MaxInt64)}} {
		all.Add(r.describe(gputest.Col(gputest.Type("int64"), rows...)))
	}
	require.Equal(t, [5]int64{9, 4, math.MinInt64, math.MaxInt64, 4}, [5]int64{all.Rows, all.Nulls, all.Min, all.Max, all.Distinct()})
	require.True(t, all.Ranged)

	unsigned := r.describe(gputest.Col(gputest.Type("uint64"), 1))
	require.True(t, unsigned.Ranged)
	unsigned.Add(r.describe(gputest.Col(gputest.Type("uint64"), uint64(math.MaxUint64))))
	require.False(t, unsigned.Ranged, "a value past int64")
}

func TestDescribeKnowsTheOrder(t *testing.T) {
	r := newRig(t)
	order := func(chunks ...[]any) [2]bool {
		var all gpu.Description
		for _, rows := range chunks {
			all.Add(r.describe(gputest.Col(gputest.Type("int64"), rows...)))
		}
		return [2]bool{all.Ascending, all.Increasing}
	}
	require.Equal(t, [2]bool{true, true}, order(nil, []any{-5, 2}, nil, []any{3}))
	require.Equal(t, [2]bool{true, false}, order([]any{1, 2}, []any{2, 3}))
	require.Equal(t, [2]bool{}, order([]any{1, 3}, []any{2, 4}))
	require.Equal(t, [2]bool{}, order([]any{1, nil, 3}))
	require.Equal(t, [2]bool{}, order([]any{1}, []any{nil}, []any{3}))
	for _, at := range []int{1, 32, 1 << 14, 39_999} {
		for back, want := range [][2]bool{{true, true}, {true, false}, {}} {
			rows := generate(gputest.Type("int64"), 40_000, func(row int) any { return row }).Rows
			rows[at] = at - back
			require.Equal(t, want, order(rows), "row %d less %d", at, back)
		}
	}
}
