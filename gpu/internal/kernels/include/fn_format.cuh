// Casts to text. Each writes at most 48 bytes to `out`, whatever the value. TICK is in nanoseconds.
#pragma once
#include "fn_calendar.cuh"

namespace wf::fn {

struct Writer {
  u8* data;
  int size;

  WF_FN void put(char c) { data[size++] = u8(c); }

  WF_FN void put(const char* word) {
    while (*word) put(*word++);
  }

  // Pads v with zeros to at least `width` digits.
  WF_FN void number(u64 v, int width) {
    int count = 1;
    for (u64 rest = v / 10; rest != 0; rest /= 10) ++count;
    if (count < width) count = width;
    WF_NO_UNROLL
    for (int i = count - 1; i >= 0; --i, v /= 10) data[size + i] = u8('0' + v % 10);
    size += count;
  }

  // Puts a point before the last `places` digits.
  WF_FN void point(int places) {
    WF_NO_UNROLL
    for (int i = 0; i < places; ++i) data[size - i] = data[size - i - 1];
    data[size++ - places] = '.';
  }

  WF_FN Text text() const { return {data, size, true}; }
};

WF_FN Text format_bool(bool v, u8* out) {
  Writer w{out, 0};
  w.put(v ? "true" : "false");
  return w.text();
}

WF_COLD Text format_digits(i128 v, int scale, u8* out) {
  constexpr int LOW_DIGITS = 19;
  Writer w{out, 0};
  if (v < 0) w.put('-');
  const u128 digits = magnitude(v);
  int width = scale + 1;
  u64 low = u64(digits);
  if (digits >> 64) {
    const u64 high = u64(digits / u128(TEN_TO<LOW_DIGITS>));
    w.number(high, width - LOW_DIGITS);
    low -= high * u64(TEN_TO<LOW_DIGITS>);
    width = LOW_DIGITS;
  }
  w.number(low, width);
  if (scale > 0) w.point(scale);
  // The bound on the size matters only for the junk under a null.
  for (int i = scale; i < 0 && v != 0 && w.size <= MAX_DIGITS; ++i) w.put('0');
  return w.text();
}

template <class T>
WF_FN Text format_integer(T v, u8* out) {
  return format_digits(v, 0, out);
}

template <class T, class S>
WF_FN Text format_decimal(T v, u8* out) {
  return format_digits(v, S::SCALE, out);
}

WF_COLD void write_date(Writer& w, i64 days) {
  const Civil c = civil_of(days);
  if (c.year < 0) w.put('-');
  w.number(magnitude(c.year), 4);
  w.put('-');
  w.number(c.month, 2);
  w.put('-');
  w.number(c.day, 2);
}

WF_COLD void write_time(Writer& w, u64 nanos) {
  const u64 seconds = nanos / NANOS_PER_SECOND, fraction = nanos % NANOS_PER_SECOND;
  w.number(seconds / 3600, 2);
  w.put(':');
  w.number(seconds / 60 % 60, 2);
  w.put(':');
  w.number(seconds % 60, 2);
  if (fraction == 0) return;
  w.put('.');
  w.number(fraction, 9);
  while (w.data[w.size - 1] == '0') --w.size;
}

template <class T, i64 TICKS_PER_DAY>
WF_FN Text format_date(T v, u8* out) {
  Writer w{out, 0};
  write_date(w, floor_divide(v, TICKS_PER_DAY));
  return w.text();
}

template <class T, i64 TICK>
WF_FN Text format_time(T v, u8* out) {
  Writer w{out, 0};
  write_time(w, u64(v) * TICK);
  return w.text();
}

template <i64 TICK, bool UTC>
WF_FN Text format_timestamp(i64 v, u8* out) {
  constexpr i64 TICKS_PER_DAY = NANOS_PER_DAY / TICK;
  Writer w{out, 0};
  const i64 days = floor_divide(v, TICKS_PER_DAY);
  write_date(w, days);
  w.put(' ');
  write_time(w, (u64(v) - u64(days) * TICKS_PER_DAY) * TICK);
  if (UTC) w.put("+00");
  return w.text();
}

}  // namespace wf::fn
