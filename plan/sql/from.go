package sql

import (
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/decorrelate"
	"warpflight/plan/ir"
)

// from joins the items of a FROM clause, each of which may read those before it if it is lateral.
func (b *binder) from(items []*pg.Node, env environment) relation {
	if len(items) == 0 {
		return oneRow()
	}
	left := b.fromItem(items[0], env, env)
	for _, item := range items[1:] {
		right, query := b.rightSide(item, left, env, env)
		left = b.beside(left, right)
		left.rel = b.joined(decorrelate.Join{Left: left.rel, Right: query})
	}
	return left
}

// fromItem binds one item. lateral is what it sees in place of env, if it is LATERAL.
func (b *binder) fromItem(n *pg.Node, env, lateral environment) (r relation) {
	b.enter(n)
	switch item := body(n).(type) {
	case *pg.RangeVar:
		r = aliased(b.named(b.nameOf(item), env), item.GetAlias())
	case *pg.RangeSubselect:
		if item.GetLateral() {
			env = lateral
		}
		r = aliased(b.subselect(item.GetSubquery(), env), item.GetAlias())
	case *pg.RangeFunction:
		r = b.tableFunction(item, lateral)
	case *pg.JoinExpr:
		r = aliased(b.join(item, env, lateral), item.GetAlias())
	default:
		b.refuse(n)
	}
	check(b.Count(r.width()))
	return r
}

func (b *binder) rightSide(n *pg.Node, left relation, env, lateral environment) (relation, decorrelate.Query) {
	lateral = b.scope(left, lateral, "FROM").inside()
	right := b.fromItem(n, env, lateral)
	return right, decorrelate.Query{Rel: right.rel, Outer: lateral.outer.bindings}
}

func (b *binder) joined(j decorrelate.Join) ir.Rel {
	rel := must(b.Join(j))
	check(b.Count(len(rel.Fields())))
	return rel
}

func (b *binder) nameOf(v *pg.RangeVar) Name {
	b.place = v.GetLocation()
	return qualified(slices.DeleteFunc([]string{v.GetCatalogname(), v.GetSchemaname(), v.GetRelname()}, func(part string) bool { return part == "" }))
}

// qualified reads the one to three parts of a table's name.
func qualified(parts []string) Name {
	if len(parts) > 3 || len(parts) == 3 && parts[0] != Database {
		invalid("%.200q is not in the only catalog, %s", strings.Join(parts, "."), Database)
	}
	name := Name{Table: parts[len(parts)-1]}
	if len(parts) == 1 {
		return name
	}
	schemas := []string{PublicSchema, TemporarySchema, InformationSchema}
	if name.Schema = strings.ToLower(parts[len(parts)-2]); !slices.Contains(schemas, name.Schema) {
		invalid("schema %.200q does not exist; there are %s", name.Schema, strings.Join(schemas, ", "))
	}
	return name
}

// named reads a common table or a stored one.
func (b *binder) named(name Name, env environment) relation {
	if common, ok := env.with.find(name); ok {
		return common.called(Name{Table: name.Table})
	}
	if name.Schema == InformationSchema {
		return relationOf(b.informationTable(name.Table)).called(name)
	}
	stored, name := b.stored(name, env.with)
	label := name.Table
	if name.Schema == TemporarySchema {
		label = TemporarySchema + "." + label
	}
	return relationOf(scan(label, stored)).called(name)
}

// stored finds a table, and returns its name with the schema. An error may suggest one of with, which may be nil.
func (b *binder) stored(name Name, with *commonTable) (ir.Table, Name) {
	stored, schema, err := b.catalog.Table(name)
	if err != nil {
		check(fmt.Errorf("%w%s", err, Suggestion(name.Table, append(b.catalog.List(), with.listed()...))))
	}
	return stored, Name{schema, name.Table}
}

// Suggestion returns the end of an error about a table, which offers one with a similar name, or nothing.
func Suggestion(name string, tables []Listing) string {
	if slices.ContainsFunc(tables, func(t Listing) bool { return strings.EqualFold(t.Table, name) }) {
		return ""
	}
	return suggest(name, ir.Each(tables, func(t Listing) string { return t.Table }))
}

func scan(name string, stored ir.Table) *ir.Scan {
	fields := stored.Schema().Fields
	return &ir.Scan{Name: name, Table: stored, Columns: ir.Positions(len(fields)), Output: fields}
}

func (r relation) called(name Name) relation {
	r.tables = []table{{name, r.columns}}
	return r
}

func aliased(r relation, alias *pg.Alias) relation {
	if alias == nil {
		return r
	}
	return r.renamed(words(alias.GetColnames())).called(Name{Table: alias.GetAliasname()})
}

// renamed gives the first columns other names.
func (r relation) renamed(names []string) relation {
	if len(names) > len(r.columns) {
		invalid("%d names are given for %d columns", len(names), len(r.columns))
	}
	r.columns = slices.Clone(r.columns)
	for i, name := range names {
		r.columns[i].name = name
	}
	return r
}

