package sql_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
	"warpflight/plan/opt"
	"warpflight/plan/plantest"
	"warpflight/plan/sql"
)

// tables has plantest's "t" and "rich", and one whose names are awkward.
type tables struct{}

var longName = strings.Repeat("long", 20)

func (tables) Table(name sql.Name) (ir.Table, string, error) {
	if name.Table == "names" {
		var table plantest.Table
		for _, column := range []string{"Case", "case", "Mixed", "TWICE", "Twice", longName + "1", longName + "2"} {
			table = append(table, types.Field{Name: column, Type: types.Of(types.Int8)})
		}
		return table, sql.PublicSchema, nil
	}
	table, err := plantest.Tables(name.Table)
	return table, sql.PublicSchema, err
}

func (tables) List() []sql.Listing {
	return []sql.Listing{{Name: sql.Name{Schema: sql.PublicSchema, Table: "rich"}}}
}

func describe(text string) (*sql.Statement, error) {
	return sql.Bind(text, tables{}, sql.Options{Describe: true})
}

// statements returns the lines of testdata/NAME.sql.
func statements(tb testing.TB, name string) []string {
	tb.Helper()
	text, err := os.ReadFile("testdata/" + name + ".sql") //nolint:gosec // The test's own name.
	require.NoError(tb, err)
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

func TestPlans(t *testing.T) {
	var out strings.Builder
	for _, text := range statements(t, "plans") {
		s, err := describe(text)
		require.NoError(t, err, text)
		fmt.Fprintf(&out, "# %s\n", text)
		if len(s.Parameters) > 0 {
			fmt.Fprintf(&out, "parameters: %s\n", ir.FormatFields(s.Parameters))
		}
		if s.Action == sql.Query {
			fmt.Fprintf(&out, "result: %s\n", ir.FormatFields(s.Schema.Fields))
		}
		fmt.Fprintf(&out, "%s\n", ir.Format(s.Rel))
	}
	plantest.Golden(t, "plans", out.String())
}

func hasKind(err error) bool {
	for _, kind := range []error{
		types.ErrInvalidArgument, types.ErrUnsupported, types.ErrInvalidType, types.ErrTypeMismatch,
		types.ErrSizeMismatch, types.ErrOverflow, types.ErrOutOfRange, types.ErrHasNulls,
	} {
		if errors.Is(err, kind) {
			return true
		}
	}
	return false
}

func TestErrors(t *testing.T) {
	var out strings.Builder
	for _, text := range statements(t, "errors") {
		_, err := describe(strings.ReplaceAll(text, `\n`, "\n"))
		require.True(t, hasKind(err), "%s: %v", text, err)
		fmt.Fprintf(&out, "# %s\n%v\n\n", text, err)
	}
	plantest.Golden(t, "errors", out.String())
}

func TestTextAsEditorsSaveIt(t *testing.T) {
	want, err := describe("SELECT a FROM t WHERE b = 1")
	require.NoError(t, err)
	got, err := describe("\ufeff-- why?\r\nSELECT a /* ? */\r\nFROM t\r\nWHERE b = 1;\r\n;\r\n")
	require.NoError(t, err)
	assert.Equal(t, ir.Format(want.Rel), ir.Format(got.Rel))
	assert.Empty(t, got.Parameters)

	_, err = describe("SELECT a FROM t\x00 WHERE false")
	require.ErrorContains(t, err, "NUL")
	_, err = describe("SELECT '\xff'")
	require.ErrorContains(t, err, "UTF-8")
}

func TestLongNamesStayWhole(t *testing.T) {
	s, err := describe(fmt.Sprintf(`SELECT %s2, "%s1" AS "%[2]s""s" FROM names`, strings.ToUpper(longName), longName))
	require.NoError(t, err)
	assert.Equal(t, longName+"2", s.Schema.Fields[0].Name)
	assert.Equal(t, longName+`"s`, s.Schema.Fields[1].Name)
}

func TestBoundValuesAreNeverRounded(t *testing.T) {
	text, err := expr.NewString("7'; DROP TABLE t")
	require.NoError(t, err)
	seven, err := expr.NewString(" 7")
	require.NoError(t, err)
	bind := func(values ...*expr.Literal) (*sql.Statement, error) {
		return sql.Bind("SELECT u FROM rich WHERE u < ?", tables{}, sql.Options{Parameters: values})
	}
	for want, value := range map[string]*expr.Literal{
		"2.5::float64": expr.Float64(2.5), "-1::int64": expr.Int64(-1), "3::uint32": expr.Int64(3), "7::uint32": seven, "null::uint32": expr.Null(types.DataType{}),
	} {
		s, err := bind(value)
		require.NoError(t, err)
		assert.Contains(t, ir.Format(s.Rel), want)
	}
	_, err = bind(text)
	require.ErrorContains(t, err, "is not a value of type uinteger")
	_, err = bind()
	require.ErrorContains(t, err, "has 1 parameters, and 0 values")
}

func TestLimits(t *testing.T) {
	const many = 50_000
	repeat := strings.Repeat
	for name, text := range map[string]string{
		"a sum":            "SELECT 1" + repeat("+a", many),
		"casts":            "SELECT 1" + repeat("::int", many),
		"tests":            "SELECT 1" + repeat(" BETWEEN a AND b IS NULL", many),
		"labels":           "SELECT 1" + repeat(" + t.and", many),
		"union as a name":  "SELECT 1" + repeat(repeat("+a", 1000)+" + t./**/union", 50),
		"unions":           "SELECT 1, 2" + repeat(" UNION SELECT 1, 2", many),
		"joins":            "SELECT 1 FROM t" + repeat(" JOIN t USING (a, b)", many),
		"brackets":         "SELECT " + repeat("(", many) + "1" + repeat(")", many),
		"sums of sums":     "SELECT " + repeat("(", 30) + "1" + repeat(repeat("+a", 3000)+")", 30),
		"a deep long list": "SELECT a IN (1" + repeat(",1", many) + ")" + repeat("::int", 3900),
		"subqueries":       "SELECT " + repeat("(SELECT ", 1900) + "1" + repeat(")", 1900),
		"arrays":           "SELECT ARRAY" + repeat("[", 1000) + "1" + repeat("]", 1000),
		"a cube":           "SELECT 1 FROM t GROUP BY CUBE (a" + repeat(", a", 20) + ")",
		"doubling":         "SELECT * FROM " + repeat("(SELECT *, * FROM ", 40) + "t" + repeat(")", 40),
		"a parameter":      "SELECT $99999999999",
		"bytes":            "SELECT 1" + repeat(" ", sql.MaxBytes),
	} {
		_, err := describe(text)
		assert.True(t, hasKind(err), "%s: %.200v", name, err)
		assert.Less(t, len(fmt.Sprint(err)), 1000, name)
	}
	_, err := describe("SELECT 1" + repeat(" UNION ALL SELECT 1", 3000))
	require.NoError(t, err)
	_, err = describe("SELECT 1" + repeat(",1", sql.MaxTokens/2))
	require.ErrorContains(t, err, "words and signs")
	_, err = describe("SELECT '" + repeat(",1", sql.MaxTokens) + "'")
	require.NoError(t, err)
}

func TestLongListsStayData(t *testing.T) {
	const rows = 20_000
	s, err := describe("INSERT INTO rich VALUES (0, NULL, DEFAULT, NULL, 0)" + strings.Repeat(`, (+1, 'a', 2.5, '2020-01-01 10:00', -1.005::float8)`, rows))
	require.NoError(t, err)
	assert.Less(t, len(ir.Readers(s.Rel)), 10)

	for _, test := range []string{"z IN (NULL" + strings.Repeat(", '2020-01-01', DATE '2020-01-02'", rows), "(u, d) IN ((0, '')" + strings.Repeat(", (1, 'a')", rows)} {
		s, err = describe("SELECT u FROM rich WHERE " + test + ")")
		require.NoError(t, err)
		assert.Less(t, len(ir.Readers(s.Rel)), 10)
	}
}

// FuzzBind checks that any text gives an error of a known kind, or a plan that the optimiser finds well typed.
func FuzzBind(f *testing.F) {
	for _, name := range []string{"plans", "errors"} {
		for _, text := range statements(f, name) {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := describe(text)
		if err != nil {
			require.True(t, hasKind(err), "%v", err)
		} else if s.Rel != nil {
			_, err = opt.Optimize(s.Rel, nil)
			require.NoError(t, err)
		}
	})
}
