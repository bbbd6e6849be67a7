package sql

import (
	"errors"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

func (s *scope) operation(n *pg.A_Expr) (v value) {
	operator, left, right := builtIn(n.GetName()), n.GetLexpr(), n.GetRexpr()
	switch n.GetKind() { //nolint:exhaustive // The others are operators.
	case pg.A_Expr_Kind_AEXPR_OP_ANY, pg.A_Expr_Kind_AEXPR_OP_ALL:
		return value{Expr: s.quantified(n)}
	case pg.A_Expr_Kind_AEXPR_DISTINCT, pg.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return value{Expr: s.isDistinct(n)}
	case pg.A_Expr_Kind_AEXPR_BETWEEN, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN, pg.A_Expr_Kind_AEXPR_BETWEEN_SYM, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM:
		return value{Expr: s.between(n)}
	case pg.A_Expr_Kind_AEXPR_NULLIF:
		args := s.expressions([]*pg.Node{left, right})
		return value{Expr: call("nullif", s.alike(args)...), numeric: anyNumeric(args...) || valueType(args[0]).IsInteger() && !valueType(args[1]).IsInteger() && valueType(args[1]).IsNumber(), name: "nullif"}
	case pg.A_Expr_Kind_AEXPR_IN:
		if v.Expr = s.inList(left, right.GetList().GetItems()); operator == "<>" {
			v.Expr = not(v.Expr)
		}
		return v
	case pg.A_Expr_Kind_AEXPR_SIMILAR:
		return value{Expr: s.similar(operator, s.expression(left), s.expressions(right.GetFuncCall().GetArgs()))}
	}
	switch _, compares := comparisons[operator]; {
	case left == nil:
		return s.unary(operator, s.expression(right))
	case compares && left.GetRowExpr() != nil && right.GetSubLink() != nil:
		unsupported("a row that is compared with that of a subquery; use IN")
	case compares:
		return value{Expr: s.compareRows(operator, s.row(left), s.row(right))}
	case operator == "+" || operator == "-":
		return s.sum(operator, s.operand(left), s.operand(right))
	case builtIn(right.GetFuncCall().GetFuncname()) == "like_escape" && len(right.GetFuncCall().GetArgs()) == 2 && strings.Contains(operator, "~~"):
		x, args := s.expression(left), s.expressions(right.GetFuncCall().GetArgs())
		return value{Expr: s.like(operator, x, args[0], s.constant(args[1], "an escape character", textLiteral("")))}
	}
	return s.binary(operator, s.expression(left), s.expression(right))
}

func (s *scope) unary(operator string, x value) value {
	switch operator {
	case "+":
		e := s.as(x, float64Type)
		call("abs", e) // It takes the same types.
		return value{Expr: e, numeric: x.numeric}
	case "-":
		return value{Expr: negated(s.as(x, float64Type)), numeric: x.numeric}
	case "~":
		return value{Expr: call("bitwise_not", s.as(x, int64Type))}
	case "@":
		return s.apply("abs", []value{x})
	case "|/":
		return s.apply("sqrt", []value{x})
	case "||/":
		return s.apply("cbrt", []value{x})
	}
	unsupported("the prefix operator %s", operator)
	return value{}
}

// negated keeps a literal one, as in -1::real.
func negated(x expr.Expr) expr.Expr {
	e := call("negate", x)
	l, ok := x.(*expr.Literal)
	switch {
	case !ok || l.IsNull():
	case l.Type().ID == types.Float32:
		return expr.Float32(float32(-l.Float()))
	case l.Type().ID == types.Float64:
		return expr.Float64(-l.Float())
	default:
		if opposite, err := expr.NewBigInt(l.Type(), l.Int().Neg(l.Int())); err == nil {
			return opposite
		}
	}
	return e
}

// operatorFunctions has the function that an operator stands for.
var operatorFunctions = map[string]string{
	"%": "mod", "^": "power", "^@": "starts_with",
	"&": "bitwise_and", "|": "bitwise_or", "#": "bitwise_xor",
}

func (s *scope) binary(operator string, x, y value) value {
	if _, ok := comparisons[operator]; ok {
		return value{Expr: s.compare(operator, x, y)}
	}
	switch operator {
	case "*", "/":
		return s.product(operator, x, y)
	case "<<", ">>":
		return value{Expr: s.shift(operator, s.as(x, int32Type), s.as(y, int32Type))}
	case "||":
		return value{Expr: s.concatenate(x, y)}
	case "~~", "!~~", "~~*", "!~~*":
		return value{Expr: s.like(operator, x, y, textLiteral(`\`))}
	case "~", "!~", "~*", "!~*":
		return value{Expr: matches(operator, s.as(x, textType), s.as(y, textType))}
	}
	if operatorFunctions[operator] == "" {
		unsupported("the operator %s", operator)
	}
	return s.apply(operatorFunctions[operator], []value{x, y})
}

// numbers types the operands of arithmetic.
func (s *scope) numbers(x, y value) (_, _ expr.Expr) {
	if x.isUnknown() && y.isUnknown() {
		return s.as(x, float64Type), s.as(y, float64Type)
	}
	first := s.typed(x)
	if !y.isUnknown() {
		first = s.as(x, y.Type())
	}
	second := s.as(y, first.Type())
	if !valueType(first).IsNumber() || !valueType(second).IsNumber() {
		return first, second
	}
	// A real stays one only beside another.
	if a, b := valueType(first), valueType(second); (a.ID == types.Float32) != (b.ID == types.Float32) {
		return s.cast(first, float64Type), s.cast(second, float64Type)
	}
	return first, second
}

// arithmetic calls the function of an operator, and names the operator if there is none for the types.
func arithmetic(operator, function string, x, y expr.Expr) expr.Expr {
	e, err := expr.NewCall(function, []expr.Expr{x, y})
	if errors.Is(err, types.ErrInvalidType) || errors.Is(err, types.ErrTypeMismatch) {
		fail(types.ErrInvalidType, "there is no operator %s %s %s", TypeName(x.Type()), operator, TypeName(y.Type()))
	}
	return folded(must(e, err))
}

func (s *scope) sum(operator string, x, y value) value {
	function := map[string]string{"+": "add", "-": "subtract"}[operator]
	if operator == "+" && (valueType(y).IsTimestamp() || x.months != nil || valueType(x).IsInterval() && valueType(y).TimeOfDay) {
		x, y = y, x
	}
	t := valueType(x)
	if x.months != nil || y.months != nil && !t.IsTimestamp() {
		unsupported("a sum of intervals that have both months and days or time")
	}
	switch {
	case t.TimeOfDay:
		return value{Expr: s.moveTime(operator, function, x.Expr, y)}
	case x.isUnknown() && valueType(y).IsInterval():
		x = value{Expr: s.as(x, timestampType)}
	case t.IsTimestamp() && y.isUnknown() && operator == "+":
		y = s.step(y, t)
	case !t.IsTimestamp():
		first, second := s.numbers(x, y)
		return value{Expr: arithmetic(operator, function, first, second), numeric: anyNumeric(x, y)}
	}
	time, step := s.typed(x), s.as(y, t)
	if t.IsDate() && valueType(step).TimeOfDay {
		step = s.sinceMidnight(step)
	}
	if y.months != nil {
		time = call(function, time, y.months)
	}
	e := arithmetic(operator, function, onClockOf(time, step.Type()), onClockOf(step, time.Type()))
	if valueType(step).IsInterval() && valueType(e).IsDate() {
		e = s.cast(e, timestampType)
	} else if e.Type().IsInteger() {
		return s.narrowed(e)
	}
	return value{Expr: e}
}

func (s *scope) sinceMidnight(time expr.Expr) expr.Expr {
	return s.cast(s.cast(s.cast(time, timeType), int64Type), durationType)
}

// moveTime is the difference of two times of day, or one moved around the clock.
func (s *scope) moveTime(operator, function string, x expr.Expr, y value) expr.Expr {
	if operator == "-" && (y.isUnknown() || valueType(y).TimeOfDay) {
		return call(function, s.sinceMidnight(x), s.sinceMidnight(s.as(y, timeType)))
	}
	step := s.as(y, durationType)
	if t := valueType(step); !t.IsInterval() || t.IsMonthInterval() {
		return arithmetic(operator, function, x, step)
	}
	return s.cast(call(function, call("add", must(expr.NewInt(timestampType, 0)), s.sinceMidnight(x)), step), timeType)
}

// step types what is added to a time: text is an interval, and any other parameter days of a date.
func (s *scope) step(v value, time types.DataType) value {
	if l, _ := v.Expr.(*expr.Literal); !l.IsNull() {
		return intervalValue(parseInterval(l.Text(), 0))
	}
	if time.IsDate() {
		return value{Expr: s.as(v, int32Type)}
	}
	return value{Expr: s.as(v, durationType)}
}

func (s *scope) product(operator string, x, y value) value {
	function := map[string]string{"*": "multiply", "/": "divide"}[operator]
	if operator == "*" && valueType(y).IsInterval() {
		x, y = y, x
	}
	if t := valueType(x); t.IsInterval() {
		factor := s.as(y, int64Type)
		if t.IsMonthInterval() || !valueType(factor).IsNumber() || operator == "*" && valueType(factor).IsInteger() {
			return value{Expr: arithmetic(operator, function, x.Expr, factor)}
		}
		ticks := s.cast(s.cast(s.cast(x.Expr, durationType), int64Type), float64Type)
		return value{Expr: s.cast(s.cast(call(function, ticks, factor), int64Type), durationType)}
	}
	first, second := s.numbers(x, y)
	numeric := anyNumeric(x, y)
	if operator == "/" && numeric && valueType(first).IsInteger() && valueType(second).IsInteger() {
		first = s.cast(first, float64Type)
	}
	e := arithmetic(operator, function, first, second)
	if e.Type().Precision == maxDigits { // It may have given up places for the ten or more digits of an integer's type.
		if spared := arithmetic(operator, function, asWritten(x, first), asWritten(y, second)); spared.Type().Scale > e.Type().Scale {
			e = spared
		}
	}
	return value{Expr: e, numeric: numeric}
}

// asWritten returns e, the typed v, as a decimal of just its digits if it is an integer in the statement's text.
func asWritten(v value, e expr.Expr) expr.Expr {
	if l, ok := e.(*expr.Literal); ok && v.open == nil && !l.IsNull() && l.Type().IsInteger() {
		return decimalLiteral(l.Int().String())
	}
	return e
}

// shift counts the places modulo the width, as PostgreSQL does.
func (s *scope) shift(operator string, x, places expr.Expr) expr.Expr {
	bits := int32(max(32, 8*valueType(x).Width()))
	return arithmetic(operator, map[string]string{"<<": "shift_left", ">>": "shift_right"}[operator], x, call("bitwise_and", places, expr.Int32(bits-1)))
}

// longestJoined bounds the bytes of constants that || joins to one, which may then be a pattern or an interval.
const longestJoined = 1 << 14

func (s *scope) concatenate(x, y value) expr.Expr {
	first, second := s.typed(x), s.typed(y)
	if !valueType(first).IsText() && !valueType(second).IsText() {
		return arithmetic("||", "str_concat", first, second)
	}
	first, second = s.cast(first, textType), s.cast(second, textType)
	if x, ok := first.(*expr.Literal); ok {
		if y, ok := second.(*expr.Literal); ok && (x.IsNull() || y.IsNull()) {
			return expr.Null(textType)
		} else if ok && len(x.Text())+len(y.Text()) <= longestJoined {
			return textLiteral(x.Text() + y.Text())
		}
	}
	// A chain is one call, which builds one string.
	operands := []expr.Expr{first}
	if c, ok := first.(*expr.Call); ok && c.Function().Name == "str_concat" {
		operands = slices.Clone(c.Args())
	}
	return call("str_concat", append(operands, second)...)
}

// negatedIf applies the ! at the start of an operator.
func negatedIf(operator string, e expr.Expr) expr.Expr {
	if operator[0] == '!' {
		return not(e)
	}
	return e
}

func (s *scope) like(operator string, x, pattern value, escape *expr.Literal) expr.Expr {
	function, args := "like", []expr.Expr{s.as(x, textType), s.as(pattern, textType)}
	if strings.HasSuffix(operator, "*") {
		function = "ilike"
	}
	if escape.IsNull() {
		return expr.Null(booleanType)
	}
	if l, ok := args[1].(*expr.Literal); escape.Text() != "" && (!ok || strings.Contains(l.Text(), escape.Text())) {
		args = append(args, escape)
	}
	return negatedIf(operator, call(function, args...))
}
