package sql

import (
	"maps"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/build"
	"warpflight/plan/ir"
)

// commonTable holds the tables of one WITH clause. Each reader gets the same relation, which is thus shared.
type commonTable struct {
	finder finder // The positions are in tables.
	tables []relation
	around *commonTable
}

func (c *commonTable) find(name Name) (relation, bool) {
	for ; c != nil && name.Schema == ""; c = c.around {
		if matches := c.finder.all(name.Table); len(matches) > 1 {
			invalid("the table name %.200q is ambiguous", name.Table)
		} else if len(matches) == 1 {
			return c.tables[matches[0].position], true
		}
	}
	return relation{}, false
}

func (c *commonTable) listed() (tables []Listing) {
	for ; c != nil; c = c.around {
		for _, name := range slices.Sorted(maps.Keys(c.finder)) {
			tables = append(tables, Listing{Name: Name{Table: name}})
		}
	}
	return tables
}

func (b *binder) withClause(n *pg.WithClause, env environment) environment {
	if n == nil {
		return env
	}
	b.place = n.GetLocation()
	only(n, "ctes")
	env.with = &commonTable{finder: finder{}, around: env.with}
	for _, item := range n.GetCtes() {
		cte := item.GetCommonTableExpr()
		b.enter(item)
		only(cte, "ctename", "aliascolnames", "ctematerialized", "ctequery") // MATERIALIZED is a hint, and changes no answer.
		if slices.Contains(namesOf(env.with.finder.all(cte.GetCtename())), cte.GetCtename()) {
			invalid("WITH defines %.200q twice", cte.GetCtename())
		}
		r := b.subselect(cte.GetCtequery(), env)
		b.enter(item)
		env.with.finder.add(column{name: cte.GetCtename(), position: len(env.with.tables)})
		env.with.tables = append(env.with.tables, r.renamed(words(cte.GetAliascolnames())))
	}
	return env
}

// subselect binds a node that must be a query.
func (b *binder) subselect(n *pg.Node, env environment) relation {
	if n.GetSelectStmt() == nil {
		unsupported("%s in place of a query", syntax(body(n).ProtoReflect().Descriptor().Name()))
	}
	return b.query(n.GetSelectStmt(), env)
}

// query binds a SELECT, VALUES or set operation. The result has just its columns, in their order.
func (b *binder) query(n *pg.SelectStmt, env environment) (r relation) {
	if len(n.GetTargetList()) > 0 {
		b.enter(n.GetTargetList()[0])
	}
	only(n, "distinct_clause", "target_list", "from_clause", "where_clause", "group_clause", "group_distinct", "having_clause",
		"window_clause", "values_lists", "sort_clause", "limit_offset", "limit_count", "limit_option", "with_clause", "op", "all", "larg", "rarg")
	env = b.withClause(n.GetWithClause(), env)
	switch {
	case n.GetLarg() != nil:
		r = b.setOperation(n, env)
	case len(n.GetValuesLists()) > 0:
		r = b.scope(oneRow(), env, "VALUES").values(n.GetValuesLists())
	default:
		return b.selectRows(n, env)
	}
	if isBare(n) {
		return r
	}
	s := b.scope(r, env, "ORDER BY")
	out := newOutput(ir.Each(r.columns, func(c column) value { return s.read(c, s, nil) }))
	s.orderBy(out, n.GetSortClause())
	return s.arrange(r.rel, out, n)
}

// isBare reports whether n neither orders nor limits its rows.
func isBare(n *pg.SelectStmt) bool {
	return len(n.GetSortClause()) == 0 && n.GetLimitCount() == nil && n.GetLimitOffset() == nil
}

// operands returns the queries of a set operation. A chain of like unions is one.
func operands(n *pg.SelectStmt) []*pg.SelectStmt {
	reversed, left := []*pg.SelectStmt{n.GetRarg()}, n.GetLarg()
	for n.GetOp() == pg.SetOperation_SETOP_UNION && left.GetOp() == n.GetOp() && left.GetAll() == n.GetAll() &&
		isBare(left) && left.GetWithClause() == nil && len(left.GetLockingClause()) == 0 {
		reversed, left = append(reversed, left.GetRarg()), left.GetLarg()
	}
	reversed = append(reversed, left)
	slices.Reverse(reversed)
	return reversed
}

