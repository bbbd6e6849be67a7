// Exact decimal arithmetic. A, B and R are the Shapes of the arguments and the result.
//
// Each function has three tiers. Where the types prove that 64 or 128 bits suffice, there is no check
// at all. Otherwise a row whose values are small enough takes the 128-bit path, and the rest go
// through Natural. Halves round away from zero. The arithmetic is unsigned, so that the junk under a
// null cannot cause undefined behaviour.
#pragma once
#include "fn_arithmetic.cuh"
#include "fn_natural.cuh"

namespace wf::fn {

// v, known to have at most DIGITS digits, in the cheapest type.
template <int DIGITS>
WF_FN Signed<DIGITS> compact(i128 v) {
  return Signed<DIGITS>(v);
}

// v * 10^SHIFT, known to have at most DIGITS digits, in two's complement.
template <int DIGITS, int SHIFT>
WF_FN Unsigned<DIGITS> shifted(i128 v) {
  return Unsigned<DIGITS>(v) * Unsigned<DIGITS>(TEN_TO<(SHIFT < MAX_DIGITS ? SHIFT : MAX_DIGITS)>);
}

// Whether v, of type S, has at most DIGITS digits.
template <class S, int DIGITS>
WF_FN bool has_digits(i128 v) {
  if constexpr (S::PRECISION <= DIGITS) {
    return true;
  } else {
    return magnitude(v) < u128(TEN_TO<(DIGITS > 0 ? DIGITS : 0)>);
  }
}

WF_COLD u128 divide_128(u128 n, u128 divisor) { return n / divisor; }

WF_FN u128 quotient_of(u128 n, u128 divisor) {
  return (n | divisor) >> 64 ? divide_128(n, divisor) : u64(n) / u64(divisor);
}

// Both are at most 2^127.
WF_FN u128 rounded_quotient(u128 n, u128 divisor) { return quotient_of(n + divisor / 2, divisor); }

// n without its last COUNT digits.
template <int COUNT>
WF_FN u128 drop_digits(u128 n) {
  if constexpr (COUNT > MAX_DIGITS) {
    return 0;
  } else if constexpr (COUNT > 0) {
    return rounded_quotient(n, TEN_TO<COUNT>);
  } else {
    return n;
  }
}

// v, which has SCALE places, as an R that has no more.
template <int SCALE, class R>
WF_FN Checked<i128> rounded(i128 v) {
  return bounded<R::PRECISION>(v < 0, drop_digits<SCALE - R::SCALE>(magnitude(v)));
}

struct SignedDigits {
  bool negative;
  u128 digits;
};

WF_COLD SignedDigits wide_sum(i128 a, int shift_a, i128 b, int shift_b, int drop) {
  WideDecimal x(magnitude(a)), y(magnitude(b)), one(1);
  shift_digits(x, shift_a);
  shift_digits(y, shift_b);
  const bool first = compare(x, y) >= 0;
  WideDecimal& larger = first ? x : y;
  accumulate(larger, first ? y : x, (a < 0) == (b < 0) ? 1 : -1);
  return {(first ? a : b) < 0, rounded_ratio(larger, one, -drop)};
}

template <class A, class B>
struct Alignment {
  static constexpr int SCALE = A::SCALE > B::SCALE ? A::SCALE : B::SCALE;
  static constexpr int SHIFT_A = SCALE - A::SCALE, SHIFT_B = SCALE - B::SCALE;
  static constexpr int DIGITS =
      A::PRECISION + SHIFT_A > B::PRECISION + SHIFT_B ? A::PRECISION + SHIFT_A : B::PRECISION + SHIFT_B;
};

template <class A, class B, class R>
WF_FN Checked<i128> decimal_add(i128 a, i128 b) {
  using L = Alignment<A, B>;
  constexpr int DIGITS = L::DIGITS + 1;
  const i128 sum = Signed<DIGITS>(shifted<DIGITS, L::SHIFT_A>(a) + shifted<DIGITS, L::SHIFT_B>(b));
  if constexpr (DIGITS <= MAX_DIGITS) {
    return {sum, 0};
  } else {
    if (has_digits<A, MAX_DIGITS - 1 - L::SHIFT_A>(a) && has_digits<B, MAX_DIGITS - 1 - L::SHIFT_B>(b)) {
      return rounded<L::SCALE, R>(sum);
    }
    const SignedDigits wide = wide_sum(a, L::SHIFT_A, b, L::SHIFT_B, L::SCALE - R::SCALE);
    return bounded<R::PRECISION>(wide.negative, wide.digits);
  }
}

template <class A, class B, class R>
WF_FN Checked<i128> decimal_subtract(i128 a, i128 b) {
  return decimal_add<A, B, R>(a, symmetric_negate(b));
}

WF_COLD u128 wide_product(u128 a, u128 b, int drop) {
  WideDecimal product(0), one(1);
  WF_NO_UNROLL
  for (int shift = 96; shift >= 0; shift -= 32) {
    WideDecimal part(a);
    multiply_add(part, u32(b >> shift), 0);
    shift_bits(product, 32);
    accumulate(product, part, 1);
  }
  return rounded_ratio(product, one, -drop);
}

template <class A, class B, class R>
WF_FN Checked<i128> decimal_multiply(i128 a, i128 b) {
  constexpr int DIGITS = A::PRECISION + B::PRECISION, DROP = A::SCALE + B::SCALE - R::SCALE;
  a = compact<A::PRECISION>(a);
  b = compact<B::PRECISION>(b);
  if constexpr (DIGITS < MAX_DIGITS) {
    return {Signed<DIGITS>(Unsigned<DIGITS>(a) * Unsigned<DIGITS>(b)), 0};
  } else {
    const u128 x = magnitude(a), y = magnitude(b);
    const u128 digits = (x | y) >> 63 ? wide_product(x, y, DROP) : drop_digits<DROP>(u128(u64(x)) * u64(y));
    return bounded<R::PRECISION>((a < 0) != (b < 0), digits);
  }
}

WF_COLD u128 wide_quotient(u128 a, u128 b, int power) {
  WideDecimal n(a), divisor(b);
  return rounded_ratio(n, divisor, power);
}

template <class A, class B, class R>
WF_FN Checked<i128> decimal_divide(i128 a, i128 b) {
  constexpr int POWER = R::SCALE - A::SCALE + B::SCALE;
  constexpr int SHIFT_A = POWER > 0 ? POWER : 0, SHIFT_B = SHIFT_A - POWER;
  const u128 x = magnitude(a), y = magnitude(b);
  const u128 divisor = shifted<MAX_DIGITS, SHIFT_B>(y);
  const bool small = has_digits<A, MAX_DIGITS - SHIFT_A>(a) && has_digits<B, MAX_DIGITS - SHIFT_B>(b);
  if (small ? divisor == 0 : y == 0) return {0, ZERO_DIVISOR};
  const u128 digits = small ? rounded_quotient(shifted<MAX_DIGITS, SHIFT_A>(x), divisor) : wide_quotient(x, y, POWER);
  return bounded<R::PRECISION>((a < 0) != (b < 0), digits);
}

// The remainder, or if `complement` and it is not zero, the divisor less that. Saturates.
WF_COLD u128 wide_remainder(u128 a, int shift_a, u128 b, int shift_b, bool complement, int drop) {
  WideDecimal n(a), divisor(b), one(1);
  shift_digits(n, shift_a);
  shift_digits(divisor, shift_b);
  long_divide(n, divisor);
  complement = complement && n.size != 0;
  if (complement) accumulate(divisor, n, -1);
  return rounded_ratio(complement ? divisor : n, one, -drop);
}

template <class A, class B, class R, bool FLOOR>
WF_FN Checked<i128> decimal_modulus(i128 a, i128 b) {
  using L = Alignment<A, B>;
  constexpr int DROP = L::SCALE - R::SCALE;
  const u128 x = shifted<MAX_DIGITS, L::SHIFT_A>(magnitude(a)), y = shifted<MAX_DIGITS, L::SHIFT_B>(magnitude(b));
  const bool small = has_digits<A, MAX_DIGITS - L::SHIFT_A>(a) && has_digits<B, MAX_DIGITS - L::SHIFT_B>(b);
  if (small ? y == 0 : b == 0) return {0, ZERO_DIVISOR};
  const bool complement = FLOOR && (a < 0) != (b < 0);
  u128 digits;
  if (small) {
    const u128 rest = x - quotient_of(x, y) * y;
    digits = drop_digits<DROP>(complement && rest != 0 ? y - rest : rest);
  } else {
    digits = wide_remainder(magnitude(a), L::SHIFT_A, magnitude(b), L::SHIFT_B, complement, DROP);
  }
  return bounded<R::PRECISION>((a < 0) != complement, digits);
}

// The cast from the decimal or integer A to the decimal R, which is stored as a T.
template <class T, class A, class R>
WF_FN Checked<T> rescale(i128 v) {
  constexpr int SHIFT = R::SCALE - A::SCALE;
  if constexpr (SHIFT >= 0) {
    const bool fits = has_digits<A, R::PRECISION - SHIFT>(v);
    return {T(Signed<R::PRECISION>(shifted<R::PRECISION, SHIFT>(v))), fits ? 0 : TOO_LARGE};
  } else {
    const Checked<i128> result = rounded<A::SCALE, R>(compact<A::PRECISION>(v));
    return {T(result.value), result.fault};
  }
}

template <class T, class A>
WF_FN Checked<T> decimal_to_integer(i128 v) {
  return narrow<T>(rescale<i128, A, Shape<MAX_DIGITS, 0>>(v).value);
}

}  // namespace wf::fn
