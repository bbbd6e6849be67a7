package pipeline_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
)

// joinCase is a join of two tables, each of which is its keys, an int64 value and a name.
type joinCase struct {
	kind        pipeline.JoinKind
	left, right []gputest.Values
	nullsMatch  bool
	nullAware   bool
	residual    bool // The left value is less than the right.
	slicePairs  int
	// through, if set, wraps each key in calls that keep equal values equal and others apart.
	through   func(expr.Expr) expr.Expr
	chunkRows int // Of the left side; 0 is all.
}

func (c joinCase) keys() int { return len(c.left) - 2 }

func (c joinCase) matchesNulls(key int) bool {
	return c.nullsMatch && (!c.nullAware || key < c.keys()-1)
}

// joinKeyTexts returns for each key and row a text that equal values share, or nil for null.
func joinKeyTexts(keys []gputest.Values) [][]any {
	texts := make([][]any, len(keys))
	for k, key := range keys {
		texts[k] = make([]any, len(key.Rows))
		for i, v := range key.Rows {
			if v != nil {
				texts[k][i] = gputest.Equality{}.Key(expr.ValueType(key.Type), v)
			}
		}
	}
	return texts
}

// partners tries every pair. doubtful says where a null keeps an IN from being sure.
func (c joinCase) partners() (partners [][]int, doubtful []bool) {
	n := c.keys()
	left, right := joinKeyTexts(c.left[:n]), joinKeyTexts(c.right[:n])
	partners, doubtful = make([][]int, len(c.left[0].Rows)), make([]bool, len(c.left[0].Rows))
	for l := range partners {
		for r := range c.right[0].Rows {
			x, hasX := c.left[n].Rows[l].(int64)
			y, hasY := c.right[n].Rows[r].(int64)
			possible, sure := !c.residual || hasX && hasY && x < y, true
			for k := range n {
				if a, b := left[k][l], right[k][r]; c.nullAware && k == n-1 && (a == nil || b == nil) {
					sure = false
				} else if a != b || a == nil && !c.matchesNulls(k) {
					possible = false
				}
			}
			if possible && sure {
				partners[l] = append(partners[l], r)
			}
			doubtful[l] = doubtful[l] || possible && !sure
		}
	}
	return partners, doubtful
}

// oracle returns the result in its order, or nil if the join must fail.
func (c joinCase) oracle() []gputest.Values {
	partners, doubtful := c.partners()
	is := func(kinds ...pipeline.JoinKind) bool { return slices.Contains(kinds, c.kind) }
	var lefts, rights []int
	add := func(l, r int) { lefts, rights = append(lefts, l), append(rights, r) }
	marks, matched := []any{}, make([]bool, len(c.right[0].Rows))
	for l, found := range partners {
		for _, r := range found {
			if matched[r] = true; is(pipeline.InnerJoin, pipeline.LeftJoin, pipeline.RightJoin, pipeline.FullJoin, pipeline.LeftSingleJoin) {
				add(l, r)
			}
		}
		if marks = append(marks, len(found) > 0); len(found) == 0 && doubtful[l] {
			marks[l] = nil
		}
		switch {
		case is(pipeline.LeftSingleJoin) && len(found) > 1:
			return nil
		case is(pipeline.LeftMarkJoin), is(pipeline.LeftSemiJoin) && marks[l] == true,
			is(pipeline.LeftAntiJoin, pipeline.LeftJoin, pipeline.FullJoin, pipeline.LeftSingleJoin) && marks[l] == false:
			add(l, -1)
		}
	}
	for r, has := range matched {
		if has && is(pipeline.RightSemiJoin) || !has && is(pipeline.RightJoin, pipeline.FullJoin, pipeline.RightAntiJoin) {
			add(-1, r)
		}
	}
	left, right := takeAll(c.left, lefts), takeAll(c.right, rights)
	switch {
	case is(pipeline.LeftMarkJoin):
		return append(left, gputest.Values{Type: types.Of(types.Bool8), Rows: marks})
	case is(pipeline.LeftSemiJoin, pipeline.LeftAntiJoin):
		return left
	case is(pipeline.RightSemiJoin, pipeline.RightAntiJoin):
		return right
	}
	return append(left, right...)
}

