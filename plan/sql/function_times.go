package sql

import (
	"regexp"
	"strings"
	"time"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

var timeFunctions = map[string]function{
	"now": now, "transaction_timestamp": now, "statement_timestamp": now,
	"extract":   {kinds: "TD", bind: extract, numeric: true},
	"date_part": {kinds: "TD", bind: func(s *scope, args []expr.Expr) expr.Expr { return s.cast(extract(s, args), float64Type) }},
	"date_trunc": {kinds: "TD", bind: func(s *scope, args []expr.Expr) expr.Expr {
		if valueType(args[1]).IsDate() {
			args[1] = s.cast(args[1], instantType)
		}
		return call("date_trunc", args...)
	}},
	"date":     {kinds: "D", bind: func(s *scope, args []expr.Expr) expr.Expr { return s.cast(args[0], dateType) }},
	"timezone": {kinds: "TD", bind: atTimeZone},
	"to_char": {kinds: "DT", bind: func(_ *scope, args []expr.Expr) expr.Expr {
		return call("strftime", args[0], timeFormat(args[1]))
	}},
	"to_date":      {kinds: "TT", bind: func(s *scope, args []expr.Expr) expr.Expr { return s.readTime("strptime_date", args) }},
	"to_timestamp": {kinds: "At", bind: toTimestamp},
	"make_date":    {kinds: "III", bind: makeDate},
}

var now = function{bind: func(s *scope, _ []expr.Expr) expr.Expr { return timeLiteral(s.clock(), instantType) }}

// extract keeps the fraction of the seconds.
func extract(s *scope, args []expr.Expr) expr.Expr {
	part, x := strings.TrimSuffix(strings.ToLower(textOf(args[0], "a part of a time", "year")), "s"), args[1]
	if isNull(args[0]) {
		x = expr.Null(x.Type())
	}
	var micros expr.Expr
	switch t := valueType(x); {
	case t.IsMonthInterval():
		unsupported("a part of an interval of months")
	case t.IsInterval():
		ticks := s.cast(s.cast(x, durationType), int64Type)
		if part == "epoch" {
			return call("divide", s.cast(ticks, float64Type), expr.Float64(1e6))
		}
		if around, ok := map[string]string{"hour": "day", "minute": "hour"}[part]; ok {
			ticks = call("modulus", ticks, expr.Int64(units[around].micros))
		}
		if part == "day" || part == "hour" || part == "minute" {
			return call("divide", ticks, expr.Int64(units[part].micros))
		}
		if micros = call("modulus", ticks, expr.Int64(units["minute"].micros)); !strings.HasSuffix(part, "second") {
			unsupported("the part %.100q of an interval", part)
		}
	case part == "second" || part == "millisecond":
		micros = call("date_part", textLiteral("microsecond"), x)
	default:
		return call("date_part", textLiteral(part), x)
	}
	if places, ok := map[string]int32{"second": 6, "millisecond": 3}[part]; ok {
		return s.cast(call("multiply", micros, must(expr.NewInt(decimalType(places, places), 1))), decimalType(8, places))
	}
	return micros
}

var bareOffset = regexp.MustCompile(`^([+-])(\d\d)(:\d\d)?$`)

// atTimeZone turns an instant into the wall clock of a zone, or the reverse. As in POSIX, an offset counts westward.
func atTimeZone(s *scope, args []expr.Expr) expr.Expr {
	zone, x := args[0], args[1]
	if name := textOf(zone, "a time zone", ""); zoneNamed(name) != name {
		zone = textLiteral(zoneNamed(name))
	} else if parts := bareOffset.FindStringSubmatch(name); parts != nil {
		zone = textLiteral(map[string]string{"+": "-", "-": "+"}[parts[1]] + parts[2] + (parts[3] + ":00")[:3])
	}
	if valueType(x).IsDate() {
		x = s.cast(x, instantType)
	}
	if valueType(x).TimeZone == "" {
		return call("assume_timezone", x, zone)
	}
	return call("local_timestamp", x, zone)
}

var (
	formatToken = regexp.MustCompile(`(?s)"[^"]*"|FMMonth|FMDay|Mon(?:th)?|Dy|(?i:IYYY|YYYY|YY|MM|DDD|DD|HH24|HH12|HH|MI|SSSS|SS|US|IW|ID)|AM|PM|.`)
	formatCodes = map[string]string{
		"FMMONTH": "%B", "FMDAY": "%A", "MON": "%b", "DY": "%a", "IYYY": "%G", "YYYY": "%Y", "YY": "%y", "MM": "%m", "DDD": "%j", "DD": "%d",
		"HH24": "%H", "HH12": "%I", "HH": "%I", "MI": "%M", "SS": "%S", "US": "%f", "IW": "%V", "ID": "%u", "AM": "%p", "PM": "%p", "%": "%%",
	}
)

// timeFormat turns a template of to_char into a format of strftime.
func timeFormat(template expr.Expr) expr.Expr {
	text := textOf(template, "a format", "")
	if isNull(template) {
		return template
	}
	return textLiteral(formatToken.ReplaceAllStringFunc(text, func(token string) string {
		switch code, known := formatCodes[strings.ToUpper(token)]; {
		case known:
			return code
		case len(token) > 1 && token[0] == '"':
			return strings.ReplaceAll(token[1:len(token)-1], "%", "%%")
		case strings.ToUpper(token) != strings.ToLower(token) && token != "T":
			unsupported("the pattern at %q in the format %.100q", token, text)
		}
		return token
	}))
}

// readTime reads text by a template. A year of two digits lies from 1970 to 2069, where strptime begins with 1969.
func (s *scope) readTime(function string, args []expr.Expr) expr.Expr {
	format := timeFormat(args[1])
	read := call(function, args[0], format)
	if !strings.Contains(strings.ReplaceAll(textOf(format, "a format", ""), "%%", ""), "%y") {
		return read
	}
	return must(expr.NewCase([]expr.When{{
		If:   call("equal", call("date_part", textLiteral("year"), read), expr.Int64(1969)),
		Then: s.cast(call("add", read, must(expr.NewInt(types.MonthInterval(), 100*12))), read.Type()),
	}}, read))
}

func toTimestamp(s *scope, args []expr.Expr) expr.Expr {
	if len(args) == 2 {
		return s.readTime("strptime_timestamp", args)
	}
	if ir.IsLiteral(args[0]) && valueType(args[0]).IsText() {
		args[0] = s.cast(args[0], float64Type)
	}
	return s.cast(s.cast(call("multiply", args[0], expr.Int64(int64(time.Second/time.Microsecond))), int64Type), instantType)
}

// makeDate goes through text, whose cast checks the day.
func makeDate(s *scope, args []expr.Expr) expr.Expr {
	parts := ir.Each(args, func(e expr.Expr) expr.Expr {
		if !valueType(e).IsInteger() {
			fail(types.ErrInvalidType, "make_date takes integers, not %s", TypeName(e.Type()))
		}
		return s.cast(e, textType)
	})
	year := call("lpad", parts[0], call("greatest", call("char_length", parts[0]), expr.Int32(4)), textLiteral("0"))
	return s.cast(call("str_concat", year, textLiteral("-"), parts[1], textLiteral("-"), parts[2]), dateType)
}
