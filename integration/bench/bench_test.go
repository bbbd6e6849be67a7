package bench

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda/cudatest"
)

func run(t *testing.T, o Options) (records [][]string, log string) {
	t.Helper()
	var out, remarks bytes.Buffer
	require.NoError(t, Operators(t.Context(), cudatest.Device(t), o, &out, &remarks))
	records, err := csv.NewReader(&out).ReadAll()
	require.NoError(t, err)
	return records, remarks.String()
}

func TestCasesAreThoseOfTheBaseline(t *testing.T) {
	var want, got []string
	for line := range strings.Lines(baselineCSV) {
		if f := strings.Split(line, ","); f[0] != "op" {
			want = append(want, strings.Join(f[:3], ","))
		}
	}
	cases, err := Options{Suite: Libcudf}.cases()
	require.NoError(t, err)
	for _, c := range cases {
		got = append(got, fmt.Sprintf("%s,%s,%d", c.op, c.name, c.rows))
	}
	require.NotEmpty(t, got)
	require.Equal(t, want, got)
}

func TestModelAgreesWithLibcudf(t *testing.T) {
	baselines, err := readBaselines()
	require.NoError(t, err)
	for _, c := range libcudfCases(smallRows) {
		if !strings.Contains(c.name, "keep=first") || c.op == "unique" { // The rest count the same rows again.
			require.Equal(t, baselines[c.id()].outRows, c.expect(), c.id())
		}
	}
}

func TestSuitesAgreeWithTheModel(t *testing.T) {
	const rows = 3000
	for suite, cases := range map[Suite][]benchCase{Libcudf: libcudfCases(rows), Shapes: shapeCases(rows)} {
		t.Run(string(suite), func(t *testing.T) {
			records, log := run(t, Options{Suite: suite, Rows: []int{rows}, Runs: 1, CheckRows: 10 * rows})
			require.Len(t, records, 1+len(cases))
			require.NotContains(t, log, "unchecked")
		})
	}
}

func TestReport(t *testing.T) {
	o := Options{
		Suite: Libcudf, Rows: []int{smallRows, 100}, Cases: regexp.MustCompile(`^apply_boolean_mask,int64 p=1$`), Runs: 1,
	}
	records, log := run(t, o)
	require.Equal(t, []string{"op", "case", "rows", "out_rows", "ms"}, records[0])
	require.Equal(t, []string{"apply_boolean_mask", "int64 p=1", "1000000", "10168"}, records[1][:4])
	require.Contains(t, log, "unchecked in 1 cases")

	o.Compare, o.Profile = true, true
	records, log = run(t, o)
	require.Equal(t, []string{"libcudf_ms", "0.048", ""}, []string{records[0][5], records[1][5], records[2][5]})
	require.Contains(t, log, "1000000 rows, 1 cases: geometric mean")
	require.Contains(t, log, "blocks")
}

func TestWrongRowsFail(t *testing.T) {
	c := applyMask("int64", 100, mask(100, 1), payload(0))
	err := Options{Runs: 1}.runCase(t.Context(), cudatest.Stream(t), c, baseline{outRows: 99, ms: 1}, nil)
	require.ErrorIs(t, err, ErrWrongRows)
}

func TestBadOptions(t *testing.T) {
	for want, o := range map[string]Options{
		"no suite":        {Suite: "tpch"},
		"no case matches": {Suite: Shapes, Cases: regexp.MustCompile("absent")},
		"not between":     {Suite: Libcudf, Rows: []int{0}},
		"-1 runs":         {Suite: Libcudf, Runs: -1},
	} {
		require.ErrorContains(t, Operators(t.Context(), cudatest.Device(t), o, io.Discard, io.Discard), want)
	}
}
