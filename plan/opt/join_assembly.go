package opt

import (
	"math/bits"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// relation puts the graph together again as the tree says.
func (g *joinGraph) relation(t *joinTree) ir.Rel {
	r, columns := g.assemble(t)
	return pick(r, ir.At(g.positions(columns), g.output))
}

// positions says where among columns each column of the graph lies.
func (g *joinGraph) positions(columns []int) []int {
	positions := make([]int, len(g.tableOf))
	for i, c := range columns {
		positions[c] = i
	}
	return positions
}

// over renumbers expressions of the graph for a relation that has the given columns.
func (g *joinGraph) over(columns []int, exprs ...expr.Expr) []expr.Expr {
	positions, out := g.positions(columns), make([]expr.Expr, len(exprs))
	for i, e := range exprs {
		out[i] = expr.Renumber(e, func(c int) int { return positions[c] })
	}
	return out
}

// assemble returns the relation of a tree, and which columns of the graph it has.
func (g *joinGraph) assemble(t *joinTree) (ir.Rel, []int) {
	if t.probe == nil {
		own := g.tables[bits.TrailingZeros64(uint64(t.tables))]
		columns := ir.Span(own.first, width(own.rel))
		return g.filter(own.rel, g.over(columns, g.dueAt(t.tables, 0, 0)...)), columns
	}
	outer, inner := t.probe, t.build
	if g.testOf(outer) != nil {
		outer, inner = inner, outer
	}
	l, leftColumns := g.assemble(outer)
	r, rightColumns := g.assemble(inner)
	both := slices.Concat(leftColumns, rightColumns)
	if test := g.testOf(inner); test != nil {
		j := *test.join
		j.Left, j.Right, j.LeftKeys, j.Residual = l, r, g.over(leftColumns, j.LeftKeys...), g.over(both, j.Residual)[0]
		if outer == t.build {
			return mirror(&j), leftColumns
		}
		return &j, leftColumns
	}
	j, err := ir.NewJoin(l, r, ir.Inner, g.connect("and", g.over(both, g.dueAt(t.tables, outer.tables, inner.tables)...)))
	if err != nil {
		g.fail(err)
		j = &ir.Join{Left: l, Right: r}
	}
	return j, both
}

// dueAt returns the conditions that a set of tables can test, and that neither of its two parts has tested.
func (g *joinGraph) dueAt(set, a, b tableSet) (due []expr.Expr) {
	isNew := func(t term) bool { return set.holds(t.tables) && !a.holds(t.tables) && !b.holds(t.tables) }
	for _, c := range g.classes {
		var keys []expr.Expr // One for each group of keys that are equal already.
		for i, key := range c.keys {
			if i == c.within(a) || i == c.within(b) || isNew(key) {
				keys = append(keys, key.expr)
			}
		}
		for i := 1; i < len(keys); i++ {
			due = append(due, g.must(ir.Equate(keys[0], keys[i], c.nullsMatch)))
		}
	}
	for _, c := range g.conditions {
		if isNew(c) {
			due = append(due, c.expr)
		}
	}
	return due
}
