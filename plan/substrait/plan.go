// Package substrait lowers Substrait plans to the IR.
//
// It reads the protobuf messages themselves, as bytes or JSON, in their old and
// new forms. Nothing that could change an answer is passed over: what we cannot
// run is types.ErrUnsupported, what is malformed is types.ErrInvalidArgument or
// a more exact kind, and every error says where in the plan it arose. The
// package knows tables only through the Tables function.
package substrait

import (
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	pbext "github.com/substrait-io/substrait-protobuf/go/substraitpb/extensions"

	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// MaxColumns bounds the sum of the widths of a plan's relations.
const MaxColumns = 1 << 20

// Tables finds a stored table by name.
type Tables func(name string) (ir.Table, error)

// lowerer holds what the parts of one plan share.
type lowerer struct {
	tables    Tables
	quirks    quirks
	functions map[uint32]string // names by anchor
	userTypes map[uint32]string
	columns   int // so far, against MaxColumns
}

// Lower turns a plan, as protobuf bytes or JSON, into a relation and the schema
// of its result.
func Lower(data []byte, tables Tables) (ir.Rel, types.Schema, error) {
	plan, err := Decode(data)
	if err != nil {
		return nil, types.Schema{}, err
	}
	l := &lowerer{
		tables: tables, quirks: quirksOf(plan.GetVersion()),
		functions: map[uint32]string{}, userTypes: map[uint32]string{},
	}
	for i, declaration := range plan.GetExtensions() {
		if err := l.declare(declaration); err != nil {
			return nil, types.Schema{}, atItem("extensions", i, err)
		}
	}
	switch n := len(plan.GetRelations()); {
	case n == 0:
		return nil, types.Schema{}, invalid("the plan has no relation")
	case n > 1:
		return nil, types.Schema{}, unsupported("a plan of %d relations, as for a reference relation", n)
	}
	rel, fields, err := l.root(plan.GetRelations()[0])
	if err == nil && len(fields) == 0 {
		err = invalid("the result has no columns")
	}
	if err == nil {
		err = ir.CheckLimits(rel)
	}
	return rel, types.Schema{Fields: fields}, atItem("relations", 0, err)
}

func (l *lowerer) declare(d *pbext.SimpleExtensionDeclaration) error {
	add := func(names map[uint32]string, anchor uint32, name string) error {
		if old, ok := names[anchor]; ok && old != name {
			return invalid("anchor %d is both %.100q and %.100q", anchor, old, name)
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
	return rel, fields, at("root", err)
}
