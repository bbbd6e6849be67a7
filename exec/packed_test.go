package exec_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/exec"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
)

var packed = Read("packed")

// appendPacked adds the columns to the table "packed", in chunks like those of store, which fills "t".
func (w *world) appendPacked(most int, columns ...gputest.Values) {
	w.Helper()
	w.tables.PackRows = 1
	w.store(most, columns...)
	gputest.RequireSame(w.T, ints(len(columns[0].Rows)), w.run(create("packed", "APPEND", table), len(columns))[0])
}

// storedTypes lists, chunk by chunk, how a column of "packed" is stored.
func (w *world) storedTypes(column int) (names []string) {
	w.Helper()
	stored, err := w.tables.Pin("packed")
	require.NoError(w, err)
	defer stored.Release()
	for _, chunk := range stored.Chunks() {
		names = append(names, chunk.Form(column).Code.String())
	}
	return names
}

func text(s string) Expr { return Literal("string", strconv.Quote(s)) }

func TestNumbersTakeTheBytesOfTheirRange(t *testing.T) {
	w := newWorld(t)
	w.options.ChunkRows = 1 // So that appends stay apart.
	var all []any
	for _, rows := range [][]any{
		{math.MinInt64, nil, math.MinInt64 + 255}, {math.MaxInt64, nil, math.MaxInt64 - 256}, {1, nil, 1}, {-1, nil, math.MaxUint32 - 1},
		{-1, nil, math.MaxUint32}, {nil, nil}, {math.MinInt64, nil, math.MaxInt64}, {7, nil},
	} {
		w.appendPacked(len(rows), ints(rows...))
		all = append(all, rows...)
	}
	require.Equal(t, []string{"uint8", "uint16", "uint16", "uint32", "int64", "int64", "int64", "uint8"}, w.storedTypes(0))
	w.expect(packed, ints(all...))
	stored, err := w.tables.Pin("packed")
	require.NoError(t, err)
	defer stored.Release()
	s, err := stored.Statistics(t.Context(), w.s.Device(), 0)
	require.NoError(t, err)
	require.Equal(t, []int64{math.MinInt64, math.MaxInt64, 9}, []int64{s.Min, s.Max, s.Nulls})

	w.expect(packed.Fetch(1, 1), ints(nil))
	w.expect(packed.Fetch(2, 9), ints(all[2:11]...))

	// Joining the chunks packs them anew.
	require.NoError(t, w.tables.Coalesce(t.Context(), w.s, "packed", 0))
	require.Equal(t, []string{"int64"}, w.storedTypes(0))
	w.expect(packed, ints(all...))
}

func TestBoundsSpareNoCheckThatCanFail(t *testing.T) {
	w := newWorld(t)
	w.options.ChunkRows = 1
	const root = 3037000499 // Of the greatest int64.
	square := packed.Project(Call("multiply", Col(0), Col(0))).Emit(1)
	w.appendPacked(3, ints(-root, nil, 1-root))
	w.expect(square, ints(root*root, nil, (root-1)*(root-1)))
	w.appendPacked(3, ints(root, nil, root+1))
	require.ErrorIs(t, w.failure(square, 1), types.ErrOverflow)
}

func TestCodedStringsAfterAppendsThatAddKeys(t *testing.T) {
	w := newWorld(t)
	w.options.ChunkRows = 1
	long := strings.Repeat("ab", 20)
	// The test holds for null, and is evaluated for each key.
	plan := groupedBy(packed.Filter(Call("is_distinct_from", Col(0), text("b"))), Col(0), Call("count"))
	counts := map[any]int{}
	var all []any
	for _, rows := range [][]any{{"", long, "b", nil, long, "", "b", long}, {long, nil}, {"new", nil, "b", "new"}} {
		w.appendPacked(len(rows), gputest.Col(texts, rows...))
		all = append(all, rows...)
		for _, row := range rows {
			counts[row]++
		}
		var want []string
		for key, count := range counts {
			if key != "b" {
				want = append(want, fmt.Sprint([]any{key, count}))
			}
		}
		slices.Sort(want)
		require.Equal(t, want, sortedRows(w.run(plan, 2)))
		w.expect(packed, gputest.Col(texts, all...))
	}
	require.Equal(t, []string{"uint8", "uint8", "uint8"}, w.storedTypes(0))
	w.failEachAllocation(Plan(plan, Names(2)...))
}

