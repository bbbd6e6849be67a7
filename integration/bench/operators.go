package bench

import (
	"context"
	"maps"
	"slices"

	"warpflight/cuda"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

// benchCase is one operator on one input.
type benchCase struct {
	op, name string
	rows     int
	// prepare makes the inputs, outside the timing, and returns what is timed.
	prepare func(*inputs) call
	// expect computes out_rows in plain Go.
	expect func() int
}

// call runs an operator once.
type call func(context.Context, *cuda.Stream) (result, error)

// result is an operator's output. Both functions are called outside the timing.
type result struct {
	outRows func() (int, error)
	release func()
}

func tableResult(t *column.Table, err error) (result, error) {
	return result{func() (int, error) { return t.NumRows(), nil }, t.Release}, err
}

func lengthResult(c *column.Column, err error) (result, error) {
	return result{func() (int, error) { return c.Len(), nil }, c.Release}, err
}

func countResult(n int32, err error) (result, error) {
	return result{func() (int, error) { return int(n), nil }, func() {}}, err
}

func validRowsResult(s *cuda.Stream, c *column.Column, err error) (result, error) {
	return result{func() (int, error) {
		nulls, err := c.NullCount(s)
		return c.Len() - nulls, err
	}, c.Release}, err
}

// inputs owns what a case makes before it is timed. After a failure it makes nothing more, and keeps the error.
type inputs struct {
	generate func(r recipe, rows int) (*column.Column, error)
	rows     int
	columns  []*column.Column
	tables   []*column.Table
	err      error
}

func (in *inputs) keep(c *column.Column, err error) *column.Column {
	in.columns, in.err = append(in.columns, c), err
	return c
}

func (in *inputs) sized(r recipe, rows int) *column.Column {
	if in.err != nil {
		return nil
	}
	return in.keep(in.generate(r, rows))
}

func (in *inputs) column(r recipe) *column.Column { return in.sized(r, in.rows) }

func (in *inputs) table(recipes ...recipe) *column.Table {
	columns := make([]*column.Column, len(recipes))
	for i, r := range recipes {
		columns[i] = in.column(r)
	}
	if in.err != nil {
		return nil
	}
	t, err := column.NewTable(column.RetainAll(columns)...)
	in.tables, in.err = append(in.tables, t), err
	return t
}

func (in *inputs) release() {
	column.ReleaseAll(in.columns)
	for _, t := range in.tables {
		t.Release()
	}
}

// shape is a named input: its key columns, and what operators that return rows carry beside them.
type shape struct {
	name    string
	rows    int
	keys    []recipe
	carried []recipe
}

func keyed(name string, rows int, keys ...recipe) shape {
	return shape{name, rows, keys, payloads(1, false)}
}

func (sh shape) newCase(op, options string, expect func() int, prepare func(*inputs) call) benchCase {
	return benchCase{op, sh.name + options, sh.rows, prepare, expect}
}

// onTable is a case whose operator takes all the columns and the positions of the keys.
func (sh shape) onTable(op, options string, expect func() int,
	run func(context.Context, *cuda.Stream, *column.Table, []int) (*column.Table, error),
) benchCase {
	return sh.newCase(op, options, expect, func(in *inputs) call {
		t, keys := in.table(slices.Concat(sh.keys, sh.carried)...), make([]int, len(sh.keys))
		for i := range keys {
			keys[i] = i
		}
		return func(ctx context.Context, s *cuda.Stream) (result, error) { return tableResult(run(ctx, s, t, keys)) }
	})
}

// onKeys is a case whose operator takes the keys alone.
func (sh shape) onKeys(op string, expect func() int,
	run func(context.Context, *cuda.Stream, *column.Table) (result, error),
) benchCase {
	return sh.newCase(op, "", expect, func(in *inputs) call {
		t := in.table(sh.keys...)
		return func(ctx context.Context, s *cuda.Stream) (result, error) { return run(ctx, s, t) }
	})
}

func applyMask(name string, rows int, m recipe, columns ...recipe) benchCase {
	expect := func() int { return rowsWhere([]recipe{m}, rows, func(c cell) bool { return c.bits != 0 }) }
	return benchCase{"apply_boolean_mask", name, rows, func(in *inputs) call {
		t, m := in.table(columns...), in.column(m)
		return func(ctx context.Context, s *cuda.Stream) (result, error) {
			return tableResult(gpu.ApplyBooleanMask(ctx, s, t, m))
		}
	}, expect}
}

func (sh shape) dropNulls() benchCase {
	expect := func() int { return rowsWhere(sh.keys, sh.rows, func(c cell) bool { return !c.null }) }
	return sh.onTable("drop_nulls", "", expect, gpu.DropNulls)
}

func (sh shape) dropNaNs() benchCase {
	expect := func() int { return rowsWhere(sh.keys, sh.rows, func(c cell) bool { return !c.nan }) }
	return sh.onTable("drop_nans", "", expect, gpu.DropNaNs)
}

var keepOptions = [...]string{
	types.KeepAny: " keep=any", types.KeepFirst: " keep=first", types.KeepLast: " keep=last", types.KeepNone: " keep=none",
}

// kept counts the rows that are left of groups of equal rows.
func kept(groupSizes []int, keep types.Keep) int {
	if keep == types.KeepNone {
		return frequencies(groupSizes)[1]
	}
	return len(groupSizes)
}

func (sh shape) uniqueRows(keep types.Keep) func() int {
	return func() int { return kept(runLengths(rowKeys(sh.keys, sh.rows)), keep) }
}

func (sh shape) distinctRows(keep types.Keep) func() int {
	return func() int { return kept(slices.Collect(maps.Values(frequencies(rowKeys(sh.keys, sh.rows)))), keep) }
}

func (sh shape) unique(keep types.Keep) benchCase {
	return sh.onTable("unique", keepOptions[keep], sh.uniqueRows(keep),
		func(ctx context.Context, s *cuda.Stream, t *column.Table, keys []int) (*column.Table, error) {
			return gpu.Unique(ctx, s, t, keys, keep, types.NullsEqual)
		})
}

func (sh shape) distinct(keep types.Keep) benchCase {
	return sh.onTable("distinct", keepOptions[keep], sh.distinctRows(keep),
		func(ctx context.Context, s *cuda.Stream, t *column.Table, keys []int) (*column.Table, error) {
			return gpu.Distinct(ctx, s, t, keys, gpu.DistinctOptions{Keep: keep})
		})
}

func (sh shape) stableDistinct(keep types.Keep) benchCase {
	return sh.onTable("stable_distinct", keepOptions[keep], sh.distinctRows(keep),
		func(ctx context.Context, s *cuda.Stream, t *column.Table, keys []int) (*column.Table, error) {
			return gpu.StableDistinct(ctx, s, t, keys, gpu.DistinctOptions{Keep: keep})
		})
}

func (sh shape) distinctIndices() benchCase {
	return sh.onKeys("distinct_indices", sh.distinctRows(types.KeepFirst),
		func(ctx context.Context, s *cuda.Stream, t *column.Table) (result, error) {
			return lengthResult(gpu.DistinctIndices(ctx, s, t, gpu.DistinctOptions{Keep: types.KeepFirst}))
		})
}

func (sh shape) uniqueCount() benchCase {
	return sh.onKeys("unique_count", sh.uniqueRows(types.KeepAny),
		func(ctx context.Context, s *cuda.Stream, t *column.Table) (result, error) {
			return countResult(gpu.UniqueCount(ctx, s, t, types.NullsEqual))
		})
}

func (sh shape) distinctCount() benchCase {
	return sh.onKeys("distinct_count", sh.distinctRows(types.KeepAny),
		func(ctx context.Context, s *cuda.Stream, t *column.Table) (result, error) {
			return countResult(gpu.DistinctCount(ctx, s, t, types.NullsEqual))
		})
}

// extract takes the element at index from each list of a recipe made by lists.
func extract(name string, rows int, r recipe, index int32) benchCase {
	shortest := uint64(max(index+1, -index))
	expect := func() int { return rowsWhere([]recipe{r}, rows, func(c cell) bool { return c.bits >= shortest }) }
	return benchCase{"extract_list_element", name, rows, func(in *inputs) call {
		c := in.column(r)
		return func(ctx context.Context, s *cuda.Stream) (result, error) {
			out, err := gpu.ExtractListElement(ctx, s, c, index)
			return validRowsResult(s, out, err)
		}
	}, expect}
}
