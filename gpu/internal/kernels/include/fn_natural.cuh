// Natural numbers of many words, for the rare rows whose exact result needs more than 128 bits.
// They live in a thread's local memory, so only WF_COLD functions should use them.
#pragma once
#include "fn_number.cuh"

namespace wf::fn {

// The caller sees to it that every value fits WORDS words.
template <int WORDS>
struct Natural {
  u32 words[WORDS];
  int size;  // words[size - 1] is not 0.

  WF_FN explicit Natural(u128 v) : size(0) {
    WF_NO_UNROLL
    for (; v != 0; v >>= 32) words[size++] = u32(v);
  }

  WF_FN u32 word(int i) const { return i >= 0 && i < size ? words[i] : 0; }
  WF_FN int bits() const { return size == 0 ? 0 : 32 * size - count_leading_zeros(words[size - 1]); }

  WF_FN void trim() {
    WF_NO_UNROLL
    while (size > 0 && words[size - 1] == 0) --size;
  }
};

// n = n * factor + carry.
template <int W>
WF_COLD void multiply_add(Natural<W>& n, u32 factor, u32 carry) {
  WF_NO_UNROLL
  for (int i = 0; i < n.size; ++i) {
    const u64 product = u64(n.words[i]) * factor + carry;
    n.words[i] = u32(product);
    carry = u32(product >> 32);
  }
  if (carry != 0) n.words[n.size++] = carry;
  n.trim();
}

// n *= 10^power, if power is positive.
template <int W>
WF_COLD void shift_digits(Natural<W>& n, int power) {
  WF_NO_UNROLL
  for (; power >= 9; power -= 9) multiply_add(n, 1000000000, 0);
  WF_NO_UNROLL
  for (; power > 0; --power) multiply_add(n, 10, 0);
}

// n *= 2^power, if power is positive.
template <int W>
WF_COLD void shift_bits(Natural<W>& n, int power) {
  if (power <= 0 || n.size == 0) return;
  const int size = (n.bits() + power + 31) / 32, whole = power / 32;
  WF_NO_UNROLL
  for (int i = size - 1; i >= 0; --i) {
    n.words[i] = funnel_left(n.word(i - whole - 1), n.word(i - whole), power % 32);
  }
  n.size = size;
}

// Negative, zero or positive as a is below, equal to or above b.
template <int W>
WF_COLD int compare(const Natural<W>& a, const Natural<W>& b) {
  if (a.size != b.size) return a.size - b.size;
  WF_NO_UNROLL
  for (int i = a.size - 1; i >= 0; --i) {
    if (a.words[i] != b.words[i]) return a.words[i] < b.words[i] ? -1 : 1;
  }
  return 0;
}

// a += sign * b, where sign is 1 or -1 and the result is not negative.
template <int W>
WF_COLD void accumulate(Natural<W>& a, const Natural<W>& b, int sign) {
  const int size = a.size > b.size ? a.size : b.size;
  i64 carry = 0;
  WF_NO_UNROLL
  for (int i = 0; i < size; ++i) {
    carry += a.word(i) + sign * i64(b.word(i));
    a.words[i] = u32(carry);
    carry >>= 32;
  }
  a.size = size;
  if (carry != 0) a.words[a.size++] = u32(carry);
  a.trim();
}

// Leaves the remainder in n and returns the quotient, or all ones if that is 2^127 or more.
template <int W>
WF_COLD u128 long_divide(Natural<W>& n, const Natural<W>& divisor) {
  const int top = n.bits() - divisor.bits();
  Natural<W> step = divisor;
  shift_bits(step, top);
  u128 quotient = 0;
  WF_NO_UNROLL
  for (int bit = top; bit >= 0; --bit) {
    if (compare(n, step) >= 0) {
      accumulate(n, step, -1);
      quotient |= bit < 127 ? u128(1) << bit : ~u128(0);
    }
    WF_NO_UNROLL
    for (int i = 0; i < step.size; ++i) step.words[i] = funnel_right(step.words[i], step.word(i + 1), 1);
    step.trim();
  }
  return quotient;
}

// n * 10^power / divisor, with halves rounded up, or at least 2^127. Both are used up.
template <int W>
WF_COLD u128 rounded_ratio(Natural<W>& n, Natural<W>& divisor, int power) {
  shift_digits(n, power);
  shift_digits(divisor, -power);
  const u128 quotient = long_divide(n, divisor);
  shift_bits(n, 1);
  return quotient + (quotient != ~u128(0) && compare(n, divisor) >= 0);
}

// The float nearest to n * 10^power. n is used up.
template <class F, int W>
WF_COLD F nearest_float(bool negative, Natural<W>& n, int power) {
  Natural<W> divisor(1);
  shift_digits(n, power);
  shift_digits(divisor, -power);
  const int shift = 63 - (n.bits() - divisor.bits());  // For a quotient of 63 or 64 bits.
  shift_bits(n, shift);
  shift_bits(divisor, -shift);
  const u64 mantissa = u64(long_divide(n, divisor));
  return pack<F>(negative, {mantissa, -shift}, n.size != 0);
}

// Holds 128 bits times 10^76.
using WideDecimal = Natural<12>;

}  // namespace wf::fn
