package flight

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	pb "github.com/apache/arrow/go/v17/arrow/flight"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
	"warpflight/exec/catalog"
)

// start returns a stock Arrow Go client of a new server, and a function that
// stops the server and returns its tables.
func start(t testing.TB) (pb.Client, func() []catalog.Summary) {
	t.Helper()
	listener, err := Listen("127.0.0.1:0", Security{})
	require.NoError(t, err)
	config := Config{Device: cudatest.Device(t), Tables: &catalog.Catalog{}, Log: zerolog.Nop()}
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() {
		served <- Serve(ctx, listener, config)
		close(served)
	}()
	client, err := pb.NewClientWithMiddleware(listener.Addr().String(), nil, nil, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	stop := func() []catalog.Summary {
		cancel()
		require.NoError(t, <-served)
		return config.Tables.List()
	}
	t.Cleanup(func() {
		require.NoError(t, client.Close())
		stop()
		config.Tables.Close()
	})
	return client, stop
}

type recorder []*pb.FlightData

func (r *recorder) Send(data *pb.FlightData) error {
	*r = append(*r, &pb.FlightData{DataHeader: slices.Clone(data.GetDataHeader()), DataBody: slices.Clone(data.GetDataBody())})
	return nil
}

// upload returns the messages that upload the numbers below rows as table t.
func upload(t testing.TB, rows int) (descriptor, schema, batch *pb.FlightData) {
	t.Helper()
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int64}}, nil))
	for n := range rows {
		b.Field(0).(*array.Int64Builder).Append(int64(n))
	}
	var messages recorder
	require.NoError(t, pb.NewRecordWriter(&messages, ipc.WithSchema(b.Schema())).Write(b.NewRecord()))
	return &pb.FlightData{FlightDescriptor: &pb.FlightDescriptor{Type: pb.DescriptorPATH, Path: []string{"t"}}}, messages[0], messages[1]
}

func send(ctx context.Context, t testing.TB, client pb.Client, messages ...*pb.FlightData) pb.FlightService_DoPutClient {
	t.Helper()
	stream, err := client.DoPut(ctx)
	require.NoError(t, err)
	for _, message := range messages {
		if err := stream.Send(message); err != nil {
			require.ErrorIs(t, err, io.EOF) // The server has refused the call already.
		}
	}
	return stream
}

func put(t testing.TB, client pb.Client, messages ...*pb.FlightData) error {
	t.Helper()
	stream := send(t.Context(), t, client, messages...)
	require.NoError(t, stream.CloseSend())
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func TestAClientWithDefaultLimitsReadsALargeTable(t *testing.T) {
	const rows = 3_000_000
	client, _ := start(t)
	descriptor, schema, batch := upload(t, rows)
	require.NoError(t, put(t, client, descriptor, schema, batch))
	info, err := client.GetFlightInfo(t.Context(), descriptor.GetFlightDescriptor())
	require.NoError(t, err)
	stream, err := client.DoGet(t.Context(), info.GetEndpoint()[0].GetTicket())
	require.NoError(t, err)
	reader, err := pb.NewRecordReader(stream)
	require.NoError(t, err)
	var got []byte
	for reader.Next() {
		got = append(got, arrow.GetBytes(reader.Record().Column(0).(*array.Int64).Int64Values())...)
	}
	require.NoError(t, reader.Err())
	require.True(t, slices.Equal(batch.GetDataBody(), got))
}

func TestMalformedUploadsStoreNothing(t *testing.T) {
	client, stop := start(t)
	descriptor, schema, batch := upload(t, 100)
	for name, messages := range map[string][]*pb.FlightData{
		"nothing":               nil,
		"no descriptor":         {schema, batch},
		"no schema":             {descriptor},
		"batch first":           {descriptor, batch},
		"second schema":         {descriptor, schema, batch, schema},
		"truncated schema":      {descriptor, {DataHeader: schema.GetDataHeader()[:40]}},
		"one byte for a header": {descriptor, schema, {DataHeader: []byte{1}}},
		"truncated body":        {descriptor, schema, batch, {DataHeader: batch.GetDataHeader(), DataBody: batch.GetDataBody()[:792]}},
		"body without a header": {descriptor, schema, batch, {DataBody: batch.GetDataBody()}},
	} {
		err := put(t, client, messages...)
		require.Equal(t, codes.InvalidArgument, status.Code(err), "%s: %v", name, err)
	}
	require.Empty(t, stop())
}

func TestACancelledUploadStoresNothing(t *testing.T) {
	client, stop := start(t)
	descriptor, schema, batch := upload(t, window/4)
	ctx, cancel := context.WithCancel(t.Context())
	// Flow control holds the last message back until the server has read the first.
	send(ctx, t, client, descriptor, schema, batch, batch, batch)
	cancel()
	require.Empty(t, stop())
}

func TestAPanicFailsOnlyItsCall(t *testing.T) {
	var log strings.Builder
	s := newService(Config{Device: cudatest.Device(t), Log: zerolog.New(&log)})
	err := s.call(t.Context(), "/service/DoGet", func(context.Context) error { panic("oops") })
	require.Equal(t, codes.Internal, status.Code(err))
	require.Contains(t, log.String(), "TestAPanicFailsOnlyItsCall")
}

func TestALongErrorKeepsItsKindAndBothEnds(t *testing.T) {
	got := statusOf(fmt.Errorf("column %s: %w", strings.Repeat("é", 100_000), cuda.ErrOutOfMemory))
	require.Equal(t, codes.ResourceExhausted, got.Code())
	require.Less(t, len(got.Message()), maxErrorBytes+10)
	require.Regexp(t, "^column é.*"+cuda.ErrOutOfMemory.Error()+"$", got.Message())
}

func TestABufferIsReusedOnlyOnceGRPCHasFreedIt(t *testing.T) {
	var buffers recycler
	b := array.NewRecordBuilder(&buffers, arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int8}}, nil))
	b.Field(0).AppendEmptyValues(4096)
	owner := newLoan(b.NewRecord())
	values := owner.record.Column(0).Data().Buffers()[1].Bytes()
	queued, err := newCodec().Marshal(&pieces{body: [][]byte{values}, owner: owner})
	require.NoError(t, err)
	owner.release()
	require.NotSame(t, &values[0], &buffers.Allocate(len(values))[0])
	queued.Free()
	require.Same(t, &values[0], &buffers.Allocate(len(values))[0])
}
