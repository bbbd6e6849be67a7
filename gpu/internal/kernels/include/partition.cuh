// Finds the earliest row of each key when a table would outgrow the cache: keys are split by hash, twice, into leaves
// that fit shared memory.
//
// What does not fit a bin, as when one key is very common, is left undecided, together with the
// earliest rows of every leaf that may have lost some. Undecided rows share no key with the others.
#pragma once
#include "split.cuh"
#include "table.cuh"

namespace wf {

struct Verdicts {
  Scan scan;
  u32* earliest;
  u64 presumed;  // What every bit of earliest starts as: the verdict that is expected more often, which is then free.
  u32* undecided;

  WF_FN void decide(u32 position, bool is_earliest) const {
    if (is_earliest != (presumed != 0)) toggle_bit(earliest, scan.row(position));
  }
  WF_FN void defer(u32 position) const {
    decide(position, false);
    toggle_bit(undecided, scan.row(position));
  }
  template <class Words>
  WF_FN void overflow(const Words&, u32 position) const {
    defer(position);
  }
};

// The input of the first split: a tile of rows for each block.
template <class K>
struct RowEntries {
  using Words = typename K::Words;
  static constexpr bool NUMBERED = true;
  K key;
  Scan scan;
  WF_FN u32 group() const { return 0; }
  WF_FN bool empty(u32) const { return false; }

  template <int N>
  WF_FN void read(Words (&words)[N], u32 (&positions)[N], bool (&live)[N]) const {
    // Long batches of strings would need more registers than there are.
    constexpr int STEP = Words::COUNT > 1 && N % 4 == 0 ? 4 : N;
    WF_UNROLL
    for (int first = 0; first < N; first += STEP) {
      Row rows[STEP];
      Words found[STEP];
      WF_UNROLL
      for (int j = 0; j < STEP; j++) {
        const u32 position = (block_index() * N + first + j) * BLOCK + thread_index();
        rows[j] = scan.row(lesser(position, u32(scan.count) - 1));
        positions[first + j] = position;
        live[first + j] = (position < u32(scan.count)) & scan.takes(rows[j]);
      }
      key.read(rows, found);
      WF_UNROLL
      for (int j = 0; j < STEP; j++) words[first + j] = found[j];
    }
  }
};

// A block finds the earliest row of each key in a leaf of at most LEAF entries.
template <class K, int LEAF>
struct ResolveLeaves {
  using Words = typename K::Words;
  static constexpr int N = LEAF / BLOCK;
  K key;
  Leaves<Words, LEAF> leaves;
  Verdicts verdicts;

  WF_FN void run() const {
    Words* keys = reinterpret_cast<Words*>(dynamic_shared());
    const LeafLeaders<LEAF> table{reinterpret_cast<u32*>(keys + LEAF)};
    u32* least = table.end();  // By leader, the group's earliest position.
    const u32 count = leaves.count();
    const bool partial = leaves.partial();
    const Words* in_keys = leaves.bins.keys + leaves.start();
    const u32* in_positions = leaves.bins.positions + leaves.start();

    Words words[N];
    u32 positions[N], leaders[N];
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      const u32 i = j * BLOCK + thread_index();
      words[j] = i < count ? load_once(in_keys + i) : Words{};
      positions[j] = i < count ? load_once(in_positions + i) : 0;
    }
    table.clear();
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      keys[j * BLOCK + thread_index()] = words[j];
      least[j * BLOCK + thread_index()] = positions[j];
    }
    sync_block();

    WF_UNROLL
    for (int j = 0; j < N; j++) {
      const u32 i = j * BLOCK + thread_index();
      leaders[j] = i;
      if (i >= count) continue;
      leaders[j] = table.elect(i, words[j].hash(key.seed), [&](u32 other) {
        return keys[other] == words[j] &&
               (K::exact(words[j]) ||
                key.equals(verdicts.scan.row(positions[j]), key, verdicts.scan.row(load(in_positions + other))));
      });
      if (leaders[j] != i) atomic_min(least + leaders[j], positions[j]);
    }
    sync_block();

    WF_UNROLL
    for (int j = 0; j < N; j++) {
      if (u32(j * BLOCK + thread_index()) >= count) continue;
      const bool earliest = least[leaders[j]] == positions[j];
      if (earliest && partial) {
        verdicts.defer(positions[j]);
      } else {
        verdicts.decide(positions[j], earliest);
      }
    }
  }
};

struct AddBits {
  u32* to;
  const u32* from;
  u64 words;
  WF_FN void run() const {
    for_each_item(u32(words), [&](u32 i) { to[i] |= load(from + i); });
  }
};

}  // namespace wf
