package cuda

import (
	"fmt"
	"math"
	"sync/atomic"
)

// Ptr is an opaque device address. An offset in bytes may be added to it.
type Ptr uint64

// MemoryResource supplies device memory, aligned to 256 bytes, in the order of a stream. Free gets the
// stream and size that Allocate got, from any goroutine, perhaps after the stream has closed.
type MemoryResource interface {
	Allocate(s *Stream, bytes int64) (Ptr, error)
	Free(s *Stream, p Ptr, bytes int64)
}

// Every buffer is padded, so that kernels can move whole vectors without a case for the last one.
const (
	writeAlignment = 16
	readSlack      = 32
)

func writable(bytes int64) int64 { return (bytes + writeAlignment - 1) &^ (writeAlignment - 1) }

func padded(bytes int64) int64 { return writable(bytes) + readSlack }

// Buffer is device memory with a reference count. Its methods accept nil and may be called from any
// goroutine.
type Buffer struct {
	ptr        Ptr
	bytes      int64
	stream     *Stream
	references atomic.Int64
	// abandoned says that other streams may be reading the buffer, whoever releases it last.
	abandoned atomic.Bool
}

// Alloc returns uninitialised memory with one reference. It is aligned to 256 bytes and has an address
// even if it is empty. Kernels may write up to the next multiple of 16 bytes, and read 32 bytes past the end.
func (s *Stream) Alloc(bytes int64) (*Buffer, error) {
	if bytes < 0 {
		return nil, fmt.Errorf("%w: allocate %d bytes", ErrInvalidArgument, bytes)
	}
	if bytes > math.MaxInt64-writeAlignment-readSlack {
		return nil, fmt.Errorf("%w: %d bytes wanted", ErrOutOfMemory, bytes)
	}
	ptr, err := s.memory.Allocate(s, padded(bytes))
	if err != nil {
		return nil, err
	}
	b := &Buffer{ptr: ptr, bytes: bytes, stream: s}
	b.references.Store(1)
	if s.device.checked {
		b.poison()
	}
	return b, nil
}

// Ptr returns the address, or 0 for a nil buffer.
func (b *Buffer) Ptr() Ptr {
	if b == nil {
		return 0
	}
	return b.ptr
}

// Len returns the size that was asked for.
func (b *Buffer) Len() int64 {
	if b == nil {
		return 0
	}
	return b.bytes
}

// Retain adds a reference and returns b.
func (b *Buffer) Retain() *Buffer {
	if b != nil && b.references.Add(1) <= 1 {
		panic("cuda: Retain of a released buffer")
	}
	return b
}

// Release drops a reference. The last one frees the memory in the order of the stream that allocated it,
// so whoever used the buffer on another stream must Sync that stream first.
func (b *Buffer) Release() {
	if b == nil {
		return
	}
	switch left := b.references.Add(-1); {
	case left < 0:
		panic("cuda: Release of a released buffer")
	case left == 0:
		if b.abandoned.Load() {
			_ = b.stream.device.Sync() // On a lost device nothing reads it.
		}
		b.free()
	}
}

func (b *Buffer) free() {
	if b.stream.device.checked {
		b.checkCanary()
		b.poison()
	}
	b.stream.memory.Free(b.stream, b.ptr, padded(b.bytes))
}

// Abandon is Release for buffers that any stream may be reading. Each is freed only after a wait for the
// whole device, by whoever drops its last reference.
func (d *Device) Abandon(buffers []*Buffer) {
	var unused []*Buffer
	for _, b := range buffers {
		b.abandoned.Store(true)
		if b.references.Add(-1) == 0 {
			unused = append(unused, b)
		}
	}
	if len(unused) > 0 {
		_ = d.Sync() // On a lost device nothing reads them.
	}
	for _, b := range unused {
		b.free()
	}
}
