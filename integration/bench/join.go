package bench

import (
	"context"

	"warpflight/cuda"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

// joinCases builds the ids below k and probes them with rows that each have one partner.
func joinCases(rows int) (cases []benchCase) {
	for _, key := range []string{"dense32", "sparse64"} {
		for _, sh := range uniformShapes(rows, key, rows/100, rows/4) {
			cases = append(cases, sh.innerJoin())
		}
	}
	return cases
}

func (sh shape) innerJoin() benchCase {
	key := sh.keys[0]
	return sh.newCase("inner_join", "", func() int { return sh.rows }, func(in *inputs) call {
		left, built := in.table(key), in.sized(recipe{encoding: key.encoding}, int(key.k))
		return func(ctx context.Context, s *cuda.Stream) (result, error) {
			right, err := column.NewTable(built.Retain())
			if err != nil {
				return result{}, err
			}
			defer right.Release()
			return tableResult(gpu.InnerJoin(ctx, s, left, right, types.NullsEqual))
		}
	})
}
