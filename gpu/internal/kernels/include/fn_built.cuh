// Strings of any length. A kernel of their own runs twice over the rows: first to measure each string and give it a
// place, then to write it. Other kernels read the result as they would a column.
#pragma once
#include "fn_pipeline.cuh"
#include "fn_text.cuh"

namespace wf::fn {

// Where a function puts its string. While data is null it only counts.
struct Output {
  static constexpr i64 MOST = HIGHEST<i32>;
  u8* data;
  // A list of strings is built twice: as the bytes of its elements, and as where each of them ends.
  bool wants_ends;
  i64 size = 0, elements_size = 0;

  WF_FN void byte(u32 b) {
    if (data) data[size] = u8(b);
    ++size;
  }

  // Measuring takes no time, whatever the count. The size stays far from overflowing.
  WF_FN void text(Text t, i64 times = 1) {
    if (times <= 0 || t.size == 0) return;
    for (i64 k = 0; data && k < times; ++k) {
      for (int i = 0; i < t.size; ++i) data[size + k * t.size + i] = t.data[i];
    }
    size = lesser(size + lesser(times, MOST + 1) * t.size, MOST + 1);
  }

  WF_FN void rune(u32 r) {
    if (r < 0x80) return byte(r);
    const int more = r < 0x800 ? 1 : r < 0x10000 ? 2 : 3;
    byte(0xff80 >> more | r >> 6 * more);
    for (int i = more - 1; i >= 0; --i) byte(0x80 | (r >> 6 * i & 0x3f));
  }

  WF_FN void element(Text t) {
    if (!wants_ends) return text(t);
    elements_size += t.size;
    for (int i = 0; i < 4; ++i) byte(u32(elements_size >> 8 * i));
  }

  WF_FN Checked<Opaque> done(u32 fault = 0) const { return {{}, fault ? fault : size > MOST ? TOO_LARGE : 0}; }
};

// A row's string.
struct alignas(16) Built {
  u64 place;
  i32 size;  // Negative for a null.
  u32 error;
};

// Writes a Built for each live row, at the row's own number, and in the second run the bytes.
struct BuildSink {
  Built* built;
  u64* total;
  u8* bytes;  // Null in the first run.
  u64 wants_ends;

  WF_FN Output open(bool live, Row row) const {
    return {live && bytes && built[row].size > 0 ? bytes + built[row].place : nullptr, wants_ends != 0};
  }

  WF_FN static Built measured(bool wanted, const Output& out, Value<Opaque> v) {
    return {0, wanted && v.valid && !v.error ? i32(out.size) : -1, wanted ? v.error : 0};
  }

  // The whole warp calls it.
  template <int N>
  WF_FN void place(const Row (&rows)[N], const bool (&live)[N], Built (&own)[N]) const {
    if (bytes) return;
    u64 size = 0, all, first = 0;
    for (int j = 0; j < N; j++) own[j].place = size, size += live[j] ? greater(own[j].size, 0) : 0;
    const u64 ahead = warp_scan(size, all);
    if (lane() == 0) first = atomic_add(total, all);
    first = shuffle(first, 0) + ahead;
    for (int j = 0; j < N; j++) {
      if (live[j]) built[rows[j]] = {first + own[j].place, own[j].size, own[j].error};
    }
  }
};

struct BuiltTexts {
  const Built* built;
  const u8* bytes;

  WF_FN Value<Text> at(bool live, Row row) const {
    const Built b = live ? load(built + row) : Built{0, -1, 0};
    return {Text{bytes + b.place, greater(b.size, 0), false}, b.size >= 0, b.error};
  }
};

}  // namespace wf::fn

namespace wf {

// Makes the offsets of a list of strings from the two columns that Output::element wrote.
struct OffsetElements {
  u64 rows;
  const i32 *text_offsets, *end_offsets, *ends;
  i32 *list_offsets, *element_offsets;

  WF_FN void run() const {
    for_each_item(u32(rows) + 1, [&](u32 row) {
      const i32 first = end_offsets[row] / 4;
      list_offsets[row] = first;
      if (row == 0) element_offsets[0] = 0;
      if (row == rows) return;
      for (i32 i = first; i < end_offsets[row + 1] / 4; ++i) element_offsets[i + 1] = text_offsets[row] + ends[i];
    });
  }
};

}  // namespace wf
