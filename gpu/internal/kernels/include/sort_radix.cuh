// The passes of a stable radix sort of words and their values, and the step that ends one on the leading bits alone.
#pragma once
#include "sort_keys.cuh"

namespace wf {

// Words and values on their way from one pair of arrays to another.
template <class W, class V>
struct SortTransfer {
  const W* words;
  const V* values;  // If null, each entry's value is its position.
  W* out_words;     // Either output may be null.
  V* out_values;
  u64 flip, base;  // A word is stored as (word ^ flip) + base, which can turn it back into a key.
  u64 count;

  WF_FN W stored(W word) const { return (word ^ W(flip)) + W(base); }
};

// Sorts by one digit in a single sweep. A block ranks a tile, learns from the tiles before it where each bin of the
// tile goes, and writes the bins as runs from shared memory.
template <class W, class V, int TILE, int BITS>
struct RadixPass {
  static constexpr int BINS = 1 << BITS, N = TILE / BLOCK, OWN_BINS = BINS / BLOCK;
  static_assert(N * BLOCK == TILE && OWN_BINS * BLOCK == BINS, "threads share out a tile and the bins evenly");
  // A status is 0 until it is written. Then it is one more than the tile's count, and at last END with where its run
  // ends.
  static constexpr u32 END = 1u << 31;

  SortTransfer<W, V> io;
  u64 shift, mask;
  u64 bits[BITS];     // Each bit of a digit. Given constants, the compiler tests each twice.
  const u32* counts;  // Of each bin, over all tiles.
  u32* ticket;        // Zero.
  u32* status;        // Zeros, BINS for each tile.
  u32* next_status;   // Cleared for the next pass.

  struct Shared {
    u32 moves[BINS];  // From a place in the sorted tile to one in the output.
    union {
      u32 counts[WARPS][BINS];
      struct {
        W words[TILE];
        V values[TILE];
      } sorted;
    };
  };

  WF_FN u32 digit(W word) const { return u32(word >> u32(shift)) & u32(mask); }

  // The lanes that have the same digit. Ballots take a fixed time, where match_any takes longer the more digits there
  // are.
  WF_FN u32 peers(u32 digit) const {
    u32 same = low_bits(WARP);
    if constexpr (WARP > 1) {
      WF_UNROLL
      for (int b = 0; b < BITS; b++) {
        const bool set = (digit & u32(bits[b])) != 0;
        same &= ballot(set) ^ (set ? 0u : ~0u);
      }
    }
    return same;
  }

  // Where the bin's entries from the tiles before this one end.
  WF_FN u32 look_back(u32 tile, u32 bin) const {
    constexpr int STEP = WARP == 1 ? 1 : 4;
    u32 sum = 0;
    for (i32 back = i32(tile) - 1;; back -= STEP) {
      u32 seen[STEP];
      WF_UNROLL
      for (int j = 0; j < STEP; j++) seen[j] = load_relaxed(status + greater(back - j, 0) * BINS + bin);
      WF_UNROLL
      for (int j = 0; j < STEP; j++) {
        while (seen[j] == 0) seen[j] = load_relaxed(status + greater(back - j, 0) * BINS + bin);
        if (seen[j] & END) return sum + (seen[j] ^ END);
        sum += seen[j] - 1;
      }
    }
  }

