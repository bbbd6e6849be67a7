package gpu

import (
	"context"
	"fmt"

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
