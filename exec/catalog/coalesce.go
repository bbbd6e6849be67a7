package catalog

import (
	"context"

	"warpflight/cuda"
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
