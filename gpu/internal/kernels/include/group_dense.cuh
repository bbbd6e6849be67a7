// The sinks for a dense GroupTable, in which every possible key has a slot. They are used as group_launch.cuh says.
#pragma once
#include "group_launch.cuh"

namespace wf {

// A key that ends in an error may be out of its bounds, and must still stay within the table.
template <class K, int N>
WF_FN void dense_slots(const GroupTable& table, const bool (&live)[N], const K (&keys)[N], u32 (&slots)[N]) {
  WF_UNROLL
  for (int j = 0; j < N; j++) slots[j] = live[j] ? lesser(u32(keys[j].code()), u32(table.capacity) - 1) : NO_ROW;
}

// The same, less the rows whose state another has taken, which spares the table its atomics. The whole warp calls it.
template <class K, class State, int N>
WF_FN void pooled_slots(const GroupTable& table, const bool (&live)[N], const K (&keys)[N], State (&states)[N],
                        u32 (&slots)[N]) {
  dense_slots(table, live, keys, slots);
  bool repeats = false;
  WF_UNROLL
  for (int j = 1; j < N; j++) repeats |= (slots[j] == slots[j - 1]) & live[j];
  if (ballot(repeats) != 0) {
    WF_UNROLL
    for (int j = 1; j < N; j++) {
      if (slots[j] != slots[j - 1] || !live[j]) continue;
      states[j].add(states[j - 1]);
      slots[j - 1] = NO_ROW;
    }
  }
  if (crowds_table(slots)) pool_rows(slots, states);
}

// A block accumulates all slots in shared memory. With OWN_COPIES, each lane has a bank of its own, and dead rows go
// to one more slot, which spares a branch.
template <class State, bool OWN_COPIES>
struct SharedDenseSink {
  const GroupLaunch& launch;

  WF_FN u32 copies() const { return OWN_COPIES ? WARP : 1u << launch.copy_shift; }
  WF_FN u64* planes() const { return reinterpret_cast<u64*>(dynamic_shared()); }
  WF_FN SharedSpot spot(u32 slot, u32 copy) const {
    // A slot's words then lie together, at distances that the compiler knows.
    if (OWN_COPIES) return {planes() + slot * (State::WORDS * WARP), WARP, copy, true};
    return {planes(), u32(launch.front_places), slot * copies() + copy};
  }

  WF_FN explicit SharedDenseSink(const GroupLaunch& launch) : launch(launch) {
    for (u32 i = thread_index(); i < u32(launch.front_places) * State::WORDS; i += BLOCK) planes()[i] = 0;
    sync_block();
  }

  template <class K, int N>
  WF_FN void add(const Row (&)[N], const bool (&live)[N], const K (&keys)[N], State (&states)[N]) const {
    u32 slots[N];
    dense_slots(launch.table, live, keys, slots);
    if (!OWN_COPIES && launch.copy_shift < 3 && crowds_shared(slots)) pool_rows(slots, states);
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      if (OWN_COPIES && WARP > 1) {
        states[j].add_to(spot(live[j] ? slots[j] : u32(launch.table.capacity), lane()));
      } else if (slots[j] != NO_ROW) {
        states[j].add_to(spot(slots[j], lane() & (copies() - 1)));
      }
    }
  }

  WF_FN void finish() const {
    sync_block();
    const u32 slots = u32(launch.table.capacity);
    if constexpr (OWN_COPIES) {
      for (u32 slot = warp_index(); slot < slots; slot += WARPS) {
        State total = State::read(spot(slot, lane()));
        total.add_peers(low_bits(WARP));
        if (lane() == 0) total.add_to(launch.table, slot, launch.loans);
      }
    } else {
      for (u32 slot = thread_index(); slot < slots; slot += BLOCK)
        State::read(spot(slot, 0), copies()).add_to(launch.table, slot, launch.loans);
    }
    if (launch.reply) launch.report({});
  }
};

template <class State>
struct DenseSink {
  const GroupLaunch& launch;
  WF_FN explicit DenseSink(const GroupLaunch& launch) : launch(launch) {}

  template <class K, int N>
  WF_FN void add(const Row (&)[N], const bool (&live)[N], const K (&keys)[N], State (&states)[N]) const {
    u32 slots[N];
    u64 old[N];
    pooled_slots(launch.table, live, keys, states, slots);
    WF_UNROLL
    for (int j = 0; j < N; j++) old[j] = slots[j] != NO_ROW ? states[j].begin_adding(launch.table, slots[j]) : 0;
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      if (slots[j] != NO_ROW) states[j].end_adding(launch.table, slots[j], launch.loans, old[j]);
    }
  }

  WF_FN void finish() const {
    if (launch.reply) launch.report({});
  }
};

// Counts rows in a byte for each slot, which the cache may hold where it cannot hold the table. A slot's count is its
// byte plus its word of the table, modulo 2^64. The State is one CountCell.
template <class State>
struct ByteCountSink {
  const GroupLaunch& launch;
  WF_FN explicit ByteCountSink(const GroupLaunch& launch) : launch(launch) {}

  template <class K, int N>
  WF_FN void add(const Row (&)[N], const bool (&live)[N], const K (&keys)[N], State (&states)[N]) const {
    static_assert(N * WARP < 256, "a step fits a byte");
    u32 slots[N], old[N];
    pooled_slots(launch.table, live, keys, states, slots);
    const auto step = [&](int j) { return u32(states[j].w[0]) << slots[j] % 4 * 8; };
    WF_UNROLL
    for (int j = 0; j < N; j++)
      old[j] = slots[j] != NO_ROW ? atomic_add(launch.small_counts + slots[j] / 4, step(j)) : 0;
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      if (byte(old[j], slots[j]) + u32(states[j].w[0]) > 255) mend(launch.table, slots[j], old[j], step(j));
    }
  }

  WF_FN static u32 byte(u32 word, u32 slot) { return word >> slot % 4 * 8 & 255; }

  // After a carry, gives the table the difference between what each byte of the word was to gain and what it has.
  WF_FN static void mend(const GroupTable& table, u32 slot, u32 old, u32 step) {
    WF_NO_UNROLL
    for (u32 each = slot; each <= (slot | 3); each++) {
      const i32 lost = i32(byte(old, each) + byte(step, each) - byte(old + step, each));
      if (lost != 0) atomic_add(table.words(each), u64(i64(lost)));
    }
  }

  WF_FN void finish() const {}
};

// Moves the bytes of a ByteCountSink to the table.
struct AddByteCounts {
  GroupTable table;
  const u8* bytes;
  WF_FN void run() const {
    for_each_item(u32(table.capacity), [&](u32 slot) { *table.words(slot) += load(bytes + slot); });
  }
};

}  // namespace wf
