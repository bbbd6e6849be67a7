package column

import (
	"encoding/binary"

	"warpflight/cuda"
	"warpflight/gpu/types"
)

// Outline is a column without the contents of its buffers. With those, it makes the column again.
type Outline struct {
	typ                types.DataType
	length, nulls, bit int
	sizes              [3]int64 // Of data, validity and bytes, or absent.
	children           []Outline
	distinctKeys       bool
	increases          Range
}

const absent = -1

// Span is a range of device memory that holds part of a column.
type Span struct {
	Ptr   cuda.Ptr
	Bytes int64
	// Base, unless it is 0, must be subtracted from each of the span's int32 values in a copy.
	Base int32
}

// Outline describes c, and appends the spans that hold its rows and no others. It waits for s if there are offsets.
func (c *Column) Outline(s *cuda.Stream, spans []Span) (_ Outline, _ []Span, err error) {
	o := Outline{
		typ: c.typ, length: c.length, nulls: c.KnownNullCount(), sizes: [3]int64{absent, absent, absent},
		distinctKeys: c.distinctKeys, increases: c.increases,
	}
	var first, end int32
	if c.data != nil {
		values := c.length
		if c.typ.ID == types.String || c.typ.ID == types.List {
			if first, end, err = c.offsetRange(s); err != nil {
				return o, nil, err
			}
			values++
		}
		o.sizes[0] = int64(values) * int64(DataWidth(c.typ))
		spans = append(spans, Span{c.Data(), o.sizes[0], first})
	}
	if words, bit := c.Validity(); words != 0 {
		o.bit, o.sizes[1] = bit, ValidityBytes(bit+c.length)
		spans = append(spans, Span{Ptr: words, Bytes: o.sizes[1]})
	}
	if c.bytes != nil {
		o.sizes[2] = int64(end - first)
		spans = append(spans, Span{Ptr: c.Bytes() + cuda.Ptr(first), Bytes: o.sizes[2]})
	}
	o.children = make([]Outline, len(c.children))
	for i, child := range c.children {
		if c.typ.ID == types.List {
			child = child.slice(int(first), int(end-first))
			defer child.Release()
		}
		if o.children[i], spans, err = child.Outline(s, spans); err != nil {
			return o, nil, err
		}
	}
	return o, spans, nil
}

func (c *Column) offsetRange(s *cuda.Stream) (first, end int32, err error) {
	var host [2 * offsetBytes]byte
	err = s.DownloadAll(cuda.Range{Host: host[:offsetBytes], Device: c.Data()},
		cuda.Range{Host: host[offsetBytes:], Device: c.Data() + cuda.Ptr(c.length*offsetBytes)})
	return int32(binary.LittleEndian.Uint32(host[:])), int32(binary.LittleEndian.Uint32(host[offsetBytes:])), err
}

// Allocate returns such a column, and appends the spans that the caller fills, in the order that Outline gave them.
func (o Outline) Allocate(s *cuda.Stream, spans []Span) (_ *Column, _ []Span, err error) {
	c := New(Parts{Type: o.typ, Len: o.length, DistinctKeys: o.distinctKeys, Children: make([]*Column, len(o.children))})
	c.validityRow, c.increases = o.bit, o.increases
	for i, buffer := range []**cuda.Buffer{&c.data, &c.validity, &c.bytes} {
		if o.sizes[i] != absent && err == nil {
			*buffer, err = s.Alloc(o.sizes[i])
			spans = append(spans, Span{Ptr: (*buffer).Ptr(), Bytes: o.sizes[i]})
		}
	}
	for i := 0; i < len(o.children) && err == nil; i++ {
		c.children[i], spans, err = o.children[i].Allocate(s, spans)
	}
	if err != nil {
		c.Release()
		return nil, nil, err
	}
	c.SetNullCount(o.nulls)
	return c, spans, nil
}

// Spans appends the spans of such a column, without their addresses.
func (o Outline) Spans(spans []Span) []Span {
	for _, size := range o.sizes {
		if size != absent {
			spans = append(spans, Span{Bytes: size})
		}
	}
	for _, child := range o.children {
		spans = child.Spans(spans)
	}
	return spans
}
