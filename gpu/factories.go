package gpu

import (
	"context"
	"fmt"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// Validity tells a factory which rows are null. The zero value means none.
type Validity struct {
	state     types.MaskState
	bitmap    *cuda.Buffer
	nullCount int
}

// Mask is the validity of a new bitmap in the given state.
func Mask(state types.MaskState) Validity { return Validity{state: state} }

// Bitmap is the validity in an Arrow bitmap, which may be nil. The factory takes
// the bitmap over, even if it fails. nullCount is trusted; pass
// column.UnknownNullCount to have it computed.
func Bitmap(bitmap *cuda.Buffer, nullCount int) Validity {
	return Validity{bitmap: bitmap, nullCount: nullCount}
}

// on returns c under this validity. It leaves the bitmap to the caller.
func (v Validity) on(s *Stream, c *Column) (*Column, error) {
	var err error
	switch size := column.ValidityBytes(c.Len()); v.state {
	case types.Unallocated:
		if err = v.check(c.Len()); err == nil {
			v.bitmap.Retain()
		}
	case types.Uninitialized:
		v.bitmap, err = s.Alloc(size)
	case types.AllValid:
		v.bitmap, err = rows.Filled(s, size, 0xFF)
	case types.AllNull:
		v.bitmap, err = rows.Filled(s, size, 0)
		v.nullCount = c.Len()
	default:
		err = fmt.Errorf("%w: mask state %d", ErrInvalidArgument, v.state)
	}
	if err != nil {
		return nil, err
	}
	return c.WithValidity(v.bitmap, v.nullCount), nil
}

func (v Validity) check(n int) error {
	switch {
	case v.nullCount < column.UnknownNullCount || v.nullCount > n:
		return fmt.Errorf("%w: %d nulls in %d rows", ErrInvalidArgument, v.nullCount, n)
	case v.bitmap == nil && v.nullCount > 0:
		return fmt.Errorf("%w: %d nulls without a bitmap", ErrInvalidArgument, v.nullCount)
	case v.bitmap != nil && v.bitmap.Len()*8 < int64(n):
		return fmt.Errorf("%w: a bitmap of %d bytes for %d rows", ErrInvalidArgument, v.bitmap.Len(), n)
	}
	return nil
}

// factory is the operator that makes a column, if size is a row count.
func factory(ctx context.Context, name string, size int, build func() (*Column, error)) (*Column, error) {
	return operator(ctx, "make "+name+" column", func() (*Column, error) {
		if err := checkLen(size, "rows"); err != nil {
			return nil, err
		}
		return build()
	})
}

// noRows returns a column of any type with no rows.
func noRows(s *Stream, t types.DataType) (*Column, error) {
	if t.IsDictionary() && len(t.Fields) == 0 {
		t = types.DictionaryOf(types.Int32, types.DataType{})
	}
	if t.ID >= types.NumTypeIDs || (t.ID == types.List && len(t.Fields) != 1) ||
		(t.IsDictionary() && (!types.Of(t.Index).IsIndexType() || t.Elem().IsNested() || t.Elem().IsDictionary())) {
		return nil, wrongType(t)
	}
	p := column.Parts{Type: t, Children: make([]*Column, len(t.Fields)), DistinctKeys: t.IsDictionary()}
	var err error
	if width := column.DataWidth(t); width > 0 {
		p.Data, err = rows.Filled(s, int64(width), 0)
	}
	if err == nil && t.ID == types.String {
		p.Bytes, err = s.Alloc(0)
	}
	for i := 0; i < len(t.Fields) && err == nil; i++ {
		p.Children[i], err = noRows(s, t.Fields[i].Type)
	}
	c := column.New(p)
	if err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

// MakeEmptyColumn returns a column with no rows of any type but a list or a struct.
func MakeEmptyColumn(ctx context.Context, s *Stream, t types.DataType) (*Column, error) {
	return factory(ctx, "empty", 0, func() (*Column, error) {
		if t.IsNested() {
			return nil, wrongType(t)
		}
		return noRows(s, t)
	})
}

// MakeEmptyListsColumn returns no lists of a type that is not itself a list or a struct.
func MakeEmptyListsColumn(ctx context.Context, s *Stream, child types.DataType) (*Column, error) {
	return factory(ctx, "empty lists", 0, func() (*Column, error) {
		if child.IsNested() {
			return nil, wrongType(child)
		}
		return noRows(s, types.ListOf(types.Item(child)))
	})
}

// MakeFixedWidthColumn returns size uninitialised values, for the caller to fill in
// through Data before anything reads them.
func MakeFixedWidthColumn(ctx context.Context, s *Stream, t types.DataType, size int, v Validity) (*Column, error) {
	return makeFixed(ctx, s, "fixed-width", t.IsFixedWidth(), t, size, v)
}

// MakeNumericColumn is MakeFixedWidthColumn for numeric types only.
func MakeNumericColumn(ctx context.Context, s *Stream, t types.DataType, size int, v Validity) (*Column, error) {
	return makeFixed(ctx, s, "numeric", t.IsNumeric(), t, size, v)
}

// MakeFixedPointColumn is MakeFixedWidthColumn for decimals only.
func MakeFixedPointColumn(ctx context.Context, s *Stream, t types.DataType, size int, v Validity) (*Column, error) {
	return makeFixed(ctx, s, "fixed-point", t.IsFixedPoint(), t, size, v)
}

// MakeTimestampColumn is MakeFixedWidthColumn for timestamps only.
func MakeTimestampColumn(ctx context.Context, s *Stream, t types.DataType, size int, v Validity) (*Column, error) {
	return makeFixed(ctx, s, "timestamp", t.IsTimestamp(), t, size, v)
}

// MakeDurationColumn is MakeFixedWidthColumn for durations only.
func MakeDurationColumn(ctx context.Context, s *Stream, t types.DataType, size int, v Validity) (*Column, error) {
	return makeFixed(ctx, s, "duration", t.IsDuration(), t, size, v)
}

func makeFixed(ctx context.Context, s *Stream, name string, accepted bool, t types.DataType, size int, v Validity) (*Column, error) {
	defer v.bitmap.Release()
	return factory(ctx, name, size, func() (*Column, error) {
		if !accepted {
			return nil, wrongType(t)
		}
		c, err := rows.NewColumn(s, t, size, false)
		if err != nil {
			return nil, err
		}
		defer c.Release()
		return v.on(s, c)
	})
}
