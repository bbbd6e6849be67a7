// Casts between floats and the exact numbers. Each is correctly rounded.
#pragma once
#include "fn_compare.cuh"
#include "fn_natural.cuh"

namespace wf::fn {

// A float holds the powers of ten up to this one exactly.
template <class F>
constexpr int EXACT_POWER = sizeof(F) == 4 ? 10 : 22;

// Whether scale_exactly is right for these digits and this power.
template <class F>
WF_FN bool scales_exactly(u128 digits, i64 power) {
  return digits >> Ieee<F>::DIGITS == 0 && -EXACT_POWER<F> <= power && power <= EXACT_POWER<F>;
}

// digits * 10^power. Both factors are exact, so there is one rounding.
template <class F>
WF_FN F scale_exactly(bool negative, u64 digits, int power) {
  F factor = 1;
  for (int i = 0; i < power || i < -power; ++i) factor *= 10;
  const F v = power < 0 ? F(digits) / factor : F(digits) * factor;
  return negative ? -v : v;
}

template <class F>
WF_COLD F wide_decimal_to_float(i128 v, int scale) {
  WideDecimal n(magnitude(v));
  return nearest_float<F>(v < 0, n, -scale);
}

template <class F, int SCALE>
WF_FN F decimal_to_float(i128 v) {
  const u128 digits = magnitude(v);
  return scales_exactly<F>(digits, -SCALE) ? scale_exactly<F>(v < 0, u64(digits), -SCALE)
                                           : wide_decimal_to_float<F>(v, SCALE);
}

WF_COLD u128 wide_float_to_digits(Binary b, int scale) {
  // Beyond these exponents no decimal holds the value, or it rounds to zero at any scale.
  if (b.exponent > 127) return ~u128(0);
  if (b.exponent < -190) return 0;
  WideDecimal n(b.mantissa), divisor(1);
  shift_bits(n, b.exponent);
  shift_bits(divisor, -b.exponent);
  return rounded_ratio(n, divisor, scale);
}

// Halves round away from zero.
template <class T, class R, class F>
WF_FN Checked<T> float_to_decimal(F v) {
  if (!is_finite(v)) return {0, is_nan(v) ? NO_RESULT : TOO_LARGE};
  const Binary b = unpack(f64(v));
  // A mantissa times 10^22 fits 127 bits, which leaves room to add the half.
  constexpr bool NARROW = R::SCALE >= 0 && R::SCALE <= 22;
  u128 digits;
  if (NARROW && b.exponent < 0) {
    const u128 scaled = b.mantissa * u128(TEN_TO<(NARROW ? R::SCALE : 0)>);
    digits = b.exponent < -127 ? 0 : ((scaled >> (-b.exponent - 1)) + 1) >> 1;
  } else {
    digits = wide_float_to_digits(b, R::SCALE);
  }
  const Checked<i128> result = bounded<R::PRECISION>(v < 0, digits);
  return {T(result.value), result.fault};
}

// Halves round to the even integer.
template <class T>
WF_FN Checked<T> float_to_integer(f64 v) {
  constexpr f64 WHOLE = 0x1p52;  // From here on floats are integers, so adding it rounds.
  const f64 size = bit_cast<f64>(magnitude_bits(v));
  if (!(size < 0x1p64)) return {0, is_nan(v) ? NO_RESULT : TOO_LARGE};
  const i128 whole = u64(size < WHOLE ? (size + WHOLE) - WHOLE : size);
  return narrow<T>(v < 0 ? -whole : whole);
}

WF_FN Checked<f32> narrow_float(f64 v) { return {f32(v), is_finite(v) && !is_finite(f32(v)) ? TOO_LARGE : 0}; }

}  // namespace wf::fn
