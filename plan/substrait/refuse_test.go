package substrait_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"

	"warpflight/gpu/types"
	"warpflight/plan/ir"
	. "warpflight/plan/plantest" //nolint:revive // Plans read better unqualified.
	"warpflight/plan/substrait"
)

func TestRefusals(t *testing.T) {
	three := Names(3)
	computing := func(e Expr) []byte { return only("", table, 3, e) }
	many := slices.Repeat([]Expr{Call("dictionary_encode", Col(0))}, ir.MaxCalls/2+1)
	for _, c := range []struct {
		plan []byte
		kind error
		text string
	}{
		{Plan(table.Over("expand", `"fields":[]`).Fetch(0, 1), three...), types.ErrUnsupported, "expand relation, at relations[0].root.input.fetch.input"},
		{Plan(`{"read":{"localFiles":{}}}`), types.ErrUnsupported, "local_files"},
		{Plan(table.Extension("Shuffle"), three...), types.ErrUnsupported, "warpflight.Shuffle"},
		{Plan(table.With(`"advancedExtension":{"enhancement":{"@type":"x/warpflight.DropNans"}}`), three...), types.ErrUnsupported, "enhancement"},
		{computing(`{"lambda":{}}`), types.ErrUnsupported, "lambda expression, at relations[0].root.input.project.expressions[0]"},
		{computing(Call("frobnicate", Col(0))), types.ErrUnsupported, "frobnicate"},
		{computing(`{"literal":{"i32":1,"typeVariationReference":1}}`), types.ErrUnsupported, "variation 1"},
		{computing(Call("add", Col(0), Col(0)).Enum("A").Enum("B").Enum("C").Enum("D")), types.ErrUnsupported, "add"},
		{Plan(rich.Declare("l y x", listOfPairs), three...), types.ErrUnsupported, `column "l"`},

		{nil, types.ErrInvalidArgument, "no relation"},
		{[]byte("SELECT 1"), types.ErrInvalidArgument, "not a substrait.Plan"},
		{[]byte(`{"relations":[`), types.ErrInvalidArgument, "bad JSON"},
		{[]byte(`{"relations":[{}],"relations":[{}]}`), types.ErrInvalidArgument, "duplicate"},
		{Plan(table.With(`"colour":1`), three...), types.ErrInvalidArgument, `"colour" in a ReadRel, at relations[0].root.input.read`},
		{Plan(table.Extension("UniqueRows", `"stable":true`), three...), types.ErrInvalidArgument, "stable"},
		{Plan(table.Extension("UniqueRows", `"keep":9`), three...), types.ErrInvalidArgument, "unknown value 9"},
		{Plan(table.Extension("UniqueRows", Keys(3)), three...), types.ErrOutOfRange, "keys.columns[0]"},
		{Plan(table.Extension("DistinctCountColumn"), "n"), types.ErrInvalidArgument, "include_nulls"},
		{Plan(rich.Extension("MatchDictionaries", Keys()), "n"), types.ErrInvalidArgument, "no columns"},
		{Plan(rich.Extension("MatchDictionaries"), "n"), types.ErrInvalidType, "not a dictionary"},
		{Plan(`{"filter":{}}`), types.ErrInvalidArgument, "missing relation"},
		{Plan(table.Filter(Col(0)), three...), types.ErrInvalidType, "not boolean"},
		{Plan(table, "a"), types.ErrInvalidArgument, "1 names for 3 columns"},
		{Plan(rich, Names(6)...), types.ErrInvalidArgument, "need 8"},
		{Plan(table.Emit()), types.ErrInvalidArgument, "no columns"},
		{Plan(table.Emit(-1), "a"), types.ErrInvalidArgument, "output_mapping[0]"},
		{Plan(table.Declare("nope"), "a"), types.ErrInvalidArgument, `"nope"`},
		{Plan(table.Fetch(-1, 1), three...), types.ErrInvalidArgument, "offset -1"},
		{computing(Col(3)), types.ErrInvalidArgument, "column 3 of 3"},
		{computing(`{"scalarFunction":{"functionReference":7}}`), types.ErrInvalidArgument, "anchor 7"},
		{computing(Literal("decimal", `{"value":"AA==","precision":3}`)), types.ErrInvalidArgument, "16 bytes"},
		{only("", rich, 6, Call("set_keys", Col(1), List("i64", 1))), types.ErrTypeMismatch, "set_keys"},
		{Plan(table.Project(many...).Project(many...).Emit(0), "a"), types.ErrInvalidArgument, "calls of whole-column"},
		{Plan(Rel(strings.Repeat(`{"fetch":{"input":`, 1e5) + string(table) + strings.Repeat("}}", 1e5))), types.ErrInvalidArgument, "deeper"},
	} {
		t.Run(c.text, func(t *testing.T) {
			_, _, err := substrait.Lower(c.plan, Tables)
			require.ErrorIs(t, err, c.kind)
			require.ErrorContains(t, err, c.text)
			require.Less(t, len(err.Error()), 500)
		})
	}
}

