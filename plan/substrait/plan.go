// Package substrait lowers Substrait plans to the IR.
//
// It reads the protobuf messages themselves, as bytes or JSON, in their old and
// new forms. Nothing that could change an answer is passed over: what we cannot
// run is types.ErrUnsupported, what is malformed is types.ErrInvalidArgument or
// a more exact kind, and every error says where in the plan it arose. The
// package knows tables only through the Tables function.
package substrait

import (
	"cmp"
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	pbext "github.com/substrait-io/substrait-protobuf/go/substraitpb/extensions"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/build"
	"warpflight/plan/ir"
)

// Tables finds a stored table by name.
type Tables func(name string) (ir.Table, error)

// lowerer holds what the parts of one plan share.
type lowerer struct {
	plan      *pb.Plan
	tables    Tables
	quirks    quirks
	functions map[uint32]string // names by anchor
	userTypes map[uint32]string
	dynamic   dynamic

	builder       build.Builder
	boundaries    []*boundary    // of the subqueries around what is being lowered, outermost first
	subtrees      map[int]ir.Rel // by ordinal; nil while one is being lowered
	foreignBodies map[*pb.Rel]namedBody

	// reading holds the habits that the plan is read with, and tested those that made a difference.
	reading, tested habits

	depth, foreignBytes int // so far, against the limits
}

// Lower turns a plan, as protobuf bytes or JSON, into a relation and the schema
// of its result. It takes a value for each dynamic parameter that the plan leaves open.
func Lower(data []byte, tables Tables, values ...*expr.Literal) (ir.Rel, types.Schema, error) {
	rel, schema, parameters, err := Bind(data, tables, values)
	if err == nil && len(parameters) != len(values) {
		return nil, types.Schema{}, types.Invalidf("the plan has %d parameters, and %d values were bound", len(parameters), len(values))
	}
	return rel, schema, err
}

// Bind is Lower with a null for each value that is missing. It also returns the parameters.
func Bind(data []byte, tables Tables, values []*expr.Literal) (ir.Rel, types.Schema, []types.Field, error) {
	plan, err := Decode(data)
	if err != nil {
		return nil, types.Schema{}, nil, err
	}
	l := newLowerer(plan, tables, likelyHabits(plan.GetVersion()))
	l.dynamic.values = values
	rel, schema, err := l.lower()
	// The plan's positions and names may fit only another reading.
	for changed := habits(1); err != nil && changed <= allHabits; changed++ {
		if changed&^l.tested != 0 {
			continue
		}
		other := newLowerer(plan, tables, l.reading^changed)
		other.dynamic.values = values
		if rel, schema, err := other.lower(); err == nil {
			return rel, schema, other.dynamic.open, nil
		}
		l.tested |= other.tested
	}
	return rel, schema, l.dynamic.open, err
}

func newLowerer(plan *pb.Plan, tables Tables, reading habits) *lowerer {
	return &lowerer{
		plan: plan, tables: tables, quirks: quirksOf(plan.GetVersion()), reading: reading,
		functions: map[uint32]string{}, userTypes: map[uint32]string{}, subtrees: map[int]ir.Rel{}, foreignBodies: map[*pb.Rel]namedBody{},
	}
}

func (l *lowerer) lower() (ir.Rel, types.Schema, error) {
	for i, declaration := range l.plan.GetExtensions() {
		if err := l.declare(declaration); err != nil {
			return nil, types.Schema{}, atItem("extensions", i, err)
		}
	}
	result, err := l.resultOrdinal()
	if err != nil {
		return nil, types.Schema{}, err
	}
	for i := range l.plan.GetRelations() {
		if i == result {
			continue
		}
		if _, err := l.subtree(int32(i)); err != nil {
			return nil, types.Schema{}, err
		}
	}
	l.subtrees[result] = nil
	rel, fields, err := l.root(l.plan.GetRelations()[result])
	if err == nil && len(fields) == 0 {
		err = types.Invalidf("the result has no columns")
	}
	if err == nil {
		err = ir.CheckLimits(rel)
	}
	return rel, types.Schema{Fields: fields}, atItem("relations", result, err)
}

