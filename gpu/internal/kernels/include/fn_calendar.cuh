// The proleptic Gregorian calendar, with a year 0. Days count from 1970-01-01.
#pragma once
#include "fn_number.cuh"

namespace wf::fn {

constexpr i64 NANOS_PER_SECOND = 1000000000, NANOS_PER_DAY = 86400 * NANOS_PER_SECOND;

struct Civil {
  i64 year;
  int month, day;  // From 1.
};

// Years here start in March, which puts the leap day last. The calendar repeats every 400 years.
constexpr i64 DAYS_PER_ERA = 146097, EPOCH_FROM_MARCH_0000 = 719468;

WF_FN int days_before_year(int year_of_era) { return 365 * year_of_era + year_of_era / 4 - year_of_era / 100; }
WF_FN int days_before_month(int from_march) { return (153 * from_march + 2) / 5; }

WF_FN i64 days_of(Civil c) {
  const i64 year = c.year - (c.month <= 2), era = floor_divide(year, 400);
  const int day_of_era = days_before_year(int(year - 400 * era)) + days_before_month((c.month + 9) % 12) + c.day - 1;
  return era * DAYS_PER_ERA + day_of_era - EPOCH_FROM_MARCH_0000;
}

WF_FN Civil civil_of(i64 days) {
  days += EPOCH_FROM_MARCH_0000;
  const i64 era = floor_divide(days, DAYS_PER_ERA);
  const int day_of_era = int(days - era * DAYS_PER_ERA);
  const int year_of_era = (day_of_era - day_of_era / 1460 + day_of_era / 36524 - day_of_era / 146096) / 365;
  const int day_of_year = day_of_era - days_before_year(year_of_era);
  const int from_march = (5 * day_of_year + 2) / 153, month = (from_march + 2) % 12 + 1;
  return {400 * era + year_of_era + (month <= 2), month, day_of_year - days_before_month(from_march) + 1};
}

}  // namespace wf::fn
