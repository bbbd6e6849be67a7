package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda/cudatest"
)

func TestRun(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), cudatest.Stream(t), &out))
	require.Equal(t, `string: ["cellar" "roof" "attic"]
float64: [9 12.25 19]
dictionary<string>: { dictionary: ["attic" "cellar" "roof"]
  indices: [1 2 0] }
`, out.String())
}
