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

// handover passes a prepared query from one call to the next, so that a
// statement is decoded and optimised at most once for each run.
type handover struct {
	mu      sync.Mutex
	waiting map[any]*waiting // by a plan's bytes, or by statementKey
	gone    []*exec.Query    // for unlock to release
	// releases are those in progress.
	releases sync.WaitGroup
}

// unlock releases queries outside the lock, because one that has begun to run waits for the device.
func (h *handover) unlock() {
	gone := h.gone
	h.gone = nil
	h.releases.Add(1)
	defer h.releases.Done()
	h.mu.Unlock()
	for _, query := range gone {
		query.Release()
	}
}

type waiting struct {
	query *exec.Query
	since time.Time
	timer *time.Timer
}

// leave takes over a query. If too many wait, the oldest gives way.
func (h *handover) leave(key any, query *exec.Query, wait time.Duration) {
	h.hold(key, query, wait, func() {})
}

// launch is leave for a query whose ticket is being issued. It may run meanwhile, which hides the time between the calls.
func (h *handover) launch(ctx context.Context, key any, query *exec.Query) {
	h.hold(key, query, handoverTime, func() { query.Start(ctx) })
}

func (h *handover) hold(key any, query *exec.Query, wait time.Duration, accepted func()) {
	h.mu.Lock()
	defer h.unlock()
	if h.waiting[key] != nil || !query.Current() {
		h.gone = append(h.gone, query)
		return
	}
	accepted()
	w := &waiting{query: query, since: time.Now()}
	if len(h.waiting) >= maxHandovers {
		var oldest any
		for other, candidate := range h.waiting {
			if oldest == nil || candidate.since.Before(h.waiting[oldest].since) {
				oldest = other
			}
		}
		h.gone = append(h.gone, h.remove(oldest))
	}
	if h.waiting == nil {
		h.waiting = map[any]*waiting{}
	}
	h.waiting[key] = w
	w.timer = time.AfterFunc(wait, func() {
		h.mu.Lock()
		defer h.unlock()
		if h.waiting[key] == w {
			h.gone = append(h.gone, h.remove(key))
		}
	})
}

// take returns the query that waits under key, if it is for the tables as they are now. The caller releases it.
func (h *handover) take(key any) *exec.Query {
	h.mu.Lock()
	query := h.remove(key)
	h.mu.Unlock()
	if query != nil && !query.Current() {
		query.Release()
		return nil
	}
	return query
}

func (h *handover) remove(key any) *exec.Query {
	w := h.waiting[key]
	if w == nil {
		return nil
	}
	w.timer.Stop()
	delete(h.waiting, key)
	return w.query
}

// prune follows a write, so that a version of a table that has gone frees its memory at once.
func (h *handover) prune() {
	h.discard(func(_ any, query *exec.Query) bool { return !query.Current() })
}

func (h *handover) clear() {
	h.discard(func(any, *exec.Query) bool { return true })
	h.mu.Lock()
	defer h.mu.Unlock()
	h.releases.Wait()
}

// forget discards the queries of the statement or the session in of.
func (h *handover) forget(of statementKey) {
	h.discard(func(key any, _ *exec.Query) bool {
		k, ok := key.(statementKey)
		return ok && (k.statement == of.statement || of.session != nil && k.session == of.session)
	})
}

func (h *handover) discard(unwanted func(key any, query *exec.Query) bool) {
	h.mu.Lock()
	defer h.unlock()
	for key, w := range h.waiting {
		if unwanted(key, w.query) {
			h.gone = append(h.gone, h.remove(key))
		}
	}
}

// prepare is the engine's Prepare, unless the plan's query is waiting.
func (s *service) prepare(ctx context.Context, plan []byte) (*exec.Query, error) {
	if query := s.handover.take(string(plan)); query != nil {
		return query, nil
	}
	return s.engine.Prepare(ctx, exec.Request{Plan: plan})
}
