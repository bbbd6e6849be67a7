package substrait

import (
	"math/big"
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/proto"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/build"
	"warpflight/plan/ir"
)

// aggregate lowers several grouping sets to a union of aggregates over one input.
func (s scope) aggregate(input ir.Rel, r *pb.AggregateRel) (ir.Rel, error) {
	if len(r.GetGroupings()) == 0 && len(r.GetMeasures()) == 0 {
		return nil, types.Invalidf("an aggregate needs a grouping or a measure")
	}
	keys, sets, err := s.groupings(r)
	if err != nil {
		return nil, err
	}
	orders := build.Orders{}
	var windows []*ir.Window
	measures, err := each("measures", r.GetMeasures(), func(m *pb.AggregateRel_Measure) (*expr.Aggregate, error) {
		if len(sets) <= 1 && m.GetFilter() == nil && s.picksValue(m.GetMeasure()) {
			return s.pickedValue(m.GetMeasure(), keys, &windows)
		}
		return s.measure(m, orders)
	})
	if err == nil {
		input, err = s.builder.Windows(input, windows)
	}
	if err != nil {
		return nil, err
	}
	grouping, err := s.builder.Grouping(input, keys, measures, orders)
	if err != nil {
		return nil, err
	}
	if len(sets) <= 1 {
		return grouping.ByAll()
	}
	indexed := r.GetCommon().GetEmit() != nil || !s.hasHabit(noSetIndex)
	masked := !indexed && s.quirks.has(repeatsGroupingKeys) && s.hasHabit(groupingMask)
	parts, err := each("groupings", ir.Positions(len(sets)), func(i int) (ir.Rel, error) {
		if err := s.builder.Count(len(keys) + len(measures) + 1); err != nil {
			return nil, err
		}
		grouped, exprs, err := grouping.BySet(sets[i])
		if err != nil {
			return nil, err
		}
		if masked {
			mask, err := maskOf(sets[i], len(keys))
			if exprs = slices.Insert(exprs, len(keys), expr.Expr(mask)); err != nil {
				return nil, err
			}
		}
		if indexed {
			exprs = append(exprs, expr.Int32(int32(i)))
		}
		return ir.NewProject(grouped, exprs)
	})
	if err != nil {
		return nil, err
	}
	return ir.NewUnion(parts)
}

// maskOf has a bit for each of n keys, the first highest, which is set if the key is not in set.
func maskOf(set []int, n int) (*expr.Literal, error) {
	mask := new(big.Int)
	for k := range n {
		if !slices.Contains(set, k) {
			mask.SetBit(mask, n-1-k, 1)
		}
	}
	id := types.Uint8
	for id < types.Uint64 && n > 8*id.Width() {
		id++
	}
	return expr.NewBigInt(types.Of(id), mask)
}

// groupings returns the keys, and the positions among them of each set's.
//
//nolint:staticcheck // Most producers still write each set's own expressions.
func (s scope) groupings(r *pb.AggregateRel) (keys []expr.Expr, sets [][]int, err error) {
	groupings, listed := r.GetGroupings(), r.GetGroupingExpressions()
	old := !slices.ContainsFunc(groupings, func(g *pb.AggregateRel_Grouping) bool { return len(g.GetExpressionReferences()) > 0 }) &&
		slices.ContainsFunc(groupings, func(g *pb.AggregateRel_Grouping) bool { return len(g.GetGroupingExpressions()) > 0 })
	if old {
		listed = nil
	}
	sets, err = each("groupings", groupings, func(g *pb.AggregateRel_Grouping) ([]int, error) {
		if own := g.GetGroupingExpressions(); old {
			listed = append(listed, own...)
			return ir.Span(len(listed)-len(own), len(own)), nil
		} else if len(own) > 0 && len(g.GetExpressionReferences()) == 0 {
			return nil, types.Invalidf("the groupings are of both the old and the new form")
		}
		return positions("expression_references", g.GetExpressionReferences(), len(listed))
	})
	if err != nil {
		return nil, nil, err
	}
	if len(slices.Compact(slices.Sorted(slices.Values(slices.Concat(sets...))))) != len(listed) {
		return nil, nil, types.Invalidf("a grouping expression is in no grouping")
	}
	if len(sets) > 1 && (old || s.quirks.has(repeatsGroupingKeys)) {
		if listed, err = mergeRepeats(listed, sets); err != nil {
			return nil, nil, err
		}
	}
	keys, err = each("grouping_expressions", listed, s.expression)
	return keys, sets, err
}

