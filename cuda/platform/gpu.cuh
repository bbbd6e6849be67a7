// The platform of an NVIDIA GPU, for NVRTC.
#define WF_FN __device__ __forceinline__
#define WF_COLD __device__ __noinline__
#define WF_UNROLL _Pragma("unroll")
#define WF_NO_UNROLL _Pragma("unroll 1")
#define WF_MATH(name) ::name
#define WF_KERNEL(Args, args) \
  extern "C" __global__ void __launch_bounds__(WF_LAUNCH_BOUNDS) WF_ENTRY(const __grid_constant__ Args args)
#define WF_SHARED(Type, name) __shared__::wf::platform::Same<Type> name
// NVRTC still declares a global ballot, which `using namespace wf` would make ambiguous.
#define ballot warp_ballot

namespace wf {
namespace platform {

template <>
struct Unsigned<16> : Identity<uint4> {};

constexpr u32 ALL_LANES = 0xffffffffu;
extern __shared__ __align__(16) u8 dynamic_bytes[];

}  // namespace platform

constexpr int WARP = 32;
constexpr int BLOCK = WF_THREADS;

template <class To, class From>
WF_FN To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From), "bit_cast keeps the size");
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

WF_FN int thread_index() {
  __builtin_assume(threadIdx.x < BLOCK);
  return threadIdx.x;
}
WF_FN int lane() { return threadIdx.x % WARP; }
WF_FN int block_index() { return blockIdx.x; }
WF_FN int grid_blocks() { return gridDim.x; }
WF_FN u8* dynamic_shared() { return platform::dynamic_bytes; }

WF_FN void sync_block() { __syncthreads(); }
WF_FN void sync_warp() { __syncwarp(); }
WF_FN void fence() { __threadfence(); }

WF_FN u32 ballot(bool vote) { return __ballot_sync(platform::ALL_LANES, vote); }
WF_FN u32 match_any(u32 value) { return __match_any_sync(platform::ALL_LANES, value); }

template <class T>
WF_FN T shuffle(T value, int from) {
  return bit_cast<T>(__shfl_sync(platform::ALL_LANES, bit_cast<platform::Word<platform::Bits<T>>>(value), from));
}

template <class T>
WF_FN T shuffle_up(T value, int delta) {
  return bit_cast<T>(__shfl_up_sync(platform::ALL_LANES, bit_cast<platform::Word<platform::Bits<T>>>(value), delta));
}

WF_FN u32 warp_add(u32 value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(platform::ALL_LANES, value);
#else
  for (int step = WARP / 2; step > 0; step /= 2) value += __shfl_xor_sync(platform::ALL_LANES, value, step);
  return value;
#endif
}

#define WF_ATOMIC(name, intrinsic)              \
  template <class T>                            \
  WF_FN T name(T* p, platform::Word<T> value) { \
    return intrinsic(p, value);                 \
  }
WF_ATOMIC(atomic_add, atomicAdd)
WF_ATOMIC(atomic_min, atomicMin)
WF_ATOMIC(atomic_max, atomicMax)
WF_ATOMIC(atomic_or, atomicOr)
WF_ATOMIC(atomic_and, atomicAnd)
WF_ATOMIC(atomic_xor, atomicXor)
WF_ATOMIC(atomic_exchange, atomicExch)
#undef WF_ATOMIC

template <class T>
WF_FN T atomic_cas(T* p, platform::Word<T> expected, platform::Word<T> desired) {
  return atomicCAS(p, expected, desired);
}

// PTX gives volatile accesses relaxed semantics, and unlike inline assembly they keep their address space.
template <class T>
WF_FN platform::Word<T> load_relaxed(const T* p) {
  return *static_cast<const volatile T*>(p);
}

template <class T>
WF_FN void store_relaxed(T* p, platform::Word<T> value) {
  *static_cast<volatile T*>(p) = value;
}

// Not __cvta_global_to_generic: NVRTC 13.0 never finishes compiling some loops that use it.
template <class T>
WF_FN T* global_pointer(u64 address) {
  return reinterpret_cast<T*>(address);
}

template <class T>
WF_FN T load(const T* p) {
  return bit_cast<T>(__ldg(reinterpret_cast<const platform::Bits<T>*>(p)));
}

template <class T>
WF_FN T load_once(const T* p) {
  return bit_cast<T>(__ldcs(reinterpret_cast<const platform::Bits<T>*>(p)));
}

WF_FN int popcount(u32 x) { return __popc(x); }
WF_FN int popcount(u64 x) { return __popcll(x); }
WF_FN int count_trailing_zeros(u32 x) { return __clz(__brev(x)); }
WF_FN int count_trailing_zeros(u64 x) { return __clzll(__brevll(x)); }
WF_FN int count_leading_zeros(u32 x) { return __clz(x); }
WF_FN int count_leading_zeros(u64 x) { return __clzll(x); }
WF_FN u32 multiply_high(u32 a, u32 b) { return __umulhi(a, b); }
WF_FN u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }
WF_FN u32 funnel_right(u32 lo, u32 hi, u32 shift) { return __funnelshift_r(lo, hi, shift); }
WF_FN u32 funnel_left(u32 lo, u32 hi, u32 shift) { return __funnelshift_l(lo, hi, shift); }
WF_FN u64 byte_swap(u64 x) { return u64(__byte_perm(u32(x), 0, 0x0123)) << 32 | __byte_perm(u32(x >> 32), 0, 0x0123); }

}  // namespace wf
