// The sink that searches a GroupTable for the group of each row. It is used as group_launch.cuh says.
#pragma once
#include "group_launch.cuh"

namespace wf {

// A block's copy of the keys that a table's first slots had when the block began, and accumulators for them. It never
// gains a key, so searching it takes plain reads.
template <class K, class State>
struct GroupFront {
  static constexpr u32 NONE = GroupTable::NONE, IN_FRONT = 1u << 31;
  const GroupLaunch& launch;
  u32 copy_shift = 0;  // A group has 2^copy_shift places.

  WF_FN u32 capacity() const { return u32(launch.front_slots); }
  WF_FN u32 next(u32 slot) const { return slot + 1 == capacity() ? u32(launch.table.span) : slot + 1; }
  WF_FN u32 places() const { return u32(launch.front_places); }
  WF_FN u64* keys() const { return reinterpret_cast<u64*>(dynamic_shared()); }
  WF_FN u64* planes() const { return reinterpret_cast<u64*>(dynamic_shared() + u32(launch.planes_at)); }
  // The group of each slot, or -1.
  WF_FN i16* groups() const { return reinterpret_cast<i16*>(dynamic_shared() + u32(launch.groups_at)); }
  WF_FN u32 target(u32 slot) const { return u32(groups()[slot]) | IN_FRONT; }
  WF_FN SharedSpot spot(u32 group, u32 copy) const { return {planes(), places(), group << copy_shift | copy}; }

  // The whole block calls it.
  WF_FN void open() {
    WF_SHARED(u32, count);
    if (thread_index() == 0) count = 0;
    for (u32 i = thread_index(); i < places() * State::WORDS; i += BLOCK) planes()[i] = 0;
    sync_block();
    for (u32 slot = thread_index(); slot < capacity(); slot += BLOCK) {
      bool whole = true;
      WF_UNROLL
      for (int i = 0; i < K::WORDS; i++) {
        const u64 word = load_relaxed(launch.table.words(slot) + i);
        keys()[i * capacity() + slot] = word;
        whole &= word != 0;
      }
      const u32 group = whole ? shared_add(&count, 1) : NONE;
      groups()[slot] = i16(group < places() ? group : NONE);
    }
    sync_block();
    while (2 << copy_shift <= WARP && count << (copy_shift + 1) <= places()) copy_shift++;
  }

  // Gives each live row IN_FRONT plus its group, or NONE. The first try, which finds most, has no branch for each row.
  template <int N>
  WF_FN void find(const bool (&live)[N], const K (&wanted)[N], u32 (&targets)[N]) const {
    const GroupTable& table = launch.table;
    if (K::WORDS == 1 && table.span != 0) {
      bool astray = false;
      WF_UNROLL
      for (int j = 0; j < N; j++) {
        const bool direct = table.is_direct(wanted[j]);
        targets[j] = live[j] & direct ? target(u32(wanted[j].w[0] - table.base)) : NONE;
        astray |= live[j] & !direct;
      }
      if (!astray) return;
      WF_UNROLL
      for (int j = 0; j < N; j++) {
        if (live[j] && targets[j] == NONE) targets[j] = search(wanted[j], table.hashed(wanted[j]));
      }
      return;
    }
    u32 slots[N];
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      slots[j] = multiply_high(wanted[j].hash(), capacity());
      targets[j] = live[j] & !wanted[j].aside & holds(slots[j], wanted[j]) ? target(slots[j]) : NONE;
    }
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      if (live[j] && targets[j] == NONE) targets[j] = search(wanted[j], next(slots[j]));
    }
  }

  WF_FN bool holds(u32 slot, const K& key) const { return key.is_at(keys() + slot, capacity()); }

  WF_FN u32 search(const K& key, u32 slot) const {
    if (key.aside) return NONE;
    WF_NO_UNROLL
    for (u32 probes = 0; !holds(slot, key); slot = next(slot)) {
      if (keys()[slot] == 0 || ++probes == u32(launch.front_probes)) return NONE;
    }
    return target(slot);
  }

  WF_FN void add(u32 group, const State& state) const { state.add_to(spot(group, lane() & ((1u << copy_shift) - 1))); }

  // The whole block calls it.
  WF_FN void close() const {
    sync_block();
    for (u32 slot = thread_index(); slot < capacity(); slot += BLOCK) {
      if (groups()[slot] < 0) continue;
      State::read(spot(groups()[slot], 0), 1u << copy_shift).add_to(launch.table, slot, launch.loans);
    }
  }
};

template <class K, class State>
struct GroupSink {
  // A row's target is a slot, IN_FRONT plus a group of the front, or NONE.
  static constexpr u32 NONE = GroupTable::NONE, IN_FRONT = GroupFront<K, State>::IN_FRONT;
  const GroupLaunch& launch;
  GroupFront<K, State> front;
  u32 taken = 0, made = 0, left = 0;
  u64 highest = 0, not_lowest = 0;
  u32 sampled = 0, descents = 0;
  K last{};           // Where a warp is one lane, the neighbour of a sampled key.
  bool full = false;  // The warp has found the table full, and leaves all further rows.

  WF_FN explicit GroupSink(const GroupLaunch& launch) : launch(launch), front{launch} {
    if (launch.front_slots != 0) front.open();
  }

