package pipeline

import (
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/types"
)

// Constants returns a column of type t that holds the values, each of which is
// null or of that type. The caller releases it.
func Constants(s *cuda.Stream, t types.DataType, values []*expr.Literal) (*column.Column, error) {
	var u uploads
	c, err := u.constants(s, t, values)
	if err != nil {
		return nil, err
	}
	if err := u.flush(s); err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

// constants is Constants for a column that is complete after flush.
func (u *uploads) constants(s *cuda.Stream, t types.DataType, values []*expr.Literal) (*column.Column, error) {
	h := hostColumn{validity: make([]byte, column.ValidityBytes(len(values))), children: make([][]*expr.Literal, len(t.Fields))}
	if t.ID == types.String || t.ID == types.List {
		h.addOffset(0)
	}
	for i, v := range values {
		if !v.IsNull() && (!v.Type().Equal(t) || v.Type().Precision > t.Precision) {
			return nil, fmt.Errorf("constants: %w: value %d is %s, not %s", types.ErrTypeMismatch, i, v.Type(), t)
		}
		h.add(t, i, v)
	}
	return h.upload(s, u, t, len(values))
}

// hostColumn is a column's buffers before they go to the device.
type hostColumn struct {
	data, validity, bytes []byte
	nulls                 int
	children              [][]*expr.Literal
}

func (h *hostColumn) addOffset(offset int) {
	h.data = binary.LittleEndian.AppendUint32(h.data, uint32(offset))
}

// add appends a row. A struct or a dictionary has no literal but null.
func (h *hostColumn) add(t types.DataType, row int, v *expr.Literal) {
	if v.IsNull() {
		h.nulls++
	} else {
		bitutil.SetBit(h.validity, row)
	}
	switch {
	case t.ID == types.String:
		h.bytes = append(h.bytes, v.Text()...)
		h.addOffset(len(h.bytes))
	case t.ID == types.List:
		h.children[0] = append(h.children[0], v.Elements()...)
		h.addOffset(len(h.children[0]))
	case t.ID == types.Struct:
		for i := range h.children {
			h.children[i] = append(h.children[i], v)
		}
	case v.IsNull():
		h.data = append(h.data, make([]byte, column.DataWidth(t))...)
	default:
		h.data = v.AppendTo(h.data)
	}
}

func (h *hostColumn) upload(s *cuda.Stream, u *uploads, t types.DataType, rows int) (*column.Column, error) {
	parts := column.Parts{Type: t, Len: rows, NullCount: h.nulls}
	var err error
	send := func(needed bool, bytes []byte) (buffer *cuda.Buffer) {
		if needed && err == nil {
			buffer, err = u.add(s, bytes)
		}
		return buffer
	}
	parts.Data = send(column.DataWidth(t) > 0, h.data)
	parts.Validity = send(h.nulls > 0 && t.ID != types.Empty, h.validity)
	parts.Bytes = send(t.ID == types.String, h.bytes)
	for i, values := range h.children {
		var child *column.Column
		if err == nil {
			child, err = u.constants(s, t.Fields[i].Type, values)
		}
		parts.Children = append(parts.Children, child)
	}
	c := column.New(parts)
	if err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

// storedWords travel as the argument of a kernel, which spares the stream a wait for the copy engine and back.
const storedWords = 64

// uploads fills small buffers together. Until flush they must not be released, or else flush must not be called.
type uploads struct {
	pending []uint64 // The address and the value of each word.
}

// add returns a buffer that holds the bytes after flush.
func (u *uploads) add(s *cuda.Stream, bytes []byte) (*cuda.Buffer, error) {
	if len(bytes) > column.MaxLen {
		return nil, fmt.Errorf("%w: %d bytes of literals", types.ErrOverflow, len(bytes))
	}
	if len(u.pending)/2+kernels.Ceil(len(bytes), 8) > storedWords {
		return column.UploadBuffer(s, bytes)
	}
	buffer, err := s.Alloc(int64(len(bytes)))
	for at := 0; at < len(bytes) && err == nil; at += 8 {
		var word [8]byte
		copy(word[:], bytes[at:])
		u.pending = append(u.pending, uint64(buffer.Ptr())+uint64(at), binary.LittleEndian.Uint64(word[:]))
	}
	return buffer, err
}

func (u *uploads) flush(s *cuda.Stream) error {
	count := len(u.pending) / 2
	var words [2*storedWords + 1]uint64
	words[0] = uint64(count)
	copy(words[1:], u.pending)
	job := kernels.New("StoreWords", storedWords)
	job.Words = words[:]
	return kernels.Launch(s, job, kernels.PerThread(count))
}
