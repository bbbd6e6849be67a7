// Times as text in a time zone, or by a format. The host has checked a format: a known letter follows each %.
#pragma once
#include "fn_built.cuh"
#include "fn_format.cuh"
#include "fn_parse.cuh"
#include "fn_time.cuh"

namespace wf::fn {

// +HH, then the minutes and the seconds as far as they are needed. The compact form is always +HHMM.
WF_FN void write_offset(Writer& w, int offset, bool compact) {
  const u64 size = magnitude(offset);
  w.put(offset < 0 ? '-' : '+');
  w.number(size / 3600, 2);
  if (!compact && size % 3600 != 0) w.put(':');
  if (compact || size % 3600 != 0) w.number(size / 60 % 60, 2);
  if (!compact && size % 60 != 0) w.put(':'), w.number(size % 60, 2);
}

WF_COLD Text format_zoned(Moment m, u8* out) {
  Writer w{out, 0};
  write_date(w, m.days);
  w.put(' ');
  write_time(w, m.nanos);
  write_offset(w, m.offset, false);
  return w.text();
}

// A text without an offset is a reading of the zone's clock.
template <i64 TICK>
WF_COLD Checked<i64> parse_zoned(Zone zone, Text t) {
  const Checked<i64> wall = parse_timestamp<TICK, false>(t);
  return wall.fault ? parse_timestamp<TICK, true>(t) : ticks_of<i64, TICK>(zone.utc(moment_of<TICK>(wall.value)));
}

// Names 0 to 11 are the months, and the rest the days from Sunday. Each ends in a space.
WF_FN const char* name_of(int index) {
  const char* name =
      "January February March April May June July August September October November December "
      "Sunday Monday Tuesday Wednesday Thursday Friday Saturday ";
  for (; index > 0; ++name) index -= *name == ' ';
  return name;
}

WF_FN int name_size(const char* name, bool whole) {
  int size = 3;
  while (whole && name[size] != ' ') ++size;
  return size;
}

WF_COLD void write_field(Writer& w, Moment m, u8 letter) {
  const Civil c = civil_of(m.days);
  const int seconds = int(m.nanos / NANOS_PER_SECOND), hour = seconds / 3600;
  const auto name = [&](int index, bool whole) {
    for (int i = 0; i < name_size(name_of(index), whole); ++i) w.put(name_of(index)[i]);
  };
  const auto week = [&](int first) { return (day_of_year(m.days) + 7 - day_of_week(m.days, first)) / 7; };
  i64 value = 0;
  int width = 2;
  switch (letter) {
    case 'Y':
      value = c.year, width = 4;
      break;
    case 'G':
      value = civil_of(week_pivot(m.days, MONDAY, 3)).year, width = 4;
      break;
    case 'y':
      value = c.year - 100 * floor_divide(c.year, 100);
      break;
    case 'm':
      value = c.month;
      break;
    case 'd':
      value = c.day;
      break;
    case 'j':
      value = day_of_year(m.days) + 1, width = 3;
      break;
    case 'H':
      value = hour;
      break;
    case 'I':
      value = (hour + 11) % 12 + 1;
      break;
    case 'M':
      value = seconds / 60 % 60;
      break;
    case 'S':
      value = seconds % 60;
      break;
    case 'f':
      value = m.nanos % NANOS_PER_SECOND / 1000, width = 6;
      break;
    case 'u':
      value = day_of_week(m.days, MONDAY) + 1, width = 1;
      break;
    case 'w':
      value = day_of_week(m.days, SUNDAY), width = 1;
      break;
    case 'U':
      value = week(SUNDAY);
      break;
    case 'W':
      value = week(MONDAY);
      break;
    case 'V':
      value = day_of_year(week_pivot(m.days, MONDAY, 3)) / 7 + 1;
      break;
    case 'b':
    case 'B':
      return name(c.month - 1, letter == 'B');
    case 'a':
    case 'A':
      return name(12 + day_of_week(m.days, SUNDAY), letter == 'A');
    case 'p':
      return w.put(hour < 12 ? "AM" : "PM");
    case 'z':
      return write_offset(w, m.offset, true);
    default:
      return w.put('%');
  }
  if (value < 0) w.put('-');
  w.number(magnitude(value), width);
}

WF_COLD Checked<Opaque> strftime(Output& out, Moment m, Text format) {
  for (int i = 0; i < format.size; ++i) {
    if (format.data[i] != '%') {
      out.byte(format.data[i]);
      continue;
    }
    u8 field[24];
    Writer w{field, 0};
    write_field(w, m, format.data[++i]);
    out.text(w.text());
  }
  return out.done();
}

// Which of `count` names comes next, whole or as three letters, in any case.
WF_COLD int read_name(Reader& r, int first, int count) {
  for (int i = 0; i < count; ++i) {
    const char* name = name_of(first + i);
    int size = 0;
    while (name[size] != ' ' && size < r.end - r.at && (r.at[size] | 32) == (name[size] | 32)) ++size;
    if (size < 3) continue;
    r.at += name[size] == ' ' ? size : 3;
    return i;
  }
  r.ok = false;
  return 0;
}

// What a format leaves out is that of 1900-01-01 00:00. The result has the offset that %z read.
WF_COLD Checked<Moment> strptime(Text t, Text format) {
  Reader r(t);
  Civil c{1900, 1, 1};
  i64 nanos = 0, offset = 0;
  int hour = 0, minute = 0, second = 0, ordinal = 0, afternoon = 0;
  bool twelve_hours = false;
  const auto number = [&](int digits, int least, int most) {
    const int v = int(r.number(1, digits));
    r.ok = r.ok && least <= v && v <= most;
    return r.ok ? v : least;
  };
  for (int i = 0; i < format.size; ++i) {
    const u8 b = format.data[i];
    switch (b == '%' ? format.data[++i] : is_space(b) ? ' ' : '%') {
      case 'Y':
        c.year = number(4, 0, 9999);
        break;
      case 'y':
        c.year = 1969 + (number(2, 0, 99) + 31) % 100;
        break;
      case 'm':
        c.month = number(2, 1, 12);
        break;
      case 'd':
        c.day = number(2, 1, 31);
        break;
      case 'j':
        ordinal = number(3, 1, 366);
        break;
      case 'H':
        hour = number(2, 0, 23), twelve_hours = false;
        break;
      case 'I':
        hour = number(2, 1, 12) % 12, twelve_hours = true;
        break;
      case 'M':
        minute = number(2, 0, 59);
        break;
      case 'S':
        second = number(2, 0, 59);
        break;
      case 'b':
      case 'B':
        c.month = read_name(r, 0, 12) + 1;
        break;
      case 'a':
      case 'A':
        read_name(r, 12, 7);
        break;
      case 'f':
        r.ok = r.ok && r.at_digit(), nanos = 0;
        for (int place = NANOS_PER_SECOND / 10; r.at_digit(); place /= 10) nanos += place * (*r.at++ - '0');
        break;
      case 'p':
        afternoon = r.take('P') || r.take('p');
        r.ok = (afternoon || r.take('A') || r.take('a')) && (r.take('M') || r.take('m')) && r.ok;
        break;
      case 'z': {
        const u8* from = r.at;
        offset = read_offset(r), r.ok = r.ok && r.at > from;
        break;
      }
      case ' ':
        while (r.at < r.end && is_space(*r.at)) ++r.at;
        break;
      default:
        r.expect(char(b));
    }
  }
  const bool real = r.done() && c.day <= days_in_month(c.year, c.month) && ordinal <= 365 + is_leap(c.year);
  nanos += ((hour + 12 * (twelve_hours && afternoon)) * 3600 + minute * 60 + second) * NANOS_PER_SECOND;
  const i64 days = ordinal > 0 ? days_of({c.year, 1, 1}) + ordinal - 1 : days_of(c);
  return {{days, nanos, int(offset / NANOS_PER_SECOND)}, real ? 0 : NO_RESULT};
}

}  // namespace wf::fn
