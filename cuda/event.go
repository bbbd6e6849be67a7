package cuda

import (
	"fmt"
	"time"
)

// Event marks a point in a stream's work. It must be closed before its device.
type Event struct {
	device *Device // Nil once closed.
	handle uintptr
}

// Record returns an event that happens when the work queued so far is done.
func (s *Stream) Record() (*Event, error) {
	if err := s.usable(); err != nil {
		return nil, err
	}
	handle, err := s.device.backend.Record(s.handle)
	if err != nil {
		return nil, err
	}
	return &Event{s.device, handle}, nil
}

// WaitFor makes the work queued from now on wait for e, without blocking the caller.
func (s *Stream) WaitFor(e *Event) error {
	if err := s.usable(); err != nil {
		return err
	}
	if err := e.usable(); err != nil {
		return err
	}
	return s.device.backend.WaitEvent(s.handle, e.handle)
}

// Sync waits for the event.
func (e *Event) Sync() error {
	if err := e.usable(); err != nil {
		return err
	}
	return e.device.backend.SyncEvent(e.handle)
}

// Since waits for both events and returns the device's time from start to e.
func (e *Event) Since(start *Event) (time.Duration, error) {
	if err := e.usable(); err != nil {
		return 0, err
	}
	if err := start.usable(); err != nil {
		return 0, err
	}
	return e.device.backend.Elapsed(start.handle, e.handle)
}

// Close frees the event. Waits that are already queued still hold.
func (e *Event) Close() {
	if e.usable() == nil {
		e.device.backend.DestroyEvent(e.handle)
		e.device = nil
	}
}

func (e *Event) usable() error {
	if e.device == nil || e.device.closed.Load() {
		return fmt.Errorf("event: %w", ErrClosed)
	}
	return nil
}
