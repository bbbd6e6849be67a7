package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"

	"warpflight/exec/arrowio"
	"warpflight/gpu/types"
)

// Reader reads columns from a data file. It is safe for concurrent use.
type Reader struct {
	file      *File
	in        Input
	layout    *arrowio.Index
	checksums map[arrowio.Extent]uint32
}

// Open reads and verifies the file's index and headers, and none of its rows.
// The caller holds f until it has closed the reader.
func (f *File) Open() (*Reader, error) {
	in, err := f.dir.fs.Open(f.info.Name)
	if err != nil {
		return nil, f.dir.readError(f.info.Name, err)
	}
	r := &Reader{file: f, in: in, checksums: map[arrowio.Extent]uint32{}}
	if err := r.readLayout(); err != nil {
		r.Close()
		return nil, r.blame(err)
	}
	return r, nil
}

// Close closes the file.
func (r *Reader) Close() { _ = r.in.Close() } // It was only read.

// Schema returns the schema that the file was written with.
func (r *Reader) Schema() types.Schema { return r.layout.Schema() }

// Rows returns the number of rows in the file.
func (r *Reader) Rows() int64 { return r.layout.Rows() }

// Column reads and verifies one column of a segment, as records of that column.
func (r *Reader) Column(i int, s Segment) ([]arrow.Record, error) {
	records, err := r.layout.Column(i, s.First, s.Rows, r.read)
	return records, r.blame(err)
}

// ioError is a failure to read, which says nothing of the content.
type ioError struct{ error }

func (r *Reader) blame(err error) error {
	if cause, ok := errors.AsType[ioError](err); ok || err == nil {
		return cause.error
	}
	return r.file.dir.damaged(r.file.info.Name, err)
}

func (r *Reader) read(e arrowio.Extent) ([]byte, error) {
	sum, indexed := r.checksums[e]
	if !indexed {
		return nil, errors.New("its index disagrees with its headers")
	}
	content := make([]byte, e.Size)
	if n, err := r.in.ReadAt(content, e.Start); n < len(content) {
		return nil, ioError{err}
	}
	if checksum(content) != sum {
		return nil, fmt.Errorf("%w for the %d bytes at %d", errChecksum, e.Size, e.Start)
	}
	return content, nil
}

func (r *Reader) readLayout() error {
	extents, err := r.readIndex()
	if err != nil {
		return err
	}
	frameBytes := len(arrowio.Frame(nil))
	for i := 0; i < len(extents); i++ {
		framed, err := r.read(extents[i])
		if err != nil {
			return err
		}
		header := framed[min(frameBytes, len(framed)):]
		var body []arrowio.Extent
		if i == 0 {
			r.layout, err = arrowio.NewIndex(header)
		} else {
			body, err = r.layout.Add(header, extents[i].Start+extents[i].Size)
		}
		if err != nil {
			return err
		}
		i += len(body)
	}
	if r.layout == nil {
		return errors.New("its index is empty")
	}
	return nil
}

func (r *Reader) readIndex() ([]arrowio.Extent, error) {
	info := r.file.info
	size, err := r.in.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, ioError{err}
	}
	if size != info.Bytes {
		return nil, fmt.Errorf("it has %d bytes and should have %d", size, info.Bytes)
	}
	tail := arrowio.Extent{Start: size - info.IndexBytes, Size: info.IndexBytes}
	r.checksums[tail] = info.IndexChecksum
	index, err := r.read(tail)
	if err != nil {
		return nil, err
	}
	var extents []arrowio.Extent
	var start int64
	for at := len(arrowio.Frame(nil)); at+indexEntryBytes <= len(index); at += indexEntryBytes {
		e := arrowio.Extent{Start: start, Size: int64(binary.LittleEndian.Uint64(index[at:]))}
		if e.Size < 0 || e.Size > tail.Start-start {
			return nil, errors.New("its index reaches past its end")
		}
		r.checksums[e] = binary.LittleEndian.Uint32(index[at+8:])
		extents, start = append(extents, e), start+e.Size
	}
	return extents, nil
}
