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
		first := smallTail(old.chunks, limit, chunkBytes(s.Device().Memory(), 0))
		if len(old.chunks)-first < 2 {
			return nil, nil
		}
		packer := c.packerAfter(old.chunks[:first])
		defer packer.Release()
		joined, err := packer.repack(ctx, s, old.chunks[first:])
		tail := TableOf(old.schema, joined...)
		defer tail.Release()
		if err != nil {
			return nil, err
		}
		return old.followedBy(first, tail), nil
	})
}

// smallTail returns where the run of chunks starts in which none is much larger
// than all that follow it.
func smallTail(chunks []*Chunk, mostRows int, mostBytes int64) int {
	first, rows, bytes, fileBytes := len(chunks), 0, int64(0), int64(0)
	for first > 0 {
		next := chunks[first-1]
		bytes, fileBytes = bytes+next.bytes, fileBytes+next.saved.File.Bytes()
		if next.full || rows+next.rows > mostRows || bytes > mostBytes || fileBytes > coalesceBytes || (rows > 0 && next.rows > 2*rows) {
			break
		}
		first, rows = first-1, rows+next.rows
	}
	return first
}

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
