package exec_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/exec"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
)

func unionAll(first Rel, others ...Rel) Rel { return first.Set("UNION_ALL", others...) }

// copyOf has the rows of "t", which are all different, from a step that is worth sharing.
var copyOf = table.Extension("DistinctRows", `"stable":true`)

func TestUnionStreamsItsInputsInOrder(t *testing.T) {
	w := newWorld(t)
	w.store(2, ints(1, 2, 3))
	w.expect(unionAll(table.Fetch(2, 1), table.Fetch(0, 0), table), ints(3, 1, 2, 3))
	w.expect(unionAll(table, table.Project(Call("divide", Col(0), Int(0))).Emit(1)).Fetch(0, 3), ints(1, 2, 3))
}

func TestASharedSubplanRunsOnce(t *testing.T) {
	w := newWorld(t)
	w.store(2, numbered(ir.Positions(5)))
	root := unionAll(copyOf.Fetch(0, 1), copyOf, copyOf.Fetch(3, 1))
	w.expect(root, ints(0, 0, 1, 2, 3, 4, 3))
	q := w.prepare(Plan(root, "x"))
	require.Equal(t, 3, strings.Count(q.Explain(), "shared @1"))
	require.Equal(t, 1, strings.Count(q.Explain(), "scan t"))
	var stats exec.Stats
	require.NoError(t, drain(t.Context(), q, func(r *exec.Result, _ *column.Table) { stats = r.Stats() }))
	require.EqualValues(t, 5, stats.RowsRead)

	w.options.Unoptimized = true
	require.Equal(t, 1, strings.Count(w.prepare(Plan(root, "x")).Explain(), "scan t"))

	// One reader runs inside another.
	require.Equal(t, []string{"[0 0]", "[1 1]", "[2 2]", "[3 3]", "[4 4]"}, sortedRows(w.run(joinOn("INNER", copyOf, copyOf, 0, 1), 2)))
}

// The stream's cleanup fails a test that leaves memory behind.
func TestASharedSubplanIsFreedHoweverARunEnds(t *testing.T) {
	w := newWorld(t)
	w.store(2, numbered(ir.Positions(5)))
	w.expect(unionAll(copyOf, copyOf).Fetch(0, 1), ints(0))
	failing := copyOf.Project(Call("divide", Col(0), Col(0))).Emit(1)
	require.ErrorIs(t, w.failure(unionAll(failing, copyOf), 1), types.ErrInvalidArgument)
	failing = failing.Extension("DistinctRows")
	require.ErrorIs(t, w.failure(unionAll(failing, failing, copyOf), 1), types.ErrInvalidArgument)

	result, err := w.prepare(Plan(unionAll(copyOf, copyOf), "x")).Run(t.Context())
	require.NoError(t, err)
	first, err := result.Next()
	require.NoError(t, err)
	first.Release()
	require.NoError(t, result.Close())
}
