package column

import (
	"github.com/apache/arrow/go/v17/arrow/memory"

	"warpflight/cuda"
	"warpflight/gpu/types"
)

// aheadStringBytes bounds the string buffers that one record reads whole, which
// is quicker than first to learn from the offsets what part it needs.
const aheadStringBytes = 2 << 20

// extent is a range of device memory.
type extent struct {
	start cuda.Ptr
	size  int
}

func (c *Column) validityExtent() extent {
	words, bit := c.Bitmap()
	return extent{words, int(ValidityBytes(bit + c.length))}
}

func (c *Column) dataExtent() extent {
	rows := c.length
	if c.typ.ID == types.String || c.typ.ID == types.List {
		rows++
	}
	return extent{c.Data(), rows * DataWidth(c.typ)}
}

func (c *Column) bytesExtent() extent { return extent{c.Bytes(), int(c.BytesLen())} }

// readAhead copies, in one go, every buffer of the columns whose place is known
// without reading another. So a small record costs one wait for the device.
func (e *Exporter) readAhead(s *cuda.Stream, columns []*Column) error {
	var ranges []cuda.Range
	want := func(x extent) {
		if x.start != 0 && x.size > 0 && e.ahead[x] == nil {
			buffer := memory.NewResizableBuffer(e.mem)
			buffer.Resize(x.size)
			e.ahead[x], ranges = buffer, append(ranges, cuda.Range{Host: buffer.Bytes(), Device: x.start})
		}
	}
	spare := aheadStringBytes
	var visit func(c *Column)
	visit = func(c *Column) {
		if c.length == 0 {
			return
		}
		if words, _ := c.Validity(); words != 0 {
			want(c.validityExtent())
		}
		want(c.dataExtent())
		if bytes := c.bytesExtent(); bytes.size <= spare {
			want(bytes)
			spare -= bytes.size
		}
		for _, child := range c.children {
			if _, known := e.previous[child]; !known && c.typ.ID != types.List {
				visit(child)
			}
		}
	}
	for _, c := range columns {
		visit(c)
	}
	return s.DownloadAll(ranges...)
}

// claim returns what was read ahead from x, or nil. Its taker may change it, so there is only one.
func (d *download) claim(x extent) *memory.Buffer {
	buffer := d.ahead[x]
	if buffer != nil {
		delete(d.ahead, x)
		d.owned = append(d.owned, buffer)
	}
	return buffer
}

func (e *Exporter) dropUnclaimed() {
	for _, buffer := range e.ahead {
		buffer.Release()
	}
	clear(e.ahead)
}
