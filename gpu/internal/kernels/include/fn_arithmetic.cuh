// Arithmetic on integers and floats. WRAP chooses what an overflow leaves; see narrow.
#pragma once
#include "fn_number.cuh"

namespace wf::fn {

// Holds any sum or difference of two Ts.
template <class T>
using Wider = If<sizeof(T) <= 2, i32, If<sizeof(T) == 4, i64, i128>>;

template <class T, bool WRAP>
WF_FN Checked<T> add(T a, T b) {
  return narrow<T, WRAP>(Wider<T>(a) + Wider<T>(b));
}

template <class T, bool WRAP>
WF_FN Checked<T> subtract(T a, T b) {
  return narrow<T, WRAP>(Wider<T>(a) - Wider<T>(b));
}

template <class T, bool WRAP>
WF_FN Checked<T> multiply(T a, T b) {
  using Wide = If<SIGNED<T>, Wider<T>, If<sizeof(T) <= 4, u64, u128>>;
  return narrow<T, WRAP>(Wide(a) * Wide(b));
}

template <bool WRAP, class T>
WF_FN Checked<T> negate(T v) {
  return subtract<T, WRAP>(0, v);
}

template <bool WRAP, class T>
WF_FN Checked<T> abs(T v) {
  return v > T(0) ? Checked<T>{v, 0} : negate<WRAP>(v);
}

// Dividing the lowest integer by -1 traps on a CPU, as dividing by 0 does, so neither is ever done.
template <class T, bool WRAP>
WF_FN Checked<T> divide(T a, T b) {
  if (b == 0) return {0, ZERO_DIVISOR};
  if (SIGNED<T> && b == T(-1)) return negate<WRAP>(a);
  return {T(a / b), 0};
}

// Turns the remainder of a truncated division by b into that of a floored one.
template <class T>
WF_FN T floored(T remainder, T b) {
  return remainder != 0 && (remainder > 0) != (b > 0) ? T(remainder + b) : remainder;
}

template <class T, bool FLOOR>
WF_FN Checked<T> modulus(T a, T b) {
  if (b == 0) return {0, ZERO_DIVISOR};
  const T remainder = SIGNED<T> && b == T(-1) ? T(0) : T(a % b);
  return {FLOOR ? floored(remainder, b) : remainder, 0};
}

template <class T>
WF_FN T sign(T v) {
  return v > T(0) ? T(1) : SIGNED<T> && v < T(0) ? T(-1) : v;
}

// Floats and decimals reach as far below zero as above, so these cannot overflow.
template <class T>
WF_FN T symmetric_negate(T v) {
  return T(u128(0) - u128(v));
}
template <class T>
WF_FN T symmetric_abs(T v) {
  return T(magnitude(v));
}
WF_FN f32 symmetric_negate(f32 v) { return -v; }
WF_FN f64 symmetric_negate(f64 v) { return -v; }
WF_FN f32 symmetric_abs(f32 v) { return bit_cast<f32>(magnitude_bits(v)); }
WF_FN f64 symmetric_abs(f64 v) { return bit_cast<f64>(magnitude_bits(v)); }

// The value is IEEE 754's, except that under LIMIT zero over zero is infinite too.
template <bool LIMIT, class F>
WF_FN Checked<F> float_divide(F a, F b) {
  const F quotient = a / b;
  if (b != 0 || is_nan(a)) return {quotient, is_nan(quotient) ? NO_RESULT : 0};
  return {LIMIT ? float_of<F>(sign_bit(a) != sign_bit(b), Ieee<F>::INFINITE) : quotient, ZERO_DIVISOR};
}

// The exact remainder of finite x over y, where x >= y > 0.
WF_COLD Binary binary_remainder(Binary x, Binary y) {
  constexpr int STEP = 11;  // A mantissa shifted this far still fits a word.
  u64 rest = x.mantissa % y.mantissa;
  for (int shift = x.exponent - y.exponent; shift > 0; shift -= STEP) {
    rest = (rest << (shift < STEP ? shift : STEP)) % y.mantissa;
  }
  return {rest, y.exponent};
}

template <bool FLOOR, class F>
WF_FN Checked<F> float_modulus(F a, F b) {
  if (b == 0 && !is_nan(a)) return {not_a_number<F>(), ZERO_DIVISOR};
  if (!is_finite(a) || is_nan(b)) return {not_a_number<F>(), NO_RESULT};
  F remainder = a;
  if (magnitude_bits(a) >= magnitude_bits(b)) {
    remainder = pack<F>(sign_bit(a), binary_remainder(unpack(a), unpack(b)), false);
  }
  return {FLOOR ? floored(remainder, b) : remainder, is_infinite(b) ? NO_RESULT : 0};
}

}  // namespace wf::fn
