package exec

import (
	"context"
	"errors"

	"github.com/apache/arrow/go/v17/arrow/memory"

	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/opt"
)

// maxEvaluated bounds the constants of one plan that planning runs a kernel for.
const maxEvaluated = 64

// evaluator computes the constants of one plan on the device. One that fails,
// for whatever reason, is left for a run to meet.
func (e *Engine) evaluator(ctx context.Context) opt.Evaluator {
	evaluated := 0
	return func(constant expr.Expr) *expr.Literal {
		if evaluated++; evaluated > maxEvaluated || !constant.Type().IsFixedWidth() && constant.Type().ID != types.String {
			return nil
		}
		value, err := e.evaluate(ctx, constant)
		if err != nil || !value.Type().Identical(constant.Type()) {
			return nil
		}
		return value
	}
}

func (e *Engine) evaluate(ctx context.Context, constant expr.Expr) (_ *expr.Literal, err error) {
	r, err := e.newRun(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	row, err := r.project(chunk{rows: 1}, nil, constant)
	if err != nil {
		return nil, err
	}
	defer row.table.Release()
	return r.literalOf(row.table.Column(0), constant.Type())
}

// literalOf downloads the one value of c.
func (r *run) literalOf(c *column.Column, t types.DataType) (*expr.Literal, error) {
	host, err := c.ToArrow(r.s, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	defer host.Release()
	return literalAt(host, 0, t)
}
