package bench

import (
	"context"

	"warpflight/cuda"
	"warpflight/gpu"
	"warpflight/gpu/expr"
)

func groupCases(rows int) (cases []benchCase) {
	for _, key := range []string{"dense32", "sparse64"} {
		for _, sh := range uniformShapes(rows, key, 10, fewKeys, rows/100, rows) {
			cases = append(cases, sh.groupSum())
		}
	}
	return cases
}

// groupSum sums a payload below 1000 for each key.
func (sh shape) groupSum() benchCase {
	amount := payload(0)
	amount.k = 1000
	return sh.newCase("group_sum", "", sh.distinctCount().expect, func(in *inputs) call {
		t := in.table(sh.keys[0], amount)
		return func(ctx context.Context, s *cuda.Stream) (result, error) {
			sum, err := gpu.Measure(t, expr.Sum, 1)
			if err != nil {
				return result{}, err
			}
			return tableResult(gpu.GroupBy(ctx, s, t, []int{0}, sum))
		}
	})
}
