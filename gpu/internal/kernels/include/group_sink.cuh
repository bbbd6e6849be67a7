// The sinks that add a pipeline's rows to the groups of a GroupTable.
//
// Each thread makes one, passes it every batch with add, and then calls finish with the whole grid.
#pragma once
#include "group_table.cuh"
#include "tiles.cuh"

namespace wf {

// Runs of 32 rows with a gap after each: a sample, or all rows.
struct SpacedRow {
  u64 gap;
  WF_FN Row operator()(Row position) const { return position + position / 32 * u32(gap); }
};

template <class T>
WF_FN fn::Value<T> never_null(u32 site, fn::Value<T> v) {
  return fn::require(site, v.valid, fn::known(v.value, v));
}

// What a launch tells the host. The last two bound the keys of one word that the table did not have.
struct GroupTally
    : GroupState<PlacedCell<CountCell, 0, 0, 0>, PlacedCell<CountCell, 1, 1, 0>, PlacedCell<CountCell, 2, 2, 0>,
                 PlacedCell<ExtremeCell<true>, 3, 3, 0>, PlacedCell<ExtremeCell<true>, 4, 4, 0>> {
  static constexpr int TAKEN = 0, MADE = 1, LEFT = 2, HIGHEST = 3, NOT_LOWEST = 4;
};

struct GroupLaunch {
  GroupTable table;
  GroupLoans loans;  // Its count is the counter after the tally.
  u64 rows;
  // A sample makes groups and adds nothing to them. It counts the rows of a warp that share a group as one.
  u64 is_sample;
  u64 max_probes;
  const u32* only;  // A bitmap of the rows to take; null means all.
  u32* left;        // A bitmap, zeroed, of the rows for which the table had no room.
  // The groups that a block accumulates in shared memory, each in 2^copy_shift places; 0 for none.
  u64 front_groups, copy_shift;
  u64* counters;
  u64* reply;

  WF_FN bool takes(Row row) const { return !only || (load(only + row / 32) >> (row % 32) & 1); }

  // The record of a row for the kernel's nth RecordCell.
  WF_FN u64* record(int n, Row row) const { return global_pointer<u64>(loans.records) + 2 * (n * rows + row); }

  WF_FN void report(GroupTally tally) const {
    tally.add_block();
    if (thread_index() == 0) tally.add_to(GroupTable{counters + 1}, 0, loans);
    if (!is_last_block(counters)) return;
    for (int i = thread_index(); i <= GroupTally::WORDS; i += BLOCK)
      reply[i] = atomic_exchange(counters + 1 + i, u64(0));
  }
};

// Without keys, a thread keeps its total in registers.
template <class State>
struct TotalSink {
  const GroupLaunch& launch;
  State total{};

  WF_FN explicit TotalSink(const GroupLaunch& launch) : launch(launch) {}

  template <int N>
  WF_FN void add(const bool (&live)[N], const State (&states)[N]) {
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      if (live[j]) total.add(states[j]);
    }
  }

  WF_FN void finish() {
    total.add_block();
    if (thread_index() == 0) total.add_to(launch.table, 0, launch.loans);
    if (launch.reply) launch.report({});
  }
};

// A block's copy of the keys that a small table had when the block began, slot for slot, and accumulators for them.
// It never gains a key, so searching it takes plain reads. Go computes the same size.
template <class K, class State>
struct GroupFront {
  static constexpr u32 ABSENT = 0xFFFF, MAX_PROBES = 32;
  const GroupLaunch& launch;

  WF_FN u32 capacity() const { return u32(launch.table.capacity); }
  WF_FN u32 places() const { return u32(launch.front_groups) << launch.copy_shift; }
  WF_FN u64* keys() const { return reinterpret_cast<u64*>(dynamic_shared()); }
  WF_FN u64* planes() const { return keys() + capacity() * K::WORDS; }
  WF_FN u16* groups() const { return reinterpret_cast<u16*>(planes() + places() * State::WORDS); }
  WF_FN SharedSpot spot(u32 group, u32 copy) const { return {planes(), places(), group << launch.copy_shift | copy}; }

