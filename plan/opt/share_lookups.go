package opt

import (
	"slices"

	"warpflight/plan/ir"
)

// mostLookedUp is the largest part of a table that is cheaper to keep than to find again.
const mostLookedUp = 0.02

// lookup is a join that keeps only the rows of a stored table whose key is in a shared subplan.
type lookup struct {
	table  string
	column int
	keys   columnKey
}

// shareLookups finds those rows once for all the joins that make the same selective lookup.
func shareLookups(p *pass, plan ir.Rel) ir.Rel {
	wanted, joins := map[lookup]*ir.Scan{}, map[lookup]int{}
	bottomUp(func(p *pass, r ir.Rel) ir.Rel {
		if l, scan := p.lookupOf(r); scan != nil {
			wanted[l], _ = widened(wanted[l], scan)
			joins[l]++
		}
		return r
	})(p, plan)
	clear(p.done)
	var found map[lookup]ir.Rel
	var visit func(ir.Rel) ir.Rel
	visit = func(r ir.Rel) ir.Rel {
		return p.once(r, func() ir.Rel {
			l, scan := p.lookupOf(r)
			if joins[l] < 2 {
				return mapInputs(r, visit)
			}
			keys := visit(l.keys.rel)
			rows := remember(&found, l, func() ir.Rel {
				return semiJoin(columnKey{wanted[l], slices.Index(wanted[l].Columns, l.column)}, columnKey{keys, l.keys.column})
			})
			_, columns := widened(wanted[l], scan)
			if j, _ := r.(*ir.Join); j.Kind == ir.LeftSemi && j.Residual == nil {
				return pick(rows, columns)
			}
			return withInputs(r, pick(rows, columns), keys)
		})
	}
	return visit(plan)
}

// lookupOf returns the lookup that r makes and a scan that gives its left side, or no scan.
func (p *pass) lookupOf(r ir.Rel) (lookup, *ir.Scan) {
	j, ok := r.(*ir.Join)
	if !ok || j.Kind != ir.Inner && j.Kind != ir.LeftSemi || len(j.LeftKeys) != 1 || j.NullsMatch[0] || !p.isShared(j.Right) ||
		!isExactColumn(j.LeftKeys[0]) || !isExactColumn(j.RightKeys[0]) {
		return lookup{}, nil
	}
	input, columns := p.beneathPicks(j.Left)
	scan, ok := input.(*ir.Scan)
	if !ok || p.rows(scan) < leastSaving {
		return lookup{}, nil
	}
	own, _ := columnOf(j.LeftKeys[0])
	other, _ := columnOf(j.RightKeys[0])
	keys := columnKey{j.Right, other}
	if p.rows(semiJoin(columnKey{j.Left, own}, keys)) > mostLookedUp*p.rows(scan) {
		return lookup{}, nil
	}
	scan = scanOf(scan, columns)
	return lookup{scan.Name, scan.Columns[own], keys}, scan
}

// scanOf reads some of the columns that r reads.
func scanOf(r *ir.Scan, columns []int) *ir.Scan {
	return &ir.Scan{Name: r.Name, Table: r.Table, Columns: ir.At(r.Columns, columns), Output: ir.At(r.Output, columns)}
}

// widened returns a scan of the columns of r, which may be nil, and of more, and where it has the latter.
func widened(r, more *ir.Scan) (_ *ir.Scan, columns []int) {
	out := scanOf(more, nil)
	if r != nil {
		out = scanOf(r, ir.Positions(len(r.Columns)))
	}
	for i, c := range more.Columns {
		if !slices.Contains(out.Columns, c) {
			out.Columns, out.Output = append(out.Columns, c), append(out.Output, more.Output[i])
		}
		columns = append(columns, slices.Index(out.Columns, c))
	}
	return out, columns
}
