// Groups so many that a table of them would outgrow the cache. Their rows are split into leaves, and each leaf is
// totalled in shared memory. What overflows a bin is spilled, and so are the groups of any leaf that may have lost
// rows.
#pragma once
#include "group_lists.cuh"
#include "split.cuh"

namespace wf {

constexpr int ENTRY_ALIGNMENT[] = {16, 8};

// A row's key, and the words of its state that have a bit in CARRIED. The others are 1 if they have one in ONES, or 0.
template <class Key, class Cells, int WORDS, u64 CARRIED, u64 ONES>
struct alignas(ENTRY_ALIGNMENT[WORDS % 2]) GroupEntry {
  using K = Key;
  using State = Cells;
  u64 w[WORDS];

  WF_FN static GroupEntry of(const K& key, const State& state) {
    GroupEntry entry;
    int at = 0;
    WF_UNROLL
    for (int i = 0; i < K::WORDS; i++) entry.w[at++] = key.w[i];
    WF_UNROLL
    for (int i = 0; i < State::WORDS; i++) {
      if (CARRIED >> i & 1) entry.w[at++] = state.w[i];
    }
    return entry;
  }
  WF_FN K key() const {
    K key{};
    WF_UNROLL
    for (int i = 0; i < K::WORDS; i++) key.w[i] = w[i];
    return key;
  }
  WF_FN State state() const {
    State state{};
    int at = K::WORDS;
    WF_UNROLL
    for (int i = 0; i < State::WORDS; i++) state.w[i] = CARRIED >> i & 1 ? w[at++] : ONES >> i & 1;
    return state;
  }
  WF_FN u64 hash(u64 seed) const { return key().hash(seed); }
};

struct SpillEntries {
  GroupLists lists;
  template <class Entry>
  WF_FN void overflow(const Entry& entry, u32) const {
    lists.add_part(entry.key(), entry.state());
  }
};

// The input of the first split: a tile of rows for each block. It raises the flag of the ListCounts if a key points
// into the input.
template <class Rows, class Entry>
struct GroupEntries {
  using Words = Entry;
  static constexpr bool NUMBERED = false;
  Rows source;
  GroupLists lists;
  u64 count;
  WF_FN u32 group() const { return 0; }
  WF_FN bool empty(u32) const { return false; }

  template <int N>
  WF_FN void read(Entry (&entries)[N], u32 (&)[N], bool (&live)[N]) const {
    Row rows[N];
    typename Rows::K keys[N];
    typename Rows::State states[N];
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      const Row row = (block_index() * N + j) * BLOCK + thread_index();
      live[j] = row < u32(count);
      rows[j] = lesser(row, u32(count) - 1);
    }
    read_groups(source, rows, keys, states);
    bool lent = false;
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      entries[j] = Entry::of(keys[j], states[j]);
      if (live[j] && keys[j].aside) lists.add_part(keys[j], states[j]);
      live[j] &= !keys[j].aside;
      WF_UNROLL
      for (int i = 0; i < Rows::K::WORDS; i++) lent |= keys[j].is_address(i);
    }
    if (lent && load_relaxed(&lists.counts->flag) == 0) store_relaxed(&lists.counts->flag, u64(1));
  }
};

// A block totals a leaf. One entry of each key leads, and the others add to its place.
template <class Entry, int LEAF>
struct TotalLeaves {
  using K = typename Entry::K;
  using State = typename Entry::State;
  static constexpr int N = LEAF / BLOCK;
  Leaves<Entry, LEAF> leaves;
  GroupLists lists;
  u64 seed;

  WF_FN void run() const {
    WF_SHARED(u32, cursor);
    u64* key_words = reinterpret_cast<u64*>(dynamic_shared());
    u64* planes = key_words + K::WORDS * LEAF;
    const LeafLeaders<LEAF> table{reinterpret_cast<u32*>(planes + State::WORDS * LEAF)};
    const u32 count = leaves.count();
    const bool partial = leaves.partial();

    Entry entries[N];
    WF_UNROLL
    for (int j = 0; j < N; j++)
      entries[j] = place(j) < count ? load_entry(leaves.bins.keys + leaves.start() + place(j)) : Entry{};
    table.clear();
    for (u32 i = thread_index(); i < State::WORDS * LEAF / 2; i += BLOCK) reinterpret_cast<Bytes16*>(planes)[i] = {};
    if (thread_index() == 0) cursor = 0;
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      WF_UNROLL
      for (int i = 0; i < K::WORDS; i++) key_words[i * LEAF + place(j)] = entries[j].w[i];
    }
    sync_block();

    bool leads[N];
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      leads[j] = false;
      if (place(j) >= count) continue;
      const K key = entries[j].key();
      const u32 leader =
          table.elect(place(j), key.hash(seed), [&](u32 other) { return key.is_at(key_words + other, LEAF); });
      leads[j] = leader == place(j);
      if (!leads[j]) entries[j].state().add_to(SharedSpot{planes, LEAF, leader});
    }

    u32 numbers[N];
    const u32 many = number_flagged(leads, numbers), of_warp = shuffle(lane() == 0 ? shared_add(&cursor, many) : 0, 0);
    sync_block();
    if (thread_index() == 0 && !partial) cursor = lists.reserve(cursor);
    sync_block();
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      if (!leads[j]) continue;
      State total = State::read(SharedSpot{planes, LEAF, place(j)});
      total.add(entries[j].state());
      lists.add(partial ? NO_ROW : cursor + of_warp + numbers[j], entries[j].key(), total);
    }
  }

  WF_FN static u32 place(int j) { return j * BLOCK + thread_index(); }
};

}  // namespace wf
