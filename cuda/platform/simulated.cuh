// The simulated device: every thread of a block is a fiber, and the simulator switches between them.
//
// A collective passes the line that calls it, so that the simulator can tell when threads meet from different places.
#define WF_SHARED(Type, name)                                     \
  static thread_local ::wf::platform::Shared<Type> name##_shared; \
  ::wf::platform::Same<Type>& name = name##_shared.get()

namespace wf {

constexpr int WARP = WF_LANES;
constexpr int BLOCK = WF_THREADS;

namespace platform {

inline void preempt() { block->preempt(block); }

inline void check_alignment(const void* p, u64 size) {
  if (u64(p) % size != 0) block->fail(block, "misaligned address");
}

// A shared variable that each block finds poisoned.
template <class T>
struct Shared {
  T value;
  u64 serial;

  T& get() {
    if (serial != block->serial) __builtin_memset(&value, WF_POISON, sizeof(T));
    serial = block->serial;
    return value;
  }
};

// Returns the value of every lane.
inline const u64* exchange(u64 value, int line) { return block->exchange(block, value, line); }

}  // namespace platform

WF_FN int thread_index() { return platform::block->thread; }
WF_FN int lane() { return thread_index() % WARP; }
WF_FN void sync_block(int line = __builtin_LINE()) { platform::block->barrier(platform::block, line); }
WF_FN void sync_warp(int line = __builtin_LINE()) { platform::exchange(0, line); }

WF_COLD u32 match_any(u32 value, int line = __builtin_LINE()) {
  const u64* values = platform::exchange(value, line);
  u32 lanes = 0;
  for (int i = 0; i < WARP; i++) lanes |= u32(values[i] == value) << i;
  return lanes;
}

// The simulator adds up the lanes' values once for the warp, which serves both of these.
WF_FN u32 warp_add(u32 value, int line = __builtin_LINE()) { return u32(platform::exchange(value, line)[WARP]); }
WF_FN u32 ballot(bool vote, int line = __builtin_LINE()) { return warp_add(u32(vote) << lane(), line); }

template <class T>
WF_FN T shuffle(T value, int from, int line = __builtin_LINE()) {
  using Word = platform::Word<platform::Bits<T>>;
  return bit_cast<T>(Word(platform::exchange(bit_cast<Word>(value), line)[u32(from) % WARP]));
}

template <class T>
WF_FN T shuffle_up(T value, int delta, int line = __builtin_LINE()) {
  return shuffle(value, lane() >= delta ? lane() - delta : lane(), line);
}

}  // namespace wf

// With -fsanitize=alignment, the compiler calls this for a plain access that would fault on a GPU.
extern "C" void __ubsan_handle_type_mismatch_v1_abort(void*, void*) {
  wf::platform::block->fail(wf::platform::block, "misaligned address");
}
