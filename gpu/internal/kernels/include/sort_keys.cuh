// Sort keys, described at run time so that one kernel serves every type. Package sorting flattens them into fields.
#pragma once
#include "values.cuh"

namespace wf {

constexpr u64 SORT_SIGN = u64(1) << 63;

// These two agree with package sorting.
enum SortKind { SORT_UNSIGNED, SORT_SIGNED, SORT_FLOAT, SORT_BOOL, SORT_WIDE, SORT_TEXT, SORT_BLANK };

// What can be read of a field, as an unsigned number that orders like it.
enum SortPart {
  SORT_NUMBER,  // The value, held to 64 bits. Of a text, the size past its skipped bytes.
  SORT_NULL,    // 1 for a null.
  SORT_HIGH,    // The halves of a 128-bit value.
  SORT_LOW,
  SORT_BYTES,  // The 8 bytes of a text after those skipped, with zeros past its end.
};

template <class T, int N>
WF_FN void sort_load(const u8* data, const Row (&at)[N], const bool (&valid)[N], u32 stride, u64 (&out)[N]) {
  WF_UNROLL
  for (int j = 0; j < N; j++) out[j] = valid[j] ? load(reinterpret_cast<const T*>(data) + u64(at[j]) * stride) : 0;
}

// Values of 1, 2, 4 or 8 bytes, zero-extended.
template <int N>
WF_FN void sort_load_any(const u8* data, u32 width, const Row (&at)[N], const bool (&valid)[N], u64 (&out)[N]) {
  if (width == 8) {
    sort_load<u64>(data, at, valid, 1, out);
  } else if (width == 4) {
    sort_load<u32>(data, at, valid, 1, out);
  } else if (width == 2) {
    sort_load<u16>(data, at, valid, 1, out);
  } else {
    sort_load<u8>(data, at, valid, 1, out);
  }
}

struct SortField {
  const u8* data;  // Values, or a text's offsets.
  const u8* bytes;
  const u32* validity;  // May be null.
  u64 first_bit;
  i64 parent;         // The field of the enclosing struct, or -1.
  const u8* indices;  // A dictionary's, which lead to the data; or null.
  u64 index_width;
  u64 kind;
  u64 width;  // Bytes of a value, or of each unit that a text's offsets count.
  u64 descending, nulls_first;

  WF_FN Str text(Row at) const {
    const u32* offsets = reinterpret_cast<const u32*>(data) + at;
    const u32 begin = load(offsets);
    return {bytes + begin * u32(width), (load(offsets + 1) - begin) * u32(width)};
  }

  template <int N>
  WF_FN void read_text(u32 part, const Row (&at)[N], const bool (&valid)[N], const u32 (&skips)[N],
                       u64 (&out)[N]) const {
    Str texts[N];
    WF_UNROLL
    for (int j = 0; j < N; j++) texts[j] = valid[j] ? text(at[j]) : Str{bytes, skips[j]};
    WF_UNROLL
    for (int j = 0; j < N; j++) out[j] = texts[j].size - skips[j];
    if (part != SORT_BYTES) return;
    WF_UNROLL
    for (int j = 0; j < N; j++) out[j] = byte_swap(load_bytes(texts[j].data + skips[j], lesser(u32(out[j]), 8u)).lo);
  }

  template <int N>
  WF_FN void read_wide(u32 part, const Row (&at)[N], const bool (&valid)[N], u64 (&out)[N]) const {
    u64 high[N];
    sort_load<u64>(data, at, valid, 2, out);
    sort_load<u64>(data + 8, at, valid, 2, high);
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      const u64 held = i64(high[j]) == i64(out[j]) >> 63 ? out[j] ^ SORT_SIGN : i64(high[j]) < 0 ? 0 : ~u64(0);
      out[j] = part == SORT_LOW ? out[j] : part == SORT_HIGH ? high[j] ^ SORT_SIGN : held;
    }
  }

  template <int N>
  WF_FN void read_fixed(const Row (&at)[N], const bool (&valid)[N], u64 (&out)[N]) const {
    sort_load_any(data, u32(width), at, valid, out);
    const u64 sign = u64(1) << (8 * u32(width) - 1);
    if (kind == SORT_SIGNED) {
      WF_UNROLL
      for (int j = 0; j < N; j++) out[j] ^= sign;
    } else if (kind == SORT_FLOAT) {
      WF_UNROLL
      for (int j = 0; j < N; j++) {
        out[j] = float_order(
            width == 4 ? canonical_bits(bit_cast<f32>(u32(out[j]))) : canonical_bits(bit_cast<f64>(out[j])), sign);
      }
    } else if (kind == SORT_BOOL) {
      WF_UNROLL
      for (int j = 0; j < N; j++) out[j] = out[j] != 0;
    }
  }

