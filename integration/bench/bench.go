// Package bench times the operators of package gpu on inputs that it makes on the device.
//
// A time runs from the call until the device is idle and includes allocating the output. Making inputs,
// compiling kernels and releasing outputs are outside it. Each result's size is checked against libcudf's
// or, for small inputs, against plain Go. The package uses only what any user of package gpu can.
package bench

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"warpflight/cuda"
	"warpflight/gpu/column"
)

// ErrWrongRows means that a result had the wrong size.
var ErrWrongRows = errors.New("wrong out_rows")

// Suite names a list of cases.
type Suite string

const (
	// Libcudf is the cases that libcudf was timed on. The first to fail ends the run.
	Libcudf Suite = "libcudf"
	// Shapes is skewed, sorted, wide, nested, tiny and huge inputs. The run goes on after a failure.
	Shapes Suite = "shapes"
	// Interfaces is each operator once, on the inputs of interfaces.py.
	Interfaces Suite = "interfaces"
)

// Options chooses what Operators runs and prints.
type Options struct {
	Suite Suite
	// Rows lists the sizes. The default is 100 million, and for Libcudf 1 million as well.
	Rows []int
	// Cases, unless nil, must match "op,case".
	Cases *regexp.Regexp
	// Runs is the number of timed runs. The default is 5, or 21 up to a million rows.
	Runs int
	// CheckRows is the most rows at which plain Go checks a case that has no baseline.
	CheckRows int
	// Compare adds columns for libcudf's time and for memory, and logs the mean speed-up at each size.
	Compare bool
	// Profile logs the time of each kernel, fill and copy in one more run.
	Profile bool
}

// Operators runs a suite. It writes CSV to out, and remarks to log.
func Operators(ctx context.Context, d *cuda.Device, o Options, out, log io.Writer) error {
	cases, err := o.cases()
	if err != nil {
		return err
	}
	baselines, err := readBaselines()
	if err != nil {
		return err
	}
	s, err := d.NewStream()
	if err != nil {
		return err
	}
	defer s.Close()

	fmt.Fprintf(log, "%d cases on %s\n", len(cases), d.Info().Name)
	precompile(ctx, d, cases, log)
	r := &report{
		csv: csv.NewWriter(out), log: log, compare: o.Compare, throughput: o.Suite == Shapes,
		speedUps: map[int][]speedUp{},
	}
	if err := r.header(); err != nil {
		return err
	}
	defer r.summary()
	var failures []error
	for _, c := range cases {
		if err := o.runCase(ctx, s, c, baselines[c.id()], r); err != nil {
			err = fmt.Errorf("%s, %s, %d rows: %w", c.op, c.name, c.rows, err)
			failures = append(failures, err)
			if o.Suite != Shapes || ctx.Err() != nil || errors.Is(err, cuda.ErrDeviceLost) {
				break
			}
			fmt.Fprintln(log, "FAILED", err)
		}
	}
	return errors.Join(failures...)
}

func (o Options) cases() ([]benchCase, error) {
	build, sizes := libcudfCases, []int{100_000_000, smallRows}
	switch o.Suite {
	case Libcudf:
	case Shapes:
		build, sizes = shapeCases, sizes[:1]
	case Interfaces:
		build, sizes = interfaceCases, sizes[:1]
	default:
		return nil, fmt.Errorf("no suite is named %q", o.Suite)
	}
	if o.Runs < 0 {
		return nil, fmt.Errorf("cannot time %d runs", o.Runs)
	}
	if len(o.Rows) > 0 {
		sizes = o.Rows
	}
	var cases []benchCase
	for _, rows := range sizes {
		if rows < 1 || rows > column.MaxLen {
			return nil, fmt.Errorf("%d rows is not between 1 and %d", rows, column.MaxLen)
		}
		for _, c := range build(rows) {
			if c.rows <= column.MaxLen && (o.Cases == nil || o.Cases.MatchString(c.op+","+c.name)) {
				cases = append(cases, c)
			}
		}
	}
	if len(cases) == 0 {
		return nil, fmt.Errorf("no case matches %s", o.Cases)
	}
	return cases, nil
}

func (o Options) runCase(ctx context.Context, s *cuda.Stream, c benchCase, base baseline, r *report) error {
	plan := schedule{warmUps: warmUps, runs: cmp.Or(o.Runs, largeRuns), profile: o.Profile}
	if c.rows <= smallRows {
		plan.runs = cmp.Or(o.Runs, smallRuns)
	}
	if o.Suite == Shapes {
		plan.warmUps, plan.patience = 1, time.Second
	}
	m, err := measure(ctx, s, c, plan)
	if err != nil {
		return err
	}
	want := base.outRows
	switch {
	case base.ms > 0:
	case c.rows <= o.CheckRows:
		want = c.expect()
	default:
		want = m.outRows
		r.unchecked++
	}
	if m.outRows != want {
		return fmt.Errorf("%w: got %d, want %d", ErrWrongRows, m.outRows, want)
	}
	return r.add(c.id(), m, base)
}

// precompile runs the cases side by side on a sample of their rows, so that most kernels compile on all cores
// and not one after another. A case that fails here will fail again when it is timed.
func precompile(ctx context.Context, d *cuda.Device, cases []benchCase, log io.Writer) {
	const sample = 64
	var g errgroup.Group
	g.SetLimit(runtime.GOMAXPROCS(0))
	for _, c := range cases {
		g.Go(func() error {
			s, err := d.NewStream()
			if err != nil {
				return err
			}
			defer s.Close()
			c.rows = min(c.rows, max(c.rows/sample, fewKeys), smallRows)
			if _, err := measure(ctx, s, c, schedule{runs: 1}); err != nil {
				return fmt.Errorf("%s, %s: %w", c.op, c.name, err)
			}
			return nil
		})
	}
	if err := g.Wait(); err != nil {
		fmt.Fprintln(log, "first failure while compiling kernels:", err)
	}
}
