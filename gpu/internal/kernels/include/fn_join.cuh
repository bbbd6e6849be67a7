// Joins in row code: the codes of keys, and the search of a run for a row that passes a test.
#pragma once
#include "fn_compare.cuh"
#include "fn_stages.cuh"
#include "join_index.cuh"

namespace wf::fn {

// A word for each set of equal values, in which near integers are near. A value has one only if has_ordinal.
template <class T>
WF_FN u64 ordinal(T v) {
  return T(-1) < T(0) ? u64(i64(v)) ^ u64(1) << 63 : u64(v);
}
WF_FN u64 ordinal(bool v) { return v; }
WF_FN u64 ordinal(f32 v) { return canonical_bits(v); }
WF_FN u64 ordinal(f64 v) { return canonical_bits(v); }
WF_FN u64 ordinal(Opaque) { return 0; }

// ordinal(v) - low, written so that an integer takes one subtraction.
template <class T>
WF_FN u64 above(T v, u64 low) {
  return u64(v) - (low ^ ordinal(T(0)));
}
WF_FN u64 above(f32 v, u64 low) { return ordinal(v) - low; }
WF_FN u64 above(f64 v, u64 low) { return ordinal(v) - low; }
WF_FN u64 above(Opaque v, u64 low) { return ordinal(v) - low; }

template <class T>
WF_FN bool has_ordinal(T) {
  return true;
}
WF_FN bool has_ordinal(i128 v) { return v == i64(v); }

// The least and greatest ordinals of a key. Both grow from zero, as counters do.
struct OrdinalRange {
  u64 not_low = 0, high = 0;

  template <class T>
  WF_FN void add(bool live, Value<T> v) {
    if (!live || !v.valid) return;
    not_low = has_ordinal(v.value) ? greater(not_low, ~ordinal(v.value)) : ~u64(0);
    high = has_ordinal(v.value) ? greater(high, ordinal(v.value)) : ~u64(0);
  }

  // The whole warp calls it.
  WF_FN void merge_into(u64* words) {
    WF_UNROLL
    for (int step = 1; step < WARP; step *= 2) {
      not_low = greater(not_low, shuffle(not_low, lane() ^ step));
      high = greater(high, shuffle(high, lane() ^ step));
    }
    if (lane() != 0) return;
    if (not_low > load_relaxed(words)) atomic_max(words, not_low);
    if (high > load_relaxed(words + 1)) atomic_max(words + 1, high);
  }
};

// One key as a digit of an exact code: its distance from the build side's least.
struct CodeDigit {
  u64 low, values, weight;
  u64 of_null;  // NO_CODE if null matches nothing.

  template <class T>
  WF_FN u64 add(u64 code, Value<T> v) const {
    const u64 digit = v.valid ? above(v.value, low) : of_null;
    const bool known = v.valid ? has_ordinal(v.value) && digit < values : of_null != NO_CODE;
    return known && code != NO_CODE ? code + digit * weight : NO_CODE;
  }

  // What the key adds to the lowest 32 bits of a code, if the row has one.
  template <bool ALONE, class T>
  WF_FN u32 low_part(Value<T> v) const {
    return u32(v.valid ? above(v.value, low) : of_null) * (ALONE ? 1 : u32(weight));
  }

