package substrait_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu/types"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
	"warpflight/plan/substrait"
)

var (
	narrow   = table.Declare("a")
	sameKeys = Call("equal", Col(0), Col(1))
	rollup   = narrow.Group([]Expr{Col(0)}, [][]int{{0}, {}}, Call("count"))
	oneKey   = `{"directReference":{"structField":{}},"rootReference":{}}`
	day      = Literal("date", 1)
)

func member(name string, e Expr) string { return fmt.Sprintf("%q:%s", name, e) }

func keyBy(comparison string) string {
	return fmt.Sprintf(`"keys":[{"left":%s,"right":%[1]s,"comparison":{"simple":"SIMPLE_COMPARISON_TYPE_%s"}}]`, oneKey, comparison)
}

func anchored(r Rel, anchor int) Rel { return r.With(fmt.Sprintf(`"common":{"relAnchor":%d}`, anchor)) }

func byAnchor(anchor int) Expr {
	return Expr(strings.Replace(string(Outer(anchor, 0)), "stepsOut", "relReference", 1))
}

func reference(ordinal int) Rel {
	return Rel(fmt.Sprintf(`{"reference":{"subtreeOrdinal":%d}}`, ordinal))
}

// withSubtrees puts relations that call no function before the root.
func withSubtrees(plan []byte, subtrees ...Rel) []byte {
	list := `"relations":[`
	for _, r := range subtrees {
		list += `{"rel":` + string(r) + `},`
	}
	return []byte(strings.Replace(string(plan), `"relations":[`, list, 1))
}

func writing(input Rel, name, members string) Rel {
	return input.Over("write", fmt.Sprintf(`"namedTable":{"names":[%q]},%s`, name, members))
}

func measuring(members string) Rel {
	return table.Over("aggregate", `"measures":[{"measure":{`+members+`}}]`)
}

