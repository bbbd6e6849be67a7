package exec_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
	"warpflight/exec"
	"warpflight/exec/resident"
	"warpflight/exec/resident/residenttest"
	"warpflight/gpu/column"
	"warpflight/gpu/gputest"
)

// spillCase is a query of the table of newSpillSession, and its rows as plain Go finds them.
type spillCase struct {
	name, sql string
	ordered   bool
	want      func(n int) []string
}

// Row i of the table has the columns i, keyOf(i) and textOf(i). A third of the rows have key 0.
func keyOf(i, n int) int {
	if i%3 == 0 {
		return 0
	}
	return i * 7 % (n / 2)
}

func textOf(i, n int) string { return fmt.Sprintf("text %04d", keyOf(i, n)) }

// rowsWhere prints each of n rows for which line returns anything.
func rowsWhere(n int, line func(i int) []any) (lines []string) {
	for i := range n {
		if cells := line(i); cells != nil {
			lines = append(lines, strings.TrimSuffix(fmt.Sprintf(strings.Repeat("%v|", len(cells)), cells...), "|"))
		}
	}
	return lines
}

// peers returns the rows that have a key.
func peers(key, n int) (rows []int) {
	for i := range n {
		if keyOf(i, n) == key {
			rows = append(rows, i)
		}
	}
	return rows
}

func when(condition bool, cells ...any) []any {
	if condition {
		return cells
	}
	return nil
}

var spillCases = []spillCase{
	{"join", "SELECT a.c0, b.c2 FROM t a JOIN t b ON a.c1 = b.c0", true, func(n int) []string {
		return rowsWhere(n, func(i int) []any { return []any{i, textOf(keyOf(i, n), n)} })
	}},
	{"mark", "SELECT c0, c0 IN (SELECT c1 FROM t) FROM t", true, func(n int) []string {
		return rowsWhere(n, func(i int) []any { return []any{i, printed(int64s, peers(i, n) != nil)} })
	}},
	{"group", "SELECT c1, count(*), count(DISTINCT c0) FROM t GROUP BY c1", false, func(n int) []string {
		return rowsWhere(n, func(key int) []any { return when(peers(key, n) != nil, key, len(peers(key, n)), len(peers(key, n))) })
	}},
	{"distinct", "SELECT * FROM distinct_rows(t, keys => ARRAY['c2'], keep => 'last', stable => true)", true, func(n int) []string {
		return rowsWhere(n, func(i int) []any { return when(slices.Max(peers(keyOf(i, n), n)) == i, i, keyOf(i, n), textOf(i, n)) })
	}},
	{"sort", "SELECT c0 FROM t ORDER BY c2", true, func(n int) (lines []string) {
		for key := range n {
			lines = append(lines, rowsWhere(n, func(i int) []any { return when(keyOf(i, n) == key, i) })...)
		}
		return lines
	}},
	{"window", "SELECT c0, row_number() OVER (PARTITION BY c1 ORDER BY c0) FROM t", true, func(n int) []string {
		return rowsWhere(n, func(i int) []any { return []any{i, slices.Index(peers(keyOf(i, n), n), i) + 1} })
	}},
	{"shared", "WITH s AS (SELECT c1, count(*) n FROM t GROUP BY c1) SELECT c1 FROM s WHERE n = (SELECT max(n) FROM s)", false, func(int) []string {
		return []string{"0"}
	}},
	{"dictionary", "SELECT dictionary_encode(c2) FROM t", true, func(n int) []string {
		return rowsWhere(n, func(i int) []any { return []any{textOf(i, n)} })
	}},
}

// newSpillSession has a table of n rows on a device that can spill, and that checks for leaks at the end.
func newSpillSession(t *testing.T, n int, hostBytes int64) *session {
	t.Helper()
	stream, err := residenttest.Device(t, 256<<20, hostBytes).NewStream()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, stream.Close()) })
	s := &session{world: &world{T: t, s: stream, rng: gputest.Rand(t)}}
	t.Cleanup(s.tables.Close)
	columns := []gputest.Values{ints(), ints(), gputest.Col(texts)}
	for i := range n {
		for c, value := range []any{int64(i), int64(keyOf(i, n)), textOf(i, n)} {
			columns[c].Rows = append(columns[c].Rows, value)
		}
	}
	s.store(n/2, columns...)
	return s
}

func (c spillCase) check(t *testing.T, want, got []string) {
	t.Helper()
	if !c.ordered {
		want, got = slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))
	}
	require.Equal(t, want, got, c.sql)
}

