package cuda_test

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda/cudatest"
)

func randomWords(n int) []uint64 {
	r := rand.New(rand.NewPCG(1, uint64(n)))
	words := make([]uint64, n)
	for i := range words {
		words[i] = r.Uint64()
	}
	return words
}

func TestBitFunctions(t *testing.T) {
	s := cudatest.Stream(t)
	k := kernel(t, s.Device(), "bits", `
for (u64 i = first(); i < a.n; i += stride()) {
  const u64 x = a.in[2 * i], y = a.in[2 * i + 1];
  const u32 lo = u32(x), hi = u32(x >> 32);
  const u64 results[] = {
      u64(popcount(x)), u64(popcount(lo)), u64(count_trailing_zeros(x)), u64(count_trailing_zeros(lo)),
      u64(count_leading_zeros(x)), u64(count_leading_zeros(lo)), multiply_high(x, y), multiply_high(lo, hi),
      funnel_right(lo, hi, u32(y)), funnel_left(lo, hi, u32(y)), byte_swap(x), u64((u128(x >> 1) << 64 | y) / (x | 1)),
      bit_cast<u64>(f64(x) * f64(y) + f64(lo))};
  WF_UNROLL
  for (int j = 0; j < 13; j++) a.out[13 * i + j] = results[j];
}`)
	const n = 300
	in := randomWords(2 * n)
	var want []uint64
	for i := range n {
		in[2*i] = in[2*i]>>(i%32)<<(i%29) | 1<<31
		x, y := in[2*i], in[2*i+1]
		lo, hi := uint32(x), uint32(x>>32)
		high64, _ := bits.Mul64(x, y)
		high32, _ := bits.Mul32(lo, hi)
		quotient, _ := bits.Div64(x>>1, y, x|1)
		want = append(want,
			uint64(bits.OnesCount64(x)), uint64(bits.OnesCount32(lo)), uint64(bits.TrailingZeros64(x)),
			uint64(bits.TrailingZeros32(lo)), uint64(bits.LeadingZeros64(x)), uint64(bits.LeadingZeros32(lo)),
			high64, uint64(high32), uint64(uint32(x>>(y%32))), x<<(y%32)>>32, bits.ReverseBytes64(x), quotient,
			math.Float64bits(float64(float64(x)*float64(y))+float64(lo)))
	}
	out := zeros(t, s, len(want))
	require.NoError(t, s.Launch(k, 2, 0, args(upload(t, s, in), out, n, 0)))
	require.Equal(t, want, download(t, s, out, len(want)))
}

func TestMultiplyAndAddRoundTwice(t *testing.T) {
	s := cudatest.Stream(t)
	k := kernel(t, s.Device(), "multiply_add", `
const f64* x = reinterpret_cast<const f64*>(a.in);
if (first() == 0) *a.out = bit_cast<u64>(x[0] * x[1] + x[2]);`)
	const e = 0x1p-30 // Fused, (1 + e)(1 - e) - 1 would be -e*e.
	in := upload(t, s, []uint64{math.Float64bits(1 + e), math.Float64bits(1 - e), math.Float64bits(-1)})
	require.NoError(t, s.Launch(k, 1, 0, args(in, in, 0, 0)))
	require.Equal(t, []uint64{0}, download(t, s, in, 1))
}

func TestWarpCollectives(t *testing.T) {
	s := cudatest.Stream(t)
	k := kernel(t, s.Device(), "collectives", `
for (u64 i = first(); i < a.n; i += stride()) {
  const u64 x = a.in[i];
  u64* out = a.out + 7 * i;
  out[0] = ballot(x & 1);
  out[1] = shuffle(x, int(x >> 8 & (WARP - 1)));
  out[2] = bit_cast<u32>(shuffle(f32(x & 255), 0));
  out[3] = shuffle_up(x, 3);
  out[4] = match_any(u32(x % 5));
  sync_warp();
  out[5] = warp_add(u32(x));
  out[6] = lane();
}`)
	in := randomWords(5 * threads)
	var want []uint64
	for warp := range slices.Chunk(in, s.Device().Info().WarpSize) {
		for lane, x := range warp {
			var odd, same, sum uint32
			for i, y := range warp {
				odd |= uint32(y&1) << i
				if y%5 == x%5 {
					same |= 1 << i
				}
				sum += uint32(y)
			}
			up := x
			if lane >= 3 {
				up = warp[lane-3]
			}
			want = append(want, uint64(odd), warp[x>>8%uint64(len(warp))], uint64(math.Float32bits(float32(warp[0]&255))),
				up, uint64(same), uint64(sum), uint64(lane))
		}
	}
	out := zeros(t, s, len(want))
	require.NoError(t, s.Launch(k, 3, 0, args(upload(t, s, in), out, len(in), 0)))
	require.Equal(t, want, download(t, s, out, len(want)))
}

