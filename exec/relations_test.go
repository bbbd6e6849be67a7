package exec_test

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
	"warpflight/exec"
	"warpflight/exec/catalog"
	"warpflight/gpu/column"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
)

func TestEmitAppliesToEveryRelation(t *testing.T) {
	w := newWorld(t)
	w.store(1, ints(5), ints(6), ints(7))
	for _, rel := range []Rel{
		table, table.Filter(Literal("boolean", true)), table.Project(), table.Fetch(0, 1), table.Extension("UniqueRows"),
		table.Over("aggregate", fmt.Sprintf(`"groupings":[{"groupingExpressions":[%s,%s]}]`, Col(0), Col(1))),
	} {
		w.expect(rel.Emit(1, 1, 0), ints(6), ints(6), ints(5))
	}
}

func TestOldAndNewFormsAgree(t *testing.T) {
	w := newWorld(t)
	w.store(2, ints(10, 20, 30, 40), gputest.Col(texts, "m", "n", "m", "m"))
	w.expect(table.Fetch(1, 2).Emit(0), ints(20, 30))
	w.expect(table.Over("fetch", fmt.Sprintf(`"offsetExpr":%s,"countExpr":%s`, Int(1), Int(2))).Emit(0), ints(20, 30))
	for _, grouping := range []string{
		`"groupings":[{"groupingExpressions":[%s]}]`, `"groupings":[{"expressionReferences":[0]}],"groupingExpressions":[%s]`,
	} {
		require.ElementsMatch(t, []any{"m", "n"}, w.run(table.Over("aggregate", fmt.Sprintf(grouping, Col(1))), 1)[0].Rows)
	}
}

func TestFetch(t *testing.T) {
	w := newWorld(t)
	rows := ir.Positions(12)
	w.store(4, numbered(rows))
	for offset := range 14 {
		rest := rows[min(offset, len(rows)):]
		w.expect(table.Fetch(offset, -1), numbered(rest))
		for count := range 14 {
			w.expect(table.Fetch(offset, count), numbered(rest[:min(count, len(rest))]))
		}
	}
	w.expect(table.Fetch(1, 9).Fetch(2, 3), ints(3, 4, 5))
	w.expect(table.Fetch(0, 3).Extension("UniqueRows").Fetch(1, 9), ints(1, 2))
	w.expect(table.Fetch(10, 9).Project(Int(7)).Emit(1), ints(7, 7))
}

func TestFetchStopsEarly(t *testing.T) {
	w := newWorld(t)
	w.store(1, numbered(ir.Positions(10)))
	var stats exec.Stats
	q := w.prepare(Plan(table.Filter(Call("gt", Col(0), Int(1))).Fetch(1, 2), "x"))
	require.NoError(t, drain(t.Context(), q, func(r *exec.Result, _ *column.Table) { stats = r.Stats() }))
	require.Equal(t, exec.Stats{RowsRead: 5, Rows: 2, Chunks: 2, Elapsed: stats.Elapsed}, stats)
	text, err := q.Analyze(t.Context())
	require.NoError(t, err)
	require.Regexp(t, `^device: .+
result: \[x:int64\]
fetch offset=1 count=2  \(device=\S+ rows=2 chunks=5 time=\S+ memory=\S+ compile=\S+( kernels=\S+)?\)
  filter gt\(c0#0, 1::int64\)  \(device=\S+ rows=3 chunks=5 time=\S+ memory=\S+ compile=\S+( kernels=\S+)?\)
    scan t \[c0:int64\]  \(device=\S+ rows=5 chunks=5 time=\S+ memory=\S+ compile=\S+( kernels=\S+)?\)
total: time=\S+ memory=[1-9]\S* compile=\S+
$`, text)
}

func TestFusedAndUnfusedAgreeWithGo(t *testing.T) {
	w := newWorld(t)
	var a, b, s, wantQuotient, wantText []any
	for i := range 200 {
		x, y := w.rng.IntN(100), w.rng.IntN(5)
		a, b, s = append(a, x), append(b, y), append(s, fmt.Sprint("row ", i))
		if i%7 == 0 {
			a[i] = nil
		} else if y != 0 && x/y > 10 {
			wantQuotient, wantText = append(wantQuotient, x/y+y), append(wantText, s[i])
		}
	}
	w.store(40, ints(a...), ints(b...), gputest.Col(texts, s...))
	root := table.Filter(Call("not_equal", Col(1), Int(0))).Project(Call("divide", Col(0), Col(1))).
		Filter(Call("gt", Col(3), Int(10))).Project(Call("add", Col(3), Col(1))).Emit(4, 2)
	for _, w.options.Unfused = range []bool{false, true} {
		w.expect(root, ints(wantQuotient...), gputest.Col(texts, wantText...))
	}
	require.NotContains(t, w.prepare(Plan(root, "q", "s")).Explain(), " | ")
	w.options.Unfused = false
	require.Regexp(t, `\nfilter .* \| project .*\n  scan .*\n$`, w.prepare(Plan(root, "q", "s")).Explain())
}

