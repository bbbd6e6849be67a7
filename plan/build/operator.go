package build

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"warpflight/gpu/types"
	"warpflight/plan/extensions"
	"warpflight/plan/ir"
)

// Operator applies the table operator that a message of plan/extensions describes.
// The keys stand in for those of the message.
func Operator(input ir.Rel, keys []int, detail proto.Message) (ir.Rel, error) {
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
	return nil, fmt.Errorf("%w: extension %s", types.ErrUnsupported, detail.ProtoReflect().Descriptor().FullName())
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
	key, err := Position(column, len(input.Fields()))
	if err != nil {
		return nil, err
	}
	if includeNulls == nil || nanIsNull == nil {
		return nil, types.Invalidf("%s needs both include_nulls and nan_is_null", op)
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

// Position checks a reference to one of n columns.
func Position[T int32 | uint32](p T, n int) (int, error) {
	if p < 0 || int(p) >= n {
		return 0, fmt.Errorf("%w: %w: column %d of %d", types.ErrInvalidArgument, types.ErrOutOfRange, p, n)
	}
	return int(p), nil
}
