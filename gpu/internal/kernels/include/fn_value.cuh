// Values of row expressions, and how nulls and errors flow between them.
//
// Row code has no control flow: every function runs on every row, null or not, so it must be safe on
// any input. An error travels with the value and counts only if it reaches a result. Where a value is
// known to be valid or free of errors, the compiler folds the bookkeeping away.
#pragma once

namespace wf::fn {

template <bool FIRST, class A, class B>
struct Pick {
  using Type = A;
};
template <class A, class B>
struct Pick<false, A, B> {
  using Type = B;
};
template <bool FIRST, class A, class B>
using If = typename Pick<FIRST, A, B>::Type;

// How a function can fail. An error word is a call's number above these bits.
constexpr u32 TOO_LARGE = 1, ZERO_DIVISOR = 2, NO_RESULT = 4;
constexpr int FAULT_BITS = 3;

template <class T>
struct Value {
  T value;
  bool valid;
  u32 error;  // If not 0, the other two mean nothing.
};

// The result of a function that can fail. With TOO_LARGE, value is the nearest one that fits.
template <class T>
struct Checked {
  T value;
  u32 fault;
};

// The bytes of a string. They can be read even if the value is null.
struct Text {
  const u8* data;
  int size;
  bool temporary;  // They are in the thread's own memory, and last only as long as its row.
};

// Stands for a value that row code cannot look into.
struct Opaque {};

template <class T>
WF_FN Value<T> valid(T value) {
  return {value, true, 0};
}

template <class T>
WF_FN Value<T> null() {
  return {T{}, false, 0};
}

// A result that is never null.
template <class T, class... Args>
WF_FN Value<T> known(T value, const Args&... args) {
  u32 error = 0;
  ((error = error ? error : args.error), ...);
  return {value, true, error};
}

// A result that is null if any argument is.
template <class T, class... Args>
WF_FN Value<T> strict(T value, const Args&... args) {
  return {value, (args.valid && ...), known(value, args...).error};
}

// strict for a function that can fail. The faults in RAISE are errors and those in NULLIFY give null.
template <u32 RAISE, u32 NULLIFY, class T, class... Args>
WF_FN Value<T> checked(u32 site, Checked<T> result, const Args&... args) {
  Value<T> v = strict(result.value, args...);
  if (v.valid && !v.error && (result.fault & RAISE)) v.error = site << FAULT_BITS | result.fault;
  v.valid = v.valid && !(result.fault & NULLIFY);
  return v;
}

// Fails a valid value unless the condition holds.
template <class T>
WF_FN Value<T> require(u32 site, bool condition, Value<T> v) {
  return checked<NO_RESULT, 0>(site, Checked<T>{v.value, condition ? 0 : NO_RESULT}, v);
}

// Whether v is certainly TRUTH.
template <bool TRUTH>
WF_FN bool is(Value<bool> v) {
  return (v.value == TRUTH) & v.valid & !v.error;
}

// Kleene logic. An operand that settles the result hides an error in the other, on either side.
template <bool SETTLES>
WF_FN Value<bool> connect(Value<bool> a, Value<bool> b) {
  const bool settled = is<SETTLES>(a) | is<SETTLES>(b);
  return {settled == SETTLES, settled || (a.valid && b.valid), settled ? 0 : known(true, a, b).error};
}

WF_FN Value<bool> both(Value<bool> a, Value<bool> b) { return connect<false>(a, b); }
WF_FN Value<bool> either(Value<bool> a, Value<bool> b) { return connect<true>(a, b); }

// A filter's view of a condition: null is false.
WF_FN Value<bool> passes(Value<bool> v) { return known(is<true>(v), v); }

// Chooses field by field, which compiles to selects where a choice of structs may go through memory.
template <class T>
WF_FN Value<T> pick(bool first, Value<T> a, Value<T> b) {
  return {first ? a.value : b.value, first ? a.valid : b.valid, first ? a.error : b.error};
}

template <class T>
WF_FN Value<T> choose(Value<bool> condition, Value<T> then, Value<T> otherwise) {
  Value<T> v = pick(is<true>(condition), then, otherwise);
  if (condition.error) v.error = condition.error;
  return v;
}

template <class T>
WF_FN Value<T> coalesce(Value<T> a, Value<T> b) {
  return pick(a.valid || a.error, a, b);
}

template <class T, class U>
WF_FN Value<T> null_if(bool equal, Value<T> a, Value<U> b) {
  return {a.value, a.valid && !(b.valid && equal), known(true, a, b).error};
}

// Whether a and b are the same, or if not SAME differ, where null is a value.
template <bool SAME, class T, class U>
WF_FN Value<bool> is_same(bool equal, Value<T> a, Value<U> b) {
  return known((a.valid == b.valid && (equal || !a.valid)) == SAME, a, b);
}

}  // namespace wf::fn
