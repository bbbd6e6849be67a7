package opt

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
	"warpflight/plan/plantest"
)

type example struct {
	name string
	plan rel
}

func t3() rel { return scan("t", 1000, "a:1000 b:10 c:10") }
func u2() rel { return scan("u", 100, "x:100 y:10") }
func v2() rel { return scan("v", 10, "v:10 f:10") }

func sales() rel      { return scan("sales", 1e9, "item:1e6 shop:1e3 buyer:1e7 day:1e3") }
func items() rel      { return scan("items", 1e6, "item_id:1e6 colour:100") }
func redItems() rel   { return items().where("equal(colour, 1)") }
func shops() rel      { return scan("shops", 1e3, "shop_id:1e3 region:10") }
func buyers() rel     { return scan("buyers", 1e7, "buyer_id:1e7 age:100") }
func stock() rel      { return scan("stock", 4e6, "stock_item:1e6 stock_shop:1e3 units:50") }
func totals() rel     { return t3().group("b", "sum", "a", "max", "c") }
func encoded() rel    { return t3().project("a, dictionary_encode(b)") }
func twice(r rel) rel { return r.where("lt(b, 3)").project("b").union(r.project("sum")) }

func named(id string) rel {
	return sales().join(ir.Inner, scan("people", 1e7, id+" name:1e7 age:100"), "equal(buyer, id)")
}

func bought(kind ir.JoinKind) rel { return buyers().join(kind, sales(), "equal(buyer_id, buyer)") }

func lookedUpTwice(keys rel, second string) rel {
	return sales().project("item, day").join(ir.Inner, keys, "equal(item, item_id)").project("day").
		union(sales().project("buyer, item").join(ir.LeftSemi, keys, "equal("+second+", item_id)").project("buyer"))
}

func joined(kind ir.JoinKind) rel { return t3().join(kind, u2(), "equal(a, x)") }

func unionWithItself(r rel) rel { return r.union(r) }

func eight(format string) string {
	terms := make([]string, 8)
	for i := range terms {
		terms[i] = fmt.Sprintf(format, 8-i)
	}
	return strings.Join(terms, ", ")
}