  // The whole block calls it.
  WF_FN void open() const {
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
      const u32 group = whole ? shared_add(&count, 1) : ABSENT;
      groups()[slot] = u16(group < u32(launch.front_groups) ? group : ABSENT);
    }
    sync_block();
  }

  // Returns false if the key is not here.
  WF_FN bool add(const K& key, const State& state) const {
    if (key.aside) return false;
    u32 group = ABSENT, slot = launch.table.home(key);
    WF_NO_UNROLL
    for (u32 probes = 0; probes < MAX_PROBES && keys()[slot] != 0; probes++, slot = launch.table.next(slot)) {
      bool agrees = true;
      WF_UNROLL
      for (int i = 0; i < K::WORDS; i++) agrees = agrees && key.agrees(i, keys()[i * capacity() + slot]);
      if (agrees) {
        group = groups()[slot];
        break;
      }
    }
    if (group == ABSENT) return false;
    state.add_to(spot(group, lane() & ((1u << launch.copy_shift) - 1)));
    return true;
  }

  // The whole block calls it.
  WF_FN void close() const {
    sync_block();
    for (u32 slot = thread_index(); slot < capacity(); slot += BLOCK) {
      if (groups()[slot] == ABSENT) continue;
      State total{};
      WF_NO_UNROLL
      for (u32 copy = 0; copy < 1u << launch.copy_shift; copy++) total.add(State::read(spot(groups()[slot], copy)));
      total.add_to(launch.table, slot, launch.loans);
    }
  }
};

template <class K, class State>
struct GroupSink {
  static constexpr u32 NONE = GroupTable::NONE;
  const GroupLaunch& launch;
  u32 taken = 0, made = 0, left = 0;
  u64 highest = 0, not_lowest = 0;
  u32 last_slot = NONE;
  bool full = false;  // The warp has found the table full, and leaves all further rows.

  WF_FN explicit GroupSink(const GroupLaunch& launch) : launch(launch) {
    if (launch.front_groups != 0) front().open();
  }
  WF_FN GroupFront<K, State> front() const { return {launch}; }

  // The whole warp calls it.
  template <int N>
  WF_FN void add(const RowBatch<N>& batch, const bool (&live)[N], const K (&keys)[N], const State (&states)[N]) {
    bool missed[N], any = false;
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      missed[j] = live[j] && (launch.front_groups == 0 || !front().add(keys[j], states[j]));
      any |= missed[j];
    }
    if (ballot(any) == 0) return;
    WF_UNROLL
    for (int j = 0; j < N; j++) add_to_table(batch.position(j), missed[j], keys[j], states[j]);
  }

  WF_FN void add_to_table(Row position, bool live, const K& key, State state) {
    bool is_new = false;
    const u32 slot = !live || full ? NONE : launch.table.insert(key, u32(launch.max_probes), [&](int i, u64* word) {
      if (key.is_address(i)) launch.loans.note(word, LENT_KEY);
      is_new = i == K::WORDS - 1;
    });
    const bool fails = live && slot == NONE;
    made += is_new;
    left += fails;
    if (K::WORDS == 1 && (is_new || fails) && !key.aside && key.w[0] != K::LONE_NULL) {
      highest = greater(highest, key.w[0]);
      not_lowest = greater(not_lowest, ~key.w[0]);
    }
    if (const u32 failed = ballot(fails)) {
      full = true;
      if (lane() == 0 && !launch.is_sample) atomic_or(launch.left + position / 32, failed << position % 32);
    }

    // Two neighbours in one group are the sign of clustered or common keys, whose rows would queue on a slot.
    const u32 before = shuffle_up(slot, 1);
    const bool combines = WARP > 1 && (launch.is_sample || ballot(lane() > 0 && slot != NONE && slot == before) != 0);
    const u32 alike = combines ? match_any(slot) : 0, peers = combines && slot != NONE ? alike : 1u << lane();
    const bool leads = slot != NONE && count_trailing_zeros(peers) == lane();
    if (launch.is_sample) {
      taken += fails || (leads && slot != last_slot);
      if (WARP == 1) last_slot = slot;
      return;
    }
    taken += live;
    if (combines) state.add_peers(peers);
    if (leads) state.add_to(launch.table, slot, launch.loans);
  }

  WF_FN void finish() const {
    if (launch.front_groups != 0) front().close();
    launch.report({{{taken, made, left, highest, not_lowest}}});
  }
};

}  // namespace wf
