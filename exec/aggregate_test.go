package exec_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/exec"
	"warpflight/gpu/gputest"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
)

// groupedBy aggregates by one key. A measure is written as a Call.
func groupedBy(input Rel, key Expr, measures ...Expr) Rel {
	list := make([]string, len(measures))
	for i, m := range measures {
		list[i] = strings.Replace(string(m), `"scalarFunction"`, `"measure"`, 1)
	}
	return input.Over("aggregate", fmt.Sprintf(`"groupings":[{"groupingExpressions":[%s]}],"measures":[%s]`, key, strings.Join(list, ",")))
}

func TestAggregateTestsAFilterOnItsMeasures(t *testing.T) {
	w := newWorld(t)
	w.store(2, ints(1, 2, 1, 3, 2, nil), ints(5, 1, 6, nil, 2, 40))
	plan := groupedBy(table, Col(0), Call("sum", Col(1))).Filter(Call("gt", Col(1), Int(10)))
	require.Equal(t, []string{"[1 11]", "[<nil> 40]"}, sortedRows(w.run(plan, 2)))
	require.Regexp(t, `(?m)^.*aggregate.* \| filter`, w.prepare(Plan(plan, Names(2)...)).Explain())
}

// The key and the greatest value are strings that exist only while their chunk is added.
func TestAggregateOfComputedStringsOverChunks(t *testing.T) {
	const n = 300
	w := newWorld(t)
	names, amounts := make([]any, n), make([]any, n)
	sums, greatest := map[string]int{}, map[string]string{}
	for i := range n {
		name, amount := gputest.Pick(w.rng, "a", "A")+strings.Repeat("x", w.rng.IntN(20)), w.rng.IntN(100)
		if names[i], amounts[i] = name, amount; amount > 10 {
			key := strings.ToUpper(name)
			sums[key], greatest[key] = sums[key]+amount, max(greatest[key], name+name)
		}
	}
	var want []string
	for key, sum := range sums {
		want = append(want, fmt.Sprint([]any{key, sum, greatest[key]}))
	}
	slices.Sort(want)
	w.store(40, gputest.Col(gputest.Type("string"), names...), ints(amounts...))
	plan := groupedBy(table.Filter(Call("gt", Col(1), Int(10))), Call("upper", Col(0)), Call("sum", Col(1)), Call("max", Call("concat", Col(0), Col(0))))
	for _, options := range []exec.Options{{}, {Unoptimized: true, Unfused: true}, {MaxColumnBytes: 64}} {
		w.options = options
		require.Equal(t, want, sortedRows(w.run(plan, 3)), "%+v", options)
	}

	w.options = exec.Options{}
	require.Regexp(t, `(?m)^.*filter.* \| .*aggregate`, w.prepare(Plan(plan, Names(3)...)).Explain())
	w.store(n, gputest.Col(gputest.Type("string"), names[:20]...), ints(amounts[:20]...))
	w.failEachAllocation(Plan(plan, Names(3)...))
}
