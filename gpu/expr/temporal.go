package expr

import (
	"fmt"
	"time"

	"warpflight/gpu/types"
)

const nanosPerDay = int64(24 * time.Hour)

// units lists the units of time from the coarsest, with their types.
var units = []struct {
	tick                int64 // In nanoseconds.
	timestamp, duration types.ID
}{
	{nanosPerDay, types.TimestampDays, types.DurationDays},
	{int64(time.Second), types.TimestampSeconds, types.DurationSeconds},
	{int64(time.Millisecond), types.TimestampMilliseconds, types.DurationMilliseconds},
	{int64(time.Microsecond), types.TimestampMicroseconds, types.DurationMicroseconds},
	{int64(time.Nanosecond), types.TimestampNanoseconds, types.DurationNanoseconds},
}

func unitIndex(t types.DataType) int {
	i := 0
	for units[i].timestamp != t.ID && units[i].duration != t.ID {
		i++
	}
	return i
}

// tick is the unit of a timestamp or duration in nanoseconds.
func tick(t types.DataType) int64 { return units[unitIndex(t)].tick }

func isDate64(t types.DataType) bool { return t.Form == types.Date64 }

func isDuration(t types.DataType) bool { return t.IsDuration() && !t.TimeOfDay }

// isLocal reports whether t's wall clock is other than UTC's.
func isLocal(t types.DataType) bool {
	switch t.TimeZone {
	case "", "UTC", "Etc/UTC", "Z", "+00:00":
		return false
	}
	return true
}

// sameTimeline reports whether a and b are times that differ at most in unit.
// A time without a zone counts as UTC, but only beside UTC.
func sameTimeline(a, b types.DataType) bool {
	if a.IsTimestamp() && b.IsTimestamp() {
		return a.TimeZone != "" && b.TimeZone != "" || !isLocal(a) && !isLocal(b)
	}
	return a.IsDuration() && b.IsDuration() && a.TimeOfDay == b.TimeOfDay
}

// finer is the type of a timeline that holds the values of both.
func finer(a, b types.DataType) types.DataType {
	if a.IsDate() && !b.IsDate() {
		return timestampIn(b, a)
	}
	if b.IsDate() && !a.IsDate() {
		return timestampIn(a, b)
	}
	if tick(b) < tick(a) {
		a, b = b, a
	}
	if a.TimeZone == "" {
		a.TimeZone = b.TimeZone
	}
	return a
}

// timestampIn is a timestamp in the zone of t and the finer unit of t and other.
func timestampIn(t, other types.DataType) types.DataType {
	result := types.Of(units[max(unitIndex(t), unitIndex(other))].timestamp)
	result.TimeZone = t.TimeZone
	return result
}

// inTicks is the time x of type t as an i128 count of a unit no coarser.
func inTicks(x string, t types.DataType, unit int64) string {
	return fmt.Sprintf("i128(%s) * %d", x, tick(t)/unit)
}

func bindTemporalSum(c *Call) error {
	if c.argType(1).IsTimestamp() {
		c.args[0], c.args[1] = c.args[1], c.args[0]
	}
	return c.shiftTime("+")
}

func bindTemporalDifference(c *Call) error {
	x, y := c.argType(0), c.argType(1)
	if x.IsTimestamp() && sameTimeline(x, y) && (!x.IsDate() || !y.IsDate()) {
		return c.temporalStep(types.Of(units[max(unitIndex(x), unitIndex(y))].duration), "-")
	}
	if x.IsDate() && y.IsDate() {
		return c.daysBetween()
	}
	if x.IsDate() && y.ID == types.Empty {
		if err := c.coerce(1, types.Of(types.DurationDays)); err != nil {
			return err
		}
	}
	// Substrait types a date less an interval as a date, which is right for whole days.
	if l, ok := c.args[1].(*Literal); ok && x.IsDate() && isDuration(y) {
		if days, whole := l.Convert(types.Of(types.DurationDays)); whole {
			c.args[1] = days
		}
	}
	return c.shiftTime("-")
}

// shiftTime moves a date, timestamp or duration by an interval.
func (c *Call) shiftTime(symbol string) error {
	if c.argType(0).IsMonthInterval() || c.argType(1).IsMonthInterval() {
		return c.shiftByMonths(symbol)
	}
	if err := c.typeNulls(types.Of(types.DurationSeconds)); err != nil {
		return err
	}
	x, y := c.argType(0), c.argType(1)
	switch {
	case x.IsDate() && y.ID == types.DurationDays:
		return c.temporalStep(x, symbol)
	case x.IsDate() && y.IsInteger():
		return c.shiftByDays(symbol)
	case x.IsTimestamp() && isDuration(y):
		return c.temporalStep(timestampIn(x, y), symbol)
	case isDuration(x) && isDuration(y):
		return c.temporalStep(finer(x, y), symbol)
	}
	return c.refuseTypes()
}

func (c *Call) temporalStep(result types.DataType, symbol string) error {
	c.typ, c.code.Header = result, arithmeticHeader
	c.checked(c.onOverflow(), "fn::narrow<%s, %t>(%s %s %s)", DeviceType(result), c.wraps(),
		inTicks(bare(0), c.argType(0), tick(result)), symbol, inTicks(bare(1), c.argType(1), tick(result)))
	return nil
}
