// Properties of the number types.
#pragma once
#include "fn_value.cuh"

namespace wf::fn {

template <class T>
constexpr bool SIGNED = T(-1) < T(1);
template <class T>
constexpr T HIGHEST = T(~u128(0) >> (128 - 8 * sizeof(T) + SIGNED<T>));
template <class T>
constexpr T LOWEST = T(~HIGHEST<T>);

template <int N>
inline constexpr i128 TEN_TO = 10 * TEN_TO<N - 1>;
template <>
inline constexpr i128 TEN_TO<0> = 1;

constexpr int MAX_DIGITS = 38;

// The cheapest integers that hold so many decimal digits.
template <int DIGITS>
using Signed = If<DIGITS <= 18, i64, i128>;
template <int DIGITS>
using Unsigned = If<DIGITS <= 18, u64, u128>;

// The digits of a decimal type.
template <int P, int S>
struct Shape {
  static constexpr int PRECISION = P, SCALE = S;
};

template <class T>
WF_FN If<sizeof(T) <= 8, u64, u128> magnitude(T v) {
  using U = If<sizeof(T) <= 8, u64, u128>;
  return SIGNED<T> && v < T(0) ? U(0) - U(v) : U(v);
}

// v as a T. If it does not fit, the value is the nearest that does, or if WRAP its low bits.
template <class T, bool WRAP = false, class Wide>
WF_FN Checked<T> narrow(Wide v) {
  static_assert(sizeof(Wide) >= sizeof(T));
  if (Wide(T(v)) == v) return {T(v), 0};
  return {WRAP ? T(v) : v > Wide(0) ? HIGHEST<T> : LOWEST<T>, TOO_LARGE};
}

// The decimal of PRECISION digits with this sign and magnitude.
template <int PRECISION>
WF_FN Checked<i128> bounded(bool negative, u128 digits) {
  const bool fits = digits < u128(TEN_TO<PRECISION>);
  const i128 v = fits ? i128(digits) : TEN_TO<PRECISION> - 1;
  return {negative ? -v : v, fits ? 0 : TOO_LARGE};
}

WF_FN i64 floor_divide(i64 v, i64 positive) { return v / positive - (v % positive < 0); }

// The layout of an IEEE 754 float.
template <class F>
struct Ieee {
  using Bits = If<sizeof(F) == 4, u32, u64>;
  static constexpr int DIGITS = sizeof(F) == 4 ? 24 : 53;
  static constexpr int LEAST_EXPONENT = sizeof(F) == 4 ? -149 : -1074;  // Of the lowest bit.
  static constexpr Bits SIGN = Bits(1) << (8 * sizeof(F) - 1);
  static constexpr Bits IMPLICIT = Bits(1) << (DIGITS - 1);
  static constexpr Bits INFINITE = SIGN - IMPLICIT;
};

template <class F>
WF_FN typename Ieee<F>::Bits magnitude_bits(F v) {
  return bit_cast<typename Ieee<F>::Bits>(v) & ~Ieee<F>::SIGN;
}

template <class F>
WF_FN bool sign_bit(F v) {
  return bit_cast<typename Ieee<F>::Bits>(v) & Ieee<F>::SIGN;
}

template <class F>
WF_FN F float_of(bool negative, typename Ieee<F>::Bits bits) {
  return bit_cast<F>(negative ? bits | Ieee<F>::SIGN : bits);
}

template <class F>
WF_FN F not_a_number() {
  return float_of<F>(false, Ieee<F>::INFINITE | Ieee<F>::IMPLICIT >> 1);
}

template <class F>
WF_FN bool is_nan(F v) {
  return v != v;
}
template <class F>
WF_FN bool is_finite(F v) {
  return magnitude_bits(v) < Ieee<F>::INFINITE;
}
template <class F>
WF_FN bool is_infinite(F v) {
  return magnitude_bits(v) == Ieee<F>::INFINITE;
}

// The magnitude of a finite float, as mantissa * 2^exponent.
struct Binary {
  u64 mantissa;
  int exponent;
};

template <class F>
WF_FN Binary unpack(F v) {
  using I = Ieee<F>;
  const u64 bits = magnitude_bits(v);
  const int shift = bits < I::IMPLICIT ? 0 : int(bits >> (I::DIGITS - 1)) - 1;
  return {bits - (u64(shift) << (I::DIGITS - 1)), I::LEAST_EXPONENT + shift};
}

// The float nearest to b, ties to even. inexact says that b was cut from something slightly larger,
// and needs a mantissa with more bits than F's.
template <class F>
WF_FN F pack(bool negative, Binary b, bool inexact) {
  using I = Ieee<F>;
  if (b.mantissa == 0) return float_of<F>(negative, 0);
  int exponent = b.exponent + 64 - count_leading_zeros(b.mantissa) - I::DIGITS;
  if (exponent < I::LEAST_EXPONENT) exponent = I::LEAST_EXPONENT;
  const int drop = exponent - b.exponent;
  if (drop > 64) return float_of<F>(negative, 0);
  // The kept bits end up in the high word and the dropped ones in the low word.
  const u128 split = u128(b.mantissa) << (64 - drop);
  const u64 kept = u64(split >> 64), dropped = u64(split), half = u64(1) << 63;
  const bool up = dropped > half || (dropped == half && (inexact || (kept & 1)));
  // The implicit bit, and a carry out of the mantissa, each add one to the exponent field.
  const u128 bits = (u128(exponent - I::LEAST_EXPONENT) << (I::DIGITS - 1)) + kept + up;
  return float_of<F>(negative, bits < I::INFINITE ? typename I::Bits(bits) : I::INFINITE);
}

}  // namespace wf::fn
