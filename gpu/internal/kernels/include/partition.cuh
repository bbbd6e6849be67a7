// Finds the earliest row of each key when a table would outgrow the cache: keys are split by hash, twice, into leaves
// that fit shared memory.
//
// Bins have a fixed capacity. What does not fit, as when one key is very common, is left undecided, together with the
// earliest rows of every leaf that may have lost some. Undecided rows share no key with the others.
#pragma once
#include "table.cuh"

namespace wf {

template <class Words>
struct Bins {
  Words* keys;
  u32* positions;
  u32* counts;  // Of what was sent to each bin, which may be more than it holds.
  u64 capacity;
  WF_FN u64 start(u32 bin) const { return bin * capacity; }
};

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
};

// The input of the first split: a tile of rows for each block.
template <class K>
struct RowEntries {
  using Words = typename K::Words;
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

// The input of the second split: a tile of a bin for each block.
template <class W>
struct BinEntries {
  using Words = W;
  Bins<Words> bins;
  u64 first_bin, tiles_per_bin;
  WF_FN u32 group() const { return block_index() / u32(tiles_per_bin); }
  WF_FN u32 count() const { return lesser(load(bins.counts + first_bin + group()), u32(bins.capacity)); }
  WF_FN bool empty(u32 tile_size) const { return block_index() % u32(tiles_per_bin) * tile_size >= count(); }

  template <int N>
  WF_FN void read(Words (&words)[N], u32 (&positions)[N], bool (&live)[N]) const {
    const u32 first = block_index() % u32(tiles_per_bin) * N * BLOCK + thread_index(), end = count();
    const u64 start = bins.start(u32(first_bin) + group());
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      live[j] = first + j * BLOCK < end;
      words[j] = live[j] ? load_once(bins.keys + start + first + j * BLOCK) : Words{};
      positions[j] = live[j] ? load_once(bins.positions + start + first + j * BLOCK) : 0;
    }
  }
};

// Sorts a tile by bin in shared memory, so that each bin gets one run of adjacent writes.
template <class Entries, int TILE>
struct SplitKeys {
  using Words = typename Entries::Words;
  static constexpr int N = TILE / BLOCK;
  Entries entries;
  Bins<Words> out;
  u64 seed;
  u64 earlier_fanout, fanout;  // Multiplying by the first drops the part of the hash that the last split used.
  Verdicts verdicts;

  WF_FN void run() const {
    if (entries.empty(TILE)) return;
    Words* keys = reinterpret_cast<Words*>(dynamic_shared());
    u32* positions = reinterpret_cast<u32*>(keys + TILE);
    u32* starts = positions + TILE;  // Each bin's count, then its start in the tile.
    u32* shifts = starts + fanout;   // From a place in the tile to the place in the bin.
    u16* bin_at = reinterpret_cast<u16*>(shifts + fanout);
    const u32 bins = u32(fanout), first_bin = entries.group() * bins;

    Words words[N];
    u32 mine[N], places[N];
    bool live[N];
    for (u32 bin = thread_index(); bin < bins; bin += BLOCK) starts[bin] = 0;
    entries.read(words, mine, live);
    sync_block();
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      const u32 bin = multiply_high(u32(words[j].hash(seed) >> 32) * u32(earlier_fanout), bins);
      places[j] = live[j] ? bin << 16 | shared_add(starts + bin, 1) : ~0u;
    }
    sync_block();

    u32 size = 0;
    for (u32 first = 0; first < bins; first += BLOCK) {
      const u32 bin = first + thread_index(), count = bin < bins ? starts[bin] : 0;
      const u32 reserved = count != 0 ? atomic_add(out.counts + first_bin + bin, count) : 0;
      u32 total;
      const u32 start = size + block_scan(count, total);
      if (bin < bins) {
        starts[bin] = start;
        shifts[bin] = reserved - start;
      }
      size += total;
    }
    sync_block();
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      if (places[j] == ~0u) continue;
      const u32 bin = places[j] >> 16, at = starts[bin] + (places[j] & 0xFFFF);
      keys[at] = words[j];
      positions[at] = mine[j];
      bin_at[at] = u16(bin);
    }
    sync_block();

    WF_UNROLL
    for (int j = 0; j < N; j++) {
      const u32 at = j * BLOCK + thread_index();
      if (at >= size) continue;
      const u32 bin = bin_at[at], to = at + shifts[bin];
      if (to < u32(out.capacity)) {
        out.keys[out.start(first_bin + bin) + to] = keys[at];
        out.positions[out.start(first_bin + bin) + to] = positions[at];
      } else {
        verdicts.defer(positions[at]);
      }
    }
  }
};

// A block finds the earliest row of each key in a leaf of at most LEAF entries.
template <class K, int LEAF>
struct ResolveLeaves {
  using Words = typename K::Words;
  static constexpr int N = LEAF / BLOCK;
  static constexpr u32 SLOTS = 2 * LEAF, FREE = ~0u;
  K key;
  Bins<Words> leaves;
  const u32* parent_counts;
  u64 parent_capacity, leaves_per_parent;
  Verdicts verdicts;

  WF_FN void run() const {
    Words* keys = reinterpret_cast<Words*>(dynamic_shared());
    u32* slots = reinterpret_cast<u32*>(keys + LEAF);  // The entry that leads each key's group.
    u32* least = slots + SLOTS;                        // By leader, the group's earliest position.
    const u32 sent = load(leaves.counts + block_index()), count = lesser(sent, u32(LEAF));
    const bool partial = sent > LEAF || load(parent_counts + block_index() / u32(leaves_per_parent)) > parent_capacity;
    const Words* in_keys = leaves.keys + leaves.start(block_index());
    const u32* in_positions = leaves.positions + leaves.start(block_index());

    Words words[N];
    u32 positions[N], leaders[N];
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      const u32 i = j * BLOCK + thread_index();
      words[j] = i < count ? load_once(in_keys + i) : Words{};
      positions[j] = i < count ? load_once(in_positions + i) : 0;
    }
    for (u32 i = thread_index(); i < SLOTS / 4; i += BLOCK) reinterpret_cast<Bytes16*>(slots)[i] = {~u64(0), ~u64(0)};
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
      const u32 hash = u32(words[j].hash(key.seed));
      // An odd step visits every slot, and keeps the longest search in a warp short.
      WF_NO_UNROLL
      for (u32 slot = hash >> 16, step = hash >> 4 | 1;; slot += step) {
        const u32 other = atomic_cas(slots + slot % SLOTS, FREE, i);
        if (other == FREE) break;
        if (keys[other] == words[j] &&
            (K::exact(words[j]) ||
             key.equals(verdicts.scan.row(positions[j]), key, verdicts.scan.row(load(in_positions + other))))) {
          leaders[j] = other;
          atomic_min(least + other, positions[j]);
          break;
        }
      }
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
