package catalog

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
	"warpflight/exec/resident"
	"warpflight/exec/resident/residenttest"
	"warpflight/gpu/column"
)

const testBudget = 256 << 10

func tightStream(t *testing.T, hostBytes int64) *cuda.Stream {
	t.Helper()
	s, err := residenttest.Device(t, testBudget, hostBytes).NewStream()
	require.NoError(t, err)
	return s
}

// repeating returns strings that are worth coding, whose keys change along the way.
func repeating(n int) []string {
	values := make([]string, n)
	for i := range values {
		values[i] = "value " + strconv.Itoa(i/6000*10+i%10)
	}
	return values
}

func evictAll(t *testing.T, s *cuda.Stream) {
	t.Helper()
	_, err := resident.Of(s.Device()).Reclaim(testBudget)
	require.NoError(t, err)
	require.Zero(t, s.Device().Memory().InUse())
}

func TestFormsAndStatisticsOutliveEviction(t *testing.T) {
	for _, hostBytes := range []int64{0, 16 * testBudget} {
		s, values := tightStream(t, hostBytes), repeating(30_000)
		c, _ := openDurable(t, s, t.TempDir())
		c.PackRows = 1
		require.NoError(t, upload(t.Context(), s, c, Create, 0, values))
		table := pin(t, c)
		keys := table.chunks[0].Form(0).Keys
		require.NotNil(t, keys)
		evictAll(t, s)

		loads := resident.Of(s.Device()).Stats().Loads
		statistics, err := table.Statistics(t.Context(), s.Device(), 0)
		require.NoError(t, err)
		require.InDelta(t, 50, statistics.Distinct, 3)
		require.Equal(t, loads, resident.Of(s.Device()).Stats().Loads)

		require.Equal(t, values, current(t, s, c))
		require.Same(t, keys, table.chunks[1].Form(0).Keys)
	}
}

func TestAScanThatIsRefusedMemoryLeaksNothing(t *testing.T) {
	s, values := tightStream(t, 0), repeating(300)
	c, _ := openDurable(t, s, t.TempDir())
	c.PackRows = 1
	require.NoError(t, upload(t.Context(), s, c, Create, 0, values))
	evictAll(t, s)
	taken, err := s.Alloc(testBudget - testBudget/8) // So that the columns only pass through.
	require.NoError(t, err)
	defer taken.Release()
	table := pin(t, c)
	cudatest.FailEachAllocation(t, s, func(s *cuda.Stream) error {
		return table.chunks[0].Unpack(t.Context(), s, 100_000, func(*column.Table, int) error { return nil })
	})
}

func TestARehearsalLoadsNothing(t *testing.T) {
	s := cudatest.ColdStream(t)
	cache, err := resident.Attach(s.Device(), resident.Budgets{DeviceBytes: testBudget, HostBytes: 16 * testBudget})
	require.NoError(t, err)
	t.Cleanup(cache.Close)
	c := &Catalog{}
	t.Cleanup(c.Close)
	require.NoError(t, upload(t.Context(), s, c, Create, 0, repeating(4000)))
	evictAll(t, s)
	before, rows, table := resident.Of(s.Device()).Stats(), 0, pin(t, c)
	s.Serve(t.Context(), func(rehearsal *cuda.Stream) {
		require.NoError(t, table.Unpack(t.Context(), rehearsal, 100_000, func(_ *column.Table, n int) error {
			rows += n
			return nil
		}))
	})
	_, err = s.Kernel("idle", func() cuda.Source {
		return cuda.Source{Name: "idle", Text: "struct IdleArgs { long unused; };\nWF_KERNEL(IdleArgs, args) {}", Threads: 32}
	})
	require.NoError(t, err)
	require.Equal(t, 4000, rows)
	require.Equal(t, before, resident.Of(s.Device()).Stats())
}
