// Splits entries by hash, twice, into leaves that fit shared memory. An entry is some Words, which have hash(seed), and
// a position if it is NUMBERED. Bins have a fixed capacity, and the caller takes what does not fit.
#pragma once
#include "values.cuh"

namespace wf {

template <class Words>
struct Bins {
  Words* keys;
  u32* positions;
  u32* counts;  // Of what was sent to each bin, which may be more than it holds.
  u64 capacity;
  WF_FN u64 start(u32 bin) const { return bin * capacity; }
};

// load_once, for any number of words.
template <class Words>
WF_FN Words load_entry(const Words* p) {
  if constexpr (sizeof(Words) <= alignof(Words)) {
    return load_once(p);
  } else {
    return *p;
  }
}

// The input of the second split: a tile of a bin for each block.
template <class W, bool Numbered>
struct BinEntries {
  using Words = W;
  static constexpr bool NUMBERED = Numbered;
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
      words[j] = live[j] ? load_entry(bins.keys + start + first + j * BLOCK) : Words{};
      positions[j] = NUMBERED && live[j] ? load_once(bins.positions + start + first + j * BLOCK) : 0;
    }
  }
};

// Sorts a tile by bin in shared memory, so that each bin gets one run of adjacent writes. Rest has
// overflow(words, position).
template <class Entries, class Rest, int TILE>
struct SplitKeys {
  using Words = typename Entries::Words;
  static constexpr int N = TILE / BLOCK;
  static constexpr bool NUMBERED = Entries::NUMBERED;
  Entries entries;
  Rest rest;
  Bins<Words> out;
  u32* lossy;  // Unless it is null, a flag for each bin that overflows.
  u64 seed;
  u64 earlier_fanout, fanout;  // Multiplying by the first drops the part of the hash that the last split used.

  WF_FN void run() const {
    if (entries.empty(TILE)) return;
    Words* keys = reinterpret_cast<Words*>(dynamic_shared());
    u32* positions = reinterpret_cast<u32*>(keys + TILE);
    u32* starts = positions + (NUMBERED ? TILE : 0);  // Each bin's count, then its start in the tile.
    u32* shifts = starts + fanout;                    // From a place in the tile to the place in the bin.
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
      if (reserved + count > u32(out.capacity) && lossy) store_relaxed(lossy + bin, 1u);
      size += total;
    }
    sync_block();
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      if (places[j] == ~0u) continue;
      const u32 bin = places[j] >> 16, at = starts[bin] + (places[j] & 0xFFFF);
      keys[at] = words[j];
      if constexpr (NUMBERED) positions[at] = mine[j];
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
        if constexpr (NUMBERED) out.positions[out.start(first_bin + bin) + to] = positions[at];
      } else {
        rest.overflow(keys[at], NUMBERED ? positions[at] : 0);
      }
    }
  }
};

// The output of the second split: a leaf of at most LEAF entries for each block.
template <class Words, int LEAF>
struct Leaves {
  Bins<Words> bins;
  const u32* lossy_parents;
  u64 leaves_per_parent;
  WF_FN u64 start() const { return bins.start(block_index()); }
  WF_FN u32 sent() const { return load(bins.counts + block_index()); }
  WF_FN u32 count() const { return lesser(sent(), u32(LEAF)); }
  // Whether entries that belong here may have overflowed.
  WF_FN bool partial() const {
    return sent() > LEAF || load(lossy_parents + block_index() / u32(leaves_per_parent)) != 0;
  }
};

// A table in shared memory of the entry that leads each key of a leaf.
template <int LEAF>
struct LeafLeaders {
  static constexpr u32 SLOTS = 2 * LEAF, FREE = ~0u;
  u32* slots;
  WF_FN u32* end() const { return slots + SLOTS; }

  // The whole block calls it, before a barrier.
  WF_FN void clear() const {
    for (u32 i = thread_index(); i < SLOTS / 4; i += BLOCK) reinterpret_cast<Bytes16*>(slots)[i] = {~u64(0), ~u64(0)};
  }

  // Returns the entry that came first of those with the key of this one. same(other) compares their keys.
  template <class Same>
  WF_FN u32 elect(u32 entry, u64 hash, Same same) const {
    // An odd step visits every slot, and keeps the longest search in a warp short.
    WF_NO_UNROLL
    for (u32 slot = u32(hash) >> 16, step = u32(hash) >> 4 | 1;; slot += step) {
      const u32 other = atomic_cas(slots + slot % SLOTS, FREE, entry);
      if (other == FREE) return entry;
      if (same(other)) return other;
    }
  }
};

}  // namespace wf
