package exec_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda/cudatest"
	"warpflight/exec"
	"warpflight/exec/catalog"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
)

func create(name, mode string, input Rel) Rel {
	return input.Over("write", fmt.Sprintf(`"namedTable":{"names":[%q]},"op":"WRITE_OP_CTAS","createMode":"CREATE_MODE_%s_IF_EXISTS"`, name, mode))
}

func insert(name string, input Rel) Rel {
	return input.Over("write", fmt.Sprintf(`"namedTable":{"names":[%q]},"op":"WRITE_OP_INSERT"`, name))
}

func TestWriteModes(t *testing.T) {
	w := newWorld(t)
	w.store(2, ints(1, 2, nil, 4, 5))
	two := table.Fetch(0, 2)
	w.expect(create("u", "ERROR", table), ints(5))
	require.ErrorIs(t, w.failure(create("u", "ERROR", two), 1), catalog.ErrExists)
	w.expect(create("u", "IGNORE", two), ints(0))
	w.expect(Read("u"), ints(1, 2, nil, 4, 5))
	w.expect(create("u", "REPLACE", two), ints(2))
	w.expect(create("u", "APPEND", table.Fetch(4, 1)), ints(1))
	w.expect(insert("u", Read("u")), ints(3))
	w.expect(Read("u"), ints(1, 2, 5, 1, 2, 5))
	w.expect(create("empty", "IGNORE", table.Fetch(0, 0)), ints(0))
	w.expect(Read("empty"), ints())
}

// With no kernel compiled, a run is sure to be rehearsed.
func TestARehearsalWritesNothing(t *testing.T) {
	s := cudatest.ColdStream(t)
	w := newWorld(t)
	w.s = s
	w.store(3, ints(1, nil, 3))
	w.expect(create("u", "ERROR", table.Project(Call("add", Col(0), Int(1))).Emit(1)), ints(3))
	w.expect(Read("u"), ints(2, nil, 4))
	for _, c := range []struct {
		sql   string
		count int64
	}{{"DELETE FROM t WHERE " + Names(1)[0] + " > 2", 1}, {"TRUNCATE t", 2}, {"DROP TABLE t", 0}} {
		q, err := w.engine().Prepare(t.Context(), exec.Request{SQL: c.sql})
		require.NoError(t, err)
		count, err := q.Execute(t.Context())
		q.Release()
		require.NoError(t, err)
		require.Equal(t, c.count, count, c.sql)
	}
}

func TestOnlyARunThatSucceedsWrites(t *testing.T) {
	w := newWorld(t)
	w.store(1, ints(1, 2, 0, 4))
	q := w.prepare(Plan(create("u", "ERROR", table), "x"))
	require.Contains(t, q.Explain(), "write u mode=create")
	text, err := q.Analyze(t.Context())
	require.NoError(t, err)
	require.Regexp(t, `scan t .* rows=4 `, text)
	require.ErrorIs(t, w.failure(create("t", "REPLACE", table.Project(Call("divide", Int(8), Col(0))).Emit(1)), 1), types.ErrInvalidArgument)
	require.Len(t, w.tables.List(), 1)
	w.expect(table, ints(1, 2, 0, 4))

	// The table that an insert was prepared for may go before it runs.
	w.expect(create("u", "ERROR", table), ints(4))
	q = w.prepare(Plan(insert("u", table), "x"))
	require.NoError(t, w.tables.Drop(w.Context(), "u"))
	require.ErrorIs(t, drain(t.Context(), q, nil), catalog.ErrNotFound)
}

func TestWriteKeepsNullsOutOfAColumnThatHasNone(t *testing.T) {
	w := newWorld(t)
	w.store(1, ints(1, nil))
	strict := catalog.NewTable(types.Schema{Fields: []types.Field{{Name: "c0", Type: int64s}}})
	defer strict.Release()
	require.NoError(t, w.tables.Put(w.Context(), "u", catalog.Create, strict))
	require.ErrorIs(t, w.failure(insert("u", table), 1), types.ErrHasNulls)
	w.expect(insert("u", table.Fetch(0, 1)), ints(1))
	w.expect(Read("u"), ints(1))
}

func TestStatisticsFollowAppends(t *testing.T) {
	w := newWorld(t)
	w.store(3, numbered(ir.Span(10, 8)))
	require.Equal(t, [4]int64{0, 8, 10, 17}, w.statistics())
	before, err := w.tables.Pin("t")
	require.NoError(t, err)
	defer before.Release()
	w.expect(insert("t", table.Project(Call("subtract", Col(0), Int(4))).Emit(1)), ints(8))
	require.Equal(t, [4]int64{0, 12, 6, 17}, w.statistics())
	old, err := before.Statistics(t.Context(), w.s.Device(), 0)
	require.NoError(t, err)
	require.EqualValues(t, 10, old.Min)
}

func (w *world) statistics() [4]int64 {
	w.Helper()
	stored, err := w.tables.Pin("t")
	require.NoError(w, err)
	defer stored.Release()
	s, err := stored.Statistics(w.Context(), w.s.Device(), 0)
	require.NoError(w, err)
	return [4]int64{s.Nulls, s.Distinct, s.Min, s.Max}
}
