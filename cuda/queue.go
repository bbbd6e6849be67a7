package cuda

import (
	"fmt"
	"sync/atomic"
)

// CounterWords is the number of 64-bit words at Stream.Counters.
const CounterWords = 64

const counterBytes = CounterWords * 8

// queue is the costly part of a stream. Queues are reused and live until the device closes, so a buffer
// can be freed in the order of a stream that has closed.
type queue struct {
	handle   uintptr
	counters Ptr
	mailbox  mailbox
	// args is where a launch's arguments are copied, so that the caller's can stay on its stack.
	args *[MaxArgWords]uint64
	// launched keeps the kernels loaded that may still be running.
	launched map[*Kernel]struct{}
	// overrun is set by the simulated device alone.
	overrun atomic.Pointer[error]
}

func (d *Device) takeQueue() (*queue, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed.Load() {
		return nil, fmt.Errorf("device: %w", ErrClosed)
	}
	if n := len(d.idle); n > 0 {
		q := d.idle[n-1]
		d.idle = d.idle[:n-1]
		return q, nil
	}
	q, err := newQueue(d.backend)
	if err != nil {
		return nil, err
	}
	d.queues = append(d.queues, q)
	return q, nil
}

func (d *Device) returnQueue(q *queue) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.idle = append(d.idle, q)
}

func newQueue(b backend) (*queue, error) {
	handle, err := b.NewStream()
	if err != nil {
		return nil, err
	}
	counters, err := b.Alloc(handle, counterBytes)
	if err != nil {
		return nil, err
	}
	if err := b.Fill(handle, counters, 0, counterBytes); err != nil {
		b.Free(handle, counters)
		return nil, err
	}
	return &queue{
		handle: handle, counters: Ptr(counters), mailbox: mailbox{round: 1}, args: new([MaxArgWords]uint64),
		launched: map[*Kernel]struct{}{},
	}, nil
}

func (q *queue) destroy(b backend) error {
	b.Free(q.handle, uint64(q.counters))
	err := b.Sync(q.handle)
	for _, p := range q.mailbox.pages {
		b.FreeMapped(p.words)
	}
	return err
}
