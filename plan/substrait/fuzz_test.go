package substrait_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"warpflight/plan/opt"
	"warpflight/plan/plantest"
	"warpflight/plan/substrait"
)

// FuzzLower gives lowering any bytes. A plan that it accepts must get through the optimiser, which checks its types.
func FuzzLower(f *testing.F) {
	for i, seed := range slices.Concat(goldenPlans, relationPlans) {
		plan, err := substrait.Decode(seed.plan)
		require.NoError(f, err)
		encoded, err := proto.Marshal(plan)
		require.NoError(f, err)
		if f.Add(encoded); i%4 == 0 {
			f.Add(seed.plan)
		}
	}
	f.Fuzz(func(t *testing.T, plan []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		rel, _, err := substrait.Lower(plan, plantest.Tables)
		if err == nil {
			_, err = opt.Optimize(rel, nil)
			require.NoError(t, err)
		} else {
			require.NotContains(t, err.Error(), "internal error")
		}
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(64<<20+len(plan)<<14))
	})
}
