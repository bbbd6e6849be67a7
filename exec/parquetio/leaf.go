package parquetio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

const (
	// decodeLevels is how many levels one call of the decoder is asked for.
	decodeLevels = 4096
	// maxEmptyPages may follow each other. The decoder reports one like the end.
	maxEmptyPages = 64
)

// run is a stretch of a Parquet column: its levels, and its values, which leave
// out the nulls.
type run struct {
	rep, def []int16
	bytes    []byte
	width    int   // of a value, unless they vary
	ends     []int // of each value in bytes, if they vary
}

// value returns the bytes of value i.
func (r *run) value(i int) []byte { return r.bytes[r.start(i):r.start(i+1)] }

func (r *run) start(i int) int {
	if r.width > 0 || i == 0 {
		return i * r.width
	}
	return r.ends[i-1]
}

// leaf reads one column of one row group, in runs of whole rows.
type leaf struct {
	run    // decoded and not yet taken
	group  *file.RowGroupReader
	index  int
	column *schema.Column
	chunk  file.ColumnChunkReader
	decode func(levels int, def, rep []int16) (int64, error)
	unread int64 // levels, by the footer
	keys   *keySet
}

func openLeaf(group *file.RowGroupReader, index int) (*leaf, error) {
	footer, err := group.MetaData().ColumnChunk(index)
	if err != nil {
		return nil, err
	}
	if footer.FilePath() != "" {
		return nil, fmt.Errorf("its data is in another file, %q", footer.FilePath())
	}
	chunk, err := group.Column(index)
	if err != nil {
		return nil, err
	}
	l := &leaf{group: group, index: index, column: chunk.Descriptor(), chunk: chunk, unread: footer.NumValues()}
	switch chunk := chunk.(type) {
	case *file.BooleanColumnChunkReader:
		decodeFixed(l, chunk.ReadBatch)
	case *file.Int32ColumnChunkReader:
		decodeFixed(l, chunk.ReadBatch)
	case *file.Int64ColumnChunkReader:
		decodeFixed(l, chunk.ReadBatch)
	case *file.Int96ColumnChunkReader:
		decodeFixed(l, chunk.ReadBatch)
	case *file.Float32ColumnChunkReader:
		decodeFixed(l, chunk.ReadBatch)
	case *file.Float64ColumnChunkReader:
		decodeFixed(l, chunk.ReadBatch)
	case *file.FixedLenByteArrayColumnChunkReader:
		l.width = l.column.TypeLength()
		decodeBytes(l, chunk.ReadBatchInPage)
	case *file.ByteArrayColumnChunkReader:
		decodeBytes(l, chunk.ReadBatchInPage)
	}
	return l, nil
}

// close returns the decoder's buffers to its pool, which cannot affect the rows.
func (l *leaf) close() { _ = l.chunk.Close() }

type readFunc[T any] func(levels int64, values []T, def, rep []int16) (levelsRead int64, valuesRead int, err error)

func decodeFixed[T any](l *leaf, read readFunc[T]) {
	values := make([]T, decodeLevels)
	l.width = int(unsafe.Sizeof(values[0]))
	l.decode = func(levels int, def, rep []int16) (int64, error) {
		got, n, err := read(int64(levels), values, def, rep)
		l.bytes = append(l.bytes, unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), n*l.width)...)
		return got, err
	}
}

func decodeBytes[T ~[]byte](l *leaf, read readFunc[T]) {
	values := make([]T, decodeLevels)
	l.decode = func(levels int, def, rep []int16) (int64, error) {
		got, n, err := read(int64(levels), values, def, rep)
		for _, value := range values[:n] {
			l.bytes = append(l.bytes, value...)
			if l.width == 0 {
				l.ends = append(l.ends, len(l.bytes))
			}
		}
		return got, err
	}
}

// take returns the next rows.
func (l *leaf) take(rows int) (run, error) {
	// Only the start of the next row shows that a row of lists has ended.
	end, starts := 0, 0
	for ; ; end++ {
		if end == len(l.rep) {
			if l.unread <= 0 {
				break
			}
			if err := l.decodeMore(); err != nil {
				return run{}, damaged(err)
			}
		}
		if l.rep[end] == 0 {
			if starts == rows {
				break
			}
			starts++
		}
	}
	if starts < rows || l.rep[0] != 0 {
		return run{}, damaged(errors.New("it has fewer rows than its row group"))
	}
	return l.cut(end)
}

func (l *leaf) decodeMore() error {
	have, want := len(l.def), int(min(l.unread, decodeLevels))
	l.def, l.rep = append(l.def, make([]int16, want)...), append(l.rep, make([]int16, want)...)
	for range maxEmptyPages {
		got, err := l.decode(want, l.def[have:], l.rep[have:])
		if err := errors.Join(err, l.chunk.Err()); err != nil {
			return err
		}
		if got > 0 {
			l.def, l.rep, l.unread = l.def[:have+int(got)], l.rep[:have+int(got)], l.unread-got
			return nil
		}
	}
	return fmt.Errorf("its pages end %d values early", l.unread)
}

// cut removes the first levels and their values.
func (l *leaf) cut(levels int) (run, error) {
	values, defined := 0, l.column.MaxDefinitionLevel()
	for _, def := range l.def[:levels] {
		if def == defined {
			values++
		}
	}
	if values*l.width > len(l.bytes) || (l.width == 0 && values > len(l.ends)) {
		return run{}, damaged(errors.New("a page has fewer values than it declares"))
	}
	size := l.start(values)
	front := run{rep: l.rep[:levels], def: l.def[:levels], bytes: slices.Clip(l.bytes[:size]), width: l.width}
	l.rep, l.def, l.bytes = remainder(l.rep, levels), remainder(l.def, levels), remainder(l.bytes, size)
	if l.width == 0 {
		front.ends, l.ends = l.ends[:values], remainder(l.ends, values)
		for i := range l.ends {
			l.ends[i] -= size
		}
	}
	return front, nil
}

// remainder copies what follows n into a slice with room for a run like this one.
func remainder[T any](s []T, n int) []T { return append(make([]T, 0, len(s)), s[n:]...) }

// dictionaryPage returns the entries of a byte array column's dictionary, if it
// has one.
func (l *leaf) dictionaryPage() (entries []string, err error) {
	pages, err := l.group.GetColumnPageReader(l.index)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, pages.Close()) }()
	if !pages.Next() {
		return nil, pages.Err()
	}
	if page, ok := pages.Page().(*file.DictionaryPage); ok {
		data := slices.Clip(page.Data())
		for range page.NumValues() {
			end := 4 + int(binary.LittleEndian.Uint32(data))
			entries, data = append(entries, string(data[4:end])), data[end:]
		}
	}
	return entries, nil
}
