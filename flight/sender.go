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
	// batchBytes is the size that a batch aims at. Much larger ones halve the
	// throughput, and gRPC's Go and Java clients accept 4 MiB by default.
	batchBytes = 2 << 20
	// maxBatchBytes is exceeded only by a batch of one row.
	maxBatchBytes = 3 << 20
)

// sender streams chunks as small batches, so that the host holds only a few
// megabytes of a result, besides its dictionaries.
type sender struct {
	stream   grpc.ServerStream
	device   *cuda.Stream
	schema   types.Schema
	exporter *column.Exporter
	writer   *arrowio.Writer
	writing  *loan // the record that writer is sending
	step     int   // rows that the next batch is expected to take
	rows     int64
}

func newSender(stream grpc.ServerStream, device *cuda.Stream, schema types.Schema) *sender {
	return &sender{stream: stream, device: device, schema: schema, exporter: column.NewExporter(&recycler{}), step: batchBytes}
}

func (s *sender) release() {
	note(s.stream.Context(), "rows", s.rows)
	s.exporter.Release()
}

// start sends the schema, unless it has been sent.
func (s *sender) start() (err error) {
	if s.writer == nil {
		s.writer, err = arrowio.NewWriter(s.schema, func(header []byte, body [][]byte) error {
			return s.stream.SendMsg(&pieces{header: header, body: body, owner: s.writing})
		})
	}
	return err
}

// finish sees to it that a result without rows has its schema.
func (s *sender) finish() error { return s.start() }

func (s *sender) send(chunk *column.Table) error {
	if err := s.start(); err != nil {
		return err
	}
	for offset := 0; offset < chunk.NumRows(); {
		rows := min(s.step, chunk.NumRows()-offset)
		bytes, err := s.measure(chunk.Columns(), offset, offset+rows)
		if err != nil {
			return err
		}
		s.step = int(max(1, int64(rows)*batchBytes/max(bytes, int64(rows))))
		if bytes > maxBatchBytes && rows > 1 {
			continue
		}
		if err := s.sendBatch(chunk, offset, rows); err != nil {
			return err
		}
		offset += rows
	}
	return nil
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

// measure estimates the Arrow bytes of the rows from start up to end.
func (s *sender) measure(columns []*column.Column, start, end int) (int64, error) {
	var total int64
	for _, c := range columns {
		t := c.Type()
		total += int64(end-start) * rowBytes(t)
		var inner int64
		var err error
		switch t.ID {
		case types.Struct:
			inner, err = s.measure(c.Children(), start, end)
		case types.String, types.List:
			inner, err = s.measureContent(c, start, end)
		default:
		}
		if err != nil {
			return 0, err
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

func (s *sender) measureContent(c *column.Column, start, end int) (int64, error) {
	if start == end {
		return 0, nil
	}
	var bounds [2]int
	for i, row := range []int{start, end} {
		var offset [4]byte
		if err := s.device.Download(offset[:], c.Data()+cuda.Ptr(len(offset)*row)); err != nil {
			return 0, err
		}
		bounds[i] = int(binary.LittleEndian.Uint32(offset[:]))
	}
	if c.Type().ID == types.String {
		return int64(bounds[1] - bounds[0]), nil
	}
	return s.measure(c.Children(), bounds[0], bounds[1])
}
