package substrait

import (
	"cmp"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/proto"

	"warpflight/gpu/types"
	"warpflight/plan/build"
	"warpflight/plan/ir"
)

// relation lowers r with its emit.
func (l *lowerer) relation(r *pb.Rel) (ir.Rel, error) {
	defer l.ascend()
	if err := l.descend(); err != nil {
		return nil, err
	}
	name, body, err := l.body(r)
	if err != nil {
		return nil, err
	}
	rel, err := l.direct(name, body)
	if rel != nil && err == nil {
		if rel, err = l.emit(rel, commonIn(body).GetEmit()); err == nil {
			return rel, nil
		}
	}
	name = cmp.Or(name, chosen(r, "rel_type"))
	if err == nil {
		return nil, types.Unsupportedf("%s relation", name)
	}
	return nil, at(name, err)
}

// body returns the message that r holds, and the name of its field if that is foreign.
func (l *lowerer) body(r *pb.Rel) (string, proto.Message, error) {
	if known, ok := l.foreignBodies[r]; ok {
		return known.name, known.body, nil
	}
	var found []namedBody
	m := r.ProtoReflect()
	if body, ok := member(r.GetRelType()).(proto.Message); ok {
		found = append(found, namedBody{body: body})
	}
	if len(m.GetUnknown()) > 0 {
		for f, body := range map[foreignField]proto.Message{topN: new(pb.SortRel), lateralJoin: new(pb.JoinRel)} {
			if ok, err := l.foreign(r, f, body); err != nil {
				return "", nil, err
			} else if ok {
				found = append(found, namedBody{f.name, body})
			}
		}
	}
	if len(found) == 0 {
		return "", nil, types.Invalidf("missing relation")
	}
	if len(found) > 1 {
		return "", nil, types.Invalidf("a relation of %d kinds", len(found))
	}
	if r.GetRelType() == nil {
		l.foreignBodies[r] = found[0]
	}
	return found[0].name, found[0].body, nil
}

type namedBody struct {
	name string
	body proto.Message
}

// direct lowers a relation without its emit. It returns nil for one that we do not run.
func (l *lowerer) direct(name string, body proto.Message) (rel ir.Rel, _ error) {
	switch r := body.(type) {
	case *pb.ReadRel:
		return l.read(r)
	case *pb.FilterRel:
		return over(l, r, scope.filter)
	case *pb.ProjectRel:
		return over(l, r, scope.project)
	case *pb.FetchRel:
		return over(l, r, scope.fetch)
	case *pb.AggregateRel:
		return over(l, r, scope.aggregate)
	case *pb.SortRel:
		if name == topN.name {
			return over(l, r, scope.topN)
		}
		return over(l, r, scope.sort)
	case *pb.ConsistentPartitionWindowRel:
		return over(l, r, scope.windowRelation)
	case *pb.ExtensionSingleRel:
		return over(l, r, func(_ scope, input ir.Rel, r *pb.ExtensionSingleRel) (ir.Rel, error) { return tableOperator(input, r) })
	case *pb.JoinRel:
		return l.logicalJoin(r, name == lateralJoin.name)
	case *pb.CrossRel:
		return l.join(joinParts{sides: r, kind: pb.JoinRel_JOIN_TYPE_INNER.String()})
	case *pb.NestedLoopJoinRel:
		return l.join(joinParts{sides: r, kind: r.GetType().String(), condition: r.GetExpression()})
	case *pb.HashJoinRel:
		return l.keyedJoin(r, r.GetType().String(), hashResidual)
	case *pb.MergeJoinRel:
		return l.keyedJoin(r, r.GetType().String(), mergeResidual)
	case *pb.SetRel:
		return l.set(r)
	case *pb.ReferenceRel:
		return l.subtree(r.GetSubtreeOrdinal())
	case *pb.ExchangeRel:
		if r.GetBroadcast() == nil && r.GetMultiTarget() == nil { // The others move rows, and there is one place for them.
			return l.input(r)
		}
	case *pb.WriteRel:
		return nil, types.Unsupportedf("a write that is not the root")
	}
	return rel, nil
}

type hasCommon interface{ GetCommon() *pb.RelCommon }

func commonIn(body proto.Message) *pb.RelCommon {
	if r, ok := body.(hasCommon); ok {
		return r.GetCommon()
	}
	return nil
}

// commonOf returns the common part of r, or of what r refers to. r has been lowered.
func (l *lowerer) commonOf(r *pb.Rel) *pb.RelCommon {
	for r.GetReference() != nil {
		r = relationOf(l.plan.GetRelations()[r.GetReference().GetSubtreeOrdinal()])
	}
	_, body, _ := l.body(r)
	return commonIn(body)
}

type hasInput interface{ GetInput() *pb.Rel }

func (l *lowerer) input(r hasInput) (ir.Rel, error) {
	input, err := l.relation(r.GetInput())
	return input, at("input", err)
}

// over lowers the one input of r, and then r over it.
func over[R hasInput](l *lowerer, r R, lower func(scope, ir.Rel, R) (ir.Rel, error)) (ir.Rel, error) {
	input, err := l.input(r)
	if err != nil {
		return nil, err
	}
	return lower(l.scope(input, l.commonOf(r.GetInput())), input, r)
}

func (l *lowerer) emit(rel ir.Rel, emit *pb.RelCommon_Emit) (ir.Rel, error) {
	if err := l.builder.Count(len(rel.Fields()) + len(emit.GetOutputMapping())); err != nil || emit == nil {
		return rel, err
	}
	columns, err := positions("common.emit.output_mapping", emit.GetOutputMapping(), len(rel.Fields()))
	if err != nil {
		return nil, err
	}
	return ir.Pick(rel, columns), nil
}

func positions[T int32 | uint32](field string, list []T, n int) ([]int, error) {
	return each(field, list, func(p T) (int, error) { return build.Position(p, n) })
}

func (s scope) filter(input ir.Rel, r *pb.FilterRel) (ir.Rel, error) {
	rel, err := s.anchored(withoutEmit(r.GetCommon()), 0, len(s.columns)).keep(input, r.GetCondition())
	return rel, at("condition", err)
}

// where filters the rows of the relation that has common.
func (l *lowerer) where(input ir.Rel, e *pb.Expression, common *pb.RelCommon) (ir.Rel, error) {
	return l.scope(input, common).keep(input, e)
}

func (s scope) keep(input ir.Rel, e *pb.Expression) (ir.Rel, error) {
	condition, err := s.expression(e)
	if err != nil {
		return nil, err
	}
	return s.builder.Where(input, condition)
}

func (s scope) project(input ir.Rel, r *pb.ProjectRel) (ir.Rel, error) {
	s.pending = new([]*ir.Window)
	exprs, err := each("expressions", r.GetExpressions(), s.expression)
	if err != nil {
		return nil, err
	}
	if r.GetCommon().GetEmit() != nil || !s.quirks.has(projectReplaces) {
		exprs = append(ir.Columns(input), exprs...)
	}
	if input, err = s.builder.Windows(input, *s.pending); err != nil {
		return nil, err
	}
	return s.builder.Project(input, exprs)
}
