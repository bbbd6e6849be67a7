package substrait_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"warpflight/plan/ir"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
	"warpflight/plan/substrait"
)

var (
	table, rich = Read("t"), Read("rich")
	i64         = Simple("i64")
	listOfPairs = Type(`{"list":{"type":{"struct":{"types":[{"i64":{}},{"string":{}}]}}}}`)
)

func by(producer string, minor int) string {
	return fmt.Sprintf(`"version":{"minorNumber":%d,"producer":%q},`, minor, producer)
}

// only is a plan that computes expressions from the given number of columns.
func only(members string, input Rel, width int, exprs ...Expr) []byte {
	return PlanWith(members, input.Project(exprs...).Emit(ir.Positions(width + len(exprs))[width:]...), Names(len(exprs))...)
}

func binary(t *testing.T, text []byte) []byte {
	t.Helper()
	plan, err := substrait.Decode(text)
	require.NoError(t, err)
	data, err := proto.Marshal(plan)
	require.NoError(t, err)
	return data
}

func lowered(t *testing.T, plan []byte) string {
	t.Helper()
	rel, schema, err := substrait.Lower(plan, Tables)
	require.NoError(t, err)
	return "result " + ir.FormatFields(schema.Fields) + "\n" + ir.Format(rel)
}

type example struct {
	name string
	plan []byte
}

var goldenPlans = []example{
	{"a read binds by name, in any case and order", Plan(table.Declare("C a"), "x", "y")},
	{"another declared type is a checked cast", Plan(table.Declare("a b", Simple("i32"), i64), "a", "b")},
	{"the nearest declared type is no cast", Plan(rich.Declare("u d s z m l x y", Simple("i32"), Simple("string"), Simple("string"),
		`{"precisionTimestampTz":{"precision":3}}`, `{"decimal":{"precision":5,"scale":2}}`, listOfPairs),
		"u", "d", "s", "z", "m", "l", "p", "q")},
	{"pyarrow's unsigned type and literal", Plan(rich.Declare("u", `{"userDefined":{"typeReference":1}}`).Filter(Call("gt", Col(0),
		Literal("userDefined", `{"typeReference":1,"value":{"@type":"type.googleapis.com/google.protobuf.UInt64Value","value":"4000000000"}}`))), "u")},
	{"a read filters before it projects", Plan(table.With(`"filter":`+string(Call("gt:i64_i64", Col(0), Int(1)))+
		`,"bestEffortFilter":`+string(Call("is_null", Col(1)))+`,"projection":{"select":{"structItems":[{"field":2}]}}`), "c")},
	{"new virtual table", Plan(Rel(`{"read":{"virtualTable":{"expressions":[{"fields":[`+Literal("i32", 1)+`]}]}}}`).Declare("v", i64), "v")},
	{"old virtual table", Plan(Rel(`{"read":{"virtualTable":{"values":[{"fields":[{"string":"a"}]},{"fields":[{"null":{"string":{}}}]}]}}}`).Declare("v"), "v")},
	{"a virtual table without a schema, and a null without a type", Plan(Rel(`{"read":{"virtualTable":{"values":[{"fields":[{"i32":42}]}]}}}`).
		Filter(Call("is_distinct_from", Col(0), Literal("null", "{}"))), "v")},
	{"Ibis writes a date as text", only(by("ibis-substrait", 56), table, 3, Call("lt", Literal("date", 1), Literal("string", `"1994-01-01"`)))},
	{"a project appends", Plan(table.Project(Int(1)), Names(4)...)},
	{"an old DuckDB project replaces", PlanWith(by("DuckDB", 53), table.Project(Int(1)), "one")},
	{"a newer DataFusion project appends", PlanWith(by("datafusion", 63), table.Project(Int(1)), Names(4)...)},
	{"an absent count is all", Plan(table.Over("fetch", `"offsetExpr":`+string(Int(2))), Names(3)...)},
	{"an absent count was none", PlanWith(by("isthmus", 62), table.Over("fetch", `"offset":2`), Names(3)...)},
	{"a count of -1 is all", PlanWith(by("datafusion", 51), table.Fetch(1, -1), Names(3)...)},
	{"old grouping", Plan(table.Over("aggregate", `"groupings":[{"groupingExpressions":[`+string(Col(1))+`]}]`), "b")},
	{"new grouping", Plan(table.Over("aggregate", `"groupings":[{"expressionReferences":[0]}],"groupingExpressions":[`+string(Col(1))+`]`), "b")},
	{"literals", only("", table, 3,
		Literal("decimal", `{"value":"9v///////////////////w==","precision":3,"scale":1}`), Literal("date", 1),
		Literal("timestamp", 5), Literal("precisionTimestampTz", `{"precision":2,"value":5}`), Literal("precisionTime", `{"value":61}`),
		Literal("intervalDayToSecond", `{"days":1,"microseconds":2}`), Literal("intervalDayToSecond", `{"seconds":1,"precision":3,"subseconds":2}`),
		Literal("varChar", `{"value":"é","length":9}`), Literal("null", i64), List("i8", 1, 2))},
	{"DataFusion's variations", only(by("datafusion", 63), table, 3,
		`{"literal":{"i32":-1,"typeVariationReference":1}}`, `{"literal":{"i8":200,"typeVariationReference":1}}`,
		Literal("timestamp", 5), Call("least", Col(0), Col(1)))},
	{"conditionals and casts", only("", table, 3,
		If(Call("is_null", Col(0)), Int(0), Col(1)),
		`{"switchExpression":{"match":`+Col(0)+`,"ifs":[{"if":{"i64":1},"then":`+Col(1)+`}]}}`,
		`{"singularOrList":{"value":`+Col(0)+`,"options":[`+Int(2)+`,`+Int(1)+`]}}`,
		`{"cast":{"input":`+Col(0)+`,"type":{"i8":{}},"failureBehavior":"FAILURE_BEHAVIOR_RETURN_NULL"}}`,
		Call("add", Col(0), Col(1))[:len(Call("add", Col(0), Col(1)))-2]+`,"options":[{"name":"overflow","preference":["SILENT"]}]}}`)},
	{"a reference into a list of structs", only("", rich, 6,
		`{"selection":{"directReference":{"structField":{"field":5,"child":{"listElement":{"offset":-1,"child":{"structField":{"field":1}}}}}}}}`)},
	{"a lifted argument keeps its guard", only("", table, 3,
		If(Call("equal", Col(1), Int(0)), Int(0), Call("dictionary_encode", Call("divide", Col(0), Col(1)))))},
	{"indices widen only if the keys could need it", only("", rich, 6,
		Call("add_keys", Col(1), List("string", `"a"`)), Call("add_keys", Col(1), List("string", strings.Fields(strings.Repeat(`"a" `, 29))...)),
		Call("remove_unused_keys", Col(1)), Call("set_keys", Col(1), List[string]("string")), Call("dictionary_encode", Col(0)).Enum("INT16"))},
	{"an extension's defaults", Plan(table.Extension("DropNulls").Extension("DistinctRows"), Names(3)...)},
	{"an extension's options", Plan(table.Extension("DropNans", Keys(1, 1), `"threshold":0`).
		Extension("DistinctRows", Keys(2), `"keep":"KEEP_LAST","nulls_equal":false,"nansEqual":false,"stable":true`), Names(3)...)},
	{"no keys", Plan(table.Extension("DropNulls", Keys()).Extension("UniqueRows", Keys()), Names(3)...)},
	{"a column count", Plan(table.Extension("UniqueCountColumn", `"column":1,"includeNulls":false,"nanIsNull":true`), "n")},
	{"harmless foreign fields", PlanWith(`"extensionUris":[{"uri":"x"}] , "execution_behavior":{},`,
		table.With(`"common":{"relAnchor":1},"advancedExtension":{"optimization":[{"@type":"example.com/Hint"}]}`), Names(3)...)},
}

