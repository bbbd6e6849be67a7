package sql

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// timePattern has the parts of a date, a time of day and a zone, any of which may be missing.
var timePattern = regexp.MustCompile(`^(?:(\d{4,6})[-/](\d\d?)[-/](\d\d?)|(\d{4})(\d\d)(\d\d))?` +
	`(?:(?:^|[ T]+)(\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d*))?)?(?: *((?i)[AP]M\b))?)? *(?:([+-])(\d\d?)(?::?(\d\d))?|([A-Za-z][\w/+-]*))?$`)

// abbreviations are fixed offsets to PostgreSQL, even where a zone of that name has summer time.
var abbreviations = map[string]string{
	"Z": "UTC", "UTC": "UTC", "GMT": "UTC", "WET": "UTC", "CET": "+01:00", "MET": "+01:00", "EET": "+02:00",
	"BST": "+01:00", "CEST": "+02:00", "EEST": "+03:00", "JST": "+09:00", "EST": "-05:00", "EDT": "-04:00",
	"CST": "-06:00", "CDT": "-05:00", "MST": "-07:00", "MDT": "-06:00", "PST": "-08:00", "PDT": "-07:00",
}

func zoneNamed(name string) string {
	if offset, ok := abbreviations[strings.ToUpper(name)]; ok {
		return offset
	}
	return expr.SpellZone(name)
}

const secondsPerDay = 24 * 60 * 60

// clock returns the time at which the statement is bound.
func (b *binder) clock() time.Time {
	if b.Statement.Volatile = true; b.now.IsZero() {
		b.now = time.Now().UTC().Truncate(time.Microsecond)
	}
	return b.now
}

// timeLiteral returns an instant, a wall-clock time given in UTC, or the date or time of day of one.
func timeLiteral(at time.Time, t types.DataType) *expr.Literal {
	seconds := big.NewInt(at.Unix())
	if t.IsDate() {
		return inRange(seconds.Div(seconds, big.NewInt(secondsPerDay)), dateType)
	}
	micro, nano := types.TimestampMicroseconds, types.TimestampNanoseconds
	if t.TimeOfDay {
		micro, nano = types.DurationMicroseconds, types.DurationNanoseconds
		seconds.Mod(seconds, big.NewInt(secondsPerDay))
	}
	ticks := seconds.Add(seconds.Mul(seconds, big.NewInt(int64(time.Second))), big.NewInt(int64(at.Nanosecond())))
	if t.ID != nano || at.Nanosecond()%1000 == 0 {
		t.ID, ticks = micro, nearest(scaled(ticks, -3))
	}
	return inRange(ticks, t)
}

// parseTime reads a date, a time of day or a timestamp. One without an offset is read by the clock of t's zone.
func (b *binder) parseTime(text string, t types.DataType) *expr.Literal {
	switch word := strings.ToLower(text); word {
	case "epoch":
		return timeLiteral(time.Unix(0, 0), t)
	case "now":
		return timeLiteral(b.clock(), t)
	case "yesterday", "today", "tomorrow":
		text = b.clock().AddDate(0, 0, map[string]int{"yesterday": -1, "tomorrow": 1}[word]).Format(time.DateOnly)
	}
	parts := timePattern.FindStringSubmatch(text)
	if parts == nil || t.TimeOfDay && parts[7] == "" || !t.TimeOfDay && parts[1]+parts[4] == "" {
		badText(text, t)
	}
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // What is missing is 0.
		return n
	}
	year, month, day := number(parts[1]+parts[4]), number(parts[2]+parts[5]), number(parts[3]+parts[6])
	if parts[1]+parts[4] == "" {
		year, month, day = 1970, 1, 1
	}
	hour, minute, second, nanos := number(parts[7]), number(parts[8]), number(parts[9]), number((parts[10] + "000000000")[:9])
	if half := strings.ToUpper(parts[11]); half != "" && hour <= 12 {
		hour = hour%12 + map[string]int{"PM": 12}[half]
	}
	midnight := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	endsDay := hour == 24 && minute+second+nanos == 0 && !t.TimeOfDay
	if year == 0 || int(midnight.Month()) != month || hour > 23 && !endsDay || minute > 59 || second > 60 || number(parts[13]) > 15 || number(parts[14]) > 59 {
		badText(text, t)
	}
	zone := t.TimeZone
	if name := parts[15]; name != "" {
		zone = zoneNamed(name)
		must(expr.Location(zone))
	}
	wall := time.Date(year, time.Month(month), day, hour, minute, second, nanos, time.UTC)
	switch offset := time.Duration(number(parts[13]))*time.Hour + time.Duration(number(parts[14]))*time.Minute; {
	case t.IsDate():
		return timeLiteral(midnight, t)
	case t.TimeZone == "": // As in PostgreSQL, a type without a zone takes the wall clock.
	case parts[12] == "+":
		wall = wall.Add(-offset)
	case parts[12] == "-":
		wall = wall.Add(offset)
	default:
		wall = instantOf(wall, must(expr.Location(zone)))
	}
	return timeLiteral(wall, t)
}