  WF_FN void run() const {
    Shared& shared = *reinterpret_cast<Shared*>(dynamic_shared());
    WF_SHARED(u32, claimed);
    // Tiles come from a counter, not the block index: any tile that we wait for is then already running.
    if (thread_index() == 0) claimed = atomic_add(ticket, 1u);
    u32* const warp_counts = shared.counts[warp_index()];
    for (int bin = lane(); bin < BINS; bin += WARP) warp_counts[bin] = 0;
    sync_block();
    const u32 tile = claimed, first = tile * TILE, size = lesser(u32(io.count) - first, u32(TILE));
    const u32 own = warp_index() * N * WARP + lane();
    // Loads behind a branch for each entry would wait for one another.
    const auto entry = [&](int j) { return first + lesser(own + j * WARP, size - 1); };

    // The last tile is padded with entries that sort after all others.
    W words[N];
    u32 places[N];  // At first the place among the warp's entries of the bin, below the bin, which spares a register.
    WF_UNROLL
    for (int j = 0; j < N; j++) words[j] = load_once(io.words + entry(j));
    if (size < TILE) {
      WF_UNROLL
      for (int j = 0; j < N; j++) words[j] = own + j * WARP < size ? words[j] : ~W(0);
    }
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      const u32 bin = digit(words[j]), same = peers(bin), before = popcount(same & low_bits(lane()));
      const u32 earlier = before == 0 ? shared_add(warp_counts + bin, popcount(same)) : 0;
      places[j] = (bin << 16) + shuffle(earlier, count_trailing_zeros(same)) + before;
    }
    sync_block();

    // One scan finds where each bin starts in the tile and, in the high half, in the output. Only tile 0 needs the
    // latter.
    u64 sizes[OWN_BINS], sum = 0, unused;
    WF_UNROLL
    for (int k = 0; k < OWN_BINS; k++) {
      const u32 bin = thread_index() * OWN_BINS + k;
      u32 count = 0;
      WF_UNROLL
      for (int w = 0; w < WARPS; w++) count += shared.counts[w][bin];
      if (tile > 0) store_relaxed(status + tile * BINS + bin, count + 1);
      next_status[tile * BINS + bin] = 0;
      sum += sizes[k] = u64(tile == 0 ? load(counts + bin) : 0) << 32 | count;
    }
    const u64 starts = block_scan(sum, unused);
    sum = starts;
    WF_UNROLL
    for (int k = 0; k < OWN_BINS; sum += sizes[k++]) {
      const u32 bin = thread_index() * OWN_BINS + k;
      u32 start = u32(sum);
      if (tile == 0) store_relaxed(status + bin, END | (u32(sum >> 32) + u32(sizes[k])));
      WF_UNROLL
      for (int w = 0; w < WARPS; w++) {
        const u32 count = shared.counts[w][bin];
        shared.counts[w][bin] = start;
        start += count;
      }
    }
    sync_block();
    WF_UNROLL
    for (int j = 0; j < N; j++) places[j] = u16(places[j]) + warp_counts[places[j] >> 16];
    sync_block();
    WF_UNROLL
    for (int j = 0; j < N; j++) shared.sorted.words[places[j]] = words[j];
    if (io.out_values) {
      V values[N];
      if (io.values) {
        WF_UNROLL
        for (int j = 0; j < N; j++) values[j] = load_once(io.values + entry(j));
      } else {
        WF_UNROLL
        for (int j = 0; j < N; j++) values[j] = entry(j);
      }
      WF_UNROLL
      for (int j = 0; j < N; j++) shared.sorted.values[places[j]] = values[j];
    }

    sum = starts;
    WF_UNROLL
    for (int k = 0; k < OWN_BINS; sum += sizes[k++]) {
      const u32 bin = thread_index() * OWN_BINS + k;
      if (bin > u32(mask)) break;
      const u32 start = tile == 0 ? u32(sum >> 32) : look_back(tile, bin);
      if (tile > 0) store_relaxed(status + tile * BINS + bin, END | (start + u32(sizes[k])));
      shared.moves[bin] = start - u32(sum);
    }
    sync_block();
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      const u32 i = j * BLOCK + thread_index();
      if (i >= size) break;
      const W word = shared.sorted.words[i];
      const u32 to = shared.moves[digit(word)] + i;
      if (io.out_words) io.out_words[to] = io.stored(word);
      if (io.out_values) io.out_values[to] = shared.sorted.values[i];
    }
  }
};

// Stands for the keys when a word holds all their bits.
struct SortByWord {
  u64 unused;
};

