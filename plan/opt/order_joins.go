package opt

import (
	"math/bits"
	"slices"

	"warpflight/plan/ir"
)

// The costs of a row, relative to a probe of a table that fits the L2 cache.
const (
	cachedRows   = 2 << 20 // The most in such a table.
	uncachedCost = 4       // A probe of any other.
	orderedCost  = 0.25    // A probe of any table, by rows that come in the order of their keys.
	buildFactor  = 3       // Writing a row and inserting it, against probing for it.
	outputCost   = 1
	// A table with repeated keys groups its rows, and a probe of it ends its pipeline and writes the pairs.
	repeatedCost = 4
	// A key that increases is indexed where it is stored: by a bit, and by its row unless the keys are dense.
	denseInsertCost, sparseInsertCost = 0.25, 1.5
	inPlaceRows                       = 1 << 25 // A larger table has several chunks, whose rows are copied together first.
	// Any other table is measured and checked first, and again if its keys repeat. Each time the host waits.
	waitCost = 8 << 20
	// Several keys are too sparse to address a bitmap.
	hashedFactor = 3
)

// maxSearched is the most tables whose every order is tried.
const maxSearched = 12

// orderJoins chooses the order of inner, semi and anti joins, and the side that
// each join builds. Building costs more than probing, so the largest table
// tends to stream through one chain of probes, the most selective first.
func orderJoins(p *pass, plan ir.Rel) ir.Rel {
	return p.once(plan, func() ir.Rel {
		j, ok := plan.(*ir.Join)
		if ok && isMovable(j) {
			g := newJoinGraph(p, j)
			if len(g.tables) <= maxSearched {
				return g.relation(g.search())
			}
			return g.relation(g.greedy())
		}
		out := mapInputs(plan, func(input ir.Rel) ir.Rel { return orderJoins(p, input) })
		if j, ok = out.(*ir.Join); ok && canMirror(j) && !keepsOrder(j) {
			l, r, kind := access{rows: p.rows(j.Left)}, access{rows: p.rows(j.Right)}, kinds[j.Kind]
			if keyedCost(r, l, kind.keeps[left] || !kind.returns[right]) < keyedCost(l, r, kind.keeps[right] || !kind.returns[left]) {
				return mirror(j)
			}
		}
		return out
	})
}

// keepsOrder reports whether a join must stream its left side. It may stand for
// a subquery in a filter or a project, which does not undo a sort.
func keepsOrder(j *ir.Join) bool {
	return (j.Kind != ir.Inner || len(j.LeftKeys) == 0) && isSorted(j.Left)
}

func isSorted(r ir.Rel) bool {
	switch r.(type) {
	case *ir.Sort:
		return true
	case *ir.Filter, *ir.Project, *ir.Fetch, *ir.Extend, *ir.Join:
		return isSorted(r.Inputs()[0])
	}
	return false
}

// access is the rows of one side of a join.
type access struct {
	rows    float64
	ordered bool // They come in the order of the key.
	// increasing says that no key repeats either, and dense that the table skips none.
	increasing, dense bool
	hashed            bool
}

// keyedCost is the cost of building a table and probing it. If marks is set, the
// probes mark the rows of the table, which are then read again.
func keyedCost(probes, built access, marks bool) float64 {
	probe, insert := accessCost(built.rows), accessCost(built.rows)
	if probes.ordered {
		probe = orderedCost
	}
	switch {
	case built.dense:
		insert = denseInsertCost
	case built.increasing:
		insert = sparseInsertCost
	case built.hashed:
		probe, insert = hashedFactor*accessCost(built.rows), buildFactor*insert
	case built.ordered:
		insert = buildFactor
	default:
		insert *= buildFactor
	}
	cost := probe*probes.rows + insert*built.rows
	if marks {
		cost += built.rows
	}
	return cost
}

// accessCost is the cost of reaching one of that many rows at random.
func accessCost(rows float64) float64 {
	if rows > cachedRows {
		return uncachedCost
	}
	return 1
}

// joinTree is one way to join a set of tables. With no tables, it is none yet.
type joinTree struct {
	tables       tableSet
	probe, build *joinTree // Both nil for one table.
	rows, cost   float64
	leader       int      // The table in whose order the rows come.
	unrepeated   tableSet // The tables whose rows show at most once.
	// products counts the joins without a key. The fewest win whatever the cost,
	// since a side that is wrongly thought tiny would make one ruinous.
	products int
}

func (t *joinTree) beats(other *joinTree) bool {
	return other.tables == 0 || t.products < other.products || t.products == other.products && t.cost < other.cost
}

