package catalog

import (
	"context"
	"errors"

	"warpflight/cuda"
	"warpflight/exec/resident"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

// repack is joinAndPack for the rows of chunks, which it borrows. It waits for s. The caller releases the result even after an error.
func (p *Packer) repack(ctx context.Context, s *cuda.Stream, chunks []*Chunk) (packed []*Chunk, _ error) {
	var bytes int64
	for _, chunk := range chunks {
		bytes += chunk.bytes
	}
	err := resident.Of(s.Device()).Intake(ctx, 2*bytes, func() error {
		var pieces []*column.Table
		defer func() { releaseAll(pieces) }()
		err := unpackChunks(ctx, s, chunks, column.MaxLen, func(t *column.Table, _ int) error {
			pieces = append(pieces, t.Retain())
			return nil
		})
		if err == nil {
			packed, err = p.joinAndPack(ctx, s, pieces)
		}
		// The chunks are freed in the order of other streams, so this one must be done with them.
		return errors.Join(err, s.Sync())
	})
	return packed, err
}

// joinAndPack packs what join makes of the pieces.
func (p *Packer) joinAndPack(ctx context.Context, s *cuda.Stream, pieces []*column.Table) ([]*Chunk, error) {
	joined, err := join(ctx, s, pieces)
	if err != nil {
		return nil, err
	}
	defer releaseAll(joined)
	chunks := make([]*Chunk, len(joined))
	for i, t := range joined {
		if chunks[i], err = p.pack(ctx, s, t); err != nil {
			releaseAll(chunks)
			return nil, err
		}
		chunks[i].full = i < len(joined)-1
	}
	return chunks, nil
}

// join concatenates pieces, which it borrows, into one chunk, or into several
// when one column cannot hold them.
func join(ctx context.Context, s *cuda.Stream, pieces []*column.Table) ([]*column.Table, error) {
	switch len(pieces) {
	case 0:
		return nil, nil
	case 1:
		return []*column.Table{pieces[0].Retain()}, nil
	}
	chunk, err := gpu.Concatenate(ctx, s, pieces...)
	if err == nil {
		return []*column.Table{chunk}, nil
	}
	if !errors.Is(err, types.ErrOverflow) {
		return nil, err
	}
	front, err := join(ctx, s, pieces[:len(pieces)/2])
	if err != nil {
		return nil, err
	}
	back, err := join(ctx, s, pieces[len(pieces)/2:])
	if err != nil {
		releaseAll(front)
		return nil, err
	}
	return append(front, back...), nil
}
