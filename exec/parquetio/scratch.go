package parquetio

import (
	"slices"
	"sync"
	"unsafe"
)

// minScratchBytes is the size below which a buffer is not worth keeping.
const minScratchBytes = 16 << 10

// Scratch is memory that one record after another is decoded into, which spares
// clearing it, faulting it in and collecting it. The zero value is ready for use.
type Scratch struct {
	mu         sync.Mutex
	free, used [][]byte
}

// Recycle ends the life of the records that were read so far.
func (s *Scratch) Recycle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.used) > 0 {
		s.free, s.used = s.used, nil
	}
}

// take returns at least size bytes of any content.
func (s *Scratch) take(size int) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	best := -1
	for i, block := range s.free {
		if len(block) >= size && (best < 0 || len(block) < len(s.free[best])) {
			best = i
		}
	}
	if best < 0 {
		best, s.free = len(s.free), append(s.free, make([]byte, size+size/8))
	}
	block := s.free[best]
	s.free, s.used = slices.Delete(s.free, best, best+1), append(s.used, block)
	return block
}

// grow is slices.Grow with memory from s, which may be nil.
func grow[T byte | int16 | int32 | int64](s *Scratch, items []T, more int) []T {
	width, room := int(unsafe.Sizeof(T(0))), max(len(items)+more, 2*cap(items))
	if s == nil || len(items)+more <= cap(items) || room*width < minScratchBytes {
		return slices.Grow(items, more)
	}
	block := s.take(room * width)
	return append(unsafe.Slice((*T)(unsafe.Pointer(&block[0])), len(block)/width)[:0], items...)
}
