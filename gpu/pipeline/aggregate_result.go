package pipeline

import (
	"fmt"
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

// group is a slot of a finished table, in a program that reads it.
type group struct {
	*program
	table, slot string
}

// at is the TableSpot of a cell.
func (g group) at(c *cell) string {
	return fmt.Sprintf("%s.spot(%s, %d, %d)", g.table, g.slot, c.first, c.rest)
}

// groupSource reads the slots of a table as a side.
type groupSource struct {
	table *groupTable
	side  *side
	// member stands for the table among the things that a program has read.
	member *node
}

func (src groupSource) open(p *program) group {
	if p.cells[src.member] == "" {
		p.cells[src.member] = p.member("groups", src.table.term())
	}
	return group{p, p.cells[src.member], p.rowsOf(src.side) + "[j]"}
}

// print is the stage that drops the empty slots.
func (src groupSource) print(p *program) {
	g := src.open(p)
	fmt.Fprintf(&p.body, "      live[j] &= %s.occupied(%s);\n", g.table, g.slot)
	p.endDropping()
}

// sift is the stage when it is the only one. It needs no wait, as the groups have been counted.
func (src groupSource) sift(k *sifted) (err error) {
	const slotsPerLane = 8
	if k.count = src.table.groups; k.count == k.flow.n {
		return nil
	}
	if k.selection, err = rows.Where(k.stream, kernels.New("OccupiedSlot").With(src.table.term()), slotsPerLane, k.flow.n); err == nil {
		k.source, k.held = k.selection.Source(), append(k.held, k.selection)
	}
	return err
}

// groups returns the flow of the groups in a part of the table.
func (a *Aggregator) groups(part *runTable) Flow {
	src := groupSource{table: &part.groupTable, side: new(side), member: new(node)}
	f := Flow{n: 1, paths: map[*side]path{src.side: nil}, graph: newGraph()}
	results := make([]result, len(a.keys.fields))
	for i := range results {
		results[i] = a.keys.unpack(i)
	}
	if len(results) > 0 {
		if f.n = 0; part.groups > 0 {
			f.n = part.used
			f = f.then(src)
		}
	}
	for _, r := range slices.Concat(results, a.results) {
		n := f.graph.leaf(src.side, r.typ, r.nullable)
		n.scratch = r.scratch
		n.read = func(p *program) string {
			p.headers["group_results.cuh"] = true
			p.steps += resultSteps
			return p.line(r.print(src.open(p)))
		}
		f = f.with(n)
	}
	return f
}

// resultSteps is about how many ordinary steps a result takes to compile.
const resultSteps = 8
