// Equality and order of row values. NaN equals NaN and is above every number; -0.0 equals 0.0.
#pragma once
#include "fn_number.cuh"
#include "values.cuh"

namespace wf::fn {

template <class T>
WF_FN bool equal(T a, T b) {
  return equal_values(a, b);
}

template <class T>
WF_FN bool less(T a, T b) {
  return !(a >= b) & !is_nan_value(a);
}

WF_FN bool equal(Opaque, Opaque) { return true; }
WF_FN bool less(Opaque, Opaque) { return false; }

// Not inlined: a loop for each comparison would take most of a kernel's compile time.
WF_COLD int compare(Text a, Text b) {
  // compare_strings reads whole words of global memory, which a temporary is not in.
  if (!a.temporary && !b.temporary) return compare_strings({a.data, u32(a.size)}, {b.data, u32(b.size)});
  int i = 0;
  while (i < a.size && i < b.size && a.data[i] == b.data[i]) ++i;
  return i < a.size && i < b.size ? a.data[i] - b.data[i] : a.size - b.size;
}

WF_FN bool equal(Text a, Text b) { return a.size == b.size && compare(a, b) == 0; }
WF_FN bool less(Text a, Text b) { return compare(a, b) < 0; }

// v * 10^SHIFT, for comparing numbers that have at most DIGITS digits at their common scale. Only one
// side is ever shifted, so past 38 digits it is enough to stay beyond the other side.
template <int DIGITS, int SHIFT>
WF_FN Signed<DIGITS> aligned(i128 v) {
  if constexpr (SHIFT > MAX_DIGITS) {
    return ((v > 0) - (v < 0)) * TEN_TO<MAX_DIGITS>;
  } else {
    if (DIGITS > MAX_DIGITS && SHIFT > 0 && magnitude(v) >= u128(TEN_TO<MAX_DIGITS - SHIFT>)) {
      return Signed<DIGITS>(v < 0 ? -TEN_TO<MAX_DIGITS> : TEN_TO<MAX_DIGITS>);
    }
    return Signed<DIGITS>(Unsigned<DIGITS>(v) * Unsigned<DIGITS>(TEN_TO<SHIFT>));
  }
}

// The greater of a and b, or the lesser. If SKIP_NULL, a null loses to any value.
template <bool GREATEST, bool SKIP_NULL, class T>
WF_FN Value<T> extreme(Value<T> a, Value<T> b) {
  const bool beaten = GREATEST ? less(a.value, b.value) : less(b.value, a.value);
  Value<T> v = strict(b.valid && (beaten || !a.valid) ? b.value : a.value, a, b);
  if (SKIP_NULL) v.valid = a.valid || b.valid;
  return v;
}

// The last place in a sorted list whose element is at most v, or 0. The search does not branch on the data, so a
// warp stays together.
template <class List, class T>
WF_FN int floor_position(const List& sorted, T v) {
  int first = 0;
  for (int count = int(sorted.size); count > 1;) {
    const int half = count / 2;
    if (!less(v, sorted[first + half])) first += half;
    count -= half;
  }
  return first;
}

template <class List, class T>
WF_FN bool contains(const List& sorted, T v) {
  return sorted.size > 0 && equal(v, sorted[floor_position(sorted, v)]);
}

}  // namespace wf::fn