func TestOperatorsSpillToHostAndDisk(t *testing.T) {
	const n = 600
	for _, hostBytes := range []int64{64 << 20, 1} {
		s := newSpillSession(t, n, hostBytes)
		for _, c := range spillCases {
			s.options.SpillBytes = 0
			require.NotContains(t, strings.Join(s.ask("EXPLAIN ANALYZE "+c.sql), "\n"), "spilled=")
			s.options.SpillBytes = 8000
			c.check(t, c.want(n), s.ask(c.sql))
			require.Contains(t, strings.Join(s.ask("EXPLAIN ANALYZE "+c.sql), "\n"), "spilled=", c.sql)
		}
	}
}

// refusing refuses one allocation, and if first is set, the first too. That makes an operator spill.
type refusing struct {
	cudatest.Memory
	first bool
}

func (m *refusing) Allocate(s *cuda.Stream, bytes int64) (cuda.Ptr, error) {
	if m.first {
		m.first = false
		return 0, cuda.ErrOutOfMemory
	}
	return m.Memory.Allocate(s, bytes)
}

func TestAFailureAtEachAllocation(t *testing.T) {
	const n = 18
	s := newSpillSession(t, n, 64<<20)
	cache := resident.Of(s.s.Device())
	for _, c := range spillCases {
		for _, spills := range []bool{false, true} {
			want, answers, memory := c.want(n), 0, new(refusing)
			if s.options = (exec.Options{Memory: memory}); spills {
				s.options.MaxColumnRows = n / 2
			}
			q := s.statement(c.sql)
			*memory = refusing{first: spills}
			steps, err := q.Analyze(t.Context())
			require.NoError(t, err)
			require.Equal(t, spills, strings.Contains(steps, "spilled="), steps)
			all := memory.Allocations()
			for failed := 1; failed <= all && !testing.Short(); failed++ {
				*memory = refusing{cudatest.Memory{FailAt: failed}, spills}
				if got, err := s.lines(t.Context(), q); err != nil {
					require.ErrorIs(t, err, cuda.ErrOutOfMemory, "%s, allocation %d", c.name, failed)
				} else {
					c.check(t, want, got[1:])
					answers++
				}
				require.Zero(t, memory.InUse(), "%s, allocation %d", c.name, failed)
				require.Zero(t, cache.Stats().HostBytes+cache.Stats().DiskBytes, "%s, allocation %d", c.name, failed)
			}
			t.Logf("%s, spilling %t: %d of %d failures still gave the answer", c.name, spills, answers, all)
		}
	}
}

func TestRowsThatCannotBeTakenApart(t *testing.T) {
	s := newSpillSession(t, 30_000, 64<<20)
	s.options = exec.Options{Memory: &cudatest.Memory{Limit: 200_000}, SpillBytes: 200_000}
	for sql, what := range map[string]string{
		"SELECT lag(c0) OVER (PARTITION BY c1 ORDER BY c0) FROM t": "one partition of a window has 10000 rows",
		"SELECT median(c0) FROM t":                                 "one group has 30000 rows",
	} {
		_, err := s.try(t.Context(), exec.Request{SQL: sql})
		require.ErrorIs(t, err, cuda.ErrOutOfMemory)
		require.ErrorContains(t, err, what)
		require.ErrorContains(t, err, "195.3KiB of device memory; raise --device-memory")
	}
}

// cancelling ends a context at some allocation.
type cancelling struct {
	cudatest.Memory
	at     int
	cancel context.CancelFunc
}

func (m *cancelling) Allocate(s *cuda.Stream, bytes int64) (cuda.Ptr, error) {
	if m.Allocations() == m.at {
		m.cancel()
	}
	return m.Memory.Allocate(s, bytes)
}

func TestACancelEndsASpill(t *testing.T) {
	s := newSpillSession(t, 600, 1)
	for _, c := range spillCases {
		for at := 1; ; at *= 7 {
			ctx, cancel := context.WithCancel(t.Context())
			memory := &cancelling{at: at, cancel: cancel}
			s.options = exec.Options{Memory: memory, SpillBytes: 8000}
			err := drain(ctx, s.statement(c.sql), func(*exec.Result, *column.Table) {})
			cancel()
			require.Zero(t, memory.InUse())
			require.Zero(t, resident.Of(s.s.Device()).Stats().DiskBytes)
			if !errors.Is(err, context.Canceled) {
				require.NoError(t, err)
				break
			}
			require.LessOrEqual(t, memory.Allocations(), at+1)
		}
	}
}
