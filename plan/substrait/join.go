package substrait

import (
	"slices"
	"strings"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/proto"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/decorrelate"
	"warpflight/plan/ir"
)

// joinTypes is by name, as the join relations number their types differently.
var joinTypes = map[string]decorrelate.Join{
	"INNER":        {Kind: ir.Inner},
	"OUTER":        {Kind: ir.Full},
	"LEFT":         {Kind: ir.Left},
	"RIGHT":        {Kind: ir.Right},
	"LEFT_SEMI":    {Kind: ir.LeftSemi},
	"RIGHT_SEMI":   {Kind: ir.RightSemi},
	"LEFT_ANTI":    {Kind: ir.LeftAnti},
	"RIGHT_ANTI":   {Kind: ir.RightAnti},
	"LEFT_SINGLE":  {Kind: ir.LeftSingle},
	"RIGHT_SINGLE": {Kind: ir.LeftSingle, Swap: true},
	"LEFT_MARK":    {Kind: ir.LeftMark},
	"RIGHT_MARK":   {Kind: ir.LeftMark, Swap: true},
}

// joinParts is what any of the join relations says.
type joinParts struct {
	sides interface {
		hasCommon
		GetLeft() *pb.Rel
		GetRight() *pb.Rel
	}
	kind      string
	keys      []*pb.ComparisonJoinKey
	condition *pb.Expression
	after     *pb.Expression // the post_join_filter
	lateral   bool
}

func (l *lowerer) logicalJoin(r *pb.JoinRel, lateral bool) (ir.Rel, error) {
	return l.join(joinParts{sides: r, kind: r.GetType().String(), condition: r.GetExpression(), after: r.GetPostJoinFilter(), lateral: lateral})
}

// keyedJoin is a HashJoinRel or a MergeJoinRel.
type keyedJoin interface {
	proto.Message
	hasCommon
	GetLeft() *pb.Rel
	GetRight() *pb.Rel
	GetKeys() []*pb.ComparisonJoinKey
	GetLeftKeys() []*pb.Expression_FieldReference
	GetRightKeys() []*pb.Expression_FieldReference
	GetPostJoinFilter() *pb.Expression
}

func (l *lowerer) keyedJoin(r keyedJoin, kind string, residual foreignField) (_ ir.Rel, err error) {
	parts := joinParts{sides: r, kind: kind, keys: r.GetKeys(), after: r.GetPostJoinFilter()}
	if left, right := r.GetLeftKeys(), r.GetRightKeys(); len(parts.keys) == 0 {
		if len(left) != len(right) || len(left) == 0 {
			return nil, types.Invalidf("%d left and %d right keys", len(left), len(right))
		}
		equal := &pb.ComparisonJoinKey_ComparisonType{
			InnerType: &pb.ComparisonJoinKey_ComparisonType_Simple{Simple: pb.ComparisonJoinKey_SIMPLE_COMPARISON_TYPE_EQ},
		}
		for i := range left {
			parts.keys = append(parts.keys, &pb.ComparisonJoinKey{Left: left[i], Right: right[i], Comparison: equal})
		}
	}
	if parts.condition, err = l.foreignExpression(r, residual); err != nil {
		return nil, err
	}
	return l.join(parts)
}

