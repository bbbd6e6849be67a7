package exec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"warpflight/exec"
	"warpflight/exec/catalog"
	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

func (s *session) statement(sql string) *exec.Query {
	s.Helper()
	q, err := s.engine().Prepare(s.Context(), exec.Request{SQL: sql, Temporary: &s.temporary})
	require.NoError(s, err)
	s.Cleanup(q.Release)
	return q
}

func (s *session) chunks() []*catalog.Chunk {
	s.Helper()
	table, err := s.tables.Pin("t")
	require.NoError(s, err)
	s.Cleanup(table.Release)
	return table.Chunks()
}

func TestDeleteKeepsOrderAndSharesChunks(t *testing.T) {
	const rows = 200
	for _, condition := range []string{"c0 < 100 AND c0 % 3 > 0", "c0 IN (SELECT c0 FROM t WHERE c0 < 100 AND c0 % 3 > 0)"} {
		s := newSession(t)
		s.store(9, numbered(ir.Positions(rows)))
		before := s.chunks()
		var want []string
		for i := range rows {
			if i >= 100 || i%3 == 0 {
				want = append(want, fmt.Sprint(i))
			}
		}
		require.Equal(t, []string{fmt.Sprint(rows - len(want))}, s.ask("DELETE FROM t WHERE "+condition))
		require.Equal(t, want, s.ask("SELECT * FROM t"))
		after := s.chunks()
		require.Same(t, before[len(before)-1], after[len(after)-1])

		_, err := s.try(t.Context(), exec.Request{SQL: "DELETE FROM t WHERE 1 / (199 - c0) = 0"})
		require.ErrorContains(t, err, "division by zero")
		require.Equal(t, want, s.ask("SELECT * FROM t"))
	}
}

func TestDeleteLosesNoConcurrentInsert(t *testing.T) {
	s := newSession(t)
	s.ask("CREATE TABLE t (a bigint)")
	stale := s.statement("DELETE FROM t WHERE a < 0")
	var writers errgroup.Group
	for i := range int64(20) {
		writers.Go(func() error {
			_, err := s.try(t.Context(), exec.Request{SQL: "INSERT INTO t VALUES ($1), (-1)", Parameters: []*expr.Literal{expr.Int64(i)}})
			if err == nil {
				_, err = s.lines(t.Context(), stale)
			}
			return err
		})
	}
	require.NoError(t, writers.Wait())
	require.Equal(t, []string{"20|190"}, s.ask("SELECT count(*), sum(a) FROM t"))
}

func TestExplainingAndDescribingChangeNothing(t *testing.T) {
	s := newSession(t)
	s.store(2, ints(1, 2, 3))
	for _, sql := range []string{"INSERT INTO t VALUES (4)", "DELETE FROM t WHERE c0 > 1", "DELETE FROM t", "CREATE TABLE u AS TABLE t"} {
		require.Contains(t, strings.Join(s.ask("EXPLAIN ANALYZE "+sql), "\n"), "total: ")
		require.NotContains(t, strings.Join(s.ask("EXPLAIN "+sql), "\n"), "total: ")
		description, err := s.engine().Describe(t.Context(), exec.Request{SQL: sql})
		require.NoError(t, err)
		require.True(t, description.Writes)
		require.Equal(t, s.statement(sql).Schema(), description.Schema)
		require.False(t, s.statement("EXPLAIN "+sql).Writes())
	}
	require.Equal(t, []string{"1", "2", "3"}, s.ask("TABLE t"))
	require.Len(t, s.tables.List(), 1)
}

func TestWhatMakesAQueryStale(t *testing.T) {
	s := newSession(t)
	s.store(2, ints(1))
	plain, qualified := s.statement("TABLE t"), s.statement("TABLE public.t")
	require.True(t, plain.Current())
	s.ask("CREATE TEMP TABLE t (a int)")
	require.False(t, plain.Current())
	require.True(t, qualified.Current())
	require.False(t, s.statement("SELECT now()").Current())
	require.False(t, s.statement("TABLE information_schema.tables").Current())

	_, err := s.engine().Prepare(t.Context(), exec.Request{SQL: "CREATE TEMP TABLE u (a int)"})
	require.ErrorIs(t, err, exec.ErrNoSession)
}

func TestInsertChecksAFixedSize(t *testing.T) {
	s := newSession(t)
	s.store(1, gputest.Col(types.DataType{ID: types.String, Binary: true, Form: types.FixedSize, Size: 2}, "ab"))
	s.ask("INSERT INTO t VALUES ('cd'), (NULL)")
	_, err := s.try(t.Context(), exec.Request{SQL: "INSERT INTO t VALUES ('ef'), ('g')"})
	require.ErrorIs(t, err, types.ErrInvalidArgument)
	require.Equal(t, []string{`\x6162`, `\x6364`, "NULL"}, s.ask("TABLE t"))
}
