// A sieve drops rows cheaply before a kernel's row code sees them.
//
// A Sieve has keep(first, mask): of the RUN rows from first on, those in mask that pass. The whole warp calls it, each
// lane on a run of its own, so that narrow columns are read 16 bytes at a time.
#pragma once
#include "fn_pipeline.cuh"

namespace wf {

constexpr int RUN = 16;

namespace fn {

template <class T, class Stored, int N>
WF_FN void load_run(const Stored* data, u32 mask, T (&values)[N]) {
  constexpr int EACH = N * sizeof(Stored) < 16 ? N : 16 / sizeof(Stored);
  // Narrow values stay in whole words until they are used, or each would get a register and a choice of its own.
  constexpr bool NARROW = WARP > 1 && sizeof(Stored) < 4 && EACH * sizeof(Stored) >= 4;
  constexpr int PER_WORD = NARROW ? 4 / sizeof(Stored) : 1;
  struct alignas(EACH * sizeof(Stored)) Piece {
    If<NARROW, u32, Stored> words[EACH / PER_WORD];
  };
  Piece pieces[N / EACH];
  WF_UNROLL
  for (int k = 0; k < N / EACH; k++) {
    pieces[k] = mask >> k * EACH & low_bits(EACH) ? load(reinterpret_cast<const Piece*>(data) + k) : Piece{};
  }
  WF_UNROLL
  for (int j = 0; j < N; j++) {
    const auto word = pieces[j / EACH].words[j % EACH / PER_WORD];
    if constexpr (NARROW) {
      values[j] = T(Stored(word >> j % PER_WORD * 8 * sizeof(Stored)));
    } else {
      values[j] = T(word);
    }
  }
}

// Reads a run of a fixed-width column whose data is aligned to 16 bytes. Rows outside mask get arbitrary values.
template <class T, int N = RUN, class View>
WF_FN Cells<T, View::NULLABLE, N> read_run(const View& view, Row first, u32 mask) {
  Cells<T, View::NULLABLE, N> cells;
  load_run(view.data + first, mask, cells.values);
  const u32 valid = mask ? view.valid_word(first & ~31u) >> (first & 31) : 0;
  WF_UNROLL
  for (int j = 0; j < N; j++) cells.valid[j] = valid >> j & 1;
  return cells;
}

}  // namespace fn

// A bit for each row of a warp's tile.
union TileBits {
  u16 runs[MAX_TILE_ROWS / RUN];
  u32 words[MAX_TILE_ROWS / 32];
};

// A tile of the rows whose bit is set, of which each of 32 lanes holds a word. The whole warp asks it for rows. A list
// would take the shared memory that the L1 cache needs for the bitmaps of joins.
struct RankedTile {
  u32 word, before;  // This lane's bits, and how many the lanes before it have.
  Row base, begin, end;

  WF_FN Row row(Row position) const {
    int owner = 0;
    WF_UNROLL
    for (int step = WARP / 2; step > 0; step /= 2) owner += shuffle(before, owner + step) <= position ? step : 0;
    const u32 bits = shuffle(word, owner), rank = position - shuffle(before, owner);
    u32 bit = 0;
    WF_UNROLL
    for (int step = 16; step > 0; step /= 2) bit += u32(popcount(bits << (32 - step - bit))) <= rank ? step : 0;
    return base + owner * 32 + bit;
  }
};

// The source of the rows that pass a sieve, in order within each tile. Positions start again in each.
template <class Sieve>
struct SievedRows {
  Sieve sieve;
  Tiling tiling;

  WF_FN u32 tiles() const { return tiling.tiles(); }
  WF_FN u32 words(u32 tile) const { return (tiling.end(tile) - tiling.begin(tile) + 31) / 32; }

  // The whole warp calls it.
  WF_FN const u32* sift(u32 tile) const {
    struct Bits {
      TileBits of_warp[WARPS];
    };
    WF_SHARED(Bits, bits);
    TileBits& own = bits.of_warp[warp_index()];
    const Row begin = tiling.begin(tile), end = tiling.end(tile);
    sync_warp();  // The lanes may still be reading the last tile's bits.
    WF_NO_UNROLL
    for (u32 step = 0; step < 2 * words(tile); step += WARP) {
      const Row first = begin + (step + lane()) * RUN;
      own.runs[step + lane()] = u16(sieve.keep(first, low_bits(lesser(i32(end - first), RUN))));
    }
    sync_warp();
    return own.words;
  }

  WF_FN auto list(u32 tile, const u32* bits) const {
    if constexpr (WARP * 32 == MAX_TILE_ROWS) {
      RankedTile ranked{u32(lane()) < words(tile) ? bits[lane()] : 0, 0, tiling.begin(tile), 0, 0};
      if (ballot(ranked.word != 0)) ranked.before = warp_scan(u32(popcount(ranked.word)), ranked.end);
      return ranked;
    } else {
      return list_tile(tiling.begin(tile), 0, words(tile), [&](u32 w) { return bits[w]; });
    }
  }
  WF_FN auto open(u32 tile) const { return list(tile, sift(tile)); }
};

// Stands for a Test that every row passes.
struct NoTest {
  static constexpr int ROWS = 0;
  u64 unused;
};

// Select, where the test sees only the rows that pass a sieve.
template <class Sieve, class Test>
struct SelectSieved {
  Sieve sieve;
  Test test;
  u32* bitmap;
  Tiling tiling;
  TileSummer summer;

  // Returns the bitmap of the positions that pass, or null if all do.
  template <class Tile>
  WF_FN const u32* test_all(const Tile& listed) const {
    struct Passed {
      u32 of_warp[WARPS][MAX_TILE_ROWS / 32 + 2];
    };
    WF_SHARED(Passed, passed);
    u32* own = passed.of_warp[warp_index()];
    bool dropped = false;
    for_each_batch_of<Test::ROWS>(listed, [&](const RowBatch<Test::ROWS>& batch) {
      bool flags[Test::ROWS];
      test.test(batch.rows, flags);
      const u32 live = batch.live_bits(), word = warp_pack_bits(flags);
      if (live != 0) own[batch.first / 32 + lane()] = word;
      dropped |= (live & ~word) != 0;
    });
    sync_warp();
    return ballot(dropped) ? own : nullptr;
  }

  // Keeps those set bits of word whose positions, from the given one on, have passed.
  WF_FN static u32 passing(u32 word, const u32* passed, u32 position) {
    u32 kept = 0;
    for (; word != 0; word &= word - 1, position++) {
      if (passed[position / 32] >> (position % 32) & 1) kept |= word & -word;
    }
    return kept;
  }

  WF_FN void run() const {
    const SievedRows<const Sieve&> source{sieve, tiling};
    summer.sum(tiling.tiles(), [&](u32 tile) {
      const u32 *bits = source.sift(tile), *passed = nullptr, words = source.words(tile);
      if constexpr (Test::ROWS > 0) passed = test_all(source.list(tile, bits));
      u32 count = 0, before = 0;
      WF_NO_UNROLL
      for (u32 first = 0; first < words; first += WARP) {
        const u32 w = first + lane();
        u32 word = w < words ? bits[w] : 0;
        if (passed) {
          u32 total;
          word = passing(word, passed, before + warp_scan(u32(popcount(word)), total));
          before += total;
        }
        if (w < words) bitmap[tiling.begin(tile) / 32 + w] = word;
        count += popcount(word);
      }
      return warp_add(count);
    });
  }
};

}  // namespace wf
