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

// column is a name for a column of a relation.
type column struct {
	name     string
	position int
	numeric  bool // as in a value
	// constant is set for an open value that a query returns, until its reader gives it a type.
	constant *value
}

// table is what a name before a dot may mean.
type table struct {
	Name
	columns []column
}

// relation is a relation with the names that SQL knows it by.
type relation struct {
	rel ir.Rel
	// columns is what * and a name without a dot may mean.
	columns []column
	tables  []table
}

func relationOf(rel ir.Rel) relation {
	r := relation{rel: rel}
	for i, f := range rel.Fields() {
		r.columns = append(r.columns, column{name: f.Name, position: i})
	}
	return r
}

func (r relation) width() int { return len(r.rel.Fields()) }

// oneRow is the input of a query without FROM.
func oneRow() relation { return relation{rel: &ir.Values{Rows: 1}} }

// environment is what a query sees around it.
type environment struct {
	outer *boundary
	with  *commonTable
}

// boundary is the edge of a subquery, across which it reads the columns of a scope.
type boundary struct {
	outside  *scope
	bindings []decorrelate.Binding
	standIns map[int]expr.Expr // by the position of the column
}

func (o *boundary) standIn(c *expr.Column) expr.Expr {
	if o.standIns[c.Index()] == nil {
		binding := must(o.outside.Bind(c))
		o.bindings, o.standIns[c.Index()] = append(o.bindings, binding), binding.StandIn
	}
	return o.standIns[c.Index()]
}

// scope binds the expressions that read one relation.
type scope struct {
	*binder
	environment
	input  relation
	fields []types.Field
	// finders has the names of each of the input's tables that has been asked, and under "" those without a dot.
	finders map[Name]finder
	// clause names what is being bound, for an error.
	clause string
	// level takes the aggregates and windows of a SELECT, where they are allowed.
	level                           *level
	allowsAggregates, allowsWindows bool
}

func (b *binder) scope(input relation, env environment, clause string) *scope {
	return &scope{binder: b, environment: env, input: input, fields: input.rel.Fields(), finders: map[Name]finder{}, clause: clause}
}

// in returns s for a clause that allows no aggregate or window.
func (s scope) in(clause string) *scope {
	s.clause, s.allowsAggregates, s.allowsWindows = clause, false, false
	return &s
}

// inside returns the environment of a subquery that may read the columns of s.
func (s *scope) inside() environment {
	return environment{&boundary{outside: s, standIns: map[int]expr.Expr{}}, s.with}
}

// finder matches a name exactly first, and then ignoring case.
type finder map[string][]column

func newFinder(columns []column) finder {
	f := make(finder, len(columns))
	for _, c := range columns {
		f.add(c)
	}
	return f
}

func (f finder) add(c column) {
	folded := strings.ToLower(c.name)
	f[folded] = append(f[folded], c)
}

func (f finder) all(name string) []column {
	return bestMatches(f[strings.ToLower(name)], name, func(c column) string { return c.name })
}

// find returns the one column of that name, or false if there is none.
func (f finder) find(name string) (column, bool) {
	matches := f.all(name)
	if len(matches) > 1 {
		invalid("the column name %.200q is ambiguous", name)
	}
	if len(matches) == 0 {
		return column{}, false
	}
	return matches[0], true
}

// bestMatches returns the items that have exactly that name, or else those that have it in another case.
func bestMatches[T any](items []T, name string, nameOf func(T) string) []T {
	var exact, folded []T
	for _, item := range items {
		if own := nameOf(item); own == name {
			exact = append(exact, item)
		} else if strings.EqualFold(own, name) {
			folded = append(folded, item)
		}
	}
	if len(exact) > 0 {
		return exact
	}
	return folded
}

func namesOf(columns []column) []string {
	return ir.Each(columns, func(c column) string { return c.name })
}

// need is find for a column that must exist in what of names.
func (f finder) need(name string, columns []column, of string) column {
	c, ok := f.find(name)
	if !ok {
		invalid("%s has no column %.200q%s", of, name, suggest(name, namesOf(columns)))
	}
	return c
}

func (s *scope) finder(t table) finder {
	if s.finders[t.Name] == nil {
		s.finders[t.Name] = newFinder(t.columns)
	}
	return s.finders[t.Name]
}

