package sql

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/decorrelate"
	"warpflight/plan/ir"
)

// comparisons has the function of each comparison, and the operator of its opposite.
var comparisons = map[string]struct{ function, opposite string }{
	"=": {"equal", "<>"}, "<>": {"not_equal", "="}, "<": {"lt", ">="}, ">": {"gt", "<="}, "<=": {"lte", ">"}, ">=": {"gte", "<"},
}

func not(e expr.Expr) expr.Expr { return call("not", e) }

// comparands types two values for a comparison. A literal takes the type of the other side if that holds it.
func (s *scope) comparands(x, y value) []expr.Expr {
	if s.level == nil { // A filter that cannot fail may run sooner. Elsewhere the narrow form may be a key of the groups.
		x.Expr, y.Expr = cmp.Or(x.wide, x.Expr), cmp.Or(y.wide, y.Expr)
	}
	pair := s.alike([]value{s.inDays(x, y), s.inDays(y, x)})
	pair[1] = fitted(pair[1], pair[0].Type())
	pair[0] = fitted(pair[0], pair[1].Type())
	return pair
}

func (s *scope) compare(operator string, x, y value) expr.Expr {
	return call(comparisons[operator].function, s.comparands(x, y)...)
}

// pairwise applies test to the fields of two rows.
func pairwise(x, y []value, test func(x, y value) expr.Expr) []expr.Expr {
	if len(x) != len(y) {
		invalid("rows of %d and %d values are compared", len(x), len(y))
	}
	return ir.Each(ir.Positions(len(x)), func(i int) expr.Expr { return test(x[i], y[i]) })
}

// compareRows orders rows by their first fields that differ.
func (s *scope) compareRows(operator string, x, y []value) expr.Expr {
	tests := pairwise(x, y, func(x, y value) expr.Expr { return s.compare(operator, x, y) })
	switch operator {
	case "=":
		return connect("and", tests)
	case "<>":
		return connect("or", tests)
	}
	e := tests[len(tests)-1]
	for i := len(x) - 2; i >= 0; i-- {
		e = call("or", s.compare(operator[:1], x[i], y[i]), call("and", s.compare("=", x[i], y[i]), e))
	}
	return e
}

func (s *scope) isDistinct(n *pg.A_Expr) expr.Expr {
	function, connective := "is_distinct_from", "or"
	if n.GetKind() == pg.A_Expr_Kind_AEXPR_NOT_DISTINCT {
		function, connective = "is_not_distinct_from", "and"
	}
	return connect(connective, pairwise(s.row(n.GetLexpr()), s.row(n.GetRexpr()), func(x, y value) expr.Expr { return call(function, s.comparands(x, y)...) }))
}

func (s *scope) between(n *pg.A_Expr) expr.Expr {
	x, bounds, kind := s.row(n.GetLexpr()), ir.Each(n.GetRexpr().GetList().GetItems(), s.row), n.GetKind()
	within := func(low, high []value) expr.Expr {
		return call("and", s.compareRows(">=", x, low), s.compareRows("<=", x, high))
	}
	e := within(bounds[0], bounds[1])
	if kind == pg.A_Expr_Kind_AEXPR_BETWEEN_SYM || kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM {
		e = call("or", e, within(bounds[1], bounds[0]))
	}
	if kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN || kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM {
		return not(e)
	}
	return e
}

// longestRowList is the most rows of an IN list that are compared one by one. More are joined.
const longestRowList = 32

func (s *scope) inList(left *pg.Node, items []*pg.Node) expr.Expr {
	x, rows := s.row(left), ir.Each(items, s.row)
	if len(x) == 1 && !slices.ContainsFunc(rows, func(row []value) bool { return len(row) > 1 }) {
		return s.among(x[0], ir.Each(rows, func(row []value) value { return row[0] }), true)
	}
	if len(rows) <= longestRowList || slices.ContainsFunc(rows, func(row []value) bool { return !allLiterals(exprsOf(row)) }) {
		return connect("or", ir.Each(rows, func(row []value) expr.Expr { return s.compareRows("=", x, row) }))
	}
	needles := ir.Each(x, s.typed)
	typed := ir.Each(rows, func(row []value) []value {
		return ir.Each(pairwise(x, row, func(x, y value) expr.Expr { return s.comparands(x, y)[1] }), func(e expr.Expr) value { return value{Expr: e} })
	})
	return must(s.In(needles, decorrelate.Query{Rel: s.rowsOf(typed).rel}))
}

func allLiterals(exprs []expr.Expr) bool {
	return !slices.ContainsFunc(exprs, func(e expr.Expr) bool { return !ir.IsLiteral(e) })
}

