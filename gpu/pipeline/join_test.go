package pipeline_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
)

var (
	joinKindNames = []string{"inner", "left", "right", "full", "single", "semi", "anti", "mark", "right semi", "right anti"}
	joinThorough  = os.Getenv("WARPFLIGHT_TEST_THOROUGH") != ""
)

// joinSide adds a value and a name to keys of n rows. Names that are strings take many more kernels.
func joinSide(rng *rand.Rand, n int, keys ...gputest.Values) []gputest.Values {
	values, names := make([]any, n), make([]any, n)
	for i := range n {
		if rng.IntN(10) > 0 {
			values[i] = rng.IntN(100)
		}
		if names[i] = i; joinThorough {
			names[i] = fmt.Sprint("row ", i)
		}
	}
	name := types.Of(types.Int64)
	if joinThorough {
		name = types.Of(types.String)
	}
	return append(slices.Clip(keys), gputest.Col(types.Of(types.Int64), values...), gputest.Col(name, names...))
}

// joinShape is a build side of int64 keys: row i has the id i mod distinct, and an id's key is id * stride.
type joinShape struct {
	name           string
	rows, distinct int
	stride         int64
	nulls          bool
}

// The shapes reach every kind of index and every length of run.
var joinShapes = []joinShape{
	{"empty", 0, 1, 1, false},
	{"one row", 1, 1, 1, false},
	{"full range", 90, 90, 1, false},
	{"dense", 200, 200, -3, true},
	{"bits and slots", 150, 150, 2000, false},
	{"slots", 150, 150, 1 << 40, true},
	{"short runs", 200, 50, 2, true},
	{"short runs in slots", 200, 90, -1 << 45, false},
	{"long runs", 400, 3, 1, true},
}

func (sh joinShape) sides(rng *rand.Rand, leftRows int) (left, right []gputest.Values) {
	side := func(n int, nulls bool, id func(int) int) []gputest.Values {
		keys := make([]any, n)
		for i, at := range rng.Perm(n) {
			if !nulls || i%9 != 4 {
				keys[at] = int64(id(i)) * sh.stride
			}
		}
		return joinSide(rng, n, gputest.Values{Type: types.Of(types.Int64), Rows: keys})
	}
	return side(leftRows, true, func(int) int { return rng.IntN(sh.distinct+4) - 2 }),
		side(sh.rows, sh.nulls, func(i int) int { return i % sh.distinct })
}

// eachKind runs a test for the kinds side by side; none means all.
func eachKind(t *testing.T, test func(t *testing.T, s *cuda.Stream, rng *rand.Rand, kind pipeline.JoinKind), kinds ...pipeline.JoinKind) {
	t.Helper()
	for i, name := range joinKindNames {
		if kind := pipeline.JoinKind(i); len(kinds) == 0 || slices.Contains(kinds, kind) {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, cudatest.Stream(t), gputest.Rand(t), kind)
			})
		}
	}
}

// orAll returns the kinds, or in a thorough run what stands for all.
func orAll(kinds ...pipeline.JoinKind) []pipeline.JoinKind {
	if joinThorough {
		return nil
	}
	return kinds
}

func TestJoinKinds(t *testing.T) {
	eachKind(t, func(t *testing.T, s *cuda.Stream, rng *rand.Rand, kind pipeline.JoinKind) {
		for _, sh := range joinShapes {
			for variant := range 4 {
				c := joinCase{
					kind: kind, residual: variant&1 != 0, nullsMatch: variant&2 != 0,
					slicePairs: gputest.Pick(rng, 0, 333), chunkRows: gputest.Pick(rng, 0, 0, 37),
				}
				c.left, c.right = sh.sides(rng, gputest.Pick(rng, 1, 70, 150))
				t.Logf("%s, variant %d", sh.name, variant)
				c.check(t, s)
			}
		}
	})
}

// Sorted rows are their own runs, and keys that count up are their own heads.
func TestJoinOnSortedKeys(t *testing.T) {
	eachKind(t, func(t *testing.T, s *cuda.Stream, rng *rand.Rand, kind pipeline.JoinKind) {
		for _, sh := range joinShapes {
			for variant := range 4 {
				c := joinCase{kind: kind, residual: variant&1 != 0}
				c.left, c.right = sh.sides(rng, 150)
				keys := c.right[0].Rows
				for i := range keys {
					keys[i] = int64(i*sh.distinct/sh.rows) * sh.stride
				}
				if last := len(keys) - 1; variant&2 != 0 && last > 0 { // Nearly sorted.
					keys[0], keys[last] = keys[last], keys[0]
				}
				t.Logf("%s, variant %d", sh.name, variant)
				c.check(t, s)
			}
		}
	})
}

