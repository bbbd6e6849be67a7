package pipeline_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// monthsLater keeps within the month, unlike AddDate.
func monthsLater(t time.Time, months int64) time.Time {
	first := t.AddDate(0, 0, 1-t.Day()).AddDate(0, int(months), 0)
	return first.AddDate(0, 0, min(t.Day(), first.AddDate(0, 1, -1).Day())-1)
}

func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.Add(time.Duration(offset) * time.Second).UTC()
}

func TestCalendar(t *testing.T) {
	const secondsPerDay = 86400
	b := newBench(t, 2000)
	dates, others := b.integers("date", -800_000, 3_000_000), b.integers("date", 0, 20_000)
	stamps, months := b.integers("timestamp[us]", -2e15, 8e15), b.integers("months", -3000, 3000)
	date := func(i int) time.Time { return time.Unix(dates.at[i]*secondsPerDay, 0).UTC() }
	stamp := func(i int) time.Time { return time.UnixMicro(stamps.at[i]).UTC() }
	part := func(name string, of expr.Expr) expr.Expr { return b.call("date_part", b.string(name), of) }
	const layout, format = "2006-01-02 Mon January 03:04:05.000000 PM 002", "%F %a %B %I:%M:%S.%f %p %j"
	printed := b.call("strftime", stamps.Expr, b.string(format))
	b.expect(
		claim{b.call("extract component=YEAR", dates.Expr), func(i int) any { return date(i).Year() }},
		claim{b.call("extract component=QUARTER indexing=ZERO", dates.Expr), func(i int) any { return int(date(i).Month()-1) / 3 }},
		claim{b.call("extract component=US_WEEK", dates.Expr), func(i int) any { return (date(i).AddDate(0, 0, 3-int(date(i).Weekday())).YearDay() + 6) / 7 }},
		claim{b.call("extract_boolean component=IS_LEAP_YEAR", dates.Expr), func(i int) any {
			return time.Date(date(i).Year(), 2, 29, 0, 0, 0, 0, time.UTC).Day() == 29
		}},
		claim{b.call("day", dates.Expr), func(i int) any { return date(i).Day() }},
		claim{part("doy", dates.Expr), func(i int) any { return date(i).YearDay() }},
		claim{part("dow", dates.Expr), func(i int) any { return int(date(i).Weekday()) }},
		claim{part("isoyear", dates.Expr), func(i int) any { year, _ := date(i).ISOWeek(); return year }},
		claim{part("week", dates.Expr), func(i int) any { _, week := date(i).ISOWeek(); return week }},
		claim{part("minutes", stamps.Expr), func(i int) any { return stamp(i).Minute() }},
		claim{part("epoch", stamps.Expr), func(i int) any { return float64(stamps.at[i]) / 1e6 }},
		claim{b.call("subtract", dates.Expr, others.Expr), func(i int) any { return dates.at[i] - others.at[i] }},
		claim{b.call("add", dates.Expr, expr.Int32(3)), func(i int) any { return dates.at[i] + 3 }},
		claim{b.call("multiply", months.Expr, expr.Int32(3)), func(i int) any { return 3 * months.at[i] }},
		claim{b.call("add", dates.Expr, months.Expr), func(i int) any { return monthsLater(date(i), months.at[i]).Unix() / secondsPerDay }},
		claim{b.call("subtract", stamps.Expr, months.Expr), func(i int) any { return monthsLater(stamp(i), -months.at[i]).UnixMicro() }},
		// Go counts from a Monday.
		claim{b.call("date_trunc", b.string("week"), stamps.Expr), func(i int) any { return stamp(i).Truncate(7 * 24 * time.Hour).UnixMicro() }},
		claim{b.call("round_calendar rounding=ROUND_TIE_UP unit=MINUTE origin=HOUR", stamps.Expr, expr.Int64(15)), func(i int) any {
			return stamp(i).Round(15 * time.Minute).UnixMicro()
		}},
		claim{b.call("round_temporal rounding=CEIL unit=MONTH", dates.Expr, expr.Int64(12), b.must(expr.NewInt(dates.Type(), 0))), func(i int) any {
			return time.Date(date(i).AddDate(0, 0, -1).Year()+1, 1, 1, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
		}},
		claim{printed, func(i int) any { return stamp(i).Format(layout) }},
		claim{b.call("strptime_timestamp", printed, b.string(format)), func(i int) any { return stamps.at[i] }},
	)
}

func TestTimeZones(t *testing.T) {
	for _, name := range []string{"America/New_York", "Australia/Lord_Howe", "Africa/Casablanca", "Europe/Dublin", "Pacific/Apia", "+05:45"} {
		t.Run(name, func(t *testing.T) {
			location := time.FixedZone(name, 5*3600+45*60)
			if name[0] != '+' {
				var err error
				location, err = time.LoadLocation(name)
				require.NoError(t, err)
			}
			checkZone(newBench(t, 1000), name, location)
		})
	}
}

func checkZone(b *bench, name string, location *time.Location) {
	zoned := types.DataType{ID: types.TimestampSeconds, TimeZone: name}
	x := draw(b, zoned, func() int64 {
		t := time.Unix(b.rng.Int64N(1<<(32+b.rng.IntN(5)))-3e9, 0).In(location)
		if start, _ := t.ZoneBounds(); !start.IsZero() && b.rng.IntN(2) == 0 {
			return start.Unix() + 1800*(b.rng.Int64N(9)-4) - b.rng.Int64N(2)
		}
		return t.Unix()
	})
	local := func(i int) time.Time { return time.Unix(x.at[i], 0).In(location) }
	// The last instant at which the clock reads as it does at x.
	latest := func(i int) any {
		reading := wallClock(local(i))
		_, offset := local(i).Add(24 * time.Hour).Zone()
		if other := reading.Add(-time.Duration(offset) * time.Second).In(location); wallClock(other).Equal(reading) {
			return other.Unix()
		}
		return x.at[i]
	}
	zone, naive, text := b.string(name), b.cast(x.Expr, "timestamp[s]", expr.CastError), b.cast(x.Expr, "string", expr.CastError)
	b.expect(
		claim{b.call("hour", x.Expr), func(i int) any { return local(i).Hour() }},
		claim{b.call("extract component=TIMEZONE_OFFSET", x.Expr), func(i int) any { _, offset := local(i).Zone(); return offset }},
		claim{b.call("extract component=UNIX_TIME", x.Expr), func(i int) any { return x.at[i] }},
		claim{b.call("extract_boolean component=IS_DST", x.Expr, zone), func(i int) any { return local(i).IsDST() }},
		claim{b.call("local_timestamp", b.cast(x.Expr, "timestamp[s,UTC]", expr.CastError), zone), func(i int) any { return wallClock(local(i)).Unix() }},
		claim{b.cast(x.Expr, "date", expr.CastError), func(i int) any { return wallClock(local(i)).Truncate(24*time.Hour).Unix() / 86400 }},
		claim{b.call("assume_timezone", naive, zone), latest},
		claim{b.must(expr.NewCast(b.cast(naive, "string", expr.CastError), zoned, expr.CastError)), latest},
		claim{b.must(expr.NewCast(text, zoned, expr.CastError)), func(i int) any { return x.at[i] }},
		claim{text, func(i int) any {
			_, offset := local(i).Zone()
			suffix := map[bool]string{true: "-07:00:00", false: "-07:00"}[offset%60 != 0]
			if offset%3600 == 0 {
				suffix = "-07"
			}
			return local(i).Format(time.DateTime + suffix)
		}},
	)
}