// examples has, for each golden file, plans that the rule of its name changes or must leave alone.
var examples = map[string][]example{
	"copy-scans": {
		{"a filtered scan", unionWithItself(t3().where("lt(a, 3)"))},
		{"not an aggregate", twice(totals())},
	},
	"share-subplans": {
		{"one aggregate written twice", totals().project("sum").join(ir.Inner, totals().group("", "max", "sum"), "equal(sum, max)")},
		{"another literal", t3().where("lt(a, 1)").group("b").union(t3().where("lt(a, 2)").group("b"))},
		{"a selective join", joined(ir.Inner).union(joined(ir.Inner))},
		{"not a join that keeps every row", joined(ir.Left).union(joined(ir.Left))},
	},
	"prune-columns": {
		{"a filter's column goes no further", t3().where("lt(c, 3)").fetch(0, 5).project("a")},
		{"keys stay", t3().distinct(types.KeepAny, "c").project("b")},
		{"no column at all", t3().cross(u2()).group("", "count", "")},
		{"an unused call goes", encoded().project("a")},
		{"a join", t3().join(ir.Left, u2(), "equal(c, y)").project("x")},
		{"an unused mark", t3().isIn("a", u2(), "x").project("b")},
		{"an unused window", t3().numbered("a", "b").project("c")},
		{"a shared subplan keeps what any reader wants", twice(totals())},
	},
	"fold-constants": {
		{"arithmetic", t3().where("lt(a, add(1, multiply(2, 3)))")},
		{"dates", t3().project("add(date('1994-01-01'), months(12)), subtract(date('1998-12-01'), days(90))")},
		{"what fails stays", t3().project("add(9223372036854775807, 1), date('1994-02-30')").where("lt(divide(1, 0), e0)")},
		{"the evaluator", t3().where("lt(a, divide(6, 2))")},
	},
	"split-measures": {
		{"65 measures", t3().group("b", slices.Repeat([]string{"sum", "a"}, 65)...)},
	},
	"search-lists": {
		{"equalities", t3().where("or(lt(b, 1), " + eight("equal(a, %d)") + ")")},
		{"inequalities", t3().project("and(" + eight("not_equal(%d, a)") + ")")},
		{"not of different values", t3().project("or(" + eight("equal(add(a, %d), 0)") + ")")},
		{"the first of equal keys wins", t3().project("case(equal(a, 3), 9, " + eight("equal(a, %d), %[1]d") + ", lt(a, b), c, 0)")},
	},
	"simplify-conditions": {
		{"what all branches have", t3().where("or(and(equal(a, b), lt(c, 1)), and(lt(5, c), equal(a, b)))")},
		{"a branch that has no more", t3().where("or(lt(a, 1), and(lt(a, 1), lt(b, 1)))")},
		{"negations", t3().where("not(or(is_null(a), not(lt(b, 1))))")},
		{"every row", t3().where("or(lt(a, 1), true)")},
		{"no row", t3().where("lt(a, 1), null")},
		{"null is not false under a not", t3().where("not(and(lt(a, 1), null))")},
	},
	"drop-single-checks": {
		{"one row for each key", u2().join(ir.LeftSingle, totals(), "equal(y, b)")},
		{"perhaps more", u2().join(ir.LeftSingle, totals(), "equal(y, sum)")},
	},
	"simplify-outer-joins": {
		{"a filter that no null passes", t3().join(ir.Left, u2(), "equal(a, x)").where("lt(y, 3)")},
		{"one that a null may pass", t3().join(ir.Left, u2(), "equal(a, x)").where("or(lt(y, 3), is_null(x))")},
		{"the key of a join above", t3().join(ir.Full, u2(), "equal(a, x)").join(ir.Inner, v2(), "equal(b, v)")},
	},
	"push-filters": {
		{"a chain", t3().where("lt(c, 1)").project("b, least(a, c)").where("lt(e1, 2)")},
		{"not past a fetch", t3().fetch(0, 5).where("lt(a, 1)")},
		{"only keys past a distinct", t3().distinct(types.KeepFirst, "b").where("lt(a, 1), lt(b, 1)")},
		{"not past a whole-column function", encoded().where("lt(a, 1)")},
		{"only keys past an aggregate", totals().where("lt(b, 3), lt(sum, 3)")},
		{"not float keys", v2().group("f").where("lt(f, 3)")},
		{"only the partition past a window", t3().numbered("b", "a").where("lt(a, 3), lt(b, 3)")},
		{"into each part of a union", t3().project("a, b").union(u2()).where("lt(b, 3)")},
		{"not into a shared subplan", twice(totals())},
		{"what may fail stays with its guard", totals().where("lt(divide(1, b), 3), lt(0, sum)")},
	},
	"push-filters.joins": {
		{"joins from cross products", t3().cross(u2()).cross(v2()).where("equal(a, x), equal(v, y), lt(c, y), lt(b, 3)")},
		{"unmatched rows have a null y", t3().join(ir.Left, u2(), "equal(a, x), lt(b, 3), lt(y, 3)").where("is_null(y), lt(c, 3)")},
		{"a mark that must be false", t3().isIn("a", u2(), "x").where("not(mark)")},
		{"implied by an or", t3().cross(u2()).where("or(and(equal(a, 1), equal(x, 2)), and(equal(a, 2), lt(b, y), equal(x, 1)))")},
		{"across keys", t3().join(ir.Inner, u2(), "equal(a, x)").join(ir.Inner, v2().where("in(v, 1, 2)"), "equal(x, v)")},
		{"not across keys to the side that is kept", t3().join(ir.LeftAnti, u2().where("lt(x, 3)"), "equal(a, x)")},
		{"what may fail raises only on a joined row", t3().join(ir.Inner, u2(), "equal(a, x)").where("lt(divide(1, b), 3)")},
		{"nor is a vast string built for another", t3().join(ir.Inner, u2(), "equal(a, x)").where("equal(repeat('ab', b), 'abab')")},
		{"a key that may fail", t3().cross(u2()).where("equal(divide(a, b), x)")},
	},
	"drop-sorts": {
		{"under a sum", t3().sort("a").group("b", "sum", "c")},
		{"not under a mode", t3().sort("a").group("b", "mode", "c")},
		{"not under a fetch", t3().sort("a").fetch(0, 3).group("b")},
		{"not under another sort, whose ties show it", t3().sort("a").sort("b")},
		{"on the side that is built", t3().join(ir.LeftSemi, u2().sort("y"), "equal(a, x)")},
	},
	"order-joins": {
		{"the largest streams, past the most selective first", shops().join(ir.Inner, sales(), "equal(shop_id, shop)").
			join(ir.Inner, buyers(), "equal(buyer, buyer_id)").join(ir.Inner, items().where("lte(colour, 10)"), "equal(item, item_id)")},
		{"a filter makes it the smaller", sales().where("equal(day, 1)").join(ir.Inner, buyers(), "equal(buyer, buyer_id)")},
		{"a composite key drops no rows", sales().join(ir.Inner, stock(), "equal(item, stock_item), equal(shop, stock_shop)").
			join(ir.Inner, shops().where("lte(region, 5)"), "equal(shop, shop_id)")},
		{"a semi join goes to the table that it filters", sales().join(ir.Inner, items(), "equal(item, item_id)").join(ir.LeftSemi, v2(), "equal(colour, v)")},
		{"a small left side is built", shops().join(ir.LeftAnti, sales(), "equal(shop_id, shop)")},
		{"of an outer join too", shops().join(ir.Left, sales(), "equal(shop_id, shop), lt(region, day)")},
		{"not if it is sorted", shops().sort("region").join(ir.LeftSemi, sales(), "equal(shop_id, shop)")},
	},
	"merge-projects": {
		{"a value that is used once", t3().project("add(a, b)").project("negate(e0)")},
		{"a value that is used twice", t3().project("add(a, b)").project("multiply(e0, e0)")},
	},
	"group-early": {
		{"a count and a maximum", bought(ir.Left).group("buyer_id", "count", "item", "max", "day")},
		{"the rows of an inner join", bought(ir.Inner).group("buyer_id", "count", "")},
		{"not the rows of a padded side", bought(ir.Left).group("buyer_id", "count", "")},
		{"not a sum", bought(ir.Inner).group("buyer_id", "sum", "day")},
		{"not for few groups", bought(ir.Inner).group("age", "count", "item")},
	},
	"distinct-first": {
		{"few duplicates", bought(ir.Inner).group("buyer_id", "count", "item").ofDistinct()},
		{"not many", bought(ir.Inner).group("age", "count", "day").ofDistinct()},
		{"not of two columns", bought(ir.Inner).group("buyer_id", "count", "item", "sum", "day").ofDistinct()},
	},
	"defer-keys": {
		{"a string that a unique key determines", named("id:1e7^").group("name, id, age", "max", "day")},
		{"past a top-N", rel{&ir.Sort{
			Input: named("id:1e7^").group("name, id", "max", "day").Rel, Keys: named("id:1e7^").group("name, id", "max", "day").sortKeys("max"), Limit: 5,
		}}},
		{"not if the key only seems unique", named("id:1e7").group("name, id", "max", "day")},
		{"not a narrow key", named("id:1e7^").group("id, age", "max", "day")},
	},
	"order-joins.ordered": {
		{"a key in whose order the rows come is probed first", scan("lines", 1e9, "ticket:2e8^ item:1e6").
			join(ir.Inner, items().where("lt(colour, 11)"), "equal(item, item_id)").
			join(ir.Inner, scan("tickets", 2e8, "ticket_id:2e8^ day:100").where("lt(day, 16)"), "equal(ticket, ticket_id)")},
	},
	"pass-keys": {
		{"beneath an aggregate", sales().group("item", "max", "day").join(ir.Inner, redItems(), "equal(item, item_id)")},
		{"into a side that is built, from another", sales().join(ir.Inner, redItems(), "equal(item, item_id)").
			join(ir.Inner, stock(), "equal(item, stock_item), equal(shop, stock_shop)")},
		{"from the side that streams", redItems().join(ir.LeftSingle, sales().group("item", "max", "day"), "equal(item_id, item)")},
		{"not into a side whose rows all show", sales().group("item", "max", "day").join(ir.Left, redItems(), "equal(item, item_id)")},
		{"not if most rows would pass", sales().group("item", "max", "day").join(ir.Inner, items(), "equal(item, item_id)")},
		{"not by a measure", sales().group("day", "max", "item").join(ir.Inner, redItems(), "equal(max, item_id)")},
		{"not for few rows", totals().join(ir.Inner, u2().where("equal(x, 1)"), "equal(b, x)")},
	},
	"share-lookups": {
		{"the same few rows, for other columns", lookedUpTwice(redItems(), "item")},
		{"not by another key", lookedUpTwice(redItems(), "buyer")},
		{"not many rows", lookedUpTwice(items().where("lt(colour, 50)"), "item")},
	},
	"push-fetches": {
		{"past a project", t3().project("add(a, b)").fetch(1, 2)},
		{"not past a whole-column function", encoded().fetch(1, 2)},
	},
	"top-n": {
		{"the first rows", t3().sort("a").fetch(0, 5)},
		{"after an offset", t3().sort("a").fetch(2, 5)},
		{"not if another reader wants them all", func(r rel) rel { return r.fetch(0, 5).union(r) }(t3().sort("a"))},
	},
}

