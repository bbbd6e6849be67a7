// Selections: a bitmap of rows, counted by tile so that it can be a source.
#pragma once
#include "tiles.cuh"

namespace wf {

// Sets the bits of the rows that pass. A Test has ROWS, a LANE_ROWS, and test(rows, flags) on arrays of that size.
template <class Test>
struct Select {
  Test test;
  u32* bitmap;
  Tiling tiling;
  TileSummer summer;

  WF_FN void run() const {
    summer.sum(tiling.tiles(), [&](u32 tile) {
      const SameRow same{};
      u32 count = 0;
      const MappedRows<SameRow>::Tile rows{same, tiling.begin(tile), tiling.end(tile)};
      for_each_batch_of<Test::ROWS>(rows, [&](const RowBatch<Test::ROWS>& batch) {
        bool flags[Test::ROWS];
        test.test(batch.rows, flags);
        const u32 live = batch.live_bits(), word = warp_pack_bits(flags) & live;
        if (live != 0) bitmap[batch.first / 32 + lane()] = word;
        count += popcount(word);
      });
      return warp_add(count);
    });
  }
};

// Makes a Test of f(row), taking N rows at a time.
template <class F, int N>
struct EachRow {
  static constexpr int ROWS = LANE_ROWS<N>;
  F f;
  WF_FN void test(const Row (&rows)[ROWS], bool (&flags)[ROWS]) const {
    WF_UNROLL
    for (int j = 0; j < ROWS; j++) flags[j] = f(rows[j]);
  }
};

// Select for a test that does 32 rows at once: f(first, count) has a bit for each of count rows, and any bits above.
template <class F>
struct SelectWords {
  F f;
  u32* bitmap;
  Tiling tiling;
  TileSummer summer;

  WF_FN void run() const {
    summer.sum(tiling.tiles(), [&](u32 tile) {
      u32 count = 0;
      for (Row at = tiling.begin(tile) + lane() * 32, end = tiling.end(tile); at < end; at += WARP * 32) {
        const u32 word = f(at, lesser(end - at, 32u)) & low_bits(i32(end - at));
        bitmap[at / 32] = word;
        count += popcount(word);
      }
      return warp_add(count);
    });
  }
};

// A bitmap that another kernel wrote, combined with up to two more.
struct CombinedWord {
  const u32* bitmap;
  const u32* and_with;
  const u32* or_without;
  WF_FN u32 operator()(Row first, u32) const {
    return (bitmap[first / 32] & (and_with ? load(and_with + first / 32) : ~0u)) |
           (or_without ? ~load(or_without + first / 32) : 0);
  }
};

struct SameWord {
  u64 word;
  WF_FN u32 operator()(Row, u32) const { return u32(word); }
};

// Writes a source's input rows in order.
template <class Source>
struct ListRows {
  Source source;
  Row* out;
  WF_FN void run() const {
    for_each_batch<LANE_ROWS<2>>(source, [&](const auto& batch) { batch.store(out, batch.rows); });
  }
};

// Sets the bit of each of a source's input rows.
template <class Source>
struct MarkRows {
  Source source;
  u32* bitmap;
  WF_FN void run() const {
    for_each_batch<LANE_ROWS<4>>(source, [&](const RowBatch<LANE_ROWS<4>>& batch) {
      u32 seen[LANE_ROWS<4>];
      // Looking first spares the atomics when few rows come often.
      WF_UNROLL
      for (int j = 0; j < LANE_ROWS<4>; j++)
        seen[j] = batch.rows[j] == NO_ROW ? ~0u : load_relaxed(bitmap + batch.rows[j] / 32);
      WF_UNROLL
      for (int j = 0; j < LANE_ROWS<4>; j++) {
        const u32 bit = 1u << (batch.rows[j] % 32);
        if (!(seen[j] & bit)) atomic_or(bitmap + batch.rows[j] / 32, bit);
      }
    });
  }
};

// Writes f(row), a T, for each row of a source.
template <class Source, class F, class T>
struct MapRows {
  Source source;
  F f;
  T* out;
  WF_FN void run() const {
    constexpr int N = LANE_ROWS<4>;
    for_each_batch<N>(source, [&](const RowBatch<N>& batch) {
      T values[N];
      WF_UNROLL
      for (int j = 0; j < N; j++) values[j] = f(batch.rows[j]);
      batch.store(out, values);
    });
  }
};

}  // namespace wf