func shifted(columns []column, by int) []column {
	return ir.Each(columns, func(c column) column {
		c.position += by
		return c
	})
}

// beside returns left with the names of right too, for columns that follow its own.
func (b *binder) beside(left, right relation) relation {
	both := relation{left.rel, slices.Concat(left.columns, shifted(right.columns, left.width())), slices.Clip(left.tables)}
	for _, t := range right.tables {
		both.addTable(table{t.Name, shifted(t.columns, left.width())})
	}
	return both
}

func (r *relation) addTable(t table) {
	if slices.ContainsFunc(r.tables, func(other table) bool {
		return other.Table == t.Table && (other.Schema == t.Schema || other.Schema == "" || t.Schema == "")
	}) {
		invalid("the table name %.200q is given twice; give one an alias", t.Table)
	}
	r.tables = append(r.tables, t)
}

var joinKinds = map[pg.JoinType]ir.JoinKind{
	pg.JoinType_JOIN_INNER: ir.Inner, pg.JoinType_JOIN_LEFT: ir.Left, pg.JoinType_JOIN_RIGHT: ir.Right, pg.JoinType_JOIN_FULL: ir.Full,
}

func (b *binder) join(n *pg.JoinExpr, env, lateral environment) relation {
	left := b.fromItem(n.GetLarg(), env, lateral)
	right, query := b.rightSide(n.GetRarg(), left, env, lateral)
	j := decorrelate.Join{Left: left.rel, Right: query, Kind: joinKinds[n.GetJointype()]}
	both := b.beside(left, right)
	both.rel = &ir.Values{Output: slices.Concat(left.rel.Fields(), right.rel.Fields())} // What the condition reads.
	s := b.scope(both, env, "a join condition")

	pairs := usingPairs(n, left.columns, both.columns[len(left.columns):])
	j.Condition = must(expr.And(ir.Each(pairs, func(p [2]column) expr.Expr {
		return s.compare("=", s.read(p[0], s, nil), s.read(p[1], s, nil))
	})...))
	if n.GetQuals() != nil {
		j.Condition = s.condition(n.GetQuals())
	}
	both.rel = b.joined(j)
	merged := b.merge(&both, pairs, j.Kind)
	if alias := n.GetJoinUsingAlias(); alias != nil {
		both.addTable(table{Name{Table: alias.GetAliasname()}, merged})
	}
	return both
}

// usingPairs returns the columns that USING or NATURAL equates.
func usingPairs(n *pg.JoinExpr, left, right []column) (pairs [][2]column) {
	names := words(n.GetUsingClause())
	if len(names) == 0 && !n.GetIsNatural() {
		return nil
	}
	inLeft, inRight, seen := newFinder(left), newFinder(right), map[int]bool{}
	if n.GetIsNatural() {
		names = slices.DeleteFunc(namesOf(left), func(name string) bool { return len(inRight.all(name)) == 0 })
	}
	for _, name := range names {
		pair := [2]column{inLeft.need(name, left, "the left side of the join"), inRight.need(name, right, "the right side of the join")}
		if seen[pair[0].position] {
			invalid("USING names column %.200q twice", name)
		}
		seen[pair[0].position], pairs = true, append(pairs, pair)
	}
	return pairs
}

// merge makes one column of each pair of a join, and lists those first.
func (b *binder) merge(r *relation, pairs [][2]column, kind ir.JoinKind) (merged []column) {
	if len(pairs) == 0 {
		return nil
	}
	exprs, hidden := ir.Columns(r.rel), map[int]bool{}
	for _, pair := range pairs {
		sides := ir.Each(pair[:], func(c column) value { return value{Expr: exprs[c.position], numeric: c.numeric} })
		both := b.merged(sides)
		x, y := both[0], both[1]
		hidden[pair[0].position], hidden[pair[1].position] = true, true
		c, e := pair[0], x
		switch kind { //nolint:exhaustive // The others keep the left value.
		case ir.Right:
			c.position, e = pair[1].position, y
		case ir.Full:
			e = call("coalesce", x, y)
		}
		if e = must(expr.Coerce(e, must(expr.CommonType(x.Type(), y.Type())), expr.CastError)); e != exprs[c.position] {
			c.position, exprs = len(exprs), append(exprs, e)
		}
		c.numeric = anyNumeric(sides...)
		merged = append(merged, c)
	}
	if len(exprs) > r.width() {
		r.rel = must(ir.NewProject(r.rel, exprs))
	}
	r.columns = slices.Concat(merged, slices.DeleteFunc(r.columns, func(c column) bool { return hidden[c.position] }))
	return merged
}

// fieldsOf returns the fields of a query's result, under its names.
func fieldsOf(r relation) []types.Field {
	fields := r.rel.Fields()
	return ir.Each(r.columns, func(c column) types.Field {
		f := fields[c.position]
		f.Name = c.name
		return f
	})
}
