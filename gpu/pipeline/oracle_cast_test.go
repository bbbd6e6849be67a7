package pipeline_test

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"warpflight/gpu/types"
)

func isDate(t types.DataType) bool { return t.ID == types.TimestampDays || t.Form == types.Date64 }

func castValue(v any, from, to types.DataType, mode string) any {
	result := convert(v, from, to)
	switch {
	case isError(result) && mode == "NULL":
		return nil
	case !isError(result) && mode == "EXACT" && !to.IsFloatingPoint() && order(v, convert(result, to, from)) != 0:
		return errInvalid
	}
	return result
}

func convert(v any, from, to types.DataType) any {
	switch v := v.(type) {
	case string:
		return parse(v, from, to)
	case bool:
		if to.ID == types.String {
			return strconv.FormatBool(v)
		}
		return convert(map[bool]*big.Rat{false: rat(0), true: rat(1)}[v], types.Of(types.Int8), to)
	case float64:
		return convertFloat(v, from, to)
	default:
		return convertExact(as[*big.Rat](v), from, to)
	}
}

func convertFloat(v float64, from, to types.DataType) any {
	switch {
	case to.ID == types.String:
		return printFloat(v, 8*from.Width())
	case to.IsBoolean():
		return v != 0
	case to.IsFloatingPoint() && math.IsInf(nearest(v, to), 0) == math.IsInf(v, 0):
		return nearest(v, to)
	case math.IsNaN(v):
		return errInvalid
	case to.IsFloatingPoint() || math.IsInf(v, 0):
		return errOverflow
	case to.IsIndexType():
		v = math.RoundToEven(v)
	}
	return fit(new(big.Rat).SetFloat64(v), to, halfAway, "")
}

func convertExact(v *big.Rat, from, to types.DataType) any {
	floorDays := func() *big.Rat { return scaled(floor(new(big.Rat).Quo(v, rat(day))), types.Of(types.DurationDays)) }
	switch {
	case to.ID == types.String:
		return printExact(v, from)
	case to.IsBoolean():
		return v.Sign() != 0
	case to.IsFloatingPoint():
		return nearest(v, to)
	case from.IsChrono() != to.IsChrono():
		return fit(scaled(new(big.Rat).Quo(v, unit(from)).Num(), to), to, floor, "")
	case to.TimeOfDay:
		return fit(new(big.Rat).Sub(v, floorDays()), to, floor, "")
	case isDate(to):
		return fit(floorDays(), to, floor, "")
	case to.IsTimestamp():
		return fit(v, to, floor, "")
	case to.IsDuration():
		return fit(v, to, truncate, "")
	}
	return fit(v, to, halfAway, "")
}

func printFloat(v float64, bits int) string {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return strings.TrimPrefix(strings.ToLower(fmt.Sprint(v)), "+")
	}
	text := strconv.FormatFloat(v, 'e', -1, bits)
	// Of two shortest forms that are equally near, strconv does not always take the even one.
	if even := strconv.FormatFloat(v, 'e', strings.Index(text, "e")-strings.Index(text, ".")-1, bits); len(even) == len(text) {
		if back, _ := strconv.ParseFloat(even, bits); back == v {
			v, _ = strconv.ParseFloat(even, 64)
			text, bits = even, 64
		}
	}
	if exponent, _ := strconv.Atoi(text[strings.Index(text, "e")+1:]); exponent < -4 || exponent >= 16 {
		return text
	}
	if text = strconv.FormatFloat(v, 'f', -1, bits); !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

// era is 400 years, after which the calendar repeats. It keeps package time within its range.
var era = new(big.Int).Mul(big.NewInt(146097), big.NewInt(day))

