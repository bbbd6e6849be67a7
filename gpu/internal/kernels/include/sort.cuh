// A stable merge sort, for inputs too small to pay for measuring their keys.
//
// An entry carries 64 bits that order like the row, so only ties go back to the columns. Merging is by rank: an entry
// finds its place with a binary search of the neighbouring run, which needs no other thread.
#pragma once
#include "sort_keys.cuh"

namespace wf {

// Where entry i of count, which are sorted in runs of that size, goes in runs of twice the size.
template <class Keys, class RowAt>
WF_FN u32 merged_place(const Keys& keys, const u64* prefixes, RowAt row_at, u32 i, u32 run, u32 count) {
  const u64 prefix = prefixes[i];
  const bool second = i & run;
  const u32 other = (i & ~(run - 1)) ^ run;
  u32 low = other, high = lesser(other + run, count);
  while (low < high) {
    const u32 middle = low + (high - low) / 2;
    const u64 theirs = prefixes[middle];
    bool before = theirs < prefix;
    if (theirs == prefix) before = keys.break_tie(row_at(middle), row_at(i)) < int(second);
    low = before ? middle + 1 : low;
    high = before ? high : middle;
  }
  return (i & ~run) + (low - other);
}

struct SortEntries {
  u64* prefixes;  // May be null where no merge follows.
  Row* rows;
};

// Each block sorts run_size of the rows, a power of two up to CAPACITY.
template <class Keys, int CAPACITY>
struct SortRuns {
  static constexpr int N = CAPACITY / BLOCK;
  Keys keys;
  SortInput input;
  const u32* skip;  // From SortCommonBytes, or null.
  SortEntries out;
  u64 run_size;

  WF_FN void run() const {
    struct Buffer {
      u64 prefixes[CAPACITY];
      u16 origins[CAPACITY];
    };
    WF_SHARED(Buffer, buffer);
    const u32 first = block_index() * u32(run_size), size = lesser(u32(input.count) - first, u32(run_size));
    for (u32 i = thread_index(); i < size; i += BLOCK) {
      const Row rows[1] = {input[first + i]};
      u64 prefix[1];
      keys.prefixes(rows, skip ? load(skip) : 0, prefix);
      buffer.prefixes[i] = prefix[0];
      buffer.origins[i] = u16(i);
    }
    const auto row_at = [&](u32 i) { return input[first + buffer.origins[i]]; };
    WF_NO_UNROLL
    for (u32 run = 1; run < size; run *= 2) {
      u64 prefixes[N];
      u32 moves[N];  // The place, above the origin.
      sync_block();
      WF_UNROLL
      for (int j = 0; j < N; j++) {
        const u32 i = j * BLOCK + thread_index();
        if (i >= size) break;
        prefixes[j] = buffer.prefixes[i];
        moves[j] = merged_place(keys, buffer.prefixes, row_at, i, run, size) << 16 | buffer.origins[i];
      }
      sync_block();
      WF_UNROLL
      for (int j = 0; j < N; j++) {
        if (u32(j * BLOCK + thread_index()) >= size) break;
        buffer.prefixes[moves[j] >> 16] = prefixes[j];
        buffer.origins[moves[j] >> 16] = u16(moves[j]);
      }
    }
    sync_block();
    for (u32 i = thread_index(); i < size; i += BLOCK) {
      if (out.prefixes) out.prefixes[first + i] = buffer.prefixes[i];
      out.rows[first + i] = row_at(i);
    }
  }
};

template <class Keys>
struct SortMerge {
  Keys keys;
  SortEntries in, out;
  u64 count, run_size;
  WF_FN void run() const {
    for_each_item(u32(count), [&](u32 i) {
      const u32 to = merged_place(keys, in.prefixes, [&](u32 at) { return in.rows[at]; }, i, u32(run_size), u32(count));
      out.prefixes[to] = in.prefixes[i];
      out.rows[to] = in.rows[i];
    });
  }
};

}  // namespace wf
