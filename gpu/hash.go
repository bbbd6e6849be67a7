package gpu

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow/go/v17/arrow"

	"warpflight/cuda"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// HashRows returns a Uint64 hash of each row of t. Equal rows hash alike in every
// table of the same types, with dictionaries taken by value.
func HashRows(ctx context.Context, s *Stream, t *Table) (*Column, error) {
	return operator(ctx, "hash rows", func() (*Column, error) {
		hash := kernels.New("RowHash", layout.Group(t.Columns(), layout.Matching))
		return rows.Map(s, rows.All(s, t.NumRows()), hash, types.Uint64)
	}, t)
}

// HashPart describes the rows that PartitionByHash has put into one part.
type HashPart struct {
	Rows int
	// Low and High are the least and the greatest of their HashRows.
	Low, High uint64
}

// PartitionByHash deals the rows of t out to n parts, at most 256, by the hash of the same row of keys. It returns
// them part after part, and in their order within each. Equal keys get the same part under the same seed.
func PartitionByHash(ctx context.Context, s *Stream, t, keys *Table, seed, n int) (_ *Table, parts []HashPart, _ error) {
	dealt, err := operator(ctx, "partition", func() (*Table, error) {
		if n < 1 || n > math.MaxUint8+1 || keys.NumRows() != t.NumRows() {
			return nil, fmt.Errorf("%w: %d parts of %d rows, by %d rows of keys", ErrInvalidArgument, n, t.NumRows(), keys.NumRows())
		}
		var held holder
		defer held.release()
		hashes, err := held.keep(HashRows(ctx, s, keys))
		if err != nil {
			return nil, err
		}
		numbers, err := held.keep(rows.Map(s, rows.All(s, t.NumRows()), kernels.New("PartOfHash").With(hashes.Data(), seed, n), types.Uint8))
		if err != nil {
			return nil, err
		}
		both, err := held.table(numbers, hashes)
		if err != nil {
			return nil, err
		}
		if parts, err = describeParts(ctx, s, both, n); err != nil {
			return nil, err
		}
		order, err := held.keep(SortedOrder(ctx, s, both, []SortKey{{}}))
		if err != nil {
			return nil, err
		}
		columns, err := rows.Reorder(s, order, t.Columns()...)
		if err != nil {
			return nil, err
		}
		return t.Like(columns...), nil
	}, t, keys)
	return dealt, parts, err
}

// describeParts takes a table of each row's part and hash.
func describeParts(ctx context.Context, s *Stream, t *Table, n int) ([]HashPart, error) {
	count, countErr := Measure(t, expr.Count)
	low, lowErr := Measure(t, expr.Min, 1)
	high, highErr := Measure(t, expr.Max, 1)
	if err := errors.Join(countErr, lowErr, highErr); err != nil {
		return nil, err
	}
	groups, err := GroupBy(ctx, s, t, []int{0}, count, low, high)
	if err != nil {
		return nil, err
	}
	defer groups.Release()
	numbers := make([]byte, groups.NumRows())
	ranges := []cuda.Range{{Host: numbers, Device: groups.Column(0).Data()}}
	measures := each(groups.Columns()[1:], func(c *Column) []uint64 {
		values := make([]uint64, c.Len())
		ranges = append(ranges, cuda.Range{Host: arrow.GetBytes(values), Device: c.Data()})
		return values
	})
	if err := s.DownloadAll(ranges...); err != nil {
		return nil, err
	}
	parts := make([]HashPart, n)
	for i, number := range numbers {
		parts[number] = HashPart{int(measures[0][i]), measures[1][i], measures[2][i]}
	}
	return parts, nil
}
