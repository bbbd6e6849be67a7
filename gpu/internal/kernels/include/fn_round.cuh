// Rounding to a number of decimal places. Exact numbers round exactly.
#pragma once
#include "fn_decimal.cuh"

namespace wf::fn {

enum class Rounding {
  TIE_TO_EVEN,
  TIE_AWAY_FROM_ZERO,
  TRUNCATE,
  CEILING,
  FLOOR,
  AWAY_FROM_ZERO,
  TIE_DOWN,
  TIE_UP,
  TIE_TOWARDS_ZERO,
  TIE_TO_ODD
};

// Whether a magnitude that lies between two steps goes to the greater. past_half is negative, zero or positive,
// and odd speaks of the lesser step.
WF_FN bool rounds_away(Rounding mode, bool negative, bool odd, int past_half) {
  using R = Rounding;
  const bool directed = mode == R::TRUNCATE || mode == R::CEILING || mode == R::FLOOR || mode == R::AWAY_FROM_ZERO;
  if (!directed && past_half != 0) return past_half > 0;
  if (mode == R::TIE_TO_EVEN || mode == R::TIE_TO_ODD) return odd == (mode == R::TIE_TO_EVEN);
  if (mode == R::CEILING || mode == R::TIE_UP) return !negative;
  if (mode == R::FLOOR || mode == R::TIE_DOWN) return negative;
  return mode == R::TIE_AWAY_FROM_ZERO || mode == R::AWAY_FROM_ZERO;
}

// How many steps the magnitude of v rounds to.
WF_FN u128 rounded_steps(Rounding mode, i128 v, u128 step) {
  const u128 steps = quotient_of(magnitude(v), step), rest = magnitude(v) - steps * step;
  const int past_half = rest > step - rest ? 1 : rest == step - rest ? 0 : -1;
  return steps + (rest != 0 && rounds_away(mode, v < 0, steps & 1, past_half));
}

// The magnitude of v, which has `scale` places, rounded to `places`. Past 38 digits it is only too large.
WF_COLD u128 round_digits(Rounding mode, i128 v, int scale, i64 places) {
  if (places >= scale) return magnitude(v);
  u128 step = 1;
  if (places < scale - MAX_DIGITS) {
    step = u128(HIGHEST<i128>) / 2 * 3;
  } else {
    for (i64 i = places; i < scale; ++i) step *= 10;
  }
  return rounded_steps(mode, v, step) * step;
}

template <class R>
WF_FN Checked<i128> round_decimal(Rounding mode, i128 v, i64 places) {
  return bounded<R::PRECISION>(v < 0, round_digits(mode, v, R::SCALE, places));
}

template <class T>
WF_FN Checked<T> round_integer(Rounding mode, T v, i64 places) {
  return narrow<T>(round_decimal<Shape<MAX_DIGITS, 0>>(mode, v, places).value);
}

// A decimal as a whole number.
template <int SCALE>
WF_FN i128 round_whole(Rounding mode, i128 v) {
  const u128 steps = rounded_steps(mode, v, TEN_TO<SCALE>);
  return i128(v < 0 ? u128(0) - steps : steps);
}

// Scales v by a power of ten, rounds that and scales back, so that 2.5 and 0.25 are both ties.
template <class F>
WF_COLD F round_float(Rounding mode, F v, i64 places) {
  constexpr u64 EXACT_POWER = 22, NO_POWER = 309;
  const u64 count = magnitude(places);
  f64 power = 1;
  for (u64 i = 0; i < count && i < EXACT_POWER; ++i) power *= 10;
  if (count > EXACT_POWER) power = WF_MATH(pow)(10.0, f64(count < NO_POWER ? count : NO_POWER));
  const f64 size = symmetric_abs(f64(v)), scaled = places < 0 ? size / power : size * power;
  if (!is_finite(v) || v == 0 || !(scaled < 0x1p52)) return v;
  const auto back = [&](f64 steps) { return F(steps == 0 ? 0 : places < 0 ? steps * power : steps / power); };
  const f64 steps = WF_MATH(floor)(scaled), rest = scaled - steps;
  // 0.29 * 100 is just under 29, yet 0.29 has two places already.
  if (back(steps) == F(size) || back(steps + 1) == F(size)) return v;
  const bool exact = rest == 0 && steps > 0;
  const F result = back(steps + (!exact && rounds_away(mode, v < 0, u64(steps) & 1, (rest > 0.5) - (rest < 0.5))));
  return v < 0 ? -result : result;
}

}  // namespace wf::fn
