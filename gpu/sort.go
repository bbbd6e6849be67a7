package gpu

import (
	"context"
	"fmt"
	"slices"

	"warpflight/gpu/internal/rows"
	"warpflight/gpu/internal/sorting"
)

// SortKey names a column to sort by. Where nulls go does not depend on the direction.
type SortKey struct {
	Column                 int
	Descending, NullsFirst bool
}

// SortedOrder returns, as Int32, the positions of the rows of t in the order of
// the keys. Rows that tie keep their order.
func SortedOrder(ctx context.Context, s *Stream, t *Table, keys []SortKey) (*Column, error) {
	return operator(ctx, "sorted order", func() (*Column, error) {
		by, err := sortKeys(t, keys)
		if err != nil {
			return nil, err
		}
		return sorting.Positions(ctx, s, by, t.NumRows())
	}, t)
}

// Sort returns the rows of t in the order of the keys. Rows that tie keep their order.
func Sort(ctx context.Context, s *Stream, t *Table, keys []SortKey) (*Table, error) {
	return operator(ctx, "sort", func() (*Table, error) { return firstRows(ctx, s, t, keys, t.NumRows()) }, t)
}

// TopN returns the first n rows that Sort would, without sorting the others.
func TopN(ctx context.Context, s *Stream, t *Table, keys []SortKey, n int) (*Table, error) {
	return operator(ctx, "top-n", func() (*Table, error) {
		if n < 0 {
			return nil, fmt.Errorf("%w: the first %d rows", ErrInvalidArgument, n)
		}
		return firstRows(ctx, s, t, keys, min(n, t.NumRows()))
	}, t)
}

func firstRows(ctx context.Context, s *Stream, t *Table, keys []SortKey, n int) (*Table, error) {
	by, err := sortKeys(t, keys)
	if err != nil {
		return nil, err
	}
	columns, err := sorting.Sort(ctx, s, by, t.Columns(), n)
	if err != nil {
		return nil, err
	}
	return t.Like(columns...), nil
}

func sortKeys(t *Table, keys []SortKey) ([]sorting.Key, error) {
	by := make([]sorting.Key, len(keys))
	for i, key := range keys {
		columns, err := keyColumns(t, []int{key.Column})
		if err != nil {
			return nil, err
		}
		by[i] = sorting.Key{Column: columns[0], Descending: key.Descending, NullsFirst: key.NullsFirst}
	}
	return by, nil
}

// MergeHeads is a step in merging sorted runs that are too large for one table.
// t holds, end to end, the next sizes[i] rows of each run, and more[i] says that
// others follow them. It returns in order the rows that are sure to come before
// all those others, and how many of them each run gave. At least one gives all.
func MergeHeads(ctx context.Context, s *Stream, t *Table, keys []SortKey, sizes []int, more []bool) (_ *Table, taken []int, _ error) {
	merged, err := operator(ctx, "merge", func() (*Table, error) {
		if len(sizes) == 0 || len(sizes) != len(more) || slices.Min(sizes) < 1 || slices.Max(sizes) > t.NumRows() || rowsIn(sizes) != t.NumRows() {
			return nil, fmt.Errorf("%w: the sizes are not those of %d runs with %d rows in all", ErrSizeMismatch, len(more), t.NumRows())
		}
		order, err := SortedOrder(ctx, s, t, keys)
		if err != nil {
			return nil, err
		}
		defer order.Release()
		if taken, err = sorting.Cut(s, order, sizes, more); err != nil {
			return nil, err
		}
		sure, err := order.Slice(0, rowsIn(taken))
		if err != nil {
			return nil, err
		}
		defer sure.Release()
		return gatherTable(s, rows.Listed(s, sure, t.NumRows(), true), t)
	}, t)
	return merged, taken, err
}

func rowsIn(counts []int) (sum int) {
	for _, n := range counts {
		sum += n
	}
	return sum
}
