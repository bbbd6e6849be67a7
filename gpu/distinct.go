package gpu

import (
	"context"
	"fmt"
	"slices"

	"warpflight/gpu/internal/hashing"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// DistinctOptions says which rows are equal and which of them to keep. Its zero
// value keeps any one row, with nulls equal and NaNs equal.
type DistinctOptions struct {
	Keep  types.Keep
	Nulls types.NullEquality
	NaNs  types.NaNEquality
}

func (o DistinctOptions) check() error {
	if o.Keep > types.KeepNone || o.Nulls > types.NullsUnequal || o.NaNs > types.NaNsUnequal {
		return fmt.Errorf("%w: keep %d, null equality %d, NaN equality %d", ErrInvalidArgument, o.Keep, o.Nulls, o.NaNs)
	}
	return nil
}

// Distinct returns the rows of t that options keep from each set with equal keys,
// in no set order. With no keys it returns no rows.
func Distinct(ctx context.Context, s *Stream, t *Table, keys []int, options DistinctOptions) (*Table, error) {
	return keepRows(ctx, s, "distinct", t, byKeys(s, t, keys, options, distinctRows))
}

// StableDistinct is Distinct with the rows in the order of t.
func StableDistinct(ctx context.Context, s *Stream, t *Table, keys []int, options DistinctOptions) (*Table, error) {
	return keepRows(ctx, s, "stable distinct", t, byKeys(s, t, keys, options, distinctRows))
}

// DistinctIndices returns, as Int32, the positions of the rows that Distinct keeps with every column a key.
func DistinctIndices(ctx context.Context, s *Stream, t *Table, options DistinctOptions) (*Column, error) {
	return describeRows(ctx, s, "distinct indices", t, (*rows.Selection).Positions, byAllColumns(s, t, options, distinctRows))
}

// DistinctMask returns a mask of the rows that Distinct keeps with every column a key.
func DistinctMask(ctx context.Context, s *Stream, t *Table, options DistinctOptions) (*Column, error) {
	return describeRows(ctx, s, "distinct mask", t, (*rows.Selection).Mask, byAllColumns(s, t, options, distinctRows))
}

// Unique returns, in order, the rows of t that keep chooses from each run of
// adjacent rows with equal keys. KeepAny means KeepFirst, and NaNs are equal. With
// no keys it returns no rows.
func Unique(ctx context.Context, s *Stream, t *Table, keys []int, keep types.Keep, nulls types.NullEquality) (*Table, error) {
	return keepRows(ctx, s, "unique", t, byKeys(s, t, keys, DistinctOptions{Keep: keep, Nulls: nulls}, uniqueRows))
}

// UniqueMask returns a mask of the rows that Unique keeps with every column a key.
func UniqueMask(ctx context.Context, s *Stream, t *Table, keep types.Keep, nulls types.NullEquality) (*Column, error) {
	options := DistinctOptions{Keep: keep, Nulls: nulls}
	return describeRows(ctx, s, "unique mask", t, (*rows.Selection).Mask, byAllColumns(s, t, options, uniqueRows))
}

// A grouping selects the rows that keep chooses from each group of equal keys,
// with nulls equal and NaNs equal. Rows outside within are left out, or are all
// selected if plusOutside. A nil within means all rows.
type grouping func(s *Stream, keys []*Column, keep types.Keep, within *rows.Selection, plusOutside bool) (*rows.Selection, error)

func byKeys(s *Stream, t *Table, keys []int, options DistinctOptions, group grouping) chooser {
	return func() (*rows.Selection, error) {
		// A repeated key changes no group.
		columns, err := keyColumns(t, slices.Compact(slices.Sorted(slices.Values(keys))))
		if err != nil {
			return nil, err
		}
		return groupRows(s, t.NumRows(), columns, options, group)
	}
}

func byAllColumns(s *Stream, t *Table, options DistinctOptions, group grouping) chooser {
	return func() (*rows.Selection, error) { return groupRows(s, t.NumRows(), t.Columns(), options, group) }
}

func groupRows(s *Stream, n int, keys []*Column, options DistinctOptions, group grouping) (*rows.Selection, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	if n == 0 || len(keys) == 0 {
		return allOrNone(s, n, false)
	}
	ordinary, err := ordinaryRows(s, keys, options.Nulls, options.NaNs)
	if err != nil {
		return nil, err
	}
	defer ordinary.Release()
	return group(s, keys, options.Keep, ordinary, true)
}

// ordinaryRows selects the rows that equal themselves. Each of the others is a
// group of one. It returns nil if the options allow no others.
func ordinaryRows(s *Stream, keys []*Column, nulls types.NullEquality, nans types.NaNEquality) (*rows.Selection, error) {
	if nulls == types.NullsEqual && nans == types.NaNsEqual {
		return nil, nil
	}
	free := kernels.New("IsFreeOf", layout.Group(keys, layout.Grouping), nulls == types.NullsUnequal, nans == types.NaNsUnequal)
	return rows.Where(s, free, wideBatch, keys[0].Len())
}

func outside(within *rows.Selection, plusOutside bool) *rows.Selection {
	if plusOutside {
		return within
	}
	return nil
}

func distinctRows(s *Stream, keys []*Column, keep types.Keep, within *rows.Selection, plusOutside bool) (*rows.Selection, error) {
	required := within
	if keep == types.KeepNone {
		// A row is alone in its group if it is both the first and the last.
		last, err := distinctRows(s, keys, types.KeepLast, within, false)
		if err != nil {
			return nil, err
		}
		defer last.Release()
		required = last
	}
	bitmap, err := hashing.Earliest(s, keys, within, keep == types.KeepLast)
	if err != nil {
		return nil, err
	}
	return rows.FromBitmap(s, bitmap, keys[0].Len(), required, outside(within, plusOutside))
}

func uniqueRows(s *Stream, keys []*Column, keep types.Keep, within *rows.Selection, plusOutside bool) (*rows.Selection, error) {
	n, key := keys[0].Len(), layout.GroupingKey(keys, layout.MaxKeyWords)
	edges, err := rows.Select(s, key.RunEdge(keep != types.KeepLast, keep == types.KeepLast || keep == types.KeepNone, n), n)
	if err != nil || within == nil {
		return edges, err
	}
	defer edges.Release()
	return rows.FromBitmap(s, edges.Bitmap().Retain(), n, within, outside(within, plusOutside))
}
