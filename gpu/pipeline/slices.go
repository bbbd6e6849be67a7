package pipeline

import (
	"context"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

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
