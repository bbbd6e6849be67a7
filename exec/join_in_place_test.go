package exec_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/exec"
	"warpflight/gpu/gputest"
	"warpflight/gpu/pipeline"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
)

// person is a row of the table "packed". Its id increases, and its boss may be null or nobody's id.
type person struct {
	id, grade int
	boss      any
	team      string
}

func (w *world) appendPeople(people []person) {
	w.Helper()
	var ids, bosses, grades, teams []any
	for _, p := range people {
		ids, bosses, grades, teams = append(ids, p.id), append(bosses, p.boss), append(grades, p.grade), append(teams, p.team)
	}
	w.appendPacked(len(people), ints(ids...), ints(bosses...), ints(grades...), gputest.Col(texts, teams...))
}

func (w *world) somePeople(n, step int) []person {
	people := make([]person, n)
	for i := range people {
		people[i] = person{id: i*step - 300, grade: w.rng.IntN(4), team: fmt.Sprint("team ", w.rng.IntN(3))}
		if w.rng.IntN(8) > 0 {
			people[i].boss = w.rng.IntN(n*step+40) - 320
		}
	}
	return people
}

// seniorsWithBosses pairs each person of grade 2 or more with their boss, or with nil. The boss must not be of team 0.
func seniorsWithBosses(people []person) (pairs [][2]*person) {
	for i, p := range people {
		if p.grade < 2 {
			continue
		}
		alone := true
		for j, boss := range people {
			if p.boss == boss.id && boss.team != "team 0" {
				pairs, alone = append(pairs, [2]*person{&people[i], &people[j]}), false
			}
		}
		if alone {
			pairs = append(pairs, [2]*person{&people[i], nil})
		}
	}
	return pairs
}

// checkJoinsOfPeople joins each person to their boss, where that is a senior, and to the boss's own.
func checkJoinsOfPeople(w *world, people []person) {
	w.Helper()
	seniors := joinOn("LEFT", packed.Filter(Call("gte", Col(2), Int(2))), packed.Filter(Call("not_equal", Col(3), text("team 0"))), 1, 4).Emit(0, 2, 7)
	want, pairs := map[string][]string{}, seniorsWithBosses(people)
	row := func(kind string, a, b any) { want[kind] = append(want[kind], fmt.Sprint([]any{a, b})) }
	team := func(p *person) any {
		if p == nil {
			return nil
		}
		return p.team
	}
	hasReports := map[[2]*person]bool{}
	for _, p := range people {
		if p.grade == 0 {
			continue
		}
		alone := true
		for _, pair := range pairs {
			if p.boss != pair[0].id {
				continue
			}
			alone, hasReports[pair] = false, true
			row("INNER", p.id, team(pair[1]))
			row("LEFT", p.id, team(pair[1]))
			if p.grade == pair[0].grade {
				row("same grade", p.id, team(pair[1]))
			}
		}
		if alone {
			row("LEFT", p.id, nil)
		}
		row(map[bool]string{true: "LEFT_ANTI", false: "LEFT_SEMI"}[alone], p.id, p.team)
	}
	for _, pair := range pairs {
		row(map[bool]string{true: "RIGHT_SEMI", false: "RIGHT_ANTI"}[hasReports[pair]], pair[0].id, team(pair[1]))
	}
	staff := packed.Filter(Call("gt", Col(2), Int(0)))
	for kind, plan := range map[string]Rel{
		"INNER":      joinOn("INNER", staff, seniors, 1, 4).Emit(0, 6),
		"LEFT":       joinOn("LEFT", staff, seniors, 1, 4).Emit(0, 6),
		"LEFT_SEMI":  joinOn("LEFT_SEMI", staff, seniors, 1, 4).Emit(0, 3),
		"LEFT_ANTI":  joinOn("LEFT_ANTI", staff, seniors, 1, 4).Emit(0, 3),
		"RIGHT_SEMI": joinOn("RIGHT_SEMI", staff, seniors, 1, 4).Emit(0, 2),
		"RIGHT_ANTI": joinOn("RIGHT_ANTI", staff, seniors, 1, 4).Emit(0, 2),
		"same grade": staff.Join("INNER", seniors, Call("and", Call("equal", Col(2), Col(5)), Call("equal", Col(1), Col(4)))).Emit(0, 6),
	} {
		require.NotEmpty(w, want[kind], kind)
		require.ElementsMatch(w, want[kind], sortedRows(w.run(plan, 2)), kind)
	}
}

func sieveEveryFlow(t *testing.T) {
	before := pipeline.LeastSieved
	pipeline.LeastSieved = 1
	t.Cleanup(func() { pipeline.LeastSieved = before })
}

func TestJoinsOnIncreasingKeys(t *testing.T) {
	sieveEveryFlow(t)
	for _, step := range []int{1, 3} {
		w := newWorld(t)
		w.options = exec.Options{Unoptimized: true, ChunkRows: 1}
		people := w.somePeople(1301, step)
		w.appendPeople(people[:701])
		checkJoinsOfPeople(w, people[:701])
		analysis, err := w.prepare(Plan(joinOn("INNER", packed, packed.Filter(Call("gte", Col(0), Int(0))), 1, 4).Emit(0), "id")).Analyze(t.Context())
		require.NoError(t, err)
		require.Regexp(t, fmt.Sprintf(`rows=%d .*IndexRows`, 701-300/step), analysis)
		require.NotContains(t, analysis, "IndexCodes")

		w.appendPeople(people[701:])
		checkJoinsOfPeople(w, people)

		// Now some keys repeat.
		w.appendPeople(people[200:500])
		checkJoinsOfPeople(w, append(people, people[200:500]...))
	}
}

func TestKeysThatAgreeIn32BitsDoNotMatch(t *testing.T) {
	sieveEveryFlow(t)
	w := newWorld(t)
	w.options.Unoptimized = true
	w.appendPacked(4, ints(1, 2, 3, 4), ints(2, 2+1<<32, 3-1<<32, 4))
	w.expect(joinOn("LEFT_SEMI", packed, packed.Filter(Call("lt", Col(0), Int(4))), 1, 2).Emit(0), ints(1))
}

func TestSievesOfSparseKeys(t *testing.T) {
	sieveEveryFlow(t)
	// With the first spread, one key is sparse enough to stand for both.
	for _, spread := range [][2]int{{1, 1 << 30}, {50, 50}} {
		w := newWorld(t)
		w.options.Unoptimized = true
		const n = 900
		var ids, first, second []any
		rowsOf := map[[2]int][]int{}
		for i := range n {
			key := [2]int{w.rng.IntN(30) * spread[0], w.rng.IntN(30) * spread[1]}
			ids, first, second, rowsOf[key] = append(ids, i), append(first, key[0]), append(second, key[1]), append(rowsOf[key], i)
		}
		w.appendPacked(n, ints(ids...), ints(first...), ints(second...))
		var want []string
		for _, rows := range rowsOf {
			for _, left := range rows {
				for _, right := range rows {
					if right >= 100 {
						want = append(want, fmt.Sprint([]any{left, right}))
					}
				}
			}
		}
		// The third key makes the codes too many for a bitmap.
		same := Call("and", Call("equal", Col(1), Col(4)), Call("equal", Col(2), Col(5)), Call("equal", Col(1), Col(4)))
		plan := packed.Join("INNER", packed.Filter(Call("gte", Col(0), Int(100))), same).Emit(0, 3)
		require.ElementsMatch(t, want, sortedRows(w.run(plan, 2)))
	}
}
