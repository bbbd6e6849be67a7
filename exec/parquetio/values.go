package parquetio

import (
	"fmt"
	"math"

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
	case t.ID == types.String && t.Form == types.View:
		return viewValues(t, s, r)
	case t.ID == types.String && t.Form != types.FixedSize:
		return stringValues(t, s, r)
	}
	width := t.Arrow().Layout().Buffers[1].ByteWidth
	convert := converter(l.column.PhysicalType(), t, r.width, width)
	if convert == nil && s.nulls == 0 {
		return s.data(t, nil, r.bytes), nil
	}
	values := make([]byte, s.rows*width)
	for row, i := range s.validRows {
		if convert == nil {
			copy(values[row*width:], r.value(i))
		} else if err := convert(values[row*width:][:width], r.value(i)); err != nil {
			return nil, err
		}
	}
	return s.data(t, nil, values), nil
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

func stringValues(t types.DataType, s shape, r *run) (arrow.ArrayData, error) {
	offsets := make([]int64, s.rows+1)
	for row, i := range s.validRows {
		offsets[row+1] = int64(r.ends[i])
	}
	for row := range s.rows {
		offsets[row+1] = max(offsets[row+1], offsets[row])
	}
	starts, err := offsetBytes(offsets, t.Form == types.Large)
	return s.data(t, nil, starts, r.bytes), err
}

func viewValues(t types.DataType, s shape, r *run) (arrow.ArrayData, error) {
	if len(r.bytes) > math.MaxInt32 {
		return nil, errTooLarge
	}
	views := make([]arrow.ViewHeader, s.rows)
	for row, i := range s.validRows {
		if views[row].SetBytes(r.value(i)); !views[row].IsInline() {
			views[row].SetIndexOffset(0, int32(r.start(i)))
		}
	}
	return s.data(t, nil, arrow.GetBytes(views), r.bytes), nil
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
		k.ends = append(k.ends, len(k.bytes))
	}
	return i
}

func (k *keySet) array(t types.DataType) (*array.Data, error) {
	if k.data == nil {
		all := shape{rows: len(k.ends), validity: make([]byte, bitutil.BytesForBits(int64(len(k.ends))))}
		memory.Set(all.validity, 0xFF)
		data, err := stringValues(t, all, &k.run)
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
