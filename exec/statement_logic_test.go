package exec_test

import (
	"cmp"
	"context"
	"embed"
	"flag"
	"fmt"
	"io/fs"
	"math"
	"math/big"
	"os"
	osexec "os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"warpflight/exec"
	"warpflight/exec/catalog"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

// The files are embedded, as the test also runs on machines without the source.
//
//go:embed testdata/*.sql
var logicFiles embed.FS

var postgres = flag.String("postgres", "", "rewrite the answers of testdata/*.sql by asking this PostgreSQL database, whose schema public is emptied")

// A logicCase is a statement, a line that starts with ----, and the lines of its answer. After the dashes may come:
//
//	(nothing)  PostgreSQL's rows under their names, or its count of rows
//	error      PostgreSQL fails too; the answer is part of our message
//	own        the answer is ours alone, and written by hand
//	refused    only we fail; the answer is part of our message
//
// A blank line ends a case, and a line that starts with "-- " is a comment.
type logicCase struct {
	sql, kind string
	answer    []string
}

func readCases(t *testing.T, path string) (cases []logicCase) {
	t.Helper()
	text, err := logicFiles.ReadFile(path)
	require.NoError(t, err)
	for block := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		sql, rest, ok := strings.Cut(block, "\n----")
		require.True(t, ok, block)
		lines := strings.Split(rest, "\n")
		cases = append(cases, logicCase{sql, strings.TrimSpace(lines[0]), lines[1:]})
	}
	return cases
}

var endsOrdered = regexp.MustCompile(`ORDER BY(?:[^()]|\((?:[^()]|\([^()]*\))*\))*$`)

// inOrder sorts the rows beneath the header, unless the query does.
func (c logicCase) inOrder(lines []string) []string {
	if len(lines) > 0 && !endsOrdered.MatchString(c.sql) && c.kind != "own" {
		slices.Sort(lines[1:])
	}
	return lines
}

func askPostgres(t *testing.T, path string, cases []logicCase) {
	t.Helper()
	psql := func(sql string) (string, error) {
		command := osexec.CommandContext(t.Context(), "psql", "-XA", "-Pnull=NULL", "-Pfooter=off", "-d", *postgres, "-c", sql) //nolint:gosec // The test's own text.
		command.Env = append(os.Environ(), "PGTZ=UTC", "PGOPTIONS=-c client_min_messages=error")
		out, err := command.CombinedOutput()
		return strings.TrimSuffix(string(out), "\n"), err
	}
	out, err := psql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
	require.NoError(t, err, out)
	tag := regexp.MustCompile(`^(?:(?:CREATE|DROP|TRUNCATE) TABLE(?: AS)?|INSERT 0|DELETE|SELECT) ?(\d*)$`)
	var blocks []string
	for i, c := range cases {
		if c.kind == "" || c.kind == "error" {
			out, err := psql(c.sql)
			assert.Equal(t, c.kind == "error", err != nil, "%s\n%s", c.sql, out)
			if count := tag.FindStringSubmatch(out); count != nil {
				out = "count\n" + cmp.Or(count[1], "0")
			}
			if c.kind == "" {
				cases[i].answer = c.inOrder(strings.Split(out, "\n"))
			}
		}
		blocks = append(blocks, strings.Join(append([]string{c.sql, strings.TrimSpace("---- " + c.kind)}, cases[i].answer...), "\n"))
	}
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(blocks, "\n\n")+"\n"), 0o600))
}

func TestSQLLogic(t *testing.T) {
	paths, err := fs.Glob(logicFiles, "testdata/*.sql")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			cases := readCases(t, path)
			if *postgres != "" {
				askPostgres(t, path, cases)
			}
			s := newSession(t)
			for _, c := range cases {
				got, err := s.try(t.Context(), exec.Request{SQL: c.sql})
				if c.kind == "error" || c.kind == "refused" {
					assert.ErrorContains(t, err, strings.Join(c.answer, "\n"), c.sql)
				} else if assert.NoError(t, err, c.sql) && !slices.EqualFunc(c.inOrder(got), c.answer, sameRow) {
					t.Errorf("%s\n---- want\n%s\n---- got\n%s", c.sql, strings.Join(c.answer, "\n"), strings.Join(got, "\n"))
				}
			}
		})
	}
}

