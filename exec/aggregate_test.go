package exec_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/exec"
	"warpflight/gpu/gputest"
	"warpflight/gpu/pipeline"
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

// A key keeps its codes and bounds through a join, and may gain nulls there. An append may break both.
func TestAggregateByPackedColumnsOfAJoin(t *testing.T) {
	w := newWorld(t)
	w.options.ChunkRows = 1 // So that appends stay apart.
	people := w.somePeople(900, 2)
	keys := []Expr{Col(7), Col(6), Col(2)} // The boss's team and grade, and the person's grade.
	pairs := packed.Join("LEFT", packed, Call("equal", Col(1), Col(4))).Group(keys, [][]int{{0, 1, 2}})
	plan := pairs.Group([]Expr{Col(0), Col(1)}, [][]int{{0, 1}}, Call("sum", Col(2)))
	var stored []person
	for _, more := range [][]person{people, {{id: 5000, grade: -70, boss: 5000, team: "new"}, {id: 5001, grade: 1 << 20, boss: 5000, team: "new"}}} {
		w.appendPeople(more)
		stored = append(stored, more...)
		grades := map[[2]any]map[int]bool{}
		for _, p := range stored {
			var key [2]any
			if i := slices.IndexFunc(stored, func(boss person) bool { return p.boss == boss.id }); i >= 0 {
				key = [2]any{stored[i].team, stored[i].grade}
			}
			if grades[key] == nil {
				grades[key] = map[int]bool{}
			}
			grades[key][p.grade] = true
		}
		var want []string
		for key, seen := range grades {
			sum := 0
			for grade := range seen {
				sum += grade
			}
			want = append(want, fmt.Sprint([]any{key[0], key[1], sum}))
		}
		require.ElementsMatch(t, want, sortedRows(w.run(plan, 3)))
		if len(stored) == len(people) {
			require.Contains(t, w.prepare(Plan(plan, Names(3)...)).Explain(), "sum(distinct")
		}
	}
}

// Groups are dropped within a chunk only while the whole column is known to ascend.
func TestAggregateOfAscendingKeysWithACondition(t *testing.T) {
	defer func(runGroups int) { pipeline.GroupTuning.RunGroups = runGroups }(pipeline.GroupTuning.RunGroups)
	pipeline.GroupTuning.RunGroups = 1
	w := newWorld(t)
	w.options.ChunkRows = 1
	plan := groupedBy(packed, Col(0), Call("sum", Col(1))).Filter(Call("gt", Col(1), Int(250)))
	sums := map[int]int{}
	for _, first := range []int{0, 333, 100} {
		var keys, amounts []any
		for row := range 1000 {
			key, amount := first+row/3, w.rng.IntN(100)
			keys, amounts = append(keys, key), append(amounts, amount)
			sums[key] += amount
		}
		w.appendPacked(len(keys), ints(keys...), ints(amounts...))
		var want []string
		for key, sum := range sums {
			if sum > 250 {
				want = append(want, fmt.Sprint([]int{key, sum}))
			}
		}
		require.ElementsMatch(t, want, sortedRows(w.run(plan, 2)))
	}
}
