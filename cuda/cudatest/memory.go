package cudatest

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"testing"

	"warpflight/cuda"
)

// Memory is a MemoryResource that counts what it takes from the device's pool and can be told to run out.
// Its zero value refuses nothing.
type Memory struct {
	// Limit, unless zero, is the most bytes that may be in use at once.
	Limit int64
	// FailAt, unless zero, is the number of the one allocation to refuse, counting from 1.
	FailAt int

	mu          sync.Mutex
	allocations int
	inUse, peak int64
}

// Allocate implements cuda.MemoryResource.
func (m *Memory) Allocate(s *cuda.Stream, bytes int64) (cuda.Ptr, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.allocations++
	if m.allocations == m.FailAt || m.Limit > 0 && bytes > m.Limit-m.inUse {
		return 0, fmt.Errorf("%w: the test refused allocation %d, of %d bytes", cuda.ErrOutOfMemory, m.allocations, bytes)
	}
	m.inUse += bytes
	m.mu.Unlock() // The pool may evict, and so call Free.
	p, err := s.Device().Memory().Allocate(s, bytes)
	if m.mu.Lock(); err != nil {
		m.inUse -= bytes
	}
	m.peak = max(m.peak, m.inUse)
	return p, err
}

// Free implements cuda.MemoryResource.
func (m *Memory) Free(s *cuda.Stream, p cuda.Ptr, bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inUse -= bytes
	s.Device().Memory().Free(s, p, bytes)
}

// Allocations returns how many allocations were asked for.
func (m *Memory) Allocations() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.allocations
}

// InUse returns the bytes that are allocated now.
func (m *Memory) InUse() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.inUse
}

// Peak returns the highest InUse.
func (m *Memory) Peak() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.peak
}

// FailEachAllocation calls run with its first allocation refused, then its second, and so on until it
// needs no more. Each refusal must come back as ErrOutOfMemory with nothing leaked, and the last call
// must succeed. run releases its own results.
func FailEachAllocation(tb testing.TB, s *cuda.Stream, run func(*cuda.Stream) error) {
	tb.Helper()
	first := 1
	if testing.Short() {
		first = math.MaxInt // Under compute-sanitizer, repeating the kernels is slow and shows nothing new.
	}
	for n := first; ; n++ {
		m := &Memory{FailAt: n}
		err := errors.Join(run(s.WithMemory(m)), s.Sync())
		if m.InUse() != 0 {
			tb.Fatalf("with allocation %d refused: leaked %d bytes", n, m.InUse())
		}
		if m.Allocations() < n {
			if err != nil {
				tb.Fatalf("with no allocation refused: %v", err)
			}
			return
		}
		if !errors.Is(err, cuda.ErrOutOfMemory) {
			tb.Fatalf("with allocation %d refused: got error %v, want %v", n, err, cuda.ErrOutOfMemory)
		}
	}
}
