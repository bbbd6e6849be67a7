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

// Pool is a device's own MemoryResource. It counts what it has handed out.
type Pool struct {
	device      *Device
	inUse, peak atomic.Int64
}

// Allocate returns memory that work queued on s from now on may use.
func (p *Pool) Allocate(s *Stream, bytes int64) (Ptr, error) {
	if err := s.usable(); err != nil {
		return 0, err
	}
	if bytes <= 0 || s.device != p.device {
		return 0, fmt.Errorf("%w: allocate %d bytes on a stream of %s", ErrInvalidArgument, bytes, s.device.info.Name)
	}
	// The operating system would promise the CPU device more than it has.
	if inUse, total := p.InUse(), p.device.info.MemoryBytes; bytes > total-inUse {
		return 0, fmt.Errorf("%w: %d bytes wanted, %d of %d in use", ErrOutOfMemory, bytes, inUse, total)
	}
	address, err := p.device.backend.Alloc(s.handle, bytes)
	if err != nil {
		return 0, fmt.Errorf("%d bytes wanted, %d in use: %w", bytes, p.InUse(), err)
	}
	inUse := p.inUse.Add(bytes)
	for peak := p.peak.Load(); inUse > peak && !p.peak.CompareAndSwap(peak, inUse); {
		peak = p.peak.Load()
	}
	return Ptr(address), nil
}

// Free takes memory back once the work queued on s so far is done.
func (p *Pool) Free(s *Stream, address Ptr, bytes int64) {
	p.inUse.Add(-bytes)
	if !p.device.closed.Load() {
		p.device.backend.Free(s.handle, uint64(address))
	}
}

// InUse returns the bytes that are allocated now, padding included.
func (p *Pool) InUse() int64 { return p.inUse.Load() }

// Peak returns the highest InUse since ResetPeak.
func (p *Pool) Peak() int64 { return p.peak.Load() }

// ResetPeak lowers Peak to InUse.
func (p *Pool) ResetPeak() { p.peak.Store(p.InUse()) }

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
		if b.stream.device.checked {
			b.checkCanary()
			b.poison()
		}
		b.stream.memory.Free(b.stream, b.ptr, padded(b.bytes))
	}
}
