package flight

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// DefaultStallTimeout is how long a client may keep a call waiting for one message.
const DefaultStallTimeout = 5 * time.Minute

// watchedStream is a stream whose context carries the call's log line, and whose waits for the client
// end after a while. gRPC's own end only with the call, and a waiting call holds device memory.
type watchedStream struct {
	grpc.ServerStream
	ctx     context.Context
	timeout time.Duration

	mu      sync.Mutex
	timer   *time.Timer
	waiting bool
	since   time.Time
	bound   context.Context // if not nil, waits end with it too
	cut     error           // the status that has ended the call
}

type watchKey struct{}

func watch(ctx context.Context, stream grpc.ServerStream, timeout time.Duration) *watchedStream {
	w := &watchedStream{ServerStream: stream, timeout: timeout}
	w.ctx = context.WithValue(ctx, watchKey{}, w)
	return w
}

func (w *watchedStream) Context() context.Context { return w.ctx }

func (w *watchedStream) SendMsg(message any) error { return w.wait(w.ServerStream.SendMsg, message) }

func (w *watchedStream) RecvMsg(message any) error { return w.wait(w.ServerStream.RecvMsg, message) }

func (w *watchedStream) wait(move func(any) error, message any) error {
	w.mu.Lock()
	if bound := w.bound; bound != nil && bound.Err() != nil {
		w.mu.Unlock()
		return bound.Err()
	}
	if w.waiting, w.since = true, time.Now(); w.timer == nil {
		w.timer = time.AfterFunc(w.timeout, w.check)
	} else {
		w.timer.Reset(w.timeout)
	}
	w.mu.Unlock()

	err := move(message)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = false
	if w.timer.Stop(); w.cut != nil {
		return w.cut
	}
	return err
}

// check ends the call if it is waiting and should not be.
func (w *watchedStream) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	var why *status.Status
	switch {
	case !w.waiting || w.ServerStream.Context().Err() != nil:
		return
	case w.bound != nil && w.bound.Err() != nil:
		why = status.FromContextError(w.bound.Err())
	case time.Since(w.since) >= w.timeout:
		why = stalled(w.timeout)
	default:
		return
	}
	// Writing the status is what releases a blocked SendMsg or RecvMsg. gRPC allows it beside them, and does so itself.
	transport := grpc.ServerTransportStreamFromContext(w.ctx).(interface{ WriteStatus(*status.Status) error })
	w.cut = why.Err()
	_ = transport.WriteStatus(why) // It fails only if the call has ended.
}

func stalled(timeout time.Duration) *status.Status {
	return status.Newf(codes.DeadlineExceeded, "the client has stalled for %s, which is the server's --stall-timeout", timeout)
}

// boundWaits makes the waits of ctx's call for its client end with ctx, until the result is called.
func boundWaits(ctx context.Context) (undo func()) {
	w, streams := ctx.Value(watchKey{}).(*watchedStream)
	if !streams {
		return func() {}
	}
	w.bind(ctx)
	stop := context.AfterFunc(ctx, w.check)
	return func() {
		stop()
		w.bind(nil) //nolint:staticcheck // There is none.
	}
}

func (w *watchedStream) bind(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.bound = ctx
}
