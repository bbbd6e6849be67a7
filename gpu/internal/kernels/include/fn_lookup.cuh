// A map from literals to literals.
#pragma once
#include "fn_compare.cuh"

namespace wf::fn {

// The value at the place of x among the sorted keys, or null. Neither list is empty.
template <class Keys, class Values, class T>
WF_FN auto look_up(const Keys& keys, const Values& values, Value<T> x) {
  const int at = floor_position(keys, x.value);
  auto v = strict(values[at], x);
  v.valid = v.valid && equal(x.value, keys[at]);
  return v;
}

}  // namespace wf::fn
