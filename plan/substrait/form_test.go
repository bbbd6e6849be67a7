package substrait

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

func TestAFormCoversNothingThatTheCheckRefuses(t *testing.T) {
	var plan pb.Plan
	require.NoError(t, protojson.Unmarshal([]byte(`{
		"extensions": [{"extensionFunction": {"functionAnchor": 1, "name": "f"}}],
		"relations": [{"root": {"input": {"sort": {
			"common": {"emit": {"outputMapping": [0, 1]}},
			"advancedExtension": {"optimization": [{}]},
			"input": {"read": {"baseSchema": {"struct": {"types": [{"i64": {"nullability": "NULLABILITY_NULLABLE"}}]}}}},
			"sorts": [{"direction": "SORT_DIRECTION_ASC_NULLS_LAST", "expr": {"literal": {"fp32": 1}}}]}}}}]}`), &plan))
	data, err := proto.Marshal(&plan)
	require.NoError(t, err)
	form, refusals := formOf(plan.ProtoReflect().Descriptor()), 0
	require.True(t, form.covers(data))
	for at := range data {
		for value := range 256 {
			changed := slices.Clone(data)
			changed[at] = byte(value)
			if proto.Unmarshal(changed, &plan) == nil && checkMessage(plan.ProtoReflect()) != nil {
				require.False(t, form.covers(changed), "byte %d is %d", at, value)
				refusals++
			}
		}
	}
	require.Greater(t, refusals, len(data))
}
