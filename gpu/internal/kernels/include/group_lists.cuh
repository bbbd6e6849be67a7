// Where kernels put the groups that they total without a table. A whole group is appended to the list. A part of one is
// appended to the spill, whose parts are later added to the table. Both have the slots of a GroupTable.
#pragma once
#include "group_table.cuh"

namespace wf {

// What such kernels tell the host. The counts include what found no room.
struct ListCounts {
  u64 listed, spilled, loans;
  u64 flag, first_key, last_key;  // For the kernel to define.
};

struct ReportListCounts {
  const ListCounts* counts;
  ListCounts* reply;
  WF_FN void run() const {
    if (thread_index() == 0) *reply = *counts;
  }
};

// A spill has one more cold word, for the number of the slot that a key is set aside in.
struct GroupSpill : GroupTable {
  WF_FN u64* aside(u32 slot) const { return cold + (slot + 1) * cold_words - 1; }

  template <class K>
  WF_FN K key(u32 slot) const {
    K key = GroupTable::key<K>(slot);
    key.aside = u32(load(aside(slot)));
    return key;
  }
};

struct GroupLists {
  GroupTable list;
  GroupSpill spill;
  u64 spilled_before;
  GroupLoans loans;  // Of the list.
  ListCounts* counts;

  template <class K, class State>
  WF_FN static void write(const GroupTable& to, u32 slot, const K& key, const State& state) {
    WF_UNROLL
    for (int i = 0; i < K::WORDS; i++) to.words(slot)[i] = key.w[i];
    WF_NO_UNROLL
    for (u32 i = 0; i < u32(to.cold_words); i++) to.cold[slot * to.cold_words + i] = 0;
    state.write_to(to, slot);
  }

  template <class K, class State>
  WF_FN void add_part(const K& key, const State& state) const {
    const u64 slot = spilled_before + atomic_add(&counts->spilled, u64(1));
    if (slot >= spill.capacity) return;
    write(spill, u32(slot), key, state);
    *spill.aside(u32(slot)) = key.aside;
  }

  // Returns the first of so many slots of the list.
  WF_FN u32 reserve(u32 slots) const { return u32(atomic_add(&counts->listed, u64(slots))); }

  // A group without a slot in the list, as with NO_ROW, is spilled.
  template <class K, class State>
  WF_FN void add(u32 slot, const K& key, const State& state) const {
    if (slot >= u32(list.capacity)) return add_part(key, state);
    write(list, slot, key, state);
    WF_UNROLL
    for (int i = 0; i < K::WORDS; i++) {
      if (key.is_address(i)) loans.note(list.words(slot) + i, LENT_KEY);
    }
  }
};

// The whole warp calls it. It numbers the flagged rows from 0, and returns how many there are.
template <int N>
WF_FN u32 number_flagged(const bool (&flags)[N], u32 (&numbers)[N]) {
  u32 count = 0;
  WF_UNROLL
  for (int j = 0; j < N; j++) {
    const u32 flagged = ballot(flags[j]);
    numbers[j] = count + popcount(flagged & low_bits(lane()));
    count += popcount(flagged);
  }
  return count;
}

// Reads N rows with Rows, which has the types K and State, ROWS that divides N, and read(rows, keys, states).
template <class Rows, int N>
WF_FN void read_groups(const Rows& from, const Row (&rows)[N], typename Rows::K (&keys)[N],
                       typename Rows::State (&states)[N]) {
  static_assert(N % Rows::ROWS == 0);
  WF_UNROLL
  for (int first = 0; first < N; first += Rows::ROWS) {
    Row some[Rows::ROWS];
    WF_UNROLL
    for (int j = 0; j < Rows::ROWS; j++) some[j] = rows[first + j];
    from.read(some, keys + first, states + first);
  }
}

}  // namespace wf
