package flight

import (
	"encoding/binary"

	"google.golang.org/grpc"

	"warpflight/cuda"
	"warpflight/exec/arrowio"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

const (
	// batchBytes is the size that a batch aims at. Much larger ones halve the throughput.
	batchBytes = 1 << 20
	// firstBatchBytes is what the first one aims at. glibc keeps free memory for twice the largest block that it has
	// seen, so a C++ or Python client then has under half the page faults, which are what limits its rate.
	firstBatchBytes = 7 << 19
	// maxMessageBytes is what gRPC's Go and Java clients accept by default. Only a batch of one row exceeds it.
	maxMessageBytes = 4 << 20
	// A batch's header and padding take at most messageOverhead, and fieldOverhead for each field.
	messageOverhead, fieldOverhead = 64 << 10, 128
)

// sender streams chunks as small batches, so that the host holds only a few
// megabytes of a result, besides its dictionaries.
type sender struct {
	stream   grpc.ServerStream
	device   *cuda.Stream
	schema   types.Schema
	exporter *column.Exporter
	writer   *arrowio.Writer
	opening  *pieces // the schema, until it is sent
	writing  *loan   // the record that writer is sending
	label    []byte  // its app_metadata
	most     int64   // bytes in a batch
	rowBytes float64 // as last measured
	rows     int64
	// repeatable cuts batches by the rows alone, and not by the buffers that they happen to lie in.
	repeatable bool
}

func newSender(stream grpc.ServerStream, device *cuda.Stream, schema types.Schema) *sender {
	most := max(batchBytes, maxMessageBytes-messageOverhead-fieldOverhead*countFields(schema.Fields))
	return &sender{stream: stream, device: device, schema: schema, exporter: column.NewExporter(&resultMemory), most: most, rowBytes: 1}
}

func countFields(fields []types.Field) (n int64) {
	for _, f := range fields {
		n += 1 + countFields(f.Type.Fields)
	}
	return n
}

// aim returns the size of the next batch.
func (s *sender) aim() int64 {
	if s.rows == 0 {
		return min(firstBatchBytes, s.most*15/16)
	}
	return min(batchBytes, s.most*15/16)
}

func (s *sender) release() {
	note(s.stream.Context(), "rows", s.rows)
	s.exporter.Release()
}

// encode prepares the schema's message, unless it has.
func (s *sender) encode() (err error) {
	if s.writer == nil {
		s.writer, err = arrowio.NewWriter(s.schema, func(header []byte, body [][]byte) error {
			message := &pieces{header: header, label: s.label, body: body, owner: s.writing}
			if s.writer == nil {
				s.opening = message
				return nil
			}
			return s.stream.SendMsg(message)
		})
	}
	return err
}

// start sends the schema, unless it has been sent.
func (s *sender) start() error {
	if err := s.encode(); err != nil || s.opening == nil {
		return err
	}
	message := s.opening
	s.opening = nil
	return s.stream.SendMsg(message)
}

// finish sees to it that a result without rows has its schema.
func (s *sender) finish() error { return s.start() }

func (s *sender) send(chunk *column.Table) error {
	if err := s.start(); err != nil {
		return err
	}
	if rows := chunk.NumRows(); rows > 0 && !s.repeatable {
		if most, err := measure(chunk.Columns(), 0, rows, wholeContent); err == nil && most <= s.aim() {
			return s.sendBatch(chunk, 0, rows)
		}
	}
	for offset := 0; offset < chunk.NumRows(); {
		rows := min(max(1, int(float64(s.aim())/s.rowBytes)), chunk.NumRows()-offset)
		bytes, err := measure(chunk.Columns(), offset, offset+rows, s.readContent)
		if err != nil {
			return err
		}
		s.rowBytes = max(1, float64(bytes)/float64(rows))
		if bytes > s.most && rows > 1 {
			continue
		}
		if err := s.sendBatch(chunk, offset, rows); err != nil {
			return err
		}
		offset += rows
	}
	return nil
}

// sendLabel sends app_metadata on a batch of none of a chunk's rows. On a message without a batch, pyarrow's
// read_all would stop as if the result were whole.
func (s *sender) sendLabel(chunk *column.Table, label []byte) error {
	s.label = label
	defer func() { s.label = nil }()
	return s.sendBatch(chunk, 0, 0)
}

func (s *sender) sendBatch(chunk *column.Table, offset, rows int) error {
	slice, err := chunk.Slice(offset, rows)
	if err != nil {
		return err
	}
	defer slice.Release()
	record, err := s.exporter.Record(s.device, slice, s.schema)
	if err != nil {
		return err
	}
	s.writing = newLoan(record)
	defer s.writing.release()
	s.rows += int64(rows)
	return s.writer.Write(record)
}

// content returns the range of the bytes or elements of some rows of strings or lists.
type content func(c *column.Column, start, end int) (from, to int, err error)

// measure estimates the Arrow bytes of the rows from start up to end.
func measure(columns []*column.Column, start, end int, locate content) (int64, error) {
	if start == end {
		return 0, nil
	}
	var total int64
	for _, c := range columns {
		t, from, to := c.Type(), start, end
		total += int64(end-start)*rowBytes(t) + int64(end-start)/8 // With a bitmap.
		var err error
		if t.ID == types.String || t.ID == types.List {
			if from, to, err = locate(c, start, end); err != nil {
				return 0, err
			}
		}
		var inner int64
		if t.ID == types.String {
			inner = int64(to - from)
		} else if t.IsNested() {
			if inner, err = measure(c.Children(), from, to, locate); err != nil {
				return 0, err
			}
		}
		total += inner
	}
	return total, nil
}

// rowBytes returns what a row takes, whatever it holds.
func rowBytes(t types.DataType) int64 {
	switch t.Form {
	case types.Large:
		return 8
	case types.View, types.LargeView:
		return 16
	case types.FixedSize: // A null takes nothing on the device, and a whole value in Arrow.
		return int64(t.Size) * max(1, rowBytes(t.Elem()))
	default:
		return int64(column.DataWidth(t))
	}
}

// wholeContent is a content that may be too wide, and does not wait for the device.
func wholeContent(c *column.Column, _, _ int) (from, to int, err error) {
	if c.Type().ID == types.String {
		return 0, int(c.BytesLen()), nil
	}
	return 0, c.Children()[0].Len(), nil
}

// readContent is the exact content.
func (s *sender) readContent(c *column.Column, start, end int) (from, to int, err error) {
	const width = 4
	var first, last [width]byte
	err = s.device.DownloadAll(
		cuda.Range{Host: first[:], Device: c.Data() + cuda.Ptr(width*start)}, cuda.Range{Host: last[:], Device: c.Data() + cuda.Ptr(width*end)})
	return int(binary.LittleEndian.Uint32(first[:])), int(binary.LittleEndian.Uint32(last[:])), err
}
