// Package column holds columns and tables in device memory, and moves them from
// and to Arrow.
//
// Columns and tables are immutable and reference counted: whoever is handed one
// releases it, and any goroutine may read or release it. Arrow data is validated
// before it reaches the device, so kernels may trust offsets and indices. The
// package computes nothing; the operators are in package gpu.
package column

import (
	"fmt"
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

// DeviceBytes returns the size of the buffers that the column keeps alive.
func (c *Column) DeviceBytes() int64 {
	total := c.data.Len() + c.validity.Len() + c.bytes.Len()
	for _, child := range c.children {
		total += child.DeviceBytes()
	}
	return total
}

// Retain adds a reference and returns c.
func (c *Column) Retain() *Column {
	if c != nil {
		c.refs.Add(1)
	}
	return c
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

// share returns a new column over c's buffers, which takes over the children.
func (c *Column) share(t types.DataType, children []*Column) *Column {
	out := New(Parts{
		Type: t, Len: c.length, Data: c.data.Retain(), Validity: c.validity.Retain(), Bytes: c.bytes.Retain(),
		Children: children, NullCount: int(c.nulls.Load()), DistinctKeys: c.distinctKeys,
	})
	out.dataRow, out.validityRow = c.dataRow, c.validityRow
	return out
}

func checkSlice(offset, length, rows int) error {
	if offset < 0 || length < 0 || length > rows-offset {
		return fmt.Errorf("%w: slice of %d rows at row %d of %d", types.ErrOutOfRange, length, offset, rows)
	}
	return nil
}

// Slice returns length rows from offset on, without copying them.
func (c *Column) Slice(offset, length int) (*Column, error) {
	if err := checkSlice(offset, length, c.length); err != nil {
		return nil, err
	}
	return c.slice(offset, length), nil
}

func (c *Column) slice(offset, length int) *Column {
	if length == c.length {
		return c.Retain()
	}
	children := make([]*Column, len(c.children))
	for i, child := range c.children {
		if c.typ.ID == types.Struct {
			children[i] = child.slice(offset, length)
		} else {
			children[i] = child.Retain()
		}
	}
	out := c.share(c.typ, children)
	out.length = length
	out.dataRow += offset
	out.validityRow += offset
	switch int(c.nulls.Load()) {
	case 0:
	case c.length:
		out.SetNullCount(length)
	default:
		out.SetNullCount(UnknownNullCount)
	}
	return out
}

// WithType returns the same rows under a type t of the same storage. Between a
// dictionary and an integer type it gives the indices.
func (c *Column) WithType(t types.DataType) *Column {
	children := make([]*Column, len(t.Fields))
	for i, f := range t.Fields {
		if child := c.children[i]; child.typ.Identical(f.Type) {
			children[i] = child.Retain()
		} else {
			children[i] = child.WithType(f.Type)
		}
	}
	return c.share(t, children)
}

// WithChildren returns the same lists or structs, of type t, over other children
// of the same lengths. It borrows them.
func (c *Column) WithChildren(t types.DataType, children []*Column) *Column {
	return c.share(t, RetainAll(children))
}

// WithKeys returns a dictionary with the indices of c, which is a dictionary or
// an integer column, over the given keys. It borrows keys, and its ordered flag
// is clear.
func (c *Column) WithKeys(keys *Column, distinct bool) *Column {
	index := c.typ.ID
	if c.typ.IsDictionary() {
		index = c.typ.Index
	}
	out := c.share(types.DictionaryOf(index, keys.typ), []*Column{keys.Retain()})
	out.distinctKeys = distinct
	return out
}

// Range holds, if it is Known, every value of a type that is stored as an integer.
type Range struct {
	Low, High int64
	Known     bool
}

// Increases returns a known range only if no value is null, and each is above the one before.
func (c *Column) Increases() Range { return c.increases }

// Increasing returns the same rows, which are trusted to increase within a range.
func (c *Column) Increasing(within Range) *Column {
	out := c.WithType(c.typ)
	out.increases = within
	return out
}

// Bounds returns a range that is known if the column was made by Bounded.
func (c *Column) Bounds() Range { return c.bounds }

// Bounded returns the same rows, whose values are trusted to lie within a range.
func (c *Column) Bounded(within Range) *Column {
	out := c.Increasing(c.increases)
	out.bounds = within
	return out
}

// AsOffsets returns a string or list column of type t, without nulls, whose offsets
// are the Int32 values of c. It takes over the bytes or the child.
func (c *Column) AsOffsets(t types.DataType, bytes *cuda.Buffer, children ...*Column) *Column {
	out := New(Parts{Type: t, Len: c.length - 1, Data: c.data.Retain(), Bytes: bytes, Children: children})
	out.dataRow = c.dataRow
	return out
}

// WithValidity returns the same values under another bitmap, which it takes over.
// The bitmap starts at the first row; nil means no nulls. An Empty column stays
// all null.
func (c *Column) WithValidity(bitmap *cuda.Buffer, nullCount int) *Column {
	out := c.share(c.typ, RetainAll(c.children))
	if c.typ.ID == types.Empty {
		bitmap.Release()
		return out
	}
	out.validity.Release()
	out.validity, out.validityRow = bitmap, 0
	out.SetNullCount(nullCount)
	return out
}

// SetNullCount records the number of nulls, or UnknownNullCount, after the bitmap
// of a new column has been filled in. The count is trusted.
func (c *Column) SetNullCount(n int) {
	switch {
	case c.typ.ID == types.Empty:
		n = c.length
	case c.validity == nil || c.length == 0:
		n = 0
	}
	c.nulls.Store(int64(n))
}

// KnownNullCount returns the number of nulls, or UnknownNullCount, without
// touching the device.
func (c *Column) KnownNullCount() int { return int(c.nulls.Load()) }
