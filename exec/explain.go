package exec

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"warpflight/plan/ir"
)

// Explain prints the device, the result's columns, and the steps of the query,
// each above its indented inputs. "filter ... | project ..." is one pipeline.
func (q *Query) Explain() string { return q.explain(func(*step) string { return "" }) }

// Analyze runs the query, discards its rows, and prints it as Explain does with
// each step's rows, chunks and own time. It waits for the device between steps,
// and a first run includes the time to compile its kernels.
func (q *Query) Analyze(ctx context.Context) (string, error) {
	r, err := q.engine.newRun(ctx)
	if err != nil {
		return "", err
	}
	started := time.Now()
	p := &profile{steps: map[*step]*measurement{}, current: new(measurement), since: started}
	r.profile = p
	if err := errors.Join(r.each(q.root, func(chunk) error { return nil }), r.close()); err != nil {
		return "", err
	}
	text := q.explain(func(st *step) string {
		m, ran := p.steps[st]
		if !ran {
			return "  (not run)"
		}
		return fmt.Sprintf("  (rows=%d chunks=%d time=%s)", m.rows, m.chunks, m.time.Round(time.Microsecond))
	})
	return fmt.Sprintf("%stotal: %s\n", text, time.Since(started).Round(time.Microsecond)), nil
}

func (q *Query) explain(note func(*step) string) string {
	var text strings.Builder
	info := q.engine.device.Info()
	fmt.Fprintf(&text, "device: %s (%s)\nresult: %s\n", info.Kind, info.Name, ir.FormatFields(q.schema.Fields))
	var write func(st *step, indent string)
	write = func(st *step, indent string) {
		text.WriteString(indent + st.label + note(st) + "\n")
		for _, input := range st.inputs {
			write(input, indent+"  ")
		}
	}
	write(q.root, "")
	return text.String()
}

type measurement struct {
	rows, chunks int64
	time         time.Duration
}

// profile charges the time of a run to whichever step has control.
type profile struct {
	steps   map[*step]*measurement
	current *measurement
	since   time.Time
}

// measure runs st. Its consumer has control while it handles a chunk.
func (p *profile) measure(r *run, st *step, out sink) error {
	m, consumer := new(measurement), p.current
	p.steps[st] = m
	return p.during(r, m, func() error {
		return st.produce(r, func(c chunk) error {
			m.rows += int64(c.rows)
			m.chunks++
			return p.during(r, consumer, func() error { return out(c) })
		})
	})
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
	now := time.Now()
	p.current.time += now.Sub(p.since)
	p.current, p.since = m, now
	return err
}
