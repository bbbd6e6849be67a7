package column

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"warpflight/cuda"
	"warpflight/gpu/types"
)

// spans places the bytes or elements of the rows, on the device and in the array.
type spans struct {
	// The column's rows reach length bytes or elements from first on, and stored
	// holds their offsets, less first.
	first, length int
	stored        []int32
	// offsets and buffer hold the array's offsets. Unless moved, these are the stored ones.
	offsets []int32
	buffer  *memory.Buffer
	moved   bool
}

// spans reads the offsets. In the array a row that is not live is empty, or of
// the type's fixed size.
func (d *download) spans() (spans, error) {
	buffer := d.zeros(offsetBytes)
	if d.c.length > 0 {
		var err error
		if buffer, err = d.fetch(d.c.dataExtent()); err != nil {
			return spans{}, err
		}
	}
	stored := arrow.GetData[int32](buffer.Bytes())
	first := stored[0]
	if first != 0 {
		for i := range stored {
			stored[i] -= first
		}
	}
	sp := spans{first: int(first), length: int(stored[d.c.length]), stored: stored, offsets: stored, buffer: buffer}
	fixed := d.as.Form == types.FixedSize
	if sp.moved = d.take != nil; !sp.moved {
		d.eachDead(func(row int) { sp.moved = sp.moved || fixed || stored[row] != stored[row+1] })
	}
	if sp.moved {
		if err := d.respan(&sp); err != nil {
			return spans{}, err
		}
	}
	for row := 0; fixed && row < d.rows; row++ {
		if size := sp.offsets[row+1] - sp.offsets[row]; size != d.as.Size {
			return spans{}, fmt.Errorf("%w: a value of length %d in a %s", types.ErrSizeMismatch, size, d.as.Arrow())
		}
	}
	return sp, nil
}

func (d *download) respan(sp *spans) error {
	sp.buffer = d.zeros((d.rows + 1) * offsetBytes)
	sp.offsets = arrow.GetData[int32](sp.buffer.Bytes())
	end := 0
	for row := range d.rows {
		if from := d.source(row); from != hidden {
			end += int(sp.stored[from+1] - sp.stored[from])
		} else if d.as.Form == types.FixedSize {
			end += int(d.as.Size)
		}
		sp.offsets[row+1] = int32(end)
	}
	return checkLimit(end, "string bytes or list elements")
}

// widened returns count integers of the given width.
func (d *download) widened(count, width int, value func(i int) int32) *memory.Buffer {
	buffer := d.alloc(count * width)
	out := ints{buffer.Bytes(), width}
	for i := range count {
		out.set(i, int(value(i)))
	}
	return buffer
}

// offsetBuffers returns the buffers that place the rows in the type's form, which
// is not that of string views.
func (d *download) offsetBuffers(sp spans) []*memory.Buffer {
	start := func(row int) int32 { return sp.offsets[row] }
	size := func(row int) int32 { return sp.offsets[row+1] - sp.offsets[row] }
	switch d.as.Form {
	case types.FixedSize:
		return nil
	case types.Large:
		return []*memory.Buffer{d.widened(d.rows+1, 8, start)}
	case types.View:
		return []*memory.Buffer{d.widened(d.rows, 4, start), d.widened(d.rows, 4, size)}
	case types.LargeView:
		return []*memory.Buffer{d.widened(d.rows, 8, start), d.widened(d.rows, 8, size)}
	default:
		return []*memory.Buffer{sp.buffer}
	}
}

func (d *download) stringBytes(sp spans) (*memory.Buffer, error) {
	all := d.claim(d.c.bytesExtent())
	if all == nil {
		return d.fetch(extent{d.c.Bytes() + cuda.Ptr(sp.first), sp.length})
	}
	reached := memory.SliceBuffer(all, sp.first, sp.length)
	d.owned = append(d.owned, reached)
	return reached, nil
}

func (d *download) strings() ([]*memory.Buffer, error) {
	sp, err := d.spans()
	if err != nil {
		return nil, err
	}
	bytes, err := d.stringBytes(sp)
	if err != nil {
		return nil, err
	}
	if sp.moved {
		stored := bytes.Bytes()
		bytes = d.zeros(int(sp.offsets[d.rows]))
		for row := range d.rows {
			if from := d.source(row); from != hidden {
				copy(bytes.Bytes()[sp.offsets[row]:], stored[sp.stored[from]:sp.stored[from+1]])
			}
		}
	}
	if d.as.Form == types.View {
		return []*memory.Buffer{d.stringViews(sp.offsets, bytes.Bytes()), bytes}, nil
	}
	return append(d.offsetBuffers(sp), bytes), nil
}

func (d *download) stringViews(offsets []int32, bytes []byte) *memory.Buffer {
	buffer := d.zeros(d.rows * viewBytes)
	views := arrow.GetData[arrow.ViewHeader](buffer.Bytes())
	for row := range views {
		views[row].SetBytes(bytes[offsets[row]:offsets[row+1]])
		if !views[row].IsInline() {
			views[row].SetIndexOffset(0, offsets[row])
		}
	}
	return buffer
}

func (d *download) lists() ([]*memory.Buffer, []arrow.ArrayData, error) {
	sp, err := d.spans()
	if err != nil {
		return nil, nil, err
	}
	elements, err := d.c.children[0].Slice(sp.first, sp.length)
	if err != nil {
		return nil, nil, err
	}
	defer elements.Release()
	child, err := d.child(elements, d.as.Fields[0], d.takeElements(sp))
	if err != nil {
		return nil, nil, err
	}
	if d.as.Form == types.Map && child.NullN()+child.Children()[0].NullN() > 0 {
		return nil, nil, fmt.Errorf("%w: a map has a null entry or key", types.ErrHasNulls)
	}
	return d.offsetBuffers(sp), []arrow.ArrayData{child}, nil
}

// takeElements returns the stored element behind each of the array's, or nil if
// none moved.
func (d *download) takeElements(sp spans) []int32 {
	if !sp.moved {
		return nil
	}
	take := make([]int32, sp.offsets[d.rows])
	for row := range d.rows {
		from, slots := d.source(row), take[sp.offsets[row]:sp.offsets[row+1]]
		for i := range slots {
			slots[i] = hidden
			if from != hidden {
				slots[i] = sp.stored[from] + int32(i)
			}
		}
	}
	return take
}
