package gpu

import (
	"context"
	"fmt"

	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// ApplyBooleanMask returns, in order, the rows of t whose entry in mask is valid and true.
func ApplyBooleanMask(ctx context.Context, s *Stream, t *Table, mask *Column) (*Table, error) {
	return keepRows(ctx, s, "apply boolean mask", t, func() (*rows.Selection, error) {
		if t.NumRows() == 0 {
			return allOrNone(s, 0, false)
		}
		if mask.Type().IsBoolean() && mask.Len() != t.NumRows() {
			return nil, fmt.Errorf("%w: the mask has %d rows and the table has %d", ErrSizeMismatch, mask.Len(), t.NumRows())
		}
		return trueRows(s, mask)
	}, mask)
}

// MaskRows returns, as Int32 and in order, the positions where mask is valid and true.
func MaskRows(ctx context.Context, s *Stream, mask *Column) (*Column, error) {
	return describeRows(ctx, s, "mask rows", mask, (*rows.Selection).Positions, func() (*rows.Selection, error) {
		return trueRows(s, mask)
	})
}

func trueRows(s *Stream, mask *Column) (*rows.Selection, error) {
	if !mask.Type().IsBoolean() {
		return nil, fmt.Errorf("%w: the mask is %s, not boolean", ErrInvalidType, mask.Type())
	}
	return rows.SelectWords(s, kernels.New("TrueWord", layout.View(mask, layout.Values)), mask.Len())
}

// DropNulls returns, in order, the rows of t that have no null in the key columns.
// Nulls inside lists and structs do not count.
func DropNulls(ctx context.Context, s *Stream, t *Table, keys []int) (*Table, error) {
	return DropNullsBelow(ctx, s, t, keys, len(keys))
}

// DropNullsBelow returns, in order, the rows of t with at least threshold key
// values that are not null. With no keys it returns every row.
func DropNullsBelow(ctx context.Context, s *Stream, t *Table, keys []int, threshold int) (*Table, error) {
	return keepRows(ctx, s, "drop nulls", t, func() (*rows.Selection, error) {
		columns, err := keyColumns(t, keys)
		if err != nil {
			return nil, err
		}
		return rowsReaching(s, t.NumRows(), threshold, columns, false)
	})
}

// DropNaNs returns, in order, the rows of t that have no NaN in the key columns,
// which are floats. A null is not a NaN.
func DropNaNs(ctx context.Context, s *Stream, t *Table, keys []int) (*Table, error) {
	return DropNaNsBelow(ctx, s, t, keys, len(keys))
}

// DropNaNsBelow returns, in order, the rows of t with at least threshold key
// values that are not NaN. With no keys it returns every row.
func DropNaNsBelow(ctx context.Context, s *Stream, t *Table, keys []int, threshold int) (*Table, error) {
	return keepRows(ctx, s, "drop NaNs", t, func() (*rows.Selection, error) {
		columns, err := keyColumns(t, keys)
		if err != nil {
			return nil, err
		}
		for i, c := range columns {
			if !c.Type().IsFloatingPoint() && c.Len() > 0 {
				return nil, fmt.Errorf("%w: key %d is %s, not a float", ErrInvalidType, keys[i], c.Type())
			}
		}
		return rowsReaching(s, t.NumRows(), threshold, columns, true)
	})
}

// rowsReaching selects those of n rows in which at least threshold of the columns
// are not NaN (if nans) or not null.
func rowsReaching(s *Stream, n, threshold int, columns []*Column, nans bool) (*rows.Selection, error) {
	if n == 0 || len(columns) == 0 || threshold <= 0 || threshold > len(columns) {
		return allOrNone(s, n, len(columns) == 0 || threshold <= 0)
	}
	if !nans && threshold == len(columns) {
		return validInAll(s, columns)
	}
	views := make([]kernels.Term, len(columns))
	for i, c := range columns {
		if nans {
			views[i] = layout.View(c, layout.Values)
		} else {
			views[i] = layout.Validity(c)
		}
	}
	var counts []kernels.Term
	for _, run := range layout.ByType(views) {
		count := kernels.New("CountFree", run[0].Type, len(run), nans)
		for _, view := range run {
			count = count.With(view)
		}
		counts = append(counts, count)
	}
	return rows.Where(s, kernels.New("AtLeast", layout.Tree("SumOf", counts)).With(threshold), narrowBatch, n)
}

// NaNsToNulls returns c with a null in place of each NaN. A column that is not of
// floats comes back as it is.
func NaNsToNulls(ctx context.Context, s *Stream, c *Column) (*Column, error) {
	return operator(ctx, "NaNs to nulls", func() (*Column, error) { return nansToNulls(s, c) }, c)
}

func nansToNulls(s *Stream, c *Column) (*Column, error) {
	if !c.Type().IsFloatingPoint() {
		return c.Retain(), nil
	}
	numbers, err := ordinaryRows(s, []*Column{c}, types.NullsUnequal, types.NaNsUnequal)
	if err != nil {
		return nil, err
	}
	defer numbers.Release()
	return c.WithValidity(numbers.Bitmap().Retain(), column.UnknownNullCount), nil
}
