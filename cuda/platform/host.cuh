// What the CPU device and the simulated device have in common, for the host compiler.
#define WF_HOST 1
#define WF_FN inline
#define WF_COLD inline __attribute__((noinline))
#define WF_UNROLL
#define WF_NO_UNROLL
#define WF_MATH(name) __builtin_##name
#define WF_KERNEL(Args, name)                                                                        \
  static void wf_body(const Args& name);                                                             \
  static void wf_enter(wf_block* block) {                                                            \
    ::wf::platform::block = block;                                                                   \
    wf_body(*static_cast<const Args*>(block->args));                                                 \
  }                                                                                                  \
  extern "C" __attribute__((visibility("default")))                                                  \
  const wf_kernel wf_exported_kernel = {wf_enter, __is_empty(Args) ? 0 : sizeof(Args), ::wf::BLOCK}; \
  static void wf_body(const Args& name)

namespace wf {
namespace platform {

template <>
struct Unsigned<16> : Identity<u128> {};

// A block runs from start to end on one thread of the operating system.
static thread_local wf_block* block;

// Precedes every access that another thread could race with.
inline void preempt();

// Precedes every access that a GPU makes with one instruction.
inline void check_alignment(const void* p, u64 size);

}  // namespace platform

template <class To, class From>
WF_FN To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From), "bit_cast keeps the size");
  To to;
  __builtin_memcpy(&to, &from, sizeof(To));
  return to;
}

WF_FN int block_index() { return platform::block->index; }
WF_FN int grid_blocks() { return platform::block->count; }
WF_FN u8* dynamic_shared() { return platform::block->shared; }
WF_FN void fence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

#define WF_ATOMIC(name, builtin)                \
  template <class T>                            \
  WF_FN T name(T* p, platform::Word<T> value) { \
    platform::check_alignment(p, sizeof(T));    \
    platform::preempt();                        \
    return builtin(p, value, __ATOMIC_RELAXED); \
  }
WF_ATOMIC(atomic_add, __atomic_fetch_add)
WF_ATOMIC(atomic_or, __atomic_fetch_or)
WF_ATOMIC(atomic_and, __atomic_fetch_and)
WF_ATOMIC(atomic_xor, __atomic_fetch_xor)
WF_ATOMIC(atomic_exchange, __atomic_exchange_n)
#undef WF_ATOMIC

template <class T>
WF_FN T atomic_cas(T* p, platform::Word<T> expected, platform::Word<T> desired) {
  platform::check_alignment(p, sizeof(T));
  platform::preempt();
  __atomic_compare_exchange_n(p, &expected, desired, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}

template <class T>
WF_FN platform::Word<T> load_relaxed(const T* p) {
  platform::check_alignment(p, sizeof(T));
  platform::preempt();
  return __atomic_load_n(p, __ATOMIC_RELAXED);
}

template <class T>
WF_FN void store_relaxed(T* p, platform::Word<T> value) {
  platform::check_alignment(p, sizeof(T));
  platform::preempt();
  __atomic_store_n(p, value, __ATOMIC_RELAXED);
}

template <class T>
WF_FN T atomic_min(T* p, platform::Word<T> value) {
  T old = load_relaxed(p);
  while (value < old && !__atomic_compare_exchange_n(p, &old, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
  return old;
}

template <class T>
WF_FN T atomic_max(T* p, platform::Word<T> value) {
  T old = load_relaxed(p);
  while (value > old && !__atomic_compare_exchange_n(p, &old, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
  return old;
}

template <class T>
WF_FN T* global_pointer(u64 address) {
  return reinterpret_cast<T*>(address);
}

template <class T>
WF_FN T load(const T* p) {
  platform::check_alignment(p, sizeof(platform::Bits<T>));
  return *p;
}

template <class T>
WF_FN T load_once(const T* p) {
  return load(p);
}

WF_FN int popcount(u32 x) { return __builtin_popcount(x); }
WF_FN int popcount(u64 x) { return __builtin_popcountll(x); }
WF_FN int count_trailing_zeros(u32 x) { return __builtin_ctz(x); }
WF_FN int count_trailing_zeros(u64 x) { return __builtin_ctzll(x); }
WF_FN int count_leading_zeros(u32 x) { return __builtin_clz(x); }
WF_FN int count_leading_zeros(u64 x) { return __builtin_clzll(x); }
WF_FN u32 multiply_high(u32 a, u32 b) { return u32(u64(a) * b >> 32); }
WF_FN u64 multiply_high(u64 a, u64 b) { return u64(u128(a) * b >> 64); }
WF_FN u32 funnel_right(u32 lo, u32 hi, u32 shift) { return u32((u64(hi) << 32 | lo) >> shift % 32); }
WF_FN u32 funnel_left(u32 lo, u32 hi, u32 shift) { return u32((u64(hi) << 32 | lo) << shift % 32 >> 32); }
WF_FN u64 byte_swap(u64 x) { return __builtin_bswap64(x); }

}  // namespace wf
