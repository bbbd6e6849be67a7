package column

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"warpflight/cuda"
	"warpflight/gpu/types"
)

const (
	// hidden stands, among the rows to export, for a slot under a null parent.
	hidden = -1

	secondsPerDay = 86400
)

// download builds one Arrow array from a column.
type download struct {
	*Exporter
	s  *cuda.Stream
	c  *Column
	as types.DataType
	// take holds the column's row for each of the array's; nil means all, in order.
	take []int32
	rows int
	// live marks the rows that are neither null nor hidden; nil means all. The
	// others are zeros or empty, as the device may hold anything there.
	live  []byte
	owned []interface{ Release() }
}

func (e *Exporter) data(s *cuda.Stream, c *Column, as types.Field, take []int32) (*array.Data, error) {
	d := &download{Exporter: e, s: s, c: c, as: as.Type, take: take, rows: c.length}
	if take != nil {
		d.rows = len(take)
	}
	if as.Type.ID == types.Empty {
		return array.NewData(arrow.Null, d.rows, []*memory.Buffer{nil}, nil, d.rows, 0), nil
	}
	defer func() {
		for _, o := range d.owned {
			o.Release()
		}
	}()
	if err := d.readValidity(); err != nil {
		return nil, err
	}
	var (
		buffers  []*memory.Buffer
		children []arrow.ArrayData
		err      error
	)
	switch as.Type.ID {
	case types.String:
		buffers, err = d.strings()
	case types.List:
		buffers, children, err = d.lists()
	case types.Struct:
		children, err = d.structs()
	case types.Dictionary32:
		return d.dictionary(as.Nullable)
	default:
		buffers = make([]*memory.Buffer, 1)
		buffers[0], err = d.fixed()
	}
	if err != nil {
		return nil, err
	}
	validity, nulls := d.validity(as.Nullable)
	return array.NewData(as.Type.Arrow(), d.rows, append([]*memory.Buffer{validity}, buffers...), children, nulls, 0), nil
}

// alloc returns a buffer with arbitrary contents, which lives as long as d.
func (d *download) alloc(size int) *memory.Buffer {
	buffer := memory.NewResizableBuffer(d.mem)
	buffer.Resize(size)
	d.owned = append(d.owned, buffer)
	return buffer
}

func (d *download) zeros(size int) *memory.Buffer {
	buffer := d.alloc(size)
	clear(buffer.Bytes())
	return buffer
}

func (d *download) fetch(from extent) (*memory.Buffer, error) {
	if buffer := d.claim(from); buffer != nil {
		return buffer, nil
	}
	buffer := d.alloc(from.size)
	if from.size == 0 {
		return buffer, nil
	}
	return buffer, d.s.Download(buffer.Bytes(), from.start)
}

func (d *download) child(c *Column, as types.Field, take []int32) (*array.Data, error) {
	data, err := d.data(d.s, c, as, take)
	if err != nil {
		return nil, fmt.Errorf("field %q: %w", as.Name, err)
	}
	d.owned = append(d.owned, data)
	return data, nil
}

// source returns the column's row behind a row of the array, or hidden if that
// one is not live.
func (d *download) source(row int) int {
	switch {
	case d.live != nil && !bitutil.BitIsSet(d.live, row):
		return hidden
	case d.take != nil:
		return int(d.take[row])
	}
	return row
}

// eachDead visits the rows that are not live.
func (d *download) eachDead(visit func(row int)) {
	for i := 0; i < len(d.live); i += wordBytes {
		for dead := ^binary.LittleEndian.Uint32(d.live[i:]); dead != 0; dead &= dead - 1 {
			if row := i*8 + bits.TrailingZeros32(dead); row < d.rows {
				visit(row)
			}
		}
	}
}

// clearDead zeroes the values of the rows that are not live.
func (d *download) clearDead(values []byte, width int) {
	switch width {
	case 4:
		words := arrow.GetData[uint32](values)
		d.eachDead(func(row int) { words[row] = 0 })
	case 8:
		words := arrow.GetData[uint64](values)
		d.eachDead(func(row int) { words[row] = 0 })
	default:
		d.eachDead(func(row int) { clear(values[row*width : (row+1)*width]) })
	}
}

func (d *download) readValidity() error {
	var bitmap []byte
	words, bit := d.c.Validity()
	if words != 0 {
		buffer, err := d.fetch(d.c.validityExtent())
		if err != nil {
			return err
		}
		bitmap = buffer.Bytes()
	} else if d.take == nil {
		return nil
	}
	d.live = make([]byte, ValidityBytes(d.rows))
	if d.take == nil {
		bitutil.CopyBitmap(bitmap, bit, d.rows, d.live, 0)
	}
	for row, from := range d.take {
		if from != hidden && (bitmap == nil || bitutil.BitIsSet(bitmap, bit+int(from))) {
			bitutil.SetBit(d.live, row)
		}
	}
	if bitutil.CountSetBits(d.live, 0, d.rows) == d.rows {
		d.live = nil
	}
	return nil
}

