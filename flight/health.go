package flight

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"warpflight/cuda"
)

const (
	flightService = "arrow.flight.protocol.FlightService"
	// probeEvery is how often the server tries its device, so that it finds a loss while idle too.
	probeEvery = time.Second
	// lossNotice is how long a server whose device is lost goes on telling callers and probes so.
	lossNotice = 2 * time.Second
)

func isHealthCall(method string) bool { return strings.HasPrefix(method, "/grpc.health.v1.Health/") }

// registerHealth serves grpc.health.v1. Check needs no credentials, so it is registered as a stream, which
// is the same on the wire: gRPC would read a unary request of up to 2 GiB from anyone.
func (s *service) registerHealth(server *grpc.Server) {
	s.health.SetServingStatus(flightService, healthpb.HealthCheckResponse_SERVING)
	description := healthpb.Health_ServiceDesc
	description.Methods = slices.DeleteFunc(slices.Clone(description.Methods), func(m grpc.MethodDesc) bool { return m.MethodName == "Check" })
	description.Streams = append(slices.Clone(description.Streams), grpc.StreamDesc{StreamName: "Check", Handler: s.checkHealth, ServerStreams: true})
	server.RegisterService(&description, s.health)
}

// checkHealth tells a caller without credentials of the server as a whole, whichever service it asks about.
func (s *service) checkHealth(_ any, stream grpc.ServerStream) error {
	var request healthpb.HealthCheckRequest
	if s.Security.verify(metadata.ValueFromIncomingContext(stream.Context(), authorizationHeader)) == nil {
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
	}
	response, err := s.health.Check(stream.Context(), &request)
	if err != nil {
		return err
	}
	return stream.SendMsg(response)
}

// vitals is whether the server can work.
type vitals struct {
	health *health.Server
	// alive ends when the device is lost, with that error as its cause.
	alive context.Context
	die   context.CancelCauseFunc
}

func newVitals() vitals {
	v := vitals{health: health.NewServer()}
	v.alive, v.die = context.WithCancelCause(context.Background())
	return v
}

// notice looks at an error for the loss of the device.
func (v vitals) notice(err error) {
	if errors.Is(err, cuda.ErrDeviceLost) {
		v.health.Shutdown()
		v.die(err)
	}
}

// probe waits for an empty stream, which fails at once on a lost device.
func (s *service) probe() {
	stream, err := s.Device.NewStream()
	if err == nil {
		err = stream.Close()
	}
	s.notice(err)
}
