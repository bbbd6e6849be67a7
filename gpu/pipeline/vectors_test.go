package pipeline_test

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"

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

// vector is a case of the Substrait specification. A nil want means an error.
type vector struct {
	text       string
	call, want expr.Expr
}

// vectorLiteral converts a literal, or returns nil for a type that we do not have.
func (b *bench) vectorLiteral(c *parser.CaseLiteral) expr.Expr {
	literal := as[substraitexpr.Literal](c.Value).ToProtoLiteral()
	stored := func(name string, v int64) expr.Expr { return b.must(expr.NewInt(typeNamed(name), v)) }
	switch v := literal.GetLiteralType().(type) {
	case *pb.Expression_Literal_Null:
		name, ok := map[string]string{
			"bool": "bool", "i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64", "fp32": "float32", "fp64": "float64",
			"dec": "decimal(38,0)", "str": "string", "date": "date", "ts": "timestamp[us]", "tstz": "timestamp[us,UTC]", "iday": "duration[us]",
		}[c.Type.ShortString()]
		if !ok {
			return nil
		}
		return expr.Null(typeNamed(name))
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
	case *pb.Expression_Literal_Timestamp:
		return stored("timestamp[us]", v.Timestamp) //nolint:staticcheck // The vectors use the old form.
	case *pb.Expression_Literal_TimestampTz:
		return stored("timestamp[us,UTC]", v.TimestampTz) //nolint:staticcheck // The vectors use the old form.
	case *pb.Expression_Literal_IntervalDayToSecond_:
		require.Zero(b, v.IntervalDayToSecond.GetSubseconds())
		return stored("duration[us]", (int64(v.IntervalDayToSecond.GetDays())*86400+int64(v.IntervalDayToSecond.GetSeconds()))*1e6)
	case *pb.Expression_Literal_Decimal_:
		t := types.Decimal(types.Decimal128, v.Decimal.GetPrecision(), v.Decimal.GetScale())
		return b.literal(t, number(c.ValueText))
	}
	return nil
}

// vectors reads the cases of the functions that we have, and counts those on types that we lack.
func (b *bench) vectors() (found []vector, lacking int) {
	files, err := fs.Glob(substrait.GetSubstraitTestsFS(), "tests/cases/*/*.test")
	require.NoError(b, err)
	for _, file := range files {
		if _, err := expr.Lookup(strings.TrimSuffix(strings.TrimSuffix(path.Base(file), ".test"), "_datetime")); err != nil {
			continue
		}
		parsed, err := parser.ParseTestCaseFileFromFS(substrait.GetSubstraitTestsFS(), file)
		require.NoError(b, err, file)
		for _, c := range parsed.TestCases {
			var args []expr.Expr
			for _, arg := range c.Args {
				args = append(args, b.vectorLiteral(arg))
			}
			if slices.Contains(args, nil) {
				lacking++
				continue
			}
			function := c.FuncName
			for name, value := range c.Options {
				function += " " + name + "=" + value
			}
			v := vector{text: c.String(), call: b.call(function, args...)}
			switch {
			case v.call.String() == "multiply(-13::int8, -10::int8)[overflow=SATURATE]":
				v.want = b.must(expr.NewInt(v.call.Type(), 127)) // The specification has the wrong sign.
			case c.Result.SubstraitError == nil:
				v.want = b.vectorLiteral(c.Result)
			case strings.Contains(c.Result.String(), "UNDEFINED"):
				continue
			}
			found = append(found, v)
		}
	}
	return found, lacking
}

// TestSubstraitVectors runs all the cases in one pipeline. A column says which
// of those that must fail is switched on.
func TestSubstraitVectors(t *testing.T) {
	b := newBench(t, 1)
	vectors, lacking := b.vectors()
	t.Logf("%d cases, and %d on year-month intervals", len(vectors), lacking)
	require.Greater(t, len(vectors), 300)
	require.LessOrEqual(t, lacking, 20)
	chosen := expr.NewColumn(0, types.Field{Type: types.Of(types.Int64)})
	var p pipeline.Pipeline
	for i, v := range vectors {
		if v.want == nil {
			v.call = b.call("case", b.call("equal", chosen, expr.Int64(int64(i))), v.call, expr.Null(v.call.Type()))
		}
		p.Outputs = append(p.Outputs, v.call)
	}
	run := func(failing int) ([]gputest.Values, error) {
		return b.run(p, b.upload(gputest.Col(chosen.Type(), failing)), 1)
	}
	got, err := run(-1)
	require.NoError(t, err)
	for i, v := range vectors {
		if v.want == nil {
			_, err := run(i)
			require.Error(t, err, v.text)
			continue
		}
		want := evaluate(v.want, nil)
		if want != nil {
			require.True(t, v.want.Type().Equal(v.call.Type()), "%s has type %s", v.text, v.call.Type())
		}
		b.requireValue(v.call, 0, want, got[i].Rows[0])
	}
}
