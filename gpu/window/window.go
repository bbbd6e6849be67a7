// Package window evaluates window functions, and aggregates over frames.
//
// It sorts the positions of the rows by partition and order, and never the rows:
// results come in the order of the input. No frame costs more than a logarithmic
// time for each row. Its jobs are in window.cuh and window_tree.cuh.
//
// An Operator is immutable and may be shared. It borrows its input, and the caller
// releases the result. The package knows nothing of plans or chunks.
package window

import (
	"context"
	"fmt"
	"slices"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/sorting"
	"warpflight/gpu/types"
)

// Operator computes some calls over one partitioning and order.
type Operator struct {
	operands  []expr.Expr
	partition []*expr.Column
	order     []orderKey
	calls     []call
}

type orderKey struct {
	operand                *expr.Column
	descending, nullsFirst bool
}

// call computes one result column, which the run's scratch need not outlive.
type call struct {
	name    string
	compute computation
}

type computation func(*run) (*column.Column, error)

// New checks the calls, and refuses by name those that it cannot run. Rows with
// equal partition keys form a partition, with nulls equal, as are NaNs.
func New(partition []expr.Expr, order []expr.SortKey, calls []*expr.Window) (*Operator, error) {
	if slices.Contains(partition, nil) || slices.Contains(expr.SortExprs(order), nil) || slices.Contains(calls, nil) {
		return nil, fmt.Errorf("window: %w: a key or a call is nil", types.ErrInvalidArgument)
	}
	op := &Operator{}
	for _, e := range partition {
		op.partition = append(op.partition, op.operand(e))
	}
	for _, k := range order {
		op.order = append(op.order, orderKey{op.operand(k.Expr), k.Descending, k.NullsFirst})
	}
	for _, w := range calls {
		compute, err := op.plan(w, order)
		if err != nil {
			return nil, fmt.Errorf("window: %s: %w", w.Name, err)
		}
		op.calls = append(op.calls, call{w.Name, compute})
	}
	return op, nil
}

func (op *Operator) plan(w *expr.Window, order []expr.SortKey) (computation, error) {
	f, err := op.planFrame(w.Frame, order)
	switch {
	case err != nil:
		return nil, err
	case w.Aggregate != nil:
		return op.planAggregate(w.Aggregate, f)
	case slices.Contains(rankings, w.Name):
		return op.planRanking(w), nil
	default:
		return op.planChoice(w, f)
	}
}

// Operands returns what the keys and calls read, as expressions over the input. Do not modify it.
func (op *Operator) Operands() []expr.Expr { return op.operands }

// operand returns a reference to the operand that holds e.
func (op *Operator) operand(e expr.Expr) *expr.Column { return expr.Collect(&op.operands, e) }

// plainOperand is operand with a dictionary decoded.
func (op *Operator) plainOperand(e expr.Expr) (_ *expr.Column, err error) {
	if e.Type().IsDictionary() {
		if e, err = expr.NewCast(e, e.Type().Elem(), expr.CastError); err != nil {
			return nil, err
		}
	}
	return op.operand(e), nil
}

// Run returns a column for each call, given the values of Operands on all n rows of the input.
func (op *Operator) Run(ctx context.Context, s *cuda.Stream, operands *column.Table, n int) (*column.Table, error) {
	if err := op.check(operands, n); err != nil {
		return nil, fmt.Errorf("window: %w", err)
	}
	r := &run{ctx: ctx, s: s, operands: operands, n: n}
	defer r.release()
	if err := r.sort(op); err != nil {
		return nil, fmt.Errorf("window: %w", err)
	}
	var results []*column.Column
	for _, c := range op.calls {
		result, err := r.compute(c)
		if err != nil {
			column.ReleaseAll(results)
			return nil, fmt.Errorf("window: %s: %w", c.name, err)
		}
		results = append(results, result)
	}
	return column.NewTable(results...)
}

func (op *Operator) check(operands *column.Table, n int) error {
	switch {
	case operands == nil || n < 0:
		return fmt.Errorf("%w: no table, or fewer than 0 rows", types.ErrInvalidArgument)
	case n > column.MaxLen:
		return fmt.Errorf("%w: %d rows, where it takes %d", types.ErrTooLarge, n, column.MaxLen)
	case operands.NumCols() != len(op.operands) || operands.NumCols() > 0 && operands.NumRows() != n:
		return fmt.Errorf("%w: the table is not %d operands of %d rows", types.ErrSizeMismatch, len(op.operands), n)
	}
	for i, e := range op.operands {
		if t := operands.Column(i).Type(); !t.Equal(e.Type()) {
			return fmt.Errorf("%w: operand %d is %s, not %s", types.ErrTypeMismatch, i, t, e.Type())
		}
	}
	return nil
}

// run is one evaluation. A place is a position in its sorted order.
type run struct {
	ctx      context.Context
	s        *cuda.Stream
	operands *column.Table
	n        int

	keys              []sorting.Key  // The partition's, and then the order's.
	order, places     *column.Column // The row at each place, and the reverse.
	partitions, peers *sorting.Groups
	scratch           []*column.Column
}

func (r *run) release() {
	r.partitions.Release()
	r.peers.Release()
	column.ReleaseAll(r.scratch)
}

// keep holds the result of an operator until the current call, or else the run, ends.
func (r *run) keep(c *column.Column, err error) (*column.Column, error) {
	r.scratch = append(r.scratch, c)
	return c, err
}

func (r *run) column(operand *expr.Column) *column.Column { return r.operands.Column(operand.Index()) }

func (r *run) sort(op *Operator) (err error) {
	for _, operand := range op.partition {
		c := r.column(operand)
		if c.Type().IsDictionary() { // Even an ordered one is partitioned by value, as its keys may repeat.
			c = c.WithKeys(c.Children()[0], c.DistinctKeys())
			r.scratch = append(r.scratch, c)
		}
		r.keys = append(r.keys, sorting.Key{Column: c})
	}
	for _, k := range op.order {
		r.keys = append(r.keys, sorting.Key{Column: r.column(k.operand), Descending: k.descending, NullsFirst: k.nullsFirst})
	}
	if r.order, err = r.keep(sorting.Positions(r.ctx, r.s, r.keys, r.n)); err != nil {
		return err
	}
	if r.places, err = r.keep(sorting.Inverse(r.s, r.order)); err != nil {
		return err
	}
	r.partitions, err = sorting.Peers(r.ctx, r.s, r.keys[:len(op.partition)], r.order)
	return err
}

// peerGroups returns the groups of peers. If they are not needed it returns any groups.
func (r *run) peerGroups(needed bool) (_ *sorting.Groups, err error) {
	if !needed {
		return r.partitions, nil
	}
	if r.peers == nil {
		r.peers, err = sorting.Peers(r.ctx, r.s, r.keys, r.order)
	}
	return r.peers, err
}

func (r *run) compute(c call) (*column.Column, error) {
	if err := r.ctx.Err(); err != nil {
		return nil, err
	}
	before := len(r.scratch)
	result, err := c.compute(r)
	column.ReleaseAll(r.scratch[before:])
	r.scratch = r.scratch[:before]
	return result, err
}
