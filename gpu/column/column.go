// Package column holds columns and tables in device memory, and moves them from
// and to Arrow.
//
// Columns and tables are immutable and reference counted: whoever is handed one
// releases it, and any goroutine may read or release it. Arrow data is validated
// before it reaches the device, so kernels may trust offsets and indices. The
// package computes only null counts; the operators are in package gpu.
package column

import (
	"math"
	"sync/atomic"

	"warpflight/cuda"
	"warpflight/gpu/types"
)

const (
	// MaxLen is the most rows, and the most string bytes, that a column holds.
	MaxLen = math.MaxInt32
	// UnknownNullCount stands for a null count that is found when first asked for.
	UnknownNullCount = -1

	wordBits    = 32
	wordBytes   = 4
	offsetBytes = 4
)

// Parts is what a column is made of.
type Parts struct {
	Type types.DataType
	Len  int
	// Data holds the values, the Len+1 int32 offsets of strings or lists, or a
	// dictionary's indices. Validity, if present, holds 32-bit words whose bits
	// past Len are arbitrary. Bytes holds the bytes of strings.
	Data, Validity, Bytes *cuda.Buffer
	// Children holds a list's elements, a struct's fields or a dictionary's keys.
	Children []*Column
	// NullCount may be UnknownNullCount. Without a bitmap it is not read.
	NullCount int
	// DistinctKeys promises that a dictionary's keys are pairwise unequal.
	DistinctKeys bool
}

// Column is a sequence of values of one type in device memory.
type Column struct {
	typ                   types.DataType
	length                int
	dataRow, validityRow  int // Where row 0 lies in data and in validity.
	data, validity, bytes *cuda.Buffer
	children              []*Column
	distinctKeys          bool
	increases, bounds     Range
	nulls                 atomic.Int64
	refs                  atomic.Int64
}

// New makes a column that takes over the buffers and children of p. It checks
// nothing; the factories of package gpu do.
func New(p Parts) *Column {
	c := &Column{
		typ: p.Type, length: p.Len, data: p.Data, validity: p.Validity, bytes: p.Bytes,
		children: p.Children, distinctKeys: p.DistinctKeys,
	}
	c.refs.Store(1)
	c.SetNullCount(p.NullCount)
	return c
}

// ValidityBytes returns the size of a bitmap for that many rows.
func ValidityBytes(rows int) int64 { return (int64(rows) + wordBits - 1) / wordBits * wordBytes }

// Type returns the type of the values.
func (c *Column) Type() types.DataType { return c.typ }

// Len returns the number of rows.
func (c *Column) Len() int { return c.length }

// Data returns the address of the first row's value, offset or index. Offsets
// need not start at 0. Structs and Empty columns have no data.
func (c *Column) Data() cuda.Ptr {
	if c.data == nil {
		return 0
	}
	return c.data.Ptr() + cuda.Ptr(c.dataRow*DataWidth(c.typ))
}

// DataWidth returns the bytes that one row of type t takes in Data.
func DataWidth(t types.DataType) int {
	switch t.ID {
	case types.String, types.List:
		return offsetBytes
	case types.Dictionary32:
		return t.Index.Width()
	default:
		return t.Width()
	}
}

// Validity returns the word and the bit in it that hold the first row's validity.
// The address is 0 if there is no bitmap or it is known to hold no null. An Empty
// column has no bitmap, though all its rows are null.
func (c *Column) Validity() (words cuda.Ptr, bit int) {
	if c.nulls.Load() == 0 {
		return 0, 0
	}
	return c.Bitmap()
}

// Bitmap is Validity whatever the null count, for filling in a new column.
func (c *Column) Bitmap() (words cuda.Ptr, bit int) {
	if c.validity == nil {
		return 0, 0
	}
	return c.validity.Ptr() + cuda.Ptr(c.validityRow/wordBits*wordBytes), c.validityRow % wordBits
}

// Bytes returns the address that the offsets of strings count from.
func (c *Column) Bytes() cuda.Ptr { return c.bytes.Ptr() }

// BytesBuffer returns the buffer behind Bytes, borrowed.
func (c *Column) BytesBuffer() *cuda.Buffer { return c.bytes }

// ValidityBuffer returns the buffer behind Bitmap, borrowed. It starts at the first row before any slicing.
func (c *Column) ValidityBuffer() *cuda.Buffer { return c.validity }

// BytesLen returns the size of the buffer at Bytes, of which a slice uses a part.
func (c *Column) BytesLen() int64 { return c.bytes.Len() }

// Children returns, borrowed, a list's whole child, a struct's fields (sliced
// like the struct) or a dictionary's keys.
func (c *Column) Children() []*Column { return c.children }

// DistinctKeys reports whether a dictionary's keys are known to be pairwise
// unequal, so that rows may be compared by their indices.
func (c *Column) DistinctKeys() bool { return c.distinctKeys }

// Retain adds a reference and returns c.
func (c *Column) Retain() *Column {
	if c != nil {
		c.refs.Add(1)
	}
	return c
}

// TryRetain adds a reference and returns true, unless c is nil or its last one has been released.
func (c *Column) TryRetain() bool {
	for c != nil {
		refs := c.refs.Load()
		if refs <= 0 {
			break
		}
		if c.refs.CompareAndSwap(refs, refs+1) {
			return true
		}
	}
	return false
}

// Release drops a reference; the last one frees the memory. A nil c is ignored.
func (c *Column) Release() {
	if c == nil || c.refs.Add(-1) != 0 {
		return
	}
	c.data.Release()
	c.validity.Release()
	c.bytes.Release()
	ReleaseAll(c.children)
}

// Held reports whether anyone but the caller holds the column itself, and not just a view of its buffers.
func (c *Column) Held() bool { return c.refs.Load() > 1 }

// RetainBuffers appends a new reference to each buffer that the column keeps alive.
func (c *Column) RetainBuffers(buffers []*cuda.Buffer) []*cuda.Buffer {
	for _, b := range []*cuda.Buffer{c.data, c.validity, c.bytes} {
		if b != nil {
			buffers = append(buffers, b.Retain())
		}
	}
	for _, child := range c.children {
		buffers = child.RetainBuffers(buffers)
	}
	return buffers
}

// ReleaseAll releases each of the columns.
func ReleaseAll(columns []*Column) {
	for _, c := range columns {
		c.Release()
	}
}

// RetainAll returns a new slice with a new reference to each of the columns.
func RetainAll(columns []*Column) []*Column {
	out := make([]*Column, len(columns))
	for i, c := range columns {
		out[i] = c.Retain()
	}
	return out
}
