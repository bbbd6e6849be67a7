package offload

import (
	"slices"
	"sync"
	"time"

	"warpflight/cuda"
)

const (
	// maxSlabBytes takes 30 ms to pin. A small budget is cut into at least leastSlabs.
	maxSlabBytes, leastSlabs = 64 << 20, 4
	// idleSlabTime is how long an empty slab is kept, as the next query that spills would pin it again.
	idleSlabTime = 5 * time.Second
)

// arena hands out pinned host memory, within a limit.
type arena struct {
	device           *cuda.Device
	limit, slabBytes int64

	mu    sync.Mutex
	slabs []*slab
	inUse int64
	trim  *time.Timer
}

type slab struct {
	memory []byte
	free   freeList
	inUse  int64
}

// piece is part of a slab.
type piece struct {
	slab *slab
	extent
}

func (p piece) bytes() []byte { return p.slab.memory[p.start:][:p.size] }

func newArena(device *cuda.Device, limit int64) *arena {
	a := &arena{device: device, limit: limit, slabBytes: min(maxSlabBytes, limit/leastSlabs&^(alignment-1))}
	a.trim = time.AfterFunc(idleSlabTime, a.unpinEmpty)
	return a
}

// take returns pieces that add up to size, or false if the limit or the system does not allow them.
func (a *arena) take(size int64) (pieces []piece, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if size > a.limit-a.inUse {
		return nil, false
	}
	for i := 0; size > 0; {
		if i == len(a.slabs) && !a.grow() {
			a.putLocked(pieces)
			return nil, false
		}
		s := a.slabs[i]
		e := s.free.take(size, min(leastPiece, a.slabBytes))
		if e.size == 0 {
			i++
			continue
		}
		pieces, size = append(pieces, piece{s, e}), size-e.size
		s.inUse, a.inUse = s.inUse+e.size, a.inUse+e.size
	}
	return pieces, true
}

func (a *arena) grow() bool {
	if a.slabBytes == 0 || int64(len(a.slabs)+1)*a.slabBytes > a.limit {
		return false
	}
	memory, err := a.device.Pin(a.slabBytes)
	if err == nil {
		a.slabs = append(a.slabs, &slab{memory: memory, free: freeList{{0, a.slabBytes}}})
	}
	return err == nil
}

func (a *arena) put(pieces []piece) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.putLocked(pieces)
}

func (a *arena) putLocked(pieces []piece) {
	for _, p := range pieces {
		p.slab.free.put(p.extent)
		if p.slab.inUse, a.inUse = p.slab.inUse-p.size, a.inUse-p.size; p.slab.inUse == 0 {
			a.trim.Reset(idleSlabTime)
		}
	}
}

func (a *arena) unpinEmpty() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.slabs = slices.DeleteFunc(a.slabs, func(s *slab) bool {
		if s.inUse == 0 {
			a.device.Unpin(s.memory)
		}
		return s.inUse == 0
	})
}

func (a *arena) usage() (inUse, pinned int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.inUse, int64(len(a.slabs)) * a.slabBytes
}
