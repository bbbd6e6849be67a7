package cuda

import (
	"fmt"
	"sync/atomic"
)

// Losable is for tests. It returns a function that makes the device fail from then on, as a GPU does after a
// fault. It is called before the device is used, and refuses a GPU.
func (d *Device) Losable() (lose func(), _ error) {
	if d.info.Kind == CUDA {
		return nil, fmt.Errorf("%w: the loss of a GPU cannot be simulated", ErrInvalidArgument)
	}
	b := &losable{backend: d.backend}
	d.backend = b
	return func() { b.lost.Store(true) }, nil
}

// losable fails a stream's Sync and Download once it is lost. That is how a fault of queued work shows.
type losable struct {
	backend
	lost atomic.Bool
}

var errSimulatedLoss = fmt.Errorf("%w: simulated", ErrDeviceLost)

func (l *losable) Sync(stream uintptr) error {
	if l.lost.Load() {
		return errSimulatedLoss
	}
	return l.backend.Sync(stream)
}

func (l *losable) Download(stream uintptr, dsts [][]byte, srcs []uint64) error {
	if l.lost.Load() {
		return errSimulatedLoss
	}
	return l.backend.Download(stream, dsts, srcs)
}
