package window

import (
	"fmt"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/internal/sorting"
	"warpflight/gpu/types"
)

// The values of WindowStep.
const (
	fillLeaves = iota
	fillLevel
	fillFrames
	fillResults
)

const fanout = 4

// moving is an aggregate over frames that differ from row to row.
type moving struct {
	*expr.Aggregate
	frame  frame
	args   []*expr.Column
	filter *expr.Column // May be nil.

	measure kernels.Term
	words   int // Of the measure's cells.
	// byRank says that the measure takes the ranks of values that fit no word.
	byRank bool
}

func (op *Operator) planMoving(a *expr.Aggregate, f frame) (_ computation, err error) {
	m := &moving{Aggregate: a, frame: f}
	if err := m.chooseMeasure(); err != nil {
		return nil, err
	}
	filter := a.Filter
	for _, arg := range a.Args {
		if a.Name == expr.Count { // It needs no values, which may be of any type.
			filter, err = alsoPresent(filter, arg)
		} else {
			m.args = append(m.args, nil)
			m.args[len(m.args)-1], err = op.plainOperand(arg)
		}
		if err != nil {
			return nil, err
		}
	}
	if filter != nil {
		m.filter = op.operand(filter)
	}
	if m.byRank {
		return m.computeByRank, nil
	}
	return func(r *run) (*column.Column, error) {
		inputs := [2]kernels.Term{constant(0), constant(0)}
		for i, arg := range m.args {
			inputs[i] = inputOf(r.column(arg))
		}
		return m.compute(r, inputs, a.Type())
	}, nil
}

// alsoPresent returns a filter, which may be nil, that also drops the rows where e is null.
func alsoPresent(filter, e expr.Expr) (expr.Expr, error) {
	present, err := expr.NewCall("is_not_null", []expr.Expr{e})
	if err != nil || filter == nil {
		return present, err
	}
	return expr.NewCall("and", []expr.Expr{filter, present})
}

func (m *moving) chooseMeasure() error {
	if m.Name == expr.Count {
		m.measure = kernels.New("WindowCount").With(0)
		return nil
	}
	from, to := expr.ValueType(m.Args[0].Type()), m.Type()
	in, out := expr.DeviceType(from), expr.DeviceType(to)
	wide := from.ID == types.Decimal128 && from.Precision > types.Decimal64.MaxPrecision()
	mean, wraps := m.Name == expr.Avg, m.Overflow() == "SILENT"
	m.words = 1
	switch m.Name {
	case expr.Sum, expr.Sum0, expr.Avg:
		switch {
		case from.IsFloatingPoint():
			m.measure = kernels.New("WindowFloatSum", in, out).With(mean)
		case from.IsFixedPoint():
			m.words = map[bool]int{false: 2, true: 3}[wide]
			m.measure = kernels.New("WindowDecimalSum", in, m.words, int(to.Scale-from.Scale)).With(mean)
		default:
			m.measure, m.words = kernels.New("WindowIntegerSum", in, out).With(mean, wraps), 2
		}
	case expr.Product:
		if m.measure = kernels.New("WindowFloatProduct", in).With(0); !from.IsFloatingPoint() {
			m.measure, m.words = kernels.New("WindowIntegerProduct", in).With(wraps), 2
		}
	case expr.Min, expr.Max, expr.AnyValue, expr.BoolAnd, expr.BoolOr:
		if m.byRank = wide || !from.IsFixedWidth(); m.byRank {
			from = types.Of(types.Int32)
		}
		m.measure = kernels.New("WindowExtreme", layout.CType(from.ID), expr.DeviceType(from)).With(m.Name == expr.Max || m.Name == expr.BoolOr)
	case expr.Variance, expr.VariancePop, expr.StdDev, expr.StdDevPop, expr.Covariance, expr.CovariancePop, expr.Corr:
		rooted := m.Name == expr.StdDev || m.Name == expr.StdDevPop || m.Name == expr.Corr
		m.measure, m.words = kernels.New("WindowMoments", in, len(m.Args)).With(!m.Population(), rooted), 8*len(m.Args)-2
	default:
		return fmt.Errorf("%w: over a frame other than the whole partition", types.ErrUnsupported)
	}
	return nil
}

// computeByRank finds the least or greatest rank in each frame, and then the value that has it.
func (m *moving) computeByRank(r *run) (*column.Column, error) {
	x, order, ranks := r.column(m.args[0]), r.order, r.places
	var err error
	if m.Name != expr.AnyValue {
		if order, err = r.keep(sorting.Positions(r.ctx, r.s, []sorting.Key{{Column: x}}, r.n)); err == nil {
			ranks, err = r.keep(sorting.Inverse(r.s, order))
		}
		if err != nil {
			return nil, err
		}
	}
	best, err := r.keep(m.compute(r, [2]kernels.Term{inputUnder(ranks, x), constant(0)}, types.Of(types.Int32)))
	if err == nil {
		best, err = r.keep(r.gather(best, order))
	}
	if err != nil {
		return nil, err
	}
	return r.gather(best, x)
}

// compute builds the tree, merges each place's frame from it, and turns those states into a column of type t.
func (m *moving) compute(r *run, inputs [2]kernels.Term, t types.DataType) (*column.Column, error) {
	span, err := r.frame(m.frame)
	if err != nil {
		return nil, err
	}
	filter := constant(1)
	if m.filter != nil {
		filter = inputOf(r.column(m.filter))
	}
	var failure error
	if m.Function().Fallible && m.Overflow() == "ERROR" {
		failure = fmt.Errorf("%w: a result does not fit %s", types.ErrOverflow, t)
	}
	job := func(out kernels.Term, step, count int, from, to cuda.Ptr) kernels.Term {
		return kernels.New("WindowTree", m.measure).
			With(span, r.order.Data(), inputs[0], inputs[1], filter, m.Nullable(), failure != nil, out, step, count, from, to)
	}
	launch := func(step, count int, from, to cuda.Ptr) error {
		return kernels.Launch(r.s, job(output(rows.All(r.s, 0), 0, 0, 0, 0), step, count, from, to), kernels.PerThread(count))
	}
	stateBytes := 8 * (1 + m.words)
	var tree *cuda.Buffer
	if len(m.args) > 0 || m.filter != nil {
		if tree, err = r.s.Alloc(int64(stateBytes) * int64(r.n+r.n/(fanout-1))); err != nil {
			return nil, err
		}
		defer tree.Release()
		level := tree.Ptr()
		err = launch(fillLeaves, r.n, 0, level)
		for size := r.n; size >= fanout && err == nil; size /= fanout {
			below := level
			level += cuda.Ptr(size * stateBytes)
			err = launch(fillLevel, size/fanout, below, level)
		}
		if err != nil {
			return nil, err
		}
	}
	frames, err := r.s.Alloc(int64(stateBytes) * int64(r.n))
	if err != nil {
		return nil, err
	}
	defer frames.Release()
	if err := launch(fillFrames, r.n, tree.Ptr(), frames.Ptr()); err != nil {
		return nil, err
	}
	return r.fill(t, m.Nullable(), failure, func(out kernels.Term) kernels.Term { return job(out, fillResults, r.n, frames.Ptr(), 0) })
}
