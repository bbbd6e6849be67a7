package catalog

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

// Table is one immutable version of a table: a schema and its rows, as a list
// of chunks. It is reference counted and may be shared
// between goroutines and streams.
type Table struct {
	schema types.Schema
	chunks []*Chunk
	rows   int64
	refs   atomic.Int64

	statistics []atomic.Pointer[Statistics]
	counts     sync.Map
}

// NewTable is TableOf for chunks that stay plain, and on the device. It is for tests.
func NewTable(schema types.Schema, tables ...*column.Table) *Table {
	defer releaseAll(tables)
	chunks := make([]*Chunk, len(tables))
	for i, t := range tables {
		chunks[i] = plainChunk(nil, t)
	}
	return TableOf(schema, chunks...)
}

// TableOf makes a table of the given chunks and takes them over. The chunks
// must have the schema's types, and the work that fills them must be finished.
func TableOf(schema types.Schema, chunks ...*Chunk) *Table {
	t := &Table{schema: schema, chunks: chunks, statistics: make([]atomic.Pointer[Statistics], len(schema.Fields))}
	for _, chunk := range chunks {
		t.rows += int64(chunk.NumRows())
	}
	t.refs.Store(1)
	return t
}

// Schema returns the schema that the table was uploaded with.
func (t *Table) Schema() types.Schema { return t.schema }

// NumRows returns the number of rows in all chunks together.
func (t *Table) NumRows() int64 { return t.rows }

// Chunks returns the chunks in order of ingest. They are borrowed from t. A
// table without rows has none, and the chunks of a dictionary column may have
// different keys.
func (t *Table) Chunks() []*Chunk { return t.chunks }

// Retain adds a reference and returns t.
func (t *Table) Retain() *Table {
	t.refs.Add(1)
	return t
}

// Release drops a reference; the last one frees the chunks. The caller first
// waits for any stream on which it queued work that reads them. A nil table is
// ignored.
func (t *Table) Release() {
	if t != nil && t.refs.Add(-1) == 0 {
		releaseAll(t.chunks)
	}
}

// Concatenate returns a table that shares the chunks of some, which it borrows. Each must be appendable to the first.
func Concatenate(tables ...*Table) (*Table, error) {
	if len(tables) == 0 {
		return nil, fmt.Errorf("%w: a table needs at least one part, if only for its schema", types.ErrInvalidArgument)
	}
	var chunks []*Chunk
	for i, t := range tables {
		if err := checkAppendable(tables[0].schema, t.schema); err != nil {
			return nil, fmt.Errorf("part %d differs from the first: %w", i+1, err)
		}
		chunks = append(chunks, t.chunks...)
	}
	for _, chunk := range chunks {
		chunk.Retain()
	}
	return TableOf(tables[0].schema, chunks...), nil
}

// followedBy returns a new version that shares the first n chunks of t, and then those of back.
func (t *Table) followedBy(n int, back *Table) *Table {
	chunks := slices.Concat(t.chunks[:n], back.chunks)
	for _, chunk := range chunks {
		chunk.Retain()
	}
	return TableOf(t.schema, chunks...)
}

func releaseAll[T interface{ Release() }](items []T) {
	for _, item := range items {
		item.Release()
	}
}
