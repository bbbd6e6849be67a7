package extensions_test

import (
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/stretchr/testify/require"
	substraitext "github.com/substrait-io/substrait-go/v8/extensions"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"

	"warpflight/gpu/expr"
	"warpflight/plan/extensions"
)

func TestGeneratedCodeIsCurrent(t *testing.T) {
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{}}
	files, err := compiler.Compile(t.Context(), "warpflight.proto")
	require.NoError(t, err)
	source, generated := protodesc.ToFileDescriptorProto(files[0]), protodesc.ToFileDescriptorProto(extensions.File_warpflight_proto)
	require.True(t, proto.Equal(source, generated), "run go generate")
}

func TestYAMLDeclaresTheWholeColumnFunctions(t *testing.T) {
	var collection substraitext.Collection
	require.NoError(t, collection.Load("functions.yaml", strings.NewReader(extensions.FunctionsYAML)))
	require.True(t, collection.URNLoaded(extensions.URN))
	for _, family := range expr.Families() {
		for _, f := range family.Functions {
			// A plan writes a struct's field as a reference.
			declared := strings.Contains(extensions.FunctionsYAML, "\n  - name: "+f.Name+"\n")
			require.Equal(t, f.WholeColumn && f.Name != expr.StructField, declared, f.Name)
		}
	}
}