func (b *binder) setOperation(n *pg.SelectStmt, env environment) relation {
	var sides []relation
	for _, operand := range operands(n) {
		sides = append(sides, b.query(operand, env))
		if first, own := len(sides[0].columns), len(sides[len(sides)-1].columns); own != first {
			invalid("the queries of a set operation have %d and %d columns", first, own)
		}
	}
	values := ir.Each(sides, outputsOf)
	result := relation{columns: slices.Clone(sides[0].columns)}
	for c := range result.columns {
		cells := ir.Each(values, func(side []value) value { return side[c] })
		for i, e := range b.merged(cells) {
			values[i][c].Expr = e
		}
		result.columns[c].constant, result.columns[c].numeric = nil, anyNumeric(cells...)
	}
	inputs := must(ir.Conform(ir.Each(ir.Positions(len(sides)), func(i int) ir.Rel { return projected(sides[i].rel, exprsOf(values[i])) })))
	kind := ir.LeftSemi
	if n.GetOp() == pg.SetOperation_SETOP_EXCEPT {
		kind = ir.LeftAnti
	}
	switch {
	case n.GetOp() == pg.SetOperation_SETOP_UNION:
		result.rel = build.UnionAll(inputs)
	case n.GetAll():
		result.rel = must(build.MatchingCopies(kind, inputs...))
	default:
		result.rel = build.Matching(kind, inputs...)
	}
	if check(b.Count(result.width())); !n.GetAll() {
		result.rel = build.Distinct(result.rel)
	}
	return result
}

// outputsOf returns the columns of a query, or for one that is an open constant that value.
func outputsOf(r relation) []value {
	columns := ir.Columns(r.rel)
	return ir.Each(r.columns, func(c column) value {
		if c.constant != nil {
			return *c.constant
		}
		return value{Expr: columns[c.position], numeric: c.numeric}
	})
}

// projected is a project of expressions without subqueries, or input if they are just its columns.
func projected(input ir.Rel, exprs []expr.Expr) ir.Rel {
	if slices.EqualFunc(exprs, ir.Columns(input), expr.Same) {
		return input
	}
	return must(ir.NewProject(input, exprs))
}

// output is what a query returns, and what it is ordered by.
type output struct {
	items  []value
	finder finder
	// exprs has the items, and then whatever else order and on read.
	exprs []expr.Expr
	order []ordering
	// on lists the keys of DISTINCT ON.
	on []int
}

// ordering is a sort key that is a position among an output's expressions.
type ordering struct {
	position               int
	descending, nullsFirst bool
}

func newOutput(items []value) *output {
	out := &output{items: items, exprs: exprsOf(items)}
	out.finder = newFinder(out.columns())
	return out
}

func (o *output) columns() []column {
	return ir.Each(ir.Positions(len(o.items)), func(i int) column {
		return column{name: o.items[i].name, position: i, numeric: o.items[i].numeric}
	})
}

// item returns the position of the item that n means by its number or its name, if it does.
func (o *output) item(n *pg.Node, clause string) (int, bool) {
	if constant := n.GetAConst(); constant != nil {
		number := int(constant.GetIval().GetIval())
		if constant.GetIval() == nil {
			invalid("a constant in %s must be the number of a column", clause)
		} else if number < 1 || number > len(o.items) {
			invalid("%s position %d is not in the select list", clause, number)
		}
		return number - 1, true
	}
	name, ok := bareName(n)
	matches := o.finder.all(name)
	if !ok || len(matches) == 0 {
		return 0, false
	}
	for _, c := range matches[1:] {
		if !expr.Same(o.exprs[c.position], o.exprs[matches[0].position]) {
			invalid("%s %.200q is ambiguous", clause, name)
		}
	}
	return matches[0].position, true
}

func bareName(n *pg.Node) (string, bool) {
	if ref := n.GetColumnRef(); len(ref.GetFields()) == 1 && !isStar(ref) {
		return words(ref.GetFields())[0], true
	}
	return "", false
}