func TestEveryTypeSurvivesPacking(t *testing.T) {
	w := newWorld(t)
	for _, typ := range append(gputest.FixedWidthTypes(), texts) {
		for _, dense := range []bool{true, false} {
			values := gputest.Generator{Rand: w.rng, Distribution: gputest.Runs, Nulls: 0.2, Dense: dense}.Column(typ, 600)
			w.appendPacked(600, values)
			w.expect(packed, values)
			require.NoError(t, w.tables.Drop(w.Context(), "packed"))
		}
	}
}

func TestAnswersDoNotDependOnPacking(t *testing.T) {
	const n = 3000
	w := newWorld(t)
	money := types.Decimal(types.Decimal128, 15, 2)
	random := func(typ types.DataType, value func() any) gputest.Values {
		rows := make([]any, n)
		for i := range rows {
			if w.rng.IntN(10) > 0 {
				rows[i] = value()
			}
		}
		return gputest.Col(typ, rows...)
	}
	price, rate, mode, key, name := Col(0), Col(1), Col(2), Col(3), Col(4)
	charge := Call("multiply", Call("multiply", price, Call("subtract", Int(1), rate)), Call("add", Int(1), rate))
	plans := func(r Rel) map[Rel]int {
		keys := groupedBy(r, key, Call("max", mode))
		return map[Rel]int{
			groupedBy(r, mode, Call("sum", charge), Call("min", name)):                                                                                            3,
			groupedBy(r.Filter(Call("like", name, text("%7%"))), name, Call("median", key)):                                                                       2,
			r.Project(charge, Call("equal", Call("upper", mode), text("AIR")), Call("lt", mode, name)):                                                            8,
			r.Project(Call("add", If(Call("is_null", mode), Int(1), key), key), Call("char_length", name)):                                                        7,
			groupedBy(r.Join("LEFT", keys, Call("equal", key, Col(5))), mode, Call("count", Col(6))):                                                              2,
			groupedBy(r.Join("OUTER", keys, Call("equal", mode, Col(6))), mode, Call("count")):                                                                    2,
			r.Join("LEFT_SEMI", r.Fetch(0, 50), Call("and", Call("equal", key, Col(8)), Call("or", Call("equal", mode, text("air")), Call("lt", price, Col(5))))): 5,
		}
	}
	for _, largest := range []int{1e7, 1e15} {
		columns := []gputest.Values{
			random(money, func() any { return w.rng.IntN(largest) - largest/2 }),
			random(money, func() any { return w.rng.IntN(11) }),
			random(texts, func() any { return gputest.Pick(w.rng, "air", "AIR", "", "a very long way by sea and rail") }),
			random(int64s, func() any { return w.rng.IntN(300) - 150 }),
			random(texts, func() any { return fmt.Sprint("name ", w.rng.IntN(400)) }),
		}
		for _, most := range []int{n, n / 4} {
			w.options = exec.Options{ChunkRows: 1}
			w.appendPacked(most, columns...)
			for plan, names := range plans(table) {
				same := Rel(strings.ReplaceAll(string(plan), `["t"]`, `["packed"]`))
				require.NotEqual(t, plan, same)
				require.Equal(t, sortedRows(w.run(plan, names)), sortedRows(w.run(same, names)), "%s", plan)
			}
			require.NoError(t, w.tables.Drop(w.Context(), "packed"))
		}
	}
}

func TestBuildSidesKeepTheBoundsOfAllTheirChunks(t *testing.T) {
	w := newWorld(t)
	w.options.Unoptimized = true
	products := joinOn("INNER", packed.Fetch(0, 1), packed, 0, 2).Project(Call("multiply", Int(4), Col(3))).Emit(4)
	w.appendPacked(2, ints(7, 7), ints(1, 2))
	w.expect(products, ints(4, 8))
	w.appendPacked(2, ints(7, 7), ints(1<<62, 1<<62+1))
	require.ErrorIs(t, w.failure(products, 1), types.ErrOverflow)
}