func TestJoinWithoutKeys(t *testing.T) {
	eachKind(t, func(t *testing.T, s *cuda.Stream, rng *rand.Rand, kind pipeline.JoinKind) {
		for _, rows := range []int{0, 1, 5, 100} {
			for _, residual := range []bool{false, true} {
				joinCase{kind: kind, left: joinSide(rng, 40), right: joinSide(rng, rows), residual: residual, slicePairs: 1000}.check(t, s)
			}
		}
	}, orAll(pipeline.InnerJoin, pipeline.LeftSingleJoin)...)
}

// A long run in which one row alone passes, beyond those that a lane tries.
func TestJoinFindsALatePartner(t *testing.T) {
	eachKind(t, func(t *testing.T, s *cuda.Stream, rng *rand.Rand, kind pipeline.JoinKind) {
		c := joinCase{kind: kind, residual: true, slicePairs: 700}
		c.left, c.right = joinShape{rows: 300, distinct: 1, stride: 1}.sides(rng, 50)
		clear(c.right[1].Rows)
		c.right[1].Rows[250] = int64(60)
		c.check(t, s)
	}, pipeline.LeftSingleJoin, pipeline.LeftJoin, pipeline.LeftSemiJoin, pipeline.LeftAntiJoin, pipeline.LeftMarkJoin)
}

func TestNullAwareJoins(t *testing.T) {
	eachKind(t, func(t *testing.T, s *cuda.Stream, rng *rand.Rand, kind pipeline.JoinKind) {
		for _, sh := range joinShapes {
			c := joinCase{kind: kind, nullAware: true}
			c.left, c.right = sh.sides(rng, 80)
			c.check(t, s)
			if !joinThorough {
				continue
			}
			// Correlated: a key and a residual choose the rows of the IN.
			left, right := joinShape{rows: sh.rows, distinct: 20, stride: 1, nulls: true}.sides(rng, 80)
			c.left, c.right = append(left[:1], c.left...), append(right[:1], c.right...)
			c.residual, c.nullsMatch = true, rng.IntN(2) == 0
			c.check(t, s)
		}
	}, pipeline.LeftAntiJoin, pipeline.LeftMarkJoin)
}

func TestJoinKeyTypes(t *testing.T) {
	keys := [][]types.DataType{gputest.Types("string", "struct<a:int8,b:int8>")}
	if joinThorough {
		for _, typ := range gputest.AllTypes() {
			keys = append(keys, []types.DataType{typ})
		}
		keys = append(keys, gputest.Types("float32", "int8", "bool"), gputest.Types("int32", "dictionary<string>"),
			slices.Repeat(gputest.Types("int16"), 9))
	}
	for _, key := range keys {
		t.Run(fmt.Sprint(key), func(t *testing.T) {
			t.Parallel()
			s, rng := cudatest.Stream(t), gputest.Rand(t)
			kinds := []pipeline.JoinKind{pipeline.LeftJoin}
			if joinThorough && len(key) > 1 {
				kinds = append(kinds, pipeline.RightSemiJoin)
			}
			for _, kind := range kinds {
				for _, distribution := range []gputest.Distribution{gputest.FewKeys, gputest.Pairs, gputest.AllDistinct, gputest.AllEqual} {
					all := gputest.Generator{Rand: rng, Distribution: distribution, Nulls: 0.1}.Table(key, 200)
					left, right := takeAll(all, rng.Perm(200)[:60]), takeAll(all, rng.Perm(200)[:120])
					joinCase{kind: kind, left: joinSide(rng, 60, left...), right: joinSide(rng, 120, right...), nullsMatch: rng.IntN(2) == 0}.check(t, s)
				}
			}
		})
	}
}

// Ranges that just fit a word, and that just do not.
func TestJoinOnExtremeKeys(t *testing.T) {
	s, rng, int64s := cudatest.Stream(t), gputest.Rand(t), types.Of(types.Int64)
	left := joinSide(rng, 7, gputest.Col(int64s, math.MinInt64, math.MinInt64+1, -1, nil, math.MaxInt64-2, math.MaxInt64-1, math.MaxInt64))
	for below := range 4 {
		for _, nullsMatch := range []bool{false, true} {
			right := joinSide(rng, 3, gputest.Col(int64s, math.MaxInt64-below, nil, math.MinInt64))
			joinCase{kind: pipeline.LeftJoin, left: left, right: right, nullsMatch: nullsMatch}.check(t, s)
		}
	}
}

