package substrait

import (
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"warpflight/plan/ir"
)

// set lowers all but the unions to semi and anti joins, in which nulls match.
func (l *lowerer) set(r *pb.SetRel) (ir.Rel, error) {
	inputs, err := each("inputs", r.GetInputs(), l.relation)
	if err != nil {
		return nil, err
	}
	if len(inputs) < 2 {
		return nil, invalid("a set operation of %d inputs", len(inputs))
	}
	if inputs, err = ir.Conform(inputs); err != nil {
		return nil, err
	}
	primary, secondaries := inputs[0], inputs[1:]
	switch r.GetOp() {
	case pb.SetRel_SET_OP_UNION_ALL:
		return unionAll(inputs), nil
	case pb.SetRel_SET_OP_UNION_DISTINCT:
		return distinct(unionAll(inputs)), nil
	case pb.SetRel_SET_OP_MINUS_PRIMARY:
		return distinct(matching(ir.LeftAnti, primary, unionAll(secondaries))), nil
	case pb.SetRel_SET_OP_MINUS_PRIMARY_ALL:
		return matchingCopies(ir.LeftAnti, primary, unionAll(secondaries))
	case pb.SetRel_SET_OP_MINUS_MULTISET:
		return matching(ir.LeftAnti, primary, matching(ir.LeftSemi, secondaries...)), nil
	case pb.SetRel_SET_OP_INTERSECTION_PRIMARY:
		return distinct(matching(ir.LeftSemi, primary, unionAll(secondaries))), nil
	case pb.SetRel_SET_OP_INTERSECTION_MULTISET:
		return distinct(matching(ir.LeftSemi, inputs...)), nil
	case pb.SetRel_SET_OP_INTERSECTION_MULTISET_ALL:
		return matchingCopies(ir.LeftSemi, inputs...)
	default:
		return nil, invalid("the set relation has no operation")
	}
}

// unionAll takes relations of identical types.
func unionAll(parts []ir.Rel) ir.Rel {
	if len(parts) == 1 {
		return parts[0]
	}
	return new(ir.Union).WithInputs(parts)
}

// matching joins the first relation to each of the others on all columns.
func matching(kind ir.JoinKind, inputs ...ir.Rel) ir.Rel {
	left, keys := inputs[0], ir.Columns(inputs[0])
	for _, right := range inputs[1:] {
		j := &ir.Join{Kind: kind, LeftKeys: keys, RightKeys: ir.Columns(right), NullsMatch: slices.Repeat([]bool{true}, len(keys))}
		left = j.WithInputs([]ir.Rel{left, right})
	}
	return left
}

// matchingCopies is matching in which the nth copy of a row matches only an nth copy.
func matchingCopies(kind ir.JoinKind, inputs ...ir.Rel) (ir.Rel, error) {
	numbered, err := each("inputs", inputs, func(r ir.Rel) (ir.Rel, error) { return ir.Numbered(r, ir.Columns(r), nil) })
	if err != nil {
		return nil, err
	}
	return ir.Leading(matching(kind, numbered...), len(inputs[0].Fields())), nil
}
