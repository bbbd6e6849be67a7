package flight

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	pb "github.com/apache/arrow/go/v17/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/timestamppb"

	"warpflight/exec"
	"warpflight/exec/arrowio"
	"warpflight/gpu/types"
)

// The headers that ask for a partitioned result, and say how long it or a stage lasts unused.
const (
	partitionsHeader = "warpflight-partitions"
	keysHeader       = "warpflight-partition-by"
	expiryHeader     = "warpflight-expiry"
)

const (
	defaultExpiry, maxExpiry = time.Hour, 24 * time.Hour
	partitionPrefix          = "partition:"
	// rangeBytes is the size of a catalog.Range.
	rangeBytes = 16
)

var resultLimits = limits{entries: 4096, bytes: 1 << 30}

// partitionTicket names one partition of a result.
type partitionTicket struct {
	result string
	index  int
}

func (t partitionTicket) bytes() []byte {
	return fmt.Appendf(nil, "%s%s:%d", partitionPrefix, t.result, t.index)
}

// parsePartitionTicket returns nil for anything else.
func parsePartitionTicket(ticket []byte) *partitionTicket {
	rest, ok := strings.CutPrefix(string(ticket[:min(len(ticket), 100)]), partitionPrefix)
	result, number, _ := strings.Cut(rest, ":")
	index, err := strconv.ParseUint(number, 10, 16)
	if !ok || err != nil {
		return nil
	}
	return &partitionTicket{result, int(index)}
}

func header(ctx context.Context, name string) (value string, sent bool) {
	values := metadata.ValueFromIncomingContext(ctx, name)
	return strings.Join(values, ", "), len(values) > 0
}

// splitOf returns nil for a call that asks for no partitions.
func splitOf(ctx context.Context) (_ *exec.Split, err error) {
	count, counted := header(ctx, partitionsHeader)
	keys, keyed := header(ctx, keysHeader)
	if !counted && !keyed {
		return nil, nil //nolint:nilnil // No split.
	}
	split := new(exec.Split)
	if split.Partitions, err = strconv.Atoi(count); err != nil {
		return nil, fmt.Errorf("%w: the header %s is a number, not %.100q", types.ErrInvalidArgument, partitionsHeader, count)
	}
	if keyed && (json.Unmarshal([]byte(keys), &split.Keys) != nil || len(split.Keys) == 0) {
		return nil, fmt.Errorf("%w: the header %s is a JSON array of one or more column names, not %.100q", types.ErrInvalidArgument, keysHeader, keys)
	}
	return split, nil
}

func expiryOf(ctx context.Context) (time.Duration, error) {
	text, sent := header(ctx, expiryHeader)
	if !sent {
		return defaultExpiry, nil
	}
	seconds, err := strconv.ParseUint(text, 10, 32)
	if expiry := time.Duration(seconds) * time.Second; err == nil && expiry > 0 && expiry <= maxExpiry {
		return expiry, nil
	}
	return 0, fmt.Errorf("%w: the header %s is 1 to %.0f seconds, not %.100q", types.ErrInvalidArgument, expiryHeader, maxExpiry.Seconds(), text)
}

// describePartitions keeps a table's version or a query's rows, and gives an endpoint for each partition.
func (s *service) describePartitions(ctx context.Context, descriptor *pb.FlightDescriptor, split exec.Split) (*pb.FlightInfo, error) {
	expiry, err := expiryOf(ctx)
	if err != nil {
		return nil, err
	}
	result, err := s.partition(ctx, descriptor, split)
	if err != nil {
		return nil, err
	}
	defer result.Release()
	schema, err := arrowio.EncodeSchema(result.Table.Schema())
	if err != nil {
		return nil, err
	}
	info, err := s.infoOf(descriptor, nil, schema, result.Table.NumRows())
	if err != nil {
		return nil, err
	}
	bytes, expires := len(schema), timestamppb.New(time.Now().Add(expiry))
	for _, ranges := range result.Partitions {
		bytes += rangeBytes * (1 + len(ranges))
	}
	result.Table.Retain()
	id, err := s.results.addFor(expiry, nil, result, bytes)
	if err != nil {
		result.Release()
		return nil, err
	}
	info.Endpoint, info.Ordered = nil, len(split.Keys) == 0
	for i, rows := range result.Rows() {
		info.Endpoint = append(info.Endpoint, &pb.FlightEndpoint{
			Ticket: &pb.Ticket{Ticket: partitionTicket{id, i}.bytes()}, ExpirationTime: expires, AppMetadata: fmt.Appendf(nil, `{"rows":%d}`, rows),
		})
	}
	return info, nil
}

