// Package flight serves a catalog and its engine over Arrow Flight and Flight SQL.
//
// It owns the protocol: descriptors, tickets, actions, status codes and the
// framing of result streams. An upload is stored whole or not at all, and a bad
// request fails alone. Besides tables, the server keeps partitioned results, stages,
// and Flight SQL's prepared statements, tickets and sessions, each within limits.
// What a statement means is package exec's business.
package flight

import (
	"cmp"
	"context"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/apache/arrow/go/v17/arrow/flight"
	"github.com/rs/zerolog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"warpflight/cuda"
	"warpflight/exec"
	"warpflight/exec/catalog"
)

const (
	// MaxMessageBytes is gRPC's own limit. pyarrow sends a table as one message
	// unless it is told to split it.
	MaxMessageBytes = math.MaxInt32
	// DefaultMaxCalls is how many calls may be in progress at once.
	DefaultMaxCalls = 4096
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
	// Metrics, if not nil, is a listener from Listen on which to serve Prometheus metrics.
	Metrics net.Listener
	// MaxCalls and StallTimeout are 0 for DefaultMaxCalls and DefaultStallTimeout.
	MaxCalls     int64
	StallTimeout time.Duration
	// ChunkRows is the most rows in a chunk of an upload; 0 means the default.
	ChunkRows int
	// Unoptimized, Unfused and SpillBytes are those of exec.Options, for tests.
	Unoptimized, Unfused bool
	SpillBytes           int64
}

// service implements the calls of Flight.
type service struct {
	pb.BaseFlightServer
	Config
	vitals
	calls    atomic.Int64 // in progress
	named    namedCalls
	metrics  *metrics
	engine   *exec.Engine
	handover handover
	prepared registry[*statement]
	tickets  registry[*ticket]
	sessions registry[*session]
	results  registry[*exec.Partitioned]
	stages   registry[*stage]
	shares   sync.Map // from a ticket to the *share that nobody has begun to read, or to the error that withdrew it
}

func newService(config Config) *service {
	options := exec.Options{Unoptimized: config.Unoptimized, Unfused: config.Unfused, ChunkRows: config.ChunkRows, SpillBytes: config.SpillBytes}
	config.MaxCalls, config.StallTimeout = cmp.Or(config.MaxCalls, DefaultMaxCalls), cmp.Or(config.StallTimeout, DefaultStallTimeout)
	s := &service{Config: config, vitals: newVitals(), engine: exec.New(config.Device, config.Tables, options)}
	s.tickets = registry[*ticket]{what: "ticket", limits: ticketLimits}
	s.results = registry[*exec.Partitioned]{what: "partitioned result", limits: resultLimits, end: (*exec.Partitioned).Release}
	s.stages = registry[*stage]{what: "stage", limits: stageLimits, end: (*stage).end}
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
	s.results.clear()
	s.stages.clear()
	s.prepared.clear()
	s.sessions.clear()
	s.handover.clear()
}

// Serve answers calls until ctx ends. It then closes the listener, cancels the
// calls that do not finish within a few seconds, and returns once all have.
// If the device is lost it stops by itself, and returns that error.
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
		// A client that has vanished without a word answers no ping.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: s.StallTimeout / 2, Timeout: s.StallTimeout / 2}),
	)
	pb.RegisterFlightServiceServer(server, s)
	s.registerHealth(server)

	failed := make(chan error, 2)
	if config.Metrics != nil {
		metrics := s.metricsServer()
		defer metrics.Close()
		go func() { failed <- s.serveMetrics(metrics) }()
	}
	go func() { failed <- server.Serve(listener) }()
	probes := time.NewTicker(probeEvery)
	defer probes.Stop()
	for {
		select {
		case <-probes.C:
			s.probe()
		case err := <-failed:
			server.Stop()
			return err
		case <-s.alive.Done():
			config.Log.Error().Err(context.Cause(s.alive)).Msg("stopping, as the device is lost")
			time.Sleep(lossNotice)
			server.Stop()
			return context.Cause(s.alive)
		case <-ctx.Done():
			config.Log.Info().Msg("stopping")
			s.health.Shutdown()
			defer time.AfterFunc(shutdownGrace, server.Stop).Stop()
			server.GracefulStop()
			return context.Cause(s.alive)
		}
	}
}