  // The code of a key that is the only one, and so has no weight.
  template <class T>
  WF_FN u64 alone(bool wanted, Value<T> v) const {
    const u64 digit = above(v.value, low);
    return !wanted ? NO_CODE : !v.valid ? of_null : has_ordinal(v.value) && digit < values ? digit : NO_CODE;
  }
};

template <class T>
WF_FN u64 hash_key(u64 hash, T v) {
  return hash_value(hash, v);
}
WF_FN u64 hash_key(u64 hash, Opaque) { return hash; }

// A temporary is not in global memory, so it is read by the byte, to the same result.
WF_COLD u64 hash_key(u64 hash, Text v) {
  if (!v.temporary) return hash_value(hash, Str{v.data, u32(v.size)});
  hash = hash_more(hash, u32(v.size));
  for (int at = 0; at < (v.size + 15) / 16 * 16; at += 8) {
    u64 word = 0;
    for (int i = 0; i < 8 && at + i < v.size; i++) word |= u64(v.data[at + i]) << (8 * i);
    hash = hash_more(hash, word);
  }
  return hash;
}

// A valid row of a list or a struct. Any other value may be given as NO_ROW.
template <class View>
struct NestedKey {
  const View& view;
  Row row;
};

template <class View, class T>
WF_FN Value<NestedKey<View>> nested_key(const View& view, Row row, bool wanted, Value<T> v) {
  return {{view, wanted && v.valid ? row : NO_ROW}, v.valid, 0};
}

template <class View>
WF_COLD u64 hash_key(u64 hash, NestedKey<View> v) {
  return v.row == NO_ROW ? hash : v.view.hash(v.row, hash);
}

template <class A, class B>
WF_FN bool equal_keys(A a, B b) {
  return equal(a, b);
}

template <class A, class B>
WF_COLD bool equal_keys(NestedKey<A> a, NestedKey<B> b) {
  return a.row != NO_ROW && b.row != NO_ROW && a.view.equals(a.row, b.view, b.row);
}

// Folds a key into a code that is only a hash.
template <class T>
WF_FN u64 hashed_code(u64 code, bool nulls_match, Value<T> v) {
  if (code == NO_CODE || !(v.valid || nulls_match)) return NO_CODE;
  return (v.valid ? hash_key(code, v.value) : hash_more(code, 0x6A09E667F3BCC909ull)) >> 1;
}

// Confirms a match of hashes.
template <class A, class B>
WF_FN Value<bool> same_key(bool wanted, bool nulls_match, Value<A> a, Value<B> b) {
  return valid(wanted && (a.valid && b.valid ? equal_keys(a.value, b.value) : nulls_match && a.valid == b.valid));
}

// A lane's walk along the runs of its N rows, a candidate of each at a time.
template <int N>
struct RunSearch {
  JoinRun left[N];
  Row candidates[N];
  bool trying[N];

  // Takes the heads, and leaves NO_ROW in their place.
  WF_FN void open(const JoinRuns& runs, u64 tries, Row (&found)[N]) {
    WF_UNROLL
    for (int j = 0; j < N; j++) left[j] = runs.run(found[j]);
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      left[j].end = left[j].begin + lesser(left[j].end - left[j].begin, u32(tries));
      found[j] = NO_ROW;
    }
  }

  WF_FN bool advance(const JoinRuns& runs) {
    WF_UNROLL
    for (int j = 0; j < N; j++) {
      trying[j] = left[j].begin < left[j].end;
      candidates[j] = trying[j] ? runs.row(left[j].begin++) : NO_ROW;
    }
    return lane_has(trying);
  }

  // Ends a row's search at its first match or, if SINGLE, at its second, and then returns true.
  template <bool SINGLE>
  WF_FN bool decide(int j, bool passes, Row& found) {
    if (!trying[j] || !passes) return false;
    const bool second = SINGLE && found != NO_ROW;
    if (!SINGLE || second) left[j].end = 0;
    found = candidates[j];
    return second;
  }
};

// Records a match that one of many lanes may find. If SINGLE, returns whether there was one before.
template <bool SINGLE>
WF_FN bool record_match(Row* found, Row row) {
  if (load_relaxed(found) != NO_ROW) return SINGLE;
  return atomic_exchange(found, row) != NO_ROW && SINGLE;
}

// Writers all store the same byte, and a stale read only repeats the store.
WF_FN void flag_row(u8* flags, bool live, Row row) {
  if (live && row != NO_ROW && !flags[row]) flags[row] = 1;
}

}  // namespace wf::fn
