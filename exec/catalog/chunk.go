package catalog

import (
	"context"
	"slices"
	"sync/atomic"

	"warpflight/cuda"
	"warpflight/exec/store"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/pipeline"
)

// Chunk is some consecutive rows of a table, as they are stored. It is immutable and
// reference counted, and stays the same from one version of a table to the next.
type Chunk struct {
	columns []pipeline.Packed
	rows    int
	// described has a place for each column, which is filled when it is packed or first asked for.
	described []atomic.Pointer[gpu.Description]
	// saved is where the rows lie on disk. It has no file unless a durable catalog stores them.
	saved store.Segment
	// full says that one column could not hold these rows and those that follow.
	full bool
}

// plainChunk borrows t.
func plainChunk(t *column.Table) *Chunk {
	c := &Chunk{rows: t.NumRows(), described: make([]atomic.Pointer[gpu.Description], t.NumCols())}
	for _, values := range t.Columns() {
		c.columns = append(c.columns, pipeline.Plain(values).Retain())
	}
	return c
}

// NumRows returns the number of rows.
func (c *Chunk) NumRows() int { return c.rows }

// Column returns column i, borrowed.
func (c *Chunk) Column(i int) pipeline.Packed { return c.columns[i] }

// Retain adds a reference and returns c.
func (c *Chunk) Retain() *Chunk {
	for _, packed := range c.columns {
		packed.Retain()
	}
	c.saved.File.Retain()
	return c
}

// Release drops a reference. A nil c is ignored.
func (c *Chunk) Release() {
	if c != nil {
		releaseAll(c.columns)
		c.saved.File.Release()
	}
}

// Select returns, borrowed, the columns at the given positions.
func (c *Chunk) Select(positions []int) []pipeline.Packed {
	columns := make([]pipeline.Packed, len(positions))
	for i, position := range positions {
		columns[i] = c.columns[position]
		if d := c.described[position].Load(); d != nil && d.Increasing && columns[i].Type.IsFixedWidth() {
			columns[i].Increases = column.Range{Low: d.Min, High: d.Max, Known: true}
		}
	}
	return columns
}

// Unpack passes the chunk to out as plain columns, which out borrows. It widens at most sliceRows at once.
func (c *Chunk) Unpack(ctx context.Context, s *cuda.Stream, sliceRows int, out func(t *column.Table, n int) error) error {
	return Unpack(ctx, s, c.columns, c.rows, sliceRows, out)
}

// Unpack is Chunk.Unpack for some columns of n rows.
func Unpack(ctx context.Context, s *cuda.Stream, columns []pipeline.Packed, n, sliceRows int, out func(t *column.Table, n int) error) error {
	if n <= sliceRows || !slices.ContainsFunc(columns, func(c pipeline.Packed) bool { return !c.IsPlain() }) {
		return pipeline.FromPacked(columns, n).Chunks(ctx, s, 0, out)
	}
	for start := 0; start < n; start += sliceRows {
		if err := unpackSlice(ctx, s, columns, start, min(sliceRows, n-start), out); err != nil {
			return err
		}
	}
	return nil
}

func unpackSlice(ctx context.Context, s *cuda.Stream, columns []pipeline.Packed, start, n int, out func(*column.Table, int) error) error {
	sliced := slices.Clone(columns)
	for i, c := range columns {
		data, err := c.Data.Slice(start, n)
		if err != nil {
			return err
		}
		defer data.Release()
		sliced[i].Data = data
	}
	return pipeline.FromPacked(sliced, n).Chunks(ctx, s, 0, out)
}
