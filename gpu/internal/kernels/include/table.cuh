// An open-addressing hash table that remembers the earliest position of each key.
#pragma once
#include "keys.cuh"

namespace wf {

// The order in which rows count as earlier, and which of them take part.
struct Scan {
  u64 count;
  u64 backward;
  const u32* only;  // A bitmap of rows; null means all.

  WF_FN Row row(u32 position) const { return backward ? Row(count) - 1 - position : position; }
  WF_FN bool takes(Row row) const { return !only || (load(only + row / 32) >> (row % 32) & 1); }
};

WF_FN void toggle_bit(u32* bitmap, Row row) { atomic_xor(bitmap + row / 32, 1u << (row % 32)); }

// The whole warp calls it, with different rows. Those in one word share an atomic, as they would otherwise queue on it.
WF_FN void toggle_bits(u32* bitmap, bool active, Row row) {
  for (u32 lanes; (lanes = ballot(active)) != 0;) {
    const int leader = count_trailing_zeros(lanes);
    const bool together = shuffle(row, leader) / 32 == row / 32 && active;
    const u32 bits = warp_add(u32(together) << row % 32);
    if (lane() == leader) atomic_xor(bitmap + row / 32, bits);
    active &= !together;
  }
}

// A slot is taken by setting its claim, the complement of a position. Its words are written afterwards and only cache
// the key of that row: a reader that finds them incomplete compares the rows, so nothing ever waits. All starts as
// zero.
template <class Words>
struct KeyTable {
  // The slots that one 16-byte load reads.
  static constexpr int BUCKET = sizeof(Words) < 16 ? 16 / sizeof(Words) : 1;
  Words* keys;
  u32* claims;
  u64 capacity;   // A multiple of BUCKET.
  u64 home_mask;  // Rounds down to a bucket, in a table that will be searched.
  u64 max_probes;

  enum Outcome { LATER, EARLIEST, FULL };

  // Says whether the position is the earliest of its key so far. If it took that place from another, it calls
  // displaced(that one), possibly before the other thread has heard that it had the place.
  template <class Same, class Displaced>
  WF_FN Outcome insert(const Words& words, bool exact, u64 hash, u32 position, Same same, Displaced displaced) const {
    const u32 mine = ~position;
    u32 slot = multiply_high(u32(hash >> 32), u32(capacity)) & u32(home_mask);
    WF_NO_UNROLL
    for (u32 probes = 0; probes < u32(max_probes); probes++, slot = slot + 1 == u32(capacity) ? 0 : slot + 1) {
      u32 claim = load_relaxed(claims + slot);
      Words seen = peek(slot);
      if (claim == 0) {
        claim = atomic_cas(claims + slot, 0u, mine);
        if (claim == 0) {
          WF_UNROLL
          for (int i = 0; i < Words::COUNT; i++) store_relaxed(keys[slot].w + i, words.w[i]);
          return EARLIEST;
        }
      }
      bool differs = false, written = true;
      WF_UNROLL
      for (int i = 0; i < Words::COUNT; i++) {
        differs |= seen.w[i] != 0 && seen.w[i] != words.w[i];
        written &= seen.w[i] != 0;
      }
      if (differs || !((written && exact) || same(~claim))) continue;
      if (claim > mine || (claim = atomic_max(claims + slot, mine)) > mine) return LATER;
      displaced(~claim);
      return EARLIEST;
    }
    return FULL;
  }

  WF_FN Words peek(u32 slot) const {
    Words words;
    WF_UNROLL
    for (int i = 0; i < Words::COUNT; i++) words.w[i] = load_relaxed(keys[slot].w + i);
    return words;
  }
};

// Searches a finished table, where it is or in a copy in shared memory.
template <class Words, bool Shared>
struct TableReader {
  static constexpr int BUCKET = KeyTable<Words>::BUCKET;
  static constexpr u32 ABSENT = ~0u;
  struct alignas(16) Bucket {
    Words slots[BUCKET];
  };
  const Words* keys;
  const u32* claims;
  u32 capacity;
  bool shared_claims;

  // The whole block calls it.
  WF_FN static TableReader open(const KeyTable<Words>& table, bool with_claims) {
    const u32 capacity = u32(table.capacity);
    if constexpr (!Shared) return {table.keys, table.claims, capacity, false};
    // The claims follow the keys in memory.
    const u32 chunks = capacity * (sizeof(Words) + (with_claims ? 4 : 0)) / 16;
    for (u32 i = thread_index(); i < chunks; i += BLOCK) {
      reinterpret_cast<Bytes16*>(dynamic_shared())[i] = load(reinterpret_cast<const Bytes16*>(table.keys) + i);
    }
    sync_block();
    const Words* keys = reinterpret_cast<const Words*>(dynamic_shared());
    return {keys, with_claims ? reinterpret_cast<const u32*>(keys + capacity) : table.claims, capacity, with_claims};
  }

  WF_FN u32 position(u32 slot) const { return ~(shared_claims ? claims[slot] : load(claims + slot)); }

  WF_FN Bucket bucket(u32 slot) const {
    if constexpr (Shared) return *reinterpret_cast<const Bucket*>(keys + slot);
    struct Chunks {
      Bytes16 at[sizeof(Bucket) / 16];
    } chunks;
    WF_UNROLL
    for (int i = 0; i < int(sizeof(Bucket) / 16); i++)
      chunks.at[i] = load(reinterpret_cast<const Bytes16*>(keys + slot) + i);
    return bit_cast<Bucket>(chunks);
  }

