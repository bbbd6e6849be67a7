package opt

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

const (
	// leastDeferredBytes is the width of the keys that repays reading their table again.
	leastDeferredBytes = 32
	// leastDeferredRows is the fewest grouped rows that do.
	leastDeferredRows = 1 << 18
	// textBytes is what a string is taken to weigh, unless it has at most fewTexts values.
	textBytes, fewTexts = 32, 1 << 10
	// mostRereadRows is the most rows of that table for each row that is grouped.
	mostRereadRows = 8
	// mostRejoined keeps the groups, which are built into a table, well within the limits of one.
	mostRejoined = 16 << 20
)

// deferKeys takes out of a grouping the wide keys that another key determines,
// because it is unique in the stored table that they all come from. A join with
// that table brings them back: after a top-N, if that does not read them.
func deferKeys(p *pass, plan ir.Rel) ir.Rel {
	return p.once(plan, func() ir.Rel {
		visit := func(r ir.Rel) ir.Rel { return deferKeys(p, r) }
		top, _ := plan.(*ir.Sort)
		grouping, columns := plan, []int(nil)
		if top != nil && top.Limit != ir.NoLimit {
			grouping, columns = p.beneathPicks(top.Input)
		}
		a, ok := grouping.(*ir.Aggregate)
		if !ok || top != nil && p.isShared(a) {
			return mapInputs(plan, visit)
		}
		d := p.findDeferral(a)
		if d == nil || p.rows(plan) > mostRejoined {
			return mapInputs(plan, visit)
		}
		kept := slices.DeleteFunc(ir.Positions(width(a)), func(c int) bool { return slices.Contains(d.keys, c) })
		var groups ir.Rel = &ir.Aggregate{Input: a.Input, Keys: ir.At(a.Keys, kept[:len(a.Keys)-len(d.keys)]), Measures: a.Measures}
		if top == nil {
			return rejoin(d, visit(groups), kept)
		}
		read := ir.At(columns, expr.Columns(ir.Exprs(top)...))
		if !all(read, func(c int) bool { return slices.Contains(kept, c) }) {
			return mapInputs(plan, visit)
		}
		groups = p.mapExprs(withInputs(top, groups), func(e expr.Expr) expr.Expr {
			return expr.Renumber(e, func(c int) int { return slices.Index(kept, columns[c]) })
		})
		return withInputs(top, pick(rejoin(d, visit(groups), kept), columns))
	})
}

// deferral is some keys of an aggregate that its key unique determines.
type deferral struct {
	unique int
	keys   []int
	// table reads the unique column, and then those of the keys.
	table *ir.Scan
}

// findDeferral returns nil if no keys are worth deferring.
func (p *pass) findDeferral(a *ir.Aggregate) *deferral {
	origins := make([]columnKey, len(a.Keys))
	for i, key := range a.Keys {
		if c, ok := columnOf(key); ok && len(a.Keys) > 1 {
			origins[i] = p.joinedOrigin(columnKey{a.Input, c})
		}
	}
	for unique, origin := range origins {
		scan, ok := origin.rel.(*ir.Scan)
		if !ok || p.rows(a.Input) < leastDeferredRows || p.rows(scan) > mostRereadRows*p.rows(a.Input) || !p.statistics(scan, origin.column).Increasing {
			continue
		}
		d, columns, bytes := &deferral{unique: unique}, []int{origin.column}, 0
		for i, other := range origins {
			if other.rel == origin.rel && !slices.Contains(columns, other.column) {
				d.keys, columns, bytes = append(d.keys, i), append(columns, other.column), bytes+p.bytesOf(scan, other.column)
			}
		}
		if bytes >= leastDeferredBytes {
			d.table = scanOf(scan, columns)
			return d
		}
	}
	return nil
}

// joinedOrigin returns the column that k copies through at least one join, or nothing. Two
// columns that have their origin in one scan come from the same row of it.
func (p *pass) joinedOrigin(k columnKey) columnKey {
	path, joined := p.pathDown(keyAt{columnKey: k}), false
	for _, step := range path {
		_, isJoin := step.rel.(*ir.Join)
		if joined = joined || isJoin; p.isShared(step.rel) || summarises(p, step.rel) {
			return columnKey{}
		}
	}
	if !joined {
		return columnKey{}
	}
	return path[len(path)-1].columnKey
}

func (p *pass) bytesOf(scan *ir.Scan, column int) int {
	t := scan.Output[column].Type
	if t.ID == types.String && p.column(scan, column).domain > fewTexts {
		return textBytes
	}
	return t.Width()
}

// rejoin returns all the columns of an aggregate, given groups that have the kept ones.
func rejoin(d *deferral, groups ir.Rel, kept []int) ir.Rel {
	key := slices.Index(kept, d.unique)
	j := &ir.Join{
		Left: d.table, Right: groups, Kind: ir.Inner, NullsMatch: []bool{false},
		LeftKeys: ir.Columns(d.table)[:1], RightKeys: ir.Columns(groups)[key : key+1],
	}
	columns := make([]int, len(kept)+len(d.keys))
	for i, c := range slices.Concat(d.keys, kept) {
		columns[c] = 1 + i
	}
	return pick(j, columns)
}
