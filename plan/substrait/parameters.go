package substrait

import (
	"fmt"
	"maps"
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// dynamic is a plan's dynamic parameters. Those that the plan does not bind
// itself are open, and take the caller's values in the order of their anchors.
type dynamic struct {
	values []*expr.Literal // A null stands in for each that is missing.
	open   []types.Field
	places map[uint32]int // in open; nil until a parameter is met
	bound  map[uint32]*pb.Expression_Literal
}

// findParameters walks the whole plan, so it is left until a plan shows that it has some.
func (l *lowerer) findParameters() error {
	l.dynamic.places, l.dynamic.bound = map[uint32]int{}, map[uint32]*pb.Expression_Literal{}
	for _, binding := range l.plan.GetParameterBindings() {
		anchor := binding.GetParameterAnchor()
		if _, twice := l.dynamic.bound[anchor]; twice || binding.GetValue() == nil {
			return types.Invalidf("the plan does not bind parameter %d to exactly one value", anchor)
		}
		l.dynamic.bound[anchor] = binding.GetValue()
	}
	declared := map[uint32]*pb.Type{}
	err := protorange.Range(l.plan.ProtoReflect(), func(path protopath.Values) error {
		if message, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			if p, ok := message.Interface().(*pb.DynamicParameter); ok && l.dynamic.bound[p.GetParameterReference()] == nil {
				declared[p.GetParameterReference()] = p.GetType()
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, anchor := range slices.Sorted(maps.Keys(declared)) {
		t, err := l.dataType(declared[anchor], 0)
		if err != nil {
			return err
		}
		l.dynamic.places[anchor] = i
		l.dynamic.open = append(l.dynamic.open, types.Field{Name: fmt.Sprint("$", i+1), Type: t, Nullable: true})
	}
	return nil
}

// parameter gives the value the type that the plan declares, which must hold it exactly.
func (l *lowerer) parameter(p *pb.DynamicParameter) (_ expr.Expr, err error) {
	if l.dynamic.places == nil {
		if err := l.findParameters(); err != nil {
			return nil, err
		}
	}
	t, err := l.dataType(p.GetType(), 0)
	if err != nil {
		return nil, err
	}
	var value *expr.Literal
	anchor := p.GetParameterReference()
	switch place, open := l.dynamic.places[anchor]; {
	case !open && l.dynamic.bound[anchor] == nil:
		return nil, types.Unsupportedf("a parameter inside an extension's message")
	case !open:
		if value, err = l.literal(l.dynamic.bound[anchor]); err != nil {
			return nil, err
		}
	case place < len(l.dynamic.values):
		value = l.dynamic.values[place]
	default:
		return expr.Null(t), nil
	}
	switch {
	case value.IsNull() && parametersOf(p.GetType()).GetNullability() == pb.Type_NULLABILITY_REQUIRED:
		return nil, fmt.Errorf("%w: parameter %d is not nullable", types.ErrHasNulls, anchor)
	case t.ID == types.List:
		return convert(value, t)
	}
	return expr.NewCast(value, t, expr.CastExact)
}
