package exec

import (
	"context"

	"warpflight/gpu/column"
)

// headStart is a run that works towards its first chunk before anyone reads it.
type headStart struct {
	result *Result
	cancel context.CancelFunc
	task   *task
	first  *column.Table // Nil if there is none, or once it has been taken.
}

// Start may begin the query's next Run in the background, as far as its first chunk. Release ends
// it if no Run comes. An engine has one such run at a time, and none that writes. Of ctx it keeps
// the values only. The caller has the query to itself.
func (q *Query) Start(ctx context.Context) {
	if q.writes || !q.engine.ahead.CompareAndSwap(false, true) {
		return
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	if result, err := q.Run(ctx); err == nil { // An error that lasts is the next Run's to report.
		h, pull := &headStart{result: result, cancel: cancel}, result.pull
		if h.task = q.engine.lane.start(func() { h.first, _ = pull() }); h.task != nil {
			q.headStart.Store(h)
			return
		}
		_ = result.Close() // It has done nothing.
	}
	cancel()
	q.engine.ahead.Store(false)
}

// adopt returns the run that Start began, as if it had begun under ctx, or nil.
func (q *Query) adopt(ctx context.Context) *Result {
	h := q.headStart.Swap(nil)
	if h == nil {
		return nil
	}
	q.engine.ahead.Store(false)
	result, unlink := h.result, context.AfterFunc(ctx, h.cancel)
	pull, stop := result.pull, result.stop
	result.pull = func() (first *column.Table, ok bool) {
		result.pull = pull
		h.task.wait()
		first, h.first = h.first, nil
		return first, first != nil
	}
	result.stop = func() {
		unlink()
		h.cancel()
		h.task.await()
		h.first.Release()
		stop()
		result.pull, result.err = pull, errClosed
	}
	return result
}
