package flight

import (
	"context"
	"fmt"

	pb "github.com/apache/arrow/go/v17/arrow/flight"

	"warpflight/exec"
	"warpflight/exec/arrowio"
	"warpflight/gpu/types"
)

// unknown is Flight's value for a count that is not known.
const unknown = -1

// GetFlightInfo describes a table, or a result without waiting for it, unless it is to be partitioned.
// Only a write of Flight SQL has its effect here.
func (s *service) GetFlightInfo(ctx context.Context, descriptor *pb.FlightDescriptor) (*pb.FlightInfo, error) {
	split, err := splitOf(ctx)
	switch {
	case err != nil:
		return nil, err
	case split != nil:
		return s.describePartitions(ctx, descriptor, *split)
	}
	return s.describeFlight(ctx, descriptor, true)
}

// describeFlight is told whether the client gets the ticket.
func (s *service) describeFlight(ctx context.Context, descriptor *pb.FlightDescriptor, ticketed bool) (*pb.FlightInfo, error) {
	r, err := parseDescriptor(descriptor)
	if err != nil {
		return nil, err
	}
	if r.command != nil {
		return s.commandInfo(ctx, descriptor, r.command)
	}
	if r.isPlan {
		query, err := s.engine.Prepare(ctx, exec.Request{Plan: r.plan})
		if err != nil {
			return nil, err
		}
		if ticketed {
			s.handover.launch(ctx, string(r.plan), query)
		} else {
			s.handover.leave(string(r.plan), query, handoverTime)
		}
		return s.flightInfo(descriptor, r, query.Schema(), unknown)
	}
	table, err := s.Tables.Pin(r.table)
	if err != nil {
		return nil, err
	}
	defer table.Release()
	note(ctx, "table", r.table)
	return s.flightInfo(descriptor, r, table.Schema(), table.NumRows())
}

// PollFlightInfo is complete at the first call.
func (s *service) PollFlightInfo(ctx context.Context, descriptor *pb.FlightDescriptor) (*pb.PollInfo, error) {
	info, err := s.GetFlightInfo(ctx, descriptor)
	return &pb.PollInfo{Info: info, Progress: new(1.0)}, err
}

// GetSchema returns the schema that GetFlightInfo does.
func (s *service) GetSchema(ctx context.Context, descriptor *pb.FlightDescriptor) (*pb.SchemaResult, error) {
	if r, err := parseDescriptor(descriptor); err == nil && r.command != nil {
		schema, err := s.commandSchema(ctx, r.command)
		return &pb.SchemaResult{Schema: schema}, err
	}
	info, err := s.describeFlight(ctx, descriptor, false)
	if err != nil {
		return nil, err
	}
	return &pb.SchemaResult{Schema: info.GetSchema()}, nil
}

// ListFlights describes every table, in the order of their names.
func (s *service) ListFlights(criteria *pb.Criteria, stream pb.FlightService_ListFlightsServer) error {
	if len(criteria.GetExpression()) > 0 {
		return fmt.Errorf("%w: criteria for ListFlights; leave them empty to list every table", types.ErrUnsupported)
	}
	for _, entry := range s.Tables.List() {
		descriptor := &pb.FlightDescriptor{Type: pb.DescriptorPATH, Path: []string{entry.Name}}
		info, err := s.flightInfo(descriptor, request{table: entry.Name}, entry.Schema, entry.Rows)
		if err == nil {
			err = stream.Send(info)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *service) flightInfo(descriptor *pb.FlightDescriptor, r request, schema types.Schema, rows int64) (*pb.FlightInfo, error) {
	encoded, err := arrowio.EncodeSchema(schema)
	if err != nil {
		return nil, err
	}
	return s.infoOf(descriptor, r.ticket(), encoded, rows)
}

func (s *service) infoOf(descriptor *pb.FlightDescriptor, ticket, schema []byte, rows int64) (*pb.FlightInfo, error) {
	about, err := s.about()
	return &pb.FlightInfo{
		Schema: schema, FlightDescriptor: descriptor, TotalRecords: rows, TotalBytes: unknown, Ordered: true,
		Endpoint: []*pb.FlightEndpoint{{Ticket: &pb.Ticket{Ticket: ticket}}}, AppMetadata: about,
	}, err
}
