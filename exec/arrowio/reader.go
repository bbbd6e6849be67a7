package arrowio

import (
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

// Reader turns the messages of an IPC stream into records.
type Reader struct {
	next         func() (Message, error)
	schema       types.Schema
	arrowSchema  *arrow.Schema
	columns      []*node
	dictionaries map[int64]*dictionary

	// Extending a dictionary copies it. So deltas, and the batches among them, wait
	// until they outweigh the keys, and those batches then share the longest keys.
	waiting, ready []Message
	extended       []*dictionary // Those with deltas.
	debt           int64         // The bytes of their keys, less the bytes that wait.
	ended          bool

	owner *memory.Buffer
}

// node is a field, as a batch lays it out.
type node struct {
	typ        arrow.DataType
	children   []*node
	dictionary *dictionary
}

type dictionary struct {
	typ    arrow.DataType // of keys
	sent   *node          // differs from typ for keys that are sent as views
	keys   arrow.Array
	deltas []arrow.Array
}

// NewReader reads the schema from next, which returns io.EOF after the last
// message. Records point into the bodies, so next must not reuse them. An empty
// stream gives io.EOF.
func NewReader(next func() (Message, error)) (r *Reader, err error) {
	defer guard(&err)
	first, err := next()
	if err != nil {
		return nil, err
	}
	schema, fields, err := parseSchema(first.Header)
	if err != nil {
		return nil, err
	}
	r = &Reader{next: next, schema: schema, arrowSchema: schema.Arrow(), dictionaries: map[int64]*dictionary{}}
	r.columns = r.nodes(schema.Fields, &fields)
	return r, nil
}

// Schema returns the stream's schema. Every record has its Arrow form.
func (r *Reader) Schema() types.Schema { return r.schema }

// Owner returns the Owner of the last record's message. That need not be the last message taken from the stream.
func (r *Reader) Owner() *memory.Buffer { return r.owner }

// Read returns the next record, or io.EOF. Records share a dictionary's keys
// until the stream changes them.
func (r *Reader) Read() (record arrow.Record, err error) {
	defer guard(&err)
	for {
		for len(r.ready) == 0 {
			if err := r.receive(); err != nil {
				return nil, err
			}
		}
		m := r.ready[0]
		r.ready[0], r.ready = Message{}, r.ready[1:]
		message := root(m.Header)
		if message.byte(messageKind) == kindBatch {
			r.owner = m.Owner
			return r.record(newBatch(message.child(messageHeader), m.Body))
		}
		if err := r.readDictionary(message.child(messageHeader), m.Body); err != nil {
			return nil, err
		}
	}
}

// receive takes one message from the stream.
func (r *Reader) receive() error {
	if r.ended {
		return io.EOF
	}
	m, err := r.next()
	if r.ended = errors.Is(err, io.EOF); r.ended {
		return r.applyDeltas()
	} else if err != nil {
		return err
	}
	message := root(m.Header)
	if want := message.int64(messageBodyLength); want > int64(len(m.Body)) {
		return malformed("a batch has %d of its %d bytes", len(m.Body), want)
	}
	switch kind := message.byte(messageKind); {
	case kind == kindBatch:
		r.waiting = append(r.waiting, m)
	case kind != kindDictionary:
		return malformed("a message after the schema is neither a batch nor a dictionary")
	case message.child(messageHeader).byte(dictionaryIsDelta) == 0:
		r.waiting, r.debt = append(r.waiting, m), 0 // Later deltas extend these keys.
	default:
		if err := r.readDictionary(message.child(messageHeader), m.Body); err != nil {
			return err
		}
	}
	if r.debt -= int64(len(m.Header) + len(m.Body)); r.debt > 0 {
		return nil
	}
	return r.applyDeltas()
}

func (r *Reader) applyDeltas() (err error) {
	for _, d := range r.extended {
		if d.keys, err = joinKeys(append([]arrow.Array{d.keys}, d.deltas...)); err != nil {
			return fmt.Errorf("dictionary keys: %w", err)
		}
		d.deltas = nil
	}
	r.ready, r.waiting, r.extended, r.debt = r.waiting, nil, nil, 0
	return nil
}

// Each calls use for every remaining record.
func (r *Reader) Each(use func(arrow.Record) error) error {
	for {
		record, err := r.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = use(record)
		}
		if err != nil {
			return err
		}
	}
}

