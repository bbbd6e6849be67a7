package cuda

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/dustin/go-humanize"
)

// Reclaimer holds device memory that it can do without.
type Reclaimer interface {
	// Reclaim frees about that many bytes, and reports whether it is worth trying again. It allocates nothing.
	Reclaim(bytes int64) (bool, error)
}

// Budget bounds the memory that a Pool hands out.
type Budget struct {
	Bytes int64
	// Setting is what an error tells the user to raise, if anything.
	Setting string
	// Reclaimer, which may be nil, is asked before an allocation is refused.
	Reclaimer Reclaimer
}

// BudgetError is the ErrOutOfMemory of an allocation that does not fit a pool's limit.
type BudgetError struct {
	Wanted, InUse, Limit int64
	Setting              string
}

func (e *BudgetError) Error() string {
	text := fmt.Sprintf("%v: %s wanted, with %s of %s in use", ErrOutOfMemory,
		humanize.IBytes(uint64(e.Wanted)), humanize.IBytes(uint64(e.InUse)), humanize.IBytes(uint64(e.Limit)))
	if e.Setting != "" {
		text += "; raise " + e.Setting
	}
	return text
}

// Unwrap returns ErrOutOfMemory.
func (*BudgetError) Unwrap() error { return ErrOutOfMemory }

// Pool is a device's own MemoryResource. It counts what it has handed out, and keeps that within a limit.
type Pool struct {
	device      *Device
	limit       int64
	setting     string
	reclaimer   Reclaimer
	inUse, peak atomic.Int64
}

// SetBudget replaces the limit, which is at first all of the device's memory. No other call on the device may be in progress.
func (p *Pool) SetBudget(b Budget) error {
	if total := p.device.info.MemoryBytes; b.Bytes <= 0 || b.Bytes > total {
		return fmt.Errorf("%w: a budget of %s on a device that has %s", ErrInvalidArgument,
			humanize.IBytes(uint64(max(b.Bytes, 0))), humanize.IBytes(uint64(total)))
	}
	p.limit, p.setting, p.reclaimer = b.Bytes, b.Setting, b.Reclaimer
	return p.device.backend.Limit(b.Bytes)
}

// Allocate returns memory that work queued on s from now on may use. It may call the Reclaimer, which frees to any resource.
func (p *Pool) Allocate(s *Stream, bytes int64) (Ptr, error) {
	if err := s.usable(); err != nil {
		return 0, err
	}
	if bytes <= 0 || s.device != p.device {
		return 0, fmt.Errorf("%w: allocate %d bytes on a stream of %s", ErrInvalidArgument, bytes, s.device.info.Name)
	}
	for again := true; ; {
		address, lacking, err := p.take(s, bytes)
		if err == nil || !again || p.reclaimer == nil || bytes > p.limit || !errors.Is(err, ErrOutOfMemory) {
			return address, err
		}
		var failed error
		if again, failed = p.reclaimer.Reclaim(lacking); failed != nil {
			return 0, fmt.Errorf("%w; nothing more could be evicted: %w", err, failed)
		}
	}
}

// take allocates, or says how many bytes it lacks.
func (p *Pool) take(s *Stream, bytes int64) (_ Ptr, lacking int64, _ error) {
	inUse := p.InUse()
	for bytes <= p.limit-inUse && !p.inUse.CompareAndSwap(inUse, inUse+bytes) {
		inUse = p.InUse()
	}
	if free := p.limit - inUse; bytes > free {
		return 0, bytes - free, &BudgetError{bytes, inUse, p.limit, p.setting}
	}
	address, err := p.device.backend.Alloc(s.handle, bytes)
	if err != nil { // Another process may have taken what the limit counts on.
		p.inUse.Add(-bytes)
		return 0, bytes, fmt.Errorf("%d bytes wanted, %d in use: %w", bytes, inUse, err)
	}
	for peak := p.peak.Load(); inUse+bytes > peak && !p.peak.CompareAndSwap(peak, inUse+bytes); {
		peak = p.peak.Load()
	}
	return Ptr(address), 0, nil
}

// Free takes memory back once the work queued on s so far is done.
func (p *Pool) Free(s *Stream, address Ptr, bytes int64) {
	if !p.device.closed.Load() {
		p.device.backend.Free(s.handle, uint64(address))
	}
	p.inUse.Add(-bytes)
}

// Limit returns the most bytes that may be allocated at once.
func (p *Pool) Limit() int64 { return p.limit }

// Reclaimer returns that of the budget, or nil.
func (p *Pool) Reclaimer() Reclaimer { return p.reclaimer }

// InUse returns the bytes that are allocated now, padding included.
func (p *Pool) InUse() int64 { return p.inUse.Load() }

// Peak returns the highest InUse since ResetPeak.
func (p *Pool) Peak() int64 { return p.peak.Load() }

// ResetPeak lowers Peak to InUse.
func (p *Pool) ResetPeak() { p.peak.Store(p.InUse()) }
