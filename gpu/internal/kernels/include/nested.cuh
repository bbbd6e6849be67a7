// What the dictionary and list operators do beyond selecting and gathering.
#pragma once
#include "columns.cuh"
#include "tiles.cuh"

namespace wf {

// Sends each dictionary index through a table of new ones, in which a negative number stands for null.
template <class View, class Index>
struct Renumber {
  View indices;
  MappedRows<SameRow> source;
  const i32* new_index;
  Index* out;
  u32* out_bits;  // Null if no row becomes null.

  WF_FN void run() const {
    constexpr int N = LANE_ROWS<8>;
    for_each_batch<N>(source, [&](const RowBatch<N>& batch) {
      Row old[N];
      i32 found[N];
      Index values[N];
      bool valid[N];
      WF_UNROLL
      for (int j = 0; j < N; j++) {
        old[j] = Row(indices.value(batch.rows[j]));
        valid[j] = indices.valid(batch.rows[j]);
      }
      WF_UNROLL
      for (int j = 0; j < N; j++) found[j] = valid[j] ? load(new_index + old[j]) : -1;
      WF_UNROLL
      for (int j = 0; j < N; j++) {
        valid[j] = found[j] >= 0;
        values[j] = Index(greater(found[j], 0));
      }
      batch.store(out, values);
      if (out_bits) batch.store_bits(out_bits, valid);
    });
  }
};

struct SameIndex {
  i64 index;
  WF_FN bool valid(Row) const { return true; }
  WF_FN i64 value(Row) const { return index; }
};

// The row in the child of one element of each list, counted from the end if the index is negative.
template <class Valid, class Indices>
struct ElementRow {
  Valid lists;
  Indices indices;
  const u32* offsets;
  WF_FN Row operator()(Row row) const {
    const u32 begin = load(offsets + row), size = load(offsets + row + 1) - begin;
    const auto index = indices.value(row);
    // Unsigned arithmetic sends an index before the start far past the end.
    const u64 at = u64(index) + (index < decltype(index)(0) ? size : 0);
    return lists.valid(row) & indices.valid(row) & (at < size) ? begin + u32(at) : NO_ROW;
  }
};

}  // namespace wf
