// Groups whose rows are adjacent because their keys ascend. They are totalled in registers.
#pragma once
#include "group_lists.cuh"

namespace wf {

// The Wanted of a TotalRuns that keeps every group.
struct EveryGroup {
  static constexpr int ROWS = 1;
  u64 unused;
  template <class State>
  WF_FN void test(const State*, bool*) const {}
};

// A warp takes a stretch of rows, and a lane adjacent rows of each batch. The first and the last run of a stretch may
// go on outside it, so they are spilled. The others are listed, unless Wanted clears their flag in test(states, flags).
// It raises the flag of the ListCounts, and stops, if the keys do not ascend.
template <class Rows, class Wanted, int LANE>
struct TotalRuns {
  using K = typename Rows::K;
  using State = typename Rows::State;
  static constexpr int N = LANE_ROWS<LANE>;
  Rows source;
  Wanted wanted;
  GroupLists lists;
  u64 count, stretch;

  WF_FN void run() const {
    for_each_tile(u32((count + stretch - 1) / stretch), [&](u32 tile) {
      const Row begin = tile * u32(stretch), end = u32(lesser(count, begin + stretch));
      // The key before the stretch is compared too. Its run, if it ends there, gives a part with no rows.
      u64 key = key_at(begin - (begin > 0));
      const u64 first_key = key;
      State open{};
      bool ascends = true;
      WF_NO_UNROLL
      for (Row first = begin; first < end && ascends; first += N * WARP)
        ascends = add_batch(first, end, first_key, key, open);
      if (lane() != 0) return;
      if (!ascends || first_key <= K::LONE_NULL) store_relaxed(&lists.counts->flag, u64(1));
      lists.add_part(K{{key}, 0}, open);
      if (begin == 0) lists.counts->first_key = first_key;
      if (end == count) lists.counts->last_key = key;
    });
  }

  // A key that is set aside counts as the lowest.
  WF_FN static u64 word_of(const K& key) { return key.aside ? 0 : key.w[0]; }

  WF_FN u64 key_at(Row row) const {
    Row rows[Rows::ROWS];
    K keys[Rows::ROWS];
    State states[Rows::ROWS];
    WF_UNROLL
    for (int j = 0; j < Rows::ROWS; j++) rows[j] = row;
    source.read(rows, keys, states);
    return word_of(keys[0]);
  }

  // key and open are those of the run that the last batch ended in, and are the same in all lanes.
  WF_FN bool add_batch(Row first, Row end, u64 first_key, u64& key, State& open) const {
    const Row mine = first + lane() * N;
    Row rows[N];
    K keys[N];
    State states[N];
    WF_UNROLL
    for (int j = 0; j < N; j++) rows[j] = lesser(mine + j, end - 1);
    read_groups(source, rows, keys, states);
    if (end - first < N * WARP) {
      WF_UNROLL
      for (int j = 0; j < N; j++) states[j] = mine + j < end ? states[j] : State{};
    }

    // Row j ends the run of the row before it if their keys differ.
    u64 before[N];
    bool ends[N], descends = false;
    const u64 last = word_of(keys[N - 1]), left = shuffle_up(last, 1);
    State tail = lane() == 0 ? open : State{};
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      before[j] = j > 0 ? word_of(keys[j - 1]) : lane() > 0 ? left : key;
      ends[j] = word_of(keys[j]) != before[j];
      descends |= word_of(keys[j]) < before[j];
      if (ends[j]) tail = {};
      tail.add(states[j]);
    }
    if (ballot(descends) != 0) return false;

    // Each lane's tail takes in those of the lanes before it, back to the one in which its run began.
    const u32 beginners = (ballot(fn::lane_has(ends)) | 1) & low_bits(lane() + 1);
    const int reach = lane() - (31 - count_leading_zeros(beginners));
    WF_NO_UNROLL
    for (int step = 1; ballot(reach >= step) != 0; step *= 2) {
      const State earlier = tail.of_lane(greater(lane() - step, 0));
      if (reach >= step) tail.add(earlier);
    }
    State so_far = tail.of_lane(greater(lane() - 1, 0));
    if (lane() == 0) so_far = open;
    key = shuffle(last, WARP - 1);
    open = tail.of_lane(WARP - 1);

    State totals[N];
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      totals[j] = so_far;
      if (ends[j]) so_far = {};
      so_far.add(states[j]);
    }
    put(before, totals, ends, first_key);
    return true;
  }

  WF_FN void put(const u64 (&keys)[N], const State (&totals)[N], const bool (&ends)[N], u64 first_key) const {
    bool listed[N], kept[N];
    WF_UNROLL
    for (int j = 0; j < N; j++) listed[j] = ends[j] & (keys[j] != first_key);
    WF_UNROLL
    for (int j = 0; j < N; j += Wanted::ROWS) wanted.test(totals + j, listed + j);
    WF_UNROLL
    for (int j = 0; j < N; j++) kept[j] = listed[j] | (ends[j] & (keys[j] == first_key));
    if (!fn::warp_has(kept)) return;
    u32 numbers[N];
    const u32 many = number_flagged(listed, numbers), slot = shuffle(lane() == 0 ? lists.reserve(many) : 0, 0);
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      if (kept[j]) lists.add(listed[j] ? slot + numbers[j] : NO_ROW, K{{keys[j]}, 0}, totals[j]);
    }
  }
};

}  // namespace wf