// position returns where the output has what n means, and adds it if need be.
func (s *scope) position(out *output, n *pg.Node, clause string) int {
	s.enter(n)
	var e expr.Expr
	if i, ok := out.item(n, clause); ok {
		e = out.exprs[i]
	} else {
		e = s.typed(s.expression(n))
	}
	i := slices.IndexFunc(out.exprs, func(other expr.Expr) bool { return expr.Same(e, other) })
	if i < 0 {
		i, out.exprs = len(out.exprs), append(out.exprs, e)
		checkListLength(len(out.exprs) - len(out.items))
	}
	return i
}

// The limits of one query: the columns that it returns, and the expressions that it groups or orders by.
const (
	MaxColumns = 1 << 15
	MaxKeys    = 4096
)

func checkListLength(n int) {
	if n > MaxKeys {
		invalid("more than %d keys", MaxKeys)
	}
}

func (s *scope) orderBy(out *output, items []*pg.Node) {
	checkListLength(len(items))
	for _, item := range items {
		position := s.position(out, item.GetSortBy().GetNode(), "ORDER BY")
		key := direction(item.GetSortBy(), nil)
		out.order = append(out.order, ordering{position, key.Descending, key.NullsFirst})
	}
}

// direction orders by e as n says. Nulls are above every value.
func direction(n *pg.SortBy, e expr.Expr) expr.SortKey {
	only(n, "node", "sortby_dir", "sortby_nulls")
	key := expr.SortKey{Expr: e, Descending: n.GetSortbyDir() == pg.SortByDir_SORTBY_DESC}
	key.NullsFirst = n.GetSortbyNulls() == pg.SortByNulls_SORTBY_NULLS_FIRST || key.Descending && n.GetSortbyNulls() != pg.SortByNulls_SORTBY_NULLS_LAST
	return key
}

// arrange computes an output over input, and then applies the DISTINCT, ORDER BY and LIMIT of n.
func (s *scope) arrange(input ir.Rel, out *output, n *pg.SelectStmt) relation {
	project := must(s.Project(input, out.exprs))
	for i, item := range out.items {
		project.Output[i].Name = item.name
	}
	check(s.Count(len(out.exprs)))
	rel, columns := ir.Rel(project), ir.Columns(project)
	keys := ir.Each(out.order, func(o ordering) expr.SortKey {
		return expr.SortKey{Expr: columns[o.position], Descending: o.descending, NullsFirst: o.nullsFirst}
	})
	if len(out.on) > 0 {
		rel = firstOfEach(rel, out.on, keys)
	} else if len(n.GetDistinctClause()) > 0 {
		rel = build.Distinct(rel)
	}
	limits := s.scope(oneRow(), s.environment, "LIMIT")
	offset, count := limits.rowCount(n.GetLimitOffset()), limits.rowCount(n.GetLimitCount())
	if n.GetLimitOption() == pg.LimitOption_LIMIT_OPTION_WITH_TIES {
		rel = must(s.NumberedFetch(rel, keys, offset, count, true))
	} else if rel = must(s.Sort(rel, keys)); n.GetLimitOffset() != nil || n.GetLimitCount() != nil {
		rel = must(s.Limit(rel, offset, count))
	}
	return relation{rel: ir.Leading(rel, len(out.items)), columns: out.columns()}
}

// firstOfEach is DISTINCT ON. The result may have further columns.
func firstOfEach(input ir.Rel, on []int, order []expr.SortKey) ir.Rel {
	if len(order) == 0 {
		return &ir.Compact{Input: input, Op: ir.Distinct, Keys: on}
	}
	numbered := must(ir.Numbered(input, ir.At(ir.Columns(input), on), order))
	return must(ir.NewFilter(numbered, call("equal", ir.Columns(numbered)[len(input.Fields())], expr.Int64(1))))
}

// rowCount binds a limit or an offset, which is null if absent.
func (s *scope) rowCount(n *pg.Node) expr.Expr {
	if n == nil {
		return expr.Null(int64Type)
	}
	s.enter(n)
	e := s.as(s.expression(n), int64Type)
	if !valueType(e).IsNumber() {
		fail(types.ErrInvalidType, "a number of rows cannot be %s", TypeName(e.Type()))
	}
	e = s.cast(e, int64Type)
	if l, ok := e.(*expr.Literal); ok && l.Int().Sign() < 0 {
		invalid("a number of rows cannot be negative")
	}
	return e
}
