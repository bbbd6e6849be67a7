package substrait

import (
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/decorrelate"
	"warpflight/plan/ir"
)

// anchor says which of a scope's columns come from the relation with a rel_anchor.
type anchor struct {
	id           uint64
	first, count int
}

// anchored returns s with some columns known by the anchor of common, if it has one.
func (s scope) anchored(common *pb.RelCommon, first, count int) scope {
	if id, ok := relAnchor.integer(common); ok {
		s.anchors = append(slices.Clip(s.anchors), anchor{id, first, count})
	}
	return s
}

// withoutEmit returns common if its relation's columns are those before an emit, and else nil.
func withoutEmit(common *pb.RelCommon) *pb.RelCommon {
	if common.GetEmit() != nil {
		return nil
	}
	return common
}

// boundary is the edge of a subquery that is being lowered.
type boundary struct {
	outside  scope
	bindings []decorrelate.Binding
	standIns map[string]expr.Expr // by the text of their values
}

// query lowers a relation that may read the columns of s.
func (s scope) query(r *pb.Rel) (decorrelate.Query, error) {
	b := &boundary{outside: s, standIns: map[string]expr.Expr{}}
	s.boundaries = append(s.boundaries, b)
	rel, err := s.relation(r)
	s.boundaries = s.boundaries[:len(s.boundaries)-1]
	return decorrelate.Query{Rel: rel, Outer: b.bindings}, err
}

// outerValue returns a stand-in for an outer column, or for the part of one that f names.
func (l *lowerer) outerValue(r *pb.Expression_FieldReference_OuterReference, f *pb.Expression_ReferenceSegment_StructField) (expr.Expr, error) {
	b, from, err := l.findOuter(r)
	if err != nil {
		return nil, at("outer_reference", err)
	}
	i, err := columnPosition(f, from.count)
	if err != nil {
		return nil, err
	}
	value, err := inside(expr.NewColumn(from.first+i, b.outside.columns[from.first+i]), f.GetChild())
	if err != nil {
		return nil, err
	}
	if known, ok := b.standIns[value.String()]; ok {
		return known, nil
	}
	binding, err := l.builder.Bind(value)
	b.bindings, b.standIns[value.String()] = append(b.bindings, binding), binding.StandIn
	return binding.StandIn, err
}

// findOuter returns the boundary that r crosses last, and the columns beyond it that r may mean.
func (l *lowerer) findOuter(r *pb.Expression_FieldReference_OuterReference) (*boundary, anchor, error) {
	id, byAnchor := relReference.integer(r)
	steps := int(r.GetStepsOut())
	if !byAnchor {
		if steps < 1 || steps > len(l.boundaries) {
			return nil, anchor{}, types.Invalidf("%d steps out of %d subqueries", steps, len(l.boundaries))
		}
		b := l.boundaries[len(l.boundaries)-steps]
		return b, anchor{count: len(b.outside.columns)}, nil
	}
	for _, b := range slices.Backward(l.boundaries) {
		for _, a := range b.outside.anchors {
			if a.id == id {
				return b, a, nil
			}
		}
	}
	return nil, anchor{}, types.Invalidf("no relation around the subquery has the anchor %d", id)
}

func (s scope) subquery(e *pb.Expression_Subquery) (out expr.Expr, err error) {
	over := func(field string, r *pb.Rel, use func(decorrelate.Query) (expr.Expr, error)) (expr.Expr, error) {
		q, err := s.query(r)
		if err != nil {
			return nil, at(field, err)
		}
		return use(q)
	}
	switch x := e.GetSubqueryType().(type) {
	case *pb.Expression_Subquery_Scalar_:
		out, err = over("input", x.Scalar.GetInput(), s.builder.Scalar)
	case *pb.Expression_Subquery_InPredicate_:
		out, err = over("haystack", x.InPredicate.GetHaystack(), func(q decorrelate.Query) (expr.Expr, error) {
			needles, err := each("needles", x.InPredicate.GetNeedles(), s.expression)
			if err != nil {
				return nil, err
			}
			return s.builder.In(needles, q)
		})
	case *pb.Expression_Subquery_SetPredicate_:
		out, err = over("tuples", x.SetPredicate.GetTuples(), func(q decorrelate.Query) (expr.Expr, error) {
			return s.setPredicate(x.SetPredicate.GetPredicateOp(), q)
		})
	case *pb.Expression_Subquery_SetComparison_:
		out, err = over("right", x.SetComparison.GetRight(), func(q decorrelate.Query) (expr.Expr, error) {
			return s.setComparison(x.SetComparison, q)
		})
	default:
		return nil, refuse("subquery", e, "subquery_type")
	}
	return out, at(chosen(e, "subquery_type"), err)
}

func (s scope) setPredicate(op pb.Expression_Subquery_SetPredicate_PredicateOp, q decorrelate.Query) (_ expr.Expr, err error) {
	switch op {
	case pb.Expression_Subquery_SetPredicate_PREDICATE_OP_EXISTS:
		return s.builder.Exists(q)
	case pb.Expression_Subquery_SetPredicate_PREDICATE_OP_UNIQUE:
		if q.Rel, err = repeated(q.Rel); err != nil {
			return nil, err
		}
		return negated(s.builder.Exists(q))
	default:
		return nil, types.Invalidf("the set predicate has no operation")
	}
}

// repeated returns a row for each that r has more than once. As in SQL, one with a null never is.
func repeated(r ir.Rel) (ir.Rel, error) {
	columns := ir.Columns(r)
	count, err := expr.NewAggregate(expr.Count, columns)
	if err != nil {
		return nil, err
	}
	counted := &ir.Aggregate{Input: r, Keys: columns, Measures: []*expr.Aggregate{count}}
	several, err := expr.NewCall("gt", []expr.Expr{ir.Columns(counted)[len(columns)], expr.Int64(1)})
	return &ir.Filter{Input: counted, Condition: several}, err
}

func negated(e expr.Expr, err error) (expr.Expr, error) {
	if err != nil {
		return nil, err
	}
	return expr.NewCall("not", []expr.Expr{e})
}

// comparisons holds the function of each comparison, and of its opposite.
var comparisons = map[pb.Expression_Subquery_SetComparison_ComparisonOp]struct{ name, opposite string }{
	pb.Expression_Subquery_SetComparison_COMPARISON_OP_EQ: {"equal", "not_equal"},
	pb.Expression_Subquery_SetComparison_COMPARISON_OP_NE: {"not_equal", "equal"},
	pb.Expression_Subquery_SetComparison_COMPARISON_OP_LT: {"lt", "gte"},
	pb.Expression_Subquery_SetComparison_COMPARISON_OP_GT: {"gt", "lte"},
	pb.Expression_Subquery_SetComparison_COMPARISON_OP_LE: {"lte", "gt"},
	pb.Expression_Subquery_SetComparison_COMPARISON_OP_GE: {"gte", "lt"},
}

func (s scope) setComparison(e *pb.Expression_Subquery_SetComparison, q decorrelate.Query) (expr.Expr, error) {
	left, err := s.field("left", e.GetLeft())
	comparison, ok := comparisons[e.GetComparisonOp()]
	switch reduction := e.GetReductionOp(); {
	case err != nil:
		return nil, err
	case ok && reduction == pb.Expression_Subquery_SetComparison_REDUCTION_OP_ANY:
		return s.builder.Any(left, comparison.name, q)
	case ok && reduction == pb.Expression_Subquery_SetComparison_REDUCTION_OP_ALL:
		return negated(s.builder.Any(left, comparison.opposite, q))
	}
	return nil, types.Invalidf("a set comparison needs a comparison and a reduction")
}
