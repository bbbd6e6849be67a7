// The rows that a job visits, cut into tiles. A warp takes a tile and walks it in batches.
//
// A source maps output positions to input rows. It has tiles(), and open(tile), which the whole warp calls and which
// gives the tile's range of positions and row(position).
#pragma once
#include "collective.cuh"

namespace wf {

constexpr int MAX_TILE_ROWS = 1024;

// A number for each tile, summed over the tiles before it.
struct TileSums {
  u64* before_group;
  u32* within_group;
  u64 group_shift;  // A block sums one group, of at most 32 tiles.

  // Right as long as the total is below 2^32.
  WF_FN u32 before(u32 tile) const {
    return u32(load(before_group + (tile >> group_shift))) + load(within_group + tile);
  }
};

// Fills in TileSums. It replies with the total.
struct TileSummer {
  TileSums sums;
  u64* counters;  // The first counts the blocks that have finished.
  u64* reply;

  // The whole grid calls it, with a block for each group. A whole warp calls measure(tile) and all lanes get its value.
  // It is true in the block that finishes the sums.
  template <class Measure>
  WF_FN bool sum(u32 tiles, Measure measure) const {
    struct Group {
      u64 of_tile[32];
    };
    WF_SHARED(Group, group);
    const u32 first = u32(block_index()) << sums.group_shift;
    const u32 count = lesser(tiles - first, 1u << sums.group_shift);
    for (u32 i = warp_index(); i < count; i += WARPS) {
      const u64 value = measure(first + i);
      if (lane() == 0) group.of_tile[i] = value;
    }
    sync_block();
    if (warp_index() == 0) {
      u64 sum = 0;
      for (u32 at = 0; at < count; at += WARP) {
        const u32 i = at + lane();
        u64 total;
        const u64 before = sum + warp_scan(i < count ? group.of_tile[i] : 0, total);
        if (i < count) sums.within_group[first + i] = u32(before);
        sum += total;
      }
      if (lane() == 0) store_relaxed(sums.before_group + block_index(), sum);
    }
    const bool last = is_last_block(counters);
    if (last) sum_groups();
    return last;
  }

  WF_FN void sum_groups() const {
    constexpr int STEP = 4;
    const u32 groups = grid_blocks();
    u64 sum = 0;
    for (u32 at = 0; at < groups; at += BLOCK * STEP) {
      const u32 first = at + thread_index() * STEP;
      u64 values[STEP], mine = 0, total;
      WF_UNROLL
      for (int j = 0; j < STEP; j++) values[j] = first + j < groups ? load_relaxed(sums.before_group + first + j) : 0;
      WF_UNROLL
      for (int j = 0; j < STEP; j++) mine += values[j];
      u64 before = sum + block_scan(mine, total);
      WF_UNROLL
      for (int j = 0; j < STEP; j++) {
        if (first + j < groups) sums.before_group[first + j] = before;
        before += values[j];
      }
      sum += total;
    }
    if (thread_index() == 0) reply[0] = sum;
  }
};

// Rows 0 to count - 1 in tiles of 2^shift, which is from 32 to MAX_TILE_ROWS.
struct Tiling {
  u64 count, shift;
  WF_FN u32 tiles() const { return (u32(count) + (1u << shift) - 1) >> shift; }
  WF_FN Row begin(u32 tile) const { return tile << shift; }
  WF_FN Row end(u32 tile) const { return lesser(u32(count), begin(tile + 1)); }
};

// The source whose row at each position is f(position), which may be NO_ROW.
template <class F>
struct MappedRows {
  F f;
  Tiling tiling;
  struct Tile {
    const F& f;
    Row begin, end;
    WF_FN Row row(Row position) const { return f(position); }
  };
  WF_FN u32 tiles() const { return tiling.tiles(); }
  WF_FN Tile open(u32 tile) const { return {f, tiling.begin(tile), tiling.end(tile)}; }
};

struct SameRow {
  u64 unused;
  WF_FN Row operator()(Row position) const { return position; }
};

struct OneRow {
  u64 row;
  WF_FN Row operator()(Row) const { return Row(row); }
};

// Rows from a column of integers; NO_ROW for a null and for what is not below limit.
template <class View>
struct ListedRow {
  View list;
  u64 limit;
  WF_FN Row operator()(Row position) const {
    const u64 row = u64(list.value(position));
    return list.valid(position) && row < limit ? Row(row) : NO_ROW;
  }
};

// An open tile whose rows are listed in shared memory.
struct ListedTile {
  const u16* list;
  Row base, begin, end;
  WF_FN Row row(Row position) const { return base + list[position - begin]; }
};

// The whole warp calls it. It lists the rows from base on whose bit is set in word(0), word(1) and so on, at the
// positions from begin on.
template <class Word>
WF_FN ListedTile list_tile(Row base, Row begin, u32 words, Word word) {
  struct Lists {
    u16 of_warp[WARPS][MAX_TILE_ROWS];
  };
  WF_SHARED(Lists, lists);
  u16* list = lists.of_warp[warp_index()];
  u32 count = 0;
  sync_warp();  // The lanes may still be reading the last tile's list.
  for (u32 first = 0; first < words; first += WARP) {
    const u32 w = first + lane();
    u32 bits = w < words ? word(w) : 0, total;
    u32 at = count + warp_scan(u32(popcount(bits)), total);
    for (; bits != 0; bits &= bits - 1) list[at++] = u16(w * 32 + count_trailing_zeros(bits));
    count += total;
  }
  sync_warp();
  return {list, base, begin, begin + count};
}

// The source of the rows whose bit is set. Tiles are cut from the input, and sums says where each one's output starts.
struct SelectedRows {
  const u32* bitmap;
  Tiling tiling;
  TileSums sums;
  using Tile = ListedTile;
  WF_FN u32 tiles() const { return tiling.tiles(); }

