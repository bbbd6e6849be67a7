package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"warpflight/cuda"
	"warpflight/gpu/column"
)

const (
	warmUps = 2
	// Cases of up to smallRows take so little time that their median needs more runs.
	smallRows = 1_000_000
	smallRuns = 21
	largeRuns = 5
)

// schedule says how often a case runs.
type schedule struct {
	warmUps, runs int
	// patience, unless zero, ends the timed runs early once they have taken this long.
	patience time.Duration
	profile  bool
}

// measurement is what the runs of one case showed.
type measurement struct {
	outRows int
	median  time.Duration
	// Bytes of device memory. The peak includes the inputs and the output.
	input, output, peak int64
	spans               []cuda.Span
}

// measure times a case from the call until the device is idle. Its figures for memory hold only if nothing
// else is using the device.
func measure(ctx context.Context, s *cuda.Stream, c benchCase, plan schedule) (m measurement, err error) {
	pool := s.Device().Memory()
	before := pool.InUse()
	in := &inputs{
		rows:     c.rows,
		generate: func(r recipe, rows int) (*column.Column, error) { return generate(ctx, s, r, rows) },
	}
	defer in.release()
	run := c.prepare(in)
	if in.err != nil {
		return m, in.err
	}
	m.input = pool.InUse() - before
	pool.ResetPeak()

	var times []time.Duration
	var total time.Duration
	for i := 0; len(times) < plan.runs && (plan.patience == 0 || total < plan.patience); i++ {
		previous := m.outRows
		elapsed, err := m.runOnce(ctx, s, run)
		if err != nil {
			return m, err
		}
		if i > 0 && m.outRows != previous {
			return m, fmt.Errorf("%w: %d on one run and %d on the next", ErrWrongRows, previous, m.outRows)
		}
		if i >= plan.warmUps {
			times, total = append(times, elapsed), total+elapsed
		}
	}
	slices.Sort(times)
	m.median, m.peak = times[len(times)/2], pool.Peak()-before
	if plan.profile {
		m.spans, err = profile(ctx, s, run)
	}
	return m, err
}

func (m *measurement) runOnce(ctx context.Context, s *cuda.Stream, run call) (time.Duration, error) {
	if err := errors.Join(ctx.Err(), s.Sync()); err != nil {
		return 0, err
	}
	before := s.Device().Memory().InUse()
	start := time.Now()
	out, err := run(ctx, s)
	if err != nil {
		return 0, err
	}
	defer out.release()
	if err := s.Sync(); err != nil {
		return 0, err
	}
	elapsed := time.Since(start)
	m.output = s.Device().Memory().InUse() - before
	m.outRows, err = out.outRows()
	return elapsed, err
}

func profile(ctx context.Context, s *cuda.Stream, run call) ([]cuda.Span, error) {
	s.StartTrace()
	out, err := run(ctx, s)
	if err == nil {
		defer out.release()
	}
	spans, traceErr := s.StopTrace()
	return spans, errors.Join(err, traceErr)
}
