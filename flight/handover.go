package flight

import (
	"context"
	"sync"
	"time"

	"warpflight/exec"
)

const (
	// handoverTime is how long a query waits for its DoGet, with its tables pinned.
	handoverTime = 250 * time.Millisecond
	// maxHandovers queries wait at once.
	maxHandovers = 64
)

// handover passes the query that GetFlightInfo prepared to the one DoGet that
// follows, so that a plan is decoded and optimised once for each run.
type handover struct {
	mu      sync.Mutex
	waiting map[string]*exec.Query // by plan
}

// leave takes over a query.
func (h *handover) leave(plan []byte, query *exec.Query) {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := string(plan)
	if h.waiting[key] != nil || len(h.waiting) >= maxHandovers {
		query.Release()
		return
	}
	if h.waiting == nil {
		h.waiting = map[string]*exec.Query{}
	}
	h.waiting[key] = query
	time.AfterFunc(handoverTime, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.waiting[key] == query {
			delete(h.waiting, key)
			query.Release()
		}
	})
}

// take returns the query that waits for plan, which the caller releases, or nil.
func (h *handover) take(plan []byte) *exec.Query {
	h.mu.Lock()
	defer h.mu.Unlock()
	query := h.waiting[string(plan)]
	delete(h.waiting, string(plan))
	return query
}

// clear unpins what no call is using, so that a table that has gone frees its memory at once.
func (h *handover) clear() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, query := range h.waiting {
		query.Release()
	}
	h.waiting = nil
}

// prepare is the engine's Prepare, unless a query for the tables as they are now is waiting.
func (s *service) prepare(ctx context.Context, plan []byte) (*exec.Query, error) {
	query := s.handover.take(plan)
	if query != nil && query.Current() {
		return query, nil
	}
	query.Release()
	return s.engine.Prepare(ctx, exec.Request{Plan: plan})
}
