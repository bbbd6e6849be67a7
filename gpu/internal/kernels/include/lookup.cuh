// Finds each row of a column in a table built on another.
#pragma once
#include "table.cuh"
#include "tiles.cuh"

namespace wf {

// Writes the row of Built that equals each row of Probe. A null row, and one that is not there, gets a clear bit
// in out_bits or, without a bitmap, -1.
template <class Probe, class Built, class Index, bool Shared, int ROWS>
struct LookUp {
  using Words = typename Probe::Words;
  Probe probe;
  Built built;
  MappedRows<SameRow> source;
  KeyTable<Words> table;
  Index* out;
  u32* out_bits;

  WF_FN void run() const {
    constexpr int N = LANE_ROWS<ROWS>;
    const auto reader = TableReader<Words, Shared>::open(table, true);
    for_each_batch<N>(source, [&](const RowBatch<N>& batch) {
      Words words[N];
      bool valid[N];
      u32 slots[N];
      Index indices[N];
      WF_UNROLL
      for (int j = 0; j < N; j++) valid[j] = probe.fields.valid(batch.rows[j]);
      probe.read(batch.rows, words);
      reader.find(probe, words, valid, slots, [&](int j, Row row) { return probe.equals(batch.rows[j], built, row); });
      WF_UNROLL
      for (int j = 0; j < N; j++) {
        valid[j] = slots[j] != reader.ABSENT;
        indices[j] = valid[j] ? Index(reader.position(slots[j])) : Index(out_bits ? 0 : -1);
      }
      batch.store(out, indices);
      if (out_bits) batch.store_bits(out_bits, valid);
    });
  }
};

}  // namespace wf