// validity returns the array's bitmap and null count. A hidden row is null only if
// the field is nullable.
func (d *download) validity(nullable bool) (*memory.Buffer, int) {
	if d.live == nil {
		return nil, 0
	}
	bitmap := d.alloc(int(bitutil.BytesForBits(int64(d.rows))))
	copy(bitmap.Bytes(), d.live)
	for row, from := range d.take {
		if from == hidden && !nullable {
			bitutil.SetBit(bitmap.Bytes(), row)
		}
	}
	nulls := d.rows - bitutil.CountSetBits(bitmap.Bytes(), 0, d.rows)
	if nulls == 0 {
		return nil, 0
	}
	return bitmap, nulls
}

// values returns the rows' values or indices as the device stores them.
func (d *download) values() (*memory.Buffer, error) {
	width := DataWidth(d.c.typ)
	buffer, err := d.fetch(d.c.dataExtent())
	if err != nil {
		return nil, err
	}
	stored := buffer.Bytes()
	if d.take == nil {
		d.clearDead(stored, width)
		return buffer, nil
	}
	buffer = d.zeros(d.rows * width)
	for row := range d.rows {
		if from := d.source(row); from != hidden {
			copy(buffer.Bytes()[row*width:], stored[from*width:(from+1)*width])
		}
	}
	return buffer, nil
}

func (d *download) fixed() (*memory.Buffer, error) {
	buffer, err := d.values()
	if err != nil {
		return nil, err
	}
	stored := ints{buffer.Bytes(), d.as.Width()}
	switch {
	case d.as.ID == types.Bool8:
		buffer = d.alloc(int(bitutil.BytesForBits(int64(d.rows))))
		packBits(buffer.Bytes(), stored.bytes)
	case d.as.ID == types.DurationDays:
		return d.convert(types.Int64, func(row int) int { return stored.at(row) * secondsPerDay })
	case d.as.TimeOfDay && d.as.ID <= types.DurationMilliseconds:
		return d.convert(types.Int32, stored.at)
	}
	return buffer, nil
}

// convert returns the rows' values as integers of the given type.
func (d *download) convert(to types.ID, value func(row int) int) (*memory.Buffer, error) {
	buffer := d.alloc(d.rows * to.Width())
	out, greatest := ints{buffer.Bytes(), to.Width()}, to.MaxIndex()
	for row := range d.rows {
		v := value(row)
		if out.width < 8 && (v > greatest || v < -greatest-1) {
			return nil, fmt.Errorf("%w: %d does not fit the %s of a %s", types.ErrOverflow, v, to, d.as)
		}
		out.set(row, v)
	}
	return buffer, nil
}

// packBits sets a bit of bitmap for each byte of values that is not zero.
func packBits(bitmap, values []byte) {
	const lowBits, highBits, collect = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x0102040810204080
	for i := range bitmap {
		var eight [8]byte
		copy(eight[:], values[i*8:])
		word := binary.LittleEndian.Uint64(eight[:])
		// Each byte becomes 0 or 1, and the product lines those up in its top byte.
		bitmap[i] = byte(((word&highBits + highBits | word) >> 7 & lowBits) * collect >> 56)
	}
}

func (d *download) dictionary(nullable bool) (*array.Data, error) {
	indices, err := d.values()
	if err == nil && d.as.Index != d.c.typ.Index {
		stored := ints{indices.Bytes(), d.c.typ.Index.Width()}
		indices, err = d.convert(d.as.Index, func(row int) int { return int(stored.unsigned(row)) })
	}
	if err != nil {
		return nil, err
	}
	keys, err := d.exportKeys(d.s, d.c.children[0], d.as.Elem())
	if err != nil {
		return nil, err
	}
	defer keys.Release()
	validity, nulls := d.validity(nullable || keys.Len() == 0)
	return array.NewDataWithDictionary(d.as.Arrow(), d.rows, []*memory.Buffer{validity, indices}, nulls, 0, keys), nil
}

func (d *download) structs() ([]arrow.ArrayData, error) {
	take := d.take
	if d.live != nil {
		take = make([]int32, d.rows)
		for row := range take {
			take[row] = int32(d.source(row))
		}
	}
	children := make([]arrow.ArrayData, len(d.as.Fields))
	for i, field := range d.as.Fields {
		var err error
		if children[i], err = d.child(d.c.children[i], field, take); err != nil {
			return nil, err
		}
	}
	return children, nil
}
