package catalog

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"

	"warpflight/cuda"
)

// onOwnStream runs work on a new stream, and waits for what it queues.
func onOwnStream(device *cuda.Device, from cuda.MemoryResource, work func(*cuda.Stream) error) (err error) {
	s, err := device.NewStream()
	if err != nil {
		return err
	}
	memory := &ledger{from: from, out: map[cuda.Ptr]int64{}}
	defer func() {
		// No caller could recover from a panic on a goroutine of ours.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v\n%s", cause, debug.Stack())
			memory.freeAll(s)
		}
		err = errors.Join(err, s.Close())
	}()
	return work(s.WithMemory(memory))
}

// ledger is the memory of one job. It knows what is out, so a job that panics loses nothing.
type ledger struct {
	from cuda.MemoryResource

	mu  sync.Mutex
	out map[cuda.Ptr]int64
}

// Allocate implements cuda.MemoryResource.
func (l *ledger) Allocate(s *cuda.Stream, bytes int64) (cuda.Ptr, error) {
	p, err := l.from.Allocate(s, bytes)
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.out[p] = bytes
	}
	return p, err
}

// Free implements cuda.MemoryResource.
func (l *ledger) Free(s *cuda.Stream, p cuda.Ptr, bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, ok := l.out[p]; ok {
		delete(l.out, p)
		l.from.Free(s, p, bytes)
	}
}

// freeAll frees what is out, all of which s allocated.
func (l *ledger) freeAll(s *cuda.Stream) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for p, bytes := range l.out {
		l.from.Free(s, p, bytes)
	}
	clear(l.out)
}
