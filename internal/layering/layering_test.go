// Package layering_test checks that the project's imports run one way.
package layering_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// layers lists what the packages in and below a folder may import. The first match counts.
var layers = []struct {
	folder  string
	imports []string
}{
	{"cuda", []string{"cuda"}},
	{"gpu/types", nil},
	{"gpu/expr", []string{"gpu/expr", "gpu/types"}},
	{"gpu", []string{"gpu", "cuda"}},
	{"plan", []string{"plan", "gpu/types", "gpu/expr"}},
	{"exec", []string{"exec", "plan", "gpu", "cuda"}},
	{"flight", []string{"flight", "exec", "plan", "gpu", "cuda", "internal/version"}},
	{"integration/bench", []string{"gpu", "cuda"}},
	{"examples", []string{"flight", "plan", "gpu", "cuda"}},
	{"cmd", []string{"integration/bench", "flight", "exec", "plan", "gpu", "cuda", "internal/version"}},
}

func within(pkg string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") })
}

// violation says why pkg may not have an import, or returns "".
func violation(pkg, imported string) string {
	if imported == "C" && !within(pkg, "cuda") {
		return "only cuda calls C"
	}
	imported, ours := strings.CutPrefix(imported, "warpflight/")
	switch {
	case !ours:
		return ""
	case strings.HasSuffix(imported, "test") && !strings.HasSuffix(pkg, "test"):
		return "it is for tests"
	case path.Dir(imported) == "cuda" && imported != "cuda/cudatest" && !within(pkg, "cuda"):
		return "the back ends are cuda's own"
	}
	for _, layer := range layers {
		if within(pkg, layer.folder) {
			if within(imported, layer.imports...) {
				return ""
			}
			return "it is not below " + layer.folder
		}
	}
	return "the importer is in no layer"
}

func TestRules(t *testing.T) {
	require.Empty(t, violation("exec/catalog", "warpflight/gpu/column"))
	for _, bad := range [][2]string{
		{"gpu", "warpflight/exec"}, {"plan/ir", "warpflight/gpu"}, {"gpu/types", "warpflight/cuda"}, {"exec", "C"},
		{"gpu", "warpflight/cuda/driver"}, {"exec", "warpflight/gpu/gputest"}, {"other", "warpflight/gpu"},
	} {
		require.NotEmpty(t, violation(bad[0], bad[1]), bad)
	}
}

func TestImportsRunOneWay(t *testing.T) {
	root := os.DirFS("../..")
	files := 0
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		files++
		source, err := fs.ReadFile(root, name)
		require.NoError(t, err)
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		require.NoError(t, err)
		for _, spec := range file.Imports {
			if why := violation(path.Dir(name), strings.Trim(spec.Path.Value, `"`)); why != "" {
				t.Errorf("%s may not import %s: %s", name, spec.Path.Value, why)
			}
		}
		if within(name, "plan", "exec", "flight", "cmd") && strings.Contains(string(source), "cuda.Source") {
			t.Errorf("%s builds a kernel, which is the job of gpu", name)
		}
		return nil
	})
	require.NoError(t, err)
	require.NotZero(t, files)
}