// findTable looks for a table of s by the names before a column's.
func (s *scope) findTable(qualifier []string) (table, bool) {
	if len(qualifier) == 3 && qualifier[0] == Database {
		qualifier = qualifier[1:]
	}
	if len(qualifier) == 0 {
		return table{columns: s.input.columns}, true
	}
	name := qualifier[len(qualifier)-1]
	matches := slices.DeleteFunc(bestMatches(s.input.tables, name, func(t table) string { return t.Table }), func(t table) bool {
		return len(qualifier) > 2 || len(qualifier) == 2 && t.Schema != qualifier[0]
	})
	if len(matches) > 1 {
		invalid("the table name %.200q is ambiguous", name)
	}
	if len(matches) == 0 {
		return table{}, false
	}
	return matches[0], true
}

// outwards yields s and the scopes around it, each with the boundary that leads to it.
func (s *scope) outwards(yield func(*scope, *boundary) bool) {
	for o := (*boundary)(nil); yield(s, o) && s.outer != nil; {
		o, s = s.outer, s.outer.outside
	}
}

// read returns a column of owner, which is s or lies beyond the boundary o.
func (s *scope) read(c column, owner *scope, o *boundary) value {
	reference := expr.NewColumn(c.position, owner.fields[c.position])
	if owner.level != nil {
		owner.level.references[reference] = mention{c.name, s.place}
	}
	v := value{Expr: reference, numeric: c.numeric, name: c.name}
	if o != nil {
		v.Expr = o.standIn(reference)
	}
	return v
}

// lookUp finds the column that a path names.
func (s *scope) lookUp(path []string) (value, bool) {
	qualifier, name := path[:len(path)-1], path[len(path)-1]
	for owner, o := range s.outwards {
		t, ok := owner.findTable(qualifier)
		if !ok {
			continue
		}
		if len(qualifier) > 0 {
			return s.read(owner.finder(t).need(name, t.columns, fmt.Sprintf("table %.200q", t.Table)), owner, o), true
		}
		if c, ok := owner.finder(t).find(name); ok {
			return s.read(c, owner, o), true
		}
	}
	return value{}, false
}

// reference binds a column's name, after which may come those of the fields of its structs.
func (s *scope) reference(ref *pg.ColumnRef) value {
	if isStar(ref) {
		unsupported("* inside an expression")
	}
	path := words(ref.GetFields())
	for n := min(len(path), 4); n > 0; n-- {
		v, ok := s.lookUp(path[:n])
		if !ok || n < len(path) && v.Type().ID != types.Struct {
			continue
		}
		for _, name := range path[n:] {
			v = structField(v, name)
		}
		return v
	}
	if len(path) > 1 {
		s.missingTable(path[:len(path)-1])
	}
	var candidates []string
	for owner := range s.outwards {
		if _, ok := owner.findTable(path); ok {
			unsupported("the whole row of %.200q as a value", path[0])
		}
		candidates = append(candidates, namesOf(owner.input.columns)...)
	}
	invalid("column %.200q does not exist%s", path[0], suggest(path[0], candidates))
	return value{}
}

func (s *scope) missingTable(qualifier []string) {
	var candidates []string
	for owner := range s.outwards {
		candidates = append(candidates, ir.Each(owner.input.tables, func(t table) string { return t.Table })...)
	}
	name := strings.Join(qualifier, ".")
	invalid("no table %.200q can be read here%s", name, suggest(name, candidates))
}

func isStar(ref *pg.ColumnRef) bool {
	return ref != nil && ref.GetFields()[len(ref.GetFields())-1].GetAStar() != nil
}

// star returns the columns that * or t.* stands for.
func (s *scope) star(ref *pg.ColumnRef) []value {
	qualifier := words(ref.GetFields()[:len(ref.GetFields())-1])
	if len(qualifier) == 0 && len(s.input.columns) == 0 {
		invalid("* needs a table in FROM")
	}
	for owner, o := range s.outwards {
		if t, ok := owner.findTable(qualifier); ok {
			return ir.Each(t.columns, func(c column) value { return s.read(c, owner, o) })
		}
	}
	s.missingTable(qualifier)
	return nil
}

func structField(v value, name string) value {
	if v.Type().ID != types.Struct {
		fail(types.ErrInvalidType, "%s has no field %.200q", TypeName(v.Type()), name)
	}
	fields := relationOf(&ir.Values{Output: v.Type().Fields}).columns
	c := newFinder(fields).need(name, fields, "the struct")
	return value{Expr: must(expr.NewField(v.Expr, c.position)), name: c.name}
}
