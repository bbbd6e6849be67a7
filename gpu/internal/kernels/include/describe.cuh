// Sums up a column in one pass: its nulls, its range, and a HyperLogLog sketch of its values.
#pragma once
#include "columns.cuh"

namespace wf {

// Every total is a sum or a maximum, so that all start from zero and blocks can add to them in any order.
template <class View, bool RANGED, int SKETCH_BITS>
struct DescribeColumn {
  static constexpr int REGISTERS = 1 << SKETCH_BITS;
  static constexpr u64 SIGN = u64(1) << 63;
  View view;
  u64 rows;
  // The nulls; the complement of the least value and the greatest, both with the sign bit flipped; whether a value
  // does not fit 64 signed bits; and the worst step from a row to the next: 0 up, 1 level, 2 down.
  u64* totals;
  u32* sketch;

  struct Sketch {
    u32 ranks[REGISTERS];
  };

  static WF_FN u64 warp_greatest(u64 value) {
    for (int step = 1; step < WARP; step *= 2) value = greater(value, shuffle(value, lane() ^ step));
    return value;
  }

  WF_FN void run() const {
    WF_SHARED(Sketch, seen);
    for (int i = thread_index(); i < REGISTERS; i += BLOCK) seen.ranks[i] = 0;
    sync_block();
    u32 nulls = 0;
    u64 extremes[4] = {};
    for_each_item(u32(rows), [&](Row row) {
      if (!view.valid(row)) {
        nulls++;
        return;
      }
      // Consecutive integers need a second round before their hashes look random.
      const u64 hash = hash_more(view.hash(row, 0), 1);
      u32* highest = seen.ranks + (hash >> (64 - SKETCH_BITS));
      const u32 rank = count_leading_zeros(hash << SKETCH_BITS | 1) + 1;
      if constexpr (BLOCK > 1) {
        atomic_max(highest, rank);
      } else {
        *highest = greater(*highest, rank);
      }
      if constexpr (RANGED) {
        const i128 value = view.value(row);
        extremes[0] = greater(extremes[0], ~(u64(value) ^ SIGN));
        extremes[1] = greater(extremes[1], u64(value) ^ SIGN);
        extremes[2] |= value != i64(value);
        if (row > 0 && view.valid(row - 1)) {
          const i128 before = view.value(row - 1);
          extremes[3] = greater(extremes[3], u64(value <= before) + u64(value < before));
        }
      }
    });
    nulls = warp_add(nulls);
    if (lane() == 0 && nulls != 0) atomic_add(totals, u64(nulls));
    WF_UNROLL
    for (int i = 0; i < 4; i++) {
      const u64 extreme = warp_greatest(extremes[i]);
      if (lane() == 0 && extreme != 0) atomic_max(totals + 1 + i, extreme);
    }
    sync_block();
    for (int i = thread_index(); i < REGISTERS; i += BLOCK) {
      if (seen.ranks[i] != 0) atomic_max(sketch + i, seen.ranks[i]);
    }
  }
};

}  // namespace wf
