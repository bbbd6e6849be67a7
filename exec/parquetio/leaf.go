package parquetio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

const (
	// decodeLevels is how many levels one call of the decoder is asked for.
	decodeLevels = 4096
	// maxEmptyPages may follow each other. The decoder reports one like the end.
	maxEmptyPages = 64
	// maxGuessedBytes bounds the room for a value that is made on the footer's word.
	maxGuessedBytes = 256
)

// run is a stretch of a Parquet column: its levels, and its values, which leave
// out the nulls.
type run struct {
	rep, def []int16 // rep is nil outside lists, and def too if no value is null
	values   int
	bytes    []byte
	width    int     // of a value, unless they vary
	ends     []int64 // of each value in bytes, if they vary
}

// value returns the bytes of value i.
func (r *run) value(i int) []byte { return r.bytes[r.start(i):r.start(i+1)] }

func (r *run) start(i int) int {
	if r.width > 0 || i == 0 {
		return i * r.width
	}
	return int(r.ends[i-1])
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

	scratch    *Scratch
	valueBytes int // of a value, as far as the footer tells
}

func (r *Reader) openLeaf(group *file.RowGroupReader, index int, scratch *Scratch) (*leaf, error) {
	footer, err := group.MetaData().ColumnChunk(index)
	if err != nil {
		return nil, err
	}
	if footer.FilePath() != "" {
		return nil, fmt.Errorf("its data is in another file, %q", footer.FilePath())
	}
	if err := r.checkPages(footer); err != nil {
		return nil, err
	}
	pages, err := group.GetColumnPageReader(index)
	if err != nil {
		return nil, err
	}
	column := r.file.MetaData().Schema.Column(index)
	pages = &plainPages{PageReader: pages, column: column, levels: footer.NumValues()}
	//nolint:staticcheck // It is the one way to come between pages and decoder.
	chunk := file.NewColumnReader(column, pages, memory.DefaultAllocator, r.file.BufferPool())
	l := &leaf{group: group, index: index, column: column, chunk: chunk, unread: footer.NumValues(), scratch: scratch}
	l.valueBytes = int(min(max(footer.TotalUncompressedSize()/max(l.unread, 1), 1), maxGuessedBytes))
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
	l.width = int(unsafe.Sizeof(*new(T)))
	l.decode = func(levels int, def, rep []int16) (int64, error) {
		have := len(l.bytes)
		l.bytes = grow(l.scratch, l.bytes, levels*l.width)
		got, n, err := read(int64(levels), unsafe.Slice((*T)(unsafe.Pointer(&l.bytes[:have+1][have])), levels), def, rep)
		l.bytes = l.bytes[:have+n*l.width]
		return got, err
	}
}

func decodeBytes[T ~[]byte](l *leaf, read readFunc[T]) {
	values := make([]T, min(max(l.unread, 0), decodeLevels))
	l.decode = func(levels int, def, rep []int16) (int64, error) {
		got, n, err := read(int64(levels), values, def, rep)
		size := 0
		for _, value := range values[:n] {
			size += len(value)
		}
		bytes, ends := grow(l.scratch, l.bytes, size), l.ends
		for _, value := range values[:n] {
			if bytes = append(bytes, value...); l.width == 0 {
				ends = append(ends, int64(len(bytes)))
			}
		}
		l.bytes, l.ends = bytes, ends
		return got, err
	}
}

var (
	errFewerRows   = errors.New("it has fewer rows than its row group")
	errFewerValues = errors.New("a page has fewer values than it declares")
)

// take returns the next rows.
func (l *leaf) take(rows int) (run, error) {
	if l.column.MaxRepetitionLevel() == 0 {
		return l.takeFlat(rows)
	}
	// What is decoded beyond these rows outlives the record.
	l.scratch = nil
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
		return run{}, damaged(errFewerRows)
	}
	return l.cut(end)
}

// takeFlat is take outside lists, where each level is a row.
func (l *leaf) takeFlat(rows int) (run, error) {
	if l.unread < int64(rows) {
		return run{}, damaged(errFewerRows)
	}
	var def []int16
	if l.column.MaxDefinitionLevel() > 0 {
		def = grow(l.scratch, def, rows)[:rows]
	}
	if l.width == 0 {
		l.bytes, l.ends = grow(l.scratch, l.bytes, rows*l.valueBytes), grow(l.scratch, l.ends, rows)
	} else {
		l.bytes = grow(l.scratch, l.bytes, rows*min(l.width, maxGuessedBytes))
	}
	for have := 0; have < rows; {
		got, err := l.decodeSome(min(rows-have, decodeLevels), def[min(have, len(def)):], nil)
		if err != nil {
			return run{}, damaged(err)
		}
		have += got
	}
	r := l.run
	l.run, r.values = run{width: l.width}, rows
	if def != nil {
		r.values = l.countValues(def)
	}
	if r.values < rows {
		r.def = def
	}
	if r.lacks(r.values) {
		return run{}, damaged(errFewerValues)
	}
	return r, nil
}

func (r *run) lacks(values int) bool {
	return values*r.width > len(r.bytes) || (r.width == 0 && values > len(r.ends))
}

func (l *leaf) countValues(levels []int16) int {
	values, defined := 0, l.column.MaxDefinitionLevel()
	for _, def := range levels {
		if def == defined {
			values++
		}
	}
	return values
}

func (l *leaf) decodeMore() error {
	have, want := len(l.def), int(min(l.unread, decodeLevels))
	l.def, l.rep = append(l.def, make([]int16, want)...), append(l.rep, make([]int16, want)...)
	got, err := l.decodeSome(want, l.def[have:], l.rep[have:])
	l.def, l.rep = l.def[:have+got], l.rep[:have+got]
	return err
}

// decodeSome decodes at least one level, and at most want.
func (l *leaf) decodeSome(want int, def, rep []int16) (int, error) {
	for range maxEmptyPages {
		got, err := l.decode(want, def, rep)
		if err := errors.Join(err, l.chunk.Err()); err != nil {
			return 0, err
		}
		if got > 0 {
			l.unread -= got
			return int(got), nil
		}
	}
	return 0, fmt.Errorf("its pages end %d values early", l.unread)
}

// cut removes the first levels and their values.
func (l *leaf) cut(levels int) (run, error) {
	values := l.countValues(l.def[:levels])
	if l.lacks(values) {
		return run{}, damaged(errFewerValues)
	}
	size := l.start(values)
	front := run{rep: l.rep[:levels], def: l.def[:levels], values: values, bytes: slices.Clip(l.bytes[:size]), width: l.width}
	l.rep, l.def, l.bytes = remainder(l.rep, levels), remainder(l.def, levels), remainder(l.bytes, size)
	if l.width == 0 {
		front.ends, l.ends = l.ends[:values], remainder(l.ends, values)
		for i := range l.ends {
			l.ends[i] -= int64(size)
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
