// Package recycle keeps freed device memory for the next allocation of about its size.
//
// The driver's pool takes about a microsecond to hand out a small block and over a hundred for each
// gigabyte of a large one, and on the CPU a new block costs its page faults. The package only keeps
// accounts: its caller allocates and frees.
package recycle

import (
	"math"
	"slices"
	"sync"
)

const (
	// A bin keeps at most this many blocks, which is enough for dozens of queries at once. They queue for the driver's pool.
	spareBlocks = 1024
	// A block serves a request that wastes at most a granule or an eighth of it.
	granule, wasteShare = 512, 8
)

// Block is device memory that work on a stream may still be using.
type Block struct {
	Address uint64
	bytes   int64
	Stream  uintptr
	freedAt uint64
}

// Bin keeps the last blocks that were freed. It is safe for concurrent use.
type Bin struct {
	mu         sync.Mutex
	limit      int64
	spare      []Block // Oldest first.
	spareBytes int64
	sizes      map[uint64]int64 // Of the blocks that are in use.
	// heldBytes, in use and spare together, grow past budget only if none is spare.
	heldBytes, budget int64
	// clock counts frees. A block freed no later than its stream's entry in drained is idle.
	clock   uint64
	drained map[uintptr]uint64
}

// New returns a bin that keeps at most limit bytes.
func New(limit int64) *Bin {
	return &Bin{limit: limit, budget: math.MaxInt64, sizes: map[uint64]int64{}, drained: map[uintptr]uint64{}}
}

// Take returns the smallest fitting block that work queued on stream from now on may use, or 0.
func (r *Bin) Take(stream uintptr, bytes int64) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	best, most := -1, bytes+max(bytes/wasteShare, granule)
	for i := len(r.spare) - 1; i >= 0 && most >= bytes; i-- {
		if b := &r.spare[i]; b.bytes >= bytes && b.bytes <= most && (b.Stream == stream || b.freedAt <= r.drained[b.Stream]) {
			best, most = i, b.bytes-1
		}
	}
	if best < 0 {
		return 0
	}
	b := r.spare[best]
	r.spare, r.spareBytes = slices.Delete(r.spare, best, best+1), r.spareBytes-b.bytes
	r.sizes[b.Address] = b.bytes
	return b.Address
}

// SetBudget bounds the blocks that are in use and those that are kept, together.
func (r *Bin) SetBudget(bytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.budget = bytes
}

// MakeRoom returns the blocks that must go for a new one to stay within the budget.
func (r *Bin) MakeRoom(bytes int64) []Block {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.shrink(max(0, r.budget-bytes-(r.heldBytes-r.spareBytes)))
}

// Add records a new block.
func (r *Bin) Add(address uint64, bytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sizes[address] = bytes
	r.heldBytes += bytes
}

// Put keeps a block, and returns those for which there is no room.
func (r *Bin) Put(stream uintptr, address uint64) []Block {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clock++
	b := Block{address, r.sizes[address], stream, r.clock}
	delete(r.sizes, address)
	if b.bytes > r.limit {
		r.heldBytes -= b.bytes
		return []Block{b}
	}
	r.spare, r.spareBytes = append(r.spare, b), r.spareBytes+b.bytes
	return r.shrink(r.limit)
}

// Empty returns all the blocks that are kept.
func (r *Bin) Empty() []Block {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.shrink(0)
}

func (r *Bin) shrink(limit int64) []Block {
	n := 0
	for ; r.spareBytes > limit || len(r.spare)-n > spareBlocks; n++ {
		r.spareBytes -= r.spare[n].bytes
		r.heldBytes -= r.spare[n].bytes
	}
	evicted := slices.Clone(r.spare[:n])
	r.spare = slices.Delete(r.spare, 0, n)
	return evicted
}

// During runs a wait for stream, after which any stream may use the blocks that were freed on it before.
func (r *Bin) During(stream uintptr, wait func() error) error {
	r.mu.Lock()
	before := r.clock
	r.mu.Unlock()
	err := wait()
	if err == nil {
		r.mu.Lock()
		r.drained[stream] = before
		r.mu.Unlock()
	}
	return err
}
