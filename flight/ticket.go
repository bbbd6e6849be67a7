package flight

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	pb "github.com/apache/arrow/go/v17/arrow/flight"
	sqlpb "github.com/apache/arrow/go/v17/arrow/flight/gen/flight"
	"github.com/rs/zerolog"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"warpflight/exec/arrowio"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

var ticketLimits = limits{entries: 16_384, bytes: 1 << 30, idle: 15 * time.Minute}

// emptyHandle starts the ticket of a result without rows, and its schema follows.
const emptyHandle = "empty:"

var errChanged = errors.New("the result's columns have changed")

// ticket is a query that GetFlightInfo has announced. Each DoGet runs it.
type ticket struct {
	statement *statement
	session   *session
	schema    [sha256.Size]byte // a digest of the one announced

	wanted  context.Context // ends when the ticket is cancelled, with a cancelledError
	cancel  context.CancelCauseFunc
	readers atomic.Int32
}

// cancelledError lets the log say how long a run took to stop.
type cancelledError struct {
	error
	time time.Time
}

// start announces a query. It runs a write at once, as its client may never fetch the result.
func (c *caller) start(ctx context.Context, descriptor *pb.FlightDescriptor, st *statement) (*pb.FlightInfo, error) {
	switch {
	case st.values != nil && st.writes:
		rows, err := c.execute(ctx, st, st.values.replay())
		return c.written(descriptor, rows, err)
	case st.values != nil && st.values.rows == 0:
		schema, err := c.schemaOf(ctx, st)
		if err != nil {
			return nil, err
		}
		return c.announce(descriptor, emptyHandle+string(schema), schema, 0)
	}
	query, err := c.prepareFirst(ctx, st)
	if err != nil {
		return nil, err
	}
	if query.Writes() {
		rows, err := c.executeQuery(ctx, query)
		return c.written(descriptor, rows, err)
	}
	c.handover.launch(ctx, statementKey{st, c.session}, query)
	schema, err := arrowio.EncodeSchema(st.resultSchema(query.Schema()))
	if err != nil {
		return nil, err
	}
	t := &ticket{statement: st, session: c.session, schema: sha256.Sum256(schema)}
	t.wanted, t.cancel = context.WithCancelCause(context.Background())
	handle, err := c.tickets.add(nil, t, st.bytes())
	if err != nil {
		return nil, err
	}
	return c.announce(descriptor, handle, schema, unknown)
}

// written announces the outcome of a write. ADBC reports TotalRecords as its count of rows.
func (s *service) written(descriptor *pb.FlightDescriptor, rows int64, err error) (*pb.FlightInfo, error) {
	if err != nil {
		return nil, err
	}
	schema, err := arrowio.EncodeSchema(types.Schema{})
	if err != nil {
		return nil, err
	}
	return s.announce(descriptor, emptyHandle+string(schema), schema, rows)
}

func (s *service) announce(descriptor *pb.FlightDescriptor, handle string, schema []byte, rows int64) (*pb.FlightInfo, error) {
	packed, err := pack(&sqlpb.TicketStatementQuery{StatementHandle: []byte(handle)})
	if err != nil {
		return nil, err
	}
	return s.infoOf(descriptor, packed, schema, rows)
}

