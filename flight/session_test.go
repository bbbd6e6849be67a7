package flight

import (
	"context"
	"fmt"
	"testing"

	pb "github.com/apache/arrow/go/v17/arrow/flight"
	"github.com/apache/arrow/go/v17/arrow/flight/flightsql"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"warpflight/cuda/cudatest"
	"warpflight/exec/catalog"
)

// The device of the test reports any table that a session leaves behind.
func TestASessionMayEndWhileItsCallsRun(t *testing.T) {
	plain, stop := start(t)
	client := flightsql.Client{Client: plain, Alloc: memory.DefaultAllocator}
	var calls errgroup.Group
	repeat := func(call func(context.Context) error) {
		calls.Go(func() error {
			for range 50 {
				if err := call(t.Context()); err != nil && status.Code(err) != codes.NotFound {
					return err
				}
			}
			return nil
		})
	}
	for i := range 3 {
		repeat(func(ctx context.Context) error {
			if _, err := client.ExecuteUpdate(ctx, fmt.Sprintf("CREATE TEMP TABLE IF NOT EXISTS t%d AS SELECT 1 AS n", i)); err != nil {
				return err
			}
			info, err := client.Execute(ctx, fmt.Sprintf("TABLE t%d", i))
			if err != nil {
				return err
			}
			reader, err := client.DoGet(ctx, info.GetEndpoint()[0].GetTicket())
			if err != nil {
				return err
			}
			defer reader.Release()
			if !reader.Next() || reader.Record().Column(0).String() != "[1]" {
				return fmt.Errorf("t%d lost its row: %w", i, reader.Err())
			}
			return nil
		})
	}
	repeat(func(ctx context.Context) error {
		_, err := client.CloseSession(ctx, &pb.CloseSessionRequest{})
		return err
	})
	require.NoError(t, calls.Wait())
	require.Empty(t, stop())
}

func TestPollingIsCompleteAtOnce(t *testing.T) {
	client, _ := start(t)
	descriptor, schema, batch := upload(t, 5)
	require.NoError(t, put(t, client, descriptor, schema, batch))
	poll, err := client.PollFlightInfo(t.Context(), pointStatement(t, 3))
	require.NoError(t, err)
	require.Nil(t, poll.GetFlightDescriptor())
	require.Equal(t, []int64{3}, numbers(t, client, poll.GetInfo().GetEndpoint()[0].GetTicket()))
}

func TestSessionsPastTheLimitAreRefused(t *testing.T) {
	s := newService(Config{Device: cudatest.Device(t), Tables: &catalog.Catalog{}})
	defer s.close()
	for range 10_000 {
		_, err := s.sessions.add(newConnection(), &session{}, 0)
		require.NoError(t, err)
	}
	ctx := context.WithValue(t.Context(), connectionKey{}, newConnection())
	refusal := statusOf((&caller{service: s}).openSession(ctx))
	require.Equal(t, codes.ResourceExhausted, refusal.Code())
	require.Contains(t, refusal.Message(), "10000 open sessions")
}
