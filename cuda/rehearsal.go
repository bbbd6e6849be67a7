package cuda

import (
	"context"
	"runtime"
	"slices"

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
