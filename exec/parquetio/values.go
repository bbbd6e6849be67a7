package parquetio

import (
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"warpflight/gpu/types"
)

// values spreads the values of a run over the valid rows of an array.
func (n *node) values(l *leaf, r *run) (arrow.ArrayData, error) {
	t, s := n.field.Type, n.shape(r)
	switch {
	case t.ID == types.Empty:
		return array.NewData(arrow.Null, s.rows, []*memory.Buffer{nil}, nil, s.rows, 0), nil
	case t.IsDictionary():
		return dictionaryValues(t, s, l, r)
	case t.IsBoolean():
		bits := make([]byte, bitutil.BytesForBits(int64(s.rows)))
		for row, i := range s.validRows {
			bitutil.SetBitTo(bits, row, r.bytes[i] != 0)
		}
		return s.data(t, nil, bits), nil
	case t.ID == types.String && t.Form != types.FixedSize:
		return stringValues(t, s, r, l.scratch)
	}
	width := t.Arrow().Layout().Buffers[1].ByteWidth
	values, err := convert(l, t, r, width)
	if err != nil || s.nulls == 0 {
		return s.data(t, nil, values), err
	}
	spread := grow[byte](l.scratch, nil, s.rows*width)[:s.rows*width]
	clear(spread)
	for row, i := range s.validRows {
		copy(spread[row*width:], values[i*width:][:width])
	}
	return s.data(t, nil, spread), nil
}

// convert returns the values of a run as those of type t.
func convert(l *leaf, t types.DataType, r *run, width int) ([]byte, error) {
	stored := l.column.PhysicalType()
	one := converter(stored, t, r.width, width)
	if one == nil {
		return r.bytes, nil
	}
	values := grow[byte](l.scratch, nil, r.values*width)[:r.values*width]
	switch wide := t.ID == types.Decimal128; {
	case wide && stored == parquet.Types.Int32:
		widen(arrow.GetData[int64](values), arrow.GetData[int32](r.bytes)[:r.values])
	case wide && stored == parquet.Types.Int64:
		widen(arrow.GetData[int64](values), arrow.GetData[int64](r.bytes)[:r.values])
	case wide && stored == parquet.Types.FixedLenByteArray && r.width > 0 && r.width <= width:
		widenBigEndian(arrow.GetData[int64](values), r.bytes, r.width)
	default:
		for i := range r.values {
			if err := one(values[i*width:][:width], r.value(i)); err != nil {
				return nil, err
			}
		}
	}
	return values, nil
}

// widen makes two words of each integer.
func widen[T int32 | int64](words []int64, values []T) {
	for i, value := range values {
		words[2*i], words[2*i+1] = int64(value), int64(value)>>63
	}
}

func widenBigEndian(words []int64, values []byte, width int) {
	for i := range len(words) / 2 {
		value := values[i*width:][:width]
		low := int64(int8(value[0]))
		high := low >> 63
		for _, b := range value[1:] {
			low, high = low<<8|int64(b), high<<8|int64(uint64(low)>>56)
		}
		words[2*i], words[2*i+1] = low, high
	}
}

// validRows yields each valid row with the number of its value.
func (s shape) validRows(yield func(row, value int) bool) {
	value := 0
	for row := range s.rows {
		if s.valid(row) {
			if !yield(row, value) {
				return
			}
			value++
		}
	}
}

func stringValues(t types.DataType, s shape, r *run, scratch *Scratch) (arrow.ArrayData, error) {
	if t.Form == types.Large {
		return s.data(t, nil, stringOffsets[int64](s, r, scratch), r.bytes), nil
	}
	if len(r.bytes) > math.MaxInt32 {
		return nil, errTooLarge
	}
	return s.data(t, nil, stringOffsets[int32](s, r, scratch), r.bytes), nil
}

func stringOffsets[T int32 | int64](s shape, r *run, scratch *Scratch) []byte {
	offsets, ends := grow[T](scratch, nil, s.rows+1)[:s.rows+1], r.ends
	var end T
	for row := range s.rows {
		if offsets[row] = end; s.valid(row) {
			end, ends = T(ends[0]), ends[1:]
		}
	}
	offsets[s.rows] = end
	return arrow.GetBytes(offsets)
}

// keySet is the dictionary of a column in a row group. It starts as the
// dictionary page, which keeps the order and the unused keys that were written.
type keySet struct {
	run
	index map[string]int
	data  *array.Data // nil after a change
}

func (k *keySet) find(key []byte) int {
	i, ok := k.index[string(key)]
	if !ok {
		i, k.data = len(k.ends), nil
		k.index[string(key)], k.bytes = i, append(k.bytes, key...)
		k.ends = append(k.ends, int64(len(k.bytes)))
	}
	return i
}

func (k *keySet) array(t types.DataType) (*array.Data, error) {
	if k.data == nil {
		data, err := stringValues(t, shape{rows: len(k.ends)}, &k.run, nil)
		if err != nil {
			return nil, err
		}
		k.data = data.(*array.Data)
	}
	return k.data, nil
}

func dictionaryValues(t types.DataType, s shape, l *leaf, r *run) (arrow.ArrayData, error) {
	if l.keys == nil {
		entries, err := l.dictionaryPage()
		if err != nil {
			return nil, damaged(err)
		}
		l.keys = &keySet{index: map[string]int{}}
		for _, entry := range entries {
			l.keys.find([]byte(entry))
		}
	}
	width := t.Index.Width()
	indices := make([]byte, s.rows*width)
	for row, i := range s.validRows {
		index := l.keys.find(r.value(i))
		for b := range width {
			indices[row*width+b] = byte(index >> (8 * b))
		}
	}
	if len(l.keys.ends)-1 > t.Index.MaxIndex() {
		return nil, fmt.Errorf("%w: a row group has %d keys for indices of type %s", types.ErrOverflow, len(l.keys.ends), t.Index)
	}
	keys, err := l.keys.array(t.Elem())
	if err != nil {
		return nil, err
	}
	return array.NewDataWithDictionary(t.Arrow(), s.rows, s.buffers(indices), s.nulls, 0, keys), nil
}