// resultOrdinal finds the plan's root, or with none its last relation.
func (l *lowerer) resultOrdinal() (int, error) {
	relations := l.plan.GetRelations()
	isRoot := func(r *pb.PlanRel) bool { return r.GetRoot() != nil }
	switch i := slices.IndexFunc(relations, isRoot); {
	case len(relations) == 0:
		return 0, types.Invalidf("the plan has no relation")
	case i < 0:
		return len(relations) - 1, nil
	case slices.ContainsFunc(relations[i+1:], isRoot):
		return 0, types.Unsupportedf("a plan with several roots")
	default:
		return i, nil
	}
}

func relationOf(top *pb.PlanRel) *pb.Rel { return cmp.Or(top.GetRoot().GetInput(), top.GetRel()) }

// subtree lowers one of the plan's relations, once. It can read no outer column.
func (l *lowerer) subtree(ordinal int32) (ir.Rel, error) {
	i := int(ordinal)
	if i < 0 || i >= len(l.plan.GetRelations()) {
		return nil, types.Invalidf("a reference to relation %d of %d", i, len(l.plan.GetRelations()))
	}
	if rel, started := l.subtrees[i]; rel != nil {
		return rel, nil
	} else if started || l.plan.GetRelations()[i].GetRoot() != nil {
		return nil, types.Invalidf("a reference to relation %d, which is the root or holds the reference", i)
	}
	around := l.boundaries
	l.subtrees[i], l.boundaries = nil, nil
	rel, err := l.relation(l.plan.GetRelations()[i].GetRel())
	if l.boundaries = around; err != nil {
		return nil, atItem("relations", i, at("rel", err))
	}
	l.subtrees[i] = rel
	return rel, nil
}

// descend and ascend bound the depth that references and foreign fields add to that of the messages.
func (l *lowerer) descend() error {
	if l.depth++; l.depth > MaxDepth {
		return types.Invalidf("the plan nests deeper than %d messages", MaxDepth)
	}
	return nil
}

func (l *lowerer) ascend() { l.depth-- }

func (l *lowerer) declare(d *pbext.SimpleExtensionDeclaration) error {
	add := func(names map[uint32]string, anchor uint32, name string) error {
		if old, ok := names[anchor]; ok && old != name {
			return types.Invalidf("anchor %d is both %.100q and %.100q", anchor, old, name)
		}
		names[anchor] = name
		return nil
	}
	if f := d.GetExtensionFunction(); f != nil {
		return add(l.functions, f.GetFunctionAnchor(), f.GetName())
	}
	if t := d.GetExtensionType(); t != nil {
		return add(l.userTypes, t.GetTypeAnchor(), t.GetName())
	}
	return nil // A type variation is judged where it is used.
}

func (l *lowerer) root(top *pb.PlanRel) (ir.Rel, []types.Field, error) {
	root := top.GetRoot()
	if r := relationOf(top); r.GetWrite() != nil && len(r.ProtoReflect().GetUnknown()) == 0 {
		rel, err := l.write(r.GetWrite(), root.GetNames())
		if err != nil {
			return nil, nil, at("write", err)
		}
		return rel, rel.Fields(), nil
	}
	if root == nil {
		rel, err := l.relation(top.GetRel())
		if err != nil {
			return nil, nil, at("rel", err)
		}
		return rel, rel.Fields(), nil
	}
	rel, err := l.input(root)
	if err != nil {
		return nil, nil, at("root", err)
	}
	fields, err := named(rel.Fields(), root.GetNames())
	if err != nil {
		return nil, nil, at("root", err)
	}
	if l.reading&wideMarks == 0 {
		return rel, fields, nil
	}
	present := slices.DeleteFunc(ir.Positions(len(fields)), func(i int) bool { return rel.Fields()[i].Name == absentColumn })
	return ir.Pick(rel, present), ir.At(fields, present), nil
}
