package decorrelate_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/decorrelate"
	"warpflight/plan/ir"
	"warpflight/plan/opt"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
	"warpflight/plan/substrait"
)

type filled struct {
	Table
	rows []Row
}

func (t filled) Rows() []Row    { return t.rows }
func (t filled) NumRows() int64 { return int64(len(t.rows)) }

// lower reads tables of two integers, named for the table. Those of "v" cannot be null.
func lower(root Rel, width int, tables map[string][]Row) (ir.Rel, error) {
	known := map[string]ir.Table{}
	rel, _, err := substrait.Lower(Plan(root, Names(width)...), func(name string) (ir.Table, error) {
		field := func(suffix string) types.Field {
			return types.Field{Name: name + suffix, Type: types.Of(types.Int64), Nullable: name != "v"}
		}
		if known[name] == nil {
			known[name] = &filled{Table{field("k"), field("x")}, tables[name]}
		}
		return known[name], nil
	})
	return rel, err
}

func randomTables(g *generator) {
	for _, name := range []string{"t", "u", "v"} {
		g.tables[name] = nil
		cell := func() any { return []any{int64(0), int64(1), int64(2), nil}[g.IntN(4-strings.Count(name, "v"))] }
		for range oneOf(g, 0, 1, 3, 3, 4, 4, 5) {
			g.tables[name] = append(g.tables[name], Row{cell(), cell()})
		}
	}
}

// checkColumns checks that r is plain IR, whose references agree with their columns.
func checkColumns(t *testing.T, plan ir.Rel) {
	t.Helper()
	for r := range ir.Readers(plan) {
		var fields []types.Field
		for _, input := range r.Inputs() {
			fields = append(fields, input.Fields()...)
		}
		exprs := ir.Exprs(r)
		if j, ok := r.(*ir.Join); ok {
			exprs = append(slices.Clone(j.LeftKeys), j.Residual)
			for _, key := range j.RightKeys {
				key, err := expr.Shift(key, len(j.Left.Fields()))
				require.NoError(t, err)
				exprs = append(exprs, key)
			}
		}
		for _, e := range exprs {
			expr.Walk(e, func(node expr.Expr) bool {
				if c, ok := node.(*expr.Column); ok && (c.Index() < 0 || c.Index() >= len(fields) || !c.Type().Identical(fields[c.Index()].Type)) {
					require.Fail(t, "a bad reference", "%s in %s of\n%s", c, r, ir.Format(plan))
				}
				return true
			})
		}
		rows, _ := Interpret(r)
		for i, f := range r.Fields() {
			if !f.Nullable && slices.ContainsFunc(rows, func(row Row) bool { return row[i] == nil }) {
				require.Fail(t, "an unannounced null", "column %d of %s of\n%s", i, r, ir.Format(plan))
			}
		}
	}
}

// Random queries mean the same once their subqueries are joins, and after the optimiser.
func TestRandomQueries(t *testing.T) {
	count, compared := 1500, 0
	if os.Getenv("WARPFLIGHT_TEST_THOROUGH") != "" {
		count *= 10
	}
	for seed := range count {
		g := &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 4)), tables: map[string][]Row{}}
		depth := oneOf(g, 1, 2, 2, 3)
		q := g.query(nil, depth-1)
		q = oneOf(g, g.filter(q, nil, depth), g.project(q, nil, depth, 2), g.join(q, nil, depth))
		if len(q.rel) > 12_000 {
			continue
		}
		randomTables(g)
		plan, err := lower(q.rel, q.width, g.tables)
		require.NoError(t, err, "seed %d", seed)
		if seed%4 == 0 {
			checkColumns(t, plan)
		}
		optimised, err := opt.Optimize(plan, nil)
		require.NoError(t, err, "seed %d\n%s", seed, ir.Format(plan))
		want := fmt.Sprint(sorted(q.rows(nil)))
		for i, plan := range []ir.Rel{plan, optimised} {
			// A subquery may be run for rows that turn out not to need it.
			if got, failed := Interpret(plan); !failed && !g.several {
				if compared++; want != fmt.Sprint(sorted(got)) {
					require.Fail(t, "wrong rows", "seed %d, optimised %t: %v, not %s, from %v by\n%s", seed, i > 0, got, want, g.tables, ir.Format(plan))
				}
			}
		}
	}
	require.Greater(t, compared, count)
}

