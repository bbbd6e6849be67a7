package column

import (
	"encoding/binary"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"warpflight/gpu/types"
)

// Arrow's view of a string: a length, then up to 12 bytes inline or else a prefix,
// a buffer number and an offset.
const (
	viewBytes       = 16
	viewInlineBytes = 12
	viewPrefixBytes = 4
)

// run is a range of rows of a host array. Its methods number rows from the start
// of the range, and all but buffer rely on the range having been validated.
type run struct {
	data arrow.ArrayData
	// first counts from the start of the buffers, so it includes the array's offset.
	first, rows int
}

func whole(data arrow.ArrayData) run { return run{data, data.Offset(), data.Len()} }

// storage returns the Arrow type that says how the buffers are laid out.
func (r run) storage() arrow.DataType {
	t := r.data.DataType()
	for {
		ext, ok := t.(arrow.ExtensionType)
		if !ok {
			return t
		}
		t = ext.StorageType()
	}
}

func (r run) buffer(i int) []byte {
	if buffers := r.data.Buffers(); i < len(buffers) && buffers[i] != nil {
		return buffers[i].Bytes()
	}
	return nil
}

// child returns a range of the rows of child i.
func (r run) child(i, first, rows int) run {
	data := r.data.Children()[i]
	return run{data, data.Offset() + first, rows}
}

// keys returns a dictionary's keys, which an array with no rows may lack.
func (r run) keys() (arrow.ArrayData, bool) {
	keys, _ := r.data.Dictionary().(*array.Data)
	return keys, keys != nil
}

func (r run) valid(row int) bool {
	bitmap := r.buffer(0)
	if len(bitmap) == 0 {
		return r.data.DataType().ID() != arrow.NULL
	}
	return bitutil.BitIsSet(bitmap, r.first+row)
}

func (r run) nullCount() int {
	switch bitmap := r.buffer(0); {
	case r.storage().ID() == arrow.NULL:
		return r.rows
	case len(bitmap) == 0 || r.rows == 0:
		return 0
	default:
		return r.rows - bitutil.CountSetBits(bitmap, r.first, r.rows)
	}
}

// width returns the bytes that a row takes in buffer 1, or 0 if it takes none or a bit.
func (r run) width() int {
	switch t := r.storage().(type) {
	case *arrow.FixedSizeBinaryType:
		return t.ByteWidth
	case *arrow.DictionaryType:
		return r.indexType().Width()
	case arrow.BinaryViewDataType:
		return viewBytes
	case arrow.OffsetsDataType:
		return t.OffsetTypeTraits().BytesRequired(1)
	case arrow.FixedWidthDataType:
		return t.BitWidth() / 8
	}
	return 0
}

func (r run) indexType() types.ID {
	dict, _ := r.storage().(*arrow.DictionaryType)
	index, _ := types.FromArrow(dict.IndexType)
	return index.ID
}

// values returns the part of buffer 1 that holds the rows.
func (r run) values() []byte {
	width := r.width()
	return r.buffer(1)[r.first*width : (r.first+r.rows)*width]
}

// offsets returns the rows+1 offsets of strings or lists.
func (r run) offsets() ints {
	width := r.width()
	return ints{r.buffer(1)[r.first*width : (r.first+r.rows+1)*width], width}
}

// listViews returns where each list view starts and how long it is.
func (r run) listViews() (starts, sizes ints) {
	width := r.width()
	return ints{r.values(), width}, ints{r.buffer(2)[r.first*width:], width}
}

// view returns the header of a string view, its length and, if it is not inline,
// the buffer and the offset that it points at.
func (r run) view(row int) (header []byte, length, buffer, offset int) {
	header = r.buffer(1)[(r.first+row)*viewBytes:][:viewBytes]
	words := ints{header, 4}
	return header, words.at(0), words.at(2), words.at(3)
}

func (r run) viewed(row int) []byte {
	header, length, buffer, offset := r.view(row)
	if length <= viewInlineBytes {
		return header[4 : 4+length]
	}
	return r.buffer(2 + buffer)[offset : offset+length]
}

// reader returns a function that gives the bytes of a valid row of a flat array.
func (r run) reader() func(row int) []byte {
	switch r.storage().(type) {
	case *arrow.BooleanType:
		bytes := []byte{0, 1}
		return func(row int) []byte {
			if bitutil.BitIsSet(r.buffer(1), r.first+row) {
				return bytes[1:]
			}
			return bytes[:1]
		}
	case arrow.BinaryViewDataType:
		return r.viewed
	case arrow.OffsetsDataType:
		offsets, bytes := r.offsets(), r.buffer(2)
		return func(row int) []byte { return bytes[offsets.at(row):offsets.at(row+1)] }
	}
	values, width := r.values(), r.width()
	return func(row int) []byte { return values[row*width : (row+1)*width] }
}

// ints is an array of little-endian integers of one width.
type ints struct {
	bytes []byte
	width int
}

// at reads a signed integer of 4 or 8 bytes.
func (a ints) at(i int) int {
	if a.width == 4 {
		return int(int32(binary.LittleEndian.Uint32(a.bytes[i*4:])))
	}
	return int(binary.LittleEndian.Uint64(a.bytes[i*8:]))
}

// unsigned reads an unsigned integer of any width.
func (a ints) unsigned(i int) uint64 {
	switch a.width {
	case 1:
		return uint64(a.bytes[i])
	case 2:
		return uint64(binary.LittleEndian.Uint16(a.bytes[i*2:]))
	case 4:
		return uint64(binary.LittleEndian.Uint32(a.bytes[i*4:]))
	}
	return binary.LittleEndian.Uint64(a.bytes[i*8:])
}

func (a ints) set(i, value int) {
	switch a.width {
	case 1:
		a.bytes[i] = byte(value)
	case 2:
		binary.LittleEndian.PutUint16(a.bytes[i*2:], uint16(value))
	case 4:
		binary.LittleEndian.PutUint32(a.bytes[i*4:], uint32(value))
	default:
		binary.LittleEndian.PutUint64(a.bytes[i*8:], uint64(value))
	}
}
