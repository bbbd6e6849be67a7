package exec_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/exec"
	"warpflight/exec/catalog"
	"warpflight/gpu/column"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
)

func sortField(e Expr, direction string) string {
	return fmt.Sprintf(`{"expr":%s,"direction":"SORT_DIRECTION_%s"}`, e, direction)
}

func sortedBy(input Rel, fields ...string) Rel {
	return input.Over("sort", `"sorts":[`+strings.Join(fields, ",")+`]`)
}

func TestSortOverChunks(t *testing.T) {
	const n = 200
	w := newWorld(t)
	g := gputest.Generator{Rand: w.rng, Distribution: gputest.FewKeys, Nulls: 0.1, Dense: true, MaxBytes: 30}
	columns := []gputest.Values{g.Column(gputest.Type("dictionary<string>"), n), g.Column(int64s, n), g.Column(texts, n), numbered(ir.Positions(n))}
	plan := sortedBy(table, sortField(Col(0), "DESC_NULLS_LAST"), sortField(Call("negate", Col(1)), "ASC_NULLS_FIRST"))
	order := gputest.SortedOrder([]gputest.OrderKey{{Values: columns[0], Descending: true}, {Values: columns[1], Descending: true, NullsFirst: true}}, n)
	for _, most := range []int{n, 60, 3} {
		w.store(most, columns...)
		for _, options := range []exec.Options{{}, {Unoptimized: true}, {MaxColumnRows: 40}, {MaxColumnRows: 2}, {MaxColumnBytes: 1500}} {
			w.options = options
			w.expect(plan, take(columns, order)...)
			for _, count := range []int{1, 9, 150} {
				w.expect(plan.Fetch(2, count), take(columns, order[2:2+count])...)
			}
		}
	}
	w.expect(sortedBy(table.Filter(Call("lt", Col(3), Int(0))), sortField(Col(2), "ASC_NULLS_LAST")), take(columns, nil)...)

	w.store(8, take(columns, ir.Positions(20))...)
	w.options = exec.Options{MaxColumnRows: 12}
	w.failEachAllocation(Plan(plan, Names(4)...))
	w.failEachAllocation(Plan(plan.Fetch(0, 2), Names(4)...))
}

func TestSortedStringsOutgrowAColumn(t *testing.T) {
	if os.Getenv("WARPFLIGHT_TEST_THOROUGH") != "1" {
		t.Skip("takes several GB")
	}
	const rows, copies, size = 2048, 9, 128 << 10
	w := newWorld(t)
	values := gputest.Values{Type: texts}
	for _, i := range w.rng.Perm(rows) {
		values.Rows = append(values.Rows, fmt.Sprintf("%04d", i)+strings.Repeat("x", size-4))
	}
	piece := gputest.Layout{}.Table(t, w.s, values, numbered(ir.Positions(rows)))
	require.NoError(t, w.s.Sync())
	var chunks []*column.Table
	for range copies {
		chunks = append(chunks, piece.Retain())
	}
	stored := catalog.NewTable(types.Schema{Fields: []types.Field{{Name: "c0", Type: texts}, {Name: "c1", Type: int64s}}}, chunks...)
	defer stored.Release()
	require.NoError(t, w.tables.Put(w.Context(), "t", catalog.Replace, stored))

	seen := 0
	q := w.prepare(Plan(sortedBy(table, sortField(Col(0), "ASC_NULLS_LAST")), Names(2)...))
	require.NoError(t, drain(t.Context(), q, func(result *exec.Result, chunk *column.Table) {
		s := result.Stream()
		for _, offset := range gputest.Offsets(t, s, chunk.Column(0))[:chunk.NumRows()] {
			head := gputest.Download(t, s, chunk.Column(0).Bytes()+cuda.Ptr(offset), 4)
			require.Equal(t, fmt.Sprintf("%04d", seen/copies), string(head))
			seen++
		}
	}))
	require.Equal(t, rows*copies, seen)
}

func TestWindowOverChunks(t *testing.T) {
	w := newWorld(t)
	over := func(name string, bounds string, args ...string) Expr {
		return Expr(fmt.Sprintf(`{"windowFunction":{"functionReference":@function(%s),"arguments":[%s],"partitions":[%s],"sorts":[%s]%s}}`,
			name, strings.Join(args, ","), Col(0), sortField(Col(1), "ASC_NULLS_LAST"), bounds))
	}
	x := `{"value":` + string(Col(1)) + `}`
	near := `,"boundsType":"BOUNDS_TYPE_RANGE","lowerBound":{"preceding":{"offset":"2"}},"upperBound":{"currentRow":{}}`
	plan := sortedBy(table.Project(over("rank", ""), over("lag", "", x), over("sum", near, x)), sortField(Col(2), "ASC_NULLS_LAST")).Emit(3, 4, 5)
	for _, most := range []int{7, 2} {
		w.store(most, gputest.Col(gputest.Type("dictionary<string>"), "a", "b", "a", nil, "a", "b", "a"), ints(5, 1, 3, 8, 3, nil, 6), numbered(ir.Positions(7)))
		w.expect(plan, ints(3, 1, 1, 1, 1, 2, 4), ints(3, nil, nil, nil, 3, 1, 5), ints(11, 1, 6, 8, 6, nil, 11))
	}
	w.expect(table.Filter(Call("lt", Col(2), Int(0))).Project(over("rank", "")).Emit(3), ints())
	w.failEachAllocation(Plan(plan, Names(3)...))
}
