package column

import (
	"fmt"

	"warpflight/cuda"
	"warpflight/gpu/types"
)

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