  // The whole warp calls it. Each step takes all of a lane's rows, so that their accesses overlap.
  template <int N>
  WF_FN void add(const Row (&rows)[N], const bool (&live)[N], const K (&keys)[N], State (&states)[N]) {
    u32 targets[N];
    bool missed[N];
    if (launch.front_slots != 0) {
      front.find(live, keys, targets);
    } else {
      WF_UNROLL
      for (int j = 0; j < N; j++) targets[j] = NONE;
    }
    WF_UNROLL
    for (int j = 0; j < N; j++) missed[j] = live[j] & (targets[j] == NONE);
    const bool uses_table = fn::warp_has(missed);
    if (launch.is_sample) thin(keys, missed);
    if (uses_table) find_slots(rows, missed, keys, targets);
    if (launch.is_sample) return;
    if (uses_table ? crowds_table(targets) : front.copy_shift < 3 && crowds_shared(targets)) pool_rows(targets, states);
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      if (targets[j] - IN_FRONT < NONE - IN_FRONT) front.add(targets[j] - IN_FRONT, states[j]);
    }
    if (uses_table) add_to_table(keys, targets, states);
  }

  // Keeps for a sample one of the neighbours that hash alike. The whole warp calls it.
  template <int N>
  WF_FN void thin(const K (&keys)[N], bool (&kept)[N]) {
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      sampled += kept[j];
      kept[j] &= !keys[j].aside;
      if (WARP > 1) {
        const u32 alike = match_any(kept[j] ? keys[j].hash() | 1 : 0);
        descents += (shuffle_up(kept[j] ? keys[j].w[0] : 0, 1) > keys[j].w[0]) & kept[j];
        kept[j] &= count_trailing_zeros(alike) == lane();
      } else if (kept[j]) {
        descents += last.w[0] > keys[j].w[0];
        kept[j] = keys[j].hash() != last.hash();
        last = keys[j];
      }
    }
  }

  // A key with a slot of its own is not looked up: a row that finds the slot's first cell zero writes it.
  WF_FN bool is_unchecked(const K& key) const {
    return State::BEGINS && !launch.is_sample && launch.table.is_direct(key);
  }

  // The whole warp calls it. A missed row that gets NONE is left for a larger table.
  template <int N>
  WF_FN void find_slots(const Row (&rows)[N], const bool (&missed)[N], const K (&keys)[N], u32 (&targets)[N]) {
    bool pending[N];
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      pending[j] = missed[j] && !is_unchecked(keys[j]);
      if (missed[j] && !pending[j]) targets[j] = launch.table.home(keys[j]);
      taken += missed[j];
    }
    if (!fn::warp_has(pending)) return;
    u32 lent = 0;
    launch.table.insert(keys, pending, targets, full ? 0 : u32(launch.max_probes), [&](int j, int i, u64* word) {
      if (i < K::WORDS - 1) {
        if (keys[j].is_address(i)) launch.loans.note(word, LENT_KEY);
        return;
      }
      lent |= u32(keys[j].is_address(i)) << j;
      note_new(keys[j], made);
    });
    if constexpr (K::ENDS_IN_STRING) note_last_words(lent, targets);
    if (!fn::warp_has(pending)) return;
    full = true;
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      if (!pending[j]) continue;
      targets[j] = NONE;
      note_new(keys[j], left);
      if (!launch.is_sample) atomic_or(launch.left + rows[j] / 32, 1u << rows[j] % 32);
    }
  }

  // Lists as loans the last key words of the slots whose bits are set. All warps queue on the list's count, so each
  // goes there once. The whole warp calls it.
  template <int N>
  WF_FN void note_last_words(u32 lent, const u32 (&slots)[N]) const {
    static_assert(N <= 32);
    if (ballot(lent != 0) == 0) return;
    u32 total;
    u64 place = warp_scan(u32(popcount(lent)), total);
    place += shuffle(lane() == 0 ? launch.loans.reserve(total) : u64(0), 0);
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      if (lent >> j & 1) launch.loans.put(place++, launch.table.words(slots[j]) + K::WORDS - 1, LENT_KEY);
    }
  }

  WF_FN void note_new(const K& key, u32& count) {
    count++;
    if (K::WORDS > 1 || key.aside || key.w[0] == K::LONE_NULL) return;
    highest = greater(highest, key.w[0]);
    not_lowest = greater(not_lowest, ~key.w[0]);
  }

  template <int N>
  WF_FN void add_to_table(const K (&keys)[N], const u32 (&targets)[N], const State (&states)[N]) {
    u64 old[N], old_keys[N];
    WF_UNROLL
    for (int j = 0; j < N; j++) old[j] = targets[j] < IN_FRONT ? states[j].begin_adding(launch.table, targets[j]) : 1;
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      const bool first = old[j] == 0 && is_unchecked(keys[j]);
      old_keys[j] = first ? atomic_exchange(launch.table.words(targets[j]), keys[j].w[0]) : 1;
    }
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      if (targets[j] < IN_FRONT) states[j].end_adding(launch.table, targets[j], launch.loans, old[j]);
      if (old_keys[j] == 0) note_new(keys[j], made);
    }
  }

  WF_FN void finish() const {
    if (launch.front_slots != 0) front.close();
    launch.report({{{taken, made, left, highest, not_lowest, u64(descents) << 32 | sampled}}});
  }
};

}  // namespace wf
