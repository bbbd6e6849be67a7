package pipeline

import (
	"context"
	"errors"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// Chunks materialises the flow in as many pieces, at least one, as keep each column
// within maxBytes of strings or list elements; 0 means what a column holds. A single
// row may be larger. out borrows each piece.
func (f Flow) Chunks(ctx context.Context, s *cuda.Stream, maxBytes int, out func(t *column.Table, n int) error) error {
	kept, err := f.siftOutputs(ctx, s)
	if err != nil {
		return err
	}
	defer kept.release()
	return kept.chunks(ctx, maxBytes, out)
}

// chunks is Chunks for the kept rows.
func (k *sifted) chunks(ctx context.Context, maxBytes int, out func(t *column.Table, n int) error) error {
	table, err := k.materialize(ctx, maxBytes)
	if err == nil {
		defer table.Release()
		k.release() // What comes next may need the memory.
		k.held = nil
		return out(table, k.count)
	}
	if k.count <= 1 || !errors.Is(err, rows.ErrTooLong) {
		return err
	}
	list, err := k.positions()
	if err != nil {
		return err
	}
	half := k.count / 2
	if err := k.flow.at(list, half).Chunks(ctx, k.stream, maxBytes, out); err != nil {
		return err
	}
	return k.flow.at(list+cuda.Ptr(half*rowBytes), k.count-half).Chunks(ctx, k.stream, maxBytes, out)
}

// textWorkBytes is what a row of strings takes, besides the text, while it is materialised.
const textWorkBytes = 16

// Slices is Chunks with pieces that also take no more than about size bytes, apart from their strings and list elements.
func (f Flow) Slices(ctx context.Context, s *cuda.Stream, size int64, maxBytes int, out func(t *column.Table, n int) error) error {
	width := 1
	for _, t := range f.types {
		if width += column.DataWidth(t); t.IsNested() || t.ID == types.String {
			width += textWorkBytes
		}
	}
	most := int(max(1, size/int64(width)))
	if f.n <= most {
		return f.Chunks(ctx, s, maxBytes, out)
	}
	kept, err := f.sift(ctx, s, f.columns...)
	if err != nil {
		return err
	}
	defer kept.release()
	if kept.count <= most {
		return kept.chunks(ctx, maxBytes, out)
	}
	list, err := kept.positions()
	for done := 0; err == nil && done < kept.count; done += most {
		err = kept.flow.at(list+cuda.Ptr(done*rowBytes), min(most, kept.count-done)).Chunks(ctx, s, maxBytes, out)
	}
	return err
}
