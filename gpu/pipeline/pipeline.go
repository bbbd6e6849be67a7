// Package pipeline evaluates expressions over a table, with kernels that it
// generates for the exact types and nullability at hand.
//
// A kernel is a source of rows, stages that compute on them, and a sink. The
// filter's kernel reads all rows and sinks into a selection. The outputs' kernel
// reads the selected rows straight from the input and sinks into new columns,
// so nothing in between is written to memory. Buffers and literals are kernel
// arguments: a pipeline that differs only in those compiles nothing.
//
// Run borrows its input and returns a table that the caller releases. The
// package knows nothing of plans or chunks, and runs no whole-column function.
package pipeline

import (
	"context"
	"fmt"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// Pipeline is a filter and the projection after it.
type Pipeline struct {
	// Filter keeps the rows on which it is true; nil keeps all. An operand of
	// its top-level "and" cannot fail on a row that another operand drops.
	Filter expr.Expr
	// Outputs are evaluated on the kept rows alone. A bare column, of any type,
	// passes through as it is stored.
	Outputs []expr.Expr
}

// Run returns the outputs, unnamed, and their number of rows. The input has n
// rows; if it has no columns it may be nil. Work may still be queued on s when
// Run returns, but none that can fail on a row.
func (p Pipeline) Run(ctx context.Context, s *cuda.Stream, input *column.Table, n int) (*column.Table, int, error) {
	var columns []*column.Column
	if input != nil {
		columns = input.Columns()
	}
	if err := p.check(columns, n); err != nil {
		return nil, 0, err
	}
	if err := ctx.Err(); err != nil {
		return nil, 0, err
	}
	out := projection{stream: s, input: columns, source: rows.All(s, n), count: n}
	if p.Filter != nil {
		selection, err := filter(s, columns, p.Filter, n)
		if err != nil {
			return nil, 0, err
		}
		defer selection.Release()
		if out.count, err = selection.Count(); err != nil {
			return nil, 0, err
		}
		if out.filtered = out.count < n; out.filtered {
			out.source = selection.Source()
		}
	}
	results, err := out.run(ctx, p.Outputs)
	if err != nil {
		return nil, 0, err
	}
	table, err := column.NewTable(results...)
	return table, out.count, err
}

// check makes sure that kernels read only what is there.
func (p Pipeline) check(input []*column.Column, n int) (err error) {
	if n < 0 || n > column.MaxLen || len(input) > 0 && input[0].Len() != n {
		return fmt.Errorf("pipeline: %w: the input does not have %d rows", types.ErrSizeMismatch, n)
	}
	visit := func(e expr.Expr) bool {
		if err == nil {
			err = checkNode(e, input)
		}
		return err == nil
	}
	if p.Filter != nil {
		if t := expr.ValueType(p.Filter.Type()); !t.IsBoolean() && t.ID != types.Empty {
			return fmt.Errorf("pipeline: %w: the filter is %s, not boolean", types.ErrInvalidType, t)
		}
		expr.Walk(p.Filter, visit)
	}
	for _, e := range p.Outputs {
		expr.Walk(e, visit)
	}
	return err
}

func checkNode(e expr.Expr, input []*column.Column) error {
	switch e := e.(type) {
	case nil:
		return fmt.Errorf("pipeline: %w: an output is nil", types.ErrInvalidArgument)
	case *expr.Call:
		if e.Function().WholeColumn {
			return fmt.Errorf("pipeline: %w: %s works on whole columns", types.ErrUnsupported, e.Function().Name)
		}
	case *expr.Column:
		if e.Index() < 0 || e.Index() >= len(input) {
			return fmt.Errorf("pipeline: %w: column %d of an input with %d", types.ErrOutOfRange, e.Index(), len(input))
		}
		have := input[e.Index()].Type()
		if !have.Equal(e.Type()) || expr.ValueType(have).Precision > expr.ValueType(e.Type()).Precision {
			return fmt.Errorf("pipeline: %w: column %s is %s, not %s", types.ErrTypeMismatch, e, have, e.Type())
		}
	}
	return nil
}
