package cuda_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda"
)

const poison = 0xa5a5a5a5a5a5a5a5

func TestSimulatorReportsBrokenKernels(t *testing.T) {
	d, s := open(t, cuda.Options{Kind: cuda.Simulated})
	k := kernel(t, d, "broken", `
if (a.n == 0 && lane() != 5) ballot(true);
if (a.n == 1 && thread_index() >= WARP) sync_block();
if (a.n == 2 && lane() < 16) ballot(true);
if (a.n == 2 && lane() >= 16) warp_add(1);
if (a.n == 3) *a.out = load(reinterpret_cast<const u128*>(a.in + 1));
if (a.n == 4) dynamic_shared()[64] = 0;
if (a.n == 5) a.out[2] = 0;
if (a.n == 6) *global_pointer<u64>(a.extra) = 1;
if (a.n == 7) *global_pointer<u32>(a.extra + 2) = 0;`)
	for n, want := range []string{
		"31 threads reached the warp collective", "96 threads reached the barrier", "divergence", "misaligned",
		"past its 64 bytes of shared memory", "past the end of a buffer of 9 bytes", "counters", "misaligned",
	} {
		b, err := s.Alloc(9)
		require.NoError(t, err)
		err = s.Launch(k, 2, 64, args(b.Ptr(), b.Ptr(), n, int(s.Counters())))
		b.Release()
		if err == nil {
			err = s.Sync()
		}
		require.ErrorIs(t, err, cuda.ErrKernel)
		require.ErrorContains(t, err, want)
		require.NoError(t, s.Sync())
	}
	require.ErrorIs(t, s.Launch(k, 1, 0, make([]uint64, 3)), cuda.ErrInvalidArgument)
}

func TestSimulatorPoisonsMemory(t *testing.T) {
	d, s := open(t, cuda.Options{Kind: cuda.Simulated})
	k := kernel(t, d, "peek", `
WF_SHARED(u64, fixed);
u64& dynamic = *reinterpret_cast<u64*>(dynamic_shared());
if (thread_index() != 0) return;
a.out[2 * block_index()] = fixed;
a.out[2 * block_index() + 1] = dynamic;
fixed = dynamic = 0;`)
	b, err := s.Alloc(5 * 8)
	require.NoError(t, err)
	defer b.Release()
	require.NoError(t, s.Fill(b.Ptr(), 0, 4*8))
	require.NoError(t, s.Launch(k, 2, 8, args(0, b.Ptr(), 0, 0)))
	require.Equal(t, slices.Repeat([]uint64{poison}, 5), download(t, s, b.Ptr(), 5))
}

func TestSimulatorScheduleFollowsItsSeed(t *testing.T) {
	const blocks = 6
	tickets := func(seed uint64) []uint64 {
		d, s := open(t, cuda.Options{Kind: cuda.Simulated, Seed: seed})
		// Each thread holds a lock while it takes a ticket, so one that waits must let the others run.
		k := kernel(t, d, "tickets", `
u64* lock = a.out + a.n;
while (atomic_cas(lock, 0, 1) != 0) {}
a.out[first()] = lock[1]++;
store_relaxed(lock, 0);`)
		out := zeros(t, s, blocks*threads+2)
		require.NoError(t, s.Launch(k, blocks, 0, args(0, out, blocks*threads, 0)))
		return download(t, s, out, blocks*threads)
	}
	one := tickets(1)
	require.Equal(t, one, tickets(1))
	require.NotEqual(t, one, tickets(2))
	for i, ticket := range slices.Sorted(slices.Values(one)) {
		require.EqualValues(t, i, ticket)
	}
}