// sameRow lets a fraction differ from PostgreSQL's by rounding, at six places or more, or by trailing zeros.
func sameRow(got, want string) bool {
	return slices.EqualFunc(strings.Split(got, "|"), strings.Split(want, "|"), func(got, want string) bool {
		x, xErr := strconv.ParseFloat(got, 64)
		y, yErr := strconv.ParseFloat(want, 64)
		slack := math.Abs(y) * 1e-13
		if _, places, _ := strings.Cut(got, "."); len(places) >= 6 && !strings.Contains(places, "e") {
			slack = max(slack, math.Pow10(-len(places))/2)
		}
		return got == want || xErr == nil && yErr == nil && strings.ContainsAny(got+want, ".e") && math.Abs(x-y) <= slack
	})
}

// session is a world with temporary tables.
type session struct {
	*world
	temporary catalog.Catalog
}

func newSession(t *testing.T) *session {
	t.Helper()
	s := &session{world: newWorld(t)}
	t.Cleanup(s.temporary.Close)
	return s
}

// try returns the names of the result's columns and then its rows, as psql prints them.
func (s *session) try(ctx context.Context, request exec.Request) ([]string, error) {
	request.Temporary = &s.temporary
	q, err := s.engine().Prepare(ctx, request)
	if err != nil {
		return nil, err
	}
	defer q.Release()
	return s.lines(ctx, q)
}

func (s *session) lines(ctx context.Context, q *exec.Query) ([]string, error) {
	var names []string
	for _, f := range q.Schema().Fields {
		names = append(names, f.Name)
	}
	lines := []string{strings.Join(names, "|")}
	err := drain(ctx, q, func(result *exec.Result, chunk *column.Table) {
		columns := gputest.ReadTable(s.T, result.Stream(), chunk)
		for row := range chunk.NumRows() {
			cells := make([]string, len(columns))
			for i, c := range columns {
				cells[i] = printed(c.Type, c.Rows[row])
			}
			lines = append(lines, strings.Join(cells, "|"))
		}
	})
	return lines, err
}

// ask returns the rows of a statement that must succeed.
func (s *session) ask(sql string, parameters ...*expr.Literal) []string {
	s.Helper()
	lines, err := s.try(s.Context(), exec.Request{SQL: sql, Parameters: parameters})
	require.NoError(s, err, "%.200s", sql)
	return lines[1:]
}

func printed(t types.DataType, value any) string {
	t = expr.ValueType(t)
	switch v := value.(type) {
	case nil:
		return "NULL"
	case bool:
		return strconv.FormatBool(v)[:1]
	case float32, float64:
		return strings.NewReplacer("+Inf", "Infinity", "-Inf", "-Infinity").Replace(fmt.Sprint(v))
	case decimal128.Num:
		return new(big.Rat).SetFrac(v.BigInt(), decimal128.GetScaleMultiplier(int(t.Scale)).BigInt()).FloatString(int(t.Scale))
	case []any:
		var cells []string
		for i, element := range v {
			cells = append(cells, printed(t.Fields[min(i, len(t.Fields)-1)].Type, element))
		}
		return "{" + strings.Join(cells, ",") + "}"
	case string:
		if t.Binary {
			return fmt.Sprintf(`\x%x`, v)
		}
	case int64:
		if t.IsChrono() {
			return printedTime(t, v)
		}
	}
	return fmt.Sprint(value)
}

func printedTime(t types.DataType, ticks int64) string {
	if t.ID == types.TimestampDays {
		return time.Unix(ticks*24*60*60, 0).UTC().Format(time.DateOnly)
	}
	perSecond := int64(1e9 / expr.Unit(t))
	at := time.Unix(ticks/perSecond, ticks%perSecond*int64(expr.Unit(t))).UTC()
	switch {
	case t.TimeZone != "":
		return at.Format("2006-01-02 15:04:05.999999999-07")
	case t.IsTimestamp():
		return at.Format("2006-01-02 15:04:05.999999999")
	case at.YearDay() > 2:
		return fmt.Sprint(at.YearDay()-1, " days ", at.Format("15:04:05.999999999"))
	}
	return at.Format("15:04:05.999999999")
}
