// Package pipeline evaluates expressions, joins and aggregates over tables, with
// kernels that it generates for the exact types and nullability at hand.
//
// A kernel is a source of rows, stages, and a sink. A Flow describes the first
// two. Its stages, filters and probes of join tables, run one after another on a
// batch of rows, and each loads columns only for the rows that are still alive.
// A probe finds row numbers, through which later code reads the build side.
//
// Materialize is a sink of two kernels. The first runs the stages and keeps a
// selection and those row numbers. The second reads the selected rows straight
// from the inputs and writes new columns, so no value in between is written to
// memory. Buffers and literals are kernel arguments: a pipeline that differs only
// in those compiles nothing.
//
// A call that builds a string of any length runs first, in a kernel of its own
// behind the same stages, and is then read like a column.
//
// Inputs are borrowed, and the caller releases results. The package knows nothing
// of plans, and runs no whole-column function.
package pipeline

import (
	"context"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
)

// Pipeline is a filter and the projection after it.
type Pipeline struct {
	// Filter and Outputs are the arguments of Flow.Filter and Flow.Project.
	Filter  expr.Expr
	Outputs []expr.Expr
}

// Run materialises the pipeline over the n rows of input.
func (p Pipeline) Run(ctx context.Context, s *cuda.Stream, input *column.Table, n int) (*column.Table, int, error) {
	return From(input, n).Filter(p.Filter).Project(p.Outputs...).Materialize(ctx, s)
}

// Materialize returns the flow's columns, unnamed, and their number of rows. Work
// may still be queued on s when it returns, but none that can fail on a row.
func (f Flow) Materialize(ctx context.Context, s *cuda.Stream) (*column.Table, int, error) {
	kept, err := f.siftOutputs(ctx, s)
	if err != nil {
		return nil, 0, err
	}
	defer kept.release()
	table, err := kept.materialize(ctx, 0)
	return table, kept.count, err
}
