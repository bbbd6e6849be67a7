package sorting

import (
	"context"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

// Key is a column to sort by.
type Key struct {
	Column                 *column.Column
	Descending, NullsFirst bool
}

// Positions returns, as Int32, the n rows of the keys in their order.
func Positions(ctx context.Context, s *cuda.Stream, keys []Key, n int) (*column.Column, error) {
	return nil, types.ErrUnsupported
}

// Sort returns the first limit rows of the columns in the order of the keys.
func Sort(ctx context.Context, s *cuda.Stream, keys []Key, columns []*column.Column, limit int) ([]*column.Column, error) {
	return nil, types.ErrUnsupported
}
