// What the sinks share that add a pipeline's rows to the groups of a GroupTable.
//
// Each thread makes a sink, passes it every batch with add, and then calls finish with the whole grid.
#pragma once
#include "group_table.cuh"

namespace wf {

// Runs of 32 rows with a gap after each: a sample, or all rows.
struct SpacedRow {
  u64 gap;
  WF_FN Row operator()(Row position) const { return position + position / 32 * u32(gap); }
};

// What a launch tells the host: the rows that came to the table, the groups made, the rows left, the bounds of the new
// keys of one word, the lower as its complement, and a sample's live rows beside those whose key is below the last.
struct GroupTally : GroupState<PlacedCell<CountCell, 0, 0, 0>, PlacedCell<CountCell, 1, 1, 0>,
                               PlacedCell<CountCell, 2, 2, 0>, PlacedCell<ExtremeCell<true>, 3, 3, 0>,
                               PlacedCell<ExtremeCell<true>, 4, 4, 0>, PlacedCell<CountCell, 5, 5, 0>> {};

struct GroupLaunch {
  GroupTable table;
  GroupLoans loans;  // Its count is the counter after the tally.
  u64 rows;
  // A sample makes groups and adds nothing to them. It counts the rows of a warp that share a group as one.
  u64 is_sample;
  u64 max_probes;
  const u32* only;  // A bitmap of the rows to take; null means all.
  u32* left;        // A bitmap, zeroed, of the rows for which the table had no room.
  // The slots that a block accumulates in shared memory, which may be none, and the places that it has for their
  // groups. A group of a dense table has 2^copy_shift.
  u64 front_slots, front_places, copy_shift;
  u64 front_probes, planes_at, groups_at;  // How far a GroupFront searches, and the byte offsets of its parts.
  u32* small_counts;                       // A byte for each slot of a dense table, for a ByteCountSink.
  u64* counters;
  u64* reply;

  // Drops the rows that are not to be taken.
  template <int N>
  WF_FN void narrow(const Row (&rows)[N], bool (&live)[N]) const {
    if (!only) return;
    WF_UNROLL
    for (int j = 0; j < N; j++) live[j] &= load(only + rows[j] / 32) >> (rows[j] % 32) & 1;
  }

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

}  // namespace wf
