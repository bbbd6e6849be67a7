package exec_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/exec"
	"warpflight/gpu/types"
)

func corpusFolder(t *testing.T) string {
	t.Helper()
	corpus := os.Getenv("WARPFLIGHT_CORPUS")
	if corpus == "" {
		t.Skip("WARPFLIGHT_CORPUS does not name the folder of producers' plans")
	}
	return corpus
}

// An expression of pyarrow's is no plan, but it may stand in one.
func TestCorpusExpressions(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(corpusFolder(t), "plans", "pyarrow", "expressions", "*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	engine := newWorld(t).engine()
	for _, path := range paths {
		text, err := os.ReadFile(filepath.Clean(path))
		require.NoError(t, err)
		_, err = engine.Prepare(t.Context(), exec.Request{Plan: text})
		require.ErrorIs(t, err, types.ErrInvalidArgument, path)
		q, err := engine.Prepare(t.Context(), exec.Request{Plan: planOfExpression(t, text)})
		if q.Release(); err != nil {
			require.ErrorIs(t, err, types.ErrUnsupported, path)
			require.ErrorContains(t, err, "function", path)
			t.Log(err)
		}
	}
}

// planOfExpression puts an ExtendedExpression over a table with no rows.
func planOfExpression(t *testing.T, text []byte) []byte {
	t.Helper()
	var e struct {
		Extensions, BaseSchema json.RawMessage
		ReferredExpr           []struct{ Expression json.RawMessage }
	}
	require.NoError(t, json.Unmarshal(text, &e))
	return fmt.Appendf(nil, `{"extensions":%s,"relations":[{"rel":{"project":{
		"input":{"read":{"baseSchema":%s,"virtualTable":{}}},"expressions":[%s]}}}]}`,
		e.Extensions, e.BaseSchema, e.ReferredExpr[0].Expression)
}
