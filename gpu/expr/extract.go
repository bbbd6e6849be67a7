package expr

import (
	"fmt"
	"slices"
	"strings"

	"warpflight/gpu/types"
)

// timePart is something that a time has. In its code, @ is an fn::Moment.
type timePart struct {
	name, code string
	needs      timeNeed
	// An indexed part's code counts from 0, and the call says where to count from.
	indexed bool
}

// timeNeed is what a type must have to have a part.
type timeNeed int

const (
	needsDate timeNeed = iota
	needsClock
	needsZone
)

const (
	yearCode    = "fn::civil_of(@.days).year"
	secondNanos = "@.nanos % fn::NANOS_PER_SECOND"
	minuteNanos = "@.nanos % (60 * fn::NANOS_PER_SECOND)"
	unixCode    = "i64(u64(@.days) * 86400 + u64(@.nanos / fn::NANOS_PER_SECOND - @.offset))"
)

var timeParts = []timePart{
	{name: "YEAR", code: yearCode},
	{name: "ISO_YEAR", code: "fn::civil_of(fn::week_pivot(@.days, fn::MONDAY, 3)).year"},
	{name: "US_YEAR", code: "fn::civil_of(fn::week_pivot(@.days, fn::SUNDAY, 3)).year"},
	{name: "DECADE", code: yearCode + " / 10"},
	{name: "CENTURY", code: "fn::ordinal_of_years(" + yearCode + ", 100)"},
	{name: "MILLENNIUM", code: "fn::ordinal_of_years(" + yearCode + ", 1000)"},
	{name: "QUARTER", code: "(fn::civil_of(@.days).month - 1) / 3", indexed: true},
	{name: "MONTH", code: "fn::civil_of(@.days).month - 1", indexed: true},
	{name: "DAY", code: "fn::civil_of(@.days).day - 1", indexed: true},
	{name: "DAY_OF_YEAR", code: "fn::day_of_year(@.days)", indexed: true},
	{name: "MONDAY_DAY_OF_WEEK", code: "fn::day_of_week(@.days, fn::MONDAY)", indexed: true},
	{name: "SUNDAY_DAY_OF_WEEK", code: "fn::day_of_week(@.days, fn::SUNDAY)", indexed: true},
	{name: "MONDAY_WEEK", code: "fn::day_of_year(fn::week_pivot(@.days, fn::MONDAY, 0)) / 7", indexed: true},
	{name: "SUNDAY_WEEK", code: "fn::day_of_year(fn::week_pivot(@.days, fn::SUNDAY, 0)) / 7", indexed: true},
	{name: "ISO_WEEK", code: "fn::day_of_year(fn::week_pivot(@.days, fn::MONDAY, 3)) / 7", indexed: true},
	{name: "US_WEEK", code: "fn::day_of_year(fn::week_pivot(@.days, fn::SUNDAY, 3)) / 7", indexed: true},
	{name: "HOUR", code: "@.nanos / (3600 * fn::NANOS_PER_SECOND)", needs: needsClock},
	{name: "MINUTE", code: "@.nanos / (60 * fn::NANOS_PER_SECOND) % 60", needs: needsClock},
	{name: "SECOND", code: "@.nanos / fn::NANOS_PER_SECOND % 60", needs: needsClock},
	{name: "MILLISECOND", code: minuteNanos + " / 1000000", needs: needsClock},
	{name: "MICROSECOND", code: minuteNanos + " / 1000", needs: needsClock},
	{name: "NANOSECOND", code: "@.nanos % 1000", needs: needsClock},
	{name: "PICOSECOND", code: "0", needs: needsClock},
	{name: "SUBSECOND", code: secondNanos + " / 1000", needs: needsClock},
	{name: "UNIX_TIME", code: unixCode},
	{name: "TIMEZONE_OFFSET", code: "@.offset", needs: needsZone},
}

// sqlParts are SQL's names for parts, where they differ from Substrait's in spelling or in meaning.
var sqlParts = map[string]string{
	"WEEK": "ISO_WEEK", "ISOYEAR": "ISO_YEAR", "DOY": "DAY_OF_YEAR", "DAYOFYEAR": "DAY_OF_YEAR",
	"DOW": "SUNDAY_DAY_OF_WEEK", "DAYOFWEEK": "SUNDAY_DAY_OF_WEEK", "ISODOW": "MONDAY_DAY_OF_WEEK", "TIMEZONE": "TIMEZONE_OFFSET",
}

var (
	// DuckDB writes the plurals.
	componentOption = Option{"component", append(partNames(), "MILLISECONDS", "MICROSECONDS")}
	indexingOption  = Option{"indexing", []string{"ONE", "ZERO"}}
	questionOption  = Option{"component", []string{"IS_LEAP_YEAR", "IS_DST"}}
)

func partNames() (names []string) {
	for _, p := range timeParts {
		names = append(names, p.name)
	}
	return names
}

