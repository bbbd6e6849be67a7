// Gathers values of varying length. Each row has an extent: a run of bytes, or of a list's elements.
// One pass measures the extents by tile, the host allocates, and a second pass writes. A pass takes several
// columns, and gives each its own blocks.
#pragma once
#include "tiles.cuh"
#include "values.cuh"

namespace wf {

struct Extent {
  u64 start;
  u32 size;
};

// The extents of a string or list column. A null row is empty, whatever its offsets say.
struct OffsetExtents {
  const u32* offsets;
  u64 base;         // The address of the bytes, or 0 for a list.
  const u32* bits;  // Null if every row is valid.
  u64 first_bit;
  WF_FN Extent operator()(Row row) const {
    const u32 begin = load(offsets + row), end = load(offsets + row + 1), bit = u32(first_bit) + row;
    const u32 word = bits ? load(bits + bit / 32) : ~0u;
    return {base + begin, word >> (bit % 32) & 1 ? end - begin : 0};
  }
};

// Extents listed as pairs of words: an address and a size. A size that is negative or past 2^31 overflows the total.
struct PairExtents {
  const u64* pairs;
  u64 null_address;
  WF_FN Extent operator()(Row row) const {
    const u64 start = load(pairs + 2 * u64(row)), size = load(pairs + 2 * u64(row) + 1);
    return {start, start == null_address ? 0 : u32(lesser(size, u64(1) << 31))};
  }
};

template <int N, class Extents>
WF_FN void read_extents(const Extents& extents, const RowBatch<N>& batch, Extent (&out)[N]) {
  WF_UNROLL
  for (int j = 0; j < N; j++) out[j] = batch.live(j) && batch.rows[j] != NO_ROW ? extents(batch.rows[j]) : Extent{};
}

// The column of this block, when each has so many. A division would move it out of the uniform registers.
template <int COLUMNS>
WF_FN u32 column_of_block(u32 blocks) {
  u32 column = 0;
  WF_UNROLL
  for (u32 step = COLUMNS / 2; step > 0; step /= 2) column += u32(block_index()) >= (column + step) * blocks ? step : 0;
  return column;
}

// Sums the sizes over the tiles of all columns, end to end. Each column has stride tiles, which make whole groups.
template <class Source, class Extents, int COLUMNS>
struct MeasureExtents {
  Source source;
  Extents columns[COLUMNS];
  u64 count, stride, long_size;
  u64* reply;  // For each column, the sum before it and whether an extent is longer than long_size.
  TileSummer summer;

  WF_FN void run() const {
    constexpr int N = LANE_ROWS<8>;
    const u32 groups = u32(stride) >> summer.sums.group_shift, column = column_of_block<COLUMNS>(groups);
    const Extents& extents = columns[column];
    u64* const has_long = summer.counters + 2;
    const bool last = summer.sum(u32(count * stride), [&](u32 of_all) {
      const u32 tile = of_all - column * u32(stride);
      if (tile >= source.tiles()) return u64(0);
      u64 sum = 0, total;
      u32 longest = 0;
      for_each_batch_of<N>(source.open(tile), [&](const RowBatch<N>& batch) {
        Extent found[N];
        read_extents(extents, batch, found);
        WF_UNROLL
        for (int j = 0; j < N; j++) {
          sum += found[j].size;
          longest = greater(longest, found[j].size);
        }
      });
      if (ballot(longest > long_size) != 0 && lane() == 0) store_relaxed(has_long + column, u64(1));
      warp_scan(sum, total);
      return total;
    });
    if (!last) return;
    sync_block();
    WF_NO_UNROLL
    for (u32 c = thread_index(); c < u32(count); c += BLOCK) {
      reply[2 * c] = load_relaxed(summer.sums.before_group + c * groups);
      reply[2 * c + 1] = atomic_exchange(has_long + c, u64(0));
    }
  }
};

// Walks a source after MeasureExtents and writes the offsets of its columns.
template <class Source, class Extents, int COLUMNS>
struct ExtentWalk {
  static constexpr int N = LANE_ROWS<4>;
  struct Column {
    Extents extents;
    u64 first_tile;  // In the sums.
    u32* offsets;
    void* out;  // For the job.
  };
  Source source;
  TileSums sums;
  u64 blocks;  // Of each column.
  Column columns[COLUMNS];