// The left key is a string that exists only in a lane, and the right one a dictionary.
func TestJoinOnComputedKey(t *testing.T) {
	s, rng := cudatest.Stream(t), gputest.Rand(t)
	numbers := []any{int64(7), nil, int64(math.MinInt64), int64(1234567890123456), int64(12345678), int64(5)}
	left := joinSide(rng, len(numbers), gputest.Values{Type: types.Of(types.Int64), Rows: numbers})
	right := joinSide(rng, 5, gputest.Col(gputest.Type("dictionary<string>"), "12345678", "-9223372036854775808", "7", "1234567890123456", "6"))
	c := joinCase{kind: pipeline.LeftSemiJoin, left: left, right: right}
	j := c.describe(t)
	var err error
	j.LeftKeys[0], err = expr.NewCast(j.LeftKeys[0], types.Of(types.String), expr.CastError)
	require.NoError(t, err)
	var got []any
	require.NoError(t, c.execute(t, s, j, withBitmaps(t, s, left), withBitmaps(t, s, right), func(chunk *column.Table) {
		got = append(got, gputest.Read(t, s, chunk.Column(0)).Rows...)
	}))
	require.Equal(t, []any{numbers[0], numbers[2], numbers[3], numbers[4]}, got)
}

// Keys that are built strings, with many rows of each.
func TestJoinOnBuiltKeys(t *testing.T) {
	if !joinThorough {
		t.Skip("compiles many kernels; set WARPFLIGHT_TEST_THOROUGH=1")
	}
	eachKind(t, func(t *testing.T, s *cuda.Stream, rng *rand.Rand, kind pipeline.JoinKind) {
		c := joinCase{kind: kind, through: func(key expr.Expr) expr.Expr {
			text, err := expr.NewCast(key, types.Of(types.String), expr.CastError)
			require.NoError(t, err)
			twice, err := expr.NewCall("repeat", []expr.Expr{text, expr.Int64(2)})
			require.NoError(t, err)
			return twice
		}}
		c.left, c.right = joinShape{rows: 900, distinct: 9, stride: 1, nulls: true}.sides(rng, 8)
		c.check(t, s)
	})
}

// Enough rows for many tiles and groups of counts, with runs of very different lengths.
func TestLargeJoin(t *testing.T) {
	s, rng := cudatest.Stream(t), gputest.Rand(t)
	c := joinCase{kind: pipeline.LeftJoin, slicePairs: 10007}
	c.left, c.right = joinShape{rows: 3000, distinct: 1000, stride: 1}.sides(rng, 4500)
	for i := range 1500 {
		c.right[0].Rows[2*i] = int64(7)
	}
	c.check(t, s)
}

// Few of millions of rows match, so that the gather lists them first.
// A flow this large is compacted between its probe and its aggregate.
func TestAggregateOfALargeJoin(t *testing.T) {
	const rows = 1<<20 + 77
	s := cudatest.Stream(t)
	if s.Device().Info().Kind == cuda.Simulated {
		t.Skip("too many rows to simulate")
	}
	number := types.Field{Type: types.Of(types.Int32)}
	at := func(i int) []expr.Expr { return []expr.Expr{expr.NewColumn(i, number)} }
	sum, err := expr.NewAggregate("sum", at(2))
	require.NoError(t, err)
	for _, step := range []int{1, 3, 100_000} {
		var keys, values []any
		want := 0
		for key := rows - 1; key >= 0; key -= step {
			keys, values, want = append(keys, key), append(values, key%1000), want+key%1000
		}
		right := gputest.Layout{}.Table(t, s, gputest.Col(number.Type, keys...), gputest.Col(number.Type, values...))
		table, err := pipeline.Join{LeftKeys: at(0), RightKeys: at(0)}.Build(t.Context(), s, right, len(keys))
		require.NoError(t, err)
		t.Cleanup(table.Release)
		total, err := pipeline.NewAggregator(s, nil, []*expr.Aggregate{sum})
		require.NoError(t, err)
		t.Cleanup(total.Release)
		left := pipeline.Left{Flows: func(out func(pipeline.Flow) error) error { return out(pipeline.FromNumbered(nil, rows)) }}
		require.NoError(t, table.Run(t.Context(), s, left, func(f pipeline.Flow) error { return total.Add(t.Context(), f) }))
		flows, err := total.Result(t.Context())
		require.NoError(t, err)
		require.NoError(t, flows[0].Chunks(t.Context(), s, 0, func(chunk *column.Table, _ int) error {
			gputest.RequireSame(t, gputest.Col(types.Of(types.Int64), want), gputest.Read(t, s, chunk.Column(0)))
			return nil
		}))
	}
}

