// Casts from text. White space around a value is ignored. TICK is in nanoseconds.
#pragma once
#include "fn_calendar.cuh"

namespace wf::fn {

WF_FN bool is_space(u8 c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

// Reads a text from left to right. A mismatch clears ok, and reading may go on.
struct Reader {
  const u8 *at, *end;
  bool ok;

  WF_FN explicit Reader(Text t) : at(t.data), end(t.data + t.size), ok(true) {
    while (at < end && is_space(*at)) ++at;
    while (at < end && is_space(end[-1])) --end;
  }

  WF_FN bool done() const { return ok && at == end; }
  WF_FN bool at_digit() const { return at < end && *at >= '0' && *at <= '9'; }

  WF_FN bool take(char c) {
    const bool found = at < end && *at == u8(c);
    at += found;
    return found;
  }

  WF_FN void expect(char c) { ok = take(c) && ok; }

  // Takes any sign, and says whether it was a minus.
  WF_FN bool minus() { return !take('+') && take('-'); }

  // Takes from `least` to `most` digits. A value above 2^64 comes out as some other such value.
  WF_FN u128 number(int least, int most) {
    u128 v = 0;
    int count = 0;
    WF_NO_UNROLL
    for (; count < most && at_digit(); ++count, ++at) v = v >> 64 ? v : v * 10 + (*at - '0');
    ok = ok && count >= least;
    return v;
  }

  WF_FN int below(int limit) {
    const int v = int(number(2, 2));
    ok = ok && v < limit;
    return v;
  }

  // Whether the rest is this lower-case word, in any case.
  WF_FN bool is(const char* word) const {
    const u8* p = at;
    while (p < end && *word && (*p >= 'A' && *p <= 'Z' ? *p + ('a' - 'A') : *p) == *word) ++p, ++word;
    return p == end && !*word;
  }
};

template <class T>
WF_FN Checked<T> parsed(const Reader& r, Checked<T> v) {
  return {v.value, r.done() ? v.fault : NO_RESULT};
}

WF_COLD Checked<bool> parse_bool(Text t) {
  const Reader r(t);
  const bool yes = r.is("true") || r.is("t") || r.is("yes") || r.is("y") || r.is("1");
  const bool no = r.is("false") || r.is("f") || r.is("no") || r.is("n") || r.is("0");
  return {yes, yes || no ? 0 : NO_RESULT};
}

template <class T>
WF_COLD Checked<T> parse_integer(Text t) {
  Reader r(t);
  const bool negative = r.minus();
  const i128 v = r.number(1, t.size);
  return parsed(r, narrow<T>(negative ? -v : v));
}

// The digits of a number such as 012.50e3, which is 0.1250 * 10^5.
struct Numeral {
  const u8 *at, *end;  // The digits from the first that is not 0, and perhaps a point among them.
  i64 exponent;

  WF_FN bool empty() const { return at == end; }

  // Takes the next digit. Zeros follow the last.
  WF_FN u32 next() {
    if (at < end && *at == '.') ++at;
    return at < end ? *at++ - '0' : 0;
  }
};

WF_COLD Numeral read_numeral(Reader& r) {
  const u8* first = r.at;
  while (r.at_digit()) ++r.at;
  i64 exponent = r.at - first;
  const bool has_point = r.take('.');
  while (r.at_digit()) ++r.at;
  const u8* end = r.at;
  r.ok = r.ok && end - first > i64(has_point);
  for (; first < end && (*first == '0' || *first == '.'); ++first) exponent -= *first == '0';
  if (r.take('e') || r.take('E')) {
    constexpr u128 FAR = u128(1) << 40;  // More than the digits of any text can make up for.
    const bool negative = r.minus();
    const u128 written = r.number(1, int(r.end - r.at));
    exponent += (negative ? -1 : 1) * i64(written < FAR ? written : FAR);
  }
  return {first, end, exponent};
}

// Halves round away from zero.
template <class T, class R>
WF_COLD Checked<T> parse_decimal(Text t) {
  Reader r(t);
  const bool negative = r.minus();
  Numeral numeral = read_numeral(r);
  const i64 count = numeral.empty() ? 0 : numeral.exponent + R::SCALE;
  u128 digits = count > MAX_DIGITS ? ~u128(0) : 0;
  if (count >= 0 && count <= MAX_DIGITS) {
    for (int i = 0; i < count; ++i) digits = digits * 10 + numeral.next();
    digits += numeral.next() >= 5;
  }
  const Checked<i128> v = parsed(r, bounded<R::PRECISION>(negative, digits));
  return {T(v.value), v.fault};
}

// YYYY-MM-DD, as days. If `loose` it may also be YYYY/MM/DD or YYYYMMDD.
WF_COLD i64 read_date(Reader& r, bool loose = false) {
  const u8* first = r.at;
  const bool negative = r.take('-');
  const i64 year = i64(r.number(4, 12));
  Civil written{year / 10000, int(year / 100 % 100), int(year % 100)};
  if (!loose || negative || r.at - first != 8 || (r.at < r.end && *r.at == '-')) {
    const char mark = loose && r.at < r.end && *r.at == '/' ? '/' : '-';
    r.expect(mark);
    const int month = int(r.number(1, 2));
    r.expect(mark);
    written = {negative ? -year : year, month, int(r.number(1, 2))};
  }
  const i64 days = days_of(written);
  const Civil real = civil_of(days);
  r.ok = r.ok && real.month == written.month && real.day == written.day;
  return days;
}

// HH:MM[:SS[.fraction]], as nanoseconds.
WF_COLD i64 read_time(Reader& r) {
  i64 seconds = 3600 * r.below(24);
  r.expect(':');
  seconds += 60 * r.below(60);
  if (!r.take(':')) return seconds * NANOS_PER_SECOND;
  i64 nanos = (seconds + r.below(60)) * NANOS_PER_SECOND;
  if (r.take('.')) {
    r.ok = r.ok && r.at_digit();
    for (int place = NANOS_PER_SECOND / 10; r.at_digit(); place /= 10) nanos += place * (*r.at++ - '0');
  }
  return nanos;
}

// Nothing, Z, or +HH[[:]MM[:SS]], as nanoseconds ahead of UTC.
WF_COLD i64 read_offset(Reader& r) {
  const bool behind = r.take('-');
  if (!behind && !r.take('+')) {
    r.take('Z');
    return 0;
  }
  i64 minutes = 60 * r.below(24);
  if (r.take(':') || r.at_digit()) minutes += r.below(60);
  const i64 seconds = 60 * minutes + (r.take(':') ? r.below(60) : 0);
  return (behind ? -seconds : seconds) * NANOS_PER_SECOND;
}

template <class T, i64 TICKS_PER_DAY>
WF_FN Checked<T> parse_date(Text t) {
  Reader r(t);
  const i128 days = read_date(r);
  return parsed(r, narrow<T>(days * TICKS_PER_DAY));
}

template <class T, i64 TICK>
WF_FN Checked<T> parse_time(Text t) {
  Reader r(t);
  const i64 nanos = read_time(r);
  return parsed(r, Checked<T>{T(nanos / TICK), 0});
}

template <i64 TICK, bool UTC>
WF_FN Checked<i64> parse_timestamp(Text t) {
  Reader r(t);
  i128 ticks = i128(read_date(r)) * (NANOS_PER_DAY / TICK);
  if (r.take(' ') || r.take('T')) {
    ticks += read_time(r) / TICK;
    if (UTC) ticks -= read_offset(r) / TICK;
  }
  return parsed(r, narrow<i64>(ticks));
}

// As PostgreSQL reads a date or a timestamp: a fraction rounds, and a type ignores the time or offset that it lacks.
template <class T, i64 TICK, bool UTC>
WF_FN Checked<T> parse_loose_timestamp(Text t) {
  Reader r(t);
  i128 ticks = i128(read_date(r, true)) * (NANOS_PER_DAY / TICK);
  if (r.take(' ') || r.take('T')) {
    const i64 nanos = read_time(r);
    r.take(' ');
    if (r.is("utc")) r.at = r.end;
    const i64 offset = read_offset(r);
    const bool half_up = TICK > 1000 || nanos / TICK % 2 == 1;  // Half a microsecond goes to the even one.
    if (TICK < NANOS_PER_DAY) ticks += nanos / TICK + (2 * (nanos % TICK) + half_up > TICK);
    if (UTC) ticks -= offset / TICK;
  }
  return parsed(r, narrow<T>(ticks));
}

WF_COLD Checked<Text> parse_utf8(Text t) {
  for (int i = 0; i < t.size;) {
    const u32 lead = t.data[i++];
    if (lead < 0x80) continue;
    const int more = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
    if (lead < 0xc0 || lead >= 0xf8 || more > t.size - i) return {t, NO_RESULT};
    u32 code = lead & (0x3f >> more);
    for (int j = 0; j < more; ++j, ++i) {
      if (t.data[i] >> 6 != 2) return {t, NO_RESULT};
      code = code << 6 | (t.data[i] & 0x3f);
    }
    const u32 least = more == 1 ? 0x80 : more == 2 ? 0x800 : 0x10000;
    if (code < least || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return {t, NO_RESULT};
  }
  return {t, 0};
}

}  // namespace wf::fn