func (l *lowerer) join(p joinParts) (ir.Rel, error) {
	j, ok := joinTypes[strings.TrimPrefix(p.kind, "JOIN_TYPE_")]
	if !ok {
		return nil, types.Invalidf("the join has no type")
	}
	j.NullMarks = !l.quirks.has(marksNeverNull)
	var err error
	if j.Left, err = l.relation(p.sides.GetLeft()); err != nil {
		return nil, at("left", err)
	}
	left := l.scope(j.Left, l.commonOf(p.sides.GetLeft()))
	if p.lateral {
		j.Right, err = left.anchored(p.sides.GetCommon(), 0, len(left.columns)).query(p.sides.GetRight())
	} else {
		j.Right.Rel, err = l.relation(p.sides.GetRight())
	}
	if err != nil {
		return nil, at("right", err)
	}
	right, both := l.scope(j.Right.Rel), left
	both.columns = slices.Concat(left.columns, right.columns)
	both = both.anchored(l.commonOf(p.sides.GetRight()), len(left.columns), len(right.columns))
	if j.Kind != ir.RightSemi && j.Kind != ir.RightAnti && !j.Swap && p.sides.GetCommon().GetEmit() == nil {
		both = both.anchored(p.sides.GetCommon(), 0, len(both.columns))
	}
	conditions, err := each("keys", p.keys, func(key *pb.ComparisonJoinKey) (expr.Expr, error) { return joinKey(left, right, key) })
	if err != nil {
		return nil, err
	}
	if p.condition != nil {
		if j.Condition, err = both.field("expression", p.condition); err != nil {
			return nil, err
		}
	}
	if j.Condition, err = expr.And(append(conditions, j.Condition)...); err != nil {
		return nil, err
	}
	rel, err := l.builder.Join(j)
	if err == nil && j.Kind == ir.LeftMark && l.hasHabit(wideMarks) {
		rel = withAbsentSide(rel, j)
	}
	if err != nil || p.after == nil {
		return rel, err
	}
	rel, err = l.where(rel, p.after, withoutEmit(p.sides.GetCommon()))
	return rel, at("post_join_filter", err)
}

// withAbsentSide returns a mark join with placeholders for the side that it does not return.
func withAbsentSide(marked ir.Rel, j decorrelate.Join) ir.Rel {
	absent, place := j.Right.Rel, len(j.Left.Fields())
	if j.Swap {
		absent, place = j.Left, 0
	}
	var nulls []expr.Expr
	var fields []types.Field
	for _, f := range absent.Fields() {
		t := expr.ValueType(f.Type)
		nulls, fields = append(nulls, expr.Null(t)), append(fields, types.Field{Name: absentColumn, Type: t, Nullable: true})
	}
	p := ir.Pick(marked, ir.Positions(len(marked.Fields())))
	p.Exprs, p.Output = slices.Insert(p.Exprs, place, nulls...), slices.Insert(p.Output, place, fields...)
	return p
}

// joinKey returns the comparison of a key, over the left and then the right columns.
func joinKey(left, right scope, key *pb.ComparisonJoinKey) (expr.Expr, error) {
	x, err := left.reference(key.GetLeft())
	if err != nil {
		return nil, at("left", err)
	}
	y, err := right.reference(key.GetRight())
	if err == nil && left.builder.Holds(y) {
		err = types.Unsupportedf("a subquery in a key")
	}
	if err == nil {
		y, err = expr.Shift(y, len(left.columns))
	}
	if err != nil {
		return nil, at("right", err)
	}
	if custom, ok := key.GetComparison().GetInnerType().(*pb.ComparisonJoinKey_ComparisonType_CustomFunctionReference); ok {
		name, err := left.functionName(custom.CustomFunctionReference)
		if err != nil {
			return nil, err
		}
		return expr.NewCall(name, []expr.Expr{x, y})
	}
	switch simple := key.GetComparison().GetSimple(); simple {
	case pb.ComparisonJoinKey_SIMPLE_COMPARISON_TYPE_UNSPECIFIED:
		return nil, types.Invalidf("the key has no comparison")
	case pb.ComparisonJoinKey_SIMPLE_COMPARISON_TYPE_MIGHT_EQUAL:
		equal, err := ir.Equate(x, y, false)
		if err != nil {
			return nil, err
		}
		return expr.NewCall("is_not_false", []expr.Expr{equal})
	default:
		return ir.Equate(x, y, simple == pb.ComparisonJoinKey_SIMPLE_COMPARISON_TYPE_IS_NOT_DISTINCT_FROM)
	}
}
