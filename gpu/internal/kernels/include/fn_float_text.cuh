// Casts between floats and text. A float prints as the fewest digits that parse back to it.
#pragma once
#include "fn_float.cuh"
#include "fn_format.cuh"
#include "fn_parse.cuh"

namespace wf::fn {

template <class F>
WF_COLD F numeral_to_float(bool negative, Numeral numeral) {
  // No float, nor any point halfway between two, has this many digits. Of the rest, only whether
  // they are all zero matters.
  constexpr int MOST_DIGITS = 780;
  Natural<128> n(0);
  int power = int(numeral.exponent);
  for (int i = 0; i < MOST_DIGITS && !numeral.empty(); ++i, --power) multiply_add(n, 10, numeral.next());
  while (!numeral.empty()) {
    if (numeral.next() != 0) {
      multiply_add(n, 10, 1);
      --power;
      break;
    }
  }
  return nearest_float<F>(negative, n, power);
}

template <class F>
WF_COLD Checked<F> parse_float(Text t) {
  Reader r(t);
  const bool negative = r.minus();
  const F infinity = float_of<F>(negative, Ieee<F>::INFINITE);
  if (r.is("nan")) return {not_a_number<F>(), 0};
  if (r.is("inf") || r.is("infinity")) return {infinity, 0};
  const Numeral numeral = read_numeral(r);
  if (!r.done()) return {0, NO_RESULT};
  if (numeral.empty() || numeral.exponent < -330) return {float_of<F>(negative, 0), 0};
  if (numeral.exponent > 310) return {infinity, TOO_LARGE};

  Numeral rest = numeral;
  u64 digits = 0;
  int power = int(numeral.exponent);
  for (int i = 0; i < 18 && !rest.empty(); ++i, --power) digits = digits * 10 + rest.next();
  const F v = rest.empty() && scales_exactly<F>(digits, power) ? scale_exactly<F>(negative, digits, power)
                                                               : numeral_to_float<F>(negative, numeral);
  return {v, is_finite(v) ? 0 : TOO_LARGE};
}

// digits * 10^(point - count).
struct Shortest {
  u64 digits;
  int count, point;
};

// A power of ten that is no larger than b; 78913 / 2^18 is just under log10(2).
WF_FN int power_below(Binary b) { return ((b.exponent + 63 - count_leading_zeros(b.mantissa)) * 78913 >> 18) - 1; }

// Steele and White's method: produce digits until they pick out b from its neighbours. The value is
// rest / unit, and anything less than `below` under it or `above` over it rounds to it. At a power of
// two the float below is nearer, which is what `lopsided` says.
WF_COLD Shortest shortest(Binary b, bool lopsided) {
  using Big = Natural<38>;
  Big rest(4 * b.mantissa), unit(4), above(2), below(lopsided ? 1 : 2);
  int point = power_below(b);
  Big* const scaled[] = {&rest, &above, &below};
  for (Big* n : scaled) {
    shift_bits(*n, b.exponent);
    shift_digits(*n, -point);
  }
  shift_bits(unit, -b.exponent);
  shift_digits(unit, point);
  for (; compare(rest, unit) >= 0; ++point) shift_digits(unit, 1);

  const int slack = b.mantissa % 2 == 0;  // A tie rounds to the even mantissa.
  for (Shortest s{0, 1, point};; ++s.count) {
    for (Big* n : scaled) shift_digits(*n, 1);
    s.digits = s.digits * 10 + u64(long_divide(rest, unit));
    Big gap = unit;
    accumulate(gap, rest, -1);
    const bool down = compare(rest, below) < slack, up = compare(gap, above) < slack;
    if (!down && !up) continue;
    s.digits += up && (!down || compare(gap, rest) < int(s.digits % 2));
    if (s.count == 1 && s.digits == 10) return {1, 1, point + 1};
    return s;
  }
}

// So many digits of any decimal number survive in a float.
template <class F>
constexpr int SURE_DIGITS = sizeof(F) == 4 ? 6 : 15;

template <class F, bool POSTGRESQL = false>
WF_COLD Text format_float(F v, u8* out) {
  Writer w{out, 0};
  if (sign_bit(v) && !is_nan(v)) w.put('-');
  if (!is_finite(v) || v == 0) {
    if (POSTGRESQL) w.put(is_nan(v) ? "NaN" : v == 0 ? "0" : "Infinity");
    if (!POSTGRESQL) w.put(is_nan(v) ? "nan" : v == 0 ? "0.0" : "inf");
    return w.text();
  }
  const Binary b = unpack(v);
  const Shortest s = shortest(b, b.mantissa == Ieee<F>::IMPLICIT && b.exponent > Ieee<F>::LEAST_EXPONENT);
  const int exponent = s.point - 1, places = s.count - s.point;
  if (exponent < -4 || exponent >= (POSTGRESQL ? SURE_DIGITS<F> : 16)) {
    w.number(s.digits, 1);
    if (s.count > 1) w.point(s.count - 1);
    w.put(exponent < 0 ? "e-" : "e+");
    w.number(magnitude(exponent), 2);
  } else {
    w.number(s.digits, places + 1);
    for (int i = places; i < 0; ++i) w.put('0');
    if (places > 0) w.point(places);
    if (places <= 0 && !POSTGRESQL) w.put(".0");
  }
  return w.text();
}

// Rounds to the sure digits, halves to even, and then those to the scale, halves away from zero.
template <class T, class R, class F>
WF_COLD Checked<T> sure_digits_to_decimal(F v) {
  if (!is_finite(v) || v == 0) return {0, v == 0 ? 0 : is_nan(v) ? NO_RESULT : TOO_LARGE};
  const Binary b = unpack(v);
  int point = power_below(b);
  if (point > MAX_DIGITS || point < -MAX_DIGITS - 4) return {0, point > 0 ? TOO_LARGE : 0};
  WideDecimal rest(b.mantissa), unit(1);
  shift_bits(rest, b.exponent);
  shift_digits(rest, -point);
  shift_bits(unit, -b.exponent);
  shift_digits(unit, point);
  for (; compare(rest, unit) >= 0; ++point) shift_digits(unit, 1);
  shift_digits(rest, SURE_DIGITS<F>);
  const u64 digits = u64(long_divide(rest, unit));
  shift_bits(rest, 1);
  WideDecimal sure(digits + (compare(rest, unit) > -int(digits % 2))), one(1);
  const u128 scaled = rounded_ratio(sure, one, point - SURE_DIGITS<F> + R::SCALE);
  const Checked<i128> result = bounded<R::PRECISION>(v < 0, scaled);
  return {T(result.value), result.fault};
}

}  // namespace wf::fn
