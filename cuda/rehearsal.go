package cuda

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"time"

	"warpflight/cuda/jit"
)

const (
	// maxHeard is the most replies that a stream remembers for rehearsals. Past them it holds none.
	maxHeard = 1000
	// maxRehearsalSteps ends a rehearsal that is long, or that a wrong guess has made endless.
	maxRehearsalSteps = 10_000
	// spareCores is the size of a machine on which less likely kernels compile too.
	spareCores = 8
)

var errRehearsalOver = errors.New("the rehearsal has gone far enough")

// task is what a stream knows of the one job that it serves.
type task struct {
	ctx     context.Context
	perform func(*Stream)
	heard   []*Reply // In the order of their Waits.
	// rehearsed is how many of them the last rehearsal knew, or -1, and orders are the kernels that it asked for.
	rehearsed int
	orders    []*jit.Order[*Kernel]
}

// Serve gives the stream to one job, such as a query, until Close. Its waits for the compiler then end with
// ctx, and together last no longer than Options.CompileLimit.
//
// Before such a wait, the job is rehearsed so that its later kernels compile meanwhile: perform is called
// with a stream of a device that does nothing, and on which every kernel is there at once. Replies are the real
// ones so far and then guesses (Reply.Guess), and downloads are zeros. perform does the job again from its
// start, and lets nothing of that outlast it. It may be nil.
func (s *Stream) Serve(ctx context.Context, perform func(rehearsal *Stream)) {
	s.task = &task{ctx: ctx, perform: perform, rehearsed: -1}
}

// Rehearsing reports whether the stream is that of a rehearsal, so that nothing it tells may be remembered.
func (s *Stream) Rehearsing() bool { return s.device.rehearsal != nil }

// Guess gives the first words of the reply in a rehearsal, where they are otherwise zero. The closer they are
// to the truth, the more of the right kernels compile early. They must be words that the kernel could give.
// A nil reply is ignored.
func (r *Reply) Guess(words ...uint64) {
	if r != nil && r.stream != nil && r.stream.Rehearsing() {
		copy(r.page.words[r.first:][:len(r.words)], words)
	}
}

// Supposing reports whether guesses should take the less likely of two courses, which doubt names. It is false
// but in one more rehearsal that is held for each doubt, on a machine with cores to spare.
func (s *Stream) Supposing(doubt string) bool {
	x := s.device.rehearsal
	if x == nil {
		return false
	}
	i := slices.Index(x.doubts, doubt)
	if i < 0 {
		i, x.doubts = len(x.doubts), append(x.doubts, doubt)
	}
	return i == x.supposed
}

// hear is told of each reply that Wait delivers.
func (s *Stream) hear(r *Reply) {
	if t := s.task; t != nil && len(t.heard) < maxHeard {
		t.heard = append(t.heard, r)
	} else if x := s.device.rehearsal; x != nil && len(x.known) > 0 {
		if next := x.known[0]; next.writer == r.writer && len(next.words) == len(r.words) {
			copy(r.words, next.words)
			x.known = x.known[1:]
		} else { // The job has taken another course, to which the rest do not apply.
			x.known = nil
		}
	}
}

// rehearse orders the kernels that the job seems to need, unless it has learnt nothing since it last did.
func (t *task) rehearse(d *Device) {
	if t.perform == nil || t.rehearsed == len(t.heard) || len(t.heard) == maxHeard {
		return
	}
	x := &rehearsal{of: d, kernels: map[string]*Kernel{}}
	defer func() {
		t.release()
		t.rehearsed, t.orders = len(t.heard), x.orders
	}()
	stage := &Device{info: d.info, backend: x, rehearsal: x}
	stage.pool.device, stage.pool.limit = stage, d.pool.limit
	for x.supposed = -1; x.supposed < len(x.doubts); x.supposed++ {
		x.known, x.steps = t.heard, 0
		s, err := stage.NewStream()
		if err != nil {
			return
		}
		if t.perform(s); runtime.GOMAXPROCS(0) < spareCores {
			return
		}
	}
}

// release cancels the kernels that were ordered and are not finished. A nil t is ignored.
func (t *task) release() {
	if t != nil {
		for _, order := range t.orders {
			order.Release()
		}
	}
}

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
func (*rehearsal) Close() error                                    { return nil }
