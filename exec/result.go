package exec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"runtime/debug"
	"time"

	"warpflight/cuda"
	"warpflight/exec/admission"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

// Stats counts what a run has done so far.
type Stats struct {
	RowsRead     int64 // from stored tables
	Rows, Chunks int64 // of the result
	SpilledBytes int64 // moved off the device by operators
	Elapsed      time.Duration
}

// Result is one run of a query. Nothing runs between calls of Next, but see Query.Start.
type Result struct {
	run     *run
	started time.Time
	pull    func() (*column.Table, bool)
	stop    func()
	err     error // why the run ended
	closed  bool
}

// errClosed unwinds a run whose Result was closed early.
var errClosed = errors.New("the result is closed")

// withStack is the value of a panic, and the stack that raised it.
type withStack struct {
	cause any
	stack []byte
}

func (p withStack) String() string { return fmt.Sprint(p.cause) }

// Stack returns the stack, which belongs in a log.
func (p withStack) Stack() []byte { return p.stack }

// Run starts the query. Cancelling ctx ends it at the next chunk or allocation. The caller
// closes the result.
func (q *Query) Run(ctx context.Context) (*Result, error) {
	if started := q.adopt(ctx); started != nil {
		return started, nil
	}
	var own *admission.Pass
	if passOf(ctx) == nil {
		ctx, own = q.engine.enter(ctx, q.request, q.writes)
	}
	r, err := q.newRun(ctx)
	if err != nil {
		if own != nil {
			own.Leave()
		}
		return nil, err
	}
	r.ownsPass = own != nil
	result := &Result{run: r, started: time.Now(), err: errClosed}
	result.pull, result.stop = iter.Pull(func(yield func(*column.Table) bool) {
		// A panic is raised again in the caller, whose stack does not show where it began.
		defer func() {
			if cause := recover(); cause != nil {
				panic(withStack{cause, debug.Stack()})
			}
		}()
		growStack(0)
		emit := func(c chunk) error {
			if c.rows == 0 {
				return nil
			}
			table, err := conform(c.table, q.schema)
			if err != nil {
				return err
			}
			r.stats.Rows += int64(c.rows)
			r.stats.Chunks++
			if r.commit(); !yield(table) {
				return errClosed
			}
			return nil
		}
		if result.err = r.admitted(func() error { return r.each(q.root, emit) }); result.err == nil {
			result.err = io.EOF
		}
	})
	return result, nil
}

// growStack makes the stack as large as most plans need while it is still empty. To double it again
// and again under dozens of frames costs a query 50 microseconds.
//
//go:noinline
func growStack(at int) byte {
	var frame [40 << 10]byte
	return frame[at]
}

// conform gives the columns of t the names and exact types that were announced.
func conform(t *column.Table, schema types.Schema) (*column.Table, error) {
	var held owner
	defer held.release()
	columns := make([]*column.Column, t.NumCols())
	for i, c := range t.Columns() {
		want := schema.Fields[i].Type
		if !c.Type().Equal(want) {
			return nil, fmt.Errorf("internal error: column %d is %s, but was announced as %s", i, c.Type(), want)
		}
		columns[i] = hold(&held, c.WithType(withIndices(want, c.Type())))
	}
	unnamed, err := tableOf(columns...)
	if err != nil {
		return nil, err
	}
	return hold(&held, unnamed).WithSchema(schema)
}

// withIndices returns t with the dictionary index types of stored. An index
// type says how a column lies in memory, and export converts it if need be.
func withIndices(t, stored types.DataType) types.DataType {
	t.Index, t.Fields = stored.Index, append([]types.Field(nil), t.Fields...)
	for i := range t.Fields {
		t.Fields[i].Type = withIndices(t.Fields[i].Type, stored.Fields[i].Type)
	}
	return t
}

// Next returns the next chunk, which has rows, or io.EOF after the last. The
// caller releases it before Close. The work that fills it may still be queued
// on Stream. Chunks of an uploaded dictionary may differ in their keys.
func (r *Result) Next() (*column.Table, error) {
	table, ok := r.pull()
	r.run.stats.Elapsed = time.Since(r.started)
	if !ok {
		return nil, r.err
	}
	return table, nil
}

// Stream returns the stream on which the run queues its work.
func (r *Result) Stream() *cuda.Stream { return r.run.s }

// Stats returns the counts up to the last call of Next.
func (r *Result) Stats() Stats {
	stats := r.run.stats
	stats.SpilledBytes += r.run.pressure.store.Spilled()
	return stats
}

// Close ends the run, waits for its queued work and frees its memory.
func (r *Result) Close() error {
	if r.closed {
		return nil
	}
	r.closed = true
	r.stop()
	return r.run.close()
}