var (
	outer, inner = Read("t"), Read("u")
	matching     = inner.Filter(Call("equal", Col(0), Outer(1, 0)))
)

func total(r Rel, name string, args ...Expr) Rel { return r.Group(nil, nil, Call(name, args...)) }

func TestGoldenPlans(t *testing.T) {
	var text strings.Builder
	for _, c := range []struct {
		name string
		root Rel
	}{
		{"EXISTS is a semi join, after the other conjuncts", outer.Filter(Call("and", matching.Is("EXISTS"), Call("lt", Col(1), Int(5))))},
		{"NOT EXISTS with a residual", outer.Filter(Call("not", matching.Filter(Call("not_equal", Col(1), Outer(1, 1))).Is("EXISTS")))},
		{"IN", outer.Filter(inner.Emit(0).Has(Col(1)))},
		{"NOT IN minds nulls", outer.Filter(Call("not", matching.Emit(1).Has(Col(1))))},
		{"NOT IN with none to mind", Read("v").Filter(Call("not", Read("v").Emit(0).Has(Col(1))))},
		{"under OR, a mark", outer.Filter(Call("or", matching.Is("EXISTS"), Call("lt", Col(1), Int(5))))},
		{"an aggregate is grouped by the correlated key", outer.Filter(Call("equal", Col(1), total(matching, "min", Col(1)).Scalar()))},
		{"a count of no rows is 0", outer.Filter(Call("equal", Col(1), total(matching, "count").Scalar()))},
		{"an uncorrelated aggregate", outer.Filter(Call("gt", Col(1), total(inner, "max", Col(1)).Scalar()))},
		{"a scalar that may have several rows", outer.Filter(Call("gt", Col(1), matching.Emit(1).Scalar()))},
		{"ALL needs only the extremes", outer.Filter(Col(1).Compare("GT", "ALL", inner.Emit(0)))},
		{"an aggregate under an inequality has a domain", outer.Filter(
			Call("equal", Col(1), total(inner.Filter(Call("lt", Col(0), Outer(1, 0))), "count").Scalar()))},
		{"a limit for each outer value", outer.Filter(matching.Over("sort", Sorts(Col(1))).Fetch(0, 3).Emit(1).Has(Col(1)))},
	} {
		plan, err := lower(c.root, 2, nil)
		require.NoError(t, err, c.name)
		fmt.Fprintf(&text, "# %s\n%s\n", c.name, ir.Format(plan))
	}
	Golden(t, "subqueries", text.String())
}

func TestWhichRowsCanFail(t *testing.T) {
	row := func(k, x int64) Row { return Row{k, x} }
	tables := map[string][]Row{"u": {row(1, 2), row(2, 0), row(2, 1)}}
	quotient := Call("divide", Int(6), Col(1))
	for name, e := range map[string]Expr{
		"several rows": matching.Emit(1).Scalar(),
		"an output":    total(matching.Project(quotient), "max", Col(2)).Scalar(),
		"a measure":    total(matching, "sum", quotient).Scalar(),
		"a filter":     matching.Filter(Call("gt", quotient, Int(9))).Is("EXISTS"),
	} {
		for key, fails := range map[int64]bool{1: false, 2: true, 3: false} {
			tables["t"] = []Row{row(key, 0)}
			plan, err := lower(outer.Project(e), 3, tables)
			require.NoError(t, err)
			_, failed := Interpret(plan)
			require.Equal(t, fails, failed, "%s for the key %d", name, key)
		}
	}
}

func TestLimits(t *testing.T) {
	_, err := lower(outer.Project(slices.Repeat([]Expr{inner.Is("EXISTS")}, decorrelate.MaxSubqueries+1)...).Emit(0), 1, nil)
	require.ErrorContains(t, err, "more than 1024 subqueries")

	const depth = 60 // Each level reads every level around it.
	nested := inner
	for level := depth; level > 0; level-- {
		tests := []Expr{nested.Fetch(1, 1).Is("EXISTS")}
		for steps := 1; steps < level; steps++ {
			tests = append(tests, Call("lt", Col(0), Outer(steps, 0)))
		}
		nested = inner.Filter(Call("or", tests...))
	}
	_, err = lower(nested, 2, nil)
	require.ErrorIs(t, err, types.ErrInvalidArgument)
	require.ErrorContains(t, err, "too deeply nested")
}
