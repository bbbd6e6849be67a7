// The results of aggregate functions, from the cells of a finished group. They are safe on a group without values.
#pragma once
#include "fn_decimal.cuh"
#include "group_table.cuh"

namespace wf {

// The total of a SumCell of 64-bit values, which is below 2^127.
WF_FN i128 short_total(CellTotal at) { return i128(u128(at[1]) << 64) + i64(at[0]); }

// The total of a SumCell.
struct ExactTotal {
  bool negative;
  u64 top;  // The bits of the magnitude above digits.
  u128 digits;

  template <int N>
  WF_FN static ExactTotal of(CellTotal at) {
    u64 low = at[0];
    u128 high = (N > 2 ? u128(at[2]) << 64 : 0) + u128(i128(i64(at[1])) - (i64(low) < 0));
    const bool negative = i128(high) < 0;
    if (negative) {
      high = ~high + (low == 0);
      low = 0 - low;
    }
    return {negative, u64(high >> 64), high << 64 | low};
  }

  // The totals of 64-bit values are below 2^127.
  template <class T, bool WRAP>
  WF_FN fn::Checked<T> integer() const {
    return fn::narrow<T, WRAP>(i128(negative ? 0 - digits : digits));
  }
  template <class T>
  WF_FN fn::Checked<T> integer_mean(u64 count) const {
    return ExactTotal{negative, 0, fn::quotient_of(digits, greater<u64>(count, 1))}.integer<T, false>();
  }

  WF_FN fn::Checked<i128> decimal() const {
    return fn::bounded<fn::MAX_DIGITS>(negative, top != 0 ? ~u128(0) : digits);
  }

  // With SHIFT more places than the values.
  template <int SHIFT>
  WF_FN fn::Checked<i128> decimal_mean(u64 count) const {
    count = greater<u64>(count, 1);
    const bool small = top == 0 && digits < u128(fn::TEN_TO<fn::MAX_DIGITS - SHIFT>);
    const u128 mean =
        small ? fn::rounded_quotient(digits * u128(fn::TEN_TO<SHIFT>), count) : wide_mean(top, digits, count, SHIFT);
    return fn::bounded<fn::MAX_DIGITS>(negative, mean);
  }
  WF_COLD static u128 wide_mean(u64 top, u128 digits, u64 count, int shift) {
    fn::WideDecimal total(top), divisor(count);
    fn::shift_bits(total, 128);
    fn::accumulate(total, fn::WideDecimal(digits), 1);
    return fn::rounded_ratio(total, divisor, shift);
  }
};

template <class T, bool WRAP>
WF_FN fn::Checked<T> exact_product(CellTotal at) {
  const u64 flags = at[1], magnitude = at[0] + 1;
  const bool carried = (flags & (ProductCell::CARRIED | ProductCell::HAS_ZERO)) == ProductCell::CARRIED;
  return ExactTotal{(flags & ProductCell::NEGATIVE) != 0, 0, u128(carried) << 64 | magnitude}.integer<T, WRAP>();
}

// One argument of a variance or covariance.
struct Variate {
  CellTotal sum, least, greatest;
  WF_FN f64 low() const { return ExtremeCell<false>::value<f64>(least); }
  WF_FN f64 high() const { return ExtremeCell<true>::value<f64>(greatest); }
  WF_FN bool finite() const { return fn::is_finite(low()) && fn::is_finite(high()); }
  WF_FN bool constant() const { return finite() && low() == high(); }
};

WF_FN TwinFloat twin_at(CellTotal at) { return TwinFloat::sum(bit_cast<f64>(at[0]), bit_cast<f64>(at[1])); }

// The sum of (x - its mean) * (y - its mean) over n rows, given the sum of x * y.
WF_FN fn::Checked<f64> comoment(u64 n, Variate x, Variate y, CellTotal products) {
  if (!x.finite() || !y.finite()) return {fn::not_a_number<f64>(), 0};
  if (x.constant() || y.constant()) return {0, 0};
  const TwinFloat sum_x = twin_at(x.sum), sum_y = twin_at(y.sum), sum_xy = twin_at(products);
  const f64 mean = sum_y.high / f64(n);
  const TwinFloat back = TwinFloat::product(mean, f64(n)), shift = TwinFloat::product(sum_x.high, mean);
  const f64 mean_low = ((sum_y.high - back.high) - back.low + sum_y.low) / f64(n);
  const f64 result = (sum_xy.high - shift.high) + (sum_xy.low - shift.low - (sum_x.high * mean_low + sum_x.low * mean));
  return {result, fn::is_finite(result) ? 0 : fn::TOO_LARGE};
}

template <class T>
WF_FN fn::Checked<T> covariance(fn::Checked<f64> comoment, u64 freedom) {
  return {T(comoment.value / f64(freedom)), comoment.fault};
}

template <class T, bool ROOT>
WF_FN fn::Checked<T> variance(fn::Checked<f64> comoment, u64 freedom) {
  const f64 v = comoment.value < 0 ? 0 : comoment.value / f64(freedom);
  return {T(ROOT ? WF_MATH(sqrt)(v) : v), comoment.fault};
}

template <class T>
WF_FN fn::Checked<T> correlation(fn::Checked<f64> xy, fn::Checked<f64> xx, fn::Checked<f64> yy) {
  const f64 r = xy.value / (WF_MATH(sqrt)(xx.value) * WF_MATH(sqrt)(yy.value));
  return {T(r > 1 ? 1 : r < -1 ? -1 : r), xy.fault | xx.fault | yy.fault};
}

}  // namespace wf
