package exec_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/exec"
	"warpflight/exec/catalog"
	"warpflight/gpu/column"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
)

func TestAHeadStartServesOneRun(t *testing.T) {
	w := newWorld(t)
	w.store(1, ints(1, 2, 3, 4))
	q := w.prepare(Plan(busy, "x", "d"))
	call, end := context.WithCancel(t.Context())
	q.Start(call)
	end()
	for range 2 {
		var rows []any
		require.NoError(t, drain(t.Context(), q, func(result *exec.Result, chunk *column.Table) {
			rows = append(rows, gputest.ReadTable(t, result.Stream(), chunk)[0].Rows...)
		}))
		require.ElementsMatch(t, ints(1, 2, 3, 4).Rows, rows)
	}
}

func TestAnUnreadHeadStartIsFreed(t *testing.T) {
	w := newWorld(t)
	w.store(1, ints(1, 2, 3, 4))
	before := w.s.Device().Memory().InUse()
	q := w.prepare(Plan(busy, "x", "d"))
	q.Start(t.Context())
	result, err := q.Run(t.Context())
	require.NoError(t, err)
	require.NoError(t, result.Close())
	_, err = result.Next()
	require.Error(t, err)
	q.Start(t.Context())
	q.Release()
	require.Equal(t, before, w.s.Device().Memory().InUse())
}

func TestAHeadStartKeepsItsErrorForTheRun(t *testing.T) {
	w := newWorld(t)
	w.store(1, ints(1<<62))
	q := w.prepare(Plan(table.Project(Call("add", Col(0), Col(0))).Emit(1), "x"))
	q.Start(t.Context())
	require.ErrorIs(t, drain(t.Context(), q, nil), types.ErrOverflow)
}

func TestAWriteGetsNoHeadStart(t *testing.T) {
	w := newWorld(t)
	w.store(1, ints(1))
	q := w.prepare(Plan(create("u", "ERROR", table), "rows"))
	q.Start(t.Context())
	result, err := q.Run(t.Context())
	require.NoError(t, err)
	require.NoError(t, result.Close())
	_, err = w.tables.Pin("u")
	require.ErrorIs(t, err, catalog.ErrNotFound)
}
