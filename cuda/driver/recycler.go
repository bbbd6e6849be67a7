package driver

import (
	"slices"
	"sync"
)

const (
	// The recycler keeps at most this many blocks, and one part in spareShare of the device's memory.
	spareBlocks, spareShare = 128, 8
	// A block serves a request that wastes at most a granule or an eighth of it.
	granule, wasteShare = 512, 8
)

// block is device memory that work on a stream may still be using.
type block struct {
	address uint64
	bytes   int64
	stream  uintptr
	freedAt uint64
}

// recycler keeps the last blocks that were freed. The driver's pool takes about a microsecond to hand
// out a small block and over a hundred for each gigabyte of a large one, which the device spends idle.
type recycler struct {
	mu         sync.Mutex
	limit      int64
	spare      []block // Oldest first.
	spareBytes int64
	sizes      map[uint64]int64 // Of the blocks that are in use.
	// clock counts frees. A block freed no later than its stream's entry in drained is idle.
	clock   uint64
	drained map[uintptr]uint64
}

func newRecycler(limit int64) *recycler {
	return &recycler{limit: limit, sizes: map[uint64]int64{}, drained: map[uintptr]uint64{}}
}

// take returns the smallest fitting block that work queued on stream from now on may use, or 0.
func (r *recycler) take(stream uintptr, bytes int64) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	best, most := -1, bytes+max(bytes/wasteShare, granule)
	for i := len(r.spare) - 1; i >= 0 && most >= bytes; i-- {
		if b := &r.spare[i]; b.bytes >= bytes && b.bytes <= most && (b.stream == stream || b.freedAt <= r.drained[b.stream]) {
			best, most = i, b.bytes-1
		}
	}
	if best < 0 {
		return 0
	}
	b := r.spare[best]
	r.spare, r.spareBytes = slices.Delete(r.spare, best, best+1), r.spareBytes-b.bytes
	r.sizes[b.address] = b.bytes
	return b.address
}

// add records a block from the driver.
func (r *recycler) add(address uint64, bytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sizes[address] = bytes
}

// put keeps a block, and returns those for which there is no room.
func (r *recycler) put(stream uintptr, address uint64) []block {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clock++
	b := block{address, r.sizes[address], stream, r.clock}
	delete(r.sizes, address)
	if b.bytes > r.limit {
		return []block{b}
	}
	r.spare, r.spareBytes = append(r.spare, b), r.spareBytes+b.bytes
	return r.shrink(r.limit)
}

// empty returns all the blocks that are kept.
func (r *recycler) empty() []block {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.shrink(0)
}

func (r *recycler) shrink(limit int64) []block {
	n := 0
	for ; r.spareBytes > limit || len(r.spare)-n > spareBlocks; n++ {
		r.spareBytes -= r.spare[n].bytes
	}
	evicted := slices.Clone(r.spare[:n])
	r.spare = slices.Delete(r.spare, 0, n)
	return evicted
}

// during runs a wait for stream, after which any stream may use the blocks that were freed on it before.
func (r *recycler) during(stream uintptr, wait func() error) error {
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