// zoned reads a date or a timestamp without a zone by a zone's clock.
func zoned(l *expr.Literal, zone string) *expr.Literal {
	nanos := new(big.Int).Mul(l.Int(), big.NewInt(int64(expr.Unit(l.Type()))))
	seconds, rest := nanos.DivMod(nanos, big.NewInt(int64(time.Second)), new(big.Int))
	t := types.DataType{ID: max(l.Type().ID, types.TimestampMicroseconds), TimeZone: zone}
	return timeLiteral(instantOf(time.Unix(seconds.Int64(), rest.Int64()), must(expr.Location(zone))), t)
}

// instantOf returns when a zone's clock reads wall: the later instant of two, and past the gap if there is none.
func instantOf(wall time.Time, zone *time.Location) time.Time {
	offsetAt := func(at time.Time) time.Duration {
		_, seconds := at.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	const day = secondsPerDay * time.Second
	if after := offsetAt(wall.Add(day)); offsetAt(wall.Add(-after)) == after {
		return wall.Add(-after)
	}
	return wall.Add(-offsetAt(wall.Add(-day)))
}

// The bits with which the parser lists the fields of an interval, from PostgreSQL's datetime.h.
const (
	monthField  = 1 << 1
	yearField   = 1 << 2
	dayField    = 1 << 3
	hourField   = 1 << 10
	minuteField = 1 << 11
	secondField = 1 << 12
)

// unit is a number of months or of microseconds.
type unit struct{ months, micros int64 }

const microsPerDay = secondsPerDay * 1e6

var units = func() map[string]unit {
	byName := map[string]unit{}
	for names, u := range map[string]unit{
		"millennium millennia mil": {months: 12000}, "century centuries c cent": {months: 1200}, "decade dec": {months: 120},
		"year y yr": {months: 12}, "month mon": {months: 1}, "week w": {micros: 7 * microsPerDay}, "day d": {micros: microsPerDay},
		"hour h hr": {micros: 3600e6}, "minute m min": {micros: 60e6}, "second s sec": {micros: 1e6},
		"millisecond ms msec": {micros: 1000}, "microsecond us usec": {micros: 1},
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = u
			if len(name) > 1 {
				byName[name+"s"] = u
			}
		}
	}
	return byName
}()

// lastUnit returns the finest of an interval's fields, which a bare number counts.
func lastUnit(fields int32) unit {
	name := "second"
	for _, f := range []struct {
		bit  int32
		name string
	}{{yearField, "year"}, {monthField, "month"}, {dayField, "day"}, {hourField, "hour"}, {minuteField, "minute"}, {secondField, "second"}} {
		if fields&f.bit != 0 {
			name = f.name
		}
	}
	return units[name]
}

// interval is a sum of months and microseconds. inMonths says that no finer unit was written.
type interval struct {
	months, micros *big.Int
	inMonths       bool
}