func takeAll(columns []gputest.Values, rows []int) []gputest.Values {
	out := make([]gputest.Values, len(columns))
	for i, c := range columns {
		out[i] = c.Take(rows)
		out[i].Keys = nil
	}
	return out
}

// withBitmaps uploads columns that each have a bitmap, so that other data compiles no other kernels.
func withBitmaps(t *testing.T, s *cuda.Stream, columns []gputest.Values) *column.Table {
	t.Helper()
	padded := slices.Clone(columns)
	for i, c := range columns {
		padded[i].Rows = slices.Concat([]any{nil, nil, nil}, c.Rows)
	}
	whole := gputest.Layout{Rand: gputest.Rand(t), Junk: true}.Table(t, s, padded...)
	table, err := whole.Slice(3, len(columns[0].Rows))
	require.NoError(t, err)
	t.Cleanup(table.Release)
	return table
}

func referTo(columns []gputest.Values) (references []expr.Expr) {
	for i, c := range columns {
		references = append(references, expr.NewColumn(i, types.Field{Type: c.Type, Nullable: true}))
	}
	return references
}

func (c joinCase) describe(t *testing.T) pipeline.Join {
	t.Helper()
	n := c.keys()
	j := pipeline.Join{
		Kind: c.kind, LeftKeys: referTo(c.left[:n]), RightKeys: referTo(c.right[:n]), NullAware: c.nullAware, SlicePairs: c.slicePairs,
	}
	for k := range n {
		if j.NullsMatch = append(j.NullsMatch, c.matchesNulls(k)); c.through != nil {
			j.LeftKeys[k], j.RightKeys[k] = c.through(j.LeftKeys[k]), c.through(j.RightKeys[k])
		}
	}
	if both := referTo(slices.Concat(c.left, c.right)); c.residual {
		var err error
		j.Residual, err = expr.NewCall("lt", []expr.Expr{both[n], both[len(c.left)+n]})
		require.NoError(t, err)
	}
	return j
}

// execute shows each chunk of a join's result to visit.
func (c joinCase) execute(t *testing.T, s *cuda.Stream, j pipeline.Join, left, right *column.Table, visit func(*column.Table)) error {
	t.Helper()
	table, err := j.Build(t.Context(), s, right, right.NumRows())
	if err != nil {
		return err
	}
	defer table.Release()
	side := pipeline.Left{Flows: func(out func(pipeline.Flow) error) error {
		for at, n := 0, left.NumRows(); at < left.NumRows(); at += n {
			if c.chunkRows > 0 {
				n = min(c.chunkRows, left.NumRows()-at)
			}
			chunk, err := left.Slice(at, n)
			require.NoError(t, err)
			err = out(pipeline.From(chunk, n))
			if chunk.Release(); err != nil {
				return err
			}
		}
		return nil
	}}
	for _, v := range c.left {
		side.Types = append(side.Types, v.Type)
	}
	return table.Run(t.Context(), s, side, func(f pipeline.Flow) error {
		return f.Chunks(t.Context(), s, 0, func(chunk *column.Table, _ int) error {
			visit(chunk)
			return nil
		})
	})
}

func (c joinCase) check(t *testing.T, s *cuda.Stream) {
	t.Helper()
	want := c.oracle()
	got := takeAll(want, nil)
	err := c.execute(t, s, c.describe(t), withBitmaps(t, s, c.left), withBitmaps(t, s, c.right), func(chunk *column.Table) {
		if want != nil {
			require.Equal(t, len(want), chunk.NumCols())
			for i, v := range gputest.ReadTable(t, s, chunk) {
				got[i].Type, got[i].Rows = v.Type, append(got[i].Rows, v.Rows...)
			}
		}
	})
	if want == nil {
		require.ErrorContains(t, err, "more than one row")
		return
	}
	require.NoError(t, err)
	for i := range want {
		gputest.RequireSame(t, want[i], got[i])
	}
}