  WF_FN Tile open(u32 tile) const {
    const Row base = tiling.begin(tile);
    const u32 words = (tiling.end(tile) - base + 31) / 32;
    return list_tile(base, sums.before(tile), words, [&](u32 w) { return load(bitmap + base / 32 + w); });
  }
};

// N positions for each lane, interleaved so that a warp's accesses are adjacent. It starts on a bitmap word.
template <int N>
struct RowBatch {
  Row first, begin, end;
  // The input row of each position. A position outside the tile repeats a row of the tile, so it is safe to compute on.
  Row rows[N];

  WF_FN Row position(int j) const { return first + j * WARP + lane(); }
  WF_FN bool live(int j) const { return position(j) - begin < end - begin; }

  template <class T>
  WF_FN void store(T* out, const T (&values)[N]) const {
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      if (live(j)) out[position(j)] = values[j];
    }
  }

  // The bits of this lane's word from warp_pack_bits that belong to the tile.
  WF_FN u32 live_bits() const {
    const Row at = first + lane() * 32;
    return lane() < N * WARP / 32 ? low_bits(i32(end - at)) & ~low_bits(i32(begin - at)) : 0;
  }

  // The whole warp calls it. Tiles may share a word, where each changes only its own bits, so none need be cleared.
  WF_FN void store_bits(u32* bitmap, const bool (&flags)[N]) const {
    const u32 word = warp_pack_bits(flags), mine = live_bits();
    u32* to = bitmap + first / 32 + lane();
    if (mine == ~0u) {
      *to = word;
    } else if (mine != 0) {
      atomic_and(to, ~mine);
      atomic_or(to, word & mine);
    }
  }
};

// The whole warp calls it, and calls f(batch) for each batch of an open tile.
template <int N, class Tile, class F>
WF_FN void for_each_batch_of(const Tile& tile, F f) {
  if (tile.begin == tile.end) return;
  RowBatch<N> batch;
  batch.begin = tile.begin;
  batch.end = tile.end;
  WF_NO_UNROLL
  for (batch.first = tile.begin & ~31u; batch.first < tile.end; batch.first += N * WARP) {
    WF_UNROLL
    for (int j = 0; j < N; j++) batch.rows[j] = tile.row(batch.live(j) ? batch.position(j) : tile.begin);
    f(batch);
  }
}

// The whole grid calls it, and a whole warp calls f(tile) for each tile.
template <class F>
WF_FN void for_each_tile(u32 tiles, F f) {
  WF_NO_UNROLL
  for (u32 tile = block_index() * WARPS + warp_index(); tile < tiles; tile += grid_blocks() * WARPS) f(tile);
}

// The whole grid calls it, and a whole warp calls f(RowBatch<N>) for each batch. N is a LANE_ROWS.
template <int N, class Source, class F>
WF_FN void for_each_batch(const Source& source, F f) {
  for_each_tile(source.tiles(), [&](u32 tile) { for_each_batch_of<N>(source.open(tile), f); });
}

}  // namespace wf