// add adds n units. A fraction of a year is rounded to months, and one of a month counts 30 days.
func (i *interval) add(n *big.Rat, u unit) {
	i.inMonths = i.inMonths && u.months > 0
	months := new(big.Rat).Mul(n, big.NewRat(u.months, 1))
	whole := new(big.Int).Quo(months.Num(), months.Denom())
	micros := new(big.Rat).Mul(n, big.NewRat(u.micros, 1))
	if u.months > 1 {
		whole = nearest(months)
	} else if u.months == 1 {
		micros.Mul(months.Sub(months, new(big.Rat).SetInt(whole)), big.NewRat(30*microsPerDay, 1))
	}
	i.months.Add(i.months, whole)
	i.micros.Add(i.micros, nearest(micros))
}

var (
	intervalPart = regexp.MustCompile(`^[\s,]*([+-]?)\s*(?:(\d+):(\d\d?)(?::(\d\d?(?:\.\d*)?))?|(\d+)-(\d\d?)|(\d+\.?\d*|\.\d+)\s*([a-z]*))`)
	isoInterval  = regexp.MustCompile(`^p(?:(-?[\d.]+)y)?(?:(-?[\d.]+)m)?(?:(-?[\d.]+)w)?(?:(-?[\d.]+)d)?(?:t(?:(-?[\d.]+)h)?(?:(-?[\d.]+)m)?(?:(-?[\d.]+)s)?)?$`)
)

// parseInterval reads text for an interval that names the given fields, or none. What is finer than they are is dropped.
func parseInterval(text string, fields int32) interval {
	i, last := interval{new(big.Int), new(big.Int), true}, lastUnit(fields)
	add := func(sign, number string, u unit) {
		if number != "" {
			i.add(parseNumber(sign+number, durationType), u)
		}
	}
	rest, ago := strings.CutSuffix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "@"), " ago")
	if rest == "" || rest == "p" || len(rest) > longestNumber {
		badText(text, durationType)
	}
	if parts := isoInterval.FindStringSubmatch(rest); parts != nil {
		for k, name := range []string{"year", "month", "week", "day", "hour", "minute", "second"} {
			add("", parts[k+1], units[name])
		}
		rest = ""
	}
	for rest != "" {
		parts := intervalPart.FindStringSubmatch(rest)
		if parts == nil {
			badText(text, durationType)
		}
		rest = rest[len(parts[0]):]
		u, known := units[parts[8]]
		switch {
		case parts[2] != "" && parts[4] == "" && fields == minuteField|secondField:
			parts[2], parts[3], parts[4] = "", parts[2], parts[3]
		case parts[7] == "" || known:
		case parts[8] != "" || rest != "" && !strings.Contains(rest, ":") && fields != dayField|hourField:
			badText(text, durationType)
		case rest != "":
			u = units["day"]
		default:
			u = last
		}
		for k, name := range []string{"hour", "minute", "second", "year", "month"} {
			add(parts[1], parts[k+2], units[name])
		}
		add(parts[1], parts[7], u)
	}
	if ago {
		i.months.Neg(i.months)
		i.micros.Neg(i.micros)
	}
	if last.months > 0 {
		i.months.Sub(i.months, new(big.Int).Rem(i.months, big.NewInt(last.months)))
		i.micros, i.inMonths = new(big.Int), true
	} else if last != units["second"] {
		i.micros.Sub(i.micros, new(big.Int).Rem(i.micros, big.NewInt(last.micros)))
	}
	return i
}

func intervalValue(i interval) value {
	months, micros := inRange(i.months, types.MonthInterval()), inRange(i.micros, durationType)
	switch {
	case i.micros.Sign() == 0 && (i.inMonths || i.months.Sign() != 0):
		return value{Expr: months}
	case i.months.Sign() == 0:
		return value{Expr: micros}
	}
	return value{Expr: micros, months: months}
}
