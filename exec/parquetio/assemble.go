package parquetio

import (
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"warpflight/gpu/types"
)

var errTooLarge = fmt.Errorf("%w: a batch of rows has more than 2^31 - 1 bytes or elements; "+
	"write the file with smaller row groups", types.ErrOverflow)

// column reads the next rows of a top-level field.
func (n *node) column(leaves []*leaf, rows int) (column arrow.Array, err error) {
	defer guard(&err)
	data, _, err := n.read(leaves, rows)
	if err != nil {
		return nil, err
	}
	return array.MakeFromData(data), nil
}

// read returns what n holds for the table's next rows, and the run of its first
// leaf, whose levels give the shape of n's ancestors too.
func (n *node) read(leaves []*leaf, rows int) (arrow.ArrayData, *run, error) {
	if len(n.children) == 0 {
		r, err := leaves[n.leaf].take(rows)
		if err != nil {
			return nil, nil, err
		}
		data, err := n.values(leaves[n.leaf], &r)
		return data, &r, err
	}
	var first *run
	children := make([]arrow.ArrayData, len(n.children))
	for i, child := range n.children {
		data, r, err := child.read(leaves, rows)
		if err != nil {
			return nil, nil, err
		}
		if children[i] = data; i == 0 {
			first = r
		}
	}
	s := n.shape(first)
	if n.field.Type.ID == types.List {
		data, err := n.list(s, first, children[0])
		return data, first, err
	}
	for _, child := range children {
		if child.Len() != s.rows {
			return nil, nil, damaged(errors.New("the fields of a struct differ in length"))
		}
	}
	return s.data(n.field.Type, children), first, nil
}

// shape is the length and validity of an array.
type shape struct {
	rows, nulls int
	validity    []byte // may be nil if there is no null
}

func (at levels) startsRow(rep, def int16) bool { return rep <= at.rep && def >= at.present }

func (n *node) shape(r *run) shape {
	if r.def == nil {
		return shape{rows: r.values}
	}
	s := shape{validity: make([]byte, bitutil.BytesForBits(int64(len(r.def))))}
	for i, def := range r.def {
		if r.rep != nil && !n.startsRow(r.rep[i], def) {
			continue
		}
		if def >= n.defined {
			bitutil.SetBit(s.validity, s.rows)
		} else {
			s.nulls++
		}
		s.rows++
	}
	return s
}

func (s shape) valid(row int) bool { return s.nulls == 0 || bitutil.BitIsSet(s.validity, row) }

// buffers returns the validity bitmap followed by the given contents.
func (s shape) buffers(contents ...[]byte) []*memory.Buffer {
	buffers := []*memory.Buffer{nil}
	if s.nulls > 0 {
		buffers[0] = memory.NewBufferBytes(s.validity)
	}
	for _, content := range contents {
		buffers = append(buffers, memory.NewBufferBytes(content))
	}
	return buffers
}

func (s shape) data(t types.DataType, children []arrow.ArrayData, contents ...[]byte) arrow.ArrayData {
	return array.NewData(t.Arrow(), s.rows, s.buffers(contents...), children, s.nulls, 0)
}

func (n *node) list(s shape, r *run, elements arrow.ArrayData) (arrow.ArrayData, error) {
	offsets, count := make([]int64, 0, s.rows+1), int64(0)
	for i, def := range r.def {
		if n.startsRow(r.rep[i], def) {
			offsets = append(offsets, count)
		}
		if n.children[0].startsRow(r.rep[i], def) {
			count++
		}
	}
	offsets = append(offsets, count)
	t, children := n.field.Type, []arrow.ArrayData{elements}
	if t.Form == types.FixedSize {
		return fixedSizeList(t, s, offsets, elements)
	}
	large := t.Form == types.Large || t.Form == types.LargeView
	starts, err := offsetBytes(offsets, large)
	if err != nil || (t.Form != types.View && t.Form != types.LargeView) {
		return s.data(t, children, starts), err
	}
	sizes := make([]int64, s.rows)
	for i := range sizes {
		sizes[i] = offsets[i+1] - offsets[i]
	}
	lengths, err := offsetBytes(sizes, large)
	return s.data(t, children, starts, lengths), err
}

// fixedSizeList fills in the elements of null rows, which Parquet does not store.
func fixedSizeList(t types.DataType, s shape, offsets []int64, elements arrow.ArrayData) (arrow.ArrayData, error) {
	for row := range s.rows {
		if size := offsets[row+1] - offsets[row]; s.valid(row) && size != int64(t.Size) {
			return nil, damaged(fmt.Errorf("a list of fixed size %d has %d elements", t.Size, size))
		}
	}
	if s.nulls == 0 {
		return s.data(t, []arrow.ArrayData{elements}), nil
	}
	if s.rows*int(t.Size) > math.MaxInt32 {
		return nil, errTooLarge
	}
	stored, filler := array.MakeFromData(elements), array.MakeArrayOfNull(memory.DefaultAllocator, elements.DataType(), int(t.Size))
	parts := make([]arrow.Array, s.rows)
	for row := range parts {
		if parts[row] = filler; s.valid(row) {
			parts[row] = array.NewSlice(stored, offsets[row], offsets[row+1])
		}
	}
	filled, err := array.Concatenate(parts, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	return s.data(t, []arrow.ArrayData{filled.Data()}), nil
}

func offsetBytes(offsets []int64, large bool) ([]byte, error) {
	if large {
		return arrow.GetBytes(offsets), nil
	}
	narrow := make([]int32, len(offsets))
	for i, offset := range offsets {
		if offset > math.MaxInt32 {
			return nil, errTooLarge
		}
		narrow[i] = int32(offset)
	}
	return arrow.GetBytes(narrow), nil
}
