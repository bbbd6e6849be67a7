package gpu

import (
	"context"
	"fmt"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// PairBytes is the size of a string in a buffer of pairs: a device address, then a
// length in bytes, each a little-endian uint64.
const PairBytes = 16

// MakeStringsColumnFromPairs copies the strings that a buffer of pairs points at.
// Address 0 is a null. UTF-8 is assumed, not checked.
func MakeStringsColumnFromPairs(ctx context.Context, s *Stream, pairs *cuda.Buffer) (*Column, error) {
	return MakeStringsColumnFromViews(ctx, s, pairs, 0)
}

// MakeStringsColumnFromViews is MakeStringsColumnFromPairs with another address, the
// placeholder null, standing for a null.
func MakeStringsColumnFromViews(ctx context.Context, s *Stream, views *cuda.Buffer, null cuda.Ptr) (*Column, error) {
	columns, err := stringsFromPairs(ctx, s, []*cuda.Buffer{views}, null)
	if err != nil {
		return nil, err
	}
	return columns[0], nil
}

// MakeStringsColumnBatch is MakeStringsColumnFromPairs for each buffer, with one
// wait for all of them.
func MakeStringsColumnBatch(ctx context.Context, s *Stream, pairs ...*cuda.Buffer) ([]*Column, error) {
	return stringsFromPairs(ctx, s, pairs, 0)
}

func stringsFromPairs(ctx context.Context, s *Stream, buffers []*cuda.Buffer, null cuda.Ptr) ([]*Column, error) {
	return operator(ctx, "make strings column", func() ([]*Column, error) { return copyPairs(s, buffers, null) })
}

func copyPairs(s *Stream, buffers []*cuda.Buffer, null cuda.Ptr) ([]*Column, error) {
	sources, finds := make([]rows.Source, len(buffers)), make([]kernels.Term, len(buffers))
	for i, pairs := range buffers {
		if pairs.Len()%PairBytes != 0 {
			return nil, fmt.Errorf("%w: %d bytes are no whole number of pairs", ErrInvalidArgument, pairs.Len())
		}
		n := int(pairs.Len() / PairBytes)
		if err := checkLen(n, "rows"); err != nil {
			return nil, err
		}
		sources[i], finds[i] = rows.All(s, n), kernels.New("PairExtents").With(pairs, null)
	}
	copied, err := rows.ManyStrings(s, sources, finds)
	if err != nil {
		return nil, err
	}
	defer column.ReleaseAll(copied)
	columns := make([]*Column, len(copied))
	for i, c := range copied {
		bitmap, err := bitmapWhere(s, kernels.New("PairIsValid").With(buffers[i], null), c.Len())
		if err != nil {
			column.ReleaseAll(columns)
			return nil, err
		}
		columns[i] = c.WithValidity(bitmap, column.UnknownNullCount)
	}
	return columns, nil
}

func checkOffsets(s *Stream, offsets *Column, size int) error {
	switch {
	case offsets == nil:
		return missing("offsets")
	case offsets.Len() != size+1:
		return fmt.Errorf("%w: %d offsets for %d rows", ErrSizeMismatch, offsets.Len(), size)
	case offsets.Type().ID != types.Int32:
		return fmt.Errorf("offsets: %w", wrongType(offsets.Type()))
	}
	return requireNoNulls(s, offsets, "offsets")
}

// MakeStringsColumn returns size strings, of which row i is the bytes from offset i
// up to offset i+1. It takes over its arguments, even if it fails. The caller
// guarantees that the Int32 offsets never decrease and stay inside bytes.
func MakeStringsColumn(ctx context.Context, s *Stream, size int, offsets *Column, bytes *cuda.Buffer, v Validity) (*Column, error) {
	defer offsets.Release()
	defer bytes.Release()
	defer v.bitmap.Release()
	return factory(ctx, "strings", size, func() (*Column, error) {
		if bytes == nil {
			return nil, missing("bytes")
		}
		if err := checkOffsets(s, offsets, size); err != nil {
			return nil, err
		}
		c := offsets.AsOffsets(types.Of(types.String), bytes.Retain())
		defer c.Release()
		return v.on(s, c)
	})
}

// MakeListsColumn is MakeStringsColumn over the rows of child. No rows may also have
// no offsets. Null rows come out with length 0.
func MakeListsColumn(ctx context.Context, s *Stream, size int, offsets, child *Column, v Validity) (*Column, error) {
	defer offsets.Release()
	defer child.Release()
	defer v.bitmap.Release()
	return factory(ctx, "lists", size, func() (*Column, error) {
		if child == nil {
			return nil, missing("child")
		}
		t := types.ListOf(types.Item(child.Type()))
		if size == 0 && (offsets == nil || offsets.Len() == 0) {
			if err := v.check(0); err != nil {
				return nil, err
			}
			return noRows(s, t)
		}
		if err := checkOffsets(s, offsets, size); err != nil {
			return nil, err
		}
		c := offsets.AsOffsets(t, nil, child.Retain())
		defer c.Release()
		return v.onNested(s, c)
	})
}

// MakeStructsColumn returns size structs, of which row i is row i of each child. It
// takes over its arguments, even if it fails. A null row becomes null in every field,
// through nested structs. Fields past the given names are called "f0", "f1" and so on.
func MakeStructsColumn(ctx context.Context, s *Stream, size int, children []*Column, v Validity, names ...string) (*Column, error) {
	defer column.ReleaseAll(children)
	defer v.bitmap.Release()
	return factory(ctx, "structs", size, func() (*Column, error) {
		if len(names) > len(children) {
			return nil, fmt.Errorf("%w: %d names for %d fields", ErrSizeMismatch, len(names), len(children))
		}
		fields := make([]types.Field, len(children))
		for i, child := range children {
			if child == nil {
				return nil, missing("child")
			}
			if child.Len() != size {
				return nil, fmt.Errorf("%w: field %d has %d rows, not %d", ErrSizeMismatch, i, child.Len(), size)
			}
			fields[i] = types.Field{Name: fmt.Sprint("f", i), Type: child.Type(), Nullable: true}
			if i < len(names) {
				fields[i].Name = names[i]
			}
		}
		c := column.New(column.Parts{Type: types.StructOf(fields...), Len: size, Children: column.RetainAll(children)})
		defer c.Release()
		return v.onNested(s, c)
	})
}

// onNested is on for a list or a struct, whose null rows it empties: a gather makes
// a position with no row null at every depth.
func (v Validity) onNested(s *Stream, c *Column) (*Column, error) {
	if c.Type().Depth() > types.MaxDepth {
		return nil, fmt.Errorf("%w: lists and structs nested more than %d deep", ErrUnsupported, types.MaxDepth)
	}
	masked, err := v.on(s, c)
	if err != nil || masked.KnownNullCount() == 0 {
		return masked, err
	}
	defer masked.Release()
	words, _ := masked.Bitmap()
	out, err := rows.GatherOne(s, rows.Mapped(s, kernels.New("RowIfSet").With(words), c.Len(), true), c)
	if err != nil {
		return nil, err
	}
	out.SetNullCount(masked.KnownNullCount())
	return out, nil
}
