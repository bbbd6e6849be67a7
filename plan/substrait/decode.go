package substrait

import (
	"bytes"
	"encoding/json"
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/anypb"

	"warpflight/gpu/types"
)

// The limits of a plan. One function call nests three messages.
const (
	MaxPlanBytes = 64 << 20
	MaxDepth     = 4000 // nested messages
)

const enhancement = "substrait.extensions.AdvancedExtension.enhancement"

// Decode reads a plan from protobuf bytes or protobuf JSON. Whatever it does
// not know (a field, an enum value, an enhancement) is an error.
func Decode(data []byte) (*pb.Plan, error) {
	if len(data) > MaxPlanBytes {
		return nil, types.Invalidf("the plan has %d bytes, and the limit is %d", len(data), MaxPlanBytes)
	}
	plan := new(pb.Plan)
	return plan, unmarshal(data, plan)
}

func unmarshal(data []byte, m proto.Message) error {
	// A binary plan may well start with a newline and a brace, but never with a brace.
	if !bytes.HasPrefix(data, []byte("{")) && !json.Valid(data) {
		return unmarshalBinary(data, m)
	}
	data, wide, err := adaptJSON(data, m.ProtoReflect().Descriptor())
	if err != nil {
		return err
	}
	decoder := protojson.UnmarshalOptions{RecursionLimit: MaxDepth}
	if !wide {
		return checkDecoded(m, decoder.Unmarshal(data, m))
	}
	plan := dynamicpb.NewMessage(widened(m.ProtoReflect().Descriptor()))
	if err = decoder.Unmarshal(data, plan); err == nil {
		data, err = proto.Marshal(plan)
	}
	if err != nil {
		return checkDecoded(m, err)
	}
	return unmarshalBinary(data, m)
}

func unmarshalBinary(data []byte, m proto.Message) error {
	err := proto.UnmarshalOptions{RecursionLimit: MaxDepth}.Unmarshal(data, m)
	if err == nil && formOf(m.ProtoReflect().Descriptor()).covers(data) {
		return nil
	}
	return checkDecoded(m, err)
}

func checkDecoded(m proto.Message, err error) error {
	if err != nil {
		return types.Invalidf("not a %s: %.300v", m.ProtoReflect().Descriptor().FullName(), err)
	}
	return checkMessage(m.ProtoReflect())
}

// checkMessage refuses whatever m holds that decoding would pass over.
func checkMessage(m protoreflect.Message) error {
	var seen []protowire.Number
	for raw := m.GetUnknown(); len(raw) > 0; {
		number, wireType, size := protowire.ConsumeField(raw)
		field, err := findForeign(m.Descriptor(), number, func(f foreignField) bool { return f.number == number })
		if err != nil {
			return err
		}
		if !field.encodedAs(wireType) || slices.Contains(seen, number) {
			return types.Invalidf("%s is malformed or repeated in a %s", field.name, m.Descriptor().Name())
		}
		if raw = raw[size:]; field.kind != harmless {
			seen = append(seen, number)
		}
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
	case field.FullName() == enhancement:
		content, _ := value.Message().Interface().(*anypb.Any)
		return types.Unsupportedf("enhancement %.200q", content.GetTypeUrl())
	case field.Message() != nil:
		return checkMessage(value.Message())
	case field.Enum() != nil && field.Enum().Values().ByNumber(value.Enum()) == nil:
		return types.Invalidf("unknown value %d of %s", value.Enum(), field.Enum().Name())
	}
	return nil
}
