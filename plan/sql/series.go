package sql

import (
	"math/big"
	"slices"
	"time"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// series makes the integers from a start to a stop: a sum of digits, each of which is a small table.
func (s *scope) series(args []value) ir.Rel {
	const base = 1024
	if len(args) < 2 || len(args) > 3 {
		invalid("generate_series takes a start, a stop and perhaps a step")
	}
	if len(args) == 3 && slices.ContainsFunc(args, func(v value) bool { return valueType(v).IsChrono() || valueType(v).IsInterval() }) {
		return s.timeSeries(args)
	}
	bounds := ir.Each(append(args, value{Expr: expr.Int32(1)})[:3], func(v value) expr.Expr { return s.constant(v, "a bound of a series", expr.Int64(1)) })
	t := commonType(bounds)
	if !t.IsInteger() {
		unsupported("a series of %s", TypeName(t))
	}
	numbers := ir.Each(bounds, func(e expr.Expr) *big.Int {
		l, _ := e.(*expr.Literal)
		return l.Int()
	})
	if slices.ContainsFunc(bounds, isNull) {
		return s.table([]types.Field{{Type: t}}, nil)
	} else if numbers[2].Sign() == 0 {
		invalid("the step of a series cannot be 0")
	}
	span := new(big.Int).Sub(numbers[1], numbers[0])
	last := new(big.Int).Quo(span, numbers[2])
	if span.Sign()*numbers[2].Sign() < 0 {
		return s.table([]types.Field{{Type: t}}, nil)
	} else if last.Cmp(big.NewInt(base*base*base)) >= 0 {
		unsupported("a series of more than %d rows", base*base*base)
	}
	rel, index := oneRow().rel, expr.Expr(expr.Int64(0))
	for weight := int64(1); weight <= last.Int64(); weight *= base {
		digits := s.table([]types.Field{{Type: int64Type}}, ir.Each(ir.Positions(int(min(base, last.Int64()/weight+1))), func(digit int) []expr.Expr {
			return []expr.Expr{expr.Int64(int64(digit) * weight)}
		}))
		rel = must(ir.NewJoin(rel, digits, ir.Inner, nil))
		index = call("add", index, ir.Columns(rel)[len(rel.Fields())-1])
	}
	rel = must(ir.NewProject(must(ir.NewFilter(rel, call("lte", index, expr.Int64(last.Int64())))), []expr.Expr{index}))
	index = ir.Columns(rel)[0]
	rel = must(ir.NewSort(rel, []expr.SortKey{{Expr: index}}, ir.NoLimit))
	return must(ir.NewProject(rel, []expr.Expr{s.cast(call("add", bounds[0], call("multiply", index, bounds[2])), t)}))
}

// timeSeries makes the times from a start to a stop. Those of dates are instants.
func (s *scope) timeSeries(args []value) ir.Rel {
	ends, t := s.alike(args[:2]), instantType
	if args[0].isUnknown() && args[1].isUnknown() {
		ends = []expr.Expr{s.as(args[0], t), s.as(args[1], t)}
	}
	if own := commonType(ends); !own.IsTimestamp() || own.TimeZone != "" && own.TimeZone != t.TimeZone {
		unsupported("a series of %s by an interval", TypeName(own))
	} else if own.TimeZone == "" && !own.IsDate() {
		t = timestampType
	}
	bounds := ir.Each([]expr.Expr{s.cast(ends[0], t), s.cast(ends[1], t), s.as(args[2], durationType)}, func(e expr.Expr) *expr.Literal {
		return s.constant(value{Expr: e}, "a bound of a series", expr.Null(e.Type()))
	})
	step := bounds[2]
	switch {
	case !step.Type().IsInterval():
		fail(types.ErrInvalidType, "the step of a series of times is an interval, not %s", TypeName(step.Type()))
	case slices.ContainsFunc(bounds, (*expr.Literal).IsNull):
		return s.table([]types.Field{{Type: t}}, nil)
	case step.Type().IsMonthInterval() && step.Int().Sign() != 0:
		return s.monthSeries(bounds[0], bounds[1], int(step.Int().Int64()))
	case !step.Type().IsMonthInterval():
		bounds[2] = s.constant(value{Expr: s.cast(step, durationType)}, "a step in whole microseconds", step)
	}
	ticks := s.series(ir.Each(bounds, func(l *expr.Literal) value { return value{Expr: inRange(l.Int(), int64Type)} }))
	return must(ir.NewProject(ticks, []expr.Expr{s.cast(ir.Columns(ticks)[0], t)}))
}

// monthSeries adds each step to the time before, so a day that one month lacks is lost for good.
func (s *scope) monthSeries(start, stop *expr.Literal, months int) ir.Rel {
	const mostRows = 1 << 17
	var rows [][]expr.Expr
	at, end := time.UnixMicro(start.Int().Int64()).UTC(), time.UnixMicro(stop.Int().Int64())
	for at.Compare(end)*months <= 0 {
		if rows = append(rows, []expr.Expr{timeLiteral(at, start.Type())}); len(rows) > mostRows {
			unsupported("a series of more than %d steps of months", mostRows)
		}
		day := at.Day()
		if at = at.AddDate(0, months, 0); at.Day() != day {
			at = at.AddDate(0, 0, -at.Day())
		}
	}
	return s.table([]types.Field{{Type: start.Type()}}, rows)
}
