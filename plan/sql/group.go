package sql

import (
	"fmt"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"warpflight/gpu/expr"
	"warpflight/plan/build"
	"warpflight/plan/ir"
)

// MaxGroupingSets is PostgreSQL's limit too.
const MaxGroupingSets = 4096

// grouping is the GROUP BY of one SELECT. Its result has the keys, the measures,
// and then a column for each GROUPING.
type grouping struct {
	*scope
	out  *output
	keys []expr.Expr
	sets [][]int // of positions in keys
	// columnKeys has the position of each key that is a column, by that of the column.
	columnKeys map[int]int
	// items has the items of the output that GROUP BY names.
	items []int

	// These are set by apply.
	columns []expr.Expr
	results []expr.Expr       // what each pending thing has become
	rebased map[int]expr.Expr // subqueries over the result, by the position of their stand-ins
}

func (s *scope) groupBy(n *pg.SelectStmt, out *output) *grouping {
	g := &grouping{scope: s, out: out, columnKeys: map[int]int{}, rebased: map[int]expr.Expr{}}
	g.sets = product(ir.Each(n.GetGroupClause(), g.setsOf))
	if items := slices.Compact(slices.Sorted(slices.Values(g.items))); len(g.sets) > 1 {
		keys := ir.Each(items, func(i int) int { return g.find(out.exprs[i]) })
		if slices.Sort(keys); len(slices.Compact(keys)) < len(items) {
			unsupported("grouping sets of two output columns that are one expression; make them in a subquery")
		}
	}
	seen := map[string]bool{}
	for i, set := range g.sets {
		g.sets[i] = slices.Compact(slices.Sorted(slices.Values(set)))
	}
	g.sets = slices.DeleteFunc(g.sets, func(set []int) bool {
		repeated := seen[fmt.Sprint(set)]
		seen[fmt.Sprint(set)] = true
		return repeated && n.GetGroupDistinct()
	})
	return g
}

// product returns each way to join one set of every list.
func product(lists [][][]int) [][]int {
	checkListLength(len(lists))
	sets := [][]int{nil}
	for _, list := range lists {
		checkSets(len(sets) * len(list))
		var next [][]int
		for _, set := range sets {
			for i, more := range list {
				if i < len(list)-1 {
					next = append(next, slices.Concat(set, more))
				} else {
					next = append(next, append(set, more...))
				}
				checkListLength(len(set) + len(more))
			}
		}
		sets = next
	}
	return sets
}

func checkSets(n int) {
	if n > MaxGroupingSets {
		invalid("more than %d grouping sets", MaxGroupingSets)
	}
}

func (g *grouping) setsOf(n *pg.Node) (sets [][]int) {
	g.enter(n)
	content := n.GetGroupingSet().GetContent()
	switch n.GetGroupingSet().GetKind() { //nolint:exhaustive // Any other node is one set.
	case pg.GroupingSetKind_GROUPING_SET_EMPTY:
		return [][]int{nil}
	case pg.GroupingSetKind_GROUPING_SET_SETS:
		for _, item := range content {
			sets = append(sets, g.setsOf(item)...)
			checkSets(len(sets))
		}
		return sets
	case pg.GroupingSetKind_GROUPING_SET_ROLLUP:
		units := ir.Each(content, g.keysOf)
		checkListLength(len(slices.Concat(units...)))
		for i := len(units); i >= 0; i-- {
			sets = append(sets, slices.Concat(units[:i]...))
		}
		return sets
	case pg.GroupingSetKind_GROUPING_SET_CUBE:
		return product(ir.Each(content, func(item *pg.Node) [][]int { return [][]int{g.keysOf(item), nil} }))
	}
	return [][]int{g.keysOf(n)}
}

// keysOf binds a key, or several in brackets. A name means a column of the input before one of the output.
func (g *grouping) keysOf(n *pg.Node) []int {
	if g.enter(n); n.GetRowExpr() != nil {
		return slices.Concat(ir.Each(n.GetRowExpr().GetArgs(), g.keysOf)...)
	}
	var key expr.Expr
	if name, ok := bareName(n); !ok || len(g.finder(table{columns: g.input.columns}).all(name)) == 0 {
		if i, ok := g.out.item(n, "GROUP BY"); ok {
			key, g.items = g.out.exprs[i], append(g.items, i)
		}
	}
	if key == nil {
		key = g.typed(g.expression(n))
	}
	if slices.ContainsFunc(g.Reads(key), func(position int) bool { return position >= len(g.fields) }) {
		invalid("GROUP BY cannot hold an aggregate or a window function")
	}
	k := g.find(key)
	if k < 0 {
		k, g.keys = len(g.keys), append(g.keys, key)
		checkListLength(len(g.keys))
	}
	if c, ok := key.(*expr.Column); ok {
		g.columnKeys[c.Index()] = k
	}
	return []int{k}
}

