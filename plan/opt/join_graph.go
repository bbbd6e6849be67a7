package opt

import (
	"math"
	"math/bits"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// tableSet has a bit for each table of a joinGraph.
type tableSet uint64

// maxJoins keeps the tables of a graph within a tableSet. More are ordered in parts.
const maxJoins = 63

func (s tableSet) holds(other tableSet) bool { return other&^s == 0 }

// joinGraph is some joins that may be done in any order, taken apart. Its
// expressions number the columns of all tables one after another.
type joinGraph struct {
	*pass
	joins      int
	tables     []table
	tableOf    []int // by column
	output     []int
	classes    []class
	conditions []term
}

// table is an input of the graph.
type table struct {
	rel   ir.Rel
	first int // column
	rows  float64
	// test is set if the table is the subquery of a semi or anti join, and so only filters others.
	test *test
	// factor is the logarithm of what the table multiplies the rows of a set by.
	factor float64
	// neighbours are the tables that it shares a key with, and referrers those of them for which it is its primary key.
	neighbours, referrers tableSet
	// inOrderFor are the tables that it is joined to by a key in whose order its rows come.
	// increasesFor are those for which that key never repeats either, and denseFor those for which it skips no value.
	inOrderFor, increasesFor, denseFor tableSet
	// composites are the earlier ones that it shares several with. A weight is
	// the logarithm of how much likelier than by chance those are all equal.
	composites []term
}

// test is a LeftSemi or LeftAnti, whose left keys and residual have the graph's numbering.
type test struct {
	join  *ir.Join
	needs tableSet
}

// term is an expression, with the tables that it reads.
type term struct {
	expr   expr.Expr
	tables tableSet
	// weight is a logarithm: of a key's domain, or of a condition's selectivity.
	weight float64
}

// class is keys that must all be equal.
type class struct {
	keys       []term
	nullsMatch bool
	// closed keeps other keys out, since their equality would not follow.
	closed bool
}

// isMovable reports whether a join can change places with others. A fallible
// condition would then meet rows that it did not meet before.
func isMovable(j *ir.Join) bool {
	switch j.Kind {
	case ir.Inner:
		return !expr.CanFail(j.Residual) && !keepsOrder(j)
	case ir.LeftSemi, ir.LeftAnti, ir.RightSemi, ir.RightAnti:
		return !slices.ContainsFunc(ir.Exprs(j), expr.CanFail) && !keepsOrder(j)
	default:
		return false
	}
}

func newJoinGraph(p *pass, root *ir.Join) *joinGraph {
	g := &joinGraph{pass: p}
	g.output = g.addJoin(root)
	g.weigh()
	return g
}

// add takes r into the graph, and returns the numbers of its columns.
func (g *joinGraph) add(r ir.Rel) []int {
	if !g.isShared(r) {
		switch r := r.(type) {
		case *ir.Project:
			if columns, ok := picks(r); ok {
				return ir.At(g.add(r.Input), columns)
			}
		case *ir.Join:
			if g.joins < maxJoins && isMovable(r) {
				return g.addJoin(r)
			}
		}
	}
	return g.addTable(r)
}

func (g *joinGraph) addTable(r ir.Rel) []int {
	r = orderJoins(g.pass, r)
	columns := ir.Span(len(g.tableOf), width(r))
	g.tableOf = append(g.tableOf, slices.Repeat([]int{len(g.tables)}, len(columns))...)
	g.tables = append(g.tables, table{rel: r, first: len(g.tableOf) - len(columns), rows: g.rows(r)})
	return columns
}

func (g *joinGraph) addJoin(j *ir.Join) []int {
	if g.joins++; j.Kind != ir.Inner {
		return g.addTest(j)
	}
	// A side with a fallible key stays whole, so that the key meets no new rows.
	side := func(r ir.Rel, keys []expr.Expr) []int {
		if slices.ContainsFunc(keys, expr.CanFail) {
			return g.addTable(r)
		}
		return g.add(r)
	}
	l := side(j.Left, j.LeftKeys)
	r := side(j.Right, j.RightKeys)
	for i, nullsMatch := range j.NullsMatch {
		g.addEquality(g.termOf(j.LeftKeys[i], l), g.termOf(j.RightKeys[i], r), nullsMatch)
	}
	both := slices.Concat(l, r)
	for _, c := range expr.Conjuncts(j.Residual) {
		if x, y, nullsMatch, ok := ir.Equated(c); ok && !isConstant(x) && !isConstant(y) {
			g.addEquality(g.termOf(x, both), g.termOf(y, both), nullsMatch)
		} else {
			g.conditions = append(g.conditions, g.termOf(c, both))
		}
	}
	return both
}

func (g *joinGraph) addTest(j *ir.Join) []int {
	if !kinds[j.Kind].returns[left] {
		j, _ = mirror(j).(*ir.Join)
	}
	outer := g.add(j.Left)
	both := slices.Concat(outer, g.addTable(j.Right))
	own, moved := len(g.tables)-1, *j
	residual := g.termOf(j.Residual, both)
	needs := residual.tables &^ (1 << own)
	moved.Residual, moved.LeftKeys = residual.expr, nil
	for _, key := range j.LeftKeys {
		t := g.termOf(key, outer)
		moved.LeftKeys, needs = append(moved.LeftKeys, t.expr), needs|t.tables
	}
	g.tables[own].test = &test{&moved, needs}
	return outer
}

// termOf renumbers e, whose columns have the given numbers. A constant goes with the first table.
func (g *joinGraph) termOf(e expr.Expr, numbers []int) (t term) {
	t.expr = expr.Renumber(e, func(c int) int {
		t.tables |= 1 << g.tableOf[numbers[c]]
		return numbers[c]
	})
	if e != nil && t.tables == 0 {
		t.tables = 1
	}
	return t
}

func (g *joinGraph) addEquality(x, y term, nullsMatch bool) {
	joined := class{keys: []term{x, y}, nullsMatch: nullsMatch}
	joined.closed = nullsMatch || expr.Same(x.expr, y.expr) || !expr.ValueType(x.expr.Type()).Identical(expr.ValueType(y.expr.Type()))
	g.classes = slices.DeleteFunc(g.classes, func(c class) bool {
		isNew := func(key term) bool { return !expr.Same(key.expr, x.expr) && !expr.Same(key.expr, y.expr) }
		if joined.closed || c.closed || all(c.keys, isNew) {
			return false
		}
		joined.keys = append(joined.keys, slices.DeleteFunc(c.keys, func(key term) bool { return !isNew(key) })...)
		return true
	})
	g.classes = append(g.classes, joined)
}

func (g *joinGraph) testOf(t *joinTree) *test {
	if t.probe != nil {
		return nil
	}
	return g.tables[bits.TrailingZeros64(uint64(t.tables))].test
}

// weigh asks for the estimates that rowsOf combines.
func (g *joinGraph) weigh() {
	in := columns(func(c int) spread {
		t := &g.tables[g.tableOf[c]]
		return g.column(t.rel, c-t.first)
	})
	for i, c := range g.conditions {
		g.conditions[i].weight = math.Log(max(in.selectivity(c.expr), 1/mostRows))
	}
	between := map[[2]int][2][]spread{} // The keys of two tables, the later one first.
	for _, c := range g.classes {
		for i, key := range c.keys {
			c.keys[i].weight = math.Log(in.spread(key.expr).domain)
			for _, other := range c.keys {
				a, b := key.table(), other.table()
				if b >= 0 && a > b {
					keys := between[[2]int{a, b}]
					between[[2]int{a, b}] = [2][]spread{append(keys[0], in.spread(key.expr)), append(keys[1], in.spread(other.expr))}
					g.tables[a].neighbours |= other.tables
					g.tables[b].neighbours |= key.tables
					g.noteOrder(key, other.tables)
					g.noteOrder(other, key.tables)
				}
			}
		}
	}
	for tables, keys := range between {
		for side, table := range tables {
			if isPrimary(keys[side], keys[1-side]) {
				g.tables[table].referrers |= 1 << tables[1-side]
			}
		}
		if t := &g.tables[tables[0]]; len(keys[0]) > 1 {
			weight := -math.Log(keyDomain(keys[0], keys[1]))
			for i := range keys[0] {
				weight += math.Log(max(keys[0][i].domain, keys[1][i].domain))
			}
			t.composites = append(t.composites, term{tables: 1 << tables[1], weight: weight})
		}
	}
	for i := range g.tables {
		t := &g.tables[i]
		if t.factor = math.Log(t.rows); t.test != nil {
			j := t.test.join
			if len(j.LeftKeys) == 1 {
				g.noteOrder(g.termOf(j.LeftKeys[0], ir.Positions(len(g.tableOf))), 1<<i)
				t.noteOrder(g.streamed(t.rel, j.RightKeys[0]), t.test.needs)
			}
			matched := matchedPart(in.spreads(j.LeftKeys), g.columnsOf(t.rel).spreads(j.RightKeys), t.rows, in.selectivity(j.Residual))
			t.factor = math.Log(max(passingPart(matched, j.Kind == ir.LeftAnti), 1/mostRows))
		}
	}
}

// noteOrder records whether the table of a key, which joins it to others, comes in its order.
func (g *joinGraph) noteOrder(key term, others tableSet) {
	if c, ok := columnOf(key.expr); ok {
		t := &g.tables[g.tableOf[c]]
		t.noteOrder(g.streamed(t.rel, shift(key.expr, -t.first)), others)
	}
}

func (t *table) noteOrder(key ir.Statistics, others tableSet) {
	if key.Ascending {
		t.inOrderFor |= others
	}
	if !key.Increasing || key.Distinct > inPlaceRows {
		return
	}
	if t.increasesFor |= others; float64(key.Max)-float64(key.Min) < 1.1*float64(key.Distinct) {
		t.denseFor |= others
	}
}

// haveComposite reports whether a table of a shares several keys with one of b.
func (g *joinGraph) haveComposite(a, b tableSet) bool {
	for rest := uint64(a); rest != 0; rest &= rest - 1 {
		if slices.ContainsFunc(g.tables[bits.TrailingZeros64(rest)].composites, func(c term) bool { return b.holds(c.tables) }) {
			return true
		}
	}
	return false
}

// table returns the one table that t reads, or -1.
func (t term) table() int {
	if bits.OnesCount64(uint64(t.tables)) != 1 {
		return -1
	}
	return bits.TrailingZeros64(uint64(t.tables))
}

// rowsOf estimates the rows that a set of tables gives, in whatever order they are joined.
func (g *joinGraph) rowsOf(set tableSet) float64 {
	var sum float64
	for rest := uint64(set); rest != 0; rest &= rest - 1 {
		t := &g.tables[bits.TrailingZeros64(rest)]
		var likelier float64
		for _, other := range t.composites {
			if set.holds(other.tables) {
				likelier = max(likelier, other.weight)
			}
		}
		sum += t.factor + likelier
	}
	for _, c := range g.conditions {
		if set.holds(c.tables) {
			sum += c.weight
		}
	}
	for _, c := range g.classes { // The key with the fewest values is taken to lie within each of the others.
		least := math.Inf(1)
		for _, key := range c.keys {
			if set.holds(key.tables) {
				sum, least = sum-key.weight, min(least, key.weight)
			}
		}
		if !math.IsInf(least, 1) {
			sum += least
		}
	}
	return min(max(math.Exp(sum), 1), mostRows)
}

// matchesOnce guesses whether a row of the set has at most one match in t.
func (g *joinGraph) matchesOnce(set tableSet, t *joinTree) bool {
	for rest := uint64(t.unrepeated); rest != 0; rest &= rest - 1 {
		if g.tables[bits.TrailingZeros64(rest)].referrers&set != 0 {
			return true
		}
	}
	return t.rows <= 1
}

// haveKey reports whether a join of the two sets has a key.
func (g *joinGraph) haveKey(a, b tableSet) bool {
	for rest := uint64(b); rest != 0; rest &= rest - 1 {
		if g.tables[bits.TrailingZeros64(rest)].neighbours&a != 0 {
			return true
		}
	}
	return slices.ContainsFunc(g.classes, func(c class) bool { // A key may read several tables.
		return c.within(a) >= 0 && c.within(b) >= 0
	})
}

// within returns the first key that the set can compute, or -1.
func (c class) within(set tableSet) int {
	return slices.IndexFunc(c.keys, func(key term) bool { return set.holds(key.tables) })
}
