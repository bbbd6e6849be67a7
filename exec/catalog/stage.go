package catalog

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"warpflight/cuda"
	"warpflight/exec/resident"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

const (
	// stageBytes of batches wait on the host before they go to the device
	// together, so that tiny batches do not each cost an upload.
	stageBytes = 16 << 20
	// arrayOverhead stands for the Go objects behind an array without rows.
	arrayOverhead = 512
	// chunkPieces is the fewest pieces that a full chunk is made of.
	chunkPieces = 4
)

// stage gathers batches on the host into loads, none of which crosses a multiple
// of chunkRows.
type stage struct {
	chunkRows int64
	mostBytes int64                             // of the rows that are taken from a batch at once
	send      func(context.Context, load) error // takes the load over

	load
	limit int64
	keys  map[*array.Data]bool // the dictionaries that the load's bytes include
	rows  int64                // ever added
}

func (b *Builder) newStage(send func(context.Context, load) error) stage {
	return stage{chunkRows: int64(b.chunkRows), mostBytes: chunkBytes(b.s.Device().Memory(), 0)/chunkPieces + 1, send: send}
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
		start = g.addRows(batch, start, min(rows, start+g.chunkRows-g.rows%g.chunkRows))
		if g.rows%g.chunkRows == 0 || g.bytes >= g.limit {
			if err := g.flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// addRows adds rows from start on, and returns where it stopped.
func (g *stage) addRows(batch arrow.Record, start, end int64) int64 {
	if len(g.batches) == 0 {
		g.keys = map[*array.Data]bool{}
	}
	var size hostSize
	for _, col := range batch.Columns() {
		size.add(col.Data(), g.keys)
	}
	if len(g.batches) == 0 {
		// Every piece uploads the dictionaries again, so rows must outweigh them.
		g.limit = min(stageBytes, g.mostBytes) + 3*size.keys
	}
	rowBytes := float64(size.rows) / float64(batch.NumRows())
	most := max(g.mostBytes, g.limit)
	end = min(end, start+1+int64(float64(most-g.bytes)/rowBytes))
	var content int64
	if size.rows > most { // Its long values may lie together.
		for content = contentBytes(batch, start, end); content > 2*most && end-start > 1; content = contentBytes(batch, start, end) {
			end = (start + end) / 2
		}
	}
	g.batches = append(g.batches, batch.NewSlice(start, end))
	g.bytes += size.keys + max(min(content, size.rows), int64(math.Ceil(rowBytes*float64(end-start))))
	g.rows += end - start
	return end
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

// contentBytes estimates what the strings and lists of some rows hold.
func contentBytes(batch arrow.Record, start, end int64) (total int64) {
	for _, col := range batch.Columns() {
		total += contentOf(col.Data(), start, end)
	}
	return total
}

// contentOf trusts no offset, as they have yet to be validated.
func contentOf(data arrow.ArrayData, start, end int64) (total int64) {
	start, end = start+int64(data.Offset()), end+int64(data.Offset())
	switch data.DataType().ID() {
	case arrow.STRING, arrow.BINARY, arrow.LIST, arrow.MAP:
		start, end = offsetsAt[int32](data, start, end)
	case arrow.LARGE_STRING, arrow.LARGE_BINARY, arrow.LARGE_LIST:
		start, end = offsetsAt[int64](data, start, end)
	case arrow.STRUCT:
	default:
		return 0
	}
	if data.DataType().ID() != arrow.STRUCT {
		total = end - start
	}
	for _, child := range data.Children() {
		if fixed, ok := child.DataType().(arrow.FixedWidthDataType); ok {
			total += (end - start) * int64(fixed.Bytes())
		}
		total += contentOf(child, start, end)
	}
	return total
}

func offsetsAt[T int32 | int64](data arrow.ArrayData, start, end int64) (from, to int64) {
	if buffer := data.Buffers()[1]; buffer != nil {
		if offsets := arrow.GetData[T](buffer.Bytes()); 0 <= start && start <= end && end < int64(len(offsets)) {
			return int64(offsets[start]), int64(offsets[end])
		}
	}
	return 0, 0
}

func (l load) release() {
	for _, batch := range l.batches {
		batch.Release()
	}
}

// upload appends one piece of the batches, or several when one column cannot
// hold them. The caller owns the pieces even after an error.
func (l load) upload(ctx context.Context, s *cuda.Stream, schema types.Schema, pieces *[]*Chunk) error {
	cache := resident.Of(s.Device())
	err := cache.Intake(ctx, l.bytes, func() error {
		table, err := column.FromRecords(s, schema, l.batches...)
		if err == nil {
			*pieces = append(*pieces, plainChunk(cache, table))
			table.Release()
		}
		return err
	})
	if !errors.Is(err, types.ErrOverflow) {
		return err
	}
	if len(l.batches) == 1 {
		rows := l.batches[0].NumRows()
		if rows == 1 {
			return err
		}
		l.batches = []arrow.Record{l.batches[0].NewSlice(0, rows/2), l.batches[0].NewSlice(rows/2, rows)}
		defer l.release()
	}
	half := len(l.batches) / 2
	if err := (load{l.batches[:half], l.bytes / 2}).upload(ctx, s, schema, pieces); err != nil {
		return err
	}
	return load{l.batches[half:], l.bytes / 2}.upload(ctx, s, schema, pieces)
}
