package exec

import (
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"warpflight/cuda"
)

const (
	// laneLinger is longer than a nearby client takes from one result to its next query.
	laneLinger = 3 * time.Millisecond
	// waitShare times as long is spent waiting for a task before sleeping.
	waitShare = 8
	// laneCores leave room for two threads that do not sleep.
	laneCores = 4
)

// lane is a goroutine that stays awake for a moment after a task, and so takes the next on the
// same core. A core that has slept wakes slowly and with empty caches, and then plans a query in
// three times the time. The lane does one task at once: others run as they would without it.
type lane struct {
	linger time.Duration
	// task is nil if there is no goroutine, and vacant while that waits.
	task atomic.Pointer[task]
}

var vacant = new(task)

// task is a function that runs on another goroutine.
type task struct {
	work     func()
	patience time.Duration
	finished atomic.Bool
	done     chan struct{}
	panicked any
}

// newLane returns a lane that lingers only if kernels do not need the cores.
func newLane(device *cuda.Device) *lane {
	if device.Info().Kind != cuda.CUDA || runtime.GOMAXPROCS(0) < laneCores {
		return new(lane)
	}
	return &lane{linger: laneLinger}
}

// do calls work, on the lane if that is awake and vacant.
func (l *lane) do(work func()) {
	if t := l.newTask(work); l.task.CompareAndSwap(vacant, t) {
		t.wait()
	} else {
		work()
	}
}

// start runs work on the lane, or returns nil if that is busy.
func (l *lane) start(work func()) *task {
	t := l.newTask(work)
	switch {
	case l.task.CompareAndSwap(vacant, t):
	case l.task.CompareAndSwap(nil, t):
		go l.serve()
	default:
		return nil
	}
	return t
}

func (l *lane) newTask(work func()) *task {
	return &task{work: work, patience: waitShare * l.linger, done: make(chan struct{})}
}

func (l *lane) serve() {
	for {
		t := l.task.Load()
		t.run()
		l.task.Store(vacant) // Before anyone learns that t is done, and comes with the next.
		t.finished.Store(true)
		close(t.done)
		spin(l.linger, func() bool { return l.task.Load() != vacant })
		if l.task.CompareAndSwap(vacant, nil) {
			return
		}
	}
}

func (t *task) run() {
	defer func() {
		t.panicked = recover()
		if _, traced := t.panicked.(withStack); t.panicked != nil && !traced {
			t.panicked = withStack{t.panicked, debug.Stack()}
		}
	}()
	t.work()
}

// wait returns when the task is done, and raises its panic again.
func (t *task) wait() {
	if t.await(); t.panicked != nil {
		panic(t.panicked)
	}
}

// await is wait without the panic.
func (t *task) await() {
	if !spin(t.patience, t.finished.Load) {
		<-t.done
	}
}

// spin reports whether ready became true within limit.
func spin(limit time.Duration, ready func() bool) bool {
	for start := time.Now(); !ready(); {
		if time.Since(start) >= limit {
			return false
		}
	}
	return true
}
