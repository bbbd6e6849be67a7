package pipeline

import (
	"fmt"
	"math"
	"slices"

	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// result is a column of an aggregation's output, as row code over a slot.
type result struct {
	typ      types.DataType
	nullable bool
	scratch  int
	print    code // An fn::Value.
}

// group is a finished group, in a program that reads it: a slot of a table, or else states[j].
type group struct {
	*program
	table, slot string
	dense       bool
	state       *state
	fits        bool // The measure that has been printed cannot overflow.
}

// at is the CellTotal of a cell.
func (g *group) at(c *cell) string {
	if g.state == nil {
		words := c.words
		if c.reach < wordReach {
			words = 1
		}
		return fmt.Sprintf("%s.total<%d>(%s, %d, %d)", g.table, words, g.slot, c.first, c.rest)
	}
	placed := g.placed(c)
	return fmt.Sprintf("states[j].total<%d, %d>()", placed.at, placed.words)
}

// placed finds a cell in the state. One that is not there has no words.
func (g *group) placed(c *cell) placedCell {
	if i := slices.IndexFunc(g.state.placed, func(p placedCell) bool { return p.cell == c }); i >= 0 {
		return g.state.placed[i]
	}
	return placedCell{}
}

// isSmall reports whether the cell is a sum that has had only values of 64 bits.
func (g *group) isSmall(c *cell) bool {
	if g.state == nil {
		return !math.IsInf(c.reach, 1)
	}
	return g.placed(c).class != c.class
}

// groupSource reads the slots of a table as a side.
type groupSource struct {
	table *groupTable
	side  *side
	// member stands for the table among the things that a program has read.
	member *node
}

func (src groupSource) open(p *program) *group {
	if p.cells[src.member] == "" {
		p.cells[src.member] = p.member("groups", src.table.term())
	}
	return &group{program: p, table: p.cells[src.member], slot: p.rowsOf(src.side) + "[j]", dense: src.table.dense}
}

// print is the stage that drops the empty slots.
func (src groupSource) print(p *program) {
	g := src.open(p)
	fmt.Fprintf(&p.body, "      live[j] &= %s.occupied(%s);\n", g.table, g.slot)
	p.endDropping()
}

// sift is the stage when it is the only one. It needs no wait if the groups have been counted.
func (src groupSource) sift(k *sifted) error {
	const slotsPerLane = 8
	if k.count = src.table.groups; k.count == k.flow.n {
		return nil
	}
	occupied, err := rows.Where(k.stream, kernels.New("OccupiedSlot").With(src.table.term()), slotsPerLane, k.flow.n)
	if err != nil {
		return err
	}
	if k.keep(occupied); !src.table.dense {
		k.counter = func() (int, error) {
			err := src.table.count()
			return src.table.groups, err
		}
	}
	return nil
}

// groups returns the flow of the groups in a list or in the table.
func (a *Aggregator) groups(t *groupTable) Flow {
	f, slots := newFlow(t.groups)
	src := groupSource{table: t, side: slots, member: new(node)}
	if len(a.keys.fields) == 0 {
		f.n = 1
	} else if t == &a.table && (t.groups > 0 || t.uncounted()) {
		f.n = t.slots()
		f = f.then(src)
	}
	return a.withResults(f, slots, src.open)
}

// withResults gives a flow without columns the keys and the measures of the group that open finds for a row of a side.
func (a *Aggregator) withResults(f Flow, of *side, open func(*program) *group) Flow {
	results := make([]result, len(a.keys.fields), len(a.keys.fields)+len(a.results))
	for i := range results {
		results[i] = a.keys.unpack(i)
	}
	columns := make([]*node, 0, cap(results))
	for _, r := range append(results, a.results...) {
		n := f.graph.leaf(of, r.typ, r.nullable)
		n.scratch = r.scratch
		n.read = func(p *program) string {
			p.headers["group_results.cuh"] = true
			p.steps += resultSteps
			return p.line(r.print(open(p)))
		}
		columns = append(columns, n)
	}
	return f.with(columns...)
}

// resultSteps is about how many ordinary steps a result takes to compile.
const resultSteps = 8
