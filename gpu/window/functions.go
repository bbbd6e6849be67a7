package window

import (
	"fmt"
	"slices"

	"warpflight/cuda"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
)

var (
	// rankings is in the order of WindowRanking.
	rankings = []string{"row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile"}
	// choices holds the values of WindowChoice.
	choices = map[string]int{"lag": 0, "lead": 1, "first_value": 2, "nth_value": 2, "last_value": 3}
)

// inputOf returns the C++ WindowInput of a column.
func inputOf(c *column.Column) kernels.Term { return inputUnder(c, c) }

// inputUnder is inputOf for the values of c under the validity of another column.
func inputUnder(c, other *column.Column) kernels.Term {
	words, bit := other.Validity()
	return kernels.New("WindowInput").With(c.Data(), words, bit, 0)
}

// constant returns the C++ WindowInput of a value.
func constant(v int64) kernels.Term { return kernels.New("WindowInput").With(0, 0, 0, v) }

// planCount returns the WindowInput of an int64 argument, which is 1 if it is missing.
func (op *Operator) planCount(args []expr.Expr, i int) func(*run) kernels.Term {
	var e expr.Expr = expr.Int64(1)
	if i < len(args) {
		e = args[i]
	}
	if l, ok := e.(*expr.Literal); ok && !l.IsNull() {
		return func(*run) kernels.Term { return constant(l.Int().Int64()) }
	}
	operand := op.operand(e)
	return func(r *run) kernels.Term { return inputOf(r.column(operand)) }
}

// fill returns a new column from the job that takes a WindowOutput. If the job may report a row
// without a result, failure is the error for that.
func (r *run) fill(t types.DataType, nullable bool, failure error, job func(output kernels.Term) kernels.Term) (*column.Column, error) {
	out, err := r.keep(rows.NewColumn(r.s, t, r.n, nullable))
	if err != nil {
		return nil, err
	}
	var reply *cuda.Reply
	var replyAt cuda.Ptr
	if failure != nil {
		if reply, err = r.s.Reply(1); err != nil {
			return nil, err
		}
		replyAt = reply.Ptr()
	}
	all := rows.All(r.s, r.n)
	validity, _ := out.Bitmap()
	if err := kernels.Launch(r.s, job(output(all, r.places.Data(), out.Data(), validity, replyAt)), all.Tiling.Shape()); err != nil {
		return nil, err
	}
	if reply != nil {
		if words, err := reply.Wait(); err != nil {
			return nil, err
		} else if words[0] != 0 {
			return nil, failure
		}
	}
	return out.Retain(), nil
}

func output(all rows.Source, places, data, validity, reply cuda.Ptr) kernels.Term {
	return kernels.New("WindowOutput").With(all.Term, places, data, validity, reply)
}

func (op *Operator) planRanking(w *expr.Window) computation {
	buckets := op.planCount(w.Args, 0)
	var failure error
	if w.Name == "ntile" {
		failure = fmt.Errorf("%w: fewer than 1 bucket", types.ErrInvalidArgument)
	}
	return func(r *run) (*column.Column, error) {
		peers, err := r.peerGroups(w.Name != "row_number" && w.Name != "ntile")
		if err != nil {
			return nil, err
		}
		return r.fill(w.Type(), w.Nullable(), failure, func(out kernels.Term) kernels.Term {
			return kernels.New("WindowRank").With(r.partitions.Term(), peers.Term(), slices.Index(rankings, w.Name), buckets(r), out)
		})
	}
}

// planChoice plans a function that takes its value from another row.
func (op *Operator) planChoice(w *expr.Window, f frame) (computation, error) {
	choice, known := choices[w.Name]
	if !known {
		return nil, types.ErrUnsupported
	}
	x, count := op.operand(w.Args[0]), op.planCount(w.Args, 1)
	defaults := op.planDefaults(w.Args)
	return func(r *run) (*column.Column, error) {
		values, first, step := r.column(x), -1, 0
		if defaults != nil {
			// The defaults follow the values, so that one gather serves both.
			others, err := r.keep(defaults(r))
			if err == nil {
				values, err = r.keep(gpu.ConcatenateColumns(r.ctx, r.s, values, others))
			}
			if err != nil {
				return nil, err
			}
			first, step = r.n, min(others.Len()-1, 1)
		}
		span, err := r.frame(f)
		if err != nil {
			return nil, err
		}
		choose := kernels.New("WindowChoose").With(span, r.places.Data(), r.order.Data(), choice, count(r), first, step)
		chosen, err := r.keep(rows.Map(r.s, rows.All(r.s, r.n), choose, types.Int32))
		if err != nil {
			return nil, err
		}
		return rows.GatherOne(r.s, rows.Listed(r.s, chosen, values.Len(), false), values)
	}, nil
}

// planDefaults returns the defaults of lag or lead: one, or one for each row. It is nil for none.
func (op *Operator) planDefaults(args []expr.Expr) computation {
	if len(args) < 3 {
		return nil
	}
	l, isLiteral := args[2].(*expr.Literal)
	switch {
	case !isLiteral:
		operand := op.operand(args[2])
		return func(r *run) (*column.Column, error) { return r.column(operand).Retain(), nil }
	case l.IsNull():
		return nil
	default:
		return func(r *run) (*column.Column, error) { return pipeline.Constants(r.s, l.Type(), []*expr.Literal{l}) }
	}
}
