// Package admission shares the device's memory budget among jobs, so that none fails for another's sake.
//
// Nothing is estimated. Every job starts at once as a small one, and so passes the large ones. When its
// memory outgrows a small job's it takes a large one's place. If none is free it is unwound, waits its turn
// holding nothing, and starts again. A job that runs out of memory among others starts again as the only
// large one. A job that cannot start again, because part of its result has left, waits for memory instead.
//
// A Gate and a Pass are safe for concurrent use. The package knows nothing of plans or tables.
package admission

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"warpflight/cuda"
)

// The parts of the budget, in 64ths.
const (
	smallPart = 1  // the most that a small job holds
	largePart = 16 // set aside for each large one
	allLarge  = 48 // for all of them together
	mostPart  = 56 // the most that one reader holds, so that small jobs still find room
	// besideSole is what results that are being read may hold when a job is to run as the only large one.
	besideSole = 4
)

// lookAgain is how often those who wait look for memory that has been freed by a job that goes on.
const lookAgain = 5 * time.Millisecond

// cursorTime is how long a result has been on its way when it counts as a cursor, which may stay open for any time.
const cursorTime = time.Second

// class is what a job has been admitted as.
type class int32

const (
	small class = iota
	large
	sole
)

// Gate admits the jobs of one device.
type Gate struct {
	pool *cuda.Pool

	mu       sync.Mutex
	passes   []*Pass // by id
	queue    []*Pass // those that wait for a place, oldest first
	entered  int64
	restarts int64
}

// New returns a gate for the budget of pool.
func New(pool *cuda.Pool) *Gate { return &Gate{pool: pool} }

func (g *Gate) part(n int64) int64 { return g.pool.Limit() / 64 * n }

// Job describes what a pass is for.
type Job struct {
	// Text is what Jobs shows.
	Text string
	// Stores says that memory which the job takes may become a table's, and so says nothing of its needs.
	Stores bool
	// Transfer marks an upload or a download. It goes at its client's pace, so it takes no place and never starts again.
	Transfer bool
	// Memory, if set, stands in for the pool.
	Memory cuda.MemoryResource
}

// Enter admits a job as a small one. Its allocations and waits fail once ctx ends. The caller calls Leave.
func (g *Gate) Enter(ctx context.Context, job Job) *Pass {
	if job.Memory == nil {
		job.Memory = g.pool
	}
	p := &Pass{gate: g, ctx: ctx, job: job, started: time.Now()}
	p.committed.Store(job.Transfer)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.entered++
	p.id, p.company = g.entered, len(g.passes) > 0
	g.passes = append(g.passes, p)
	return p
}

// Leave ends the job. Memory that it still holds may be freed at any later time.
func (p *Pass) Leave() {
	g := p.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	g.passes = slices.DeleteFunc(g.passes, func(other *Pass) bool { return other == p })
	p.ctx, p.job.Text = context.Background(), "" // A table's buffers keep the pass alive.
	g.dispatch()
}

// charge is how much of the budget a job keeps from other large ones. It is called under the lock, as is all below.
func (p *Pass) charge() int64 {
	g, held := p.gate, p.inUse.Load()
	if p.job.Stores {
		held = 0
	}
	switch c := class(p.class.Load()); {
	case c == small:
		return 0
	case p.committed.Load(): // It has shown what it needs, and its client may take long to read.
		return max(held, min(g.part(largePart), 2*p.peak.Load()))
	case c == sole:
		return max(held, g.part(allLarge))
	}
	return max(held, g.part(largePart))
}

func (g *Gate) charged(except *Pass) (total int64) {
	for _, p := range g.passes {
		if p != except {
			total += p.charge()
		}
	}
	return total
}

func (g *Gate) hasPlace(c class) bool {
	if slices.ContainsFunc(g.passes, func(p *Pass) bool { return p.starved > 0 }) {
		return false
	}
	if c == sole {
		return g.charged(nil) <= g.part(besideSole)
	}
	return g.charged(nil) <= g.part(allLarge-largePart)
}

// dispatch gives out the places that are free, in turn.
func (g *Gate) dispatch() {
	for len(g.queue) > 0 {
		next := 0
		if !g.hasPlace(g.queue[0].wanted) {
			if next = g.besideCursors(); next < 0 {
				return
			}
		}
		p := g.queue[next]
		g.queue = slices.Delete(g.queue, next, next+1)
		p.class.Store(int32(p.wanted))
		close(p.admitted)
	}
}

// besideCursors returns the position in the queue of a job that may start though it has no place, or -1. One may if
// all the large jobs are cursors, and the memory that they hold leaves a place. It passes a job that is to be
// the sole one only while that waits for an older cursor, so that job's turn comes.
func (g *Gate) besideCursors() int {
	held, mayPass := int64(0), g.queue[0].wanted == large
	for _, p := range g.passes {
		isLarge := class(p.class.Load()) != small
		if p.starved > 0 || isLarge && (!p.committed.Load() || time.Since(p.since) < cursorTime) {
			return -1
		}
		if isLarge {
			held, mayPass = held+p.inUse.Load(), mayPass || p.id < g.queue[0].id
		}
	}
	if !mayPass || held > g.part(allLarge-largePart) {
		return -1
	}
	return slices.IndexFunc(g.queue, func(p *Pass) bool { return p.wanted == large })
}

// State is what a job is doing.
type State string

// The states.
const (
	Running          State = "running"
	Queued           State = "queued"
	WaitingForMemory State = "waiting for memory"
)

// Status describes a job at one moment.
type Status struct {
	ID          int64
	Text        string
	State       State
	Elapsed     time.Duration
	Bytes, Peak int64
	Restarts    int
}

// Jobs describes the jobs that have entered and not left, oldest first.
func (g *Gate) Jobs() []Status {
	g.mu.Lock()
	defer g.mu.Unlock()
	all := make([]Status, len(g.passes))
	for i, p := range g.passes {
		var state State
		if p.starved > 0 {
			state = WaitingForMemory
		} else if slices.Contains(g.queue, p) {
			state = Queued
		}
		all[i] = Status{p.id, p.job.Text, cmp.Or(state, Running), time.Since(p.started), p.inUse.Load(), p.peak.Load(), p.restarts}
	}
	return all
}

// Restarts returns how many times a job has been unwound to wait its turn.
func (g *Gate) Restarts() int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.restarts
}
