package opt

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

const (
	// leastSaving is the cost below which the launches of one more join outweigh what it saves.
	leastSaving = 4 << 20
	// mostPassing is the largest part of the rows that a filter worth adding lets through.
	mostPassing = 0.5
	// groupFactor is the cost of adding a row to its group, against probing for it.
	groupFactor = 2
	// maxSources bounds the subplans that are weighed for one key.
	maxSources = 32
)

// passKeys drops rows that a join will find no partner for before they are
// grouped or built into a table. It adds a semi join with a subplan of the other
// side that has all that side's keys, and which is then shared.
func passKeys(p *pass, plan ir.Rel) ir.Rel {
	added := map[ir.Rel]bool{}
	var visit func(ir.Rel) ir.Rel
	visit = func(r ir.Rel) ir.Rel {
		return p.once(r, func() ir.Rel {
			out := r
			if j, ok := r.(*ir.Join); ok && !j.NullAware && !added[r] {
				for _, side := range []int{right, left} {
					for key := range j.LeftKeys {
						j = p.reduceSide(pairOf(j), side, key, added)
					}
				}
				out = j
			}
			return mapInputs(out, visit)
		})
	}
	return visit(plan)
}

// keyAt is a column of a subplan that holds a key of a join above it.
type keyAt struct {
	columnKey
	// input is which input of the subplan above it this is.
	input int
}

// reduceSide returns j with a side filtered by one key of the other, if that pays.
func (p *pass) reduceSide(j pair, side, key int, added map[ir.Rel]bool) *ir.Join {
	if !isExactColumn(j.LeftKeys[key]) || !isExactColumn(j.RightKeys[key]) || kinds[j.Kind].keeps[side] || j.NullsMatch[key] {
		return j.Join
	}
	own, _ := columnOf(j.keys(side)[key])
	other, _ := columnOf(j.keys(1 - side)[key])
	path := p.pathDown(keyAt{columnKey{j.input(side), own}, side})
	depth, source := p.bestFilter(j.Join, path, keyAt{columnKey{j.input(1 - side), other}, 1 - side})
	if depth < 0 {
		return j.Join
	}
	// No later filter goes into the source, so both its readers see the same rows.
	p.readers[source.rel] = max(p.readers[source.rel], 1) + 1
	out := semiJoin(path[depth].columnKey, source)
	added[out] = true
	for ; depth >= 0; depth-- {
		reader := above(j.Join, path, depth)
		inputs := reader.Inputs()
		inputs[path[depth].input] = out
		out = reader.WithInputs(inputs)
		added[out] = added[reader]
	}
	reduced, _ := out.(*ir.Join)
	return reduced
}

// semiJoin keeps the rows whose value is among the keys.
func semiJoin(value, keys columnKey) ir.Rel {
	reference := func(k columnKey) []expr.Expr { return ir.Pick(k.rel, []int{k.column}).Exprs }
	return &ir.Join{Left: value.rel, Right: keys.rel, Kind: ir.LeftSemi, LeftKeys: reference(value), RightKeys: reference(keys), NullsMatch: []bool{false}}
}

// above returns the reader of a step of a path that starts beneath j.
func above(j *ir.Join, path []keyAt, depth int) ir.Rel {
	if depth == 0 {
		return j
	}
	return path[depth-1].rel
}

// bestFilter chooses the step of the path to filter, and the source of the keys. The depth is -1 if none pays.
func (p *pass) bestFilter(j *ir.Join, path []keyAt, other keyAt) (depth int, source columnKey) {
	spared, sum := make([]float64, len(path)), 0.0
	for i, step := range path {
		sum += p.summingCost(above(j, path, i), step)
		spared[i] = sum
	}
	if depth = -1; sum < leastSaving {
		return depth, source
	}
	best, applied := float64(leastSaving), p.sources(path[0], nil)
	candidates := p.sources(other, nil)
	for _, from := range candidates[:min(len(candidates), maxSources)] {
		count := p.rows(from.rel)
		values, within := p.overlap(from, applied)
		cost := buildFactor * count
		if from.input != right && !p.isShared(from.rel) { // Its rows would only have streamed.
			cost += outputCost * count * float64(width(from.rel))
		}
		for i, step := range path {
			passing := values / min(max(p.column(step.rel, step.column).domain, p.column(from.rel, from.column).domain), within)
			if saving := (1-passing)*spared[i] - p.rows(step.rel) - cost; passing <= mostPassing && saving > best {
				best, depth, source = saving, i, from.columnKey
			}
		}
	}
	return depth, source
}

