package opt

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
	"warpflight/plan/plantest"
)

// generator makes random plans over tiny tables, whose statistics are lies.
type generator struct {
	*rand.Rand
	made   []ir.Rel
	tables int
}

func (g *generator) table() ir.Rel {
	t := &stored{count: 1 << g.IntN(30)}
	g.tables++
	for i := range 2 {
		t.with(fmt.Sprintf("t%dc%d", g.tables, i), int64Type, 0, 1+g.Int64N(t.count))
		t.statistics[i].Ascending = t.statistics[i].Distinct%3 == 0
	}
	cells := plantest.Row{nil, int64(0), int64(1), int64(1), int64(1), int64(2), int64(2), int64(3)}
	for range g.IntN(6) {
		t.rows = append(t.rows, plantest.Row{cells[g.IntN(len(cells))], cells[g.IntN(len(cells))]})
	}
	return &ir.Scan{Name: fmt.Sprint("t", g.tables), Table: t, Columns: []int{0, 1}, Output: t.fields}
}

func (g *generator) column(fields []types.Field, t types.DataType, otherwise expr.Expr) expr.Expr {
	for _, i := range g.Perm(len(fields)) {
		if fields[i].Type.Equal(t) {
			return expr.NewColumn(i, fields[i])
		}
	}
	return otherwise
}

func callTo(name string, args ...expr.Expr) expr.Expr { return must(expr.NewCall(name, args)) }

func (g *generator) number(fields []types.Field) expr.Expr {
	literal := expr.Int64(g.Int64N(4))
	if choice := g.IntN(16); choice < 3 {
		return callTo([]string{"divide", "least", "coalesce"}[choice], g.number(fields), g.number(fields))
	} else if choice < 6 {
		return literal
	}
	return g.column(fields, int64Type, literal)
}

func (g *generator) condition(fields []types.Field, depth int) expr.Expr {
	inner := func() expr.Expr { return g.condition(fields, depth-1) }
	switch choice := g.IntN(16); {
	case choice < 5 && depth > 0:
		return callTo([]string{"and", "and", "and", "or", "or"}[choice], inner(), inner())
	case choice == 5 && depth > 0:
		common := inner()
		return callTo("or", callTo("and", common, inner()), callTo("and", inner(), common))
	case choice < 7:
		return callTo("not", g.column(fields, types.Of(types.Bool8), inner()))
	case choice == 7:
		return callTo([]string{"is_null", "is_not_null"}[g.IntN(2)], g.number(fields))
	case choice == 8:
		return g.column(fields, types.Of(types.Bool8), inner())
	}
	return callTo([]string{"equal", "equal", "equal", "lt", "lt", "is_not_distinct_from"}[g.IntN(6)], g.number(fields), g.number(fields))
}

func (g *generator) numbers(fields []types.Field, n int) (exprs []expr.Expr) {
	for range n {
		exprs = append(exprs, g.number(fields))
	}
	return exprs
}

func (g *generator) join(depth int) ir.Rel {
	l, r, kind := g.plan(depth-1), g.plan(depth-1-g.IntN(2)), ir.JoinKind(max(g.IntN(18)-8, 0))
	both := slices.Concat(l.Fields(), r.Fields())
	var conditions []expr.Expr
	for range (g.IntN(4) + 1) / 2 {
		conditions = append(conditions, callTo("equal", g.number(l.Fields()), shift(g.number(r.Fields()), len(l.Fields()))))
	}
	if g.IntN(3) == 0 {
		conditions = append(conditions, g.condition(both, 1))
	}
	j := must(ir.NewJoin(l, r, kind, must(expr.And(conditions...))))
	if (kind == ir.LeftMark || kind == ir.LeftAnti) && g.IntN(2) == 0 {
		j = must(j.WithIn(g.number(l.Fields()), g.number(r.Fields())))
	}
	return j
}

func (g *generator) plan(depth int) (r ir.Rel) {
	defer func() { g.made = append(g.made, r) }()
	choice := g.IntN(20)
	switch {
	case choice == 0 && len(g.made) > 0:
		return g.made[g.IntN(len(g.made))]
	case depth <= 0:
		return g.table()
	case choice < 9:
		return g.join(depth)
	}
	input := g.plan(depth - 1)
	fields := input.Fields()
	count := must(expr.NewAggregate("count", g.numbers(fields, g.IntN(2))))
	switch choice {
	case 9:
		return must(ir.NewProject(input, g.numbers(fields, 3)))
	case 10:
		return ir.Pick(input, g.Perm(len(fields)))
	case 11:
		return must(ir.NewAggregate(input, g.numbers(fields, g.IntN(3)), []*expr.Aggregate{count}))
	case 12:
		return must(ir.NewWindow(input, g.numbers(fields, g.IntN(2)), nil, []*expr.Window{must(expr.NewAggregateWindow(count, expr.Frame{}))}))
	case 13:
		other := g.plan(depth - 1)
		return must(ir.NewUnion([]ir.Rel{must(ir.NewProject(input, g.numbers(fields, 2))), must(ir.NewProject(other, g.numbers(other.Fields(), 2)))}))
	case 14:
		var keys []expr.SortKey
		for _, c := range ir.Columns(input) {
			keys = append(keys, expr.SortKey{Expr: c})
		}
		sorted := &ir.Sort{Input: input, Keys: keys, Limit: ir.NoLimit}
		return []ir.Rel{sorted, &ir.Fetch{Input: sorted, Offset: g.Int64N(2), Count: 3}}[g.IntN(2)]
	}
	return must(ir.NewFilter(input, g.condition(fields, 2)))
}

