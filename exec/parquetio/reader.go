// Package parquetio reads Parquet files as Arrow records with pyarrow's types.
//
// Pages are decoded by arrow-go v18, whose Arrow layer cannot share a binary
// with v17's Flight, so the arrays are put together here. A file is read whole
// or fails: every column is counted against the footer, and page checksums
// are verified. The values still need gpu/column's validation.
// Records live in Go memory and need no release.
// Their strings have offsets even where the schema says views.
package parquetio

import (
	"fmt"
	"io"
	"runtime"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"golang.org/x/sync/errgroup"

	"warpflight/gpu/types"
)

// Magic starts a Parquet file.
const Magic = "PAR1"

// A record has about batchBytes of decoded pages, and at most batchRows.
const (
	batchBytes = 32 << 20
	batchRows  = 1 << 17
)

// A part takes row groups until it has partRows or partBytes of pages, and is
// large beyond largeRows or largeBytes.
const (
	partRows, partBytes   = 1 << 16, 4 << 20
	largeRows, largeBytes = 1 << 22, 256 << 20
)

// Reader reads one file. Its parts may be read side by side.
type Reader struct {
	source  io.ReaderAt
	file    *file.Reader
	schema  types.Schema
	records *arrow.Schema
	columns []*node
	parts   []Part
}

// Part is a run of row groups.
type Part struct {
	r           *Reader
	first, end  int
	rows, bytes int64
}

// Open reads the footer of source, which stays the caller's to close.
func Open(source parquet.ReaderAtSeeker) (r *Reader, err error) {
	defer guard(&err)
	r = &Reader{source: source}
	limits := parquet.NewReaderProperties(nil)
	if r.file, err = file.NewParquetReader(source, file.WithReadProps(limits)); err != nil {
		return nil, damaged(err)
	}
	// The limits keep a damaged page header from taking much memory, but a page may be a whole chunk.
	for _, group := range r.file.MetaData().GetRowGroups() {
		for _, chunk := range group.GetColumns() {
			if sizes := chunk.GetMetaData(); sizes != nil {
				limits.MaxCompressedPageSize = max(limits.MaxCompressedPageSize, sizes.TotalCompressedSize)
				limits.MaxUncompressedPageSize = max(limits.MaxUncompressedPageSize, sizes.TotalUncompressedSize)
			}
		}
	}
	if r.schema, r.columns, err = readSchema(r.file.MetaData()); err != nil {
		return nil, err
	}
	var records types.Schema
	for _, n := range r.columns {
		n.dropViews()
		records.Fields = append(records.Fields, n.field)
	}
	r.records = records.Arrow()
	return r, r.divide()
}

func (r *Reader) divide() error {
	part, rows := Part{r: r}, int64(0)
	for i := range r.file.NumRowGroups() {
		group := r.file.MetaData().RowGroup(i)
		if group.NumRows() < 0 {
			return damaged(fmt.Errorf("row group %d has %d rows", i, group.NumRows()))
		}
		rows += group.NumRows()
		part.end, part.rows, part.bytes = i+1, part.rows+group.NumRows(), part.bytes+group.TotalByteSize()
		if part.rows >= partRows || part.bytes >= partBytes || part.end == r.file.NumRowGroups() {
			r.parts, part = append(r.parts, part), Part{r: r, first: part.end}
		}
	}
	if rows != r.file.NumRows() {
		return damaged(fmt.Errorf("its row groups have %d rows and its footer says %d", rows, r.file.NumRows()))
	}
	return nil
}

// Schema returns the file's schema.
func (r *Reader) Schema() types.Schema { return r.schema }

// Parts returns the whole file in order.
func (r *Reader) Parts() []Part { return r.parts }

// Each calls use for every record of the file.
func (r *Reader) Each(use func(arrow.Record) error) error {
	return Part{r: r, end: r.file.NumRowGroups()}.Each(nil, use)
}

// Large reports whether the part is too much to hold several of at once.
func (p Part) Large() bool { return p.rows > largeRows || p.bytes > largeBytes }

// Each calls use for every record of the part. With a scratch, the records are
// valid until it is recycled, which use may do.
func (p Part) Each(scratch *Scratch, use func(arrow.Record) error) error {
	for i := p.first; i < p.end; i++ {
		if err := p.r.rowGroup(i, scratch, use); err != nil {
			return fmt.Errorf("row group %d: %w", i, err)
		}
	}
	return nil
}

func (r *Reader) rowGroup(index int, scratch *Scratch, use func(arrow.Record) error) (err error) {
	defer guard(&err)
	group := r.file.RowGroup(index)
	if group.NumRows() == 0 {
		return nil
	}
	leaves := make([]*leaf, r.file.MetaData().Schema.NumColumns())
	for i := range leaves {
		if leaves[i], err = r.openLeaf(group, i, scratch); err != nil {
			return fmt.Errorf("column %q: %w", r.file.MetaData().Schema.Column(i).Path(), damaged(err))
		}
		defer leaves[i].close()
	}
	rowBytes := max(1, group.ByteSize()/group.NumRows())
	step := min(batchRows, max(1, batchBytes/rowBytes))
	for left := group.NumRows(); left > 0; left -= step {
		record, err := r.record(leaves, int(min(left, step)))
		if err == nil {
			err = use(record)
		}
		if err != nil {
			return err
		}
	}
	for _, l := range leaves {
		if l.unread > 0 || len(l.def) > 0 {
			return damaged(fmt.Errorf("column %q has more rows than its row group", l.column.Path()))
		}
	}
	return nil
}

func (r *Reader) record(leaves []*leaf, rows int) (arrow.Record, error) {
	columns := make([]arrow.Array, len(r.columns))
	var g errgroup.Group
	g.SetLimit(runtime.GOMAXPROCS(0))
	for i, n := range r.columns {
		g.Go(func() (err error) {
			if columns[i], err = n.column(leaves, rows); err != nil {
				return fmt.Errorf("column %q: %w", n.field.Name, err)
			}
			return nil
		})
	}
	if err := g.Wait(); err != nil {
		return nil, err
	}
	return array.NewRecord(r.records, columns, int64(rows)), nil
}

func damaged(cause error) error {
	// Only the text is kept, so that an io.EOF inside cannot pass for a clean end.
	return fmt.Errorf("%w: damaged Parquet file: %s", types.ErrInvalidArgument, cause.Error())
}

// guard is deferred around the decoder, which panics on some damaged files.
func guard(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(fmt.Errorf("%v", cause))
	}
}
