package arrowio

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"warpflight/gpu/types"
)

// Extent is some consecutive bytes of a stream.
type Extent struct{ Start, Size int64 }

// Index knows where the bytes of each column lie in a stream that a Writer
// wrote, so that one column can be read alone. Once every message has been
// added, it is safe for concurrent use.
type Index struct {
	schema  types.Schema
	columns []indexedColumn
	keys    map[int64]*part // the latest of each dictionary
	rows    int64
}

type indexedColumn struct {
	fields       []table // its part of the schema's flatbuffer
	node         *node
	dictionaries []int64
	parts        []part
}

// part is one column of a batch, or the keys of a dictionary.
type part struct {
	Extent
	batch    batch // at the column, and without a body
	firstRow int64
	keys     []*part // for each of the column's dictionaries
}

// NewIndex starts with the header of the stream's first message.
func NewIndex(header []byte) (_ *Index, err error) {
	defer guard(&err)
	schema, fields, err := parseSchema(header)
	if err != nil {
		return nil, err
	}
	x := &Index{schema: schema, columns: make([]indexedColumn, len(schema.Fields)), keys: map[int64]*part{}}
	for i := range x.columns {
		c, r := &x.columns[i], Reader{dictionaries: map[int64]*dictionary{}}
		c.fields = fields
		c.node = r.nodes(schema.Fields[i:i+1], &fields)[0]
		for id := range r.dictionaries {
			c.dictionaries = append(c.dictionaries, id)
		}
	}
	return x, nil
}

// Schema returns the stream's schema.
func (x *Index) Schema() types.Schema { return x.schema }

// Rows returns the number of rows in the messages so far.
func (x *Index) Rows() int64 { return x.rows }

// Add takes note of the next message, whose body lies at start. It returns the
// extents that Column may ask for, which fill the body in order.
func (x *Index) Add(header []byte, start int64) (extents []Extent, err error) {
	defer guard(&err)
	message := root(header)
	content, size := message.child(messageHeader), message.int64(messageBodyLength)
	switch kind := message.byte(messageKind); {
	case kind == kindDictionary && content.byte(dictionaryIsDelta) == 0:
		keys := &part{Extent: Extent{start, size}, batch: *newBatch(content.child(dictionaryBatch), nil)}
		x.keys[content.int64(dictionaryID)] = keys
		return []Extent{keys.Extent}, nil
	case kind != kindBatch:
		return nil, malformed("a message is neither a batch nor a whole dictionary")
	}
	b := newBatch(content, nil)
	for i := range x.columns {
		c := &x.columns[i]
		p := part{batch: *b, firstRow: x.rows}
		end := b.skip(c.node, b.origin)
		p.Extent, b.origin = Extent{start + b.origin, end - b.origin}, end
		for _, id := range c.dictionaries {
			p.keys = append(p.keys, x.keys[id])
		}
		c.parts, extents = append(c.parts, p), append(extents, p.Extent)
	}
	if b.origin != size {
		return nil, malformed("the columns fill %d bytes of a body of %d", b.origin, size)
	}
	x.rows += b.rows
	return extents, nil
}

// skip passes over an array, and returns the end of its padded buffers, or end if that is later.
func (b *batch) skip(n *node, end int64) int64 {
	take(&b.nodes)
	take(&b.nodes)
	for range b.bufferCount(n.typ) {
		offset, length := take(&b.buffers), take(&b.buffers)
		if length > 0 {
			end = max(end, (offset+length+7)&^7)
		}
	}
	for _, child := range n.children {
		end = b.skip(child, end)
	}
	return end
}

// Column returns, as records of that one column, the given rows. It reads only
// the extents of their batches, and those of their keys.
func (x *Index) Column(i int, first, rows int64, read func(Extent) ([]byte, error)) (records []arrow.Record, err error) {
	defer guard(&err)
	c, r := x.columns[i], Reader{dictionaries: map[int64]*dictionary{}}
	field := x.schema.Fields[i : i+1]
	n, schema := r.nodes(field, &c.fields)[0], types.Schema{Fields: field}.Arrow()
	at, _ := slices.BinarySearchFunc(c.parts, first+1, func(p part, row int64) int { return cmp.Compare(p.firstRow+p.batch.rows, row) })
	loaded := make([]*part, len(c.dictionaries))
	for end := first + rows; first < end; at++ {
		if at == len(c.parts) {
			return nil, malformed("rows %d to %d are missing", first, end)
		}
		p := c.parts[at]
		for j, keys := range p.keys {
			if d := r.dictionaries[c.dictionaries[j]]; keys != loaded[j] {
				if d.keys, err = keys.read(d.sent, read); err != nil {
					return nil, fmt.Errorf("dictionary keys: %w", err)
				}
			}
		}
		values, err := p.read(n, read)
		if err != nil {
			return nil, err
		}
		upTo := min(end, p.firstRow+p.batch.rows)
		records = append(records, array.NewRecord(schema, []arrow.Array{values}, p.batch.rows).NewSlice(first-p.firstRow, upTo-p.firstRow))
		loaded, first = p.keys, upTo
	}
	return records, nil
}

func (p *part) read(n *node, read func(Extent) ([]byte, error)) (_ arrow.Array, err error) {
	b := p.batch
	if b.body, err = read(p.Extent); err != nil {
		return nil, err
	}
	b.budget = p.Size
	return b.column(n)
}
