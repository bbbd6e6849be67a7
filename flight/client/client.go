// Package client runs plans and SQL on a Warpflight server.
//
// It is what the warpflight command needs. It reads results with arrowio,
// because Arrow Go's own clients fail on narrow decimals. Errors print as the
// server's words, and wrap the gRPC status. A Client serves one goroutine.
package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	pb "github.com/apache/arrow/go/v17/arrow/flight"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"warpflight/exec/arrowio"
)

// ReadFile reads a file that a user saved. Text with a byte order mark, as Windows
// editors save it, becomes plain UTF-8; no binary plan starts with one.
func ReadFile(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(Unmarked(bytes.NewReader(content)))
}

// Unmarked decodes a stream as ReadFile does.
func Unmarked(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Query runs a plan. The result can be read until ctx ends.
func (c *Client) Query(ctx context.Context, plan []byte) (*arrowio.Reader, error) {
	info, err := c.plan(ctx, plan)
	if err != nil {
		return nil, err
	}
	return c.fetch(ctx, info)
}

func (c *Client) plan(ctx context.Context, command []byte) (*pb.FlightInfo, error) {
	info, err := c.flight.GetFlightInfo(ctx, &pb.FlightDescriptor{Type: pb.DescriptorCMD, Cmd: command})
	c.reached = c.reached || err == nil
	return info, c.plain(err)
}

func (c *Client) fetch(ctx context.Context, info *pb.FlightInfo) (*arrowio.Reader, error) {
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
	case s.Code() == codes.Canceled:
		return callError{errors.Join(err, context.Canceled), "cancelled"}
	case s.Code() == codes.Unauthenticated:
		return callError{err, s.Message() + "; see --password-file, --user and --token-file, or set WARPFLIGHT_PASSWORD or WARPFLIGHT_TOKEN"}
	case s.Code() == codes.Unavailable:
		return callError{err, fmt.Sprintf("%s (%s)", c.unreachable(s.Message()), s.Message())}
	}
	return callError{err, s.Message()}
}

// unreachable gives advice on a failed connection. gRPC keeps only the text of the cause.
func (c *Client) unreachable(cause string) string {
	switch {
	case strings.Contains(cause, "x509:"):
		return fmt.Sprintf("the certificate of %s is not trusted; name its authority with --tls-ca, and use a host that it names", c.address)
	case strings.Contains(cause, "handshake failed"):
		return fmt.Sprintf("%s does not speak TLS", c.address)
	case strings.Contains(cause, "Error while dialing"):
		return fmt.Sprintf("no server answers at %s; start one with `warpflight serve`, or name another with --addr", c.address)
	case !c.tls && !c.reached:
		return fmt.Sprintf("cannot talk to %s; if the server speaks TLS, pass --tls or --tls-ca", c.address)
	}
	return fmt.Sprintf("the connection to %s failed", c.address)
}
