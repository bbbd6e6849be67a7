package exec_test

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"

	"warpflight/exec"
	"warpflight/gpu/column"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

const (
	nullText = `\N`
	// This plan divides integers, and its recorded answer is from a SQL that divides floats.
	dividesIntegers = "datafusion/function-arithmetic/divide"
)

func corpusFolder(t *testing.T) string {
	t.Helper()
	corpus := os.Getenv("WARPFLIGHT_CORPUS")
	if corpus == "" {
		t.Skip("WARPFLIGHT_CORPUS does not name the folder of producers' plans")
	}
	return corpus
}

// TestCorpus runs the plans of real producers. Each that is known to be right
// gives its recorded answer. The others run or are refused.
func TestCorpus(t *testing.T) {
	corpus := corpusFolder(t)
	w := newWorld(t)
	booleans := gputest.Type("bool")
	w.storeAs([]string{"a", "b", "c", "d"}, 4, ints(1, 2, 3, -4, 5, -6, 7, 8, 9, nil), ints(1, 1, 1, 1, 1, 2, 2, 2, 2, 2),
		gputest.Col(booleans, true, false, true, true, false, true, false, true, false, false),
		gputest.Col(booleans, true, true, true, true, true, true, true, true, true, true))
	require.NoError(t, w.tables.Load(t.Context(), w.s, filepath.Join(corpus, "tpch-sf0.01"), 25_000))

	answered := 0
	for _, entry := range readTable(t, filepath.Join(corpus, "plans", "manifest.tsv"), '\t') {
		name, status, rows := entry[0], entry[1], entry[2]
		t.Run(name, func(t *testing.T) {
			for _, ending := range []string{".json", ".bin"} {
				path := filepath.Join(corpus, "plans", name)
				plan, err := os.ReadFile(filepath.Clean(path + ending))
				if errors.Is(err, os.ErrNotExist) {
					continue
				}
				require.NoError(t, err)
				q, err := w.engine().Prepare(t.Context(), plan, nil)
				if err != nil {
					require.NotEqual(t, "ok", status, "%v", err)
					require.True(t, errors.Is(err, types.ErrUnsupported) || errors.Is(err, types.ErrInvalidArgument), "%v", err)
					t.Log(err)
					continue
				}
				t.Cleanup(q.Release)
				got, err := resultText(t, q)
				if status == "ok" && name != dividesIntegers {
					require.NoError(t, err)
					require.Equal(t, rows, strconv.Itoa(len(got)))
					checkAnswer(t, path+".csv", got, q.Schema())
					answered++
				}
			}
		})
	}
	t.Logf("%d answers", answered)
	require.Positive(t, answered)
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
		_, err = engine.Prepare(t.Context(), text, nil)
		require.ErrorIs(t, err, types.ErrInvalidArgument, path)
		q, err := engine.Prepare(t.Context(), planOfExpression(t, text), nil)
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

// readTable returns the rows after the header.
func readTable(t *testing.T, path string, separator rune) [][]string {
	t.Helper()
	text, err := os.ReadFile(filepath.Clean(path))
	require.NoError(t, err)
	reader := csv.NewReader(strings.NewReader(string(text)))
	reader.Comma, reader.LazyQuotes, reader.FieldsPerRecord = separator, true, -1
	rows, err := reader.ReadAll()
	require.NoError(t, err)
	return rows[1:]
}

func resultText(t *testing.T, q *exec.Query) (rows [][]string, err error) {
	t.Helper()
	err = drain(t.Context(), q, func(result *exec.Result, chunk *column.Table) {
		record, err := chunk.ToRecord(result.Stream(), q.Schema(), memory.DefaultAllocator)
		require.NoError(t, err)
		defer record.Release()
		for i := range chunk.NumRows() {
			row := make([]string, chunk.NumCols())
			for j, c := range record.Columns() {
				if row[j] = nullText; c.IsValid(i) {
					row[j] = c.ValueStr(i)
				}
			}
			rows = append(rows, row)
		}
	})
	return rows, err
}

// checkAnswer compares rows in any order. Long answers are not recorded.
func checkAnswer(t *testing.T, path string, got [][]string, schema types.Schema) {
	t.Helper()
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return
	}
	for _, want := range readTable(t, path, ',') {
		i := slices.IndexFunc(got, func(row []string) bool {
			return len(want) == len(row) && !slices.ContainsFunc(ir.Positions(len(row)), func(c int) bool {
				return !sameValue(want[c], row[c], schema.Fields[c].Type)
			})
		})
		require.NotEqual(t, -1, i, "no row %q among %.20q", want, got[:min(len(got), 10)])
		got = slices.Delete(got, i, i+1)
	}
	require.Empty(t, got)
}

// sameValue compares numbers to nine digits or a decimal's last place, and a date with its midnight.
func sameValue(want, got string, t types.DataType) bool {
	x, errX := strconv.ParseFloat(want, 64)
	y, errY := strconv.ParseFloat(got, 64)
	if errX == nil && errY == nil {
		return x == y || math.Abs(x-y) <= 1e-9*math.Abs(x) || t.IsFixedPoint() && math.Abs(x-y) <= math.Pow10(-int(t.Scale))/2
	}
	plain := func(s string) string { return strings.TrimSuffix(strings.TrimSuffix(s, "Z"), " 00:00:00") }
	return plain(want) == plain(got)
}
