package gpu

import (
	"context"

	"warpflight/gpu/column"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// Scalar is one value of any type, or a null, on the device. Its owner releases it.
type Scalar struct{ row *Column }

// NewScalar returns a Go value as a scalar.
func NewScalar[T Native](s *Stream, value T) (*Scalar, error) {
	return asScalar(FromSlice(s, []T{value}, nil))
}

// NullScalar returns the null of a type.
func NullScalar(s *Stream, t types.DataType) (*Scalar, error) {
	const noRow = -1
	none, err := noRows(s, t)
	if err != nil {
		return nil, err
	}
	defer none.Release()
	source := rows.Repeated(s, noRow, 1)
	source.MayMiss = true
	return asScalar(rows.GatherOne(s, source, none))
}

// ScalarAt returns a copy of one row of a column.
func ScalarAt(s *Stream, c *Column, row int) (*Scalar, error) {
	one, err := c.Slice(row, 1)
	if err != nil {
		return nil, err
	}
	defer one.Release()
	return asScalar(rows.GatherOne(s, rows.All(s, 1), one))
}

func asScalar(row *Column, err error) (*Scalar, error) {
	if err != nil {
		return nil, err
	}
	return &Scalar{row}, nil
}

// Type returns the type of the value.
func (v *Scalar) Type() types.DataType { return v.row.Type() }

// Release frees the scalar. A nil one is ignored.
func (v *Scalar) Release() {
	if v != nil {
		v.row.Release()
	}
}

// MakeColumnFromScalar returns size copies of a value that is not a dictionary's.
func MakeColumnFromScalar(ctx context.Context, s *Stream, value *Scalar, size int) (*Column, error) {
	return factory(ctx, "constant", size, func() (*Column, error) {
		if value == nil {
			return nil, missing("scalar")
		}
		if value.Type().IsDictionary() {
			return nil, wrongType(value.Type())
		}
		return rows.GatherOne(s, rows.Repeated(s, 0, size), value.row)
	})
}

// MakeDictionaryFromScalar returns size rows whose one key is value. No rows have no
// key, and only then may the value be null.
func MakeDictionaryFromScalar(ctx context.Context, s *Stream, value *Scalar, size int) (*Column, error) {
	return factory(ctx, "constant dictionary", size, func() (*Column, error) {
		if value == nil {
			return nil, missing("scalar")
		}
		if t := value.Type(); t.IsNested() || t.IsDictionary() {
			return nil, wrongType(t)
		}
		p := column.Parts{Type: types.DictionaryOf(types.Int32, value.Type()), Len: size, DistinctKeys: true}
		if size == 0 {
			return noRows(s, p.Type)
		}
		err := requireNoNulls(s, value.row, "keys")
		if err == nil {
			p.Data, err = rows.Filled(s, int64(size)*int64(types.Int32.Width()), 0)
		}
		if err != nil {
			return nil, err
		}
		p.Children = []*Column{value.row.Retain()}
		return column.New(p), nil
	})
}
