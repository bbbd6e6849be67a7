package exec

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"warpflight/cuda"
)

// expense is what some part of a run cost.
type expense struct {
	time, compile time.Duration
	memory        int64 // the peak
	spilled       int64
}

func (e *expense) add(more expense) {
	e.time, e.compile, e.memory = e.time+more.time, e.compile+more.compile, max(e.memory, more.memory)
	e.spilled += more.spilled
}

type measurement struct {
	rows, chunks int64
	expense      expense
	work         []work // In order of first use.
}

// work is the device's time in one kind of kernel or copy.
type work struct {
	name  string
	calls int
	time  time.Duration
}

func (m *measurement) note(span cuda.Span) {
	i := slices.IndexFunc(m.work, func(w work) bool { return w.name == span.Name })
	if i < 0 {
		i, m.work = len(m.work), append(m.work, work{name: span.Name})
	}
	m.work[i].calls++
	m.work[i].time += span.Duration
}

// profile charges the expense of a run to whichever step has control.
type profile struct {
	steps   map[*step]*measurement
	total   expense
	current *measurement
	memory  meter
	// The clock, and the stream's time spent waiting for kernels, when current took control.
	since    time.Time
	compiled time.Duration
}

func startProfile(r *run) *profile {
	p := &profile{steps: map[*step]*measurement{}, current: new(measurement), since: time.Now(), compiled: r.s.CompileTime()}
	p.memory.from = r.s.Memory()
	r.profile, r.s = p, r.s.WithMemory(&p.memory)
	r.s.StartTrace()
	return p
}

// measure runs st. Its consumer has control while it handles a chunk.
func (p *profile) measure(r *run, st *step, produce func(*run, sink) error, out sink) error {
	if p.steps[st] == nil {
		p.steps[st] = new(measurement)
	}
	m, consumer := p.steps[st], p.current
	return p.during(r, m, func() error {
		return produce(r, func(c chunk) error {
			m.rows += int64(c.rows)
			m.chunks++
			return p.during(r, consumer, func() error { return out(c) })
		})
	})
}

// checkpoint returns a function that forgets the rows that steps give from now on, as they will give them again.
// A nil profile is ignored.
func (p *profile) checkpoint() (undo func()) {
	if p == nil {
		return func() {}
	}
	counts := map[*step][2]int64{}
	for st, m := range p.steps {
		counts[st] = [2]int64{m.rows, m.chunks}
	}
	return func() {
		for st, m := range p.steps {
			m.rows, m.chunks = counts[st][0], counts[st][1]
		}
	}
}

// during charges to m the work that f does and queues.
func (p *profile) during(r *run, m *measurement, f func() error) error {
	before := p.current
	if err := p.switchTo(r, m); err != nil {
		return err
	}
	err := f()
	if syncErr := p.switchTo(r, before); syncErr != nil {
		return syncErr
	}
	return err
}

func (p *profile) switchTo(r *run, m *measurement) error {
	err := r.s.Sync()
	now, compiled := time.Now(), r.s.CompileTime()
	spent := expense{time: now.Sub(p.since), memory: p.memory.peak.Swap(p.memory.inUse.Load())}
	spent.compile, spent.spilled = compiled-p.compiled, r.pressure.store.Spilled()-p.total.spilled
	p.current.expense.add(spent)
	p.total.add(spent)
	spans, traceErr := r.s.StopTrace()
	for _, span := range spans {
		p.current.note(span)
	}
	r.s.StartTrace()
	p.current, p.since, p.compiled = m, time.Now(), compiled
	return errors.Join(err, traceErr)
}

// meter counts the memory of one run.
type meter struct {
	from        cuda.MemoryResource
	inUse, peak atomic.Int64
}

// Allocate implements cuda.MemoryResource.
func (m *meter) Allocate(s *cuda.Stream, bytes int64) (cuda.Ptr, error) {
	p, err := m.from.Allocate(s, bytes)
	if err == nil {
		m.peak.Store(max(m.peak.Load(), m.inUse.Add(bytes))) // Only the run's own goroutine allocates.
	}
	return p, err
}

// Free implements cuda.MemoryResource.
func (m *meter) Free(s *cuda.Stream, p cuda.Ptr, bytes int64) {
	m.inUse.Add(-bytes)
	m.from.Free(s, p, bytes)
}
