// Function objects of a row, for selections and maps.
#pragma once
#include "columns.cuh"

namespace wf {

template <class View>
struct IsValid {
  View view;
  WF_FN bool operator()(Row row) const { return view.valid(row); }
};

template <class View>
struct IsTrue {
  View view;
  WF_FN bool operator()(Row row) const { return view.valid(row) & view.value(row); }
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