func TestSparseJoinOfManyRows(t *testing.T) {
	const rows = 1 << 22
	s := cudatest.Stream(t)
	if s.Device().Info().Kind == cuda.Simulated {
		t.Skip("too many rows to simulate")
	}
	number := types.Field{Type: types.Of(types.Int32)}
	keys := []expr.Expr{expr.NewColumn(0, number)}
	right := gputest.Layout{}.Table(t, s, gputest.Col(number.Type, rows-1, 2, 1))
	table, err := pipeline.Join{LeftKeys: keys, RightKeys: keys}.Build(t.Context(), s, right, 3)
	require.NoError(t, err)
	defer table.Release()
	left := pipeline.Left{Flows: func(out func(pipeline.Flow) error) error { return out(pipeline.FromNumbered(nil, rows)) }}
	var got gputest.Values
	require.NoError(t, table.Run(t.Context(), s, left, func(f pipeline.Flow) error {
		return f.Project(expr.NewColumn(1, number)).Chunks(t.Context(), s, 0, func(chunk *column.Table, _ int) error {
			got = gputest.Read(t, s, chunk.Column(0))
			return nil
		})
	}))
	gputest.RequireSame(t, gputest.Col(number.Type, 1, 2, rows-1), got)
}

func TestJoinAllocationFailure(t *testing.T) {
	eachKind(t, func(t *testing.T, s *cuda.Stream, rng *rand.Rand, kind pipeline.JoinKind) {
		c := joinCase{kind: kind, nullAware: kind == pipeline.LeftMarkJoin, residual: kind == pipeline.FullJoin}
		c.left, c.right = joinShape{rows: 200, distinct: 2, stride: 1 << 40, nulls: true}.sides(rng, 20)
		j, left, right := c.describe(t), withBitmaps(t, s, c.left), withBitmaps(t, s, c.right)
		cudatest.FailEachAllocation(t, s, func(s *cuda.Stream) error { return c.execute(t, s, j, left, right, func(*column.Table) {}) })
	}, pipeline.FullJoin, pipeline.LeftMarkJoin, pipeline.RightAntiJoin)
}

// A cross join of 2^40 pairs starts at once and stops when it is told to, or is refused if it must be whole.
func TestHugeJoinStreams(t *testing.T) {
	const rows = 1 << 20
	s := cudatest.Stream(t)
	left := pipeline.Left{Flows: func(out func(pipeline.Flow) error) error { return out(pipeline.From(nil, rows)) }}
	for slicePairs, want := range map[int]error{0: types.ErrOverflow, 5000: context.Canceled} {
		ctx, cancel := context.WithCancel(t.Context())
		table, err := pipeline.Join{SlicePairs: slicePairs}.Build(ctx, s, nil, rows)
		require.NoError(t, err)
		require.ErrorIs(t, table.Run(ctx, s, left, func(f pipeline.Flow) error {
			require.Equal(t, slicePairs, f.MaxRows())
			cancel()
			return nil
		}), want)
		table.Release()
		cancel()
	}
}

func TestBadJoins(t *testing.T) {
	s := cudatest.Stream(t)
	one, text := []expr.Expr{expr.Int64(1)}, []expr.Expr{expr.Null(types.Of(types.String))}
	absent := []expr.Expr{expr.NewColumn(3, types.Field{Type: types.Of(types.Int64)})}
	for _, c := range []struct {
		join pipeline.Join
		want error
	}{
		{pipeline.Join{LeftKeys: one}, types.ErrSizeMismatch},
		{pipeline.Join{LeftKeys: one, RightKeys: text}, types.ErrTypeMismatch},
		{pipeline.Join{LeftKeys: one, RightKeys: absent}, types.ErrOutOfRange},
		{pipeline.Join{Kind: 99}, types.ErrInvalidArgument},
		{pipeline.Join{Kind: pipeline.LeftMarkJoin, NullAware: true}, types.ErrInvalidArgument},
	} {
		_, err := c.join.Build(t.Context(), s, nil, 1)
		require.ErrorIs(t, err, c.want)
	}
}
