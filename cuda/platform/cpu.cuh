// The CPU device: a warp is one lane and a block is one thread.
#define WF_SHARED(Type, name) static thread_local ::wf::platform::Same<Type> name

namespace wf {

inline void platform::preempt() {}
inline void platform::check_alignment(const void*, u64) {}

constexpr int WARP = 1;
constexpr int BLOCK = 1;

WF_FN int thread_index() { return 0; }
WF_FN int lane() { return 0; }
WF_FN void sync_block() {}
WF_FN void sync_warp() {}
WF_FN u32 ballot(bool vote) { return vote; }
WF_FN u32 match_any(u32) { return 1; }
WF_FN u32 warp_add(u32 value) { return value; }

template <class T>
WF_FN T shuffle(T value, int) {
  return value;
}

template <class T>
WF_FN T shuffle_up(T value, int) {
  return value;
}

}  // namespace wf
