package store

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"hash/crc32"

	"github.com/apache/arrow/go/v17/arrow"
	"golang.org/x/sync/errgroup"

	"warpflight/exec/arrowio"
	"warpflight/gpu/types"
)

const (
	// syncBytes are written between the syncs that run beside a Writer, so that
	// the disk works while rows arrive and Finish has little to wait for.
	syncBytes   = 32 << 20
	bufferBytes = 64 << 10
	// indexEntryBytes is the size and the checksum of an extent.
	indexEntryBytes = 8 + 4
)

// Writer writes one data file: an Arrow IPC stream, and then an index of the
// extents that fill it. It serves one goroutine.
type Writer struct {
	dir    *Dir
	name   string
	file   Output // nil once closed
	out    *bufio.Writer
	stream *arrowio.Writer
	layout *arrowio.Index
	index  []byte

	bytes, synced int64
	syncs         errgroup.Group
	finished      bool
}

// Create starts a data file. The caller releases the writer, also after Finish.
func (d *Dir) Create(schema types.Schema) (*Writer, error) {
	d.emptyTrash() // The room of a table that was just dropped may be needed.
	w := &Writer{dir: d, name: newID() + dataSuffix}
	file, err := d.fs.Create(w.name)
	if err != nil {
		return nil, writeError(err)
	}
	w.file, w.out = file, bufio.NewWriterSize(file, bufferBytes)
	w.syncs.SetLimit(1)
	if w.stream, err = arrowio.NewWriter(schema, w.message); err != nil {
		w.Release()
		return nil, writeError(err)
	}
	return w, nil
}

// Write adds a batch, whose dictionaries are in Go memory. After an error only Release may follow.
func (w *Writer) Write(batch arrow.Record) error {
	if err := w.stream.Write(batch); err != nil {
		return writeError(err)
	}
	if w.bytes-w.synced >= syncBytes && w.syncs.TryGo(w.file.Sync) {
		w.synced = w.bytes
	}
	return nil
}

func (w *Writer) message(header []byte, body [][]byte) (err error) {
	framed := arrowio.Frame(header)
	if _, err := w.extent([][]byte{framed}, int64(len(framed))); err != nil {
		return err
	}
	if w.layout == nil {
		w.layout, err = arrowio.NewIndex(header)
		return err
	}
	extents, err := w.layout.Add(header, w.bytes)
	body = append([][]byte(nil), body...)
	for i := 0; i < len(extents) && err == nil; i++ {
		body, err = w.extent(body, extents[i].Size)
	}
	return err
}

// extent writes size bytes off the front of pieces, indexes them, and returns the rest.
func (w *Writer) extent(pieces [][]byte, size int64) ([][]byte, error) {
	var sum uint32
	for left := size; left > 0; {
		n := min(left, int64(len(pieces[0])))
		if _, err := w.out.Write(pieces[0][:n]); err != nil {
			return nil, err
		}
		sum, left = crc32.Update(sum, castagnoli, pieces[0][:n]), left-n
		if pieces[0] = pieces[0][n:]; len(pieces[0]) == 0 {
			pieces = pieces[1:]
		}
	}
	w.bytes += size
	w.index = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(w.index, uint64(size)), sum)
	return pieces, nil
}

// Finish makes the file durable and returns it, for the caller to release. Until
// a manifest lists it, it belongs to no table and does not survive a restart.
func (w *Writer) Finish() (*File, error) {
	index := append(arrowio.Frame(nil), w.index...)
	_, err := w.out.Write(index)
	// The system reports a failed write to one sync only, so each of them counts.
	if err := cmp.Or(err, w.out.Flush(), w.syncs.Wait(), w.file.Sync(), w.close(), w.dir.fs.Sync()); err != nil {
		return nil, writeError(err)
	}
	w.finished = true
	size := int64(len(index))
	f := &File{dir: w.dir, info: fileInfo{Name: w.name, Bytes: w.bytes + size, IndexBytes: size, IndexChecksum: checksum(index)}}
	return f.Retain(), nil
}

// Release deletes the file, unless Finish has handed it over.
func (w *Writer) Release() {
	if !w.finished {
		_, _ = w.syncs.Wait(), w.close() // The content no longer matters.
		w.dir.discard(w.name)
	}
}

func (w *Writer) close() error {
	file := w.file
	if w.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
