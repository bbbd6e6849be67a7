package exec_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
)

func dictionary(index types.ID, keys []any, rows ...any) gputest.Values {
	return gputest.Values{Type: types.DictionaryOf(index, texts), Rows: rows, Keys: keys}
}

func TestDictionaryFunctionsGiveOneSetOfKeys(t *testing.T) {
	rows := []any{"yew", "elm", nil, "oak", "elm", "ash", "yew"}
	for _, chunkRows := range []int{len(rows), 2, 1} {
		w := newWorld(t)
		w.store(chunkRows, gputest.Col(texts, rows...), dictionary(types.Int8, nil, rows...), numbered(ir.Positions(len(rows))))
		of := func(input Rel, e Expr) Rel { return input.Project(e).Emit(3) }
		all, listed := []any{"ash", "elm", "oak", "yew"}, List("string", `"oak"`, `"fir"`, `"elm"`, `"oak"`)

		w.expect(of(table, Call("dictionary_encode", Col(0))), dictionary(types.Int32, all, rows...))
		w.expect(of(table, Call("dictionary_encode", Col(0)).Enum("INT16")), dictionary(types.Int16, all, rows...))
		w.expect(of(table, Call("dictionary_decode", Col(1))), gputest.Col(texts, rows...))
		w.expect(of(table, Call("set_keys", Col(1), listed)),
			dictionary(types.Int8, []any{"elm", "fir", "oak"}, nil, "elm", nil, "oak", "elm", nil, nil))
		w.expect(of(table, Call("add_keys", Col(1), listed)), dictionary(types.Int8, []any{"ash", "elm", "fir", "oak", "yew"}, rows...))
		w.expect(of(table, Call("remove_keys", Col(1), listed)),
			dictionary(types.Int8, []any{"ash", "yew"}, "yew", nil, nil, nil, nil, "ash", "yew"))

		// A filter keeps all the keys, even those of a chunk that it empties.
		few := table.Filter(Call("lt", Col(2), Int(2)))
		w.expect(of(few, Call("add_keys", Col(1), List[string]("string"))), dictionary(types.Int8, all, "yew", "elm"))
		w.expect(of(few, Call("remove_unused_keys", Col(1))), dictionary(types.Int8, []any{"elm", "yew"}, "yew", "elm"))

		both := few.Project(Call("dictionary_encode", Literal("string", `"box"`))).Extension("MatchDictionaries", Keys(3, 1)).Emit(1, 3)
		all = slices.Insert(all, 1, any("box"))
		got := w.run(both, 2)
		require.Equal(t, [][]any{all, all, {"yew", "elm"}, {"box", "box"}}, [][]any{got[0].Keys, got[1].Keys, got[0].Rows, got[1].Rows})
	}
}

// Each chunk's keys fit its int8 indices, but the table's do not.
func TestIndexOverflow(t *testing.T) {
	w := newWorld(t)
	var rows []any
	for i := range 129 {
		rows = append(rows, fmt.Sprintf("%03d", i))
	}
	w.store(60, dictionary(types.Int8, nil, rows...))
	w.expect(table.Project(Call("remove_unused_keys", Col(0))).Emit(1), dictionary(types.Int16, rows, rows...))
	w.expect(table.Extension("DistinctRows", `"stable":true`), dictionary(types.Int8, nil, rows...))
	encoded := Call("dictionary_encode", Call("dictionary_decode", Col(0))).Enum("INT8")
	require.ErrorIs(t, w.failure(table.Project(encoded), 2), types.ErrOverflow)
	w.expect(table.Fetch(0, 128).Project(encoded).Emit(1), dictionary(types.Int8, rows[:128], rows[:128]...))

	// Keys that the chunks have in common count once.
	rows = slices.Concat(rows[:100], rows[:100])
	w.store(60, dictionary(types.Int8, nil, rows...))
	w.expect(table.Project(Call("remove_unused_keys", Col(0))).Emit(1), dictionary(types.Int8, rows[:100], rows...))
}

func TestUnsignedIndices(t *testing.T) {
	w := newWorld(t)
	rows := []any{"b", "a", nil, "b"}
	w.store(2, dictionary(types.Uint32, nil, rows...))
	w.expect(table.Extension("DistinctRows", `"stable":true,"keep":"KEEP_LAST"`), dictionary(types.Uint32, nil, rows[1:]...))
	w.expect(table.Project(Call("remove_unused_keys", Col(0))).Emit(1), dictionary(types.Uint32, []any{"a", "b"}, rows...))
}

func TestListElements(t *testing.T) {
	w := newWorld(t)
	lists := gputest.Col(gputest.Type("list<int64>"), []any{9, 8, 7}, []any{}, nil, []any{6}, []any{5, nil})
	w.store(2, lists, ints(-3, 0, 0, nil, 0))
	at := func(index Expr) Expr { return Call("extract_list_element", Col(0), index) }
	w.expect(table.Project(at(Int(1)), at(Int(-1)), at(Int(1<<32)), at(Col(1))).Emit(2, 3, 4, 5),
		ints(8, nil, nil, nil, nil), ints(7, nil, nil, 6, nil), ints(nil, nil, nil, nil, nil), ints(9, nil, nil, nil, 5))
	w.expect(table.Filter(Call("gt", at(Int(0)), Int(5))).Emit(1), ints(-3, nil))

	// The index is computed ahead of the condition that keeps it from failing.
	divided, zero := at(Call("divide", Int(3), Col(1))), Call("equal", Col(1), Int(0))
	w.expect(table.Project(If(zero, Int(0), divided)).Emit(2), ints(7, 0, 0, nil, 0))
	w.expect(table.Filter(Call("and", Call("not", zero), Call("gt", divided, Int(0)))).Emit(1), ints(-3))
	require.Error(t, w.failure(table.Project(divided), 3))
}

func TestStructFields(t *testing.T) {
	w := newWorld(t)
	inner := gputest.Type("struct<x:string>")
	w.store(3, gputest.Col(gputest.Type("struct<a:int64,p:struct<x:string>>"),
		[]any{1, []any{"u"}}, nil, []any{nil, nil}, []any{4, []any{nil}}, nil))
	w.expect(table.Project(Col(0, 0), Col(0, 1, 0)).Emit(1, 2), ints(1, nil, nil, 4, nil), gputest.Col(texts, "u", nil, nil, nil, nil))
	w.expect(table.Project(Col(0, 1)).Emit(1), gputest.Col(inner, []any{"u"}, nil, nil, []any{nil}, nil))
}

func TestEveryTypePassesThrough(t *testing.T) {
	w := newWorld(t)
	columns := gputest.Generator{Rand: w.rng, Distribution: gputest.AllDistinct, Nulls: 0.2}.Table(gputest.AllTypes(), 9)
	w.store(4, columns...)
	want := take(columns, ir.Positions(9)[2:7])
	for i := range want {
		want[i].Keys = nil
	}
	w.expect(table.Fetch(2, 5), want...)
}
