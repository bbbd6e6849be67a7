package exec

import (
	"context"
	"errors"
	"math/big"

	"github.com/apache/arrow/go/v17/arrow/array"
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
	if host.IsNull(0) {
		return expr.Null(t), nil
	}
	switch host := host.(type) {
	case *array.Boolean:
		return expr.Bool(host.Value(0)), nil
	case *array.Float32:
		return expr.Float32(host.Value(0)), nil
	case *array.Float64:
		return expr.Float64(host.Value(0)), nil
	case array.StringLike:
		return expr.NewString(string([]byte(host.Value(0))))
	}
	if t.ID == types.String {
		return nil, types.ErrUnsupported
	}
	stored, value := host.Data().Buffers()[1].Bytes()[:t.Width()], new(big.Int)
	for i := len(stored) - 1; i >= 0; i-- {
		digit := int64(stored[i])
		if i == len(stored)-1 && !t.IsUnsigned() {
			digit = int64(int8(stored[i]))
		}
		value.Add(value.Lsh(value, 8), big.NewInt(digit))
	}
	return expr.NewBigInt(t, value)
}
