// Package host runs kernels without a GPU: on all cores, or on a simulator of warps and blocks.
//
// Every call has finished its work when it returns, so streams have no state and their handles are
// ignored. A Machine may be used from any number of goroutines. Only package cuda should use it.
package host

/*
#cgo CFLAGS: -std=gnu11
#cgo LDFLAGS: -ldl -lpthread
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include "run.h"
#include "team.h"

// Without huge pages, the page faults of a new buffer cost more than most kernels that fill it.
static uintptr_t wf_alloc(size_t bytes) {
  const size_t huge_page = 2 << 20, alignment = bytes >= 2 * huge_page ? huge_page : 256;
  void* p;
  if (posix_memalign(&p, alignment, bytes)) return 0;
  if (alignment == huge_page) madvise(p, bytes, MADV_HUGEPAGE);
  return (uintptr_t)p;
}

static void wf_free(uintptr_t p) { free((void*)p); }
*/
import "C"

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"warpflight/cuda/internal/fault"
	"warpflight/cuda/internal/recycle"
)

const (
	// MaxSharedBytes is the most dynamic shared memory that a block may have.
	MaxSharedBytes = C.WF_MAX_SHARED_BYTES
	// Poison is the value of every byte that the simulated device leaves uninitialised.
	Poison = C.WF_POISON
	// One part in spareShare of the memory, up to maxSpareBytes, may be kept for recycling.
	spareShare, maxSpareBytes = 16, 1 << 30
)

// Machine is the CPU device or the simulated device.
type Machine struct {
	cores     int
	epoch     time.Time
	simulated bool
	seed      atomic.Uint64
	spare     *recycle.Bin

	mu   sync.Mutex
	idle []*C.wf_simulator
}

// New returns a machine that runs blocks on all cores.
func New() *Machine {
	return &Machine{cores: runtime.GOMAXPROCS(0), epoch: time.Now(), spare: recycle.New(min(MemoryBytes()/spareShare, maxSpareBytes))}
}

// NewSimulated returns a machine whose schedule is drawn from seed and the order of its launches.
func NewSimulated(seed uint64) *Machine {
	m := New()
	m.simulated = true
	m.seed.Store(seed << 32)
	return m
}

// Cores returns how many blocks run at once.
func (m *Machine) Cores() int { return m.cores }

// MemoryBytes returns the size of the computer's memory.
func MemoryBytes() int64 { return int64(C.sysconf(C._SC_PHYS_PAGES) * C.sysconf(C._SC_PAGESIZE)) }

// Bytes returns the memory at an address that Alloc gave.
func Bytes(address uint64, length int64) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), length)
}

// Close frees the simulators and the spare memory.
func (m *Machine) Close() error {
	giveBack(m.spare.Empty())
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.idle {
		C.wf_simulator_free(s)
	}
	m.idle = nil
	return nil
}

// NewStream returns a handle that stands for nothing.
func (*Machine) NewStream() (uintptr, error) { return 0, nil }

// Sync has nothing to wait for.
func (*Machine) Sync(uintptr) error { return nil }

// SyncAll has nothing to wait for.
func (*Machine) SyncAll() error { return nil }

// FreeBytes returns all of the computer's memory.
func (*Machine) FreeBytes() (int64, error) { return MemoryBytes(), nil }

// Limit keeps memory that has been freed from adding up, with that in use, to more than bytes.
func (m *Machine) Limit(bytes int64) error {
	m.spare.SetBudget(bytes)
	return nil
}

// Alloc returns memory aligned to 256 bytes.
func (m *Machine) Alloc(_ uintptr, bytes int64) (uint64, error) {
	p := m.spare.Take(0, bytes)
	if p == 0 {
		giveBack(m.spare.MakeRoom(bytes))
		if p = uint64(C.wf_alloc(C.size_t(bytes))); p == 0 {
			giveBack(m.spare.Empty())
			p = uint64(C.wf_alloc(C.size_t(bytes)))
		}
		if p == 0 {
			return 0, fault.ErrOutOfMemory
		}
		m.spare.Add(p, bytes)
	}
	return p, nil
}

// Free frees what Alloc returned.
func (m *Machine) Free(_ uintptr, p uint64) { giveBack(m.spare.Put(0, p)) }

func giveBack(blocks []recycle.Block) {
	for _, b := range blocks {
		C.wf_free(C.uintptr_t(b.Address))
	}
}

// AllocMapped returns words that both Go and kernels can reach, and their address for kernels.
func (m *Machine) AllocMapped(words int) ([]uint64, uint64, error) {
	p, err := m.Alloc(0, int64(words)*8)
	if err != nil {
		return nil, 0, err
	}
	return unsafe.Slice((*uint64)(unsafe.Add(nil, p)), words), p, nil
}

// FreeMapped frees what AllocMapped returned.
func (m *Machine) FreeMapped(words []uint64) { m.Free(0, uint64(uintptr(unsafe.Pointer(&words[0])))) }

// Upload copies from Go memory.
func (*Machine) Upload(_ uintptr, dst uint64, src []byte) error {
	copy(Bytes(dst, int64(len(src))), src)
	return nil
}

// Download copies to Go memory.
func (*Machine) Download(_ uintptr, dsts [][]byte, srcs []uint64) error {
	for i, dst := range dsts {
		copy(dst, Bytes(srcs[i], int64(len(dst))))
	}
	return nil
}

// Copy copies within the device.
func (m *Machine) Copy(_ uintptr, dst, src uint64, bytes int64) error {
	return finished(C.wf_write(C.uintptr_t(dst), C.uintptr_t(src), 0, C.size_t(bytes), C.int(m.cores)))
}

// Fill sets bytes to value.
func (m *Machine) Fill(_ uintptr, dst uint64, value byte, bytes int64) error {
	return finished(C.wf_write(C.uintptr_t(dst), 0, C.int(value), C.size_t(bytes), C.int(m.cores)))
}

// Record returns an event, which is just the present time.
func (m *Machine) Record(uintptr) (uintptr, error) { return uintptr(time.Since(m.epoch)), nil }

// WaitEvent has nothing to wait for.
func (*Machine) WaitEvent(_, _ uintptr) error { return nil }

// SyncEvent has nothing to wait for.
func (*Machine) SyncEvent(uintptr) error { return nil }

// Elapsed returns the time between two events.
func (*Machine) Elapsed(start, end uintptr) (time.Duration, error) {
	return time.Duration(end) - time.Duration(start), nil
}

// DestroyEvent has nothing to free.
func (*Machine) DestroyEvent(uintptr) {}

func (m *Machine) takeSimulator() (*C.wf_simulator, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if n := len(m.idle); n > 0 {
		s := m.idle[n-1]
		m.idle = m.idle[:n-1]
		return s, nil
	}
	if s := C.wf_simulator_new(); s != nil {
		return s, nil
	}
	return nil, fmt.Errorf("stacks of the simulator: %w", fault.ErrOutOfMemory)
}

func (m *Machine) returnSimulator(s *C.wf_simulator) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.idle = append(m.idle, s)
}
