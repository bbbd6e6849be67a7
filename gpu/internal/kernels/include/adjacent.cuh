// A walk over all rows in which a lane takes adjacent ones, so that it can read columns with fn::read_run.
#pragma once
#include "sieve.cuh"

namespace wf {

struct AdjacentRows {
  Tiling tiling;
};

// The whole grid calls it, and a whole warp calls f(batch) for each batch, which has only rows and end. N is a
// LANE_ROWS. Rows from the end on do not exist.
template <int N, class F>
WF_FN void for_each_batch(const AdjacentRows& source, F f) {
  for_each_tile(source.tiling.tiles(), [&](u32 tile) {
    RowBatch<N> batch;
    batch.end = source.tiling.end(tile);
    WF_NO_UNROLL
    for (Row first = source.tiling.begin(tile); first < batch.end; first += N * WARP) {
      WF_UNROLL
      for (int j = 0; j < N; j++) batch.rows[j] = first + lane() * N + j;
      f(batch);
    }
  });
}

template <int N>
WF_FN u32 run_mask(const bool (&live)[N]) {
  u32 mask = 0;
  WF_UNROLL
  for (int j = 0; j < N; j++) mask |= u32(live[j]) << j;
  return mask;
}

}  // namespace wf
