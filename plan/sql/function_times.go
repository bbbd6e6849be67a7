package sql

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

var timeFunctions = map[string]function{
	"now": now, "transaction_timestamp": now, "statement_timestamp": now,
	"extract":      {kinds: "TD", bind: extract, numeric: true},
	"date_part":    {kinds: "TD", bind: func(s *scope, args []expr.Expr) expr.Expr { return s.cast(extract(s, args), float64Type) }},
	"date_trunc":   {kinds: "TDt", bind: dateTrunc},
	"date_bin":     {kinds: "VDD", bind: dateBin},
	"date":         {kinds: "D", bind: func(s *scope, args []expr.Expr) expr.Expr { return s.cast(args[0], dateType) }},
	"timezone":     {kinds: "TD", bind: atTimeZone},
	"to_char":      {kinds: "DT", bind: toChar},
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

func dateTrunc(s *scope, args []expr.Expr) expr.Expr {
	x := args[1]
	if t := valueType(x); t.IsDate() || len(args) == 3 && t.IsTimestamp() && t.TimeZone == "" {
		x = s.cast(x, instantType)
	}
	if len(args) == 2 {
		return call("date_trunc", args[0], x)
	}
	if isNull(args[2]) {
		return expr.Null(valueType(x))
	}
	local := valueType(x)
	if local.TimeZone = zoneOf(args[2]); local.TimeZone == "" || !local.IsTimestamp() {
		invalid("with three arguments date_trunc takes a unit, a timestamp and the name of a zone")
	}
	return s.cast(call("date_trunc", args[0], s.cast(x, local)), valueType(x))
}

// dateBin rounds a time down to a whole number of strides from an origin.
func dateBin(s *scope, args []expr.Expr) expr.Expr {
	stride, ok := args[0].(*expr.Literal)
	if !ok || !stride.Type().IsInterval() || stride.Type().IsMonthInterval() {
		unsupported("a stride that is not a constant interval of days or time")
	}
	own := valueType(args[1])
	if !own.IsTimestamp() || !valueType(args[2]).IsTimestamp() {
		fail(types.ErrInvalidType, "date_bin takes timestamps, not %s and %s", TypeName(own), TypeName(args[2].Type()))
	}
	t := timestampType
	if own.TimeZone+valueType(args[2]).TimeZone != "" || own.IsDate() && valueType(args[2]).IsDate() {
		t = instantType // Strides are elapsed time, whatever the zone.
	}
	if t.ID = max(t.ID, own.ID); stride.IsNull() {
		return expr.Null(t)
	}
	stride, _ = s.cast(stride, durationType).(*expr.Literal)
	if stride == nil || stride.Int().Sign() <= 0 {
		invalid("the stride of date_bin must be at least a microsecond")
	}
	names, micros := []string{"day", "second", "millisecond", "microsecond"}, stride.Int().Int64()
	name := names[slices.IndexFunc(names, func(name string) bool { return micros%units[name].micros == 0 })]
	return callWith("round_temporal", []expr.Expr{s.cast(args[1], t), expr.Int64(micros / units[name].micros), s.cast(args[2], t)},
		option("rounding", "FLOOR"), option("unit", name))
}

var posixOffset = regexp.MustCompile(`^(?i:UTC|GMT)?([+-]?)(\d\d?)(:\d\d)?$`)

// zoneOf returns the function table's name for a zone. As in POSIX, an offset counts westward.
func zoneOf(zone expr.Expr) string {
	name := textOf(zone, "a time zone", "UTC")
	if parts := posixOffset.FindStringSubmatch(name); parts != nil {
		return fmt.Sprintf("%s%02s%s", cmp.Or(map[string]string{"-": "+"}[parts[1]], "-"), parts[2], cmp.Or(parts[3], ":00"))
	}
	return zoneNamed(name)
}

// atTimeZone turns an instant into the wall clock of a zone, or the reverse.
func atTimeZone(s *scope, args []expr.Expr) expr.Expr {
	zone, x := args[0], args[1]
	if !isNull(zone) {
		zone = textLiteral(zoneOf(zone))
	}
	if valueType(x).IsDate() {
		x = s.cast(x, instantType)
	}
	if valueType(x).TimeZone == "" {
		return call("assume_timezone", x, zone)
	}
	return call("local_timestamp", x, zone)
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

// intervalArguments are those of make_interval, in order.
var intervalArguments = []string{"years", "months", "weeks", "days", "hours", "mins", "secs"}

func (s *scope) makeInterval(n *pg.FuncCall) value {
	only(n, "funcname", "args", "funcformat")
	var terms []value
	var given []int
	for i, arg := range n.GetArgs() {
		if named := arg.GetNamedArgExpr(); named != nil {
			i, arg = slices.Index(intervalArguments, named.GetName()), named.GetArg()
		}
		if i < 0 || i >= len(intervalArguments) || slices.Contains(given, i) {
			invalid("make_interval takes at most one each of %s", strings.Join(intervalArguments, ", "))
		}
		count := s.as(s.expression(arg), int32Type)
		if t := valueType(count); !t.IsInteger() && (intervalArguments[i] != "secs" || !t.IsNumber()) {
			fail(types.ErrInvalidType, "the %s of make_interval cannot be %s", intervalArguments[i], TypeName(t))
		}
		given = append(given, i)
		if l, ok := count.(*expr.Literal); !ok || l.IsNull() || !l.Type().IsExact() || l.Int().Sign() != 0 {
			terms = append(terms, s.timesUnit(count, intervalArguments[i]))
		}
	}
	if len(terms) == 0 {
		return intervalValue(parseInterval("0", 0))
	}
	for _, term := range terms[1:] {
		terms[0] = s.sum("+", terms[0], term)
	}
	return terms[0]
}

func (s *scope) timesUnit(count expr.Expr, unit string) value {
	return s.product("*", intervalValue(parseInterval("1 "+unit, 0)), value{Expr: count})
}

// countOfUnit reads an interval that is spelled as n || ' days', where n is an exact number.
func (s *scope) countOfUnit(text expr.Expr) (value, bool) {
	chain, ok := text.(*expr.Call)
	if !ok || chain.Function().Name != "str_concat" || len(chain.Args()) != 2 {
		return value{}, false
	}
	count, isCall := chain.Args()[0].(*expr.Call)
	word, isLiteral := chain.Args()[1].(*expr.Literal)
	if !isCall || !isLiteral || count.Function().Name != "cast" || !valueType(count.Args()[0]).IsExact() {
		return value{}, false
	}
	unit := strings.ToLower(strings.TrimSpace(word.Text()))
	if _, ok := units[unit]; !ok {
		return value{}, false
	}
	return s.timesUnit(count.Args()[0], unit), true
}

// inDays returns a constant interval of months as one of 30 days each, which is how it compares with other, if that is time.
func (s *scope) inDays(v, other value) value {
	t := valueType(other)
	if !t.IsInterval() || t.IsMonthInterval() {
		return v
	}
	if v.isUnknown() && !v.Nullable() {
		v = value{Expr: s.as(v, t)}
	}
	if l, ok := v.Expr.(*expr.Literal); ok && l.Type().IsMonthInterval() && !l.IsNull() {
		return value{Expr: inRange(l.Int().Mul(l.Int(), big.NewInt(30*microsPerDay)), durationType)}
	}
	return v
}
