package expr

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"warpflight/gpu/types"
)

var (
	timeRoundingOption = Option{"rounding", []string{"FLOOR", "CEIL", "ROUND_TIE_DOWN", "ROUND_TIE_UP"}}
	unitOption         = Option{"unit", []string{"YEAR", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND"}}
	originOption       = Option{"origin", []string{
		"YEAR", "MONTH", "MONDAY_WEEK", "SUNDAY_WEEK", "ISO_WEEK", "US_WEEK", "DAY", "HOUR", "MINUTE", "SECOND", "MILLISECOND",
	}}
)

// span is the length of a unit of the calendar: in months, or else fixed.
type span struct {
	months int64
	fixed  time.Duration
}

const oneDay = 24 * time.Hour

var spans = map[string]span{
	"YEAR": {months: 12}, "QUARTER": {months: 3}, "MONTH": {months: 1}, "WEEK": {fixed: 7 * oneDay}, "DAY": {fixed: oneDay},
	"HOUR": {fixed: time.Hour}, "MINUTE": {fixed: time.Minute}, "SECOND": {fixed: time.Second},
	"MILLISECOND": {fixed: time.Millisecond}, "MICROSECOND": {fixed: time.Microsecond},
}

var datetimeFunctions = slices.Concat(extractFunctions, []*Function{
	{
		Name: "assume_timezone", Signature: "(date or timestamp without a zone, zone)", arity: exactly(2), Fallible: true,
		Doc: "The instant, in UTC, at which the clock of zone y reads x.", bind: bindAssumeTimezone,
	},
	{
		Name: "local_timestamp", Aliases: []string{"to_local_time"}, Signature: "(timestamp with a zone[, zone])", arity: arity{1, 2},
		Doc: "What the clock reads at x.", Fallible: true,
		bind: func(c *Call) error {
			if err := c.takes(aTimestamp, aString); err != nil {
				return err
			}
			own, err := c.clockOf(0, 1)
			c.momentStep(types.Of(c.argType(0).ID), own.wall(c.moment(0)))
			return err
		},
	},
	{
		Name: "date_trunc", Aliases: []string{"datetrunc"}, Signature: "(string literal, time)", arity: exactly(2), Fallible: true,
		Doc:  "The start of the year, quarter, month, week (from Monday), day, hour, minute, second, millisecond or microsecond of y, in its type.",
		bind: bindDateTrunc,
	},
	{
		Name: "round_temporal", Signature: "(time, integer literal[, zone], time)", arity: arity{3, 4}, Fallible: true,
		Doc: "x at a multiple of y units from the last argument, on the wall clock.", Options: []Option{timeRoundingOption, unitOption},
		bind: bindRoundTemporal,
	},
	{
		Name: "round_calendar", Signature: "(time, integer literal[, zone])", arity: arity{2, 3}, Fallible: true,
		Doc:     "x at a multiple of y units from the start of the `origin` that it lies in.",
		Options: []Option{timeRoundingOption, unitOption, originOption}, bind: bindRoundCalendar,
	},
	{
		Name: "strftime", Signature: "(time, format[, zone])", Doc: "x as text.", arity: arity{2, 3}, Fallible: true, bind: bindStrftime,
	},
	parsingFunction("strptime_date", "(string, format)", "The date that x writes.", 2, types.Of(types.TimestampDays)),
	parsingFunction("strptime_time", "(string, format)", "The time of day that x writes.", 2,
		types.DataType{ID: types.DurationMicroseconds, TimeOfDay: true}),
	parsingFunction("strptime_timestamp", "(string, format[, zone])",
		"The instant that x writes: at its %z, or else by the clock of z or of UTC. A format with %z takes no zone.", 3, instants),
})

func bindAssumeTimezone(c *Call) error {
	if err := c.takes(parameter{func(t types.DataType) bool { return t.IsTimestamp() && t.TimeZone == "" }, microseconds}, aString); err != nil {
		return err
	}
	result := instants
	if !c.argType(0).IsDate() {
		result.ID = c.argType(0).ID
	}
	own, err := c.clockArgument(1)
	c.momentStep(result, own.utc(c.moment(0)))
	return err
}

// startOf is the start of the unit of the calendar that has a moment of type t.
func startOf(unit string, t types.DataType, moment string) (string, error) {
	s, known := spans[unit]
	switch {
	case t.TimeOfDay && (s.fixed == 0 || s.fixed > oneDay):
	case unit == "WEEK" || unit == "MONDAY_WEEK" || unit == "ISO_WEEK":
		return fmt.Sprintf("fn::start_of_week(%s, fn::MONDAY)", moment), nil
	case unit == "SUNDAY_WEEK" || unit == "US_WEEK":
		return fmt.Sprintf("fn::start_of_week(%s, fn::SUNDAY)", moment), nil
	case s.months > 0:
		return fmt.Sprintf("fn::start_of_months(%s, %d)", moment, s.months), nil
	case known:
		return fmt.Sprintf("fn::start_of_nanos(%s, %d)", moment, int64(s.fixed)), nil
	}
	return "", fmt.Errorf("%w: the unit %q for %s", types.ErrUnsupported, unit, t)
}

func bindDateTrunc(c *Call) error {
	if err := c.takes(aString, aTime); err != nil {
		return err
	}
	unit, err := c.textOr(0, "unit", "DAY")
	if err != nil {
		return err
	}
	own, err := c.clockOf(1, 2)
	if err != nil {
		return err
	}
	start, err := startOf(strings.TrimSuffix(strings.ToUpper(unit), "S"), c.argType(1), own.wall(c.moment(1)))
	c.momentStep(c.argType(1), fmt.Sprintf("%s.utc_nearby(%s)", own, start))
	return err
}

func bindRoundTemporal(c *Call) error {
	origin, zoneAt := len(c.args)-1, len(c.args)
	parameters := []parameter{aTime, aCount, aTime}
	if len(c.args) == 4 {
		parameters, zoneAt = slices.Insert(parameters, 2, aString), 2
	}
	if err := c.takes(parameters...); err != nil {
		return err
	}
	// A finer origin would put results between the values of the type.
	x, from := c.argType(0), c.argType(origin)
	if !sameTimeline(x, from) || tick(from) < tick(x) || x.IsDate() && !from.IsDate() {
		return c.refuseTypes()
	}
	own, err := c.clockOf(0, zoneAt)
	if err != nil {
		return err
	}
	return c.roundTimeStep(own, own.wall(c.moment(origin)))
}

func bindRoundCalendar(c *Call) error {
	unit, err := c.enum(originOption)
	if err == nil {
		err = c.takes(aTime, aCount, aString)
	}
	if err != nil {
		return err
	}
	own, err := c.clockOf(0, 2)
	if err != nil {
		return err
	}
	origin, err := startOf(unit, c.argType(0), own.wall(c.moment(0)))
	if err != nil {
		return err
	}
	return c.roundTimeStep(own, origin)
}

func (c *Call) roundTimeStep(own clock, origin string) error {
	mode, err := c.enum(timeRoundingOption)
	if err != nil {
		return err
	}
	unit, err := c.enum(unitOption)
	if err != nil {
		return err
	}
	multiple, err := c.constant(1, "multiple")
	if err != nil {
		return err
	}
	t, s := c.argType(0), spans[unit]
	if n := multiple.Int().Int64(); !multiple.null && (n < 1 || n > math.MaxInt32) {
		return fmt.Errorf("%w: a multiple of %d", types.ErrInvalidArgument, n)
	}
	if s.months > 0 && t.TimeOfDay || s.months == 0 && (int64(s.fixed) < tick(t) || t.IsDate() && s.fixed < oneDay) {
		return c.refuseOption(unitOption.Name)
	}
	c.momentStep(t, fmt.Sprintf("%s.utc_nearby(fn::round_time(fn::TimeRounding::%s, %s, %s, %d, greater(i64(%s), i64(1)) * %d))",
		own, mode, own.wall(c.moment(0)), origin, int64(s.fixed), bare(1), max(s.months, 1)))
	return nil
}

// The letters that may follow a % in a format.
const (
	clockLetters   = "HIMSfp%"
	parsedLetters  = clockLetters + "YymdjbBaAz"
	printedLetters = parsedLetters + "GuwUWV"
)

var shorthands = strings.NewReplacer("%%", "%%", "%F", "%Y-%m-%d", "%T", "%H:%M:%S", "%R", "%H:%M", "%D", "%m/%d/%y")

// timeFormat returns the call's format with its shorthands written out, and which of the letters it uses.
func (c *Call) timeFormat(letters string) (format, used string, err error) {
	if format, err = c.textOr(1, "format", ""); err != nil {
		return "", "", err
	}
	format = shorthands.Replace(format)
	for rest := format; ; rest = rest[1:] {
		var found bool
		if _, rest, found = strings.Cut(rest, "%"); !found {
			return format, used, nil
		}
		if rest == "" || !strings.Contains(letters, rest[:1]) {
			return "", "", fmt.Errorf("%w: %%%.1s in the format; here it may have %s", types.ErrUnsupported, rest, letters)
		}
		if !strings.Contains(used, rest[:1]) {
			used += rest[:1]
		}
	}
}

func bindStrftime(c *Call) error {
	if err := c.takes(aTime, aString); err != nil {
		return err
	}
	letters := printedLetters
	if t := c.argType(0); t.TimeOfDay {
		letters = clockLetters
	} else if t.TimeZone == "" {
		letters = strings.Replace(letters, "z", "", 1)
	}
	format, _, err := c.timeFormat(letters)
	if err != nil {
		return err
	}
	own, err := c.clockOf(0, 2)
	c.build(timeTextHeader, outcome{}, "fn::strftime(${out}, %s, %s)", own.wall(c.moment(0)), c.data(format))
	return err
}

func parsingFunction(name, signature, doc string, most int, result types.DataType) *Function {
	return &Function{
		Name: name, Signature: signature, Doc: doc, arity: arity{2, most}, Fallible: true,
		bind: func(c *Call) error {
			if err := c.takes(aString); err != nil {
				return err
			}
			format, used, err := c.timeFormat(parsedLetters)
			if err != nil {
				return err
			}
			if strings.Contains(used, "z") && (len(c.args) > 2 || result.TimeZone == "") {
				return fmt.Errorf("%w: %%z beside a zone, or for %s", types.ErrInvalidArgument, result)
			}
			own, err := c.clockArgument(2)
			c.typ, c.code.Header = result, timeTextHeader
			c.checked(outcome{raise: FaultDomain}, "fn::strptime(%s, %s)", bare(0), c.data(format))
			moment := own.utc(fmt.Sprintf("%s.value.plus(-%[1]s.value.offset)", last))
			c.step("fn::strict(%s.value, %s)", ticksOf(result, false, moment), last)
			return err
		},
	}
}
