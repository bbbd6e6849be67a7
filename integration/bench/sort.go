package bench

import (
	"context"

	"warpflight/cuda"
	"warpflight/gpu"
	"warpflight/gpu/column"
)

// sortCases sorts by a key with as many ids as rows, and returns it with its payload.
func sortCases(rows int) (cases []benchCase) {
	for _, key := range []string{"dense32", "sparse64"} {
		cases = append(cases, keyed(key, rows, uniform(rows).as(keyEncodings[key])).sort())
	}
	return cases
}

func (sh shape) sort() benchCase {
	return sh.onTable("sort", "", func() int { return sh.rows },
		func(ctx context.Context, s *cuda.Stream, t *column.Table, _ []int) (*column.Table, error) {
			return gpu.Sort(ctx, s, t, []gpu.SortKey{{Column: 0}})
		})
}
