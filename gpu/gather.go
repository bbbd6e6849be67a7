package gpu

import (
	"context"
	"fmt"

	"warpflight/gpu/column"
	"warpflight/gpu/internal/rows"
)

// Gather returns the rows of t at the positions, a column of any integer type. A
// position that is null or outside t gives a row of nulls.
func Gather(ctx context.Context, s *Stream, t *Table, positions *Column) (*Table, error) {
	return operator(ctx, "gather", func() (*Table, error) {
		if err := checkPositions(positions); err != nil {
			return nil, err
		}
		return gatherTable(s, rows.Listed(s, positions, t.NumRows(), false), t)
	}, t, positions)
}

// RowsMask returns a mask of n rows that is true at the positions. Those that are
// null or outside the mask mark nothing.
func RowsMask(ctx context.Context, s *Stream, positions *Column, n int) (*Column, error) {
	return describeRows(ctx, s, "rows mask", positions, (*rows.Selection).Mask, func() (*rows.Selection, error) {
		if n < 0 || n > column.MaxLen {
			return nil, fmt.Errorf("%w: a mask of %d rows", ErrInvalidArgument, n)
		}
		if err := checkPositions(positions); err != nil {
			return nil, err
		}
		return rows.Reached(s, rows.Listed(s, positions, n, false), n)
	})
}

func checkPositions(positions *Column) error {
	if !positions.Type().IsIndexType() {
		return fmt.Errorf("%w: positions are %s, not integers", ErrInvalidType, positions.Type())
	}
	return nil
}
