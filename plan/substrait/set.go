package substrait

import (
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"warpflight/gpu/types"
	"warpflight/plan/build"
	"warpflight/plan/ir"
)

// set lowers all but the unions to semi and anti joins, in which nulls match.
func (l *lowerer) set(r *pb.SetRel) (ir.Rel, error) {
	inputs, err := each("inputs", r.GetInputs(), l.relation)
	if err != nil {
		return nil, err
	}
	if len(inputs) < 2 {
		return nil, types.Invalidf("a set operation of %d inputs", len(inputs))
	}
	if inputs, err = ir.Conform(inputs); err != nil {
		return nil, err
	}
	primary, secondaries := inputs[0], inputs[1:]
	switch r.GetOp() {
	case pb.SetRel_SET_OP_UNION_ALL:
		return build.UnionAll(inputs), nil
	case pb.SetRel_SET_OP_UNION_DISTINCT:
		return build.Distinct(build.UnionAll(inputs)), nil
	case pb.SetRel_SET_OP_MINUS_PRIMARY:
		return build.Distinct(build.Matching(ir.LeftAnti, primary, build.UnionAll(secondaries))), nil
	case pb.SetRel_SET_OP_MINUS_PRIMARY_ALL:
		return build.MatchingCopies(ir.LeftAnti, primary, build.UnionAll(secondaries))
	case pb.SetRel_SET_OP_MINUS_MULTISET:
		return build.Matching(ir.LeftAnti, primary, build.Matching(ir.LeftSemi, secondaries...)), nil
	case pb.SetRel_SET_OP_INTERSECTION_PRIMARY:
		return build.Distinct(build.Matching(ir.LeftSemi, primary, build.UnionAll(secondaries))), nil
	case pb.SetRel_SET_OP_INTERSECTION_MULTISET:
		return build.Distinct(build.Matching(ir.LeftSemi, inputs...)), nil
	case pb.SetRel_SET_OP_INTERSECTION_MULTISET_ALL:
		return build.MatchingCopies(ir.LeftSemi, inputs...)
	default:
		return nil, types.Invalidf("the set relation has no operation")
	}
}