// find returns the position of e among the keys, or -1.
func (g *grouping) find(e expr.Expr) int {
	if c, ok := e.(*expr.Column); ok {
		if k, ok := g.columnKeys[c.Index()]; ok {
			return k
		}
		return -1
	}
	return slices.IndexFunc(g.keys, func(key expr.Expr) bool { return expr.Same(e, key) })
}

// apply groups input.
func (g *grouping) apply(input ir.Rel) ir.Rel {
	var measures []*expr.Aggregate
	orders := build.Orders{}
	var masks [][]int // the keys of each GROUPING
	for _, p := range g.level.pending {
		if g.place = p.place; p.measure != nil {
			measures, orders[p.measure] = append(measures, p.measure), p.order
		} else if p.window == nil {
			masks = append(masks, ir.Each(p.grouping, g.find))
			if slices.Contains(masks[len(masks)-1], -1) {
				invalid("the arguments of GROUPING must be in GROUP BY")
			}
		}
	}
	all := must(g.Grouping(input, g.keys, measures, orders))
	var rel ir.Rel
	if len(g.sets) == 1 && len(masks) == 0 {
		rel = must(all.ByAll())
	} else {
		rel = must(ir.NewUnion(ir.Each(g.sets, func(set []int) ir.Rel {
			check(g.Count(len(g.keys) + len(measures) + len(masks)))
			grouped, exprs, err := all.BySet(set)
			check(err)
			return must(ir.NewProject(grouped, append(exprs, ir.Each(masks, func(keys []int) expr.Expr { return missing(keys, set) })...)))
		})))
	}
	g.columns = ir.Columns(rel)
	measure, mask, window := len(g.keys), len(g.keys)+len(measures), len(g.columns)
	for _, p := range g.level.pending {
		switch {
		case p.measure != nil:
			g.results, measure = append(g.results, g.columns[measure]), measure+1
		case p.window == nil:
			g.results, mask = append(g.results, g.columns[mask]), mask+1
		default:
			g.results, window = append(g.results, expr.NewColumn(window, windowField(g.overWindow(p.window).Calls[0]))), window+1
		}
	}
	return rel
}

// missing has a bit for each of keys, the first highest, which is set if the key is not in set.
func missing(keys, set []int) expr.Expr {
	var mask int32
	for _, k := range keys {
		if mask <<= 1; !slices.Contains(set, k) {
			mask++
		}
	}
	return expr.Int32(mask)
}

// over rewrites an expression of the input as one of the groups.
func (g *grouping) over(e expr.Expr) expr.Expr {
	if k := g.find(e); k >= 0 && (len(g.sets) > 1 || !ir.IsLiteral(e)) {
		return g.columns[k]
	}
	return g.within(e)
}

// within is over for an argument, where a literal is never taken for a key.
func (g *grouping) within(e expr.Expr) expr.Expr {
	if ir.IsLiteral(e) {
		return e
	}
	if k := g.find(e); k >= 0 {
		return g.columns[k]
	}
	if c, ok := e.(*expr.Call); ok {
		return must(c.WithArgs(ir.Each(g.withKeyAtStart(c), g.within)))
	}
	c, _ := e.(*expr.Column)
	switch i := c.Index(); {
	case i >= len(g.fields):
		return g.results[i-len(g.fields)]
	case i >= 0:
		g.place = g.level.references[c].place
		invalid("column %.200q must be in GROUP BY or inside an aggregate", g.level.references[c].name)
	case g.rebased[i] == nil:
		g.rebased[i] = must(g.Rebase(c, g.within))
	}
	return g.rebased[c.Index()]
}

func (g *grouping) overWindow(w *ir.Window) *ir.Window {
	out, _ := must(ir.MapExprs(w, func(e expr.Expr) (expr.Expr, error) { return g.within(e), nil })).(*ir.Window)
	return out
}

// withKeyAtStart returns the arguments of c. Where it is a chain of || that begins with a key, that is one of them.
func (g *grouping) withKeyAtStart(c *expr.Call) []expr.Expr {
	args := c.Args()
	for _, key := range g.keys {
		if k, ok := key.(*expr.Call); ok && k.Function().Name == "str_concat" && k.Function() == c.Function() &&
			len(k.Args()) < len(c.Args()) && slices.EqualFunc(k.Args(), c.Args()[:len(k.Args())], expr.Same) && len(c.Args())-len(k.Args()) < len(args) {
			args = slices.Concat([]expr.Expr{key}, c.Args()[len(k.Args()):])
		}
	}
	return args
}
