package arrowio

import (
	"bytes"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"warpflight/gpu/types"
)

// Sink takes a message, whose body is the concatenation of the pieces. They
// point into the record that was written, and stay valid as long as it does.
type Sink func(header []byte, body [][]byte) error

// Writer turns records into the messages of an IPC stream. It sends a
// dictionary again only when its bytes have changed.
type Writer struct {
	sink     Sink
	encoder  *ipc.Writer
	payloads collector
	keys     []arrow.ArrayData // the dictionaries that encoder has seen
	sent     map[int64]payload
}

// NewWriter sends the schema. The dictionaries of the records that follow must
// be in Go memory: the writer retains them, and leaves them to the collector.
func NewWriter(schema types.Schema, sink Sink) (*Writer, error) {
	header, err := schemaHeader(schema)
	if err != nil {
		return nil, err
	}
	return &Writer{sink: sink, sent: map[int64]payload{}}, sink(header, nil)
}

// Write sends a record, after those of its dictionaries that are new.
func (w *Writer) Write(record arrow.Record) error {
	var keys []arrow.ArrayData
	for _, col := range record.Columns() {
		keys = appendKeys(keys, col.Data())
	}
	// Arrow Go compares dictionaries approximately and would keep a stale one,
	// so an encoder never gets to see two.
	if w.encoder == nil || !slices.Equal(keys, w.keys) {
		w.encoder, w.keys = ipc.NewWriterWithPayloadWriter(&w.payloads, ipc.WithSchema(record.Schema())), keys
		for _, data := range keys {
			data.Retain()
		}
	}
	w.payloads = nil
	if err := w.encoder.Write(record); err != nil {
		return err
	}
	for _, p := range w.payloads {
		if !w.isNews(p) {
			continue
		}
		if err := w.sink(p.header, p.body); err != nil {
			return err
		}
	}
	return nil
}

// isNews reports whether the receiver lacks p, and takes note that it will not.
func (w *Writer) isNews(p payload) bool {
	message := root(p.header)
	if kind := message.byte(messageKind); kind != kindDictionary {
		return kind == kindBatch
	}
	id := message.child(messageHeader).int64(dictionaryID)
	last := w.sent[id]
	w.sent[id] = p
	return !bytes.Equal(last.header, p.header) || !slices.EqualFunc(last.body, p.body, bytes.Equal)
}

func appendKeys(keys []arrow.ArrayData, data arrow.ArrayData) []arrow.ArrayData {
	if dictionary, _ := data.Dictionary().(*array.Data); dictionary != nil {
		return append(keys, dictionary)
	}
	for _, child := range data.Children() {
		keys = appendKeys(keys, child)
	}
	return keys
}

type payload struct {
	header []byte
	body   [][]byte
}

// Write keeps the piece itself. Arrow Go passes the record's buffers, which do
// not change, and so they reach the sink without a copy.
func (p *payload) Write(piece []byte) (int, error) {
	p.body = append(p.body, piece)
	return len(piece), nil
}

// collector is an ipc.PayloadWriter that keeps what it is given.
type collector []payload

func (*collector) Start() error { return nil }
func (*collector) Close() error { return nil }

func (c *collector) WritePayload(from ipc.Payload) error {
	meta := from.Meta()
	defer meta.Release()
	p := payload{header: pad(slices.Clone(meta.Bytes()))}
	err := from.SerializeBody(&p)
	*c = append(*c, p)
	return err
}
