package rows

import (
	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/types"
)

// Map returns a column without nulls of f(row), a C++ function object, for each row of src.
func Map(s *cuda.Stream, src Source, f kernels.Term, id types.ID) (*column.Column, error) {
	return write(s, kernels.New("MapRows", src.Term, f, layout.CType(id)), src, id)
}

// write runs a job over src whose last member is the data of a new column.
func write(s *cuda.Stream, job kernels.Term, src Source, id types.ID) (*column.Column, error) {
	n, err := src.Len()
	if err != nil {
		return nil, err
	}
	out, err := NewColumn(s, types.Of(id), n, false)
	if err != nil {
		return nil, err
	}
	if err := kernels.Launch(s, job.With(out.Data()), src.Tiling.Shape()); err != nil {
		out.Release()
		return nil, err
	}
	return out, nil
}

// NewColumn allocates n fixed-width values, and a bitmap if nullable, for a kernel to fill in.
func NewColumn(s *cuda.Stream, t types.DataType, n int, nullable bool) (*column.Column, error) {
	parts := column.Parts{Type: t, Len: n, NullCount: column.UnknownNullCount}
	var err error
	if parts.Data, err = s.Alloc(int64(n) * int64(t.Width())); err == nil && nullable {
		parts.Validity, err = s.Alloc(column.ValidityBytes(n))
	}
	if err != nil {
		parts.Data.Release()
		return nil, err
	}
	return column.New(parts), nil
}
