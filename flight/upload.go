package flight

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	pb "github.com/apache/arrow/go/v17/arrow/flight"
	"google.golang.org/grpc/metadata"

	"warpflight/cuda"
	"warpflight/exec/arrowio"
	"warpflight/exec/catalog"
	"warpflight/gpu/types"
)

// ModeHeader is the call header that makes a DoPut append or replace.
const ModeHeader = "warpflight-mode"

var modes = map[string]catalog.Mode{"create": catalog.Create, "append": catalog.Append, "replace": catalog.Replace}

// DoPut stores the uploaded table once the client has finished sending it.
func (s *service) DoPut(stream pb.FlightService_DoPutServer) error {
	ctx := stream.Context()
	mode, err := putMode(ctx)
	if err != nil {
		return err
	}
	r, batches, err := openUpload(stream)
	switch {
	case err != nil:
		return err
	case r.isPlan:
		return fmt.Errorf("%w: DoPut takes a path of one table name; DoExchange runs a plan on an upload", types.ErrInvalidArgument)
	}
	reader, err := arrowio.NewReader(batches)
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: the upload has no schema", types.ErrInvalidArgument)
	}
	if err != nil {
		return err
	}
	if err := s.Tables.Check(r.table, mode, reader.Schema()); err != nil {
		return adviseMode(err)
	}
	note(ctx, "table", r.table)
	return s.withUpload(ctx, reader, func(device *cuda.Stream, table *catalog.Table) error {
		if err := s.Tables.Put(r.table, mode, table); err != nil {
			return adviseMode(err)
		}
		if mode == catalog.Append {
			// The rows are stored by now, so this must not fail the call.
			if err := s.Tables.Coalesce(ctx, device, r.table, s.ChunkRows); err != nil {
				note(ctx, "not_coalesced", err.Error())
			}
		}
		return nil
	})
}

// DoExchange runs a plan on the upload. It sends nothing until it has read it
// all, so a client may write everything before it reads.
func (s *service) DoExchange(stream pb.FlightService_DoExchangeServer) error {
	ctx := stream.Context()
	r, batches, err := openUpload(stream)
	switch {
	case err != nil:
		return err
	case !r.isPlan:
		return fmt.Errorf("%w: DoExchange takes a Substrait plan as its command", types.ErrInvalidArgument)
	}
	reader, err := arrowio.NewReader(batches)
	if errors.Is(err, io.EOF) {
		return s.sendPlan(ctx, stream, r.plan, nil)
	}
	if err != nil {
		return err
	}
	return s.withUpload(ctx, reader, func(_ *cuda.Stream, input *catalog.Table) error {
		return s.sendPlan(ctx, stream, r.plan, input)
	})
}

func putMode(ctx context.Context) (catalog.Mode, error) {
	values := metadata.ValueFromIncomingContext(ctx, ModeHeader)
	if len(values) == 0 {
		return catalog.Create, nil
	}
	name := strings.Join(values, ", ")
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

type receiver interface {
	Recv() (*pb.FlightData, error)
}

// openUpload reads the descriptor, and returns it with the stream's messages.
func openUpload(stream receiver) (request, func() (arrowio.Message, error), error) {
	first, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return request{}, nil, err
	}
	r, err := parseDescriptor(first.GetFlightDescriptor())
	return r, func() (arrowio.Message, error) {
		data := first
		first = nil
		// A message without a header carries a descriptor or application metadata.
		for len(data.GetDataHeader()) == 0 {
			if len(data.GetDataBody()) > 0 {
				return arrowio.Message{}, fmt.Errorf("%w: a message has a body and no header", types.ErrInvalidArgument)
			}
			var err error
			if data, err = stream.Recv(); err != nil {
				return arrowio.Message{}, err
			}
		}
		return arrowio.Message{Header: data.GetDataHeader(), Body: data.GetDataBody()}, nil
	}, err
}

// withUpload reads all of an upload into a table and lends it to use.
func (s *service) withUpload(ctx context.Context, reader *arrowio.Reader, use func(*cuda.Stream, *catalog.Table) error) (err error) {
	device, err := s.Device.NewStream()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, device.Close()) }()
	builder, err := catalog.NewBuilder(device, reader.Schema(), s.ChunkRows)
	if err != nil {
		return err
	}
	defer builder.Release()
	if err := reader.Each(func(batch arrow.Record) error { return builder.Append(ctx, batch) }); err != nil {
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
