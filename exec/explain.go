package exec

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"warpflight/plan/ir"
)

// maxIndent keeps the text of a very deep plan in proportion to its size.
const maxIndent = 64

// label names the parts of a step: texts, relations and calls. Most are never printed.
type label []any

func (l label) String() string {
	parts := make([]string, len(l))
	for i, part := range l {
		parts[i] = fmt.Sprint(part)
	}
	return strings.Join(parts, " | ")
}

// Explain prints the device, the result's columns, and the steps of the query,
// each above its indented inputs. "filter ... | project ..." is one pipeline.
// A shared subplan is printed under its first reader.
func (q *Query) Explain() string { return q.explain(func(*step) string { return "" }) }

// Analyze runs the query, and neither returns nor stores its rows. It prints the
// query as Explain does, and for each step the device, the rows and chunks that
// it gave, its own time, the most memory that the run held meanwhile, how much
// of the time went to compiling, what it spilled, and the device's time in each kernel. It waits for the device between steps.
func (q *Query) Analyze(ctx context.Context) (text string, err error) {
	err = q.engine.admitted(ctx, q.request, q.writes, func(ctx context.Context) (err error) {
		text, err = q.analyze(ctx)
		return err
	})
	return text, err
}

func (q *Query) analyze(ctx context.Context) (string, error) {
	r, err := q.newRun(ctx)
	if err != nil {
		return "", err
	}
	p := startProfile(r)
	if err := errors.Join(r.each(q.root, discard), r.close()); err != nil {
		return "", err
	}
	text := q.explain(func(st *step) string {
		m, ran := p.steps[st]
		if !ran {
			return "  (not run)"
		}
		return fmt.Sprintf("  (device=%s rows=%d chunks=%d %s%s)", q.engine.device.Info().Kind, m.rows, m.chunks, m.expense, formatWork(m.work))
	})
	return fmt.Sprintf("%stotal: %s\n", text, p.total), nil
}

func (q *Query) explain(note func(*step) string) string {
	var text strings.Builder
	info := q.engine.device.Info()
	fmt.Fprintf(&text, "device: %s (%s)\nresult: %s\n", info.Kind, info.Name, ir.FormatFields(q.schema.Fields))
	printed := map[*step]bool{}
	var write func(st *step, depth int)
	write = func(st *step, depth int) {
		printed[st] = true
		text.WriteString(strings.Repeat("  ", min(depth, maxIndent)) + st.label.String() + note(st) + "\n")
		for _, input := range st.inputs {
			if !printed[input] {
				write(input, depth+1)
			}
		}
	}
	write(q.root, 0)
	return text.String()
}

func (e expense) String() string {
	text := fmt.Sprintf("time=%s memory=%s compile=%s", e.time.Round(time.Microsecond), formatBytes(e.memory), e.compile.Round(time.Microsecond))
	if e.spilled > 0 {
		text += " spilled=" + formatBytes(e.spilled)
	}
	return text
}

func formatWork(all []work) string {
	parts := make([]string, len(all))
	for i, w := range all {
		parts[i] = fmt.Sprintf("%dx%s:%s", w.calls, strings.TrimPrefix(w.name, "wf_"), w.time.Round(time.Microsecond))
	}
	if len(parts) == 0 {
		return ""
	}
	return " kernels=" + strings.Join(parts, ",")
}

func formatBytes(n int64) string {
	size, units := float64(n), []string{"B", "KiB", "MiB", "GiB"}
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.4g%s", size, units[0])
}