  WF_FN const Column& column() const { return columns[column_of_block<COLUMNS>(u32(blocks))]; }

  // Calls f(batch, extents, where each goes, where the batch's output begins, where it ends).
  template <class F>
  WF_FN void walk(F f) const {
    const Extents& extents = column().extents;
    u32* const offsets = column().offsets;
    const u32 block = block_index() - column_of_block<COLUMNS>(u32(blocks)) * u32(blocks);
    const u32 first_tile = u32(column().first_tile);
    if (block == 0 && thread_index() == 0) offsets[0] = 0;
    WF_NO_UNROLL
    for (u32 tile = block * WARPS + warp_index(); tile < source.tiles(); tile += u32(blocks) * WARPS) {
      u32 at = sums.before(first_tile + tile) - sums.before(first_tile);
      for_each_batch_of<N>(source.open(tile), [&](const RowBatch<N>& batch) {
        Extent found[N];
        u32 to[N], ends[N];
        const u32 begin = at;
        read_extents(extents, batch, found);
        WF_UNROLL
        for (int j = 0; j < N; j++) {
          u32 total;
          to[j] = at + warp_scan(found[j].size, total);
          ends[j] = to[j] + found[j].size;
          at += total;
        }
        batch.store(offsets + 1, ends);
        f(batch, found, to, begin, at);
      });
    }
  }
};

// Copies short strings: each lane shifts its own into a window in shared memory, which the warp writes out whole.
template <class Walk>
struct CopyShortStrings {
  static constexpr int N = Walk::N;
  static constexpr u32 WINDOW = 2048;
  Walk walk;

  struct Window {
    Bytes16 chunks[WINDOW / 16 + 2];  // A piece that starts inside the window may end past it.

    WF_FN void put(u32 at, Bytes16 piece) {
      u32* words = reinterpret_cast<u32*>(chunks) + at / 4;
      const u32 in[6] = {0, u32(piece.lo), u32(piece.lo >> 32), u32(piece.hi), u32(piece.hi >> 32), 0};
      WF_UNROLL
      for (int i = 0; i < 5; i++) {
        const u32 word = funnel_left(in[i], in[i + 1], at * 8);
        if (word != 0) shared_or(words + i, word);
      }
    }

    // Writes bytes begin to end. Other warps own the rest of the first and last chunk.
    WF_FN void flush(u8* to, u32 begin, u32 end) const {
      const u32 head = lesser((begin + 15) & ~15u, end), tail = greater(end & ~15u, head);
      for (u32 i = head / 16 + lane(); i < tail / 16; i += WARP) reinterpret_cast<Bytes16*>(to)[i] = chunks[i];
      for (u32 i = lane(); i < 32; i += WARP) {
        const u32 at = i < 16 ? begin + i : tail + i - 16;
        if (at < (i < 16 ? head : end)) to[at] = reinterpret_cast<const u8*>(chunks)[at];
      }
    }
  };

