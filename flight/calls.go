package flight

import (
	"context"
	"errors"
	"fmt"
	"path"
	"runtime/debug"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"warpflight/cuda"
	"warpflight/exec/catalog"
	"warpflight/exec/store"
	"warpflight/gpu/types"
)

// maxErrorBytes keeps a status, once percent-encoded, within the 8 KiB of
// trailers that gRPC's C++ clients accept.
const maxErrorBytes = 2000

var statusCodes = []struct {
	kind error
	code codes.Code
}{
	{cuda.ErrDeviceLost, codes.Unavailable},
	{context.Canceled, codes.Canceled},
	{context.DeadlineExceeded, codes.DeadlineExceeded},
	{cuda.ErrOutOfMemory, codes.ResourceExhausted},
	{cuda.ErrCompileLimit, codes.ResourceExhausted},
	{errLimit, codes.ResourceExhausted},
	{errGone, codes.NotFound},
	{errChanged, codes.Aborted},
	{catalog.ErrNotFound, codes.NotFound},
	{catalog.ErrExists, codes.AlreadyExists},
	{catalog.ErrReadOnly, codes.FailedPrecondition},
	{store.ErrDamaged, codes.DataLoss},
	{store.ErrFull, codes.ResourceExhausted},
	{types.ErrUnsupported, codes.Unimplemented},
	{types.ErrInvalidArgument, codes.InvalidArgument},
	{types.ErrInvalidType, codes.InvalidArgument},
	{types.ErrTypeMismatch, codes.InvalidArgument},
	{types.ErrSizeMismatch, codes.InvalidArgument},
	{types.ErrHasNulls, codes.InvalidArgument},
	{types.ErrOutOfRange, codes.InvalidArgument},
	{types.ErrOverflow, codes.InvalidArgument},
}

func statusOf(err error) *status.Status {
	if err == nil {
		return nil
	}
	code := codes.Internal
	if known, ok := status.FromError(err); ok {
		code = known.Code()
	}
	for _, pair := range statusCodes {
		if errors.Is(err, pair.kind) {
			code = pair.code
			break
		}
	}
	text := err.Error()
	if len(text) > maxErrorBytes {
		text = text[:maxErrorBytes/2] + " ... " + text[len(text)-maxErrorBytes/2:]
	}
	return status.New(code, strings.ToValidUTF8(text, "?"))
}

// note adds to the log line of the call that ctx belongs to.
func note(ctx context.Context, key string, value any) {
	zerolog.Ctx(ctx).UpdateContext(func(c zerolog.Context) zerolog.Context { return c.Interface(key, value) })
}

// call runs a handler if the server can take it, turns its error or panic into a status, and logs one line.
func (s *service) call(ctx context.Context, method string, handle func(context.Context) error) (err error) {
	start := time.Now()
	ctx = s.Log.With().Logger().WithContext(ctx)
	defer func() {
		if cause := recover(); cause != nil {
			stack := debug.Stack()
			if origin, ok := cause.(interface{ Stack() []byte }); ok {
				stack = origin.Stack()
			}
			note(ctx, "stack", string(stack))
			err = fmt.Errorf("internal error: %v", cause)
		}
		s.notice(err)
		elapsed := time.Since(start)
		result, level := statusOf(err), zerolog.InfoLevel
		if result.Code() == codes.Internal {
			level = zerolog.ErrorLevel
		} else if err != nil {
			level = zerolog.WarnLevel
		}
		line := zerolog.Ctx(ctx).WithLevel(level).Stringer("elapsed", elapsed.Round(time.Microsecond))
		if err != nil {
			line = line.Stringer("code", result.Code()).Str("error", result.Message())
		}
		line.Msg(path.Base(method))
		s.metrics.count(path.Base(method), result.Code(), elapsed)
		err = result.Err()
	}()
	defer s.calls.Add(-1)
	if s.calls.Add(1) > s.MaxCalls {
		return fmt.Errorf("%w: the server has %d calls in progress, which is its --max-calls; try again", errLimit, s.MaxCalls)
	}
	if lost := context.Cause(s.alive); lost != nil {
		return fmt.Errorf("the server is stopping: %w", lost)
	}
	named, leave := s.named.enter(ctx)
	defer leave()
	return handle(named)
}

func (s *service) interceptUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if isHealthCall(info.FullMethod) {
		return handle(ctx, request)
	}
	var response any
	err := s.call(ctx, info.FullMethod, func(ctx context.Context) (err error) {
		response, err = handle(ctx, request)
		return err
	})
	return response, err
}

func (s *service) interceptStream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if isHealthCall(info.FullMethod) {
		return handle(server, stream)
	}
	return s.call(stream.Context(), info.FullMethod, func(ctx context.Context) error {
		return handle(server, watch(ctx, stream, s.StallTimeout))
	})
}