  // Finds the slot of each wanted key, or ABSENT. confirm(j, position) settles a match of words that are not exact.
  template <class K, int N, class Confirm>
  WF_FN void find(const K& key, const Words (&words)[N], const bool (&wanted)[N], u32 (&slots)[N],
                  Confirm confirm) const {
    u32 homes[N];
    Bucket seen[N];
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      homes[j] = multiply_high(u32(words[j].hash(key.seed) >> 32), capacity) & ~u32(BUCKET - 1);
      seen[j] = bucket(wanted[j] ? homes[j] : 0);
    }
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      slots[j] = ABSENT;
      if (!wanted[j]) continue;
      const bool exact = K::exact(words[j]);
      WF_NO_UNROLL
      for (u32 at = homes[j];;) {
        u32 matches = 0;
        WF_UNROLL
        for (int i = 0; i < BUCKET; i++) matches |= u32(seen[j].slots[i] == words[j]) << i;
        if (!exact) {
          while (matches != 0 && !confirm(j, position(at + count_trailing_zeros(matches)))) matches &= matches - 1;
        }
        if (matches != 0) {
          slots[j] = at + (BUCKET == 1 ? 0 : BUCKET == 2 ? ~matches & 1 : count_trailing_zeros(matches));
          break;
        }
        at = at + BUCKET == capacity ? 0 : at + BUCKET;
        if (seen[j].slots[BUCKET - 1].w[0] == 0 || at == homes[j]) break;
        seen[j] = bucket(at);
      }
    }
  }
};

// Inserts rows in a table, and keeps a bit set for the earliest row of each key.
template <class K>
struct Inserter {
  using Words = typename K::Words;
  K key;
  Scan scan;
  u64 begin, end;  // Of positions.
  KeyTable<Words> table;
  u32* earliest;  // May be null.
  u64* overflow;  // Set in device memory for the next kernel, and in the reply for the host.
  u64* reply;

  // The whole warp calls it, and all get false once the table is too full.
  WF_FN bool insert(bool active, u32 position) const {
    const u32 lanes = ballot(active);
    if (lanes == 0) return true;
    const Row row = scan.row(position);
    const Words words = active ? key.read(row) : Words{};
    const bool exact = K::exact(words);
    const u64 hash = words.hash(key.seed);
    const auto same = [&](u32 other) { return key.equals(row, key, scan.row(other)); };
    // A lane stands back for an earlier one with its key, or a common key would queue every thread on one slot.
    const u32 alike = match_any(u32(hash >> 32)) & lanes;
    const int leader = active ? count_trailing_zeros(alike) : lane();
    if (ballot(leader != lane()) != 0) {
      Words theirs;
      WF_UNROLL
      for (int i = 0; i < Words::COUNT; i++) theirs.w[i] = shuffle(words.w[i], leader);
      const u32 their_position = shuffle(position, leader);
      if (their_position < position && theirs == words && (exact || same(their_position))) active = false;
    }
    const auto outcome = !active ? table.LATER : table.insert(words, exact, hash, position, same, [&](u32 displaced) {
      if (earliest) toggle_bit(earliest, scan.row(displaced));
    });
    if (earliest) toggle_bits(earliest, outcome == table.EARLIEST, row);
    if (ballot(outcome == table.FULL) == 0) return true;
    if (lane() == 0 && atomic_exchange(overflow, u64(1)) == 0) *reply = 1;
    return false;
  }

  // Calls f(first position) for each run of size positions, earlier ones first, until it returns false.
  template <class F>
  WF_FN void for_each_run(u32 size, F f) const {
    const u32 runs = (u32(end - begin) + size - 1) / size;
    WF_NO_UNROLL
    for (u32 run = block_index() * WARPS + warp_index(); run < runs; run += grid_blocks() * WARPS) {
      if (!f(u32(begin) + run * size)) return;
    }
  }
};

template <class In>
struct InsertKeys {
  In in;
  WF_FN void run() const {
    in.for_each_run(WARP, [&](u32 first) {
      const u32 position = first + lane();
      return in.insert(position < u32(in.end) && in.scan.takes(in.scan.row(position)), position);
    });
  }
};

// Inserts only the rows whose key is missing from a finished table of earlier rows. Those that it has cost one read.
template <class In, bool Shared, int N>
struct InsertNewKeys {
  using Words = typename In::Words;
  In in;
  KeyTable<Words> earlier;

  WF_FN void run() const {
    const auto reader = TableReader<Words, Shared>::open(earlier, false);
    if (ballot(load_relaxed(in.overflow) != 0) != 0) return;
    in.for_each_run(N * WARP, [&](u32 first) {
      Row rows[N];
      bool wanted[N];
      Words words[N];
      u32 slots[N], missing = 0;
      WF_UNROLL
      for (int j = 0; j < N; j++) {
        const u32 position = first + j * WARP + lane();
        rows[j] = in.scan.row(lesser(position, u32(in.end) - 1));
        wanted[j] = (position < u32(in.end)) & in.scan.takes(rows[j]);
      }
      in.key.read(rows, words);
      reader.find(in.key, words, wanted, slots,
                  [&](int j, u32 position) { return in.key.equals(rows[j], in.key, in.scan.row(position)); });
      WF_UNROLL
      for (int j = 0; j < N; j++) missing |= u32(wanted[j] && slots[j] == reader.ABSENT) << j;
      for (; ballot(missing != 0) != 0; missing &= missing - 1) {
        const int j = missing != 0 ? count_trailing_zeros(missing) : 0;
        if (!in.insert(missing != 0, first + j * WARP + lane())) return false;
      }
      return true;
    });
  }
};

}  // namespace wf
