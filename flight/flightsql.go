package flight

import (
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	pb "github.com/apache/arrow/go/v17/arrow/flight"
	sqlpb "github.com/apache/arrow/go/v17/arrow/flight/gen/flight"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"warpflight/flight/internal/metadata"
	"warpflight/gpu/types"
)

const flightSQLPrefix = "type.googleapis.com/arrow.flight.protocol.sql."

var errNoTransactions = fmt.Errorf("%w: transactions; each statement commits by itself", types.ErrUnsupported)

// unpack returns the Flight SQL message that a command, a ticket or an action's
// body holds, or nil if it holds none. They all pass through here.
func unpack(content []byte) (proto.Message, error) {
	var packed anypb.Any
	if proto.Unmarshal(content, &packed) != nil || !strings.HasPrefix(packed.GetTypeUrl(), flightSQLPrefix) {
		return nil, nil
	}
	message, err := packed.UnmarshalNew()
	if err != nil {
		return nil, fmt.Errorf("%w: Flight SQL's %.100s: %w", types.ErrInvalidArgument, packed.MessageName().Name(), err)
	}
	if len(message.ProtoReflect().GetUnknown()) > 0 {
		return nil, fmt.Errorf("%w: a field of %s that this server does not know", types.ErrUnsupported, nameOf(message))
	}
	if m, ok := message.(interface{ GetTransactionId() []byte }); ok && len(m.GetTransactionId()) > 0 {
		return nil, errNoTransactions
	}
	return message, nil
}

func pack(message proto.Message) ([]byte, error) {
	packed, err := anypb.New(message)
	if err != nil {
		return nil, err
	}
	return proto.Marshal(packed)
}

func nameOf(message proto.Message) string { return string(proto.MessageName(message).Name()) }

func misplaced(message proto.Message) error {
	return fmt.Errorf("%w: Flight SQL's %s does not belong in this call", types.ErrInvalidArgument, nameOf(message))
}

// statementOf returns the statement that a command holds or names.
func (s *service) statementOf(ctx context.Context, command proto.Message) (*statement, error) {
	switch m := command.(type) {
	case interface{ GetQuery() string }:
		return &statement{sql: m.GetQuery(), classic: isJava(ctx)}, nil
	case interface{ GetPlan() *sqlpb.SubstraitPlan }:
		if len(m.GetPlan().GetPlan()) == 0 {
			return nil, fmt.Errorf("%w: the statement has no Substrait plan", types.ErrInvalidArgument)
		}
		return &statement{plan: m.GetPlan().GetPlan(), classic: isJava(ctx)}, nil
	case interface{ GetPreparedStatementHandle() []byte }:
		return s.prepared.get(string(m.GetPreparedStatementHandle()))
	}
	return nil, misplaced(command)
}

// commandInfo answers GetFlightInfo.
func (s *service) commandInfo(ctx context.Context, descriptor *pb.FlightDescriptor, command proto.Message) (*pb.FlightInfo, error) {
	note(ctx, "command", nameOf(command))
	if schema := metadata.SchemaOf(command); schema != nil {
		return s.infoOf(descriptor, descriptor.GetCmd(), pb.SerializeSchema(schema, memory.DefaultAllocator), unknown)
	}
	st, err := s.statementOf(ctx, command)
	if err != nil {
		return nil, err
	}
	return inSession(ctx, s, func(c *caller, ctx context.Context) (*pb.FlightInfo, error) { return c.start(ctx, descriptor, st) })
}

// commandSchema answers GetSchema, and runs nothing.
func (s *service) commandSchema(ctx context.Context, command proto.Message) ([]byte, error) {
	if schema := metadata.SchemaOf(command); schema != nil {
		return pb.SerializeSchema(schema, memory.DefaultAllocator), nil
	}
	st, err := s.statementOf(ctx, command)
	if err != nil {
		return nil, err
	}
	return inSession(ctx, s, func(c *caller, ctx context.Context) ([]byte, error) { return c.schemaOf(ctx, st) })
}

// commandGet answers DoGet. The ticket of a metadata command is the command.
func (s *service) commandGet(stream pb.FlightService_DoGetServer, ticket proto.Message) error {
	if ticket, ok := ticket.(*sqlpb.TicketStatementQuery); ok {
		return s.redeem(stream, string(ticket.GetStatementHandle()))
	}
	schema := metadata.SchemaOf(ticket)
	if schema == nil {
		return misplaced(ticket)
	}
	batches, err := inSession(stream.Context(), s, func(c *caller, ctx context.Context) ([]arrow.Record, error) {
		return metadata.Answer(ticket, metadata.Tables{Public: s.Tables, Temporary: c.temporary(), Classic: isJava(ctx)})
	})
	if err != nil {
		return err
	}
	writer := pb.NewRecordWriter(stream, ipc.WithSchema(schema))
	for _, batch := range batches {
		if err := writer.Write(batch); err != nil {
			return err
		}
	}
	return writer.Close()
}

// commandPut answers DoPut.
func (s *service) commandPut(stream pb.FlightService_DoPutServer, command proto.Message, in *incoming) error {
	note(stream.Context(), "command", nameOf(command))
	result, err := inSession(stream.Context(), s, func(c *caller, ctx context.Context) (proto.Message, error) {
		var rows int64
		var err error
		switch m := command.(type) {
		case *sqlpb.CommandPreparedStatementQuery:
			handle := m.GetPreparedStatementHandle()
			return &sqlpb.DoPutPreparedStatementResult{PreparedStatementHandle: handle}, s.bind(string(handle), in)
		case *sqlpb.CommandStatementIngest:
			rows, err = c.ingest(ctx, m, in)
		default:
			rows, err = c.update(ctx, command, in)
		}
		return &sqlpb.DoPutUpdateResult{RecordCount: rows}, err
	})
	if err != nil {
		return err
	}
	encoded, err := proto.Marshal(result)
	if err != nil {
		return err
	}
	return stream.Send(&pb.PutResult{AppMetadata: encoded})
}

// flightAction adapts an action of Flight, whose body and result are plain messages.
func flightAction[R any, Request interface {
	*R
	proto.Message
}, Result proto.Message](run func(*service, context.Context, Request) (Result, error)) action {
	return func(s *service, ctx context.Context, body []byte) ([]byte, error) {
		request := Request(new(R))
		if err := proto.Unmarshal(body, request); err != nil {
			return nil, fmt.Errorf("%w: the body is no %s: %w", types.ErrInvalidArgument, nameOf(request), err)
		}
		result, err := run(s, ctx, request)
		if err != nil {
			return nil, err
		}
		return proto.MarshalOptions{}.MarshalAppend([]byte{}, result) // An empty result is one too.
	}
}

// sqlAction adapts an action of Flight SQL, whose body and result are packed. The result may be nil.
func sqlAction[Request proto.Message](run func(*service, context.Context, Request) (proto.Message, error)) action {
	return func(s *service, ctx context.Context, body []byte) ([]byte, error) {
		message, err := unpack(body)
		if err != nil {
			return nil, err
		}
		request, ok := message.(Request)
		if !ok {
			return nil, fmt.Errorf("%w: the body is no %s", types.ErrInvalidArgument, nameOf(request))
		}
		result, err := run(s, ctx, request)
		if err != nil || result == nil {
			return nil, err
		}
		return pack(result)
	}
}
