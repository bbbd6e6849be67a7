package admission_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/exec/admission"
	"warpflight/exec/resident/residenttest"
)

// unit is the most that a small job holds, and a 64th of the budget.
const unit = 1 << 20

type world struct {
	*testing.T
	device *cuda.Device
	gate   *admission.Gate
}

func newWorld(t *testing.T) world {
	device := residenttest.Device(t, 64*unit, 64*unit)
	return world{t, device, admission.New(device.Memory())}
}

// job takes some memory and holds it until it is ended.
type job struct {
	holds, done chan struct{}
	end         context.CancelFunc
	attempts    int
	err         error
}

func (w world) start(about admission.Job, bytes int64) *job {
	ctx, end := context.WithCancel(w.Context())
	j := &job{holds: make(chan struct{}), done: make(chan struct{}), end: end}
	s, err := w.device.NewStream()
	require.NoError(w, err)
	pass := w.gate.Enter(ctx, about)
	go func() {
		defer close(j.done)
		defer s.Close()
		defer pass.Leave()
		j.err = pass.Do(func() error {
			j.attempts++
			buffer, err := s.WithMemory(pass).Alloc(bytes)
			defer buffer.Release()
			if err == nil {
				close(j.holds)
				<-ctx.Done()
			}
			return err
		})
	}()
	w.Cleanup(func() { _ = j.stop() })
	return j
}

func (w world) hold(bytes int64) *job {
	j := w.start(admission.Job{}, bytes)
	w.admitted(j)
	return j
}

func (w world) admitted(j *job) {
	select {
	case <-j.holds:
	case <-j.done:
		w.Fatal(j.err)
	}
}

func (j *job) stop() error {
	j.end()
	<-j.done
	return j.err
}

func (w world) await(text string, state admission.State) {
	require.Eventually(w, func() bool {
		return slices.ContainsFunc(w.gate.Jobs(), func(s admission.Status) bool { return s.Text == text && s.State == state })
	}, time.Minute, time.Millisecond)
}

func TestSmallJobsPassLargeOnesWhichTakeTurns(t *testing.T) {
	w := newWorld(t)
	running := []*job{w.hold(2 * unit), w.hold(2 * unit), w.hold(2 * unit)}
	var queued []*job
	for _, name := range []string{"a", "b", "c"} {
		queued = append(queued, w.start(admission.Job{Text: name}, 2*unit))
		w.await(name, admission.Queued)
	}
	require.NoError(t, w.hold(unit/2).stop())
	require.ErrorIs(t, queued[0].stop(), context.Canceled)
	require.NoError(t, running[0].stop())
	w.admitted(queued[1])
	w.await("c", admission.Queued)
}

func TestAJobThatOthersCrowdOutRunsAfterThem(t *testing.T) {
	w := newWorld(t)
	first, second := w.hold(30*unit), w.start(admission.Job{Text: "second"}, 40*unit)
	w.await("second", admission.Queued)
	require.NoError(t, first.stop())
	w.admitted(second)
	require.NoError(t, w.hold(unit/2).stop())
	require.NoError(t, second.stop())
	require.Equal(t, 2, second.attempts)
}

func TestAJobThatCannotFitFails(t *testing.T) {
	w := newWorld(t)
	for attempts := 1; attempts <= 2; attempts++ { // Alone, and then beside a small job.
		greedy := w.start(admission.Job{}, 60*unit)
		<-greedy.done
		require.ErrorIs(t, greedy.err, cuda.ErrOutOfMemory)
		require.ErrorContains(t, greedy.err, "--device-memory")
		require.Equal(t, attempts, greedy.attempts)
		w.hold(unit / 2)
	}
}

func TestATransferWaitsForMemory(t *testing.T) {
	w, transfer := newWorld(t), admission.Job{Text: "upload", Stores: true, Transfer: true}
	hog, upload := w.hold(50*unit), w.start(transfer, 20*unit)
	w.await("upload", admission.WaitingForMemory)
	require.NoError(t, hog.stop())
	w.admitted(upload)
	require.NoError(t, upload.stop())
	require.Equal(t, 1, upload.attempts)
}

func TestResultsThatAreBeingReadKeepNoPlace(t *testing.T) {
	w := newWorld(t)
	s, err := w.device.NewStream()
	require.NoError(t, err)
	defer s.Close()
	for range 6 {
		pass := w.gate.Enter(t.Context(), admission.Job{})
		defer pass.Leave()
		buffer, err := s.WithMemory(pass).Alloc(2 * unit)
		require.NoError(t, err)
		defer buffer.Release()
		pass.Commit()
		require.ErrorIs(t, pass.Do(func() error { return cuda.ErrOutOfMemory }), cuda.ErrOutOfMemory)
	}
	require.Zero(t, w.gate.Restarts())
}

// cursor is a result that once took peak bytes, and now waits for its client.
func (w world) cursor(peak, held int64) (closeIt func()) {
	s, err := w.device.NewStream()
	require.NoError(w, err)
	pass := w.gate.Enter(w.Context(), admission.Job{})
	buffer, err := s.WithMemory(pass).Alloc(peak)
	require.NoError(w, err)
	buffer.Release()
	buffer, err = s.WithMemory(pass).Alloc(held)
	require.NoError(w, err)
	pass.Commit()
	closeIt = sync.OnceFunc(func() {
		buffer.Release()
		pass.Leave()
		require.NoError(w, s.Close())
	})
	w.Cleanup(closeIt)
	return closeIt
}

func TestOpenCursorsDoNotStopTheQueue(t *testing.T) {
	w := newWorld(t)
	cursors := []func(){w.cursor(10*unit, 8*unit), w.cursor(10*unit, 8*unit), w.cursor(10*unit, 8*unit)}
	greedy := w.start(admission.Job{Text: "greedy"}, 50*unit)
	require.Eventually(t, func() bool { return w.gate.Restarts() == 2 }, time.Minute, time.Millisecond) // It is to run alone.
	first, second := w.hold(2*unit), w.start(admission.Job{Text: "second"}, 2*unit)
	w.await("second", admission.Queued)
	for _, closeIt := range cursors {
		closeIt()
	}
	require.NoError(t, first.stop())
	w.admitted(greedy)
	require.NoError(t, greedy.stop())
	w.admitted(second)
}
