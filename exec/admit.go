package exec

import (
	"context"
	"errors"

	"warpflight/cuda"
	"warpflight/exec/admission"
)

// shownBytes of a statement's text are in the list of running queries.
const shownBytes = 1024

// passKey finds, in a context, the pass of the job that a run is part of. Such a run must not wait
// for a place of its own, as the job has one, and may hold a table's lock.
type passKey struct{}

func passOf(ctx context.Context) *admission.Pass {
	pass, _ := ctx.Value(passKey{}).(*admission.Pass)
	return pass
}

// Gate returns the gate through which the engine's runs pass.
func (e *Engine) Gate() *admission.Gate { return e.gate }

func (e *Engine) enter(ctx context.Context, request Request, writes bool) (context.Context, *admission.Pass) {
	text := request.SQL[:min(len(request.SQL), shownBytes)]
	if request.Plan != nil {
		text = "(Substrait plan)"
	} else if request.Into != "" {
		text = "(upload to " + request.Into + ")"
	}
	pass := e.gate.Enter(ctx, admission.Job{Text: text, Stores: writes, Memory: e.options.Memory})
	return context.WithValue(ctx, passKey{}, pass), pass
}

// admitted runs attempt as one job, which may call it again after a failure.
func (e *Engine) admitted(ctx context.Context, request Request, writes bool, attempt func(context.Context) error) error {
	if passOf(ctx) != nil {
		return attempt(ctx)
	}
	ctx, pass := e.enter(ctx, request, writes)
	defer pass.Leave()
	return pass.Do(func() error { return attempt(ctx) })
}

// admitted runs attempt, again if other jobs made it fail and the run is a job of its own.
func (r *run) admitted(attempt func() error) error {
	if !r.ownsPass {
		return attempt()
	}
	again := false
	return r.pass.Do(func() error {
		if again {
			r.share, r.stats = r.pass.Share(), Stats{}
		}
		again = true
		err := attempt()
		if err != nil && !r.committed {
			if failed := r.release(); failed != nil {
				return errors.Join(err, failed)
			}
		}
		return err
	})
}

// commit says that the run has had an effect, so that it must not start again.
func (r *run) commit() {
	if r.ownsPass && !r.committed {
		r.committed = true
		r.pass.Commit()
	}
}

// Transfer returns a stream for an upload or a download, which text describes. Its allocations
// wait for memory that queries hold. The caller calls end, which closes the stream.
func (e *Engine) Transfer(ctx context.Context, text string) (_ *cuda.Stream, end func() error, _ error) {
	s, err := e.device.NewStream()
	if err != nil {
		return nil, nil, err
	}
	pass := e.gate.Enter(ctx, admission.Job{Text: "(" + text + ")", Stores: true, Transfer: true, Memory: e.options.Memory})
	return s.WithMemory(pass), func() error {
		defer pass.Leave()
		return s.Close()
	}, nil
}
