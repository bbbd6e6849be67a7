package catalog

import (
	"sync/atomic"

	"warpflight/cuda"
	"warpflight/exec/resident"
	"warpflight/exec/store"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
)

const (
	// A chunk is held two or three times while it is made, and a scan holds two. So its plain
	// rows take up to one part in chunkShare of the device budget, or smallChunkBytes.
	chunkShare, smallChunkBytes = 12, 4 << 30
	// Each chunk costs every query some waits. From largeBudget on, one may take one part in largeShare of what is free.
	largeBudget, largeShare = 32 << 30, 4
)

// chunkBytes bounds the plain rows of a chunk that is made while that much of the pool is in use.
func chunkBytes(pool *cuda.Pool, inUse int64) int64 {
	bytes := min(smallChunkBytes, max(1, pool.Limit()/chunkShare))
	if pool.Limit() >= largeBudget {
		return max(bytes, (pool.Limit()-inUse)/largeShare)
	}
	return bytes
}

// Chunk is some consecutive rows of a table, as they are stored. It is immutable and
// reference counted, and stays the same from one version of a table to the next.
// Its columns may be anywhere; a Cursor brings them to the device.
type Chunk struct {
	*content
	// saved is where the rows lie on disk. It has no file unless a durable catalog stores them.
	saved store.Segment
	// continues says that the rows were cut from one segment with those that precede them in its file.
	continues bool
	// full says that one column could not hold these rows and those that follow.
	full bool
}

// content is what a chunk shares with its saved copy.
type content struct {
	columns []stored
	rows    int
	bytes   int64 // Of the plain rows, roughly.
	source  atomic.Pointer[source]
	refs    atomic.Int64
}

// stored is one column of a chunk.
type stored struct {
	cell *resident.Cell
	// form is nil until a restored column is first read, and described until it is packed or first asked for.
	form      atomic.Pointer[Form]
	described atomic.Pointer[gpu.Description]
}

// Form is how a column of a chunk is packed, wherever it is.
type Form struct {
	// Type is that of the values, and Code that of what is stored for them.
	Type, Code types.DataType
	// Keys, unless it is nil, holds the strings that the codes index. Chunks share it where they can.
	Keys   *resident.Cell
	Bounds expr.Bounds

	increases column.Range
}

// formOf returns the form of c, which takes over keys.
func formOf(c pipeline.Packed, keys *resident.Cell) *Form {
	return &Form{Type: c.Type, Code: c.Data.Type(), Keys: keys, Bounds: c.Bounds, increases: c.Increases}
}

func (f *Form) isPlain() bool { return f.Keys == nil && f.Code.Width() == f.Type.Width() }

// newChunk returns a chunk whose columns the caller fills in.
func newChunk(columns, rows int, bytes int64) *Chunk {
	c := &Chunk{content: &content{columns: make([]stored, columns), rows: rows, bytes: bytes}}
	c.refs.Store(1)
	return c
}

// plainChunk borrows t. cache may be nil.
func plainChunk(cache *resident.Cache, t *column.Table) *Chunk {
	c := newChunk(t.NumCols(), t.NumRows(), t.DeviceBytes())
	for i, values := range t.Columns() {
		c.columns[i].cell = cache.Add(values)
		c.columns[i].form.Store(formOf(pipeline.Plain(values), nil))
	}
	return c
}

// NumRows returns the number of rows.
func (c *Chunk) NumRows() int { return c.rows }

// Form returns, borrowed, that of column i. It is nil if the column has not been read since a restart.
func (c *Chunk) Form(i int) *Form { return c.columns[i].form.Load() }

// Retain adds a reference and returns c.
func (c *Chunk) Retain() *Chunk {
	c.refs.Add(1)
	c.saved.File.Retain()
	return c
}

// Release drops a reference. A nil c is ignored.
func (c *Chunk) Release() {
	if c == nil {
		return
	}
	if c.saved.File.Release(); c.refs.Add(-1) != 0 {
		return
	}
	for i := range c.columns {
		if c.columns[i].cell.Release(); c.Form(i) != nil {
			c.Form(i).Keys.Release()
		}
	}
	if from := c.source.Load(); from != nil {
		from.File.Release()
	}
}