func (g *joinGraph) single(table int) joinTree {
	return joinTree{tables: 1 << table, leader: table, unrepeated: 1 << table, rows: g.tables[table].rows}
}

// consider makes best the join of probe and build, which gives that many rows,
// if that is possible and better.
func (g *joinGraph) consider(best, probe, build *joinTree, rows float64) {
	t := joinTree{
		tables: probe.tables | build.tables, probe: probe, build: build, rows: rows, leader: probe.leader,
		cost: probe.cost + build.cost, products: probe.products + build.products,
	}
	if !t.beats(best) {
		return
	}
	streamed, built := g.testOf(probe), g.testOf(build)
	switch {
	case streamed != nil:
		if built != nil || !build.tables.holds(streamed.needs) || !canMirror(streamed.join) || len(streamed.join.LeftKeys) == 0 {
			return
		}
		t.cost, t.unrepeated, t.leader = t.cost+keyedCost(g.side(probe, build), g.side(build, probe), true), build.unrepeated, build.leader
	case built != nil:
		if !probe.tables.holds(built.needs) {
			return
		}
		t.cost, t.unrepeated = t.cost+keyedCost(g.side(probe, build), g.side(build, probe), false), probe.unrepeated
	default:
		keyed := g.haveKey(probe.tables, build.tables)
		if !keyed {
			t.products++
		}
		if !t.beats(best) {
			return
		}
		g.costInner(&t, keyed)
	}
	if t.cost += outputCost * rows; t.beats(best) {
		*best = t
	}
}

// side describes t as a side of its join with other.
func (g *joinGraph) side(t, other *joinTree) access {
	leader, once := &g.tables[t.leader], t.unrepeated.holds(1<<t.leader)
	return access{
		rows: t.rows, ordered: leader.inOrderFor&other.tables != 0,
		increasing: once && leader.increasesFor&other.tables != 0, dense: once && leader.denseFor&other.tables != 0,
		hashed: g.haveComposite(t.tables, other.tables) || g.haveComposite(other.tables, t.tables),
	}
}

// costInner completes a tree whose last join is an inner one.
func (g *joinGraph) costInner(t *joinTree, keyed bool) {
	built := g.side(t.build, t.probe)
	if !built.increasing {
		t.cost += waitCost
	}
	if keyed {
		t.cost += keyedCost(g.side(t.probe, t.build), built, false)
	} else {
		t.cost += (t.probe.rows + buildFactor) * t.build.rows
	}
	switch {
	case built.increasing || g.matchesOnce(t.probe.tables, t.build):
		t.unrepeated = t.probe.unrepeated
	case built.ordered:
		t.cost += waitCost + repeatedCost*t.rows
	default:
		t.cost += waitCost + repeatedCost*(t.build.rows+t.rows)
	}
	if g.matchesOnce(t.build.tables, t.probe) {
		t.unrepeated |= t.build.unrepeated
	}
}

// search finds the best tree for every set of tables, from those of its subsets.
func (g *joinGraph) search() *joinTree {
	best := make([]joinTree, 1<<len(g.tables))
	for set := tableSet(1); int(set) < len(best); set++ {
		if set&(set-1) == 0 {
			best[set] = g.single(bits.TrailingZeros64(uint64(set)))
			continue
		}
		rows := g.rowsOf(set)
		for part := set & -set; part != set; part = (part - set) & set {
			if probe, build := &best[part], &best[set&^part]; probe.tables != 0 && build.tables != 0 {
				g.consider(&best[set], probe, build, rows)
			}
		}
	}
	return &best[len(best)-1]
}

// greedy joins, again and again, the two trees that together give the fewest rows.
func (g *joinGraph) greedy() *joinTree {
	var trees []*joinTree
	for i := range g.tables {
		t := g.single(i)
		trees = append(trees, &t)
	}
	var known map[tableSet]joinTree
	for len(trees) > 1 {
		var best joinTree
		added := func(t joinTree) int { return t.products - t.probe.products - t.build.products }
		for i, a := range trees {
			for _, b := range trees[:i] {
				t := remember(&known, a.tables|b.tables, func() (t joinTree) {
					rows := g.rowsOf(a.tables | b.tables)
					g.consider(&t, b, a, rows)
					g.consider(&t, a, b, rows)
					return t
				})
				if t.tables != 0 && (best.tables == 0 || added(t) < added(best) || added(t) == added(best) && t.rows < best.rows) {
					best = t
				}
			}
		}
		trees = append(slices.DeleteFunc(trees, func(t *joinTree) bool { return best.tables.holds(t.tables) }), &best)
	}
	return trees[0]
}
