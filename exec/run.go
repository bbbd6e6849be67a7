package exec

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/rs/zerolog"

	"warpflight/cuda"
	"warpflight/exec/admission"
	"warpflight/exec/catalog"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
)

// chunk is some consecutive rows of a relation. It may have none, which still
// carries a dictionary's keys, and it may have rows but no columns.
type chunk struct {
	table *column.Table
	rows  int
}

// sink takes a relation's chunks in order. It borrows each for the call.
type sink func(chunk) error

// step is one operator of a prepared query. It is immutable: the state of a run
// lives in the call of produce, which passes each chunk to out and returns the
// first error. So whatever a step holds, a deferred call releases.
type step struct {
	label   label
	inputs  []*step
	produce func(r *run, out sink) error
}

// run is what the steps of one execution share.
type run struct {
	ctx     context.Context // A run is one call, spread over pulls.
	s       *cuda.Stream
	options Options
	tables  *catalog.Catalog
	kept    map[*subplan]*kept
	perKey  pipeline.KeyResults
	stats   Stats
	profile *profile // nil unless the run is analysed

	pressure pressure

	// share is the part of the memory budget that the run should keep within, and pass.Held() what it holds.
	share int64
	pass  *admission.Pass // nil in a rehearsal, and for a constant
	// ownsPass is false for a part of a larger job. committed says that the run cannot start again.
	ownsPass, committed bool
}

func (e *Engine) newRun(ctx context.Context) (*run, error) {
	s, err := e.device.NewStream()
	if err != nil {
		return nil, fmt.Errorf("start a query: %w", err)
	}
	s.Serve(ctx, nil)
	r := e.runOn(ctx, s)
	if r.pass = passOf(ctx); r.pass != nil {
		r.s, r.share = s.WithMemory(r.pass), r.pass.Share()
	} else if e.options.Memory != nil {
		r.s = s.WithMemory(e.options.Memory)
	}
	return r, nil
}

func (e *Engine) runOn(ctx context.Context, s *cuda.Stream) *run {
	return &run{ctx: ctx, s: s, options: e.options, tables: e.tables, kept: map[*subplan]*kept{}, share: e.device.Memory().Limit()}
}

// newRun returns a run of q that compiles its kernels side by side.
func (q *Query) newRun(ctx context.Context) (*run, error) {
	r, err := q.engine.newRun(ctx)
	if err == nil && q.reading != nil {
		r.s.Serve(ctx, func(s *cuda.Stream) { q.rehearse(ctx, s, r.share) })
	}
	return r, err
}

// rehearse runs what q reads on a stream that only orders kernels. What it is told
// may be false, so however it ends, it says nothing about the query.
func (q *Query) rehearse(ctx context.Context, s *cuda.Stream, share int64) {
	defer func() {
		if cause := recover(); cause != nil {
			zerolog.Ctx(ctx).Warn().Any("cause", cause).Bytes("stack", debug.Stack()).Msg("a rehearsal panicked")
		}
	}()
	r := q.engine.runOn(ctx, s)
	r.share = share
	r.tables = nil
	_ = errors.Join(r.each(q.reading, discard), r.close())
}

func discard(chunk) error { return nil }

func (r *run) close() error {
	if r.ownsPass {
		defer r.pass.Leave()
	}
	return errors.Join(r.release(), r.s.Close())
}

// release frees what the run holds, so that it can end or start again. It waits, because the pinned
// tables may be freed on another stream next.
func (r *run) release() error {
	for _, k := range r.kept {
		k.chunks.Release()
	}
	r.perKey.Release()
	clear(r.kept)
	r.stats.SpilledBytes += r.pressure.store.Spilled()
	r.pressure = pressure{}
	r.perKey = pipeline.KeyResults{}
	return r.s.Sync()
}

// each runs st and passes its chunks to out.
func (r *run) each(st *step, out sink) error { return r.eachOf(st, st.produce, out) }

// eachOf is each for another way to produce the rows of st.
func (r *run) eachOf(st *step, produce func(*run, sink) error, out sink) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	checked := func(c chunk) error {
		if err := r.ctx.Err(); err != nil {
			return err
		}
		return out(c)
	}
	if r.profile != nil {
		return r.profile.measure(r, st, produce, checked)
	}
	return produce(r, checked)
}

// project evaluates outputs on the rows of c that pass filter, which may be nil.
func (r *run) project(c chunk, filter expr.Expr, outputs ...expr.Expr) (chunk, error) {
	table, rows, err := pipeline.Pipeline{Filter: filter, Outputs: outputs}.Run(r.ctx, r.s, c.table, c.rows)
	return chunk{table, rows}, err
}

// give passes the result of an operator to out, and releases it.
func (out sink) give(c chunk, err error) error {
	if err != nil {
		return err
	}
	defer c.table.Release()
	return out(c)
}

// emit is give for a table that has columns.
func (out sink) emit(t *column.Table, err error) error {
	if err != nil {
		return err
	}
	return out.give(whole(t), nil)
}

// whole is the chunk of a table that has columns.
func whole(t *column.Table) chunk { return chunk{t, t.NumRows()} }

// slice returns length rows of c from offset on. The caller releases its table.
func (c chunk) slice(offset, length int) (chunk, error) {
	if c.table.NumCols() == 0 {
		return chunk{c.table.Retain(), length}, nil
	}
	table, err := c.table.Slice(offset, length)
	return chunk{table, length}, err
}

// tableOf returns a new table of borrowed columns.
func tableOf(columns ...*column.Column) (*column.Table, error) {
	return column.NewTable(column.RetainAll(columns)...)
}

// reference reads column i of t in an expression.
func reference(t *column.Table, i int) expr.Expr { return expr.NewColumn(i, t.Schema().Fields[i]) }

type releaser interface{ Release() }

// owner releases the columns and tables of one function together.
type owner []releaser

func (o *owner) release() {
	for _, item := range *o {
		item.Release()
	}
	*o = nil
}

// hold hands item, which may be nil, to o and returns it.
func hold[T releaser](o *owner, item T) T {
	*o = append(*o, item)
	return item
}

// table holds the result of an operator and returns it.
func (o *owner) table(t *column.Table, err error) (*column.Table, error) { return hold(o, t), err }

// column holds the result of an operator and returns it.
func (o *owner) column(c *column.Column, err error) (*column.Column, error) { return hold(o, c), err }

// chunk holds the result of an operator and returns it.
func (o *owner) chunk(c chunk, err error) (chunk, error) {
	hold(o, c.table)
	return c, err
}

// mapAll applies an operator to each item, and gives the results to held.
func mapAll[From any, To releaser](held *owner, items []From, apply func(From) (To, error)) ([]To, error) {
	out := make([]To, len(items))
	for i, item := range items {
		result, err := apply(item)
		if err != nil {
			return nil, err
		}
		out[i] = hold(held, result)
	}
	return out, nil
}
