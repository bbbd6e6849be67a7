// Copies the fixed-width values and the validity of many columns at a source's rows.
#pragma once
#include "tiles.cuh"
#include "values.cuh"

namespace wf {

struct GatherColumn {
  const void* in;
  void* out;
  u64 width;           // 0 if only validity is copied.
  const u32* in_bits;  // Null if every row is valid.
  u64 first_bit;
  u32* out_bits;  // Null if no row can be null.
};

// Columns are told apart at run time, once a batch, so one kernel serves all types.
template <class Source>
struct Gather {
  static constexpr int N = LANE_ROWS<4>;
  Source source;
  u64 count;
  GatherColumn columns[16];

  template <class T>
  WF_FN static void copy(const GatherColumn& column, const RowBatch<N>& batch, const bool (&present)[N]) {
    T values[N];
    WF_UNROLL
    for (int j = 0; j < N; j++) values[j] = present[j] ? load(static_cast<const T*>(column.in) + batch.rows[j]) : T{};
    batch.store(static_cast<T*>(column.out), values);
  }

  WF_FN static void copy_validity(const GatherColumn& column, const RowBatch<N>& batch, const bool (&present)[N]) {
    u32 words[N];
    bool valid[N];
    const u32 first_bit = u32(column.first_bit);
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      words[j] = present[j] && column.in_bits ? load(column.in_bits + (first_bit + batch.rows[j]) / 32) : ~0u;
    }
    WF_UNROLL
    for (int j = 0; j < N; j++) valid[j] = present[j] & (words[j] >> ((first_bit + batch.rows[j]) % 32) & 1);
    batch.store_bits(column.out_bits, valid);
  }

  WF_FN void run() const {
    for_each_batch<N>(source, [&](const RowBatch<N>& batch) {
      bool present[N];
      WF_UNROLL
      for (int j = 0; j < N; j++) present[j] = batch.live(j) && batch.rows[j] != NO_ROW;
      WF_NO_UNROLL
      for (u32 c = 0; c < u32(count); c++) {
        const GatherColumn& column = columns[c];
        const u32 width = u32(column.width);
        if (width == 8) {
          copy<u64>(column, batch, present);
        } else if (width == 4) {
          copy<u32>(column, batch, present);
        } else if (width == 2) {
          copy<u16>(column, batch, present);
        } else if (width == 1) {
          copy<u8>(column, batch, present);
        } else if (width == 16) {
          copy<Bytes16>(column, batch, present);
        }
        if (column.out_bits) copy_validity(column, batch, present);
      }
    });
  }
};

}  // namespace wf
