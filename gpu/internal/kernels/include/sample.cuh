// Looks at a sample of the rows, from which the host estimates how many keys there are.
#pragma once
#include "table.cuh"

namespace wf {

// Takes one row from each stride. It replies with five counts: rows taken; keys seen at least once, twice and three
// times; and rows equal to the one before. Keys are told apart by hash alone.
template <class K>
struct SampleKeys {
  static constexpr int COUNTS = 5;
  K key;
  Scan scan;
  u64 samples, stride;
  u64* slots;  // Zeroed, and twice as many as samples. Each holds a hash above a count of 20 bits.
  u64* counters;
  u64* reply;

  // Returns how often the hash was seen before, or at least 3.
  WF_FN u32 count(u64 hash) const {
    const u64 tag = hash << 20;
    const u32 capacity = 2 * u32(samples);
    for (u32 slot = multiply_high(u32(hash >> 32), capacity);; slot = slot + 1 == capacity ? 0 : slot + 1) {
      u64 seen = load_relaxed(slots + slot);
      if (seen == 0) seen = atomic_cas(slots + slot, u64(0), tag | 1);
      if (seen == 0) return 0;
      if ((seen ^ tag) >> 20 != 0) continue;
      return u32(seen - tag < 3 ? atomic_add(slots + slot, u64(1)) - tag : 3);
    }
  }

  WF_FN void run() const {
    u32 counts[COUNTS] = {};
    for_each_item(u32(samples), [&](u32 i) {
      const Row row = i * u32(stride) + multiply_high(u32(hash_word(1, i) >> 32), u32(stride));
      if (!scan.takes(row)) return;
      const Row rows[2] = {row, row > 0 ? row - 1 : row};
      typename K::Words words[2];
      key.read(rows, words);
      const u32 before = count(words[0].hash(key.seed));
      counts[0]++;
      counts[1] += before == 0;
      counts[2] += before == 1;
      counts[3] += before == 2;
      counts[4] += row > 0 && words[0] == words[1];
    });
    WF_UNROLL
    for (int i = 0; i < COUNTS; i++) {
      const u32 sum = warp_add(counts[i]);
      if (lane() == 0 && sum != 0) atomic_add(counters + 1 + i, u64(sum));
    }
    if (!is_last_block(counters)) return;
    for (int i = thread_index(); i < COUNTS; i += BLOCK) reply[i] = atomic_exchange(counters + 1 + i, u64(0));
  }
};

}  // namespace wf
