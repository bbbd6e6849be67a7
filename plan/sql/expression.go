package sql

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

func (s *scope) expression(n *pg.Node) value {
	v := s.operand(n)
	if v.months != nil {
		s.enter(n)
		unsupported("an interval of both months and days or time, unless it is added to or subtracted from a time")
	}
	return v
}

func (s *scope) expressions(nodes []*pg.Node) []value { return ir.Each(nodes, s.expression) }

// operand is expression for a place that takes any interval.
func (s *scope) operand(n *pg.Node) (v value) {
	before := s.enter(n)
	switch x := body(n).(type) {
	case *pg.ColumnRef:
		v = s.reference(x)
	case *pg.A_Const:
		v = s.literal(x)
	case *pg.ParamRef:
		v = s.parameter(int(x.GetNumber()))
	case *pg.TypeCast:
		v = s.typeCast(x)
	case *pg.A_Expr:
		v = s.operation(x)
	case *pg.BoolExpr:
		v.Expr = call(connectives[x.GetBoolop()], ir.Each(x.GetArgs(), s.condition)...)
	case *pg.NullTest:
		v.Expr = s.nullTest(x)
	case *pg.BooleanTest:
		v.Expr = call(booleanTests[x.GetBooltesttype()], s.condition(x.GetArg()))
	case *pg.CaseExpr:
		v = s.caseOf(x)
	case *pg.CoalesceExpr:
		v = s.oneOf("coalesce", "", x.GetArgs())
	case *pg.MinMaxExpr:
		v = s.oneOf(extremes[x.GetOp()], "_skip_null", x.GetArgs())
	case *pg.FuncCall:
		v = s.function(x)
	case *pg.SQLValueFunction:
		v = s.keywordFunction(x)
	case *pg.GroupingFunc:
		v = s.groupingMask(x)
	case *pg.SubLink:
		v = s.subquery(x)
	case *pg.A_ArrayExpr:
		elements := s.expressions(x.GetElements())
		v = value{Expr: expr.Null(types.DataType{}), open: &open{place: s.place, array: true, elements: elements}, name: "array"}
	case *pg.A_Indirection:
		v = s.indirection(x)
	case *pg.CollateClause:
		if name := builtIn(x.GetCollname()); name != "C" && name != "POSIX" {
			s.refuse(n)
		}
		v = s.expression(x.GetArg())
	default:
		s.refuse(n)
	}
	s.place = before
	return v
}

var (
	connectives = map[pg.BoolExprType]string{pg.BoolExprType_AND_EXPR: "and", pg.BoolExprType_OR_EXPR: "or", pg.BoolExprType_NOT_EXPR: "not"}
	extremes    = map[pg.MinMaxOp]string{pg.MinMaxOp_IS_GREATEST: "greatest", pg.MinMaxOp_IS_LEAST: "least"}

	booleanTests = map[pg.BoolTestType]string{
		pg.BoolTestType_IS_TRUE: "is_true", pg.BoolTestType_IS_NOT_TRUE: "is_not_true", pg.BoolTestType_IS_FALSE: "is_false",
		pg.BoolTestType_IS_NOT_FALSE: "is_not_false", pg.BoolTestType_IS_UNKNOWN: "is_null", pg.BoolTestType_IS_NOT_UNKNOWN: "is_not_null",
	}
)

// condition binds an expression that must be boolean.
func (s *scope) condition(n *pg.Node) expr.Expr {
	e := s.as(s.expression(n), booleanType)
	if t := valueType(e); !t.IsBoolean() && t.ID != types.Empty {
		s.enter(n)
		fail(types.ErrInvalidType, "a condition must be boolean, not %s", TypeName(t))
	}
	return e
}

func (s *scope) parameter(number int) value {
	if s.Batch != nil {
		return value{Expr: s.inSessionZone(expr.NewColumn(number-1, s.Batch.Schema().Fields[number-1]))}
	}
	v := value{Expr: expr.Null(types.DataType{}), open: &open{place: s.place, parameter: number}}
	if !s.Describe && s.Parameters[number-1] != nil {
		v.Expr = s.inSessionZone(s.Parameters[number-1])
	}
	return v
}

// inSessionZone takes a client's zone off an instant, as that is no part of its value.
func (b *binder) inSessionZone(e expr.Expr) expr.Expr {
	t := valueType(e)
	if t.TimeZone == "" {
		return e
	}
	t.TimeZone = instantType.TimeZone
	return b.cast(e, t)
}

