package flight

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	pb "github.com/apache/arrow/go/v17/arrow/flight"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// The field numbers of FlightData.
const (
	headerField = 2
	labelField  = 3
	bodyField   = 1000
)

// pieces is a FlightData whose body is still in the buffers of its record.
type pieces struct {
	header []byte
	label  []byte // app_metadata
	body   [][]byte
	owner  *loan
}

// inbound is a FlightData whose body will be in a buffer from memory.
type inbound struct {
	data   pb.FlightData
	memory memory.Allocator
	body   *memory.Buffer
}

// codec is gRPC's protobuf codec, less its copies of a FlightData's body.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(grpcproto.Name)} }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	message, ok := v.(*pieces)
	if !ok {
		return c.CodecV2.Marshal(v)
	}
	out := make(mem.BufferSlice, 1, 1+len(message.body))
	size := 0
	for _, piece := range message.body {
		out, size = append(out, message.owner.lend(piece)), size+len(piece)
	}
	head := protowire.AppendBytes(protowire.AppendTag(nil, headerField, protowire.BytesType), message.header)
	if message.label != nil {
		head = protowire.AppendBytes(protowire.AppendTag(head, labelField, protowire.BytesType), message.label)
	}
	if size > 0 {
		head = protowire.AppendVarint(protowire.AppendTag(head, bodyField, protowire.BytesType), uint64(size))
	}
	out[0] = mem.SliceBuffer(head)
	return out, nil
}

// Unmarshal copies a body once, from gRPC's frames to memory of its own, which
// also gives it the alignment that Arrow's buffers need.
func (c codec) Unmarshal(data mem.BufferSlice, v any) (err error) {
	in, ok := v.(*inbound)
	if !ok {
		return c.CodecV2.Unmarshal(data, v)
	}
	message := &in.data
	in.body = memory.NewResizableBuffer(in.memory)
	r := data.Reader()
	defer func() { err = errors.Join(err, r.Close()) }()
	var others, body []byte
	for r.Remaining() > 0 {
		tag, err := binary.ReadUvarint(r)
		if err != nil {
			return err
		}
		field, kind := protowire.DecodeTag(tag)
		if kind != protowire.BytesType { // No field of today's FlightData.
			return c.CodecV2.Unmarshal(data, message)
		}
		size, err := binary.ReadUvarint(r)
		if err != nil || size > uint64(r.Remaining()) {
			return io.ErrUnexpectedEOF
		}
		var content []byte
		if field == bodyField {
			in.body.ResizeNoShrink(int(size))
			body = slices.Clip(in.body.Bytes())
			content = body
		} else {
			others = protowire.AppendVarint(protowire.AppendVarint(others, tag), size)
			others = append(others, make([]byte, size)...)
			content = others[len(others)-int(size):]
		}
		if _, err := io.ReadFull(r, content); err != nil {
			return err
		}
	}
	if err := proto.Unmarshal(others, message); err != nil {
		return err
	}
	message.DataBody = body
	return nil
}