  WF_FN void run() const {
    struct Windows {
      Window of_warp[WARPS];
    };
    WF_SHARED(Windows, windows);
    Window& window = windows.of_warp[warp_index()];
    u8* const out = static_cast<u8*>(walk.column().out);
    walk.walk([&](const RowBatch<N>&, Extent(&found)[N], u32(&to)[N], u32 begin, u32 end) {
      WF_NO_UNROLL
      for (u32 base = begin & ~15u; base < end; base += WINDOW) {
        const u32 size = lesser(end - base, WINDOW);
        for (u32 i = lane(); i < size / 16 + 2; i += WARP) window.chunks[i] = {};
        sync_warp();
        // Each round moves up to 16 bytes of every string, stopping at the window's end.
        for (bool more = true; more;) {
          Bytes16 pieces[N];
          u32 taken[N];
          WF_UNROLL
          for (int j = 0; j < N; j++) {
            taken[j] = to[j] - base < WINDOW ? lesser(lesser(found[j].size, 16u), WINDOW - (to[j] - base)) : 0;
            pieces[j] = load_bytes(reinterpret_cast<const u8*>(found[j].start), taken[j]);
          }
          more = false;
          WF_UNROLL
          for (int j = 0; j < N; j++) {
            window.put(to[j] - base, pieces[j]);
            found[j].start += taken[j];
            found[j].size -= taken[j];
            to[j] += taken[j];
            more |= found[j].size != 0 && to[j] - base < WINDOW;
          }
        }
        sync_warp();
        window.flush(out + base, greater(begin, base) - base, size);
        sync_warp();
      }
    });
  }
};

// Writes the offsets and where each extent starts, for the jobs below, which share out the output evenly.
template <class Walk>
struct PlaceExtents {
  Walk walk;
  WF_FN void run() const {
    constexpr int N = Walk::N;
    u64* const starts = static_cast<u64*>(walk.column().out);
    walk.walk([&](const RowBatch<N>& batch, Extent(&found)[N], u32(&)[N], u32, u32) {
      WF_UNROLL
      for (int j = 0; j < N; j++) {
        if (batch.live(j)) starts[batch.position(j)] = found[j].start;
      }
    });
  }
};

struct PlacedExtents {
  const u32* offsets;
  const u64* starts;
  u64 rows;

  // The row that owns output position at, known to be from low to high.
  WF_FN Row owner(u32 at, Row low, Row high) const {
    while (low < high) {
      const Row middle = (low + high + 1) / 2;
      const bool after = load(offsets + middle) <= at;
      low = after ? middle : low;
      high = after ? high : middle - 1;
    }
    return low;
  }
  WF_FN u64 source_of(u32 at, Row row) const { return load(starts + row) + (at - load(offsets + row)); }

  // Calls f(unit, its first row, a bound on its last) for each unit of Size output positions.
  template <u32 Size, class F>
  WF_FN void for_each_unit(const Tiling& units, F f) const {
    const u32 total = load(offsets + rows);
    for_each_tile(units.tiles(), [&](u32 tile) {
      const Row low = owner(units.begin(tile) * Size, 0, Row(rows) - 1);
      const Row high = owner(lesser(units.end(tile) * Size, total) - 1, low, Row(rows) - 1);
      for (u32 i = units.begin(tile) + lane(); i < units.end(tile); i += WARP) f(i, owner(i * Size, low, high), high);
    });
  }
};

// Lists, for each element of the gathered lists, its row in the child.
struct ListElementRows {
  PlacedExtents placed;
  Tiling elements;
  Row* out;
  WF_FN void run() const {
    placed.for_each_unit<1>(elements, [&](u32 at, Row row, Row) { out[at] = Row(placed.source_of(at, row)); });
  }
};

// Copies strings of any length, a lane for each 16 bytes of output.
struct CopyLongStrings {
  PlacedExtents placed;
  Tiling chunks;
  Bytes16* out;
  WF_FN void run() const {
    const u32 total = load(placed.offsets + placed.rows);
    placed.for_each_unit<16>(chunks, [&](u32 chunk, Row row, Row high) {
      const u32 end = lesser(chunk * 16 + 16, total);
      u128 bytes = 0;
      for (u32 at = chunk * 16;;) {
        const u32 size = lesser(load(placed.offsets + row + 1), end) - at;
        const Bytes16 piece = load_bytes(reinterpret_cast<const u8*>(placed.source_of(at, row)), size);
        bytes |= (u128(piece.hi) << 64 | piece.lo) << (at % 16 * 8);
        at += size;
        if (at == end) break;
        if (load(placed.offsets + ++row + 1) == at) row = placed.owner(at, row, high);
      }
      out[chunk] = {u64(bytes), u64(bytes >> 64)};
    });
  }
};

}  // namespace wf
