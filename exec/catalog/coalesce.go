package catalog

import (
	"context"
	"errors"

	"warpflight/cuda"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

const (
	// coalesceRows is the size from which a chunk costs a query no more than its
	// rows do, so that copying it into a larger one would gain nothing.
	coalesceRows = 1 << 22
	// coalesceBytes is the size from which a file is not worth writing again.
	coalesceBytes = 256 << 20
)

// Coalesce joins the small chunks that appends leave at the end of a table,
// into chunks of at most chunkRows (0 for the default). Called after every
// append, it keeps their number logarithmic, and likewise that of their files
// and how often a row is copied.
func (c *Catalog) Coalesce(ctx context.Context, s *cuda.Stream, name string, chunkRows int) error {
	limit := coalesceRows
	if chunkRows > 0 {
		limit = min(limit, chunkRows)
	}
	return c.Update(ctx, name, func(old *Table) (*Table, error) {
		first := smallTail(old.chunks, limit)
		if len(old.chunks)-first < 2 {
			return nil, nil
		}
		packer := c.packerAfter(old.chunks[:first])
		defer packer.Release()
		joined, err := packer.repack(ctx, s, old.chunks[first:])
		tail := TableOf(old.schema, joined...)
		defer tail.Release()
		if err := errors.Join(err, s.Sync()); err != nil {
			return nil, err
		}
		return old.followedBy(first, tail), nil
	})
}

// smallTail returns where the run of chunks starts in which none is much larger
// than all that follow it.
func smallTail(chunks []*Chunk, limit int) int {
	first, rows, bytes := len(chunks), 0, int64(0)
	for first > 0 {
		next := chunks[first-1]
		bytes += next.saved.File.Bytes()
		if next.full || rows+next.rows > limit || bytes > coalesceBytes || (rows > 0 && next.rows > 2*rows) {
			break
		}
		first, rows = first-1, rows+next.rows
	}
	return first
}

// repack is joinAndPack for the rows of chunks, which it borrows.
func (p *Packer) repack(ctx context.Context, s *cuda.Stream, chunks []*Chunk) ([]*Chunk, error) {
	var pieces []*column.Table
	defer func() { releaseAll(pieces) }()
	for _, chunk := range chunks {
		err := chunk.Unpack(ctx, s, chunk.rows, func(t *column.Table, _ int) error {
			pieces = append(pieces, t.Retain())
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return p.joinAndPack(ctx, s, pieces)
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
		if chunks[i], err = p.Pack(ctx, s, t); err != nil {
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
