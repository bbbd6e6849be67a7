package exec_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
)

// Package decorrelate tests subqueries over integers. These take the other paths.
func TestSubqueriesOverOtherTypes(t *testing.T) {
	w := newWorld(t)
	lists := gputest.Type("list<int64>")
	w.store(2, ints(3, 1, 2), gputest.Col(types.DictionaryOf(types.Int8, texts), "b", "a", "b"), gputest.Col(lists, []any{1}, []any{2}, nil))
	inOrder := table.Over("sort", Sorts(Col(0)))

	// An outer dictionary, and a measure that follows the order of its input.
	others := inOrder.Filter(Call("or", Call("not_equal", Col(1), Outer(1, 1)), Call("gte", Col(0), Outer(1, 0))))
	joined := others.Group(nil, nil, Call("string_agg", Col(1))).Scalar()
	w.expect(inOrder.Project(joined).Emit(3), gputest.Col(texts, "a,b,b", "a,b,b", "a,b"))

	// An element of an outer list, and of an inner one beneath a limit.
	element := Expr(`{"selection":{"directReference":{"structField":{"field":2,"child":{"listElement":{}}}},"outerReference":{"stepsOut":1}}}`)
	greater := inOrder.Filter(Call("gt", Col(0), element)).Project(Call("extract_list_element", Col(2), Int(0))).Fetch(0, 1)
	w.expect(inOrder.Project(greater.Emit(3).Scalar()).Emit(3), ints(1, nil, nil))

	require.ErrorContains(t, w.failure(table.Project(table.Emit(0).Scalar()).Emit(3), 1), "more than one row")
}

func TestInsertTakesTheTablesTypes(t *testing.T) {
	w := newWorld(t)
	w.store(2, ints(1), gputest.Col(types.DictionaryOf(types.Int8, texts), "a"))
	row := table.Project(Literal("i32", 2), Literal("string", `"b"`)).Emit(2, 3)
	w.expect(row.Over("write", `"namedTable":{"names":["t"]},"op":"WRITE_OP_INSERT"`), ints(1))
	w.expect(table.Project(Call("dictionary_decode", Col(1))).Emit(0, 2), ints(1, 2), gputest.Col(texts, "a", "b"))
}
