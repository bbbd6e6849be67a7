package sql

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// level collects what one SELECT computes between its input and its output.
// Until the grouping is built, each such thing is a column after the input's.
type level struct {
	pending []pending
	known   map[string]int // in pending, by the text of a measure and its order
	windows map[string]*pg.WindowDef
	// references says where each column of the input was named.
	references map[*expr.Column]mention
	// subqueries is nil where no clause needs to find those of another.
	subqueries map[digest]value
}

// pending is one of a measure, a window with one call, and the arguments of a GROUPING.
type pending struct {
	measure  *expr.Aggregate
	order    []expr.SortKey // in which the measure needs its rows
	window   *ir.Window
	grouping []expr.Expr
	place    int32
}

type mention struct {
	name  string
	place int32
}

// pend returns the column that stands for p.
func (s *scope) pend(p pending, field types.Field) expr.Expr {
	p.place = s.place
	s.level.pending = append(s.level.pending, p)
	return expr.NewColumn(len(s.fields)+len(s.level.pending)-1, field)
}

func (l *level) windowCalls() (windows []*ir.Window) {
	for _, p := range l.pending {
		if p.window != nil {
			windows = append(windows, p.window)
		}
	}
	return windows
}

func (b *binder) selectRows(n *pg.SelectStmt, env environment) relation {
	s := b.scope(b.from(n.GetFromClause(), env), env, "WHERE")
	rel := s.input.rel
	if n.GetWhereClause() != nil {
		rel = must(b.Where(rel, s.condition(n.GetWhereClause())))
	}
	hasSets := slices.ContainsFunc(n.GetGroupClause(), func(item *pg.Node) bool { return item.GetGroupingSet() != nil })
	if hasSets {
		s.fields = ir.Nullable(s.fields) // A subquery must know that a key can be missing.
	}
	s.level = &level{known: map[string]int{}, windows: map[string]*pg.WindowDef{}, references: map[*expr.Column]mention{}}
	if len(n.GetGroupClause())+len(n.GetDistinctClause()) > 0 {
		s.level.subqueries = map[digest]value{}
	}
	s.allowsAggregates, s.allowsWindows = true, true
	s.defineWindows(n.GetWindowClause())

	items := s.selectList(n.GetTargetList())
	out := newOutput(items)
	for i, item := range items {
		out.exprs[i] = s.typed(item)
	}
	groups := s.in("GROUP BY").groupBy(n, out)
	var having expr.Expr
	if n.GetHavingClause() != nil {
		clause := s.in("HAVING")
		clause.allowsAggregates = true
		having = clause.condition(n.GetHavingClause())
	}
	s.orderBy(out, n.GetSortClause())
	s.distinct(out, n.GetDistinctClause())

	windows := s.level.windowCalls()
	if len(n.GetGroupClause()) > 0 || having != nil || len(windows) < len(s.level.pending) {
		rel = groups.apply(rel)
		if having != nil {
			rel = must(b.Where(rel, groups.over(having)))
		}
		out.exprs = ir.Each(out.exprs, groups.over)
		windows = ir.Each(windows, groups.overWindow)
	}
	result := s.arrange(must(b.Windows(rel, windows)), out, n)
	for i := range items {
		if items[i].open != nil && !hasSets {
			result.columns[i].constant = &items[i]
		}
	}
	return result
}

func (s *scope) selectList(targets []*pg.Node) (items []value) {
	if len(targets) == 0 {
		unsupported("a query that returns no columns")
	}
	for _, item := range targets {
		target := item.GetResTarget()
		s.enter(item)
		if ref := target.GetVal().GetColumnRef(); isStar(ref) {
			items = append(items, s.star(ref)...)
		} else {
			v := s.expression(target.GetVal())
			v.name = cmp.Or(target.GetName(), v.name, "?column?")
			items = append(items, v)
		}
		if len(items) > MaxColumns {
			invalid("the query returns more than %d columns", MaxColumns)
		}
	}
	return items
}

// distinct checks a DISTINCT against the order, and binds the keys after its ON.
func (s *scope) distinct(out *output, keys []*pg.Node) {
	if len(keys) == 0 {
		return
	}
	if keys[0].GetNode() == nil {
		if len(out.exprs) > len(out.items) {
			invalid("with SELECT DISTINCT, what ORDER BY reads must be in the select list")
		}
		return
	}
	checkListLength(len(keys))
	out.on = ir.Each(keys, func(key *pg.Node) int { return s.position(out, key, "DISTINCT ON") })
	unsorted := slices.Clone(out.on)
	for _, key := range out.order {
		if len(unsorted) > 0 && !slices.Contains(out.on, key.position) {
			invalid("ORDER BY must begin with the expressions of DISTINCT ON")
		}
		unsorted = slices.DeleteFunc(unsorted, func(position int) bool { return position == key.position })
	}
}