func answer(plan ir.Rel) (rows []string, failed bool) {
	result, failed := plantest.Interpret(plan)
	for _, r := range result {
		rows = append(rows, fmt.Sprint(r))
	}
	slices.Sort(rows)
	return rows, failed
}

// hasFallibleKey reports whether a join computes a key that can fail, which it does on rows that may never be paired.
func hasFallibleKey(r ir.Rel) bool {
	if j, ok := r.(*ir.Join); ok && slices.ContainsFunc(slices.Concat(j.LeftKeys, j.RightKeys), expr.CanFail) {
		return true
	}
	return slices.ContainsFunc(r.Inputs(), hasFallibleKey)
}

// requireSameAnswer reports whether the plan has rows to compare.
func requireSameAnswer(t *testing.T, before ir.Rel) bool {
	t.Helper()
	after, err := Optimize(before, nil)
	require.NoError(t, err, ir.Format(before))
	want, failed := answer(before)
	if failed {
		return false
	}
	got, failed := answer(after)
	if failed && hasFallibleKey(after) {
		return false
	}
	if failed || !slices.Equal(want, got) {
		require.Fail(t, "the answer changed", "failed=%t\n%s\n%v\n%s\n%v", failed, ir.Format(before), want, ir.Format(after), got)
	}
	return len(want) > 0
}

func TestRandomPlansKeepTheirAnswersAndGainNoError(t *testing.T) {
	plans, compared := 4000, 0
	if os.Getenv("WARPFLIGHT_TEST_THOROUGH") != "" {
		plans *= 3
	}
	for seed := range plans {
		g := &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
		if requireSameAnswer(t, g.plan(2+seed%3)) {
			compared++
		}
	}
	require.Greater(t, compared, plans/5)
}

// summary is a plan of joins on bare columns and groupings, which is what the rules that move work across them look for.
func (g *generator) summary(depth int) (r ir.Rel) {
	defer func() { g.made = append(g.made, r) }()
	choice := g.IntN(12)
	switch {
	case choice == 0 && len(g.made) > 0:
		return g.made[g.IntN(len(g.made))]
	case choice == 1:
		return g.plan(1)
	case depth <= 0:
		return g.table()
	}
	input := g.summary(depth - 1)
	fields := input.Fields()
	column := func(fields []types.Field) expr.Expr { return g.column(fields, int64Type, expr.Int64(1)) }
	if choice < 6 {
		var measures []*expr.Aggregate
		for range 1 + g.IntN(2) {
			name := []string{"count", "count", "sum", "min", "max"}[g.IntN(5)]
			measures = append(measures, must(expr.NewAggregate(name, []expr.Expr{[]expr.Expr{column(fields), g.number(fields)}[g.IntN(4)/3]})))
		}
		return must(ir.NewAggregate(input, []expr.Expr{column(fields), column(fields)}[:(g.IntN(6)+3)/4], measures))
	}
	other := g.summary(depth - 1 - g.IntN(2))
	var keys []expr.Expr
	for range 1 + g.IntN(4)/3 {
		keys = append(keys, callTo([]string{"equal", "is_not_distinct_from"}[g.IntN(6)/5], column(fields), shift(column(other.Fields()), len(fields))))
	}
	return must(ir.NewJoin(input, other, ir.JoinKind(max(g.IntN(14)-4, 0)), must(expr.And(keys...))))
}