// mergeRepeats returns the first of each equal expression, and makes sets refer to those.
func mergeRepeats(listed []*pb.Expression, sets [][]int) (kept []*pb.Expression, _ error) {
	places := map[string]int{}
	for _, set := range sets {
		for i, k := range set {
			text, err := proto.MarshalOptions{Deterministic: true}.Marshal(listed[k])
			if err != nil {
				return nil, types.Invalidf("grouping expression %d: %v", k, err)
			}
			if _, ok := places[string(text)]; !ok {
				places[string(text)], kept = len(kept), append(kept, listed[k])
			}
			set[i] = places[string(text)]
		}
	}
	return kept, nil
}

// measure notes the order in which the measure needs its rows, if it needs one.
func (s scope) measure(m *pb.AggregateRel_Measure, orders build.Orders) (*expr.Aggregate, error) {
	if m.GetMeasure() == nil {
		return nil, types.Invalidf("missing measure")
	}
	a, err := s.aggregateCall(m.GetMeasure())
	if err != nil {
		return nil, at("measure", err)
	}
	keys, err := s.sortKeys(m.GetMeasure().GetSorts())
	if err != nil {
		return nil, at("measure", err)
	}
	if len(keys) > 0 && a.Name != expr.StringAgg && !slices.Contains(orderless, a.Name) && (a.Name != expr.Quantile || keys[0].Descending) {
		return nil, types.Unsupportedf("sorts of %s", a.Name)
	}
	if m.GetFilter() != nil {
		filter, err := s.field("filter", m.GetFilter())
		if err != nil {
			return nil, err
		}
		if a, err = a.WithFilter(filter); err != nil {
			return nil, err
		}
	}
	if a.Name == expr.StringAgg {
		orders[a] = keys
	}
	return a, nil
}

// picksValue reports whether f is first_value or last_value, which DataFusion writes for DISTINCT ON.
func (l *lowerer) picksValue(f *pb.AggregateFunction) bool {
	function, err := expr.Lookup(l.functions[f.GetFunctionReference()])
	return f != nil && err == nil && (function.Name == "first_value" || function.Name == "last_value")
}

// pickedValue adds a window that gives each row of a group the value, and returns the measure that takes it from one.
func (s scope) pickedValue(f *pb.AggregateFunction, keys []expr.Expr, windows *[]*ir.Window) (*expr.Aggregate, error) {
	order, err := s.sortKeys(f.GetSorts())
	if err != nil {
		return nil, at("measure", err)
	}
	call, err := s.overFrame(f, s.functions[f.GetFunctionReference()], expr.Frame{})
	if err != nil {
		return nil, at("measure", err)
	}
	column := s.pend(windows, &ir.Window{Partition: keys, Order: order}, call)
	return expr.NewAggregate(expr.AnyValue, []expr.Expr{column})
}

// orderless lists the aggregates whose sorts are known to mean nothing. Some
// producers use those of the others to choose a value or to reverse a quantile.
var orderless = []string{expr.Count, expr.Sum, expr.Sum0, expr.Avg, expr.Product, expr.Min, expr.Max, expr.BoolAnd, expr.BoolOr, expr.Median}

// aggregation is a call of an aggregate or a window function.
type aggregation interface {
	invocation
	GetOutputType() *pb.Type
	GetPhase() pb.AggregationPhase
	GetInvocation() pb.AggregateFunction_AggregationInvocation
}

func (s scope) aggregationParts(f aggregation) (callParts, error) {
	if phase := f.GetPhase(); phase != pb.AggregationPhase_AGGREGATION_PHASE_UNSPECIFIED && phase != pb.AggregationPhase_AGGREGATION_PHASE_INITIAL_TO_RESULT {
		return callParts{}, types.Unsupportedf("phase %s", phase)
	}
	return s.callParts(f)
}

func (s scope) aggregateCall(f aggregation) (*expr.Aggregate, error) {
	c, err := s.aggregationParts(f)
	if err != nil {
		return nil, err
	}
	a, err := build.Measure(c.function.Name, c.args, c.options...)
	if err != nil {
		return nil, err
	}
	if declared, err := s.dataType(f.GetOutputType(), 0); err == nil { // It may be absent, or of no use.
		if a, err = a.Declared(declared); err != nil {
			return nil, err
		}
	}
	return a.WithDistinct(f.GetInvocation() == pb.AggregateFunction_AGGREGATION_INVOCATION_DISTINCT), nil
}