func TestBinaryRefusals(t *testing.T) {
	lower := func(change func(*pb.Rel)) error {
		plan, err := substrait.Decode(Plan(table, Names(3)...))
		require.NoError(t, err)
		change(plan.GetRelations()[0].GetRoot().GetInput())
		data, err := proto.Marshal(plan)
		require.NoError(t, err)
		_, _, err = substrait.Lower(data, Tables)
		return err
	}
	field := func(number protowire.Number) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), nil)
	}
	require.ErrorContains(t, lower(func(r *pb.Rel) { r.GetRead().ProtoReflect().SetUnknown(field(99)) }), "unknown field 99 in a ReadRel")
	require.ErrorContains(t, lower(func(r *pb.Rel) { r.ProtoReflect().SetUnknown(field(23)) }), "a relation of 2 kinds")
	require.ErrorContains(t, lower(func(r *pb.Rel) { r.ProtoReflect().SetUnknown(append(field(23), field(23)...)) }), "top_n is malformed or repeated")
	require.ErrorIs(t, lower(func(r *pb.Rel) {
		for range substrait.MaxDepth {
			r.RelType = &pb.Rel_Fetch{Fetch: &pb.FetchRel{Input: &pb.Rel{RelType: r.GetRelType()}}}
		}
	}), types.ErrInvalidArgument)
}

// A damaged plan either lowers to one that prints, or gives an error of a known kind.
func TestDamagedPlans(t *testing.T) {
	kinds := []error{
		types.ErrInvalidArgument, types.ErrUnsupported, types.ErrInvalidType, types.ErrTypeMismatch,
		types.ErrOutOfRange, types.ErrOverflow, types.ErrHasNulls, types.ErrSizeMismatch,
	}
	check := func(data []byte) {
		rel, _, err := substrait.Lower(data, Tables)
		if err == nil {
			require.NotEmpty(t, ir.Format(rel))
			return
		}
		require.True(t, slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }), "%v", err)
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for _, c := range slices.Concat(goldenPlans, relationPlans) {
		whole := binary(t, c.plan)
		for range 200 {
			for _, form := range [][]byte{whole, c.plan} {
				data := slices.Clone(form)
				data[rng.IntN(len(data))] = byte(rng.Uint32())
				check(data)
			}
			check(withoutSomeFields(t, whole, rng))
		}
	}
}

func withoutSomeFields(t *testing.T, data []byte, rng *rand.Rand) []byte {
	t.Helper()
	plan := new(pb.Plan)
	require.NoError(t, proto.Unmarshal(data, plan))
	require.NoError(t, protorange.Options{Stable: true}.Range(plan.ProtoReflect(), func(v protopath.Values) error {
		if field := v.Index(-1).Step.FieldDescriptor(); field != nil && rng.IntN(25) == 0 {
			v.Index(-2).Value.Message().Clear(field)
		}
		return nil
	}, nil))
	data, err := proto.Marshal(plan)
	require.NoError(t, err)
	return data
}