// report groups a join with a table of strings, whose first column may be known to increase, and may take the first groups.
func (g *generator) report() ir.Rel {
	people, _ := scan("people", 1<<24, "id:16777216"+[]string{"^", "^", ""}[g.IntN(3)]+" name:1e7 age:1e7").Rel.(*ir.Scan)
	contents, _ := people.Table.(*stored)
	for id := range int64(4) {
		if !contents.statistics[0].Increasing {
			id = g.Int64N(3)
		}
		contents.rows = append(contents.rows, plantest.Row{id, []any{nil, "a", "b"}[g.IntN(3)], g.Int64N(2)})
	}
	g.made = append(g.made, ir.Pick(people, []int{0, 2}))
	sides := []ir.Rel{people, g.summary(g.IntN(2))}
	g.Shuffle(2, func(a, b int) { sides[a], sides[b] = sides[b], sides[a] })
	key := func(side int) expr.Expr { return g.column(sides[side].Fields(), int64Type, expr.Int64(1)) }
	j := must(ir.NewJoin(sides[0], sides[1], ir.JoinKind(g.IntN(4)), callTo("equal", key(0), shift(key(1), width(sides[0])))))
	measure := must(expr.NewAggregate([]string{"count", "min", "max"}[g.IntN(3)], []expr.Expr{g.column(j.Fields(), int64Type, nil)}))
	groups := must(ir.NewAggregate(j, ir.At(ir.Columns(j), g.Perm(width(j))[g.IntN(width(j)):]), []*expr.Aggregate{measure}))
	if g.IntN(2) == 0 {
		return groups
	}
	top := &ir.Sort{Input: ir.Pick(groups, g.Perm(width(groups))), Limit: 2}
	determined := contents.statistics[0].Increasing && slices.ContainsFunc(groups.Keys, func(key expr.Expr) bool {
		c, _ := columnOf(key)
		return sides[0] == people && c == 0 || sides[1] == people && c == width(sides[0])
	}) && ir.Readers(j)[people] == 1
	for _, c := range ir.Columns(top.Input) { // A key that the others determine breaks no tie.
		if column, _ := c.(*expr.Column); !determined || column.Field().Name != "name" && column.Field().Name != "age" {
			top.Keys = append(top.Keys, expr.SortKey{Expr: c})
		}
	}
	return top
}

// lookups joins one table twice with one subplan.
func (g *generator) lookups() ir.Rel {
	table, keys := g.table(), must(ir.NewAggregate(g.summary(1), []expr.Expr{expr.Int64(1)}, nil))
	keys.Keys[0] = g.column(keys.Input.Fields(), int64Type, keys.Keys[0])
	var parts []ir.Rel
	for range 2 {
		own := ir.Pick(table, g.Perm(2)[g.IntN(2):])
		key := callTo([]string{"equal", "is_not_distinct_from"}[g.IntN(6)/5], g.column(own.Output, int64Type, nil), shift(ir.Columns(keys)[0], width(own)))
		j := must(ir.NewJoin(own, keys, []ir.JoinKind{ir.Inner, ir.LeftSemi, ir.Inner, ir.LeftSemi, ir.LeftAnti, ir.Left}[g.IntN(6)], key))
		parts = append(parts, must(ir.NewProject(j, g.numbers(j.Fields(), 2))))
	}
	return must(ir.NewUnion(parts))
}

func TestRandomSummariesKeepTheirAnswers(t *testing.T) {
	const plans = 8000
	reached := map[string]int{"pass-keys": 0, "group-early": 0, "defer-keys": 0, "share-lookups": 0}
	for seed := range plans {
		g := &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 1))}
		summary := func() ir.Rel { return g.summary(2 + seed%3) }
		plan := []func() ir.Rel{summary, summary, g.report, g.lookups}[seed%4]()
		if !requireSameAnswer(t, plan) {
			continue
		}
		for _, r := range rules {
			next := must(apply([]rule{r}, plan, nil))
			if _, counted := reached[r.name]; counted && next != plan {
				reached[r.name]++
			}
			plan = next
		}
	}
	for name, count := range reached {
		require.Greater(t, count, plans/400, name)
	}
	t.Log(reached)
}

// Past maxSearched tables the order is greedy, and past maxJoins it is found in parts.
func TestManyJoinsKeepTheirAnswer(t *testing.T) {
	for _, tables := range []int{maxSearched, maxSearched + 1, 30, 150} {
		g := &generator{Rand: rand.New(rand.NewPCG(uint64(tables), 0))}
		var plan ir.Rel
		for i := range tables {
			next, _ := g.table().(*ir.Scan)
			contents, _ := next.Table.(*stored)
			contents.rows = []plantest.Row{{int64(1), int64(2)}, {int64(2), int64(1)}, {nil, int64(3)}}
			if i == 0 {
				plan = next
				continue
			}
			fields := plan.Fields()
			key := callTo("equal", g.column(fields, int64Type, nil), expr.NewColumn(len(fields), next.Output[0]))
			plan = must(ir.NewJoin(plan, next, []ir.JoinKind{ir.Inner, ir.Inner, ir.LeftSemi}[g.IntN(3)], key))
		}
		require.True(t, requireSameAnswer(t, plan))
	}
}
