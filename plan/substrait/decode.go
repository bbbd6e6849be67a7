package substrait

import (
	"bytes"
	"encoding/json"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/anypb"
)

// The limits of a plan. One function call nests three messages.
const (
	MaxPlanBytes = 64 << 20
	MaxDepth     = 4000 // nested messages
)

// foreignField is a field of an older or newer Substrait that our generated
// messages lack.
type foreignField struct {
	number         protowire.Number
	name, jsonName string
	harmless       bool // it cannot change the answer of a plan that we run
}

// foreignFields lists them by message. The URI fields are harmless because
// functions resolve by name; the others only serve features that we refuse.
var foreignFields = map[protoreflect.FullName][]foreignField{
	"substrait.Plan": {
		{1, "extension_uris", "extensionUris", true},
		{10, "execution_behavior", "executionBehavior", true},
	},
	"substrait.extensions.SimpleExtensionDeclaration.ExtensionFunction":      uriReference,
	"substrait.extensions.SimpleExtensionDeclaration.ExtensionType":          uriReference,
	"substrait.extensions.SimpleExtensionDeclaration.ExtensionTypeVariation": uriReference,

	"substrait.RelCommon":    {{5, "rel_anchor", "relAnchor", true}},
	"substrait.Rel":          {{23, "top_n", "topN", false}, {24, "lateral_join", "lateralJoin", false}},
	"substrait.HashJoinRel":  {{11, "residual_expression", "residualExpression", false}},
	"substrait.MergeJoinRel": {{9, "residual_expression", "residualExpression", false}},

	"substrait.Expression.FieldReference.OuterReference": {{2, "rel_reference", "relReference", false}},
}

var uriReference = []foreignField{{1, "extension_uri_reference", "extensionUriReference", true}}

// checkForeign returns nil if the field that m lacks may be passed over.
func checkForeign(m protoreflect.MessageDescriptor, label any, matches func(foreignField) bool) error {
	for _, field := range foreignFields[m.FullName()] {
		if !matches(field) {
			continue
		}
		if field.harmless {
			return nil
		}
		return unsupported("%s in a %s", field.name, m.Name())
	}
	return invalid("unknown field %v in a %s", label, m.Name())
}

// Decode reads a plan from protobuf bytes or protobuf JSON. Whatever it does
// not know (a field, an enum value, an enhancement) is an error.
func Decode(data []byte) (*pb.Plan, error) {
	if len(data) > MaxPlanBytes {
		return nil, invalid("the plan has %d bytes, and the limit is %d", len(data), MaxPlanBytes)
	}
	plan := new(pb.Plan)
	return plan, unmarshal(data, plan)
}

func unmarshal(data []byte, m proto.Message) error {
	var err error
	// A binary plan may well start with a newline and a brace, but never with a brace.
	if bytes.HasPrefix(data, []byte("{")) || json.Valid(data) {
		if data, err = adaptJSON(data, m.ProtoReflect().Descriptor()); err != nil {
			return err
		}
		err = protojson.UnmarshalOptions{RecursionLimit: MaxDepth}.Unmarshal(data, m)
	} else {
		err = proto.UnmarshalOptions{RecursionLimit: MaxDepth}.Unmarshal(data, m)
	}
	if err != nil {
		return invalid("not a %s: %.300v", m.ProtoReflect().Descriptor().FullName(), err)
	}
	return checkMessage(m.ProtoReflect())
}

// checkMessage refuses whatever m holds that decoding would pass over.
func checkMessage(m protoreflect.Message) error {
	for raw := m.GetUnknown(); len(raw) > 0; {
		number, _, size := protowire.ConsumeField(raw)
		if err := checkForeign(m.Descriptor(), number, func(f foreignField) bool { return f.number == number }); err != nil {
			return err
		}
		raw = raw[size:]
	}
	var err error
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if !field.IsList() {
			err = at(string(field.Name()), checkValue(field, value))
			return err == nil
		}
		for i := 0; i < value.List().Len() && err == nil; i++ {
			err = atItem(string(field.Name()), i, checkValue(field, value.List().Get(i)))
		}
		return err == nil
	})
	return err
}

func checkValue(field protoreflect.FieldDescriptor, value protoreflect.Value) error {
	switch {
	case field.FullName() == "substrait.extensions.AdvancedExtension.enhancement":
		enhancement, _ := value.Message().Interface().(*anypb.Any)
		return unsupported("enhancement %.200q", enhancement.GetTypeUrl())
	case field.Message() != nil:
		return checkMessage(value.Message())
	case field.Enum() != nil && field.Enum().Values().ByNumber(value.Enum()) == nil:
		return invalid("unknown value %d of %s", value.Enum(), field.Enum().Name())
	}
	return nil
}
