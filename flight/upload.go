package flight

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	pb "github.com/apache/arrow/go/v17/arrow/flight"
	"google.golang.org/grpc"

	"warpflight/cuda"
	"warpflight/exec"
	"warpflight/exec/arrowio"
	"warpflight/exec/catalog"
	"warpflight/gpu/types"
)

// ModeHeader is the call header that makes a DoPut append or replace.
const ModeHeader = "warpflight-mode"

// abortMetadata cancels an upload, which pyarrow has no other way to do.
const abortMetadata = "abort"

var modes = map[string]catalog.Mode{"create": catalog.Create, "append": catalog.Append, "replace": catalog.Replace}

// DoPut stores the uploaded table once the client has finished sending it.
func (s *service) DoPut(stream pb.FlightService_DoPutServer) error {
	ctx := stream.Context()
	r, in, err := openUpload(stream)
	switch {
	case err != nil:
		return err
	case r.command != nil:
		return s.commandPut(stream, r.command, in)
	case r.stage != "":
		return s.putPart(ctx, r.stage, r.part, in)
	case r.isPlan:
		return fmt.Errorf("%w: DoPut takes a path of one table name; DoExchange runs a plan on an upload", types.ErrInvalidArgument)
	}
	mode, err := putMode(ctx)
	if err != nil {
		return err
	}
	reader, err := in.batches()
	if err != nil {
		return err
	}
	if err = s.Tables.Check(r.table, mode, reader.Schema()); err == nil { // Only an ingest converts.
		_, err = (&caller{service: s}).storeOrInsert(ctx, s.Tables, r.table, mode, reader)
	}
	return adviseMode(err)
}

// store puts an upload among tables, and returns its number of rows.
func (s *service) store(ctx context.Context, tables *catalog.Catalog, name string, mode catalog.Mode, reader *arrowio.Reader) (rows int64, err error) {
	if err := tables.Check(name, mode, reader.Schema()); err != nil {
		return 0, err
	}
	note(ctx, "table", name)
	defer s.handover.prune()
	packer := tables.NewPacker(name)
	defer packer.Release()
	err = s.withUpload(ctx, "upload to "+name, reader, packer, func(device *cuda.Stream, table *catalog.Table) error {
		if err := tables.Put(ctx, name, mode, table); err != nil {
			return err
		}
		if rows = table.NumRows(); mode == catalog.Append || mode == catalog.Insert {
			s.coalesce(ctx, device, tables, name)
		}
		return nil
	})
	return rows, err
}

// coalesce follows a write, whose rows are stored by now, so it must not fail the call.
// Nor does it wait for memory, as other writers would wait for it.
func (s *service) coalesce(ctx context.Context, device *cuda.Stream, tables *catalog.Catalog, name string) {
	if err := tables.Coalesce(ctx, device.WithMemory(s.Device.Memory()), name, s.ChunkRows); err != nil {
		note(ctx, "not_coalesced", err.Error())
	}
}

// DoExchange runs a plan on the upload. It sends nothing until it has read it
// all, so a client may write everything before it reads.
func (s *service) DoExchange(stream pb.FlightService_DoExchangeServer) error {
	ctx := stream.Context()
	r, in, err := openUpload(stream)
	switch {
	case err != nil:
		return err
	case !r.isPlan:
		return fmt.Errorf("%w: DoExchange takes a Substrait plan as its command", types.ErrInvalidArgument)
	}
	split, err := splitOf(ctx)
	if err != nil {
		return err
	}
	answer := func(_ *cuda.Stream, input *catalog.Table) error {
		if split != nil {
			return s.sendPartitions(ctx, stream, exec.Request{Plan: r.plan, Input: input}, *split)
		}
		return s.sendPlan(ctx, stream, r.plan, input)
	}
	reader, err := arrowio.NewReader(in.next)
	if errors.Is(err, io.EOF) {
		return answer(nil, nil)
	}
	if err != nil {
		return err
	}
	return s.withUpload(ctx, "upload for a plan", reader, nil, answer)
}

func putMode(ctx context.Context) (catalog.Mode, error) {
	name, sent := header(ctx, ModeHeader)
	if !sent {
		return catalog.Create, nil
	}
	mode, ok := modes[strings.ToLower(name)]
	if !ok {
		return 0, fmt.Errorf("%w: the header %s is create, append or replace, not %q", types.ErrInvalidArgument, ModeHeader, name)
	}
	return mode, nil
}

func adviseMode(err error) error {
	if errors.Is(err, catalog.ErrExists) {
		return fmt.Errorf("%w; send the header %s with append or replace to change it", err, ModeHeader)
	}
	return err
}

// incoming is the messages of an upload.
type incoming struct {
	stream grpc.ServerStream
	bodies recycler
	last   *inbound
	taken  bool // whether next has returned last
}

// openUpload reads the descriptor, and returns it with the stream's messages.
func openUpload(stream grpc.ServerStream) (request, *incoming, error) {
	in := &incoming{stream: stream}
	if err := in.receive(); errors.Is(err, io.EOF) {
		return request{}, nil, fmt.Errorf("%w: the client sent no descriptor and no data, as ADBC does when it ingests a table without rows; "+
			"use CREATE TABLE, or ingest a RecordBatch of no rows", types.ErrInvalidArgument)
	} else if err != nil {
		return request{}, nil, err
	}
	r, err := parseUpload(in.last.data.GetFlightDescriptor())
	return r, in, err
}

// batches reads the schema, which must come.
func (in *incoming) batches() (*arrowio.Reader, error) {
	reader, err := arrowio.NewReader(in.next)
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%w: the upload has no schema", types.ErrInvalidArgument)
	}
	return reader, err
}

func (in *incoming) receive() error {
	in.last, in.taken = &inbound{memory: &in.bodies}, false
	if err := in.stream.RecvMsg(in.last); err != nil || string(in.last.data.GetAppMetadata()) != abortMetadata {
		return err
	}
	return fmt.Errorf("the client gave up its upload: %w", context.Canceled)
}

func (in *incoming) next() (arrowio.Message, error) {
	// A message without a header carries a descriptor or application metadata.
	for in.taken || len(in.last.data.GetDataHeader()) == 0 {
		if !in.taken && len(in.last.data.GetDataBody()) > 0 {
			return arrowio.Message{}, fmt.Errorf("%w: a message has a body and no header", types.ErrInvalidArgument)
		}
		if err := in.receive(); err != nil {
			return arrowio.Message{}, err
		}
	}
	in.taken = true
	return arrowio.Message{Header: in.last.data.GetDataHeader(), Body: in.last.data.GetDataBody(), Owner: in.last.body}, nil
}

// withUpload reads all of an upload into a table and lends it to use. packer may be nil.
func (s *service) withUpload(
	ctx context.Context, what string, reader *arrowio.Reader, packer *catalog.Packer, use func(*cuda.Stream, *catalog.Table) error,
) (err error) {
	device, end, err := s.engine.Transfer(ctx, what)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, end()) }()
	builder, err := catalog.NewBuilder(device, reader.Schema(), s.ChunkRows)
	if err != nil {
		return err
	}
	defer builder.Release()
	builder.Packer = packer
	err = reader.Each(func(batch arrow.Record) error {
		// The bodies of dictionaries are left to the collector.
		body := reader.Owner()
		defer body.Release()
		return builder.Append(ctx, received{batch, body})
	})
	if err != nil {
		return err
	}
	table, err := builder.Finish(ctx)
	if err != nil {
		return err
	}
	defer table.Release()
	if err := ctx.Err(); err != nil {
		return err
	}
	note(ctx, "rows_in", table.NumRows())
	return use(device, table)
}
