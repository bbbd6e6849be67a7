package substrait

import (
	"errors"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/anypb"

	"warpflight/gpu/types"
	"warpflight/plan/extensions"
	"warpflight/plan/ir"
)

// unpack reads the message in an Any, as bytes or as JSON text.
func unpack(packed *anypb.Any) (proto.Message, error) {
	if packed == nil {
		return nil, invalid("missing message")
	}
	kind, err := protoregistry.GlobalTypes.FindMessageByURL(packed.GetTypeUrl())
	if errors.Is(err, protoregistry.NotFound) {
		return nil, unsupported("extension %.200q", packed.GetTypeUrl())
	} else if err != nil {
		return nil, invalid("%v", err)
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
	rel, err := applyDetail(input, detail)
	return rel, at("detail", err)
}

func applyDetail(input ir.Rel, detail proto.Message) (ir.Rel, error) {
	keys := ir.Positions(len(input.Fields()))
	if keyed, ok := detail.(interface{ GetKeys() *extensions.Columns }); ok && keyed.GetKeys() != nil {
		var err error
		if keys, err = positions("keys.columns", keyed.GetKeys().GetColumns(), len(keys)); err != nil {
			return nil, err
		}
	}
	switch d := detail.(type) {
	case *extensions.DistinctRows:
		op := ir.Distinct
		if d.GetStable() {
			op = ir.StableDistinct
		}
		return deduplicate(input, op, keys, d.GetKeep(), equality(d.NullsEqual, d.NansEqual)), nil
	case *extensions.UniqueRows:
		return deduplicate(input, ir.Unique, keys, d.GetKeep(), equality(d.NullsEqual, nil)), nil
	case *extensions.DropNulls:
		return drop(input, ir.DropNulls, keys, d.Threshold), nil
	case *extensions.DropNans:
		return drop(input, ir.DropNaNs, keys, d.Threshold), nil
	case *extensions.DistinctIndices:
		summary := summarize(input, ir.DistinctIndices, keys, equality(d.NullsEqual, d.NansEqual))
		summary.Keep = keeps[d.GetKeep()]
		return summary, nil
	case *extensions.UniqueCount:
		return summarize(input, ir.UniqueCount, keys, equality(d.NullsEqual, nil)), nil
	case *extensions.DistinctCount:
		return summarize(input, ir.DistinctCount, keys, equality(d.NullsEqual, nil)), nil
	case *extensions.UniqueCountColumn:
		return countColumn(input, ir.UniqueCountColumn, d.GetColumn(), d.IncludeNulls, d.NanIsNull)
	case *extensions.DistinctCountColumn:
		return countColumn(input, ir.DistinctCountColumn, d.GetColumn(), d.IncludeNulls, d.NanIsNull)
	case *extensions.MatchDictionaries:
		return ir.NewMatch(input, keys)
	}
	return nil, unsupported("extension %s", detail.ProtoReflect().Descriptor().FullName())
}

var keeps = map[extensions.Keep]types.Keep{
	extensions.Keep_KEEP_ANY: types.KeepAny, extensions.Keep_KEEP_FIRST: types.KeepFirst,
	extensions.Keep_KEEP_LAST: types.KeepLast, extensions.Keep_KEEP_NONE: types.KeepNone,
}

func equality(nullsEqual, nansEqual *bool) (e ir.Equality) {
	if nullsEqual != nil && !*nullsEqual {
		e.Nulls = types.NullsUnequal
	}
	if nansEqual != nil && !*nansEqual {
		e.NaNs = types.NaNsUnequal
	}
	return e
}

func deduplicate(input ir.Rel, op ir.CompactOp, keys []int, keep extensions.Keep, e ir.Equality) ir.Rel {
	if len(keys) == 0 {
		return &ir.Fetch{Input: input, Count: 0}
	}
	return &ir.Compact{Input: input, Op: op, Keys: keys, Keep: keeps[keep], Equality: e}
}

func drop(input ir.Rel, op ir.CompactOp, keys []int, threshold *int32) ir.Rel {
	if len(keys) == 0 {
		return input
	}
	compact := &ir.Compact{Input: input, Op: op, Keys: keys, Threshold: len(keys)}
	if threshold != nil {
		compact.Threshold = int(*threshold)
	}
	return compact
}

func summarize(input ir.Rel, op ir.SummaryOp, keys []int, e ir.Equality) *ir.Summary {
	input = ir.Pick(input, keys)
	if len(keys) == 0 { // A table with no columns has no rows.
		input = &ir.Values{}
	}
	return &ir.Summary{Input: input, Op: op, Equality: e}
}

func countColumn(input ir.Rel, op ir.SummaryOp, column int32, includeNulls, nanIsNull *bool) (ir.Rel, error) {
	key, err := position(column, len(input.Fields()))
	if err != nil {
		return nil, at("column", err)
	}
	if includeNulls == nil || nanIsNull == nil {
		return nil, invalid("%s needs both include_nulls and nan_is_null", op)
	}
	summary := summarize(input, op, []int{key}, ir.Equality{})
	if *includeNulls {
		summary.NullPolicy = types.IncludeNulls
	}
	if !*nanIsNull {
		summary.NaNPolicy = types.NaNIsValid
	}
	return summary, nil
}
