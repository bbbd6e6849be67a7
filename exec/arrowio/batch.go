package arrowio

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"warpflight/gpu/types"
)

// The limits of one batch. Arrays without buffers could otherwise declare any
// length, and compressed buffers any size.
const (
	MaxBatchRows  = 1 << 34
	MaxBatchBytes = 8 << 30
)

// trustedBytes is how much is allocated on a compressed buffer's word alone.
// Beyond it, memory grows only as the bytes really come.
const trustedBytes = 16 << 20

// maxWindowBytes is the window of Zstandard's highest level. A decoder allocates the one that a frame asks for.
const maxWindowBytes = 128 << 20

// batch hands out the arrays of a RecordBatch message in the schema's order.
type batch struct {
	header                   table
	body                     []byte
	origin                   int64 // where body starts, if it is only part of the message's
	rows                     int64
	nodes, buffers, variadic []byte // what is left of each vector
	budget                   int64
}

func newBatch(header table, body []byte) *batch {
	b := &batch{
		header: header, body: body, rows: header.int64(batchRows), budget: int64(len(body)),
		nodes:    header.vector(batchNodes, 16),
		buffers:  header.vector(batchBuffers, 16),
		variadic: header.vector(batchVariadicCounts, 8),
	}
	if header.has(batchCompression) {
		b.budget = MaxBatchBytes
	}
	return b
}

// take removes the next number from a vector.
func take(vector *[]byte) int64 {
	if len(*vector) == 0 {
		panic("the batch has fewer parts than the schema needs")
	}
	n := flatbuffers.GetInt64(*vector)
	*vector = (*vector)[8:]
	return n
}

func (b *batch) column(n *node) (column arrow.Array, err error) {
	defer guard(&err) // Arrow Go panics on some short buffers.
	data, err := b.array(n)
	if err != nil {
		return nil, err
	}
	if int64(data.Len()) != b.rows {
		return nil, malformed("%d rows in a batch of %d", data.Len(), b.rows)
	}
	return array.MakeFromData(data), nil
}

func (b *batch) array(n *node) (*array.Data, error) {
	rows, nulls := take(&b.nodes), take(&b.nodes)
	if rows < 0 || rows > MaxBatchRows || nulls < 0 || nulls > rows {
		return nil, malformed("%d rows of which %d are null", rows, nulls)
	}
	if n.typ.ID() == arrow.NULL {
		return array.NewData(n.typ, int(rows), []*memory.Buffer{nil}, nil, int(rows), 0), nil
	}
	buffers, err := b.arrayBuffers(n.typ)
	if err != nil {
		return nil, err
	}
	if nulls == 0 {
		buffers[0] = nil
	} else if buffers[0].Len() < int(bitutil.BytesForBits(rows)) {
		return nil, malformed("%d nulls in %d rows, and a validity bitmap of %d bytes", nulls, rows, buffers[0].Len())
	}
	if d := n.dictionary; d != nil {
		keys := d.keys
		if keys == nil { // A stream may hold back a dictionary while its column is all null.
			keys = array.MakeArrayOfNull(memory.DefaultAllocator, d.typ, 0)
		}
		return array.NewDataWithDictionary(n.typ, int(rows), buffers, int(nulls), 0, keys.Data().(*array.Data)), nil
	}
	children := make([]arrow.ArrayData, len(n.children))
	for i, child := range n.children {
		if children[i], err = b.array(child); err != nil {
			return nil, err
		}
	}
	return array.NewData(n.typ, int(rows), buffers, children, int(nulls), 0), nil
}

// bufferCount returns how many buffers the next array has.
func (b *batch) bufferCount(typ arrow.DataType) int {
	switch typ.ID() {
	case arrow.NULL:
		return 0
	case arrow.STRUCT, arrow.FIXED_SIZE_LIST:
		return 1
	case arrow.STRING, arrow.BINARY, arrow.LARGE_STRING, arrow.LARGE_BINARY, arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		return 3
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		more := take(&b.variadic)
		if more < 0 || more > int64(len(b.buffers)) {
			panic(fmt.Sprintf("%d buffers of string bytes", more))
		}
		return 2 + int(more)
	default:
		return 2
	}
}

func (b *batch) arrayBuffers(typ arrow.DataType) ([]*memory.Buffer, error) {
	buffers := make([]*memory.Buffer, b.bufferCount(typ))
	for i := range buffers {
		content, err := b.buffer()
		if err != nil {
			return nil, err
		}
		buffers[i] = memory.NewBufferBytes(slices.Clip(content))
	}
	return buffers, nil
}

func (b *batch) buffer() ([]byte, error) {
	offset, length := take(&b.buffers)-b.origin, take(&b.buffers)
	if length == 0 {
		return nil, nil
	}
	if offset < 0 || length < 0 || length > int64(len(b.body))-offset {
		return nil, malformed("a buffer of %d bytes at %d lies outside a body of %d", length, offset, len(b.body))
	}
	content := b.body[offset : offset+length]
	if !b.header.has(batchCompression) {
		if b.budget -= length; b.budget < 0 {
			return nil, malformed("buffers overlap")
		}
		return content, nil
	}
	size, content := flatbuffers.GetInt64(content), content[8:]
	stored := size == -1
	if stored {
		size = int64(len(content))
	}
	if size < 0 || size > b.budget {
		return nil, fmt.Errorf("%w: a batch expands to more than %d GiB; write smaller batches", types.ErrInvalidArgument, MaxBatchBytes>>30)
	}
	b.budget -= size
	if stored {
		return content, nil
	}
	return decompress(b.header.child(batchCompression).byte(compressionCodec), content, int(size))
}

func decompress(codec byte, compressed []byte, size int) ([]byte, error) {
	var r io.Reader
	switch codec {
	case codecLZ4:
		r = lz4.NewReader(bytes.NewReader(compressed))
	case codecZstd:
		decoder, err := zstd.NewReader(bytes.NewReader(compressed), zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderMaxWindow(maxWindowBytes), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		if r = decoder; size <= trustedBytes { // In one piece, the content is its own window.
			content, err := decoder.DecodeAll(compressed, make([]byte, 0, size))
			if err != nil {
				return nil, malformed("decompress a buffer of %d bytes: %s", size, err.Error())
			}
			if len(content) != size {
				return nil, malformed("a buffer of %d bytes decompresses to %d", size, len(content))
			}
			return content, nil
		}
	default:
		return nil, fmt.Errorf("%w: IPC compression %d", types.ErrUnsupported, codec)
	}
	var content []byte
	for len(content) < size {
		have := len(content)
		more := min(size-have, max(trustedBytes, 3*have))
		content = slices.Grow(content, more)[:have+more]
		if _, err := io.ReadFull(r, content[have:]); err != nil {
			// The cause may be io.EOF, which must not read as the end of the stream.
			return nil, malformed("decompress a buffer of %d bytes: %s", size, err.Error())
		}
	}
	return content, nil
}
