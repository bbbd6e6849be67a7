package cuda

import (
	"errors"
	"strings"
	"time"

	"warpflight/cuda/jit"
)

var errRehearsalOver = errors.New("the rehearsal has gone far enough")

// rehearsal is the backend of a device that only orders kernels for a real one.
type rehearsal struct {
	of      *Device
	known   []*Reply // The real replies that are still to come.
	kernels map[string]*Kernel
	orders  []*jit.Order[*Kernel]
	steps   int
	blocks  uint64
	// doubts are those that Supposing has met, and supposed is the place of this rehearsal's, or -1.
	doubts   []string
	supposed int
}

// kernel returns a stand-in, and orders the real kernel.
func (x *rehearsal) kernel(stage *Device, key string, source func() Source) *Kernel {
	if x.kernels[key] == nil {
		key = strings.Clone(key)
		x.kernels[key] = &Kernel{device: stage, key: key, resident: map[int]int{}}
		if _, loaded := x.of.kernels.Get(key); !loaded {
			x.orders = append(x.orders, x.of.order(key, source(), false))
		}
	}
	return x.kernels[key]
}

func (x *rehearsal) step() error {
	if x.steps++; x.steps > maxRehearsalSteps {
		return errRehearsalOver
	}
	return nil
}

// address is a new one, to which nothing is mapped.
func (x *rehearsal) address() (uint64, error) {
	x.blocks++
	return 1<<62 + x.blocks<<40, x.step()
}

func (x *rehearsal) Alloc(uintptr, int64) (uint64, error) { return x.address() }

func (x *rehearsal) AllocMapped(words int) ([]uint64, uint64, error) {
	address, err := x.address()
	return make([]uint64, words), address, err
}

func (x *rehearsal) Download(_ uintptr, dsts [][]byte, _ []uint64) error {
	for _, dst := range dsts {
		clear(dst)
	}
	return x.step()
}

func (x *rehearsal) SyncAll() error                                         { return x.step() }
func (x *rehearsal) FreeBytes() (int64, error)                              { return x.of.FreeBytes() }
func (x *rehearsal) Sync(uintptr) error                                     { return x.step() }
func (x *rehearsal) Launch(uintptr, uintptr, int, int, int, []uint64) error { return x.step() }

func (*rehearsal) NewStream() (uintptr, error)               { return 0, nil }
func (*rehearsal) Free(uintptr, uint64)                      {}
func (*rehearsal) FreeMapped([]uint64)                       {}
func (*rehearsal) Upload(uintptr, uint64, []byte) error      { return nil }
func (*rehearsal) Copy(uintptr, uint64, uint64, int64) error { return nil }
func (*rehearsal) Fill(uintptr, uint64, byte, int64) error   { return nil }
func (*rehearsal) Load(jit.Binary, string) (uintptr, func(), error) {
	return 0, nil, errors.ErrUnsupported
}
func (*rehearsal) Occupancy(uintptr, int, int) (int, error)        { return 1, nil }
func (*rehearsal) Record(uintptr) (uintptr, error)                 { return 0, nil }
func (*rehearsal) WaitEvent(uintptr, uintptr) error                { return nil }
func (*rehearsal) SyncEvent(uintptr) error                         { return nil }
func (*rehearsal) Elapsed(uintptr, uintptr) (time.Duration, error) { return 0, nil }
func (*rehearsal) DestroyEvent(uintptr)                            {}
func (*rehearsal) Limit(int64) error                               { return nil }
func (*rehearsal) Pin(int64) ([]byte, error)                       { return nil, errors.ErrUnsupported }
func (*rehearsal) Unpin([]byte)                                    {}
func (*rehearsal) UploadPinned(uintptr, uint64, []byte) error      { return nil }
func (*rehearsal) DownloadPinned(uintptr, []byte, uint64) error    { return nil }
func (*rehearsal) Close() error                                    { return nil }
