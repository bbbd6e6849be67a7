package pipeline_test

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/substrait-io/substrait"
	substraitexpr "github.com/substrait-io/substrait-go/v8/expr"
	"github.com/substrait-io/substrait-go/v8/testcases/parser"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
)

var vectorFamilies = []string{
	"comparison", "boolean", "arithmetic", "arithmetic_decimal", "rounding", "rounding_decimal", "logarithmic", "string", "datetime",
}

// exceptions are the vectors that do not pass. One without an answer is refused; the others contradict the specification's text.
var exceptions = []struct {
	pattern, reason string
	answer          any
}{
	{`lookaround`, "Refused: a pattern looks ahead or behind, which an automaton from Go's `regexp/syntax` cannot", nil},
	{`^logb\(`, "Refused: `logb` has its base first in the vectors and last in the definition", nil},
	{`_DAY_OF_WEEK`, "Refused: `extract` of a day of the week lacks the `indexing` that the specification demands", nil},
	{`^multiply\(-13::i8, -10::i8\).*SATURATE`, "Misstated: -13 * -10 saturates to 127, not -128", int64(127)},
	{`^shift_left\(301989888::i64, 8::`, "Misstated: 301989888 shifted left by 8 is 77309411328", int64(77309411328)},
	{`^regexp_replace\('a bcdef'::string, '\\S'`, "Misstated: `regexp_replace` of `\\S` must replace every match, not the first", ", ,,,,,"},
	{`^regexp_replace\(' abcdef'::string, '\\w'`, "Misstated: likewise of `\\w`", " 111111"},
	{`^regexp_replace\('abcabcabc'::string, '\[bc\]'`, "Misstated: likewise of `[bc]`", "addddaddddadddd"},
}

// vector is a case of the Substrait specification.
type vector struct {
	text  string
	call  expr.Expr
	want  any // As gputest reads it.
	fails bool
}

func (b *bench) vectorLiteral(c *parser.CaseLiteral) expr.Expr {
	literal := as[substraitexpr.Literal](c.Value).ToProtoLiteral()
	stored := func(name string, v int64) expr.Expr { return b.must(expr.NewInt(typeNamed(name), v)) }
	switch v := literal.GetLiteralType().(type) {
	case *pb.Expression_Literal_Null:
		if d := v.Null.GetDecimal(); d != nil {
			return expr.Null(types.Decimal(types.Decimal128, d.GetPrecision(), d.GetScale()))
		}
		return expr.Null(typeNamed(map[string]string{
			"bool": "bool", "i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64", "fp32": "float32", "fp64": "float64", "str": "string",
			"date": "date", "ts": "timestamp[us]", "tstz": "timestamp[us,UTC]", "iday": "duration[us]", "iyear": "months",
		}[c.Type.ShortString()]))
	case *pb.Expression_Literal_Boolean:
		return expr.Bool(v.Boolean)
	case *pb.Expression_Literal_I8:
		return stored("int8", int64(v.I8))
	case *pb.Expression_Literal_I16:
		return stored("int16", int64(v.I16))
	case *pb.Expression_Literal_I32:
		return expr.Int32(v.I32)
	case *pb.Expression_Literal_I64:
		return expr.Int64(v.I64)
	case *pb.Expression_Literal_Fp32:
		return expr.Float32(v.Fp32)
	case *pb.Expression_Literal_Fp64:
		return expr.Float64(v.Fp64)
	case *pb.Expression_Literal_String_:
		return b.string(v.String_)
	case *pb.Expression_Literal_Date:
		return stored("date", int64(v.Date))
	case *pb.Expression_Literal_Time:
		return stored("time[us]", v.Time) //nolint:staticcheck // The vectors use the old form.
	case *pb.Expression_Literal_Timestamp:
		return stored("timestamp[us]", v.Timestamp) //nolint:staticcheck // The vectors use the old form.
	case *pb.Expression_Literal_TimestampTz:
		return stored("timestamp[us,UTC]", v.TimestampTz) //nolint:staticcheck // The vectors use the old form.
	case *pb.Expression_Literal_IntervalYearToMonth_:
		return expr.Months(12*v.IntervalYearToMonth.GetYears() + v.IntervalYearToMonth.GetMonths())
	case *pb.Expression_Literal_IntervalDayToSecond_:
		require.Zero(b, v.IntervalDayToSecond.GetSubseconds())
		return stored("duration[us]", (int64(v.IntervalDayToSecond.GetDays())*86400+int64(v.IntervalDayToSecond.GetSeconds()))*1e6)
	case *pb.Expression_Literal_Decimal_:
		t := types.Decimal(types.Decimal128, v.Decimal.GetPrecision(), v.Decimal.GetScale())
		return b.literal(t, number(c.ValueText))
	case *pb.Expression_Literal_List_:
		var elements []*expr.Literal
		for _, e := range v.List.GetValues() {
			elements = append(elements, as[*expr.Literal](b.string(e.GetString_())))
		}
		return b.must(expr.NewList(typeNamed("string"), elements))
	}
	b.Fatalf("no literal for %s", c)
	return nil
}

