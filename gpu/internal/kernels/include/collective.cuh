// Work that the lanes of a warp, the threads of a block or the blocks of a grid do together.
#pragma once

namespace wf {

// A row of a column. Rows stay below 2^31, so adding a tile to one cannot wrap.
using Row = u32;
constexpr Row NO_ROW = ~0u;

constexpr int WARPS = BLOCK / WARP;

// The rows that a lane takes at a time: N on a GPU, and a whole bitmap word where a warp is one lane.
template <int N>
constexpr int LANE_ROWS = WARP == 1 ? 32 : N;

template <class T>
WF_FN T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
WF_FN T greater(T a, T b) {
  return a < b ? b : a;
}

// A word with its lowest n bits set, for any n.
WF_FN u32 low_bits(i32 n) { return n >= 32 ? ~0u : n <= 0 ? 0u : (1u << n) - 1; }

WF_FN int warp_index() { return thread_index() / WARP; }

// Calls f(i) for each i below count, on some thread of the grid.
template <class F>
WF_FN void for_each_item(u32 count, F f) {
  const u32 share = (count + grid_blocks() - 1) / grid_blocks();
  const u32 begin = block_index() * share;
  const u32 end = lesser(count, begin + share);
  for (u32 i = begin + thread_index(); i < end; i += BLOCK) f(i);
}

// The whole warp calls it. Each lane gets the sum of the lanes before it, and all get the total.
template <class T>
WF_FN T warp_scan(T value, T& total) {
  T sum = value;
  WF_UNROLL
  for (int step = 1; step < WARP; step *= 2) {
    const T before = shuffle_up(sum, step);
    if (lane() >= step) sum += before;
  }
  total = shuffle(sum, WARP - 1);
  return sum - value;
}

// The whole warp calls it with flags for rows j * WARP + lane. Lane w gets word w of their bitmap.
template <int N>
WF_FN u32 warp_pack_bits(const bool (&flags)[N]) {
  u32 word = 0;
  WF_UNROLL
  for (int j = 0; j < N; j++) {
    const u32 bits = ballot(flags[j]) << (j * WARP % 32);
    if (lane() == j * WARP / 32) word |= bits;
  }
  return word;
}

// warp_scan over a block, all of which calls it. It ends with a barrier.
template <class T>
WF_FN T block_scan(T value, T& total) {
  struct Sums {
    T of_warp[WARPS];
  };
  WF_SHARED(Sums, sums);
  T warp_total;
  const T within = warp_scan(value, warp_total);
  if (lane() == 0) sums.of_warp[warp_index()] = warp_total;
  sync_block();
  const T before = shuffle(warp_scan(lane() < WARPS ? sums.of_warp[lane()] : T(0), total), warp_index());
  sync_block();
  return before + within;
}

// Atomics on shared memory, which a block of one thread need not pay for.
WF_FN u32 shared_add(u32* p, u32 value) {
  if constexpr (BLOCK > 1) return atomic_add(p, value);
  *p += value;
  return *p - value;
}

WF_FN void shared_or(u32* p, u32 value) {
  if constexpr (BLOCK > 1) {
    atomic_or(p, value);
  } else {
    *p |= value;
  }
}

// Every thread of the grid calls it once. It is true in the block that arrives last, which then sees, through
// load_relaxed, all that the other blocks wrote before. It puts the counter back to zero.
WF_FN bool is_last_block(u64* counter) {
  WF_SHARED(u32, last);
  sync_block();
  if (thread_index() == 0) {
    fence();
    last = atomic_add(counter, u64(1)) == u64(grid_blocks() - 1);
    if (last) store_relaxed(counter, u64(0));
    fence();
  }
  sync_block();
  return last != 0;
}

}  // namespace wf
