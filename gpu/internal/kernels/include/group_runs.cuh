// Groups whose rows are adjacent because their keys ascend. The slot of such a group is the number of its run.
#pragma once
#include "tiles.cuh"

namespace wf {

// The Test for the first row of each run. Keys has ROWS and read(rows, words), which gives 0 for a key that cannot be
// part of a run. It raises the selection's flag unless the keys ascend, and replies with the first and the last.
template <class Keys>
struct RunHeads {
  static constexpr int ROWS = Keys::ROWS;
  Keys keys;
  u64 last_row;
  u64 *counters, *reply;

  WF_FN void test(const Row (&rows)[ROWS], bool (&flags)[ROWS]) const {
    Row before[ROWS];
    u64 words[ROWS], words_before[ROWS];
    WF_UNROLL
    for (int j = 0; j < ROWS; j++) before[j] = rows[j] - (rows[j] > 0);
    keys.read(rows, words);
    keys.read(before, words_before);
    bool disordered = false;
    WF_UNROLL
    for (int j = 0; j < ROWS; j++) {
      flags[j] = rows[j] == 0 || words[j] != words_before[j];
      disordered |= words[j] == 0 || words[j] < words_before[j];
      if (rows[j] == 0) store_relaxed(reply, words[j]);
      if (rows[j] == u32(last_row)) store_relaxed(reply + 1, words[j]);
    }
    if (disordered) TileSummer{{}, counters}.raise_flag();
  }
};

// The whole warp calls it with a batch of all rows, tiled like heads. It gives each live row the number of its run, and
// in peers the live lanes that share it.
template <int N>
WF_FN void number_runs(const SelectedRows& heads, const RowBatch<N>& batch, const bool (&live)[N], u32 (&numbers)[N],
                       u32 (&peers)[N]) {
  u32 begun = 0;
  for (Row at = batch.begin + lane() * 32; at < batch.first; at += WARP * 32)
    begun += popcount(load(heads.bitmap + at / 32));
  begun = warp_add(begun) + heads.sums.before(batch.begin >> heads.tiling.shift);
  const u32 so_far = low_bits(lane() + 1);
  WF_UNROLL
  for (int j = 0; j < N; j++) {
    const Row first = batch.first + j * WARP;
    const u32 starts = first < batch.end ? load(heads.bitmap + first / 32) >> first % 32 & low_bits(WARP) : 0;
    const u32 earlier = ~0u >> 1 >> count_leading_zeros((starts & so_far) | 1), later = starts & ~so_far;
    const u32 alive = ballot(live[j]);
    peers[j] = live[j] ? alive & ~earlier & ~later & (later - 1) : 1u << lane();
    if (live[j]) numbers[j] = begun + popcount(starts & so_far) - 1;
    begun += popcount(starts);
  }
}

}  // namespace wf