// nodes pairs fields with the flatbuffer's, which it consumes.
func (r *Reader) nodes(fields []types.Field, sent *[]table) []*node {
	nodes := make([]*node, len(fields))
	for i, f := range fields {
		field := (*sent)[0]
		*sent = (*sent)[1:]
		nodes[i] = &node{typ: f.Type.Arrow()}
		if !f.Type.IsDictionary() {
			nodes[i].children = r.nodes(f.Type.Fields, sent)
			continue
		}
		id, keys := field.child(fieldDictionary).int64(dictionaryID), f.Type.Elem()
		if r.dictionaries[id] == nil {
			typ := keys.Arrow()
			if kind := field.byte(fieldKind); kind == kindBinaryView || kind == kindStringView {
				keys.Form = types.View
			}
			r.dictionaries[id] = &dictionary{typ: typ, sent: &node{typ: keys.Arrow()}}
		}
		nodes[i].dictionary = r.dictionaries[id]
	}
	return nodes
}

func (r *Reader) record(b *batch) (arrow.Record, error) {
	columns := make([]arrow.Array, len(r.columns))
	for i, n := range r.columns {
		var err error
		if columns[i], err = b.column(n); err != nil {
			return nil, fmt.Errorf("column %q: %w", r.schema.Fields[i].Name, err)
		}
	}
	if len(b.nodes) != 0 || b.rows < 0 {
		return nil, malformed("a batch does not match the schema")
	}
	return array.NewRecord(r.arrowSchema, columns, b.rows), nil
}

func (r *Reader) readDictionary(header table, body []byte) error {
	d := r.dictionaries[header.int64(dictionaryID)]
	if d == nil {
		return malformed("the schema has no dictionary %d", header.int64(dictionaryID))
	}
	keys, err := newBatch(header.child(dictionaryBatch), body).column(d.sent)
	if err == nil && d.sent.typ.ID() != d.typ.ID() {
		keys, err = plainKeys(keys, d.typ)
	}
	switch {
	case err != nil:
		return fmt.Errorf("dictionary keys: %w", err)
	case header.byte(dictionaryIsDelta) == 0:
		d.keys = keys
		return nil
	case d.keys == nil:
		return malformed("a delta comes before its dictionary")
	case d.deltas == nil:
		r.extended, r.debt = append(r.extended, d), r.debt+int64(d.keys.Data().SizeInBytes())
	}
	d.deltas = append(d.deltas, keys)
	return nil
}

// plainKeys copies string or binary views into an array with offsets.
func plainKeys(views arrow.Array, typ arrow.DataType) (arrow.Array, error) {
	if err := validate(views); err != nil {
		return nil, err
	}
	values := array.NewBinaryViewData(views.Data())
	b := array.NewBinaryBuilder(memory.DefaultAllocator, typ.(arrow.BinaryDataType))
	for i := range values.Len() {
		switch {
		case values.IsNull(i):
			b.AppendNull()
		case b.DataLen()+len(values.Value(i)) > maxKeyBytes:
			return nil, errTooManyKeys
		default:
			b.Append(values.Value(i))
		}
	}
	return array.MakeFromData(b.NewArray().Data()), nil
}

const maxKeyBytes = 1<<31 - 1

var errTooManyKeys = fmt.Errorf("%w: more than %d bytes", types.ErrOverflow, maxKeyBytes)

func joinKeys(parts []arrow.Array) (arrow.Array, error) {
	var size uint64
	for _, part := range parts {
		if err := validate(part); err != nil {
			return nil, err
		}
		size += part.Data().SizeInBytes()
	}
	if size > maxKeyBytes {
		return nil, errTooManyKeys
	}
	return array.Concatenate(parts, memory.DefaultAllocator)
}

func validate(keys arrow.Array) error {
	schema := arrow.NewSchema([]arrow.Field{{Name: "keys", Type: keys.DataType(), Nullable: true}}, nil)
	return column.Validate(array.NewRecord(schema, []arrow.Array{keys}, int64(keys.Len())))
}
