package catalog

import (
	"slices"
	"sync/atomic"

	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

// Table is one immutable version of a table: a schema and its rows, as a list
// of chunks in device memory. It is reference counted and may be shared
// between goroutines and streams.
type Table struct {
	schema types.Schema
	chunks []*column.Table
	rows   int64
	refs   atomic.Int64

	described  []descriptions // for each chunk
	statistics []atomic.Pointer[Statistics]
}

// NewTable makes a table of the given chunks and takes them over. The chunks
// must have the schema's types, and the work that fills them must be finished.
func NewTable(schema types.Schema, chunks ...*column.Table) *Table {
	t := &Table{schema: schema, chunks: chunks, statistics: make([]atomic.Pointer[Statistics], len(schema.Fields))}
	for _, chunk := range chunks {
		t.described = append(t.described, make(descriptions, len(schema.Fields)))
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
func (t *Table) Chunks() []*column.Table { return t.chunks }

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

// followedBy returns a new version that shares the first n chunks of t, and then those of back.
func (t *Table) followedBy(n int, back *Table) *Table {
	next := &Table{
		schema: t.schema, chunks: slices.Concat(t.chunks[:n], back.chunks), described: slices.Concat(t.described[:n], back.described),
		statistics: make([]atomic.Pointer[Statistics], len(t.statistics)),
	}
	for _, chunk := range next.chunks {
		next.rows += int64(chunk.Retain().NumRows())
	}
	return next.Retain()
}

func releaseAll(chunks []*column.Table) {
	for _, chunk := range chunks {
		chunk.Release()
	}
}
