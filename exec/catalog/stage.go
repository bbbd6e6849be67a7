package catalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

const (
	// stageBytes of batches wait on the host before they go to the device
	// together, so that tiny batches do not each cost an upload.
	stageBytes = 16 << 20
	// arrayOverhead stands for the Go objects behind an array without rows.
	arrayOverhead = 512
)

// piece is rows on the device that will be part of a chunk.
type piece struct {
	table *column.Table
	bytes int64 // roughly
}

// stage gathers batches on the host into loads, none of which crosses a multiple
// of chunkRows.
type stage struct {
	chunkRows int64
	send      func(context.Context, load) error // takes the load over

	load
	limit int64
	keys  map[*array.Data]bool // the dictionaries that the load's bytes include
	rows  int64                // ever added
}

// load is batches that go to the device together.
type load struct {
	batches []arrow.Record
	bytes   int64
}

// add borrows a batch.
func (g *stage) add(ctx context.Context, batch arrow.Record) error {
	if batch.NumCols() == 0 && batch.NumRows() != 0 {
		return fmt.Errorf("%w: a table with rows needs at least one column", types.ErrInvalidArgument)
	}
	for start, rows := int64(0), batch.NumRows(); start < rows; {
		if err := ctx.Err(); err != nil {
			return err
		}
		end := min(rows, start+g.chunkRows-g.rows%g.chunkRows)
		g.addRows(batch, start, end)
		start = end
		if g.rows%g.chunkRows == 0 || g.bytes >= g.limit {
			if err := g.flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *stage) addRows(batch arrow.Record, start, end int64) {
	if len(g.batches) == 0 {
		g.keys = map[*array.Data]bool{}
	}
	var size hostSize
	for _, col := range batch.Columns() {
		size.add(col.Data(), g.keys)
	}
	if len(g.batches) == 0 {
		// Every piece uploads the dictionaries again, so rows must outweigh them.
		g.limit = stageBytes + 3*size.keys
	}
	g.batches = append(g.batches, batch.NewSlice(start, end))
	g.bytes += size.keys + int64(float64(size.rows)*float64(end-start)/float64(batch.NumRows()))
	g.rows += end - start
}

func (g *stage) flush(ctx context.Context) error {
	full := g.load
	if g.load = (load{}); len(full.batches) == 0 {
		return nil
	}
	return g.send(ctx, full)
}

// hostSize is the memory that a batch adds to the stage.
type hostSize struct{ rows, keys int64 }

func (h *hostSize) add(data arrow.ArrayData, seen map[*array.Data]bool) {
	h.rows += arrayOverhead
	for _, buffer := range data.Buffers() {
		if buffer != nil {
			h.rows += int64(buffer.Len())
		}
	}
	for _, child := range data.Children() {
		h.add(child, seen)
	}
	if keys, _ := data.Dictionary().(*array.Data); keys != nil && !seen[keys] {
		seen[keys] = true
		h.keys += int64(keys.SizeInBytes())
	}
}

func (l load) release() {
	for _, batch := range l.batches {
		batch.Release()
	}
}

// upload appends one piece of the batches, or several when one column cannot
// hold them. The caller owns the pieces even after an error.
func (l load) upload(s *cuda.Stream, schema types.Schema, pieces []piece) ([]piece, error) {
	table, err := column.FromRecords(s, schema, l.batches...)
	if err == nil {
		return append(pieces, piece{table, l.bytes}), nil
	}
	if !errors.Is(err, types.ErrOverflow) {
		return pieces, err
	}
	if len(l.batches) == 1 {
		rows := l.batches[0].NumRows()
		if rows == 1 {
			return pieces, err
		}
		l.batches = []arrow.Record{l.batches[0].NewSlice(0, rows/2), l.batches[0].NewSlice(rows/2, rows)}
		defer l.release()
	}
	half := len(l.batches) / 2
	if pieces, err = (load{l.batches[:half], l.bytes / 2}).upload(s, schema, pieces); err != nil {
		return pieces, err
	}
	return load{l.batches[half:], l.bytes / 2}.upload(s, schema, pieces)
}
