package substrait

import (
	"math/big"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/proto"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

func (s scope) windowRelation(input ir.Rel, r *pb.ConsistentPartitionWindowRel) (ir.Rel, error) {
	w, err := s.windowOf("partition_expressions", r.GetPartitionExpressions(), r.GetSorts())
	if err != nil {
		return nil, err
	}
	w.Calls, err = each("window_functions", r.GetWindowFunctions(), func(f *pb.ConsistentPartitionWindowRel_WindowRelFunction) (*expr.Window, error) {
		return s.windowCall(f)
	})
	if err != nil {
		return nil, err
	}
	return s.builder.Windows(input, []*ir.Window{w})
}

// windowFunction lowers a call inside a project to the column that it will be.
func (s scope) windowFunction(f *pb.Expression_WindowFunction) (expr.Expr, error) {
	pending := s.pending
	if s.pending = nil; pending == nil {
		return nil, types.Invalidf("a window function may stand only in a project, and not in another")
	}
	w, err := s.windowOf("partitions", f.GetPartitions(), f.GetSorts())
	if err != nil {
		return nil, err
	}
	call, err := s.windowCall(f)
	if err != nil {
		return nil, err
	}
	return s.pend(pending, w, call), nil
}

// pend adds w with its one call to pending, and returns the column that the call will be.
func (s scope) pend(pending *[]*ir.Window, w *ir.Window, call *expr.Window) expr.Expr {
	w.Calls, *pending = []*expr.Window{call}, append(*pending, w)
	return expr.NewColumn(len(s.columns)+len(*pending)-1, types.Field{Name: call.Name, Type: call.Type(), Nullable: call.Nullable()})
}

func (s scope) windowOf(field string, partition []*pb.Expression, sorts []*pb.SortField) (w *ir.Window, err error) {
	w = new(ir.Window)
	if w.Partition, err = each(field, partition, s.expression); err == nil {
		w.Order, err = s.sortKeys(sorts)
	}
	return w, err
}

type framed interface {
	aggregation
	GetLowerBound() *pb.Expression_WindowFunction_Bound
	GetUpperBound() *pb.Expression_WindowFunction_Bound
	GetBoundsType() pb.Expression_WindowFunction_BoundsType
}

func (s scope) windowCall(f framed) (*expr.Window, error) {
	frame := expr.Frame{Range: f.GetBoundsType() == pb.Expression_WindowFunction_BOUNDS_TYPE_RANGE}
	name, err := s.functionName(f.GetFunctionReference())
	if err != nil {
		return nil, err
	}
	if frame.Start, err = s.bound(f.GetLowerBound()); err != nil {
		return nil, at("lower_bound", err)
	}
	if frame.End, err = s.bound(f.GetUpperBound()); err != nil {
		return nil, at("upper_bound", err)
	}
	w, err := s.overFrame(f, name, frame)
	if err == nil && w.Frame != (expr.Frame{}) && f.GetBoundsType() == pb.Expression_WindowFunction_BOUNDS_TYPE_UNSPECIFIED {
		return nil, types.Invalidf("a frame with bounds needs a bounds_type")
	}
	return w, err
}

func (s scope) overFrame(f aggregation, name string, frame expr.Frame) (*expr.Window, error) {
	if !expr.IsWindowFunction(name) {
		a, err := s.aggregateCall(f)
		if err != nil {
			return nil, err
		}
		return expr.NewAggregateWindow(a, frame)
	}
	c, err := s.aggregationParts(f)
	if err != nil {
		return nil, err
	}
	if f.GetInvocation() == pb.AggregateFunction_AGGREGATION_INVOCATION_DISTINCT {
		return nil, types.Unsupportedf("%s of distinct values", c.function.Name)
	}
	if arguments := f.GetArguments(); s.quirks.has(castsOffsets) && len(arguments) > 1 && len(c.args) == len(arguments) {
		if offset := arguments[1].GetValue().GetCast(); offset != nil && !c.args[1].Type().IsSignedInteger() {
			if c.args[1], err = s.expression(offset.GetInput()); err != nil {
				return nil, atItem("arguments", 1, err)
			}
		}
	}
	return expr.NewWindow(name, c.args, frame, c.options...)
}

func (l *lowerer) bound(b *pb.Expression_WindowFunction_Bound) (expr.Bound, error) {
	switch k := b.GetKind().(type) {
	case *pb.Expression_WindowFunction_Bound_Preceding_:
		return l.offsetBound(k.Preceding, k.Preceding.GetOffset(), expr.Preceding, expr.Following)
	case *pb.Expression_WindowFunction_Bound_Following_:
		return l.offsetBound(k.Following, k.Following.GetOffset(), expr.Following, expr.Preceding)
	case *pb.Expression_WindowFunction_Bound_CurrentRow_:
		return expr.Bound{Kind: expr.CurrentRow}, nil
	}
	return expr.Bound{}, nil
}

func (l *lowerer) offsetBound(m proto.Message, offset int64, kind, opposite expr.BoundKind) (b expr.Bound, err error) {
	e, err := l.foreignExpression(m, boundOffset)
	switch b.Kind = kind; {
	case err != nil:
	case e != nil:
		b.Offset, err = l.constant(e)
	case offset < 0:
		b.Kind = opposite
		b.Offset, err = expr.NewBigInt(types.Of(types.Int64), new(big.Int).Neg(big.NewInt(offset)))
	default:
		b.Offset = expr.Int64(offset)
	}
	return b, err
}