  // Takes what SortKeys::locate found. The result is arbitrary for a null, except under SORT_NULL.
  template <int N>
  WF_FN void read(u32 part, const Row (&at)[N], const bool (&valid)[N], const u32 (&skips)[N], u64 (&out)[N]) const {
    if (part == SORT_NULL || kind == SORT_BLANK) {
      WF_UNROLL
      for (int j = 0; j < N; j++) out[j] = !valid[j];
    } else if (kind == SORT_TEXT) {
      read_text(part, at, valid, skips, out);
    } else if (kind == SORT_WIDE) {
      read_wide(part, at, valid, out);
    } else {
      read_fixed(at, valid, out);
    }
  }

  // Orders two valid values, ascending.
  WF_FN int compare(const Row (&at)[2]) const {
    if (kind == SORT_BLANK) return 0;
    if (kind == SORT_TEXT) return compare_strings(text(at[0]), text(at[1]));
    if (kind == SORT_WIDE) {
      const i128 a = load(reinterpret_cast<const i128*>(data) + at[0]),
                 b = load(reinterpret_cast<const i128*>(data) + at[1]);
      return a < b ? -1 : a > b;
    }
    const bool valid[2] = {true, true};
    u64 values[2];
    read_fixed(at, valid, values);
    return values[0] < values[1] ? -1 : values[0] > values[1];
  }
};

template <int CAPACITY>
struct SortKeys {
  u64 count;
  u64 by_prefix;  // Rows with equal prefixes tie.
  SortField fields[CAPACITY];

  // Finds whether each row is valid in field f, and where its value is.
  template <int N>
  WF_FN void locate(u32 f, const Row (&rows)[N], Row (&at)[N], bool (&valid)[N]) const {
    WF_UNROLL
    for (int j = 0; j < N; j++) at[j] = rows[j], valid[j] = true;
    WF_NO_UNROLL
    for (i32 g = f; g >= 0; g = i32(fields[g].parent)) {
      if (!fields[g].validity) continue;
      WF_UNROLL
      for (int j = 0; j < N; j++) {
        const u32 bit = u32(fields[g].first_bit) + rows[j];
        valid[j] &= load(fields[g].validity + bit / 32) >> (bit % 32) & 1;
      }
    }
    if (!fields[f].indices) return;
    u64 indices[N];
    sort_load_any(fields[f].indices, u32(fields[f].index_width), rows, valid, indices);
    WF_UNROLL
    for (int j = 0; j < N; j++) at[j] = Row(indices[j]);
  }

  // Negative, zero or positive as row a comes before, with or after row b.
  WF_FN int compare(Row a, Row b) const {
    const Row rows[2] = {a, b};
    int order = 0;
    WF_NO_UNROLL
    for (u32 f = 0; order == 0 && f < u32(count); f++) {
      Row at[2];
      bool valid[2];
      locate(f, rows, at, valid);
      order = valid[0] && valid[1] ? fields[f].compare(at) : int(valid[1]) - int(valid[0]);
      if (valid[0] && valid[1] ? fields[f].descending : fields[f].nulls_first) order = -order;
    }
    return order;
  }

  // 64 bits that order like the rows, though they may tie.
  template <int N>
  WF_FN void prefixes(const Row (&rows)[N], u64 (&out)[N]) const {
    const SortField& first = fields[0];
    Row at[N];
    bool valid[N];
    const u32 skips[N] = {};
    locate(0, rows, at, valid);
    first.read(first.kind == SORT_TEXT ? SORT_BYTES : SORT_NUMBER, at, valid, skips, out);
    WF_UNROLL
    for (int j = 0; j < N; j++) out[j] = !valid[j] ? u64(first.nulls_first) - 1 : first.descending ? ~out[j] : out[j];
  }

  WF_FN int break_tie(Row a, Row b) const { return by_prefix ? 0 : compare(a, b); }
};

// The rows that a step works on: a list, or without one 0 to count - 1.
struct SortInput {
  const Row* list;
  u64 count;
  WF_FN Row operator[](u32 i) const { return list ? load(list + i) : i; }
  WF_FN Row operator()(u32 i) const { return (*this)[i]; }
};

// Whether the row at a position differs from the one before it.
template <class Keys>
struct SortKeyChange {
  Keys keys;
  SortInput sorted;
  WF_FN bool operator()(Row i) const { return i == 0 || keys.compare(sorted[i - 1], sorted[i]) != 0; }
};

// A Test for the rows that come no later than *last in a stable sort.
template <class Keys>
struct SortNotAfter {
  static constexpr int ROWS = LANE_ROWS<4>;
  Keys keys;
  SortInput input;
  const Row* last;

  WF_FN void test(const Row (&positions)[ROWS], bool (&flags)[ROWS]) const {
    Row rows[ROWS + 1];
    u64 prefixes[ROWS + 1];
    WF_UNROLL
    for (int j = 0; j < ROWS; j++) rows[j] = input[positions[j]];
    rows[ROWS] = load(last);
    keys.prefixes(rows, prefixes);
    WF_UNROLL
    for (int j = 0; j < ROWS; j++) {
      flags[j] = prefixes[j] < prefixes[ROWS];
      if (prefixes[j] == prefixes[ROWS]) flags[j] = keys.break_tie(rows[j], rows[ROWS]) < int(rows[j] <= rows[ROWS]);
    }
  }
};

}  // namespace wf
