// Times on a wall clock: time zones, the parts of a time, months and rounding. TICK is in nanoseconds.
#pragma once
#include "fn_calendar.cuh"
#include "fn_text.cuh"

namespace wf::fn {

// A reading of a clock. A time of day falls on day 0.
struct Moment {
  i64 days, nanos;  // nanos is less than a day.
  int offset = 0;   // The seconds by which the clock is ahead of UTC.
  bool saving = false;

  WF_FN i128 total() const { return i128(days) * NANOS_PER_DAY + nanos; }

  WF_FN Moment plus(i64 seconds) const {
    const i64 sum = nanos + seconds * NANOS_PER_SECOND, carry = floor_divide(sum, NANOS_PER_DAY);
    return {days + carry, sum - carry * NANOS_PER_DAY, offset, saving};
  }
};

template <i64 TICK>
WF_FN Moment moment_of(i64 ticks) {
  constexpr i64 PER_DAY = NANOS_PER_DAY / TICK;
  const i64 days = floor_divide(ticks, PER_DAY);
  return {days, i64(u64(ticks) - u64(days) * PER_DAY) * TICK};
}

// Rounds toward the past.
template <class T, i64 TICK, bool WRAP = false>
WF_FN Checked<T> ticks_of(Moment m) {
  return narrow<T, WRAP>(i128(m.days) * (NANOS_PER_DAY / TICK) + m.nanos / TICK);
}

// The rules of a time zone, as package zone describes them.
struct Zone {
  struct Period {
    i64 start;  // Seconds of UTC.
    i32 offset, saving;
  };
  Text table;

  // The last period that starts at or before m, by UTC or by the period's own clock.
  static WF_COLD Period period_of(Text table, Moment m, bool own_clock) {
    constexpr i64 CYCLE_START = 47482, LONG_AGO = -1000000;  // The days of 2100-01-01, and of a year without rules.
    const i64 days =
        m.days > CYCLE_START ? CYCLE_START + (m.days - CYCLE_START) % DAYS_PER_ERA : greater(m.days, LONG_AGO);
    const i64 seconds = days * 86400 + m.nanos / NANOS_PER_SECOND;
    const Period* first = words_of<Period>(table);
    for (int count = table.size / int(sizeof(Period)); count > 1;) {
      const int half = count / 2;
      if (first[half].start + (own_clock ? first[half].offset : 0) <= seconds) first += half;
      count -= half;
    }
    return *first;
  }

  WF_FN Moment wall(Moment utc) const {
    const Period p = period_of(table, utc, false);
    return Moment{utc.days, utc.nanos, p.offset, p.saving != 0}.plus(p.offset);
  }

  // A reading that occurs twice is the later. One that the clock skips counts by the offset before the gap.
  WF_FN Moment utc(Moment m) const { return m.plus(-period_of(table, m, true).offset); }

  // The same, but a reading that occurs twice keeps the offset that it has.
  WF_FN Moment utc_nearby(Moment m) const {
    const Moment same = m.plus(-m.offset);
    return period_of(table, same, false).offset == m.offset ? same : utc(m);
  }
};

// Stands for a Zone whose clock is UTC's.
struct NoZone {
  WF_FN Moment wall(Moment m) const { return m; }
  WF_FN Moment utc(Moment m) const { return m; }
  WF_FN Moment utc_nearby(Moment m) const { return m; }
};

WF_FN bool is_leap(i64 year) { return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0); }

WF_FN int days_in_month(i64 year, int month) {
  return month == 2 ? 28 + is_leap(year) : 30 + ((month + month / 8) & 1);
}

// A day that the new month lacks becomes its last.
WF_FN Moment add_months(Moment m, i64 months) {
  const Civil c = civil_of(m.days);
  const i64 total = 12 * c.year + c.month - 1 + months, year = floor_divide(total, 12);
  const int month = int(total - 12 * year) + 1;
  m.days = days_of({year, month, lesser(c.day, days_in_month(year, month))});
  return m;
}

constexpr int SUNDAY = 0, MONDAY = 1;

// Each of these counts from 0.
WF_FN int day_of_week(i64 days, int first) { return int((days % 7 + 11 - first) % 7); }
WF_FN int day_of_year(i64 days) { return int(days - days_of({civil_of(days).year, 1, 1})); }

// A week belongs to the year that has its first day, or for a lag of 3 most of its days.
WF_FN i64 week_pivot(i64 days, int first, int lag) { return days - day_of_week(days, first) + lag; }

// Year 1 begins the first century, and year 0 ends the one before.
WF_FN i64 ordinal_of_years(i64 year, i64 length) { return year > 0 ? (year - 1) / length + 1 : year / length - 1; }

// The start of the run of so many months, or of so many nanoseconds of a day, or of the week, that has m.
WF_FN Moment start_of_months(Moment m, int months) {
  const Civil c = civil_of(m.days);
  return {days_of({c.year, (c.month - 1) / months * months + 1, 1}), 0, m.offset};
}
WF_FN Moment start_of_nanos(Moment m, i64 nanos) { return {m.days, m.nanos - m.nanos % nanos, m.offset}; }
WF_FN Moment start_of_week(Moment m, int first) { return {week_pivot(m.days, first, 0), 0, m.offset}; }

enum class TimeRounding { FLOOR, CEIL, ROUND_TIE_DOWN, ROUND_TIE_UP };

// m at a whole number of steps from the origin. A step is `multiple` months if unit is 0, and else units of
// nanoseconds. The host keeps a step within 2^31 months or units.
WF_COLD Moment round_time(TimeRounding mode, Moment m, Moment origin, i64 unit, i64 multiple) {
  const i128 now = m.total();
  i128 low, high;
  if (unit == 0) {
    const Civil a = civil_of(origin.days), b = civil_of(m.days);
    i64 months = floor_divide(12 * (b.year - a.year) + b.month - a.month, multiple) * multiple;
    if (add_months(origin, months).total() > now) months -= multiple;
    low = add_months(origin, months).total(), high = add_months(origin, months + multiple).total();
  } else {
    const i128 step = i128(unit) * multiple, rest = (now - origin.total()) % step;
    low = now - (rest < 0 ? rest + step : rest), high = low + step;
  }
  const bool nearer_high = high - now < now - low || (high - now == now - low && mode == TimeRounding::ROUND_TIE_UP);
  const i128 result = now == low || mode == TimeRounding::FLOOR   ? low
                      : mode == TimeRounding::CEIL || nearer_high ? high
                                                                  : low;
  const i64 days = i64(result / NANOS_PER_DAY);
  return Moment{days, i64(result - i128(days) * NANOS_PER_DAY), m.offset}.plus(0);
}

}  // namespace wf::fn