var extractFunctions = []*Function{
	{
		Name: "extract", Signature: "(time[, zone])", arity: arity{1, 2}, Options: []Option{componentOption, indexingOption}, bind: bindExtract,
		Doc: "A part of x, as an int64. A day of the week needs `indexing`. MILLISECOND and MICROSECOND count from the start of the minute, " +
			"SUBSECOND is the microseconds of the second, and NANOSECOND is below 1000.",
	},
	{
		Name: "extract_boolean", Signature: "(date or timestamp[, zone])", Doc: "Whether x is in a leap year, or in daylight saving time.",
		arity: arity{1, 2}, Options: []Option{questionOption}, bind: bindExtractBoolean,
	},
	{
		Name: "date_part", Aliases: []string{"datepart"}, Signature: "(string literal, time)", arity: exactly(2), bind: bindDatePart,
		Doc: "`extract` of the part that x names. Also week, isoyear, doy, dow (Sunday is 0), isodow (Monday is 1), timezone, " +
			"nanosecond (of the minute) and epoch (a float64 of seconds).",
	},
	partFunction("year"), partFunction("quarter"), partFunction("month"), partFunction("day"),
	partFunction("hour"), partFunction("minute"), partFunction("second"),
}

func partFunction(name string) *Function {
	return &Function{
		Name: name, Signature: "(time)", Doc: "`extract` of " + strings.ToUpper(name) + ".", arity: exactly(1),
		bind: func(c *Call) error {
			if err := c.takes(aTime); err != nil {
				return err
			}
			return c.namedPartStep(strings.ToUpper(name), 0, 1)
		},
	}
}

// enum returns an option that stands for a required enumeration argument.
func (c *Call) enum(o Option) (string, error) {
	if value := c.Option(o.Name); value != "" {
		return value, nil
	}
	return "", fmt.Errorf("%w: the %s is missing; it may be one of %v", types.ErrInvalidArgument, o.Name, o.Values)
}

func bindExtract(c *Call) error {
	name, err := c.enum(componentOption)
	if err == nil && strings.HasSuffix(name, "DAY_OF_WEEK") {
		_, err = c.enum(indexingOption)
	}
	if err == nil {
		err = c.takes(aTime, aString)
	}
	if err != nil {
		return err
	}
	first := 1
	if c.Option(indexingOption.Name) == "ZERO" {
		first = 0
	}
	return c.namedPartStep(name, 0, first)
}

func bindExtractBoolean(c *Call) error {
	question, err := c.enum(questionOption)
	if err == nil {
		err = c.takes(aTimestamp, aString)
	}
	if err != nil {
		return err
	}
	if question == "IS_DST" {
		return c.partStep(timePart{name: question, code: "@.saving", needs: needsZone}, 0, boolean)
	}
	return c.partStep(timePart{name: question, code: "fn::is_leap(" + yearCode + ")"}, 0, boolean)
}

func bindDatePart(c *Call) error {
	if err := c.takes(aString, aTime); err != nil {
		return err
	}
	name, err := c.textOr(0, "part", "YEAR")
	if err != nil {
		return err
	}
	first := 1
	switch name = strings.ToUpper(name); name {
	case "EPOCH":
		return c.partStep(timePart{name: name, code: "f64(" + unixCode + ") + f64(" + secondNanos + ") / 1e9", needs: needsClock}, 1, float64Type)
	case "NANOSECOND", "NANOSECONDS":
		return c.partStep(timePart{name: name, code: minuteNanos, needs: needsClock}, 1, int64Type)
	case "DOW", "DAYOFWEEK":
		first = 0
	}
	if ours, ok := sqlParts[name]; ok {
		name = ours
	}
	return c.namedPartStep(name, 1, first)
}

// namedPartStep extracts a part, which may be named in the plural, from argument x. An indexed one counts from first.
func (c *Call) namedPartStep(name string, x, first int) error {
	i := slices.IndexFunc(timeParts, func(p timePart) bool { return p.name == strings.TrimSuffix(name, "S") })
	if i < 0 {
		return fmt.Errorf("%w: the part %q", types.ErrUnsupported, name)
	}
	part := timeParts[i]
	if part.indexed {
		part.code += fmt.Sprint(" + ", first)
	}
	return c.partStep(part, x, int64Type)
}

// partStep reads argument x by the clock of the zone that follows it, or by its own. A date is its midnight.
func (c *Call) partStep(part timePart, x int, result types.DataType) error {
	if t := c.argType(x); t.TimeOfDay && part.needs != needsClock || t.TimeZone == "" && part.needs == needsZone {
		return fmt.Errorf("%w: %s has no %s", types.ErrInvalidType, t, part.name)
	}
	own, err := c.clockOf(x, x+1)
	c.typ, c.code.Header = result, timeHeader
	c.step("fn::valid(%s)", own.wall(c.moment(x)))
	c.strict("%s(%s)", DeviceType(result), strings.ReplaceAll(part.code, "@", last+".value"))
	return err
}
