package cuda

import (
	"bytes"
	"fmt"

	"warpflight/cuda/host"
)

// This file holds the checks of the simulated device that are not made while a kernel runs.

func (b *Buffer) poison() {
	_ = b.stream.device.backend.Fill(b.stream.handle, uint64(b.ptr), host.Poison, padded(b.bytes)) // Cannot fail on the host.
}

// checkCanary makes the next Sync of the allocating stream fail if the padding was written.
func (b *Buffer) checkCanary() {
	canary := host.Bytes(uint64(b.ptr)+uint64(writable(b.bytes)), readSlack)
	if bytes.Count(canary, []byte{host.Poison}) != readSlack {
		err := fmt.Errorf("%w: a write past the end of a buffer of %d bytes", ErrKernel, b.bytes)
		b.stream.overrun.Store(&err)
	}
}

// audit reports, once, what kernels have left broken since the last Sync.
func (q *queue) audit() error {
	if err := q.overrun.Swap(nil); err != nil {
		return *err
	}
	counters := host.Bytes(uint64(q.counters), counterBytes)
	if bytes.Count(counters, []byte{0}) != counterBytes {
		clear(counters)
		return fmt.Errorf("%w: the stream's counters were not put back to zero", ErrKernel)
	}
	return nil
}
