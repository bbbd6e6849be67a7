package flight

import (
	"context"
	"sync"

	"google.golang.org/grpc/metadata"
)

// callHeader names a call for the action cancel. pyarrow has no hold on a call until its first answer.
const callHeader = "warpflight-call"

// namedCalls are the calls in progress that have the header.
type namedCalls struct{ names sync.Map } // from a call's *context.CancelFunc to its name

// enter returns the call's context, and what to call at its end.
func (n *namedCalls) enter(ctx context.Context) (context.Context, func()) {
	name := metadata.ValueFromIncomingContext(ctx, callHeader)
	if len(name) == 0 {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	n.names.Store(&cancel, name[0])
	return ctx, func() {
		n.names.Delete(&cancel)
		cancel()
	}
}

func (s *service) cancelCalls(_ context.Context, name []byte) ([]byte, error) {
	for cancel, its := range s.named.names.Range {
		if its == string(name) {
			(*cancel.(*context.CancelFunc))()
		}
	}
	return nil, nil
}
