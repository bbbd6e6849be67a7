package gpu_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu"
	"warpflight/gpu/gputest"
)

func TestPartitionByHash(t *testing.T) {
	t.Parallel()
	parallel(t, "strings", func(r rig) {
		const n, ways = 3000, 5
		keys := gputest.Generator{Rand: r.rng, Distribution: gputest.Pairs, Nulls: 0.1}.Column(stringType, n)
		dealt, parts, err := gpu.PartitionByHash(r.Context(), r.s, r.tableOf(rowNumbers(n)), r.tableOf(keys), 1, ways)
		require.NoError(r, err)
		defer dealt.Release()
		rows, partOf, seen := gputest.ReadTable(r.T, r.s, dealt)[0].Rows, map[any]int{}, map[int64]bool{}
		require.Len(r, parts, ways)
		for i, part := range parts {
			require.Greater(r, part.Rows, n/ways/2)
			require.Less(r, part.Low, part.High)
			var numbers []int64
			for _, row := range rows[:part.Rows] {
				number, _ := row.(int64)
				if earlier, known := partOf[keys.Rows[number]]; known {
					require.Equal(r, earlier, i)
				}
				numbers, partOf[keys.Rows[number]], seen[number] = append(numbers, number), i, true
			}
			require.True(r, slices.IsSorted(numbers))
			rows = rows[part.Rows:]
		}
		require.Len(r, seen, n)
	})
}