func TestGoldenPlans(t *testing.T) { checkGolden(t, "lower", goldenPlans) }

func checkGolden(t *testing.T, name string, examples []example) {
	t.Helper()
	var text strings.Builder
	for _, c := range examples {
		t.Run(c.name, func(t *testing.T) {
			printed := lowered(t, c.plan)
			require.Equal(t, printed, lowered(t, binary(t, c.plan)), "the binary form")
			fmt.Fprintf(&text, "# %s\n%s\n", c.name, printed)
		})
	}
	Golden(t, name, text.String())
}

func TestDetailMayBeJSONInABinaryPlan(t *testing.T) {
	plan, err := substrait.Decode(Plan(table.Extension("UniqueRows"), Names(3)...))
	require.NoError(t, err)
	plan.GetRelations()[0].GetRoot().GetInput().GetExtensionSingle().Detail.Value = []byte(`{"keys": {"columns": [1]}, "keep": "KEEP_NONE"}`)
	data, err := proto.Marshal(plan)
	require.NoError(t, err)
	require.Contains(t, lowered(t, data), "unique [b#1] keep=none")
}

func TestBinaryPlanThatStartsLikeJSON(t *testing.T) {
	uri := append([]byte{'\n', '{', 0x12, '{' - 2}, strings.Repeat("x", '{'-2)...)
	plan := Plan(table, Names(3)...)
	require.Equal(t, lowered(t, plan), lowered(t, append(uri, binary(t, plan)...)))
}