template <class Keys>
constexpr bool BREAKS_TIES = true;
template <>
constexpr bool BREAKS_TIES<SortByWord> = false;

// Orders entries a and b, whose words are equal.
template <class V>
WF_FN int compare_entries(const SortByWord&, const V*, u32, u32) {
  return 0;
}
template <int CAPACITY>
WF_FN int compare_entries(const SortKeys<CAPACITY>& keys, const Row* rows, u32 a, u32 b) {
  return keys.compare(load(rows + a), load(rows + b));
}

// Entries are sorted by word >> shift, and lie in runs that tie on it. This sorts each run of up to REACH entries by
// counting, and copies the longer ones. It replies with 1 if one of those is out of order.
template <class Keys, class V, int TILE, int REACH>
struct RadixFinish {
  static constexpr int N = TILE / BLOCK;
  Keys keys;
  SortTransfer<u64, V> io;
  u64 shift;
  u32* raised;  // Zero.
  u64* reply;

  // Where entry i goes. near points to its word, with those within REACH around it.
  WF_FN u32 place(u32 i, const u64* near, bool& disordered) const {
    const u64 word = *near, low = (u64(1) << u32(shift)) - 1;
    const auto tied = [&](i32 d) { return i + d < u32(io.count) && (near[d] ^ word) <= low; };
    i32 begin = 0, end = 1, moved = 0;
    bool has_equal = false;
    if (tied(-REACH) || tied(REACH)) {
      end = REACH + 1;
    } else {
      for (; tied(begin - 1); begin--) moved -= near[begin - 1] > word, has_equal |= near[begin - 1] == word;
      for (; tied(end); end++) moved += near[end] < word, has_equal |= near[end] == word;
    }
    const bool is_long = end - begin > REACH;
    if (!is_long && !(has_equal && BREAKS_TIES<Keys>)) return i + moved;
    if (is_long && (disordered || !tied(-1))) return i;
    if (is_long) begin = -1, end = 0;
    moved = 0;
    WF_NO_UNROLL
    for (i32 d = begin; d < end; d++) {
      if (d == 0) continue;
      const int order = near[d] != word ? near[d] < word ? -1 : 1 : compare_entries(keys, io.values, i + d, i);
      moved += d < 0 ? -i32(order > 0) : i32(order < 0);
    }
    disordered |= is_long && moved != 0;
    return is_long ? i : i + moved;
  }

  WF_FN void run() const {
    struct Shared {
      u64 words[TILE + 2 * REACH];
      V values[TILE];
      u32 known, found;
    };
    WF_SHARED(Shared, shared);
    const u32 first = block_index() * TILE, count = u32(io.count);
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      const u32 i = j * BLOCK + thread_index();
      shared.words[REACH + i] = first + i < count ? load(io.words + first + i) : 0;
      shared.values[i] = io.out_values && first + i < count ? load(io.values + first + i) : 0;
    }
    for (u32 k = thread_index(); k < 2 * REACH; k += BLOCK) {
      const u32 i = k < REACH ? k : TILE + k;
      shared.words[i] = first + i - REACH < count ? load(io.words + (first + i - REACH)) : 0;
    }
    if (thread_index() == 0) shared.known = load_relaxed(raised), shared.found = 0;
    sync_block();
    bool disordered = shared.known;
    WF_NO_UNROLL
    for (u32 i = thread_index(); i < TILE && first + i < count; i += BLOCK) {
      const u32 to = place(first + i, shared.words + REACH + i, disordered);
      if (io.out_words) io.out_words[to] = io.stored(shared.words[REACH + i]);
      if (io.out_values) io.out_values[to] = shared.values[i];
    }
    if (disordered && !shared.known) shared_or(&shared.found, 1);
    sync_block();
    if (thread_index() == 0 && shared.found && atomic_exchange(raised, 1u) == 0) reply[0] = 1;
  }
};

}  // namespace wf