func interpret(e expr.Expr) *expr.Literal {
	rows, _ := plantest.Interpret(must(ir.NewProject(&ir.Values{Rows: 1}, []expr.Expr{e})))
	if n, ok := rows[0][0].(int64); ok {
		return expr.Int64(n)
	}
	return nil
}

func TestRules(t *testing.T) {
	for _, r := range rules {
		require.Contains(t, examples, r.name)
	}
	for file, cases := range examples {
		t.Run(file, func(t *testing.T) {
			name, _, _ := strings.Cut(file, ".")
			alone := slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return r.name != name })
			var text strings.Builder
			for _, e := range cases {
				after, err := apply(alone, e.plan.Rel, interpret)
				require.NoError(t, err)
				before, printed := ir.Format(e.plan.Rel), ir.Format(after)
				if printed == before {
					printed = "unchanged\n"
				}
				fmt.Fprintf(&text, "# %s\n%s----\n%s\n", e.name, before, printed)
			}
			plantest.Golden(t, file, text.String())
		})
	}
	require.Len(t, must(os.ReadDir("testdata")), len(examples))
}

func TestLongChainsStayWithinTheLimitsOfAnExpression(t *testing.T) {
	projects, filters := t3().project("add(a, 1)"), t3()
	for i := range expr.MaxDepth + 100 {
		projects, filters = projects.project("add(e0, 1)"), filters.where(fmt.Sprintf("lt(add(a, 1), %d)", i))
	}
	printed := ir.Format(must(Optimize(projects.Rel, nil)))
	require.Equal(t, 2, strings.Count(printed, "project"))
	require.Equal(t, expr.MaxDepth+101, strings.Count(printed, "add("))
	require.Equal(t, expr.MaxDepth+100, strings.Count(ir.Format(must(Optimize(filters.Rel, nil))), "lt("))
}