func TestReadCastsAreChecked(t *testing.T) {
	w := newWorld(t)
	w.store(1, ints(1, 300))
	w.expect(table.Declare("C0", Simple("i16")), gputest.Col(gputest.Type("int16"), 1, 300))
	require.ErrorIs(t, w.failure(table.Declare("c0", Simple("i8")), 1), types.ErrOverflow)
}

func TestVirtualTables(t *testing.T) {
	w := newWorld(t)
	values := func(rows string) Rel { return Rel(`{"read":{"virtualTable":{"values":[` + rows + `]}}}`) }
	w.expect(values(`{"fields":[{"i32":1},{"string":"a"}]},{"fields":[{"i64":2},{"null":{"string":{}}}]}`).Declare("i s", Simple("i64"), Simple("string")),
		ints(1, 2), gputest.Col(texts, "a", nil))
	w.expect(values(`{}`).Project(Call("add", Int(40), Int(2))), ints(42))
	w.expect(values(``).Declare("i", Simple("i64")), ints())
}

func TestEmptyTable(t *testing.T) {
	w := newWorld(t)
	w.store(1, ints())
	for _, name := range []string{"DistinctRows", "UniqueRows", "DropNulls", "DropNans", "DistinctIndices"} {
		w.expect(table.Extension(name), ints())
	}
	w.expect(table.Extension("UniqueCount"), ints(0))
	w.expect(table.Extension("DistinctCount"), ints(0))
	w.expect(table.Project(Call("dictionary_encode", Col(0))).Emit(1), gputest.Col(gputest.Type("dictionary<int64>")))
}

func TestAQueryKeepsItsVersion(t *testing.T) {
	w := newWorld(t)
	w.store(1, ints(1, 2))
	input, err := w.tables.Pin("t")
	require.NoError(t, err)
	q, err := w.engine().Prepare(t.Context(), exec.Request{Plan: Plan(Read("input"), "x"), Input: input})
	input.Release()
	require.NoError(t, err)
	defer q.Release()
	stored := w.prepare(Plan(table, "x"))
	require.NoError(t, w.tables.Drop(w.Context(), "t"))
	for _, q := range []*exec.Query{q, stored, stored} {
		rows := 0
		require.NoError(t, drain(t.Context(), q, func(_ *exec.Result, chunk *column.Table) { rows += chunk.NumRows() }))
		require.Equal(t, 2, rows)
	}
	_, err = w.engine().Prepare(t.Context(), exec.Request{Plan: Plan(table, "x")})
	require.ErrorIs(t, err, catalog.ErrNotFound)
}

// busy holds device memory in every kind of step while it yields a chunk.
var busy = table.Filter(Call("gt", Col(0), Int(0))).Project(Call("remove_unused_keys", Call("dictionary_encode", Col(0)))).
	Extension("DistinctRows", Keys(0)).Extension("UniqueRows", Keys(1), `"keep":"KEEP_NONE"`)

func TestARunEndsCleanlyAtAnyChunk(t *testing.T) {
	w := newWorld(t)
	w.store(1, ints(1, 2, 3, 4))
	q := w.prepare(Plan(busy, "x", "d"))
	for chunks := range 4 {
		for _, cancelled := range []bool{false, true} {
			ctx, cancel := context.WithCancel(t.Context())
			result, err := q.Run(ctx)
			require.NoError(t, err)
			for range chunks {
				chunk, err := result.Next()
				require.NoError(t, err)
				chunk.Release()
			}
			if cancel(); cancelled {
				_, err = result.Next()
				require.ErrorIs(t, err, context.Canceled)
			}
			require.NoError(t, result.Close())
			_, err = result.Next()
			require.Error(t, err)
			require.NotErrorIs(t, err, io.EOF)
		}
	}
}

func TestRunningOutOfMemoryLeaksNothing(t *testing.T) {
	w := newWorld(t)
	w.store(3, ints(1, 2, 2, 3))
	w.options.MaxColumnRows = 2
	w.failEachAllocation(Plan(busy.Extension("UniqueCount"), "n"))
}

// failEachAllocation runs a plan with its first allocation refused, then its second, and so on.
// A refusal is an error, unless an operator spills and still gives all the rows.
func (w *world) failEachAllocation(plan []byte) {
	t := w.T
	t.Helper()
	memory := new(cudatest.Memory)
	w.options.Memory = memory
	q := w.prepare(plan)
	count := func() (rows int, err error) {
		err = drain(t.Context(), q, func(_ *exec.Result, chunk *column.Table) { rows += chunk.NumRows() })
		require.Zero(t, memory.InUse())
		return rows, err
	}
	before := memory.Allocations()
	want, err := count()
	require.NoError(t, err)
	all := memory.Allocations() - before
	require.GreaterOrEqual(t, all, 10)
	for failAt := 1; failAt <= all; failAt++ {
		memory.FailAt = memory.Allocations() + failAt
		if got, err := count(); err != nil {
			require.ErrorIs(t, err, cuda.ErrOutOfMemory)
		} else {
			require.Equal(t, want, got)
		}
	}
}