// redeem streams the result of a ticket, in the session that it was issued in.
func (s *service) redeem(stream grpc.ServerStream, handle string) error {
	if encoded, ok := strings.CutPrefix(handle, emptyHandle); ok {
		schema, err := arrowio.DecodeSchema([]byte(encoded))
		if err != nil {
			return fmt.Errorf("%w: not a ticket of this server", types.ErrInvalidArgument)
		}
		out := newSender(stream, nil, schema)
		defer out.release()
		return out.finish()
	}
	t, err := s.tickets.get(handle)
	if err != nil {
		return err
	}
	t.readers.Add(1)
	defer t.readers.Add(-1)
	defer s.tickets.demote(handle)
	if err := t.wanted.Err(); err != nil {
		return fmt.Errorf("the query was cancelled: %w", err)
	}
	defer func() {
		if cancelled, ok := errors.AsType[cancelledError](context.Cause(t.wanted)); ok {
			note(stream.Context(), "stop_ms", time.Since(cancelled.time).Seconds()*1000)
		}
	}()
	if t.session != nil && !t.session.enter() {
		return errSessionEnded
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(t.wanted, cancel)()
	c := &caller{s, t.session}
	return c.run(ctx, func(ctx context.Context) error {
		first := true
		return t.statement.eachRun(func(parameters []*expr.Literal) error {
			out := &resultStream{ServerStream: stream, ctx: ctx, skip: !first}
			if !first { // The log line tells of the first run only.
				out.ctx = zerolog.Nop().WithContext(ctx)
			}
			defer func() { first = false }()
			return c.sendRun(out, t, parameters, first)
		})
	})
}

func (c *caller) sendRun(out *resultStream, t *ticket, parameters []*expr.Literal, first bool) error {
	st, prepare := t.statement, c.prepareAnew
	if first {
		prepare = c.prepare
	}
	query, err := prepare(out.ctx, st, parameters)
	if err != nil {
		return err
	}
	if st.repeats() {
		defer c.keep(st, query)
	} else {
		defer query.Release()
	}
	schema := st.resultSchema(query.Schema())
	encoded, err := arrowio.EncodeSchema(schema)
	switch {
	case err != nil:
		return err
	case sha256.Sum256(encoded) == t.schema:
		return c.sendQuery(out.ctx, out, query, schema)
	case first:
		return fmt.Errorf("%w with its tables; execute the statement again", errChanged)
	}
	return fmt.Errorf("%w from one row of values to the next; cast the parameters", errChanged)
}

// resultStream is one run's part of a stream.
type resultStream struct {
	grpc.ServerStream
	ctx  context.Context
	skip bool // the next message is a schema that an earlier run has sent
}

func (r *resultStream) Context() context.Context { return r.ctx }

func (r *resultStream) SendMsg(message any) error {
	if r.skip {
		r.skip = false
		return nil
	}
	return r.ServerStream.SendMsg(message)
}

// cancelFlightInfo stops the calls that read a query's ticket, and refuses later ones.
func (s *service) cancelFlightInfo(_ context.Context, request *pb.CancelFlightInfoRequest) (*pb.CancelFlightInfoResult, error) {
	result := &pb.CancelFlightInfoResult{Status: pb.CancelStatusNotCancellable}
	for _, endpoint := range request.GetInfo().GetEndpoint() {
		r, err := parseTicket(endpoint.GetTicket().GetTicket())
		if err != nil {
			return nil, err
		}
		named, ok := r.command.(*sqlpb.TicketStatementQuery)
		if !ok || strings.HasPrefix(string(named.GetStatementHandle()), emptyHandle) {
			continue
		}
		t, err := s.tickets.get(string(named.GetStatementHandle()))
		if err != nil {
			return nil, err
		}
		t.cancel(cancelledError{context.Canceled, time.Now()})
		s.handover.take(statementKey{t.statement, t.session}).Release() // It may have begun to run.
		if result.Status = pb.CancelStatusCancelled; t.readers.Load() > 0 {
			result.Status = pb.CancelStatusCancelling
		}
	}
	return result, nil
}

// cancelQuery is Flight SQL's older form of cancelFlightInfo. Their statuses have the same numbers.
//
//nolint:staticcheck // Clients still offer it.
func (s *service) cancelQuery(ctx context.Context, request *sqlpb.ActionCancelQueryRequest) (proto.Message, error) {
	info := &pb.FlightInfo{}
	if err := proto.Unmarshal(request.GetInfo(), info); err != nil {
		return nil, fmt.Errorf("%w: the request holds no FlightInfo: %w", types.ErrInvalidArgument, err)
	}
	result, err := s.cancelFlightInfo(ctx, &pb.CancelFlightInfoRequest{Info: info})
	return &sqlpb.ActionCancelQueryResult{Result: sqlpb.ActionCancelQueryResult_CancelResult(result.GetStatus())}, err
}
