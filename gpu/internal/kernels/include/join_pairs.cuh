// Lists the pairs of a join whose left rows may each have many partners.
#pragma once
#include "join_index.cuh"

namespace wf {

// Some left rows, each with at least one pair, and where its pairs start among all.
struct PairPlaces {
  static constexpr u32 GROUP = 2048;
  const Row* rows;
  u64 count;
  u64* before_group;
  u64* within_group;
  u32* run_begin;  // NO_ROW for a row that has no partner, and is paired with NO_ROW.

  WF_FN u64 start(u32 i) const { return load(before_group + i / GROUP) + load(within_group + i); }
};

// Fills in PairPlaces, a block for each group, and replies with the number of pairs.
struct CountPairs {
  PairPlaces places;
  JoinRuns runs;
  const Row* heads;  // By left row.
  u64* counter;
  u64* reply;

  WF_FN void run() const {
    const u32 first = block_index() * PairPlaces::GROUP, end = lesser(first + PairPlaces::GROUP, u32(places.count));
    u64 sum = 0, total;
    for (u32 at = first; at < end; at += BLOCK) {
      const u32 i = at + thread_index();
      const JoinRun run = runs.run(i < end ? load(heads + load(places.rows + i)) : NO_ROW);
      const u64 before = sum + block_scan(u64(i < end ? greater(run.end - run.begin, 1u) : 0), total);
      if (i < end) {
        places.within_group[i] = before;
        places.run_begin[i] = run.begin == run.end ? NO_ROW : run.begin;
      }
      sum += total;
    }
    if (thread_index() == 0) store_relaxed(places.before_group + block_index(), sum);
    if (!is_last_block(counter)) return;
    sum = 0;
    for (u32 at = 0, groups = grid_blocks(); at < groups; at += BLOCK) {
      const u32 i = at + thread_index();
      const u64 before = sum + block_scan(i < groups ? load_relaxed(places.before_group + i) : 0, total);
      if (i < groups) places.before_group[i] = before;
      sum += total;
    }
    if (thread_index() == 0) *reply = sum;
  }
};

// Writes the pairs from number skipped on. Each lane writes as many as any other, however long the runs are.
struct ListPairs {
  PairPlaces places;
  JoinRuns runs;
  u64 skipped;
  Tiling tiling;
  Row* left;
  Row* right;

  WF_FN u32 owner(u64 pair) const {
    u32 first = 0;
    for (u32 count = u32(places.count); count > 1;) {
      const u32 half = count / 2;
      if (places.start(first + half) <= pair) first += half;
      count -= half;
    }
    return first;
  }

  WF_FN void run() const {
    for_each_tile(tiling.tiles(), [&](u32 tile) {
      u32 current = owner(skipped + tiling.begin(tile));
      for (Row first = tiling.begin(tile), end = tiling.end(tile); first < end; first += WARP) {
        // Bit b says that a left row starts b + 1 pairs after the warp's first. No two start together.
        const u32 next = current + 1 + lane();
        const u64 distance = next < u32(places.count) ? places.start(next) - (skipped + first) : WARP + 1;
        const u32 starts = warp_add(distance <= WARP ? 1u << (distance - 1) : 0);
        const u32 own = current + popcount(starts & low_bits(lane()));
        current += popcount(starts);
        const Row at = first + lane();
        if (at >= end) continue;
        const u32 begin = load(places.run_begin + own);
        left[at] = load(places.rows + own);
        right[at] = begin == NO_ROW ? NO_ROW : runs.row(begin + u32(skipped + at - places.start(own)));
      }
    });
  }
};

}  // namespace wf
