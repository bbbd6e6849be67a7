package opt

import (
	"math"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// mostRows keeps the estimate of many cross products finite.
const mostRows = 1e100

// spread is an estimate of the values of a column or an expression.
type spread struct {
	// domain is how many values there are to draw from. A filter on other columns
	// leaves it alone, however few rows remain.
	domain float64
	// source is the size of the table that they come from. It bounds the
	// combinations of that table's columns, which is what finds composite keys.
	source float64
	// unique says that its source seems to have no value twice.
	unique bool
	nulls  float64 // as a part of the rows
	// Values lie from low to high, in steps of unit. A unit of 0 means that no range is known.
	low, high, unit float64
}

// estimates remembers what has been guessed about relations.
type estimates struct {
	rowCounts map[ir.Rel]float64
	spreads   map[columnKey]spread
}

type columnKey struct {
	rel    ir.Rel
	column int
}

func remember[K comparable, V any](known *map[K]V, key K, compute func() V) V {
	value, ok := (*known)[key]
	if !ok {
		if value = compute(); *known == nil {
			*known = map[K]V{}
		}
		(*known)[key] = value
	}
	return value
}

// rows estimates the rows of r, and is at least 1.
func (p *pass) rows(r ir.Rel) float64 {
	return remember(&p.rowCounts, r, func() float64 { return min(max(p.countRows(r), 1), mostRows) })
}

func (p *pass) countRows(r ir.Rel) float64 {
	limited := func(rows float64, limit int64) float64 {
		if limit == ir.NoLimit {
			return rows
		}
		return min(rows, float64(limit))
	}
	switch r := r.(type) {
	case *ir.Scan:
		return float64(r.Table.NumRows())
	case *ir.Values:
		return float64(r.Rows)
	case *ir.Filter:
		return p.rows(r.Input) * p.columnsOf(r.Input).selectivity(r.Condition)
	case *ir.Fetch:
		return limited(p.rows(r.Input)-float64(r.Offset), r.Count)
	case *ir.Sort:
		return limited(p.rows(r.Input), r.Limit)
	case *ir.Aggregate:
		if len(r.Keys) == 0 {
			return 1
		}
		return distinctRows(p.columnsOf(r.Input).spreads(r.Keys), p.rows(r.Input))
	case *ir.Compact:
		if isDistinct(r) {
			return distinctRows(p.columnsOf(r.Input).spreads(ir.Pick(r.Input, r.Keys).Exprs), p.rows(r.Input))
		}
	case *ir.Join:
		return p.joinRows(pairOf(r))
	}
	var sum float64
	for _, input := range r.Inputs() {
		sum += p.rows(input)
	}
	return sum
}

func (p *pass) joinRows(j pair) float64 {
	keys := [2][]spread{p.columnsOf(j.Left).spreads(j.LeftKeys), p.columnsOf(j.Right).spreads(j.RightKeys)}
	rows := [2]float64{p.rows(j.Left), p.rows(j.Right)}
	residual := columns(func(c int) spread {
		side, column := j.locate(c)
		return p.column(j.input(side), column)
	}).selectivity(j.Residual)
	matched := func(side int) float64 { return matchedPart(keys[side], keys[1-side], rows[1-side], residual) }
	kind := kinds[j.Kind]
	switch j.Kind {
	case ir.LeftSingle, ir.LeftMark:
		return rows[left]
	case ir.LeftSemi, ir.LeftAnti:
		return rows[left] * passingPart(matched(left), kind.keeps[left])
	case ir.RightSemi, ir.RightAnti:
		return rows[right] * passingPart(matched(right), kind.keeps[right])
	default:
	}
	out := rows[left] * rows[right] * residual / keyDomain(keys[left], keys[right])
	for side, keeps := range kind.keeps {
		if keeps {
			out += rows[side] * (1 - matched(side))
		}
	}
	return out
}

// matchedPart estimates the part of a side's rows that find a match among the other's.
func matchedPart(keys, others []spread, otherRows, residual float64) float64 {
	domain := keyDomain(keys, others)
	return min(distinctRows(others, otherRows)/domain, otherRows*residual/domain, 1)
}

// passingPart is the part of its rows that a semi or an anti join keeps. One that
// is thought to keep none would not have been written.
func passingPart(matched float64, anti bool) float64 {
	if anti {
		return max(1-matched, 0.1)
	}
	return matched
}

// combinations estimates how many tuples the values can make.
func combinations(values []spread) float64 {
	total := 1.0
	for i, v := range values {
		if slices.ContainsFunc(values[:i], func(earlier spread) bool { return earlier.source == v.source }) {
			continue
		}
		ofSource := 1.0
		for _, other := range values[i:] {
			if other.source == v.source {
				ofSource *= other.domain
			}
		}
		total *= min(ofSource, v.source)
	}
	return min(total, mostRows)
}

// keyDomain estimates of how many pairs of rows one has equal keys. Of two
// sets of columns, the one with fewer combinations is taken for the primary key.
func keyDomain(a, b []spread) float64 {
	domain := min(combinations(a), combinations(b))
	for i := range a {
		domain = max(domain, a[i].domain, b[i].domain)
	}
	return domain
}

// isPrimary guesses whether keys, which are joined to others, have no tuple twice.
func isPrimary(keys, others []spread) bool {
	return slices.ContainsFunc(keys, func(s spread) bool { return s.unique }) || len(keys) > 1 && combinations(keys) <= combinations(others)
}

// distinctRows estimates the different tuples among some rows.
func distinctRows(values []spread, rows float64) float64 {
	domain := combinations(values)
	if all(values, func(v spread) bool { return v.source > 2*domain }) {
		return max(-domain*math.Expm1(-rows/domain), 1) // Each row is a draw that may repeat another.
	}
	return min(domain, rows)
}

// columns gives the spread of each column that some expressions read.
type columns func(int) spread

func (p *pass) columnsOf(r ir.Rel) columns { return func(c int) spread { return p.column(r, c) } }

func (p *pass) column(r ir.Rel, c int) spread {
	return remember(&p.spreads, columnKey{r, c}, func() spread { return p.spreadOf(r, c) })
}

func (p *pass) spreadOf(r ir.Rel, c int) spread {
	switch r := r.(type) {
	case *ir.Scan:
		return p.stored(r, c)
	case *ir.Project:
		return p.columnsOf(r.Input).spread(r.Exprs[c])
	case *ir.Filter:
		s := p.column(r.Input, c)
		own := slices.DeleteFunc(expr.Conjuncts(r.Condition), func(e expr.Expr) bool { return !readsOnly(e, func(other int) bool { return other == c }) })
		s.domain = max(s.domain*p.columnsOf(r.Input).selectivityOfAll(own), 1)
		return s
	case *ir.Aggregate:
		if c < len(r.Keys) {
			keys := p.columnsOf(r.Input).spreads(r.Keys)
			s := keys[c]
			s.source, s.unique = combinations(keys), len(keys) == 1
			return s
		}
	case *ir.Join:
		j := pairOf(r)
		if side, column, ok := j.source(c); ok {
			return p.column(j.input(side), column)
		}
	case *ir.Union:
		var widest spread
		for _, part := range r.Parts {
			s := p.column(part, c)
			widest.domain, widest.source = max(widest.domain, s.domain), widest.source+s.source
		}
		return widest
	case *ir.Sort, *ir.Fetch, *ir.Compact, *ir.Window, *ir.Extend:
		if input := r.Inputs()[0]; c < width(input) {
			return p.column(input, c)
		}
	}
	return spread{domain: p.rows(r), source: p.rows(r)}
}

func (p *pass) stored(r *ir.Scan, c int) spread {
	rows := p.rows(r)
	if r.Output[c].Type.IsNested() {
		return spread{domain: rows, source: rows}
	}
	known := p.statistics(r, c)
	s := spread{domain: max(float64(known.Distinct), 1), source: rows, nulls: float64(known.Nulls) / rows}
	if s.unique = known.Distinct+known.Nulls >= r.Table.NumRows(); known.Ranged {
		s.unit = expr.Unit(r.Output[c].Type)
		s.low, s.high = float64(known.Min)*s.unit, float64(known.Max)*s.unit
	}
	return s
}

// statistics describes a column of a scan. Nothing is known of a nested one.
func (p *pass) statistics(r *ir.Scan, c int) (known ir.Statistics) {
	if r.Output[c].Type.IsNested() {
		return known
	}
	known, err := r.Table.Statistics(r.Columns[c])
	if err != nil {
		p.fail(err)
	}
	return known
}

// ascends guesses whether the rows of r come in the order of a key.
func (p *pass) ascends(r ir.Rel, key expr.Expr) bool { return p.streamed(r, key).Ascending }

// streamed describes the stored column that a key of r is, if the rows of r come in the order of that table.
func (p *pass) streamed(r ir.Rel, key expr.Expr) ir.Statistics {
	c, ok := columnOf(key)
	for k := (keyAt{columnKey: columnKey{r, c}}); ok && k.input == left && !summarises(p, k.rel); k, ok = beneath(k.columnKey) {
		if scan, isScan := k.rel.(*ir.Scan); isScan {
			return p.statistics(scan, k.column)
		}
	}
	return ir.Statistics{}
}

func (in columns) spreads(exprs []expr.Expr) []spread {
	out := make([]spread, len(exprs))
	for i, e := range exprs {
		out[i] = in.spread(e)
	}
	return out
}

// spread takes a function to keep its arguments apart, and a cast to keep their range too.
func (in columns) spread(e expr.Expr) spread {
	if c, ok := columnOf(e); ok {
		return in(c)
	}
	name, args := callOf(e)
	if name == "cast" && args[0].Type().IsChrono() == e.Type().IsChrono() {
		return in.spread(args[0])
	}
	read := make([]spread, 0, len(args))
	s := spread{source: 1}
	for _, c := range expr.Columns(e) {
		read = append(read, in(c))
		s.source = max(s.source, in(c).source)
	}
	s.domain = min(combinations(read), s.source)
	return s
}
