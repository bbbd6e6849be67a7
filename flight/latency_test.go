package flight

import (
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	pb "github.com/apache/arrow/go/v17/arrow/flight"
	sqlpb "github.com/apache/arrow/go/v17/arrow/flight/gen/flight"
	"github.com/stretchr/testify/require"
	spb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// pointQuery is SELECT n FROM t WHERE n = key.
func pointQuery(t testing.TB, key int64) *pb.FlightDescriptor {
	t.Helper()
	var plan spb.Plan
	require.NoError(t, protojson.Unmarshal(fmt.Appendf(nil, `{
		"extensionUrns": [{"extensionUrnAnchor": 1, "urn": "extension:io.substrait:functions_comparison"}],
		"extensions": [{"extensionFunction": {"extensionUrnReference": 1, "functionAnchor": 1, "name": "equal"}}],
		"relations": [{"root": {"names": ["n"], "input": {"filter": {
			"input": {"read": {"namedTable": {"names": ["t"]},
				"baseSchema": {"names": ["n"], "struct": {"types": [{"i64": {"nullability": "NULLABILITY_NULLABLE"}}]}}}},
			"condition": {"scalarFunction": {"functionReference": 1, "arguments": [
				{"value": {"selection": {"directReference": {"structField": {}}, "rootReference": {}}}},
				{"value": {"literal": {"i64": "%d"}}}]}}}}}}]}`, key), &plan))
	command, err := proto.Marshal(&plan)
	require.NoError(t, err)
	return &pb.FlightDescriptor{Type: pb.DescriptorCMD, Cmd: command}
}

// pointStatement is pointQuery in Flight SQL.
func pointStatement(t testing.TB, key int64) *pb.FlightDescriptor {
	t.Helper()
	command, err := pack(&sqlpb.CommandStatementQuery{Query: fmt.Sprint("SELECT n FROM t WHERE n = ", key)})
	require.NoError(t, err)
	return &pb.FlightDescriptor{Type: pb.DescriptorCMD, Cmd: command}
}

func ticketFor(t testing.TB, client pb.Client, descriptor *pb.FlightDescriptor) *pb.Ticket {
	t.Helper()
	info, err := client.GetFlightInfo(t.Context(), descriptor)
	require.NoError(t, err)
	return info.GetEndpoint()[0].GetTicket()
}

// numbers reads a result of one int64 column.
func numbers(t testing.TB, client pb.Client, ticket *pb.Ticket) (got []int64) {
	t.Helper()
	stream, err := client.DoGet(t.Context(), ticket)
	require.NoError(t, err)
	reader, err := pb.NewRecordReader(stream)
	require.NoError(t, err)
	defer reader.Release()
	for reader.Next() {
		got = append(got, reader.Record().Column(0).(*array.Int64).Int64Values()...)
	}
	require.NoError(t, reader.Err())
	return got
}

func TestATicketReadsTheTablesAsTheyAreAtDoGet(t *testing.T) {
	client, _ := start(t)
	descriptor, schema, batch := upload(t, 10)
	require.NoError(t, put(t, client, descriptor, schema, batch))
	ticket := ticketFor(t, client, pointQuery(t, 7))
	stream := send(metadata.AppendToOutgoingContext(t.Context(), ModeHeader, "append"), t, client, descriptor, schema, batch)
	require.NoError(t, stream.CloseSend())
	_, err := stream.Recv()
	require.ErrorIs(t, err, io.EOF)
	require.Equal(t, []int64{7, 7}, numbers(t, client, ticket))

	ticket = ticketFor(t, client, pointQuery(t, 8))
	for range 2 {
		require.Equal(t, []int64{8, 8}, numbers(t, client, ticket))
	}
}

func TestRecycledBodiesLeaveAnUploadIntact(t *testing.T) {
	const batches, rows = 200, 60_000 // Several stages' worth.
	client, _ := start(t)
	descriptor, schema, batch := upload(t, rows)
	messages, want := []*pb.FlightData{descriptor, schema}, make([]int64, batches*rows)
	for i := range want {
		want[i] = int64(i)
	}
	for part := range slices.Chunk(want, rows) {
		messages = append(messages, &pb.FlightData{DataHeader: batch.GetDataHeader(), DataBody: arrow.GetBytes(part)})
	}
	require.NoError(t, put(t, client, messages...))
	require.True(t, slices.Equal(want, numbers(t, client, ticketFor(t, client, descriptor.GetFlightDescriptor()))))
}

// BenchmarkPointQuery times a warm lookup among a million rows at a Go client, with a new key each time.
func BenchmarkPointQuery(b *testing.B) {
	client, _ := start(b)
	descriptor, schema, batch := upload(b, 1_000_000)
	require.NoError(b, put(b, client, descriptor, schema, batch))
	for name, query := range map[string]func(testing.TB, int64) *pb.FlightDescriptor{"plan": pointQuery, "SQL": pointStatement} {
		b.Run(name, func(b *testing.B) {
			queries := make([]*pb.FlightDescriptor, 1000)
			for key := range queries {
				queries[key] = query(b, int64(key))
			}
			numbers(b, client, ticketFor(b, client, queries[0]))
			for key := 0; b.Loop(); key = (key + 1) % len(queries) {
				require.Equal(b, []int64{int64(key)}, numbers(b, client, ticketFor(b, client, queries[key])))
			}
		})
	}
}
