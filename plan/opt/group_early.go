package opt

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// leastGroupRows is the mean size of a group from which grouping twice pays.
const leastGroupRows = 4

// groupEarly groups one side of a join by its keys, where the aggregate above
// measures only that side and groups by the other. The join then meets each key once.
func groupEarly(p *pass, r ir.Rel) ir.Rel {
	a, ok := r.(*ir.Aggregate)
	if !ok {
		return r
	}
	input, columns := p.beneathPicks(a.Input)
	j, ok := input.(*ir.Join)
	if !ok || p.isShared(j) || j.Residual != nil || len(j.LeftKeys) == 0 || j.Kind == ir.LeftSingle || kinds[j.Kind].returns != bothSides {
		return r
	}
	a, _ = p.mapExprs(withInputs(a, j), func(e expr.Expr) expr.Expr {
		return expr.Renumber(e, func(c int) int { return columns[c] })
	}).(*ir.Aggregate)
	for side := range bothSides {
		if j := pairOf(j); canGroupEarly(a, j, side) && p.paysToGroupEarly(a, j, side) {
			return p.groupedEarly(a, j, side)
		}
	}
	return r
}

// beneathPicks returns what lies under the projects of r that only pick columns, and which of its columns r has.
func (p *pass) beneathPicks(r ir.Rel) (ir.Rel, []int) {
	if project, ok := r.(*ir.Project); ok && !p.isShared(r) {
		if picked, ok := picks(project); ok {
			input, columns := p.beneathPicks(project.Input)
			return input, ir.At(columns, picked)
		}
	}
	return r, ir.Positions(width(r))
}

// canGroupEarly leaves out sums, since a part of one may overflow where the whole does not.
func canGroupEarly(a *ir.Aggregate, j pair, side int) bool {
	splits := func(m *expr.Aggregate) bool {
		isOwnColumn := func(e expr.Expr) bool { _, ok := columnOf(e); return ok && j.within(e, side) }
		return slices.Contains([]string{expr.Count, expr.Min, expr.Max}, m.Name) && !m.Distinct && m.Filter == nil &&
			all(m.Args, isOwnColumn) && (len(m.Args) > 0 || !kinds[j.Kind].pads[side])
	}
	return all(a.Measures, splits) && all(a.Keys, func(e expr.Expr) bool { return j.within(e, 1-side) }) && all(j.keys(side), isExactColumn)
}

// paysToGroupEarly holds where most rows would reach two large tables at random: in the join, and in the aggregate.
func (p *pass) paysToGroupEarly(a *ir.Aggregate, j pair, side int) bool {
	rows := p.rows(j.input(side))
	return min(p.rows(a), p.rows(j.input(1-side))) > cachedRows/8 && p.rows(j.Join) > mostPassing*rows &&
		rows > leastGroupRows*distinctRows(p.columnsOf(j.input(side)).spreads(j.keys(side)), rows)
}

func (p *pass) groupedEarly(a *ir.Aggregate, j pair, side int) ir.Rel {
	early := &ir.Aggregate{Input: j.input(side), Keys: j.keys(side)}
	for _, m := range a.Measures {
		moved, err := m.Map(func(e expr.Expr) (expr.Expr, error) { return shift(e, -j.first(side)), nil })
		if err != nil {
			p.fail(err)
			return a
		}
		early.Measures = append(early.Measures, moved)
	}
	inputs, keys := j.Inputs(), [2][]expr.Expr{j.LeftKeys, j.RightKeys}
	inputs[side], keys[side] = early, ir.Columns(early)[:len(early.Keys)]
	joined := pairOf(&ir.Join{Left: inputs[left], Right: inputs[right], Kind: j.Kind, LeftKeys: keys[left], RightKeys: keys[right], NullsMatch: j.NullsMatch})
	out := &ir.Aggregate{Input: joined.Join}
	for _, key := range a.Keys {
		out.Keys = append(out.Keys, shift(key, joined.first(1-side)-j.first(1-side)))
	}
	parts := ir.Columns(joined.Join)[joined.first(side)+len(early.Keys):]
	for i, m := range a.Measures {
		name := m.Name
		if name == expr.Count {
			name = expr.Sum0
		}
		whole, err := expr.NewAggregate(name, parts[i:i+1])
		if err != nil {
			p.fail(err)
			return a
		}
		out.Measures = append(out.Measures, whole)
	}
	return &ir.Project{Input: out, Exprs: ir.Columns(out), Output: a.Fields()}
}
