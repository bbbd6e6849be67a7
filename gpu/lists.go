package gpu

import (
	"context"
	"fmt"

	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// ExtractListElement returns element index of each list, counted from the end if
// it is negative. The result is null where there is no such element.
func ExtractListElement(ctx context.Context, s *Stream, lists *Column, index int32) (*Column, error) {
	return operator(ctx, "extract list element", func() (*Column, error) {
		return extract(s, lists, kernels.New("SameIndex").With(int64(index)))
	}, lists)
}

// ExtractListElements is ExtractListElement with an index, of any integer type, for each row.
func ExtractListElements(ctx context.Context, s *Stream, lists, indices *Column) (*Column, error) {
	return operator(ctx, "extract list element", func() (*Column, error) {
		if err := checkPositions(indices); err != nil {
			return nil, err
		}
		if indices.Len() != lists.Len() {
			return nil, fmt.Errorf("%w: %d indices for %d lists", ErrSizeMismatch, indices.Len(), lists.Len())
		}
		return extract(s, lists, layout.View(indices, layout.Values))
	}, lists, indices)
}

func extract(s *Stream, lists *Column, indices kernels.Term) (*Column, error) {
	if lists.Type().ID != types.List {
		return nil, fmt.Errorf("%w: %s is not a list", ErrInvalidType, lists.Type())
	}
	element := kernels.New("ElementRow", layout.Validity(lists), indices).With(lists.Data())
	return rows.GatherOne(s, rows.Mapped(s, element, lists.Len(), true), lists.Children()[0])
}
