package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"warpflight/cuda"
)

const (
	// committedPatience is how long one allocation waits if its job cannot start again.
	committedPatience = time.Minute
	// solePatience is how long, in all, the only large job waits for small ones. It may hold a table's lock.
	solePatience = 2 * time.Second
)

// errNoPlace unwinds a job. It is no cuda.ErrOutOfMemory, which would make operators spill.
var errNoPlace = errors.New("the job must wait for its turn")

// Pass is one job's admission, and the cuda.MemoryResource that it allocates from.
type Pass struct {
	gate    *Gate
	ctx     context.Context
	job     Job
	id      int64
	started time.Time

	inUse, peak atomic.Int64
	class       atomic.Int32
	committed   atomic.Bool
	waited      atomic.Int64 // for memory, in nanoseconds

	// The gate's lock guards the rest.
	company  bool      // whether others were there when it entered
	since    time.Time // when it last grew or committed, if it is large
	wanted   class
	admitted chan struct{}
	starved  int // allocations that wait
	restarts int
}

// Do runs the job. If attempt fails for the sake of other jobs, and has not called Commit, Do waits for
// a place and calls it again. So an attempt that fails frees what it holds, and leaves no effect.
func (p *Pass) Do(attempt func() error) error {
	for {
		err := attempt()
		var next class
		switch {
		case err == nil || p.committed.Load():
			return err
		case errors.Is(err, errNoPlace):
			next = large
		case errors.Is(err, cuda.ErrOutOfMemory) && class(p.class.Load()) != sole && p.hadCompany():
			next = sole
		default:
			return err
		}
		if err := p.await(next); err != nil {
			return err
		}
	}
}

// Commit says that the job cannot start again.
func (p *Pass) Commit() {
	if !p.committed.Swap(true) && class(p.class.Load()) != small {
		p.gate.mu.Lock()
		defer p.gate.mu.Unlock()
		p.since = time.Now()
		p.gate.dispatch()
	}
}

// Share returns how much of the budget the job should keep within, given the other jobs of the moment.
func (p *Pass) Share() int64 {
	g := p.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	return max(g.part(largePart), g.part(mostPart)-g.charged(p))
}

func (p *Pass) hadCompany() bool {
	p.gate.mu.Lock()
	defer p.gate.mu.Unlock()
	return p.company || p.gate.entered > p.id
}

// await gives up the job's place, and returns once it has one of class c.
func (p *Pass) await(c class) error {
	g, admitted := p.gate, make(chan struct{})
	g.mu.Lock()
	p.class.Store(int32(small))
	p.wanted, p.admitted, g.queue = c, admitted, append(g.queue, p)
	p.restarts++
	g.restarts++
	for {
		g.dispatch()
		// Only the first need look often, and the others learn in time that they have become it.
		pause := lookAgain * time.Duration(1+min(20, max(0, slices.Index(g.queue, p))))
		g.mu.Unlock()
		select {
		case <-admitted:
			return nil
		case <-time.After(pause):
			g.mu.Lock()
		case <-p.ctx.Done():
			g.mu.Lock()
			defer g.mu.Unlock()
			g.queue = slices.DeleteFunc(g.queue, func(other *Pass) bool { return other == p })
			return p.ctx.Err()
		}
	}
}

// Allocate implements cuda.MemoryResource.
func (p *Pass) Allocate(s *cuda.Stream, bytes int64) (cuda.Ptr, error) {
	if err := p.ctx.Err(); err != nil {
		return 0, err
	}
	g, held := p.gate, p.inUse.Load()
	if !p.job.Transfer && bytes > g.part(smallPart)-held {
		if most := g.part(mostPart); !p.job.Stores && bytes > most-held {
			return 0, fmt.Errorf("%w: %d bytes wanted beside the %d that the query holds; one query may hold %d of the budget of %d bytes, which --device-memory sets",
				cuda.ErrOutOfMemory, bytes, held, most, g.pool.Limit())
		}
		if class(p.class.Load()) == small && !p.grow() {
			return 0, errNoPlace
		}
	}
	address, err := p.job.Memory.Allocate(s, bytes)
	if errors.Is(err, cuda.ErrOutOfMemory) {
		address, err = p.starve(s, bytes, err)
	}
	if err != nil {
		return 0, err
	}
	held = p.inUse.Add(bytes)
	for peak := p.peak.Load(); held > peak && !p.peak.CompareAndSwap(peak, held); {
		peak = p.peak.Load()
	}
	return address, nil
}

// Free implements cuda.MemoryResource.
func (p *Pass) Free(s *cuda.Stream, address cuda.Ptr, bytes int64) {
	p.inUse.Add(-bytes)
	p.job.Memory.Free(s, address, bytes)
}

// grow makes a small job a large one, if it need not wait for that or cannot.
func (p *Pass) grow() bool {
	g := p.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if !p.committed.Load() && (len(g.queue) > 0 || !g.hasPlace(large)) {
		return false
	}
	p.class.Store(int32(large))
	p.since = time.Now()
	return true
}

// starve repeats an allocation that failed with err, for as long as another job may yet free memory.
func (p *Pass) starve(s *cuda.Stream, bytes int64, err error) (address cuda.Ptr, _ error) {
	g, start, patience := p.gate, time.Now(), committedPatience
	if !p.committed.Load() {
		patience = solePatience - time.Duration(p.waited.Load())
	}
	// One that is past its share should spill, and one that can start again should.
	if !p.committed.Load() && class(p.class.Load()) != sole || !p.job.Stores && bytes > p.Share()-p.inUse.Load() || bytes > g.pool.Limit() {
		return 0, err
	}
	p.countStarved(1)
	defer p.countStarved(-1)
	defer func() { p.waited.Add(int64(time.Since(start))) }()
	for hope := p.hadCompany(); hope && errors.Is(err, cuda.ErrOutOfMemory) && time.Since(start) < patience; {
		hope = p.mayHope() // Before the attempt, so that one follows the last job's end.
		select {
		case <-p.ctx.Done():
			return 0, p.ctx.Err()
		case <-time.After(lookAgain):
		}
		address, err = p.job.Memory.Allocate(s, bytes)
	}
	return address, err
}

func (p *Pass) countStarved(change int) {
	p.gate.mu.Lock()
	defer p.gate.mu.Unlock()
	p.starved += change
}

// mayHope reports whether another job is at work. If all wait for memory, the one that holds most gives up.
func (p *Pass) mayHope() bool {
	g := p.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.ContainsFunc(g.passes, func(other *Pass) bool {
		if other.starved == 0 {
			return !slices.Contains(g.queue, other)
		}
		more := other.inUse.Load() - p.inUse.Load()
		return more > 0 || more == 0 && other.id > p.id
	})
}

// Held returns the bytes that the job holds. It is 0 for a nil pass.
func (p *Pass) Held() int64 {
	if p == nil {
		return 0
	}
	return p.inUse.Load()
}
