package flight

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"io"
	"path"
	"strings"

	pb "github.com/apache/arrow/go/v17/arrow/flight"
	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
)

const authorizationHeader = "authorization"

// handshakeToken is what a handshake trades credentials for. It is random, so
// it tells nothing of the password, and it ends with the process.
var handshakeToken = rand.Text()

// sessionMark comes between that token and the name of a session, where a token carries one.
const sessionMark = ".session."

var (
	errNoCredentials    = status.Error(codes.Unauthenticated, "this server needs a user name and password, or a bearer token")
	errWrongCredentials = status.Error(codes.Unauthenticated, "the user name, password or token is wrong")
)

// authenticate returns the check that gRPC runs on the headers of every call but the health check.
// An interceptor would come too late: a unary request of up to 2 GiB has been
// read by then.
func (s Security) authenticate(log zerolog.Logger) tap.ServerInHandle {
	return func(ctx context.Context, call *tap.Info) (context.Context, error) {
		if call.FullMethodName == healthpb.Health_Check_FullMethodName {
			return ctx, nil
		}
		err := s.verify(call.Header.Get(authorizationHeader))
		if err != nil {
			line := log.Warn().Stringer("code", codes.Unauthenticated).Str("error", status.Convert(err).Message())
			if caller, ok := peer.FromContext(ctx); ok {
				line = line.Stringer("peer", caller.Addr)
			}
			line.Msg(path.Base(call.FullMethodName))
		}
		return ctx, err
	}
}

// verify accepts a call whose authorization headers are all good.
func (s Security) verify(headers []string) error {
	if !s.authenticates() {
		return nil
	}
	if len(headers) == 0 {
		return errNoCredentials
	}
	for _, header := range headers {
		if !s.accepts(header) {
			return errWrongCredentials
		}
	}
	return nil
}

func (s Security) accepts(header string) bool {
	scheme, value, _ := strings.Cut(header, " ")
	value = strings.TrimSpace(value)
	switch strings.ToLower(scheme) {
	case "bearer":
		issued, _, _ := strings.Cut(value, sessionMark)
		return sameSecret(issued, handshakeToken) || s.Token != "" && sameSecret(value, s.Token)
	case "basic":
		// Arrow's Go client, and so ADBC, leaves the padding out.
		pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "="))
		return err == nil && s.Password != "" && sameSecret(string(pair), s.User+":"+s.Password)
	}
	return false
}

// sameSecret compares digests, so that its time tells neither the secret's
// bytes nor its length.
func sameSecret(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

// Handshake gives a bearer token to a caller, which has been authenticated like
// any other. A server that asks for no credentials gives one too, because
// clients that were told a password insist on it.
func (s *service) Handshake(stream pb.FlightService_HandshakeServer) error {
	if err := stream.SendHeader(metadata.Pairs(authorizationHeader, "Bearer "+handshakeToken)); err != nil {
		return err
	}
	for {
		if _, err := stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := stream.Send(&pb.HandshakeResponse{}); err != nil {
			return err
		}
	}
}
