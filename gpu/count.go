package gpu

import (
	"context"
	"fmt"

	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// UniqueCount returns the number of runs of adjacent equal rows in t. NaNs are equal.
func UniqueCount(ctx context.Context, s *Stream, t *Table, nulls types.NullEquality) (int32, error) {
	return countRows(ctx, "unique count", t, byAllColumns(s, t, DistinctOptions{Nulls: nulls}, uniqueRows))
}

// DistinctCount returns the number of sets of equal rows in t. NaNs are equal.
func DistinctCount(ctx context.Context, s *Stream, t *Table, nulls types.NullEquality) (int32, error) {
	return countRows(ctx, "distinct count", t, byAllColumns(s, t, DistinctOptions{Nulls: nulls}, distinctRows))
}

// UniqueCountColumn returns the number of runs of adjacent equal values in c. Runs
// of nulls that are not counted still separate other runs.
func UniqueCountColumn(ctx context.Context, s *Stream, c *Column, nulls types.NullPolicy, nans types.NaNPolicy) (int32, error) {
	return countRows(ctx, "unique count", c, byPolicies(s, c, nulls, nans, uniqueRows))
}

// DistinctCountColumn returns the number of distinct values in c.
func DistinctCountColumn(ctx context.Context, s *Stream, c *Column, nulls types.NullPolicy, nans types.NaNPolicy) (int32, error) {
	return countRows(ctx, "distinct count", c, byPolicies(s, c, nulls, nans, distinctRows))
}

func byPolicies(s *Stream, c *Column, nulls types.NullPolicy, nans types.NaNPolicy, group grouping) chooser {
	return func() (selected *rows.Selection, err error) {
		if nulls > types.IncludeNulls || nans > types.NaNIsValid {
			return nil, fmt.Errorf("%w: null policy %d, NaN policy %d", ErrInvalidArgument, nulls, nans)
		}
		if nans == types.NaNIsNull {
			if c, err = nansToNulls(s, c); err != nil {
				return nil, err
			}
			defer c.Release()
		}
		var counted *rows.Selection
		if nulls == types.ExcludeNulls {
			if counted, err = validRows(s, c); err != nil {
				return nil, err
			}
			defer counted.Release()
		}
		return group(s, []*Column{c}, types.KeepFirst, counted, false)
	}
}
