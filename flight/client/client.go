// Package client runs plans on a Warpflight server and prints their rows.
//
// It is what the warpflight command needs, and speaks only plain Flight.
package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	pb "github.com/apache/arrow/go/v17/arrow/flight"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"warpflight/exec/arrowio"
)

// Client is a connection to one server.
type Client struct {
	address string
	flight  pb.Client
}

// Dial returns a client for HOST:PORT. It connects at the first call.
func Dial(address string) (*Client, error) {
	flight, err := pb.NewClientWithMiddleware(address, nil, nil, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, err
	}
	return &Client{address: address, flight: flight}, nil
}

// Close ends the connection.
func (c *Client) Close() error { return c.flight.Close() }

// ReadFile reads a file that a user saved. Text with a byte order mark, as Windows
// editors save it, becomes plain UTF-8; no binary plan starts with one.
func ReadFile(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	plan, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return plan, err
}

// Query runs a plan. The result can be read until ctx ends.
func (c *Client) Query(ctx context.Context, plan []byte) (*arrowio.Reader, error) {
	info, err := c.flight.GetFlightInfo(ctx, &pb.FlightDescriptor{Type: pb.DescriptorCMD, Cmd: plan})
	if err != nil {
		return nil, c.plain(err)
	}
	if len(info.GetEndpoint()) != 1 {
		return nil, fmt.Errorf("%s is not a Warpflight server: its result has %d endpoints", c.address, len(info.GetEndpoint()))
	}
	stream, err := c.flight.DoGet(ctx, info.GetEndpoint()[0].GetTicket())
	if err != nil {
		return nil, c.plain(err)
	}
	return arrowio.NewReader(func() (arrowio.Message, error) {
		data, err := stream.Recv()
		return arrowio.Message{Header: data.GetDataHeader(), Body: data.GetDataBody()}, c.plain(err)
	})
}

// Do runs an action and returns its results, one after another.
func (c *Client) Do(ctx context.Context, action string, body []byte) ([]byte, error) {
	stream, err := c.flight.DoAction(ctx, &pb.Action{Type: action, Body: body})
	var results []byte
	for err == nil {
		var result *pb.Result
		result, err = stream.Recv()
		results = append(results, result.GetBody()...)
	}
	if !errors.Is(err, io.EOF) {
		return nil, c.plain(err)
	}
	return results, nil
}

// callError is a gRPC status that prints as the server's own words.
type callError struct {
	error
	text string
}

func (e callError) Error() string { return e.text }
func (e callError) Unwrap() error { return e.error }

func (c *Client) plain(err error) error {
	s, ok := status.FromError(err)
	switch {
	case err == nil || !ok:
		return err
	case s.Code() == codes.Unavailable:
		return callError{err, fmt.Sprintf("no server answers at %s; start one with `warpflight serve` (%s)", c.address, s.Message())}
	}
	return callError{err, s.Message()}
}
