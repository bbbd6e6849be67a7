package substrait

import (
	"errors"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/anypb"

	"warpflight/gpu/types"
	"warpflight/plan/build"
	"warpflight/plan/extensions"
	"warpflight/plan/ir"
)

// unpack reads the message in an Any, as bytes or as JSON text.
func unpack(packed *anypb.Any) (proto.Message, error) {
	if packed == nil {
		return nil, types.Invalidf("missing message")
	}
	kind, err := protoregistry.GlobalTypes.FindMessageByURL(packed.GetTypeUrl())
	if errors.Is(err, protoregistry.NotFound) {
		return nil, types.Unsupportedf("extension %.200q", packed.GetTypeUrl())
	} else if err != nil {
		return nil, types.Invalidf("%v", err)
	}
	m := kind.New().Interface()
	return m, unmarshal(packed.GetValue(), m)
}

// tableOperator lowers one of the messages of plan/extensions.
func tableOperator(input ir.Rel, r *pb.ExtensionSingleRel) (ir.Rel, error) {
	detail, err := unpack(r.GetDetail())
	if err != nil {
		return nil, at("detail", err)
	}
	keys := ir.Positions(len(input.Fields()))
	if keyed, ok := detail.(interface{ GetKeys() *extensions.Columns }); ok && keyed.GetKeys() != nil {
		if keys, err = positions("keys.columns", keyed.GetKeys().GetColumns(), len(keys)); err != nil {
			return nil, at("detail", err)
		}
	}
	rel, err := build.Operator(input, keys, detail)
	return rel, at("detail", err)
}