func TestAtomics(t *testing.T) {
	s := cudatest.Stream(t)
	k := kernel(t, s.Device(), "atomics", `
for (u64 i = first(); i < a.n; i += stride()) {
  const u64 x = a.in[i];
  atomic_add(a.out, x);
  atomic_min(a.out + 1, x);
  atomic_max(a.out + 2, x);
  atomic_or(a.out + 3, x & x >> 20 & x >> 40);
  atomic_and(a.out + 4, x | 0xff00);
  atomic_xor(a.out + 5, x);
  for (u64 seen = load_relaxed(a.out + 6), now; (now = atomic_cas(a.out + 6, seen, seen + x)) != seen;) seen = now;
  atomic_add(a.out + 7, atomic_exchange(a.out + 8, x));
  atomic_max(reinterpret_cast<u32*>(a.out + 9), u32(x));
  store_relaxed(reinterpret_cast<u32*>(a.out + 9) + 1, 7);
}`)
	in := randomWords(2000)
	want := []uint64{0, math.MaxUint64, 0, 0, math.MaxUint64, 0, 0, 0, 0, 0}
	out := upload(t, s, want)
	require.NoError(t, s.Launch(k, 5, 0, args(upload(t, s, in), out, len(in), 0)))
	got := download(t, s, out, len(want))
	for _, x := range in {
		want[0], want[1], want[2] = want[0]+x, min(want[1], x), max(want[2], x)
		want[3], want[4], want[5] = want[3]|x&(x>>20)&(x>>40), want[4]&(x|0xff00), want[5]^x
		want[9] = max(want[9], 7<<32|uint64(uint32(x)))
	}
	require.Contains(t, in, got[8])
	want[6], want[7], want[8] = want[0], want[0]-got[8], got[8]
	require.Equal(t, want, got)
}

// The kernel has the shape of a real reduction: shared memory of both kinds, then the last block to finish
// answers and puts the counters back.
func TestSharedMemoryCountersAndReply(t *testing.T) {
	s := cudatest.Stream(t)
	k := kernel(t, s.Device(), "sum", `
WF_SHARED(u64[2], totals);
u64* parts = reinterpret_cast<u64*>(dynamic_shared() + a.n / 16 * 16) - BLOCK;
u64* counters = global_pointer<u64>(a.extra);
parts[thread_index()] = 0;
for (u64 i = first(); i < 1000; i += stride()) parts[thread_index()] += load_once(a.in + i);
if (thread_index() == 0) totals[1] = 0;
sync_block();
atomic_add(totals + 1, parts[BLOCK - 1 - thread_index()]);
sync_block();
if (thread_index() != 0) return;
atomic_add(counters, totals[1]);
fence();
if (atomic_add(counters + 1, 1) + 1 < grid_blocks()) return;
fence();
a.out[0] = atomic_exchange(counters, 0);
store_relaxed(counters + 1, 0);`)
	in := randomWords(1000)
	var sum uint64
	for _, x := range in {
		sum += x
	}
	p := upload(t, s, in)
	for _, shared := range []int{threads * 8, s.Device().Info().MaxSharedBytes} {
		reply, err := s.Reply(2)
		require.NoError(t, err)
		require.GreaterOrEqual(t, k.Resident(shared), s.Device().Info().Multiprocessors)
		require.NoError(t, s.Launch(k, k.Resident(shared), shared, args(p, reply.Ptr(), shared, int(s.Counters()))))
		got, err := reply.Wait()
		require.NoError(t, err)
		require.Equal(t, []uint64{sum, 0}, got)
	}
}

func TestLoadsAndStoresOfEveryWidth(t *testing.T) {
	s := cudatest.Stream(t)
	k := kernel(t, s.Device(), "widths", `
struct alignas(16) Four { u32 words[4]; };
const auto move = [&](auto zero, int offset) {
  using T = decltype(zero);
  const T* from = reinterpret_cast<const T*>(reinterpret_cast<const u8*>(a.in) + offset);
  T* to = reinterpret_cast<T*>(reinterpret_cast<u8*>(a.out) + offset);
  to[0] = load(from);
  to[1] = load_once(from + 1);
};
if (first() != 0) return;
move(Four{}, 0), move(i128{}, 32), move(f64{}, 64), move(f32{}, 80), move(i16{}, 88), move(i8{}, 92), move(u8{}, 94);`)
	in := randomWords(12)
	out := zeros(t, s, len(in))
	require.NoError(t, s.Launch(k, 1, 0, args(upload(t, s, in), out, 0, 0)))
	require.Equal(t, in, download(t, s, out, len(in)))
}
