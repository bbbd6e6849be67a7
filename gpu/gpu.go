// Package gpu holds columns in device memory and the operators over them: stream
// compaction, dictionaries, lists, joins, grouping and sorting. docs/operators.md
// states what each means.
//
// Operators borrow their inputs and return results that the caller must Release.
// Their work is queued on the stream, whose memory resource (Stream.WithMemory)
// makes every allocation, and may still be running when they return. Columns are
// immutable and may be shared; a Stream serves one goroutine at a time. The
// package knows nothing of SQL, plans or Flight.
package gpu

import (
	"context"
	"fmt"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

type (
	// Stream is an ordered queue of work on a device, with a memory resource.
	Stream = cuda.Stream
	// Column is a sequence of values of one type in device memory.
	Column = column.Column
	// Table is a list of columns of one length.
	Table = column.Table
)

// The kinds of error, for errors.Is.
var (
	ErrInvalidType     = types.ErrInvalidType
	ErrTypeMismatch    = types.ErrTypeMismatch
	ErrSizeMismatch    = types.ErrSizeMismatch
	ErrHasNulls        = types.ErrHasNulls
	ErrOutOfRange      = types.ErrOutOfRange
	ErrInvalidArgument = types.ErrInvalidArgument
	ErrOverflow        = types.ErrOverflow
	ErrUnsupported     = types.ErrUnsupported
	ErrOutOfMemory     = cuda.ErrOutOfMemory
)

// operator runs body, unless ctx is done or an input is nil, and names the operator in any error.
func operator[T any](ctx context.Context, name string, body func() (T, error), inputs ...any) (result T, err error) {
	err = ctx.Err()
	for _, input := range inputs {
		if input == (*Column)(nil) || input == (*Table)(nil) {
			err = fmt.Errorf("%w: an input is nil", ErrInvalidArgument)
		}
	}
	if err == nil {
		result, err = body()
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return result, err
}

// keyColumns returns, borrowed, the columns of t at the given positions.
func keyColumns(t *Table, keys []int) ([]*Column, error) {
	columns := make([]*Column, len(keys))
	for i, key := range keys {
		if key < 0 || key >= t.NumCols() {
			return nil, fmt.Errorf("%w: key %d in a table of %d columns", ErrOutOfRange, key, t.NumCols())
		}
		columns[i] = t.Column(key)
	}
	return columns, nil
}

// mayBeNull reports whether a row of c can be null.
func mayBeNull(c *Column) bool { return c.KnownNullCount() != 0 }

func missing(what string) error { return fmt.Errorf("%w: no %s", ErrInvalidArgument, what) }

func wrongType(t types.DataType) error { return fmt.Errorf("%w: %s", ErrInvalidType, t) }

// requireNoNulls may wait for the device.
func requireNoNulls(s *Stream, c *Column, what string) error {
	nulls, err := c.NullCount(s)
	if err == nil && nulls > 0 {
		err = fmt.Errorf("%w: %d of %d %s are null", ErrHasNulls, nulls, c.Len(), what)
	}
	return err
}

func checkLen(n int, what string) error {
	switch {
	case n < 0:
		return fmt.Errorf("%w: %d %s", ErrInvalidArgument, n, what)
	case n > column.MaxLen:
		return fmt.Errorf("%w: %d %s, and a column holds %d", types.ErrTooLarge, n, what, column.MaxLen)
	}
	return nil
}

func each[From, To any](items []From, f func(From) To) []To {
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}
