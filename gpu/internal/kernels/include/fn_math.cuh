// Powers, logarithms, trigonometry, factorials and shifts. A float32 is computed as a float64 and rounded.
#pragma once
#include "fn_arithmetic.cuh"
#include "fn_float.cuh"

namespace wf::fn {

// Not inlined: on a GPU each of these is a page of code.
#define WF_REAL(name) \
  WF_COLD f64 real_##name(f64 x) { return WF_MATH(name)(x); }
WF_REAL(exp)
WF_REAL(cbrt)
WF_REAL(sin)
WF_REAL(cos)
WF_REAL(tan)
WF_REAL(sinh)
WF_REAL(cosh)
WF_REAL(tanh)
WF_REAL(asin)
WF_REAL(acos)
WF_REAL(atan)
WF_REAL(asinh)
WF_REAL(acosh)
WF_REAL(atanh)
WF_REAL(log)
WF_REAL(log2)
WF_REAL(log10)
WF_REAL(log1p)
#undef WF_REAL

constexpr f64 PI = 3.141592653589793;

WF_FN f64 real_sqrt(f64 x) { return WF_MATH(sqrt)(x); }
WF_FN f64 real_radians(f64 x) { return x * (PI / 180); }
WF_FN f64 real_degrees(f64 x) { return x * (180 / PI); }
WF_COLD f64 real_atan2(f64 y, f64 x) { return WF_MATH(atan2)(y, x); }

WF_FN f64 real_logb(f64 base, f64 x) {
  if (!(base > 0) || base == 1) return not_a_number<f64>();
  return base == 10 ? real_log10(x) : base == 2 ? real_log2(x) : real_log(x) / real_log(base);
}

// A GPU's pow may be off in the last bit even where the result is a small integer, so those are multiplied out.
WF_COLD f64 real_pow(f64 x, f64 y) {
  if (y == 2) return x * x;
  if (y >= 0 && y <= 53 && y == WF_MATH(floor)(y) && x == WF_MATH(floor)(x)) {
    f64 product = 1;
    for (int i = 0; i < int(y); ++i) product *= x;
    if (symmetric_abs(product) < 0x1p53) return product;
  }
  return WF_MATH(pow)(x, y);
}

// A NaN that no argument brought is a domain error. A pole, as that of ln at 0, counts as a zero divisor.
template <class F, class... Args>
WF_FN Checked<F> real_result(f64 v, bool pole, Args... args) {
  return {F(v), is_nan(v) && !(is_nan(args) || ...) ? NO_RESULT : pole && is_infinite(v) ? ZERO_DIVISOR : 0};
}

// A negative power has an integer value only for 1 and -1.
template <bool WRAP>
WF_COLD Checked<i64> integer_power(i64 base, i64 exponent) {
  const bool negative = base < 0 && (exponent & 1);
  if (exponent < 0) return {negative ? -1 : 1, base == 1 || base == -1 ? 0 : NO_RESULT};
  Checked<i64> result{1, 0};
  u32 fault = 0;
  for (; exponent > 0; exponent >>= 1) {
    if (exponent & 1) result = multiply<i64, true>(result.value, base);
    const Checked<i64> square = multiply<i64, true>(base, base);
    fault |= result.fault | (exponent > 1 ? square.fault : 0);
    base = square.value;
  }
  return {WRAP || !fault ? result.value : negative ? LOWEST<i64> : HIGHEST<i64>, fault};
}

// most is the greatest value of the result's type.
template <class T, bool WRAP>
WF_COLD Checked<T> factorial(i128 n, T most) {
  constexpr int LAST_THAT_FITS = 33, FIRST_TO_WRAP_TO_ZERO = 130;
  if (n < 0) return {0, NO_RESULT};
  u128 product = 1;
  for (int i = 2; i <= n && i <= FIRST_TO_WRAP_TO_ZERO; ++i) product *= i;
  const bool fits = n <= LAST_THAT_FITS && product <= u128(most);
  return {fits || WRAP ? T(product) : most, fits ? 0 : TOO_LARGE};
}

// Bits that leave the type are lost, however far they go. A negative count has no result.
template <class T>
WF_FN Checked<T> shift_left(T v, i64 count) {
  return {u64(count) < 8 * sizeof(T) ? T(u64(v) << count) : T(0), count < 0 ? NO_RESULT : 0};
}

template <class T>
WF_FN Checked<T> shift_right(T v, i64 count) {
  return {u64(count) < 8 * sizeof(T) ? T(v >> count) : SIGNED<T> && v < T(0) ? T(-1) : T(0), count < 0 ? NO_RESULT : 0};
}

template <class T>
WF_FN Checked<T> shift_right_unsigned(T v, i64 count) {
  const Checked<u64> bits = shift_right(u64(v) & ~u64(0) >> (64 - 8 * sizeof(T)), count);
  return {T(bits.value), bits.fault};
}

// The result of a bitwise operator on decimals, which can be one digit longer than both.
template <int PRECISION>
WF_FN Checked<i128> decimal_bits(i128 v) {
  return bounded<PRECISION>(v < 0, magnitude(v));
}

}  // namespace wf::fn
