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

// DefaultChunkRows is the most rows that a chunk holds unless a caller asks
// for fewer.
const DefaultChunkRows = 1 << 26

const (
	// stageBytes of batches wait on the host before they go to the device
	// together, so that tiny batches do not each cost an upload.
	stageBytes = 16 << 20
	// chunkBytes bounds the device memory that is held twice while the pieces
	// of a chunk are joined.
	chunkBytes = 4 << 30
	// arrayOverhead stands for the Go objects behind an array without rows.
	arrayOverhead = 512
)

// Builder turns Arrow batches of any size into a table of large chunks. Batches
// are staged on the host, uploaded as pieces, and joined on the device.
type Builder struct {
	s         *cuda.Stream
	schema    types.Schema
	chunkRows int

	staged      []arrow.Record
	stagedBytes int64
	keys        map[*array.Data]bool // the dictionaries that stagedBytes includes
	stageLimit  int64
	pieces      []*column.Table
	pieceBytes  int64
	openRows    int // rows of staged and pieces, which will be the next chunk
	chunks      []*column.Table
}

// NewBuilder returns a builder that works on s. A chunkRows of 0 means
// DefaultChunkRows. The caller releases the builder, also after Finish.
func NewBuilder(s *cuda.Stream, schema types.Schema, chunkRows int) (*Builder, error) {
	if chunkRows < 0 || chunkRows > DefaultChunkRows {
		return nil, fmt.Errorf("%w: a chunk has 1 to %d rows, not %d", types.ErrInvalidArgument, DefaultChunkRows, chunkRows)
	}
	if chunkRows == 0 {
		chunkRows = DefaultChunkRows
	}
	return &Builder{s: s, schema: schema, chunkRows: chunkRows, keys: map[*array.Data]bool{}}, nil
}

// Append adds the rows of a batch, which it borrows. A malformed batch fails
// this call or a later one, before any of it reaches the device.
func (b *Builder) Append(ctx context.Context, batch arrow.Record) error {
	if batch.NumCols() == 0 && batch.NumRows() != 0 {
		return fmt.Errorf("%w: a table with rows needs at least one column", types.ErrInvalidArgument)
	}
	for start, rows := int64(0), batch.NumRows(); start < rows; {
		if err := ctx.Err(); err != nil {
			return err
		}
		end := min(rows, start+int64(b.chunkRows-b.openRows))
		b.stage(batch, start, end)
		start = end
		var err error
		switch {
		case b.openRows == b.chunkRows || b.pieceBytes >= chunkBytes:
			err = b.closeChunk(ctx)
		case b.stagedBytes >= b.stageLimit:
			err = b.uploadStaged()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Finish waits for the device and returns the table, which the caller releases.
func (b *Builder) Finish(ctx context.Context) (*Table, error) {
	if err := b.closeChunk(ctx); err != nil {
		return nil, err
	}
	if err := b.s.Sync(); err != nil {
		return nil, err
	}
	t := NewTable(b.schema, b.chunks...)
	b.chunks = nil
	return t, nil
}

// Release frees whatever Finish has not handed over.
func (b *Builder) Release() {
	b.dropStaged()
	releaseAll(b.pieces)
	releaseAll(b.chunks)
	b.pieces, b.chunks = nil, nil
}

func (b *Builder) stage(batch arrow.Record, start, end int64) {
	var size hostSize
	for _, col := range batch.Columns() {
		size.add(col.Data(), b.keys)
	}
	if len(b.staged) == 0 {
		// Every piece uploads the dictionaries again, so rows must outweigh them.
		b.stageLimit = stageBytes + 3*size.keys
	}
	b.staged = append(b.staged, batch.NewSlice(start, end))
	b.stagedBytes += size.keys + int64(float64(size.rows)*float64(end-start)/float64(batch.NumRows()))
	b.openRows += int(end - start)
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

func (b *Builder) dropStaged() {
	for _, batch := range b.staged {
		batch.Release()
	}
	b.staged, b.stagedBytes = nil, 0
	clear(b.keys)
}

func (b *Builder) uploadStaged() error {
	defer b.dropStaged()
	if len(b.staged) == 0 {
		return nil
	}
	b.pieceBytes += b.stagedBytes
	return b.upload(b.staged)
}

// upload makes one piece of the batches, or several when one column cannot
// hold them.
func (b *Builder) upload(batches []arrow.Record) error {
	piece, err := column.FromRecords(b.s, b.schema, batches...)
	if err == nil {
		b.pieces = append(b.pieces, piece)
		return nil
	}
	if !errors.Is(err, types.ErrOverflow) {
		return err
	}
	if len(batches) == 1 {
		rows := batches[0].NumRows()
		if rows == 1 {
			return err
		}
		batches = []arrow.Record{batches[0].NewSlice(0, rows/2), batches[0].NewSlice(rows/2, rows)}
		defer batches[0].Release()
		defer batches[1].Release()
	}
	half := len(batches) / 2
	if err := b.upload(batches[:half]); err != nil {
		return err
	}
	return b.upload(batches[half:])
}

func (b *Builder) closeChunk(ctx context.Context) error {
	if err := b.uploadStaged(); err != nil {
		return err
	}
	chunks, err := join(ctx, b.s, b.pieces)
	if err != nil {
		return err
	}
	b.chunks = append(b.chunks, chunks...)
	releaseAll(b.pieces)
	b.pieces, b.pieceBytes, b.openRows = nil, 0, 0
	return nil
}