func (s *service) partition(ctx context.Context, descriptor *pb.FlightDescriptor, split exec.Split) (*exec.Partitioned, error) {
	r, err := parseDescriptor(descriptor)
	switch {
	case err != nil:
		return nil, err
	case r.isPlan:
		return s.partitionPlan(ctx, exec.Request{Plan: r.plan}, split)
	case r.command == nil:
		table, err := s.Tables.Pin(r.table)
		if err != nil {
			return nil, err
		}
		defer table.Release()
		note(ctx, "table", r.table)
		return s.engine.PartitionTable(ctx, table, split)
	}
	note(ctx, "command", nameOf(r.command))
	st, err := s.statementOf(ctx, r.command)
	if err != nil {
		return nil, fmt.Errorf("partition: %w", err)
	}
	if st.values != nil && st.values.rows != 1 {
		return nil, fmt.Errorf("%w: partitions of a statement with %d rows of values; bind one", types.ErrUnsupported, st.values.rows)
	}
	return inSession(ctx, s, func(c *caller, ctx context.Context) (*exec.Partitioned, error) {
		query, err := c.prepareFirst(ctx, st)
		if err != nil {
			return nil, err
		}
		defer query.Release()
		return query.Partition(ctx, st.resultSchema(query.Schema()), split)
	})
}

func (s *service) partitionPlan(ctx context.Context, request exec.Request, split exec.Split) (*exec.Partitioned, error) {
	query, err := s.engine.Prepare(ctx, request)
	if err != nil {
		return nil, err
	}
	defer query.Release()
	return query.Partition(ctx, query.Schema(), split)
}

// sendPartition streams one partition. Once begun, it outlasts the result's end.
func (s *service) sendPartition(stream grpc.ServerStream, ticket partitionTicket) error {
	var result *exec.Partitioned
	err := s.results.with(ticket.result, func(e *entry[*exec.Partitioned]) error {
		if result = e.value; ticket.index >= len(result.Partitions) {
			return fmt.Errorf("%w: the result has no partition %d", types.ErrInvalidArgument, ticket.index)
		}
		result.Table.Retain()
		s.results.touch(e)
		return nil
	})
	if err != nil {
		return err
	}
	defer result.Release()
	ctx := stream.Context()
	return s.download(ctx, stream, "download of a partition", result.Table.Schema(), func(out *sender) error {
		out.repeatable = true // A reader that starts again may skip the batches that it has.
		return result.Table.UnpackRanges(ctx, out.device, result.Partitions[ticket.index], unpackRows, out.sendRows)
	})
}

// sendPartitions streams the count of rows in each partition of a plan's result, and then one partition after another.
func (s *service) sendPartitions(ctx context.Context, stream grpc.ServerStream, request exec.Request, split exec.Split) error {
	result, err := s.partitionPlan(ctx, request, split)
	if err != nil {
		return err
	}
	defer result.Release()
	counts, err := json.Marshal(map[string]any{"rows": result.Rows()})
	if err != nil {
		return err
	}
	return s.download(ctx, stream, "download of partitions", result.Table.Schema(), func(out *sender) error {
		if err := stream.SendMsg(&pb.FlightData{AppMetadata: counts}); err != nil {
			return err
		}
		for _, ranges := range result.Partitions {
			if err := result.Table.UnpackRanges(ctx, out.device, ranges, unpackRows, out.sendRows); err != nil {
				return err
			}
		}
		return nil
	})
}

// release succeeds for what has gone already, so that it may be repeated.
func (s *service) release(_ context.Context, body []byte) ([]byte, error) {
	if ticket := parsePartitionTicket(body); ticket != nil {
		s.results.remove(ticket.result)
	} else if id, ok := strings.CutPrefix(string(body), stagePrefix); ok {
		s.stages.remove(id)
	} else {
		return nil, fmt.Errorf("%w: release takes a stage's id, or a ticket of a partitioned result", types.ErrInvalidArgument)
	}
	return nil, nil
}