// overlap estimates the different values of a source, and of the smallest set that holds both them and the
// values that it is to filter, whose own sources are applied.
func (p *pass) overlap(from keyAt, applied []keyAt) (values, within float64) {
	values, within = mostRows, mostRows
	for _, k := range p.sources(from, nil) {
		distinct := distinctRows([]spread{p.column(k.rel, k.column)}, p.rows(k.rel))
		if values = min(values, distinct); slices.ContainsFunc(applied, func(other keyAt) bool { return other.columnKey == k.columnKey }) {
			within = min(within, distinct)
		}
	}
	return values, within
}

// summingCost is what a reader spends on grouping an input, or on building it into a table.
func (p *pass) summingCost(reader ir.Rel, input keyAt) float64 {
	if summarises(p, reader) {
		return groupFactor * accessCost(p.rows(reader)) * p.rows(input.rel)
	}
	if j, ok := reader.(*ir.Join); ok && input.input == right {
		return keyedCost(access{}, access{rows: p.rows(j.Right), ordered: len(j.RightKeys) == 1 && p.ascends(j.Right, j.RightKeys[0])}, false)
	}
	return 0
}

// pathDown lists the subplans, from k down, in which dropping the rows with some
// values of the key does nothing to k but drop its rows with those values.
func (p *pass) pathDown(k keyAt) []keyAt {
	path := []keyAt{k}
	for !p.isShared(k.rel) {
		next, ok := beneath(k.columnKey)
		if j, isJoin := k.rel.(*ir.Join); !ok || isJoin && !kinds[j.Kind].copies(next.input) {
			break
		}
		k, path = next, append(path, next)
	}
	return path
}

// sources appends k, and the columns beneath it that have every value of k but null.
func (p *pass) sources(k keyAt, found []keyAt) []keyAt {
	found = append(found, k)
	next, ok := beneath(k.columnKey)
	if !ok || p.isShared(k.rel) {
		return found
	}
	if j, isJoin := k.rel.(*ir.Join); isJoin && !kinds[j.Kind].keeps[next.input] {
		j, side := pairOf(j), next.input
		for i, key := range j.keys(side) {
			own, isColumn := columnOf(key)
			if other, ok := columnOf(j.keys(1 - side)[i]); ok && isColumn && own == next.column {
				found = p.sources(keyAt{columnKey{j.input(1 - side), other}, 1 - side}, found)
				break
			}
		}
	}
	return p.sources(next, found)
}

// beneath returns the column of an input that k copies, if rows with different values of it never meet in k's relation.
func beneath(k columnKey) (next keyAt, ok bool) {
	switch r := k.rel.(type) {
	case *ir.Filter:
		return keyAt{columnKey: columnKey{r.Input, k.column}}, true
	case *ir.Compact:
		return keyAt{columnKey: columnKey{r.Input, k.column}}, isDistinct(r) && slices.Contains(r.Keys, k.column)
	case *ir.Project:
		next.rel = r.Input
		next.column, ok = columnOf(r.Exprs[k.column])
	case *ir.Aggregate:
		if next.rel = r.Input; k.column < len(r.Keys) {
			next.column, ok = columnOf(r.Keys[k.column])
		}
	case *ir.Join:
		j := pairOf(r)
		next.input, next.column, ok = j.source(k.column)
		next.rel = j.input(next.input)
	}
	return next, ok
}