func (b *bench) vectorCall(c *parser.TestCase) (expr.Expr, error) {
	f, err := expr.Lookup(c.FuncName)
	require.NoError(b, err)
	var args []expr.Expr
	var options []expr.Option
	for _, arg := range c.Args {
		if _, isValue := arg.Value.(substraitexpr.Literal); isValue {
			args = append(args, b.vectorLiteral(arg))
		} else {
			options = append(options, expr.Option{Name: f.Options[len(options)].Name, Values: []string{arg.ValueText}})
		}
	}
	for name, value := range c.Options {
		options = append(options, expr.Option{Name: name, Values: []string{value}})
	}
	return expr.NewCall(c.FuncName, args, options...)
}

// scalarCases returns the cases of the families that the parser can read.
func (b *bench) scalarCases() (cases []*parser.TestCase) {
	files, err := fs.Glob(substrait.GetSubstraitTestsFS(), "tests/cases/*/*.test")
	require.NoError(b, err)
	for _, file := range files {
		if !slices.Contains(vectorFamilies, path.Base(path.Dir(file))) {
			continue
		}
		parsed, err := parser.ParseTestCaseFileFromFS(substrait.GetSubstraitTestsFS(), file)
		if err != nil {
			b.Logf("cannot read %s: %.100s", file, err)
		} else if parsed.Header.FuncType == parser.ScalarFuncType {
			cases = append(cases, parsed.TestCases...)
		}
	}
	return cases
}

// vectors binds the cases, and checks what the manual says of those that do not pass.
func (b *bench) vectors() (found []vector) {
	cases, counts := b.scalarCases(), make([]int, len(exceptions))
	for _, c := range cases {
		v := vector{text: c.String()}
		var err error
		v.call, err = b.vectorCall(c)
		i := 0
		for i < len(exceptions) && !regexp.MustCompile(exceptions[i].pattern).MatchString(v.text) {
			i++
		}
		if i < len(exceptions) {
			if counts[i]++; exceptions[i].answer == nil {
				require.Error(b, err, v.text)
				continue
			}
		}
		require.NoError(b, err, v.text)
		switch {
		case i < len(exceptions):
			v.want = exceptions[i].answer
		case c.Result.SubstraitError == nil:
			want := b.vectorLiteral(c.Result)
			if v.want = toColumn(want.Type(), evaluate(want, nil)); v.want != nil {
				assert.True(b, want.Type().Equal(v.call.Type()), "%s has type %s", v.text, v.call.Type())
			}
		case strings.Contains(c.Result.String(), "UNDEFINED"):
			continue // Any answer passes.
		default:
			v.fails = true
		}
		found = append(found, v)
	}
	manual, err := os.ReadFile("../../docs/functions.md")
	require.NoError(b, err)
	passed, table := len(cases), ""
	for i, e := range exceptions {
		passed, table = passed-counts[i], table+fmt.Sprintf("| %d | %s |\n", counts[i], e.reason)
	}
	require.GreaterOrEqual(b, 100*passed, 95*len(cases))
	for _, claim := range []string{fmt.Sprintf("%d of the %d", passed, len(cases)), table} {
		assert.True(b, strings.Contains(string(manual), claim), "the manual should say:\n%s", claim)
	}
	return found
}