var relationPlans = []example{
	{"keys of different types, a residual and a later filter", Plan(narrow.Join("LEFT", rich.Declare("u"),
		Call("and", sameKeys, Call("lt", Col(0), Col(1)))).With(member("postJoinFilter", Call("is_null", Col(1)))), "x", "y")},
	{"a right single join swaps its sides", Plan(narrow.Join("RIGHT_SINGLE", table.Declare("b"), sameKeys), "x", "y")},
	{"a mark may be null", Plan(narrow.Join("LEFT_MARK", narrow, sameKeys), "x", "m")},
	{"DataFusion's is not", PlanWith(by("datafusion", 63), narrow.Join("LEFT_MARK", narrow, sameKeys), "x", "m")},
	{"a mark join that counts both sides", Plan(narrow.Join("LEFT_MARK", narrow, sameKeys).Filter(Col(2)), "x", "y", "m")},
	{"a struct's field as a key", Plan(narrow.Join("LEFT_SEMI", rich.Declare("l").Project(Call("extract_list_element", Col(0), Int(0))).Emit(1),
		Call("equal", Col(0), Col(1, 0))), "x")},
	{"a hash join", Plan(narrow.Beside("hashJoin", narrow, `"type":"JOIN_TYPE_RIGHT_SEMI"`, keyBy("IS_NOT_DISTINCT_FROM"),
		member("residualExpression", Call("lte", Col(0), Col(1)))), "x")},
	{"an old merge join", Plan(narrow.Beside("mergeJoin", narrow, `"type":"JOIN_TYPE_LEFT_ANTI"`, `"leftKeys":[`+oneKey+`],"rightKeys":[`+oneKey+`]`), "x")},
	{"nested loops and a cross", Plan(narrow.Beside("nestedLoopJoin", narrow, `"type":"JOIN_TYPE_OUTER"`).Beside("cross", narrow), Names(3)...)},
	{"a distinct and filtered measure", Plan(table.Over("aggregate", `"measures":[{"measure":{`+Call("sum", Col(0)).Members()+
		`,"invocation":"AGGREGATION_INVOCATION_DISTINCT"},`+member("filter", Call("is_null", Col(1)))+`}]`), "n")},
	{"grouping sets with their index", Plan(rollup, Names(3)...)},
	{"and without", Plan(rollup.Project(Int(7)).Emit(2), "seven")},
	{"DataFusion repeats keys, and has a mask", PlanWith(by("datafusion", 85),
		table.Group([]Expr{Col(1), Col(0), Col(1)}, [][]int{{0}, {1, 2}}, Call("count")), Names(4)...)},
	{"a virtual table of expressions", Plan(Rel(`{"read":{"virtualTable":{"expressions":[{"fields":[`+Int(1)+`]},{"fields":[`+
		Call("negate", Literal("i32", 2))+`]}]}}}`).Declare("v", i64), "v")},
	{"old grouping sets", Plan(table.Over("aggregate",
		fmt.Sprintf(`"groupings":[{"groupingExpressions":[%s,%s]},{"groupingExpressions":[%[2]s]}]`, Col(2), Col(1))), "c", "b")},
	{"top-N", Plan(narrow.Over("topN", Sorts(Col(0))+","+member("offset", Int(1))+","+member("count", Int(2))), "x")},
	{"top-N with ties", Plan(narrow.Over("topN", Sorts(Col(0))+`,"mode":"FETCH_MODE_WITH_TIES",`+member("count", Int(2))), "x")},
	{"like windows share a relation, and an order is kept", Plan(narrow.Over("sort", Sorts(Col(0))).Project(
		Call("rank").Windowed(nil, Sorts(Col(0))), Call("count").Windowed([]Expr{Col(0)}), Call("sum", Col(0)).Windowed(nil, Sorts(Col(0)),
			`"boundsType":"BOUNDS_TYPE_ROWS","lowerBound":{"preceding":{"offset":2}},"upperBound":{"following":{`+member("offsetExpr", Int(1))+`}}`),
	), Names(4)...)},
	{"a window relation", Plan(narrow.Over("window", Sorts(Col(0))+`,"windowFunctions":[{`+Call("lag", Col(0)).Members()+`}]`), "x", "y")},
	{"a union of different types", Plan(narrow.Set("UNION_ALL", rich.Declare("m")), "x")},
	{"a reference is shared", withSubtrees(Plan(reference(0).Set("MINUS_PRIMARY_ALL", reference(0).Fetch(0, 1)), "x"), narrow)},
	{"outer references by anchor", Plan(anchored(narrow, 0).Filter(anchored(table.Declare("b"), 7).Filter(
		table.Declare("c").Filter(Call("between", Col(0), byAnchor(0), byAnchor(7))).Is("EXISTS")).Is("EXISTS")), "x")},
	{"a list of rows", Plan(table.Filter(Expr(fmt.Sprintf(`{"multiOrList":{"value":[%s,%s],"options":[{"fields":[%s,%[3]s]},{"fields":[%s,%[4]s]}]}}`,
		Col(0), Col(1), Int(1), Int(2)))).Emit(0), "x")},
	{"a case of one value", only("", table, 3, Expr(fmt.Sprintf(`{"ifThen":{"ifs":[{"if":%s},{"if":%s,"then":%s}]}}`, Col(0), Int(1), Col(1))))},
	{"the last value of a group", Plan(measuring(Call("last_value", Col(0)).Members()+","+Sorts(Col(1))), "x")},
	{"an old DuckDB's modulus", only(by("DuckDB", 53), table, 3, Call("modulus", Col(0), Col(1)))},
	{"intervals", only("", table, 3, Call("add", day, Literal("intervalYearToMonth", `{"years":1,"months":2}`)),
		Call("subtract", day, Literal("intervalCompound", `{"intervalYearToMonth":{"months":1},"intervalDayToSecond":{"days":2}}`)))},
	{"a new table", Plan(writing(narrow, "new", `"op":"WRITE_OP_CTAS","tableSchema":{"names":["n"],"struct":{"types":[{"i32":{}}]}}`))},
	{"an insert binds by name", Plan(writing(table, "t", `"op":"WRITE_OP_INSERT","tableSchema":{"names":["C","A","B"]}`))},
}

