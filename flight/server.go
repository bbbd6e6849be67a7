// Package flight serves a catalog and its engine over Arrow Flight and Flight SQL.
//
// It owns the protocol: descriptors, tickets, actions, status codes and the
// framing of result streams. An upload is stored whole or not at all, and a bad
// request fails alone. Besides tables, the server keeps Flight SQL's prepared
// statements, tickets and sessions, each within limits. What a statement means
// is package exec's business.
package flight

import (
	"context"
	"math"
	"net"
	"time"

	pb "github.com/apache/arrow/go/v17/arrow/flight"
	"github.com/rs/zerolog"
	"google.golang.org/grpc"

	"warpflight/cuda"
	"warpflight/exec"
	"warpflight/exec/catalog"
)

const (
	// MaxMessageBytes is gRPC's own limit. pyarrow sends a table as one message
	// unless it is told to split it.
	MaxMessageBytes = math.MaxInt32
	// socketBuffer and window replace gRPC's defaults, which suit small calls.
	socketBuffer = 1 << 20
	window       = 16 << 20
	// streamWorkers goroutines keep their grown stacks from call to call. Further calls get new ones.
	streamWorkers = 4
	// shutdownGrace is how long calls may go on once the server is told to stop.
	shutdownGrace = 5 * time.Second
)

// Config is what a server works with. It stays the caller's to close.
type Config struct {
	Device *cuda.Device
	Tables *catalog.Catalog
	Log    zerolog.Logger
	// Security is what the listener was opened with.
	Security Security
	// ChunkRows is the most rows in a chunk of an upload; 0 means the default.
	ChunkRows int
	// Unoptimized and Unfused are those of exec.Options, for tests.
	Unoptimized, Unfused bool
}

// service implements the calls of Flight.
type service struct {
	pb.BaseFlightServer
	Config
	engine   *exec.Engine
	handover handover
	prepared registry[*statement]
	tickets  registry[*ticket]
	sessions registry[*session]
}

func newService(config Config) *service {
	options := exec.Options{Unoptimized: config.Unoptimized, Unfused: config.Unfused, ChunkRows: config.ChunkRows}
	s := &service{Config: config, engine: exec.New(config.Device, config.Tables, options)}
	s.tickets = registry[*ticket]{what: "ticket", limits: ticketLimits}
	s.prepared = registry[*statement]{
		what: "prepared statement", limits: preparedLimits,
		end: func(st *statement) { s.handover.forget(statementKey{statement: st}) },
	}
	s.sessions = registry[*session]{
		what: "session", limits: sessionLimits,
		grace: (*session).grace,
		end: func(ended *session) {
			ended.end()
			s.handover.forget(statementKey{session: ended})
		},
	}
	return s
}

// close follows the last call.
func (s *service) close() {
	s.tickets.clear()
	s.prepared.clear()
	s.sessions.clear()
	s.handover.clear()
}

// Serve answers calls until ctx ends. It then closes the listener, cancels the
// calls that do not finish within a few seconds, and returns once all have.
func Serve(ctx context.Context, listener net.Listener, config Config) error {
	s := newService(config)
	defer s.close()
	server := grpc.NewServer(
		grpc.MaxRecvMsgSize(MaxMessageBytes), grpc.ForceServerCodecV2(newCodec()),
		grpc.ReadBufferSize(socketBuffer), grpc.WriteBufferSize(socketBuffer),
		grpc.InitialWindowSize(window), grpc.InitialConnWindowSize(window),
		grpc.UnaryInterceptor(s.interceptUnary), grpc.StreamInterceptor(s.interceptStream),
		grpc.Creds(config.Security.transport()), grpc.InTapHandle(config.Security.authenticate(config.Log)),
		grpc.WaitForHandlers(true), grpc.StatsHandler(connections{}),
		grpc.NumStreamWorkers(streamWorkers),
	)
	pb.RegisterFlightServiceServer(server, s)

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		server.Stop()
		return err
	case <-ctx.Done():
	}
	config.Log.Info().Msg("stopping")
	defer time.AfterFunc(shutdownGrace, server.Stop).Stop()
	server.GracefulStop()
	return nil
}
