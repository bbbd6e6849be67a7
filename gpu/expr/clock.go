package expr

import (
	"fmt"
	"time"

	"warpflight/gpu/expr/internal/zone"
	"warpflight/gpu/types"
)

const (
	timeHeader     = "fn_time.cuh"
	timeTextHeader = "fn_time_text.cuh"
)

var (
	microseconds = types.Of(types.TimestampMicroseconds)
	instants     = types.DataType{ID: types.TimestampMicroseconds, TimeZone: "UTC"}

	// aTime is a date, a timestamp or a time of day.
	aTime      = parameter{func(t types.DataType) bool { return t.IsTimestamp() || t.TimeOfDay }, microseconds}
	aTimestamp = parameter{types.DataType.IsTimestamp, microseconds}
)

// clock is a C++ fn::Zone, or fn::NoZone for UTC and for times without a zone.
type clock string

const utcClock clock = "fn::NoZone{}"

// Location returns the rules of a type's time zone.
func Location(name string) (*time.Location, error) {
	if !isLocal(types.DataType{TimeZone: name}) {
		return time.UTC, nil
	}
	return zone.Locate(name)
}

// SpellZone corrects the case of the name of a zone.
func SpellZone(name string) string { return zone.Spell(name) }

func (c *Call) clockNamed(name string) (clock, error) {
	if !isLocal(types.DataType{TimeZone: name}) {
		return utcClock, nil
	}
	table, err := zone.Table(name)
	return clock("fn::Zone{" + c.data(table) + "}"), err
}

// clockArgument is the clock of the zone that an argument names.
func (c *Call) clockArgument(i int) (clock, error) {
	name, err := c.textOr(i, "time zone", "UTC")
	if err == nil && name == "" {
		err = fmt.Errorf("%w: the time zone is empty", types.ErrInvalidArgument)
	}
	if err != nil {
		return "", err
	}
	return c.clockNamed(name)
}

// clockOf is the clock by which to read argument x: that of the zone at zoneAt, if the call goes so far, or else its own.
func (c *Call) clockOf(x, zoneAt int) (clock, error) {
	own := c.argType(x).TimeZone
	switch {
	case zoneAt >= len(c.args):
		return c.clockNamed(own)
	case own == "" && !isNullLiteral(c.args[x]):
		return "", fmt.Errorf("%w: a time zone for %s, which has none", types.ErrInvalidType, c.argType(x))
	}
	return c.clockArgument(zoneAt)
}

func isNullLiteral(e Expr) bool {
	l, ok := e.(*Literal)
	return ok && l.null
}

// moment is a time argument as a C++ fn::Moment.
func (c *Call) moment(i int) string {
	return fmt.Sprintf("fn::moment_of<%d>(%s)", tick(c.argType(i)), bare(i))
}

// wall is what the clock reads at a moment of UTC, and utc the reverse.
func (k clock) wall(moment string) string { return fmt.Sprintf("%s.wall(%s)", k, moment) }
func (k clock) utc(moment string) string  { return fmt.Sprintf("%s.utc(%s)", k, moment) }

// ticksOf is a moment as an fn::Checked of a date, timestamp or time of day.
func ticksOf(t types.DataType, wraps bool, moment string) string {
	switch {
	case t.TimeOfDay:
		moment = fmt.Sprintf("fn::Moment{0, %s.nanos}", moment)
	case isDate64(t):
		moment = fmt.Sprintf("fn::Moment{%s.days, 0}", moment)
	}
	return fmt.Sprintf("fn::ticks_of<%s, %d, %t>(%s)", DeviceType(t), tick(t), wraps, moment)
}

// momentStep gives the call a moment as its result.
func (c *Call) momentStep(t types.DataType, moment string) {
	c.typ, c.code.Header = t, timeHeader
	c.checked(c.onOverflow(), "%s", ticksOf(t, c.wraps(), moment))
}

// zoned writes a cast between a timestamp in a zone other than UTC and a reading of its clock.
func (k caster) zoned() (ok bool, err error) {
	from, to := k.from, k.to
	reads := isLocal(from) && (to.IsTimestamp() && to.TimeZone == "" || to.TimeOfDay || to.IsText())
	sets := isLocal(to) && (from.IsTimestamp() && from.TimeZone == "" || from.IsText())
	if !reads && !sets || k.Option(onFailureOption.Name) == string(CastExact) {
		return false, nil
	}
	own, err := k.clockNamed(from.TimeZone + to.TimeZone)
	switch {
	case to.IsText():
		k.code.Header, k.code.Scratch = timeTextHeader, longestText
		k.strict("fn::format_zoned(%s, ${scratch})", own.wall(k.moment(0)))
	case from.IsText():
		k.emit(timeTextHeader, false, "fn::parse_zoned<%d>(%s, %s)", tick(to), own, bare(0))
	case reads:
		k.emit(timeHeader, to.TimeOfDay, "%s", ticksOf(to, false, own.wall(k.moment(0))))
	default:
		k.emit(timeHeader, false, "%s", ticksOf(to, false, own.utc(k.moment(0))))
	}
	return true, err
}