func TestGoldenRelations(t *testing.T) { checkGolden(t, "relations", relationPlans) }

func TestRelationRefusals(t *testing.T) {
	sum := Call("sum", Col(0))
	for kind, plans := range map[error]map[string][]byte{
		types.ErrUnsupported: {
			"INITIAL_TO_INTERMEDIATE":     Plan(measuring(sum.Members() + `,"phase":"AGGREGATION_PHASE_INITIAL_TO_INTERMEDIATE"`)),
			"sorts of any_value":          Plan(measuring(Call("any_value", Col(0)).Members() + "," + Sorts(Col(1)))),
			"comparison function":         Plan(table.Over("sort", `"sorts":[{"comparisonFunctionReference":0}]`)),
			"WRITE_OP_DELETE":             Plan(writing(table, "t", `"op":"WRITE_OP_DELETE"`)),
			"MODIFIED_RECORDS":            Plan(writing(table, "t", `"op":"WRITE_OP_INSERT","output":"OUTPUT_MODE_MODIFIED_RECORDS"`)),
			"not the root":                Plan(writing(table, "t", `"op":"WRITE_OP_INSERT"`).Fetch(0, 1)),
			"both months and days":        Plan(table.Project(Literal("intervalCompound", `{"intervalYearToMonth":{"years":1},"intervalDayToSecond":{"days":1}}`))),
			"over a correlated input":     Plan(table.Filter(table.Filter(Call("lt", Col(0), Outer(1, 0))).Extension("UniqueRows").Is("EXISTS"))),
			"execution_context_variable ": Plan(table.Project(`{"executionContextVariable":{}}`)),
		},
		types.ErrInvalidArgument: {
			"the join has no type":      Plan(table.Beside("join", table)),
			"0 left and 0 right keys":   Plan(table.Beside("hashJoin", table, `"type":"JOIN_TYPE_INNER"`)),
			"whose right side reads":    Plan(narrow.Beside("lateralJoin", narrow.Project(Outer(1, 0)), `"type":"JOIN_TYPE_OUTER"`)),
			"of 1 inputs":               Plan(table.Set("UNION_ALL")),
			"1 steps out of 0":          Plan(table.Project(Outer(1, 0))),
			"has the anchor 3":          Plan(table.Filter(table.Project(byAnchor(3)).Emit(3).Has(Col(0)))),
			"3 columns, and needs 1":    Plan(table.Project(table.Scalar())),
			"only in a project":         Plan(table.Filter(Call("is_null", sum.Windowed(nil)))),
			"needs a bounds_type":       Plan(table.Project(sum.Windowed(nil, `"upperBound":{"currentRow":{}}`))),
			"the fields of a top_n":     Plan(table.Over("sort", member("count", Int(1)))),
			"relation 5 of 1":           Plan(reference(5)),
			"holds the reference":       withSubtrees(Plan(table, Names(3)...), reference(1), reference(0)),
			"not a number of rows":      Plan(table.Over("fetch", member("countExpr", Int(-1)))),
			"column 2 of 2, at":         Plan(narrow.Join("LEFT_MARK", narrow, sameKeys).Project(Col(1), Col(2))),
			"the sort has no direction": Plan(table.Over("sort", `"sorts":[{}]`)),
		},
		types.ErrSizeMismatch: {
			"inputs of 3 and 1 columns": Plan(table.Set("UNION_ALL", narrow)),
			`table "t" has 3`:           Plan(writing(narrow, "t", `"op":"WRITE_OP_INSERT"`)),
		},
	} {
		for text, plan := range plans {
			_, _, err := substrait.Lower(plan, Tables)
			require.ErrorContains(t, err, text)
			require.ErrorIs(t, err, kind, text)
		}
	}
}

func TestReferencesAreLoweredOnce(t *testing.T) {
	const levels = 200
	subtrees := []Rel{narrow}
	for i := range levels {
		subtrees = append(subtrees, reference(i).Set("UNION_ALL", reference(i)))
	}
	require.Equal(t, levels, strings.Count(lowered(t, withSubtrees(Plan(reference(levels), "x"), subtrees...)), "union"))
}
