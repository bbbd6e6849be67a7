package exec_test

import (
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/exec"
	"warpflight/gpu/column"
	"warpflight/gpu/gputest"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
)

// joinOn joins where two columns, counted over both sides, are equal.
func joinOn(kind string, left, right Rel, x, y int) Rel {
	return Rel(fmt.Sprintf(`{"join":{"type":"JOIN_TYPE_%s","left":%s,"right":%s,"expression":%s}}`, kind, left, right, Call("equal", Col(x), Col(y))))
}

// rowsWith keeps the rows of the table whose first column is tag, so that one table can stand for several.
func rowsWith(tag int) Rel { return table.Filter(Call("equal", Col(0), Int(tag))) }

// sortedRows prints the rows of a result in an order of their own.
func sortedRows(columns []gputest.Values) (rows []string) {
	for i := range columns[0].Rows {
		var row []any
		for _, c := range columns {
			row = append(row, c.Rows[i])
		}
		rows = append(rows, fmt.Sprint(row))
	}
	slices.Sort(rows)
	return rows
}

func TestJoinChainsFusedAndUnfused(t *testing.T) {
	const n = 60
	w := newWorld(t)
	ids, parents, groups := make([]any, n), make([]any, n), make([]any, n)
	for i := range n {
		ids[i], parents[i], groups[i] = i, w.rng.IntN(n+10), w.rng.IntN(12)
	}
	// Each row with its parent, if the parent is some row's group, beside every row whose group that parent's group is.
	var want []string
	for id, p := range parents {
		if parent, _ := p.(int); parent < n && slices.Contains(groups, p) {
			for other, group := range groups {
				if group == groups[parent] {
					want = append(want, fmt.Sprint([]any{id, parent, other}))
				}
			}
		}
	}
	slices.Sort(want)
	require.NotEmpty(t, want)
	plan := joinOn("INNER", joinOn("LEFT_SEMI", joinOn("LEFT", table, table, 1, 3), table, 3, 8), table, 5, 8).Emit(0, 3, 6)
	thenNull := func(rows []any) gputest.Values { return ints(append(rows, nil)...) }
	stored := []gputest.Values{thenNull(ids), thenNull(parents), thenNull(groups)}
	w.store(n+1, stored...)
	for _, options := range []exec.Options{{}, {Unoptimized: true}, {Unoptimized: true, Unfused: true}, {MaxColumnRows: 7}} {
		w.options = options
		require.Equal(t, want, sortedRows(w.run(plan, 3)), "%+v", options)
	}

	w.options = exec.Options{Unoptimized: true}
	require.Regexp(t, `(?m)^.*join.* \| join.* \| join`, w.prepare(Plan(plan, Names(3)...)).Explain())
	w.failEachAllocation(Plan(plan, Names(3)...))
}

func TestFullJoinOverTinyChunks(t *testing.T) {
	w := newWorld(t)
	w.store(2, ints(0, 1, 0, 1, 0, 1, 0, 1), ints(1, 2, 2, 2, nil, nil, 3, 4),
		gputest.Col(gputest.Type("dictionary<string>"), "a", "b", "c", "d", "e", "f", "g", "h"))
	require.Equal(t, []string{"[<nil> f]", "[<nil> h]", "[a <nil>]", "[c b]", "[c d]", "[e <nil>]", "[g <nil>]"},
		sortedRows(w.run(joinOn("OUTER", rowsWith(0), rowsWith(1), 1, 4).Emit(2, 5), 2)))
}

func TestSignedZerosJoin(t *testing.T) {
	w := newWorld(t)
	w.store(3, gputest.Col(gputest.Type("float64"), math.Copysign(0, -1), 2.5, 0.0))
	require.Equal(t, []string{"[-0 -0]", "[-0 0]", "[0 -0]", "[0 0]", "[2.5 2.5]"}, sortedRows(w.run(joinOn("INNER", table, table, 0, 1), 2)))
}

// One long string joined to many rows outgrows a column, whichever side it is on.
func TestJoinedStringsAreSplitIntoChunks(t *testing.T) {
	w := newWorld(t)
	matches, limit, long := 42, 10000, strings.Repeat("warp", 750)
	if os.Getenv("WARPFLIGHT_TEST_THOROUGH") != "" {
		matches, limit, long = 4200, column.MaxLen, strings.Repeat("warp", 1<<18)
	}
	tags, keys, names := []any{1}, []any{5}, []any{long}
	for range matches {
		tags, keys, names = append(tags, 0), append(keys, 5), append(names, nil)
	}
	w.store(matches+1, ints(tags...), ints(keys...), gputest.Col(texts, names...))
	w.options = exec.Options{MaxColumnBytes: int64(limit), Unoptimized: true}
	for _, plan := range []Rel{joinOn("INNER", rowsWith(0), rowsWith(1), 1, 4).Emit(5), joinOn("INNER", rowsWith(1), rowsWith(0), 1, 4).Emit(2)} {
		rows := 0
		require.NoError(t, drain(t.Context(), w.prepare(Plan(plan, "s")), func(result *exec.Result, chunk *column.Table) {
			require.LessOrEqual(t, chunk.NumRows()*len(long), limit)
			for _, got := range gputest.Read(t, result.Stream(), chunk.Column(0)).Rows {
				rows++
				require.Equal(t, long, got)
			}
		}))
		require.Equal(t, matches, rows)
	}
}

func TestEmptyJoins(t *testing.T) {
	w := newWorld(t)
	w.store(2, ints(2, 1), gputest.Col(texts, "pear", "fig"))
	w.expect(joinOn("INNER", rowsWith(1), rowsWith(2), 0, 2), ints(), gputest.Col(texts), ints(), gputest.Col(texts))

	w.options.Unoptimized = true // The sides stay as they are written.
	result, err := w.prepare(Plan(joinOn("INNER", table, rowsWith(3), 0, 2), Names(4)...)).Run(t.Context())
	require.NoError(t, err)
	_, err = result.Next()
	require.ErrorIs(t, err, io.EOF)
	require.EqualValues(t, 2, result.Stats().RowsRead, "only the build side is read")
	require.NoError(t, result.Close())
}

func TestInWithNulls(t *testing.T) {
	const probes, withNull, without, empty = 0, 1, 2, 3
	w := newWorld(t)
	w.store(6, ints(probes, probes, probes, withNull, withNull, without), ints(2, 6, nil, 2, nil, 2))
	in := func(tag int) Expr {
		return Expr(fmt.Sprintf(`{"subquery":{"inPredicate":{"needles":[%s],"haystack":%s}}}`, Col(1), rowsWith(tag).Emit(1)))
	}
	for tag, want := range map[int][]string{withNull: nil, without: {"[6]"}, empty: {"[2]", "[6]", "[<nil>]"}} {
		require.Equal(t, want, sortedRows(w.run(rowsWith(probes).Filter(Call("not", in(tag))).Emit(1), 1)))
	}
	require.Equal(t, []string{"[2 true]", "[6 <nil>]", "[<nil> <nil>]"}, sortedRows(w.run(rowsWith(probes).Project(in(withNull)).Emit(1, 2), 2)))
}