// Written out as a tree, this plan would have 2^200 scans.
func TestSharedSubplansAreNeverExpanded(t *testing.T) {
	const levels = 100
	r := t3()
	for range levels {
		r = r.where("lt(a, 5)").union(r)
		r = r.join(ir.Inner, r.project("least(a, b)"), "equal(a, e0)").project("a, b, c")
	}
	require.Less(t, len(ir.Readers(must(Optimize(r.where("lt(b, 3)").Rel, nil)))), 10*levels)
}

func TestStatisticsAreAskedOnlyForWhatDecidesAJoin(t *testing.T) {
	table := t3()
	scanned, _ := table.Rel.(*ir.Scan)
	contents, _ := scanned.Table.(*stored)
	must(Optimize(table.where("equal(a, 1)").group("b", "sum", "c").sort("b").Rel, nil))
	require.Empty(t, contents.asked)
	must(Optimize(table.where("equal(a, 1)").join(ir.Inner, u2(), "equal(b, x)").Rel, nil))
	require.Subset(t, []string{"a", "b"}, contents.asked)
	require.NotEmpty(t, contents.asked)
}

func TestABrokenRuleIsNamed(t *testing.T) {
	plan := t3().where("lt(c, 1)").project("a")
	broken := errors.New("broken")
	for want, rewrite := range map[string]func(*pass, ir.Rel) ir.Rel{
		"the result changed":      func(*pass, ir.Rel) ir.Rel { return t3().Rel },
		"does not fit its inputs": func(_ *pass, r ir.Rel) ir.Rel { return withInputs(r, withInputs(r.Inputs()[0], u2().Rel)) },
		"broken":                  func(p *pass, r ir.Rel) ir.Rel { p.fail(broken); return r },
	} {
		_, err := apply([]rule{{"faulty", rewrite}}, plan.Rel, nil)
		require.ErrorContains(t, err, "rule faulty")
		require.ErrorContains(t, err, want)
	}
}