// row binds the fields of a row constructor, or any other expression as a row of one.
func (s *scope) row(n *pg.Node) []value {
	if row := n.GetRowExpr(); len(row.GetArgs()) > 0 {
		return s.expressions(row.GetArgs())
	}
	return []value{s.expression(n)}
}

func (s *scope) nullTest(n *pg.NullTest) expr.Expr {
	name := "is_null"
	if n.GetNulltesttype() == pg.NullTestType_IS_NOT_NULL {
		name = "is_not_null"
	}
	return connect("and", ir.Each(s.row(n.GetArg()), func(v value) expr.Expr { return call(name, s.typed(v)) }))
}

// connect is an "and" or an "or" of any number of conditions.
func connect(name string, conditions []expr.Expr) expr.Expr {
	if len(conditions) == 1 {
		return conditions[0]
	}
	return call(name, conditions...)
}

func (s *scope) oneOf(name, variant string, nodes []*pg.Node) value {
	args := s.expressions(nodes)
	return value{Expr: call(name+variant, s.merged(args)...), numeric: anyNumeric(args...), name: name}
}

func (s *scope) caseOf(n *pg.CaseExpr) value {
	var subject value
	if n.GetArg() != nil {
		subject = s.expression(n.GetArg())
	}
	var branches []expr.When
	var results []value
	for _, item := range n.GetArgs() {
		when := item.GetCaseWhen()
		if n.GetArg() == nil {
			branches = append(branches, expr.When{If: s.condition(when.GetExpr())})
		} else {
			branches = append(branches, expr.When{If: s.compare("=", subject, s.expression(when.GetExpr()))})
		}
		results = append(results, s.expression(when.GetResult()))
	}
	otherwise := s.null()
	if n.GetDefresult() != nil {
		otherwise = s.expression(n.GetDefresult())
	}
	results = append(results, otherwise)
	exprs := s.merged(results)
	for i := range branches {
		branches[i].Then = exprs[i]
	}
	v := value{Expr: must(expr.NewCase(branches, exprs[len(branches)])), numeric: anyNumeric(results...), name: otherwise.name}
	if otherwise.name == "" || otherwise.weak {
		v.name, v.weak = "case", true
	}
	return v
}

// indirection follows fields and subscripts, which count from 1.
func (s *scope) indirection(n *pg.A_Indirection) value {
	v := s.expression(n.GetArg())
	s.enter(n.GetArg())
	v = value{Expr: s.typed(v), name: v.name}
	for _, step := range n.GetIndirection() {
		switch subscript := step.GetAIndices(); {
		case step.GetString_() != nil:
			v = structField(v, step.GetString_().GetSval())
		case subscript == nil:
			unsupported(".* after an expression")
		case subscript.GetIsSlice():
			unsupported("a slice of an array")
		default:
			v.Expr = call(expr.ExtractListElement, v.Expr, fromZero(s.as(s.expression(subscript.GetUidx()), int32Type)))
		}
	}
	return v
}

// fromZero turns a subscript into an offset, which is null where the subscript is below 1.
func fromZero(subscript expr.Expr) expr.Expr {
	if l, ok := subscript.(*expr.Literal); ok && l.Int().Sign() > 0 {
		return call("subtract", subscript, expr.Int32(1))
	}
	return when(call("gt", subscript, expr.Int32(0)), call("subtract", subscript, expr.Int32(1)), nil)
}

// when is a CASE of one branch. otherwise may be nil.
func when(condition, then, otherwise expr.Expr) expr.Expr {
	return must(expr.NewCase([]expr.When{{If: condition, Then: then}}, otherwise))
}

// arguments binds those of a call. The named ones are the options of the function table.
func (s *scope) arguments(n *pg.FuncCall) (args []value, options []expr.Option) {
	if n.GetFuncVariadic() {
		unsupported("VARIADIC")
	}
	named := slices.IndexFunc(n.GetArgs(), func(arg *pg.Node) bool { return arg.GetNamedArgExpr() != nil })
	if named < 0 {
		return s.expressions(n.GetArgs()), nil
	}
	for _, item := range n.GetArgs()[named:] {
		arg := item.GetNamedArgExpr()
		if arg.GetArg().GetAConst().GetSval() == nil {
			s.enter(item)
			invalid("a call ends with its options, each of which is written name => 'value'")
		}
		options = append(options, option(arg.GetName(), arg.GetArg().GetAConst().GetSval().GetSval()))
	}
	return s.expressions(n.GetArgs()[:named]), options
}