func printExact(v *big.Rat, t types.DataType) string {
	if !t.IsChrono() {
		return v.FloatString(int(max(t.Scale, 0)))
	}
	eras, rest := new(big.Int).DivMod(v.Num(), era, new(big.Int))
	seconds, nanos := rest.DivMod(rest, big.NewInt(second), new(big.Int))
	at := time.Unix(seconds.Int64(), nanos.Int64()).UTC()
	date := fmt.Sprintf("%.4d", int64(at.Year())+400*eras.Int64()) + at.Format("-01-02")
	clock := at.Format("15:04:05.999999999")
	switch {
	case isDate(t):
		return date
	case t.TimeOfDay:
		return clock
	case t.TimeZone != "":
		clock += "+00"
	}
	return date + " " + clock
}

var (
	integerText = regexp.MustCompile(`^[-+]?\d+$`)
	numberText  = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	specialText = regexp.MustCompile(`^(?i)[-+]?(nan|inf|infinity)$`)
	instantText = regexp.MustCompile(`^(-?\d{4,12})-(\d\d?)-(\d\d?)(?:[ T]([\d:.]+)(Z|[-+]\d\d(?::?\d\d)?)?)?$`)
	clockText   = regexp.MustCompile(`^([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$`)
	truths      = map[string]bool{
		"true": true, "t": true, "yes": true, "y": true, "1": true, "false": false, "f": false, "no": false, "n": false, "0": false,
	}
)

func number(text string) *big.Rat {
	v, _ := new(big.Rat).SetString(text)
	return v
}

func parse(text string, from, to types.DataType) any {
	if to.ID == types.String {
		if from.Binary && !to.Binary && !utf8.ValidString(text) {
			return errInvalid
		}
		return text
	}
	text = strings.Trim(text, " \t\n\v\f\r")
	truth, isTruth := truths[strings.ToLower(text)]
	switch {
	case to.IsBoolean() && isTruth:
		return truth
	case to.IsIndexType() && integerText.MatchString(text), to.IsFixedPoint() && numberText.MatchString(text):
		return fit(number(text), to, halfAway, "")
	case to.IsFloatingPoint() && specialText.MatchString(text) && strings.Contains(strings.ToLower(text), "nan"):
		return math.NaN()
	case to.IsFloatingPoint() && (numberText.MatchString(text) || specialText.MatchString(text)):
		if v, err := strconv.ParseFloat(text, 8*to.Width()); err == nil {
			return v
		}
		return errOverflow
	case to.TimeOfDay && clockText.MatchString(text):
		return fit(parseClock(text), to, floor, "")
	case to.IsTimestamp() && instantText.MatchString(text):
		return parseInstant(instantText.FindStringSubmatch(text), to)
	}
	return errInvalid
}

func atoi(text string) int {
	v, _ := strconv.Atoi(text)
	return v
}

func parseClock(text string) *big.Rat {
	parts := clockText.FindStringSubmatch(text)
	v := rat(int64(3600*atoi(parts[1]) + 60*atoi(parts[2])))
	return v.Mul(v.Add(v, number("0"+parts[3]+"e0")), rat(second))
}

func parseInstant(parts []string, to types.DataType) any {
	year, month, dayOfMonth, clock, zone := atoi(parts[1]), time.Month(atoi(parts[2])), atoi(parts[3]), parts[4], parts[5]
	at := time.Date(year%400, month, dayOfMonth, 0, 0, 0, 0, time.UTC)
	if at.Month() != month || at.Day() != dayOfMonth || zone != "" && to.TimeZone == "" ||
		clock != "" && (isDate(to) || !clockText.MatchString(clock)) {
		return errInvalid
	}
	v := new(big.Rat).Mul(rat(at.Unix()), rat(second))
	v.Add(v, new(big.Rat).SetInt(new(big.Int).Mul(big.NewInt(int64(year/400)), era)))
	if clock != "" {
		v.Add(v, parseClock(clock))
	}
	if len(zone) > 1 {
		digits := strings.ReplaceAll(zone[1:], ":", "") + "00"
		offset := digits[:2] + ":" + digits[2:4]
		if !clockText.MatchString(offset) {
			return errInvalid
		}
		v.Sub(v, new(big.Rat).Mul(parseClock(offset), number(zone[:1]+"1")))
	}
	return fit(v, to, floor, "")
}
