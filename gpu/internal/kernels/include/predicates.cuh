// Function objects of a row, for selections and maps.
#pragma once
#include "columns.cuh"

namespace wf {

template <class View>
struct IsValid {
  View view;
  WF_FN bool operator()(Row row) const { return view.valid(row); }
};

// For SelectWords: the rows that are valid in all of N columns.
template <int N>
struct AllValidWord {
  Validity<true> columns[N];
  WF_FN u32 operator()(Row first, u32) const {
    u32 word = ~0u;
    for (int i = 0; i < N; i++) word &= columns[i].valid_word(first);
    return word;
  }
};

// For SelectWords: the rows of a BoolView that are valid and true.
template <class View>
struct TrueWord {
  View view;

  // A bit for each of four bytes that is not zero.
  WF_FN static u32 nonzero(u32 bytes) {
    return (((((bytes & 0x7F7F7F7F) + 0x7F7F7F7F) | bytes) & 0x80808080) >> 7) * 0x01020408 >> 24;
  }

  WF_FN u32 operator()(Row first, u32 count) const {
    const u8* data = view.data + first;
    Bytes16 halves[2];
    if (u64(data) % 16 == 0) {
      halves[0] = load(reinterpret_cast<const Bytes16*>(data));
      halves[1] = load(reinterpret_cast<const Bytes16*>(data) + 1);
    } else {
      halves[0] = load_bytes(data, count);
      halves[1] = load_bytes(data + 16, count - lesser(count, 16u));
    }
    u32 word = 0;
    WF_UNROLL
    for (int i = 0; i < 8; i++)
      word |= nonzero(u32((i & 2 ? halves[i / 4].hi : halves[i / 4].lo) >> i % 2 * 32)) << 4 * i;
    return word & view.valid_word(first);
  }
};

template <class F>
struct Negated {
  F f;
  WF_FN bool operator()(Row row) const { return !f(row); }
};

// Whether a row has, at any depth, no null (if NULLS) and no NaN (if NANS).
template <class Views, bool NULLS, bool NANS>
struct IsFreeOf {
  Views views;
  WF_FN bool operator()(Row row) const { return !views.template holds<NULLS, NANS>(row); }
};

// How many of N flat views of one type are, at a row, not NaN (if NANS) or else not null.
template <class View, int N, bool NANS>
struct CountFree {
  View views[N];
  WF_FN u32 operator()(Row row) const {
    u32 count = 0;
    for (int i = 0; i < N; i++) {
      if constexpr (NANS) {
        count += !(views[i].valid(row) & is_nan_value(views[i].value(row)));
      } else {
        count += views[i].valid(row);
      }
    }
    return count;
  }
};

template <class A, class B>
struct SumOf {
  A a;
  B b;
  WF_FN u32 operator()(Row row) const { return a(row) + b(row); }
};

template <class F>
struct AtLeast {
  F f;
  u64 threshold;
  WF_FN bool operator()(Row row) const { return f(row) >= u32(threshold); }
};

template <class Views>
struct RowHash {
  Views views;
  WF_FN u64 operator()(Row row) const {
    const u64 hash = hash_more(views.hash(row, 0), 0);
    return hash ^ hash >> 32;
  }
};

}  // namespace wf
