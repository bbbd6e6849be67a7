package catalog

import (
	"context"
	"slices"

	"warpflight/cuda"
	"warpflight/exec/resident"
	"warpflight/gpu/column"
	"warpflight/gpu/pipeline"
)

// Cursor reads some columns of chunks in turn, for work on one stream. While that
// work has one chunk, the next is copied to the device. It serves one goroutine.
type Cursor struct {
	s         *cuda.Stream
	reader    resident.Reader
	chunks    []*Chunk
	positions []int
	next      int
	// A transfer wants the data of each column, and then the keys of each.
	current, ahead resident.Transfer
}

// NewCursor returns a cursor over chunks, which it borrows. The caller closes it.
func NewCursor(s *cuda.Stream, chunks []*Chunk, positions []int) *Cursor {
	return &Cursor{s: s, reader: resident.NewReader(s), chunks: chunks, positions: positions}
}

// Close lets go of the columns.
func (c *Cursor) Close() {
	c.current.Release()
	c.ahead.Release()
	c.reader.Close()
}

// Next returns the columns of the next chunk, which are borrowed until the next call. After an error only Close may follow.
func (c *Cursor) Next(ctx context.Context) ([]pipeline.Packed, error) {
	c.current.Release()
	if c.next == 0 {
		c.ahead = c.start(c.chunks[0])
	}
	chunk := c.chunks[c.next]
	c.current, c.ahead = c.ahead, resident.Transfer{}
	if c.next++; c.next < len(c.chunks) {
		c.ahead = c.start(c.chunks[c.next])
	}
	if err := c.current.Wait(); err != nil {
		return nil, err
	}
	data, keys := c.current.Wants[:len(c.positions)], c.current.Wants[len(c.positions):]
	if slices.ContainsFunc(data, func(w resident.Want) bool { return w.Data == nil }) {
		if err := chunk.recover(ctx, c.s, c.chunks[max(0, c.next-2)], c.positions, data); err != nil {
			return nil, err
		}
	}
	columns := make([]pipeline.Packed, len(c.positions))
	for i, position := range c.positions {
		form := chunk.Form(position)
		if form.Keys != nil && keys[i].Data == nil { // The form was not known at the start.
			var err error
			if keys[i].Data, err = form.Keys.Get(c.s); err != nil {
				return nil, err
			}
		}
		columns[i] = pipeline.Packed{Type: form.Type, Data: data[i].Data, Keys: keys[i].Data, Bounds: form.Bounds, Increases: form.increases}
		if d := chunk.columns[position].described.Load(); d != nil && d.Increasing && form.Type.IsFixedWidth() {
			columns[i].Increases = column.Range{Low: d.Min, High: d.Max, Known: true}
		}
	}
	return columns, nil
}

func (c *Cursor) start(chunk *Chunk) resident.Transfer {
	wants := make([]resident.Want, 2*len(c.positions))
	for i, position := range c.positions {
		wants[i].Cell = chunk.columns[position].cell
		if form := chunk.Form(position); form != nil && form.Keys != nil {
			wants[len(c.positions)+i] = resident.Want{Cell: form.Keys, Stay: form.Keys.Shared()}
		}
	}
	return c.reader.Start(wants)
}

// Each passes some columns of each chunk to use, which borrows them.
func Each(ctx context.Context, s *cuda.Stream, chunks []*Chunk, positions []int, use func(*Chunk, []pipeline.Packed) error) error {
	cursor := NewCursor(s, chunks, positions)
	defer cursor.Close()
	for _, chunk := range chunks {
		if err := ctx.Err(); err != nil {
			return err
		}
		columns, err := cursor.Next(ctx)
		if err != nil {
			return err
		}
		if err := use(chunk, columns); err != nil {
			return err
		}
	}
	return nil
}

// Unpack passes the table to out as plain columns, which out borrows. It widens at most sliceRows at once.
func (t *Table) Unpack(ctx context.Context, s *cuda.Stream, sliceRows int, out func(t *column.Table, n int) error) error {
	return unpackChunks(ctx, s, t.chunks, sliceRows, out)
}

// Unpack is Table.Unpack for one chunk.
func (c *Chunk) Unpack(ctx context.Context, s *cuda.Stream, sliceRows int, out func(t *column.Table, n int) error) error {
	return unpackChunks(ctx, s, []*Chunk{c}, sliceRows, out)
}

func unpackChunks(ctx context.Context, s *cuda.Stream, chunks []*Chunk, sliceRows int, out func(*column.Table, int) error) error {
	if len(chunks) == 0 {
		return nil
	}
	return Each(ctx, s, chunks, allColumns(len(chunks[0].columns)), func(chunk *Chunk, columns []pipeline.Packed) error {
		return Unpack(ctx, s, columns, chunk.rows, sliceRows, out)
	})
}

func allColumns(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// Unpack is Table.Unpack for some columns of n rows.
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
