package exec_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/exec"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
)

// groups lists the positions of each group of equal rows, or of each run.
func groups(keys []gputest.Values, equality gputest.Equality, adjacent bool) (all [][]int) {
	seen := map[string]int{}
	for row := range keys[0].Rows {
		var key []byte
		canEqual := true
		for _, c := range keys {
			var ok bool
			key, ok = equality.Append(key, c.Type, c.Rows[row])
			canEqual = canEqual && ok
		}
		group, found := seen[string(key)]
		if !found || !canEqual || adjacent && group != len(all)-1 {
			group, all = len(all), append(all, nil)
		}
		seen[string(key)], all[group] = group, append(all[group], row)
	}
	return all
}

func survivors(all [][]int, keep string) (rows []int) {
	for _, group := range all {
		if keep == "LAST" {
			rows = append(rows, group[len(group)-1])
		} else if keep != "NONE" || len(group) == 1 {
			rows = append(rows, group[0])
		}
	}
	slices.Sort(rows)
	return rows
}

func positionsIn(v gputest.Values) (rows []int) {
	for _, row := range v.Rows {
		n, _ := row.(int64)
		rows = append(rows, int(n))
	}
	slices.Sort(rows)
	return rows
}

// eachTable runs test on tables of key columns followed by the row number: in
// one chunk, in tiny chunks, and in chunks that are past the engine's limits.
func eachTable(t *testing.T, test func(w *world, keys []gputest.Values)) {
	t.Helper()
	const rows = 40
	for _, keyTypes := range [][]string{{"float64"}, {"dictionary<string>", "int64"}, {"list<float64>"}} {
		for _, c := range []struct {
			name      string
			chunkRows int
			options   exec.Options
		}{
			{"one chunk", rows, exec.Options{}},
			{"tiny chunks", 4, exec.Options{}},
			{"too many rows", 15, exec.Options{MaxColumnRows: 10}},
			{"too many bytes", 25, exec.Options{MaxColumnBytes: 100}},
		} {
			t.Run(fmt.Sprint(keyTypes, c.name), func(t *testing.T) {
				w := newWorld(t)
				w.options = c.options
				for _, d := range []gputest.Distribution{gputest.FewKeys, gputest.Pairs, gputest.Runs, gputest.AllNull} {
					keys := gputest.Generator{Rand: w.rng, Distribution: d, Nulls: 0.2}.Table(gputest.Types(keyTypes...), rows)
					w.store(c.chunkRows, append(slices.Clip(keys), numbered(ir.Positions(rows)))...)
					test(w, keys)
				}
			})
		}
	}
}

func equalityOf(nulls, nans bool) (e gputest.Equality) {
	if !nulls {
		e.Nulls = types.NullsUnequal
	}
	if !nans {
		e.NaNs = types.NaNsUnequal
	}
	return e
}

func TestDistinctAndUnique(t *testing.T) {
	eachTable(t, func(w *world, keys []gputest.Values) {
		n := len(keys)
		for _, keep := range []string{"ANY", "FIRST", "LAST", "NONE"} {
			nulls, nans := w.rng.IntN(2) == 0, w.rng.IntN(2) == 0
			options := fmt.Sprintf(`%s,"keep":"KEEP_%s","nullsEqual":%t`, Keys(ir.Positions(n)...), keep, nulls)
			want := survivors(groups(keys, equalityOf(nulls, true), true), keep)
			w.expect(table.Extension("UniqueRows", options), append(take(keys, want), numbered(want))...)

			options += fmt.Sprintf(`,"nansEqual":%t`, nans)
			all := groups(keys, equalityOf(nulls, nans), false)
			for _, rel := range []Rel{table.Extension("DistinctRows", options).Emit(n), table.Extension("DistinctIndices", options)} {
				got := positionsIn(w.run(rel, 1)[0])
				if keep != "ANY" {
					require.Equal(w, survivors(all, keep), got, rel)
					continue
				}
				require.Len(w, got, len(all), rel)
				for _, group := range all {
					require.True(w, slices.ContainsFunc(group, func(row int) bool { return slices.Contains(got, row) }), rel)
				}
			}
			if want = survivors(all, keep); keep != "ANY" {
				w.expect(table.Extension("DistinctRows", options, `"stable":true`), append(take(keys, want), numbered(want))...)
			}
		}
	})
}

func TestCounts(t *testing.T) {
	eachTable(t, func(w *world, keys []gputest.Values) {
		for _, op := range []string{"UniqueCount", "DistinctCount"} {
			adjacent := op == "UniqueCount"
			for _, nulls := range []bool{true, false} {
				w.expect(table.Extension(op, Keys(ir.Positions(len(keys))...), fmt.Sprintf(`"nullsEqual":%t`, nulls)),
					ints(len(groups(keys, equalityOf(nulls, true), adjacent))))

				nanIsNull, values := w.rng.IntN(2) == 0, keys[0]
				values.Rows = slices.Clone(values.Rows)
				for i, value := range values.Rows {
					if nanIsNull && gputest.IsNaN(value) {
						values.Rows[i] = nil
					}
				}
				counted := slices.DeleteFunc(groups([]gputest.Values{values}, gputest.Equality{}, adjacent),
					func(group []int) bool { return !nulls && values.Rows[group[0]] == nil })
				w.expect(table.Extension(op+"Column", fmt.Sprintf(`"includeNulls":%t,"nanIsNull":%t`, nulls, nanIsNull)), ints(len(counted)))
			}
		}
	})
}

func TestRunsCrossEmptyChunks(t *testing.T) {
	w := newWorld(t)
	w.store(1, ints(8, 0, 8, 0, 0, 3, 8, 0))
	rest := table.Filter(Call("gt", Col(0), Int(0)))
	w.expect(rest.Extension("UniqueRows", `"keep":"KEEP_NONE"`), ints(3, 8))
	w.expect(rest.Extension("UniqueCount"), ints(3))
	w.options.MaxColumnRows = 1
	w.expect(rest.Extension("DistinctIndices", `"keep":"KEEP_NONE"`), ints(2))
}

func TestDropNullsAndNaNs(t *testing.T) {
	w := newWorld(t)
	floats, nan := gputest.Type("float64"), math.NaN()
	w.store(2, gputest.Col(floats, 1, nil, nan, nan, nil), gputest.Col(floats, 1, 1, 1, nan, nil), ints(0, 1, 2, 3, 4))
	w.expect(table.Extension("DropNulls").Emit(2), ints(0, 2, 3))
	w.expect(table.Extension("DropNulls", Keys(0, 1), `"threshold":1`).Emit(2), ints(0, 1, 2, 3))
	w.expect(table.Extension("DropNans", Keys(0, 1)).Emit(2), ints(0, 1, 4))
	w.expect(table.Extension("DropNans", Keys(0, 1), `"threshold":1`).Emit(2), ints(0, 1, 2, 4))
	require.ErrorIs(t, w.failure(table.Extension("DropNans"), 3), types.ErrInvalidType)
}

func TestNoKeys(t *testing.T) {
	w := newWorld(t)
	w.store(1, ints(1, nil))
	w.expect(table.Extension("DropNulls", Keys(), `"threshold":5`), ints(1, nil))
	w.expect(table.Extension("DistinctCount", Keys()), ints(0))
	for _, name := range []string{"DistinctRows", "UniqueRows", "DistinctIndices"} {
		w.expect(table.Extension(name, Keys()), ints())
	}
}
