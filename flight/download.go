package flight

import (
	"context"
	"errors"
	"io"

	pb "github.com/apache/arrow/go/v17/arrow/flight"
	"google.golang.org/grpc"

	"warpflight/exec"
	"warpflight/exec/catalog"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

// DoGet streams a table or the result of a plan, as the tables are now.
func (s *service) DoGet(ticket *pb.Ticket, stream pb.FlightService_DoGetServer) error {
	r, err := parseTicket(ticket.GetTicket())
	switch {
	case err != nil:
		return err
	case r.command != nil:
		return s.commandGet(stream, r.command)
	case r.partition != nil:
		return s.sendPartition(stream, *r.partition)
	case r.share != "":
		return s.sendShare(stream, r.share)
	case r.isPlan:
		return s.sendPlan(stream.Context(), stream, r.plan, nil)
	}
	return s.sendTable(stream.Context(), stream, r.table)
}

// unpackRows bounds the device memory that a download of a packed table takes.
const unpackRows = 1 << 22

func (s *service) sendTable(ctx context.Context, stream grpc.ServerStream, name string) error {
	table, err := s.Tables.Pin(name)
	if err != nil {
		return err
	}
	defer table.Release()
	note(ctx, "table", name)
	return s.download(ctx, stream, "download of "+name, table.Schema(), func(out *sender) error {
		send, err := s.sharing(ctx, out)
		if err != nil {
			return err
		}
		return table.Unpack(ctx, out.device, unpackRows, func(t *column.Table, _ int) error { return send(t) })
	})
}

// download streams the stored rows that send passes to its sender.
func (s *service) download(ctx context.Context, stream grpc.ServerStream, what string, schema types.Schema, send func(*sender) error) (err error) {
	device, end, err := s.engine.Transfer(ctx, what)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, end()) }()
	out := newSender(stream, device, schema)
	defer out.release()
	if err := send(out); err != nil {
		return err
	}
	return out.finish()
}

func (s *sender) sendRows(t *column.Table, _ int) error { return s.send(t) }

func (s *service) sendPlan(ctx context.Context, stream grpc.ServerStream, plan []byte, input *catalog.Table) (err error) {
	var query *exec.Query
	if input == nil {
		query, err = s.prepare(ctx, plan)
	} else {
		query, err = s.engine.Prepare(ctx, exec.Request{Plan: plan, Input: input})
	}
	if err != nil {
		return err
	}
	if query.Writes() {
		defer s.handover.prune()
	}
	defer query.Release()
	return s.sendQuery(ctx, stream, query, query.Schema())
}

// sendQuery runs a query and streams its result under schema, which has the same types.
func (s *service) sendQuery(ctx context.Context, stream grpc.ServerStream, query *exec.Query, schema types.Schema) (err error) {
	result, err := query.Run(ctx)
	if err != nil {
		return err
	}
	defer func() {
		note(ctx, "rows_read", result.Stats().RowsRead)
		err = errors.Join(err, result.Close())
	}()
	out := newSender(stream, result.Stream(), schema)
	defer out.release()
	send, err := s.sharing(ctx, out)
	if err != nil {
		return err
	}
	if err := out.encode(); err != nil { // While a head start is at work.
		return err
	}
	for {
		chunk, err := result.Next()
		if errors.Is(err, io.EOF) {
			return out.finish()
		}
		if err != nil {
			return err
		}
		if err := sendOwned(send, chunk); err != nil {
			return err
		}
	}
}

func sendOwned(send func(*column.Table) error, chunk *column.Table) error {
	defer chunk.Release()
	return send(chunk)
}
