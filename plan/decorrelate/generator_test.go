package decorrelate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"warpflight/plan/ir"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
)

// A query is a Substrait relation of integers, and what it means: its rows for
// given outer rows, innermost last, by the definitions and nested loops.
type query struct {
	rel   Rel
	width int
	rows  func(outer []Row) []Row
}

// A term is an expression, and its value for given rows, of which its own is the last.
type term struct {
	expr  Expr
	value func(rows []Row) any
}

// generator makes queries and terms. widths describes the rows that they may read.
type generator struct {
	*rand.Rand
	tables map[string][]Row
	// several is set when a scalar subquery or a single join has found several rows.
	several bool
}

func oneOf[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func with[T any](outer []T, inner T) []T { return append(slices.Clip(outer), inner) }

func exprsOf(terms []term) (exprs []Expr) {
	for _, t := range terms {
		exprs = append(exprs, t.expr)
	}
	return exprs
}

func valuesOf(terms []term, rows []Row) (values Row) {
	for _, t := range terms {
		values = append(values, t.value(rows))
	}
	return values
}

func call(name string, args ...term) term {
	return term{Call(name, exprsOf(args)...), func(rows []Row) any { return Apply(name, valuesOf(args, rows)...) }}
}

func column(steps, c int) term {
	t := term{Col(c), func(rows []Row) any { return rows[len(rows)-1-steps][c] }}
	if steps > 0 {
		t.expr = Outer(steps, c)
	}
	return t
}

func asNumber(t term) term {
	return term{`{"cast":{"input":` + t.expr + `,"type":{"i64":{}}}}`, call("cast", t).value}
}

func (g *generator) column(widths []int) term {
	steps := oneOf(g, 0, 0, min(1, len(widths)-1), g.IntN(len(widths)))
	return column(steps, g.IntN(widths[len(widths)-1-steps]))
}

func (g *generator) number(widths []int, depth int) term {
	switch choice := g.IntN(12); {
	case choice == 0:
		n := g.IntN(3)
		return term{Int(n), func([]Row) any { return int64(n) }}
	case choice == 1:
		return call(oneOf(g, "coalesce", "least", "add"), g.number(widths, depth), g.column(widths))
	case choice == 2 && depth > 0:
		return asNumber(g.test(widths, depth))
	case choice <= 4 && depth > 0:
		return g.scalar(widths, depth)
	}
	return g.column(widths)
}

func (g *generator) scalar(widths []int, depth int) term {
	q := g.query(widths, depth-1)
	switch g.IntN(5) {
	case 0:
	case 1:
		q = g.top(q, 1)
	default:
		q = g.aggregate(q, widths, 0, 0)
	}
	q = g.project(q, widths, oneOf(g, 0, 0, depth-1), 1)
	return term{q.rel.Scalar(), func(rows []Row) any {
		found := q.rows(rows)
		g.several = g.several || len(found) > 1
		return append(found, Row{nil})[0][0]
	}}
}

var comparisons = map[string]string{"EQ": "equal", "NE": "not_equal", "LT": "lt", "LE": "lte", "GT": "gt", "GE": "gte"}

func (g *generator) test(widths []int, depth int) term {
	switch choice := g.IntN(12); {
	case choice <= 1:
		return call(oneOf(g, "and", "and", "or"), g.test(widths, depth), g.test(widths, 0))
	case choice == 2:
		return call("not", g.test(widths, depth))
	case choice <= 6 && depth > 0:
		return g.predicate(widths, depth)
	}
	name := oneOf(g, "equal", "equal", "equal", "lte", "not_equal", "is_not_distinct_from")
	return call(name, column(0, g.IntN(widths[len(widths)-1])), g.number(widths, depth))
}

// reduced is the "or" or the "and" over the rows of q of whether each needle compares so with its column.
func reduced(connective, comparison string, needles []term, q query) func([]Row) any {
	return func(rows []Row) any {
		values, outcomes := valuesOf(needles, rows), Row{connective == "and"}
		for _, r := range q.rows(rows) {
			all := Row{true}
			for i, v := range values {
				all = append(all, Apply(comparison, v, r[i]))
			}
			outcomes = append(outcomes, Apply("and", all...))
		}
		return Apply(connective, outcomes...)
	}
}

func (g *generator) predicate(widths []int, depth int) term {
	q := g.query(widths, depth-1)
	needles := []term{g.number(widths, depth-1), g.column(widths)}[:oneOf(g, 1, 1, 2)]
	switch g.IntN(8) {
	case 0, 1, 2:
		return term{q.rel.Is("EXISTS"), reduced("or", "", nil, q)}
	case 3, 4, 5:
		q = g.project(q, widths, 0, len(needles))
		return term{q.rel.Has(exprsOf(needles)...), reduced("or", "equal", needles, q)}
	case 6:
		op, reduction := oneOf(g, "EQ", "NE", "LT", "LE", "GT", "GE"), oneOf(g, "ANY", "ALL")
		q = g.project(q, widths, 0, 1)
		connective := map[string]string{"ANY": "or", "ALL": "and"}[reduction]
		return term{needles[0].expr.Compare(op, reduction, q.rel), reduced(connective, comparisons[op], needles[:1], q)}
	}
	return term{q.rel.Is("UNIQUE"), func(rows []Row) any {
		whole := slices.DeleteFunc(q.rows(rows), func(r Row) bool { return slices.Contains(r, nil) })
		return len(copies(whole)) == len(whole)
	}}
}

func copies(rows []Row) [][]Row { return Groups(rows, func(r Row) Row { return r }) }

func (g *generator) query(widths []int, depth int) query {
	name := oneOf(g, "t", "u", "v")
	q := query{Read(name), 2, func([]Row) []Row { return slices.Clone(g.tables[name]) }}
	if len(widths) > 0 && g.IntN(3) > 0 {
		q = g.filter(q, widths, 0)
	}
	for range oneOf(g, 0, 1, 1, 2) {
		switch choice := g.IntN(13); {
		case choice == 12:
			q = distinct(q)
		case choice < 3:
			q = g.filter(q, widths, depth)
		case choice < 5:
			q = g.project(q, widths, depth, 2)
		case choice == 5:
			q = g.aggregate(q, widths, depth, g.IntN(3))
		case choice == 6:
			q = g.top(q, g.IntN(4))
		case choice == 7:
			q = g.window(q, widths, depth)
		case choice == 8 && depth > 0:
			q = g.set(q, widths)
		case depth > 0:
			q = g.join(q, widths, depth)
		}
	}
	return q
}

func (g *generator) filter(q query, widths []int, depth int) query {
	condition := g.test(with(widths, q.width), depth)
	return query{q.rel.Filter(condition.expr), q.width, func(outer []Row) []Row {
		return slices.DeleteFunc(q.rows(outer), func(r Row) bool { return condition.value(with(outer, r)) != true })
	}}
}

func (g *generator) numbers(widths []int, depth, n int) (terms []term) {
	for range n {
		terms = append(terms, g.number(widths, depth))
	}
	return terms
}

func projected(q query, terms ...term) query {
	return query{q.rel.Project(exprsOf(terms)...).Emit(ir.Span(q.width, len(terms))...), len(terms), func(outer []Row) (out []Row) {
		for _, r := range q.rows(outer) {
			out = append(out, valuesOf(terms, with(outer, r)))
		}
		return out
	}}
}

func (g *generator) project(q query, widths []int, depth, n int) query {
	return projected(q, g.numbers(with(widths, q.width), depth, n)...)
}

func measured(name string, arg term, outer, group []Row) any {
	var args []Row
	for _, r := range group {
		args = append(args, Row{arg.value(with(outer, r))})
	}
	return Reduce(name, args)
}

// aggregate groups by one key or none, or by both of those sets.
func (g *generator) aggregate(q query, widths []int, depth, shape int) query {
	sets := [][][]int{{{}}, {{0}}, {{0}, {}}}[shape]
	keys, arg := g.numbers(with(widths, q.width), depth, len(sets[0])), g.number(with(widths, q.width), depth)
	name := oneOf(g, "count", "count", "sum", "max")
	rel := q.rel.Group(exprsOf(keys), sets, Call(name, arg.expr)).Emit(ir.Positions(len(keys) + 1)...)
	return query{rel, len(keys) + 1, func(outer []Row) (out []Row) {
		rows := q.rows(outer)
		if shape != 1 {
			out = append(out, append(make(Row, len(keys)), measured(name, arg, outer, rows)))
		}
		for _, group := range Groups(rows, func(r Row) Row { return valuesOf(keys, with(outer, r)) }) {
			if shape > 0 {
				out = append(out, append(valuesOf(keys, with(outer, group[0])), measured(name, arg, outer, group)))
			}
		}
		return out
	}}
}

func (g *generator) window(q query, widths []int, depth int) query {
	terms := g.numbers(with(widths, q.width), depth, 2)
	key, arg := terms[0], terms[1]
	return query{q.rel.Project(Call("sum", arg.expr).Windowed([]Expr{key.expr})), q.width + 1, func(outer []Row) (out []Row) {
		for _, group := range Groups(q.rows(outer), func(r Row) Row { return Row{key.value(with(outer, r))} }) {
			for _, r := range group {
				out = append(out, with(r, measured("sum", arg, outer, group)))
			}
		}
		return out
	}}
}

func sorted(rows []Row) []Row {
	slices.SortFunc(rows, func(a, b Row) int { return slices.CompareFunc(a, b, Order) })
	return rows
}

func (q query) columns() (all []Expr) {
	for c := range q.width {
		all = append(all, Col(c))
	}
	return all
}

func distinct(q query) query {
	return query{q.rel.Group(q.columns(), [][]int{ir.Positions(q.width)}), q.width, func(outer []Row) []Row {
		return slices.CompactFunc(sorted(q.rows(outer)), slices.Equal)
	}}
}

// ordered sorts by every column, so that a fetch has one answer.
func ordered(q query) query {
	return query{q.rel.Over("sort", Sorts(q.columns()...)), q.width, func(outer []Row) []Row { return sorted(q.rows(outer)) }}
}

// top takes count rows of q in order. Between the sort and the fetch may lie a subquery.
func (g *generator) top(q query, count int) query {
	q, offset := ordered(q), oneOf(g, 0, 0, 1)
	if g.IntN(4) == 0 {
		q = oneOf(g, g.filter(q, nil, 1), g.project(q, nil, 1, 2))
	}
	rel := oneOf(g, q.rel.Fetch(offset, count), q.rel.Fetch(offset, count),
		q.rel.Over("fetch", fmt.Sprintf(`"offset":%d,"countExpr":%s`, offset, Call("add", Int(count), Int(0)))))
	return query{rel, q.width, func(outer []Row) []Row {
		rows := q.rows(outer)
		return rows[min(offset, len(rows)):min(offset+count, len(rows))]
	}}
}

// setOperations gives the copies of a row in the result from those in three inputs.
var setOperations = []struct {
	name   string
	copies func(p, a, b int) int
}{
	{"UNION_ALL", func(p, a, b int) int { return p + a + b }},
	{"UNION_DISTINCT", func(int, int, int) int { return 1 }},
	{"MINUS_PRIMARY", func(p, a, b int) int { return min(p, 1) - min(p, a+b, 1) }},
	{"MINUS_PRIMARY_ALL", func(p, a, b int) int { return max(p-a-b, 0) }},
	{"MINUS_MULTISET", func(p, a, b int) int { return p * (1 - min(a, b, 1)) }},
	{"INTERSECTION_PRIMARY", func(p, a, b int) int { return min(p, a+b, 1) }},
	{"INTERSECTION_MULTISET", func(p, a, b int) int { return min(p, a, b, 1) }},
	{"INTERSECTION_MULTISET_ALL", func(p, a, b int) int { return min(p, a, b) }},
}

func (g *generator) set(q query, widths []int) query {
	op, n := oneOf(g, setOperations...), oneOf(g, 1, 1, 2)
	p, a, b := g.project(q, widths, 0, n), g.project(g.query(widths, 0), widths, 0, n), g.project(g.query(widths, 0), widths, 0, n)
	return query{p.rel.Set(op.name, a.rel, b.rel), n, func(outer []Row) (out []Row) {
		inputs := [][]Row{p.rows(outer), a.rows(outer), b.rows(outer)}
		for _, group := range copies(slices.Concat(inputs...)) {
			in := func(i int) int {
				return len(slices.DeleteFunc(slices.Clone(inputs[i]), func(r Row) bool { return !slices.Equal(r, group[0]) }))
			}
			out = append(out, slices.Repeat(group[:1], op.copies(in(0), in(1), in(2)))...)
		}
		return out
	}}
}

// keeping joins each row of one side to its partners, as a left or a right join of some variety.
func (g *generator) keeping(variety string, rows []Row, partners func(Row) (pairs []Row, outcomes Row), padded func(Row) Row) (out []Row) {
	for _, r := range rows {
		pairs, outcomes := partners(r)
		switch found := len(pairs) > 0; {
		case variety == "MARK":
			out = append(out, with(r, Apply("or", append(outcomes, false)...)))
		case variety == "SEMI" && found, variety == "ANTI" && !found:
			out = append(out, r)
		case variety == "SEMI", variety == "ANTI":
		case found && variety != "UNMATCHED":
			g.several = g.several || variety == "SINGLE" && len(pairs) > 1
			out = append(out, pairs...)
		case !found && variety != "INNER":
			out = append(out, padded(r))
		}
	}
	return out
}

func (g *generator) join(left query, widths []int, depth int) query {
	side, variety := oneOf(g, "LEFT", "LEFT", "RIGHT"), oneOf(g, "INNER", "INNER", "OUTER", "", "", "SEMI", "ANTI", "SINGLE", "MARK")
	kind, relation, rightWidths := strings.TrimSuffix(side+"_"+variety, "_"), "join", widths
	if variety == "INNER" || variety == "OUTER" {
		side, kind = "LEFT", variety
	}
	lateral := side == "LEFT" && variety != "OUTER" && g.IntN(4) == 0
	if lateral {
		relation, rightWidths = "lateralJoin", with(widths, left.width)
	}
	right := g.query(rightWidths, depth-1)
	condition := g.test(with(widths, left.width+right.width), depth-g.IntN(2))
	q := query{rel: left.rel.Beside(relation, right.rel, fmt.Sprintf(`"type":"JOIN_TYPE_%s","expression":%s`, kind, condition.expr))}
	q.rows = func(outer []Row) []Row {
		partners := func(lefts, rights []Row) (pairs []Row, outcomes Row) {
			for i := range len(lefts) * len(rights) {
				pair := slices.Concat(lefts[i/len(rights)], rights[i%len(rights)])
				if outcomes = append(outcomes, condition.value(with(outer, pair))); outcomes[i] == true {
					pairs = append(pairs, pair)
				}
			}
			return pairs, outcomes
		}
		lefts := left.rows(outer)
		ofRight := func(variety string) []Row {
			return g.keeping(variety, right.rows(outer), func(r Row) ([]Row, Row) { return partners(lefts, []Row{r}) },
				func(r Row) Row { return append(make(Row, left.width), r...) })
		}
		if side == "RIGHT" {
			return ofRight(variety)
		}
		out := g.keeping(variety, lefts, func(l Row) ([]Row, Row) {
			return partners([]Row{l}, right.rows(with(outer, l)[:len(rightWidths)]))
		}, func(l Row) Row { return slices.Concat(l, make(Row, right.width)) })
		if variety == "OUTER" {
			out = append(out, ofRight("UNMATCHED")...)
		}
		return out
	}
	switch kept := map[string]int{"LEFT": left.width, "RIGHT": right.width}[side]; variety {
	case "SEMI", "ANTI":
		q.width = kept
	case "MARK":
		q.width = kept + 1
		return projected(q, column(0, g.IntN(kept)), asNumber(column(0, kept)))
	default:
		q.width = left.width + right.width
	}
	return q
}