// near reports whether two floats differ at most in the last bits, as mathematical libraries do.
func near(want, got any) bool {
	x, isDouble := want.(float64)
	y, _ := got.(float64)
	tolerance := 0x1p-50
	if single, ok := want.(float32); ok {
		other, _ := got.(float32)
		x, y, tolerance = float64(single), float64(other), 0x1p-23
	} else if !isDouble {
		return false
	}
	return got != nil && (x == y || x != x && y != y || !math.IsInf(x, 0) && math.Abs(x-y) <= tolerance*math.Abs(x))
}

func (b *bench) checkVector(v vector, got any) {
	code, t := as[*expr.Call](v.call).Code(), v.call.Type()
	exact := gputest.Equality{Exact: !gputest.IsNaN(v.want)}
	if exact.Key(t, v.want) != exact.Key(t, got) && (code.Header != "fn_math.cuh" || !near(v.want, got)) {
		b.Errorf("%s: got %v", v.text, got)
	}
}

// checkAlone runs a call that builds a string. With its strings in columns, all calls of a function share a kernel.
func (b *bench) checkAlone(v vector) {
	call := as[*expr.Call](v.call)
	args, columns := slices.Clone(call.Args()), []gputest.Values{}
	for i, arg := range args {
		if i == 0 || !strings.HasPrefix(call.Function().Name, "regexp") {
			args[i] = expr.NewColumn(i, types.Field{Type: arg.Type(), Nullable: true})
			columns = append(columns, gputest.Col(arg.Type(), toColumn(arg.Type(), evaluate(arg, nil))))
		}
	}
	got, err := b.run(pipeline.Pipeline{Outputs: []expr.Expr{b.must(call.WithArgs(args))}}, b.upload(columns...), 1)
	require.NoError(b, err, v.text)
	b.checkVector(v, got[0].Rows[0])
}

// shapeOf is the same for calls that differ only in the values of their literals.
func shapeOf(v vector) string {
	call := as[*expr.Call](v.call)
	shape := fmt.Sprint(v.fails, call.Type(), call.Code().Steps)
	for _, arg := range call.Args() {
		if _, isLiteral := arg.(*expr.Literal); !isLiteral {
			return v.text
		}
		shape += fmt.Sprint(arg.Type(), arg.Nullable())
	}
	return shape
}

// checkTogether runs vectors in one pipeline. A column says which of those that must fail is switched on.
func (b *bench) checkTogether(vectors []vector) {
	chosen := expr.NewColumn(0, types.Field{Type: types.Of(types.Int64)})
	var p pipeline.Pipeline
	for i, v := range vectors {
		if v.fails {
			v.call = b.call("case", b.call("equal", chosen, expr.Int64(int64(i))), v.call, expr.Null(v.call.Type()))
		}
		p.Outputs = append(p.Outputs, v.call)
	}
	run := func(failing int) ([]gputest.Values, error) {
		return b.run(p, b.upload(gputest.Col(chosen.Type(), failing)), 1)
	}
	got, err := run(-1)
	require.NoError(b, err)
	for i, v := range vectors {
		if b.checkVector(v, got[i].Rows[0]); v.fails {
			_, err := run(i)
			assert.Error(b, err, v.text)
		}
	}
}

// TestSubstraitVectors runs in rounds that take a vector of each shape, so that all rounds have the same kernels.
func TestSubstraitVectors(t *testing.T) {
	b := newBench(t, 1)
	var shapes []string
	byShape, rounds := map[string][]vector{}, 0
	for _, v := range b.vectors() {
		if as[*expr.Call](v.call).Code().Builds {
			b.checkAlone(v)
			continue
		}
		shape := shapeOf(v)
		if byShape[shape] == nil {
			shapes = append(shapes, shape)
		}
		byShape[shape] = append(byShape[shape], v)
		rounds = max(rounds, len(byShape[shape]))
	}
	for round := range rounds {
		var vectors []vector
		for _, shape := range shapes {
			vectors = append(vectors, byShape[shape][round%len(byShape[shape])])
		}
		b.checkTogether(vectors)
	}
}
