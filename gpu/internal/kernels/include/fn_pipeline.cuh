// The ends of a pipeline: reading columns and literals into row values, and writing results.
//
// A lane works on a batch of N rows. It reads every input of all of them, then computes each row,
// then stores, so that many loads are in flight before the first is needed.
#pragma once
#include "columns.cuh"
#include "fn_value.cuh"
#include "tiles.cuh"

namespace wf::fn {

template <class T, bool NULLABLE, int N>
struct Cells {
  T values[N];
  bool valid[N];
  WF_FN Value<T> operator[](int j) const { return {values[j], !NULLABLE || valid[j], 0}; }
};

// A list or a struct, of which row code sees only the validity.
template <bool Nullable>
struct OpaqueView : Validity<Nullable> {
  static constexpr bool NULLABLE = Nullable;
};

template <class T, class View>
WF_FN T read_value(const View& view, Row row, T) {
  return view.value(row);
}

template <class View>
WF_FN Text read_value(const View& view, Row row, Text) {
  const Str s = view.value(row);
  return {s.data, int(s.size), false};
}

template <class View>
WF_FN Opaque read_value(const View&, Row, Opaque) {
  return {};
}

template <class T, class View, int N>
WF_FN Cells<T, View::NULLABLE, N> read(const View& view, const Row (&rows)[N]) {
  Cells<T, View::NULLABLE, N> cells;
  WF_UNROLL
  for (int j = 0; j < N; j++) {
    cells.values[j] = read_value(view, rows[j], T{});
    cells.valid[j] = view.valid(rows[j]);
  }
  return cells;
}

// Literals, from the words of the kernel's argument.
template <class T>
WF_FN Value<T> literal(u64 word) {
  return valid(T(i64(word)));
}
template <>
WF_FN Value<f32> literal<f32>(u64 word) {
  return valid(bit_cast<f32>(u32(word)));
}
template <>
WF_FN Value<f64> literal<f64>(u64 word) {
  return valid(bit_cast<f64>(word));
}
WF_FN Value<i128> wide_literal(u64 lo, u64 hi) { return valid(i128(u128(hi) << 64 | lo)); }
WF_FN Value<Text> text_literal(const u8* texts, u64 word) {
  return valid(Text{texts + u32(word), int(word >> 32), false});
}

// The elements of a list literal that are not null.
template <class T, class View>
struct LiteralList {
  View view;
  u64 size;
  WF_FN T operator[](int i) const { return read_value(view, i, T{}); }
};

// A sink takes each row of a batch with put, and then the whole warp calls store.
template <class T, bool NULLABLE>
struct FixedSink {
  template <int N>
  using Batch = Cells<T, NULLABLE, N>;
  T* data;
  u32* bitmap;

  template <int N, class V>
  WF_FN void put(const RowBatch<N>&, Batch<N>& out, int j, Value<V> v) const {
    out.values[j] = !NULLABLE || v.valid ? T(v.value) : T{};
    out.valid[j] = v.valid;
  }

  template <int N>
  WF_FN void store(const RowBatch<N>& batch, const Batch<N>& out) const {
    batch.store(data, out.values);
    if constexpr (NULLABLE) batch.store_bits(bitmap, out.valid);
  }
};

// Writes each string's address and size, for PairExtents. A temporary moves to its row's ROOM bytes.
template <int ROOM, bool NULLABLE>
struct TextSink {
  template <int N>
  using Batch = typename FixedSink<u128, NULLABLE>::template Batch<N>;
  FixedSink<u128, NULLABLE> pairs;
  u8* kept;

  template <int N>
  WF_FN void put(const RowBatch<N>& batch, Batch<N>& out, int j, Value<Text> v) const {
    const u8* data = v.value.data;
    if (ROOM > 0 && v.value.temporary && batch.live(j)) {
      u8* room = kept + u64(batch.position(j)) * ROOM;
      for (int i = 0; i < v.value.size; i++) room[i] = data[i];
      data = room;
    }
    pairs.put(batch, out, j, Value<u128>{u128(v.value.size) << 64 | u64(data), v.valid, 0});
  }

  template <int N>
  WF_FN void store(const RowBatch<N>& batch, const Batch<N>& out) const {
    pairs.store(batch, out);
  }
};

// For the type that has only nulls.
struct BlankSink {
  template <int N>
  using Batch = Opaque;
  u64 unused;
  template <int N>
  WF_FN void put(const RowBatch<N>&, Opaque&, int, Value<Opaque>) const {}
  template <int N>
  WF_FN void store(const RowBatch<N>&, const Opaque&) const {}
};

// Keeps an error of a lane's batch. A position outside the tile repeats a real row, so its errors are real.
struct Errors {
  u32 error = 0;

  template <class T>
  WF_FN Value<T> note(Value<T> v) {
    if (v.error) error = v.error;
    return v;
  }

  // Lanes race to write the word, and any of their errors will do.
  WF_FN void report(u64* word) const {
    if (error) store_relaxed(word, u64(error));
  }
};

}  // namespace wf::fn