// among is x IN (options), which are listed or else the elements of an array.
func (s *scope) among(x value, options []value, listed bool) expr.Expr {
	if x.open != nil {
		x = value{Expr: s.alike(append([]value{x}, options...))[0]}
	}
	t := valueType(x)
	return must(expr.NewIn(x.Expr, ir.Each(options, func(v value) expr.Expr {
		if t.ID == types.Float32 && listed && len(options) > 1 && valueType(v).IsExact() { // As PostgreSQL reads a list, but not one value.
			return s.cast(v.Expr, t)
		}
		return fitted(onClockOf(s.as(v, t), t), t)
	})))
}

// quantified is x op ANY (array) or x op ALL (array).
func (s *scope) quantified(n *pg.A_Expr) expr.Expr {
	operator, x, array := builtIn(n.GetName()), s.expression(n.GetLexpr()), s.expression(n.GetRexpr())
	var elements []value
	if array.open != nil && array.open.array {
		elements = array.open.elements
	} else {
		list, ok := s.as(array, types.ListOf(types.Item(plain(s.typed(x).Type())))).(*expr.Literal)
		if !ok || list.Type().ID != types.List {
			unsupported("ANY or ALL over other than a subquery or a constant array")
		}
		if list.IsNull() {
			return expr.Null(booleanType)
		}
		elements = ir.Each(list.Elements(), func(l *expr.Literal) value { return value{Expr: l} })
		for i := range elements {
			if array.open != nil {
				elements[i].open = &open{place: array.open.place}
			}
		}
	}
	connective := "or"
	if n.GetKind() == pg.A_Expr_Kind_AEXPR_OP_ALL {
		connective = "and"
	}
	switch {
	case operator == "=" && connective == "or":
		return s.among(x, elements, false)
	case operator == "<>" && connective == "and":
		return not(s.among(x, elements, false))
	}
	return connect(connective, ir.Each(elements, func(y value) expr.Expr { return s.binary(operator, x, y).Expr }))
}

// subquery binds those of one SELECT that are written alike once, so that GROUP BY and DISTINCT find them equal.
func (s *scope) subquery(n *pg.SubLink) value {
	if s.level == nil || s.level.subqueries == nil {
		return s.newSubquery(n)
	}
	d := s.digestOf(n)
	v, ok := s.level.subqueries[d]
	if !ok {
		v = s.newSubquery(n)
		// One that compares an aggregate or a window is not allowed in every clause.
		if !slices.ContainsFunc(s.Reads(v.Expr), func(position int) bool { return position >= len(s.fields) }) {
			s.level.subqueries[d] = v
		}
	}
	return v
}

func (s *scope) newSubquery(n *pg.SubLink) value {
	if s.Batch != nil {
		check(ErrRowByRow)
	}
	env, place := s.inside(), s.place
	if query := n.GetSubselect().GetSelectStmt(); n.GetSubLinkType() == pg.SubLinkType_EXISTS_SUBLINK &&
		len(query.GetFromClause()) > 0 && len(query.GetTargetList()) == 0 {
		query.TargetList = []*pg.Node{pg.MakeResTargetNodeWithVal(pg.MakeAConstIntNode(1, place), place)}
	}
	r := s.subselect(n.GetSubselect(), env)
	q := decorrelate.Query{Rel: r.rel, Outer: env.outer.bindings}
	s.place = place
	switch kind := n.GetSubLinkType(); kind { //nolint:exhaustive // The parser makes only one other.
	case pg.SubLinkType_EXISTS_SUBLINK:
		return value{Expr: must(s.Exists(q)), name: "exists"}
	case pg.SubLinkType_EXPR_SUBLINK:
		return value{Expr: must(s.Scalar(q)), name: r.columns[0].name, numeric: r.columns[0].numeric}
	case pg.SubLinkType_ANY_SUBLINK, pg.SubLinkType_ALL_SUBLINK:
		operator := "="
		if len(n.GetOperName()) > 0 {
			operator = builtIn(n.GetOperName())
		}
		comparison, ok := comparisons[operator]
		if !ok {
			unsupported("the operator %s with ANY or ALL of a subquery", operator)
		}
		if kind == pg.SubLinkType_ANY_SUBLINK {
			return value{Expr: s.anyRow(s.row(n.GetTestexpr()), operator, r, q)}
		}
		return value{Expr: not(s.anyRow(s.row(n.GetTestexpr()), comparison.opposite, r, q))}
	}
	unsupported("ARRAY of a subquery")
	return value{}
}

func (s *scope) anyRow(x []value, operator string, r relation, q decorrelate.Query) expr.Expr {
	var candidates []expr.Expr
	needles := pairwise(x, outputsOf(r), func(x, y value) expr.Expr {
		pair := s.comparands(x, y)
		candidates = append(candidates, pair[1])
		return pair[0]
	})
	if q.Rel = projected(q.Rel, candidates); operator == "=" {
		return must(s.In(needles, q))
	}
	if len(needles) > 1 {
		unsupported("a row that is compared with those of a subquery other than by IN")
	}
	return must(s.Any(needles[0], comparisons[operator].function, q))
}
