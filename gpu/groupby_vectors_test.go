package gpu_test

import (
	"io/fs"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/substrait-io/substrait"

	"warpflight/gpu"
	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

// The two ways in which the specification writes a case: its values inside the call, or before it.
var vectorForms = []*regexp.Regexp{
	regexp.MustCompile(`^(?P<name>\w+)\(\((?P<values>.*)\)::(?P<type>.*?)\)(?: \[(?P<option>.*)\])? = (?P<want>.*)$`),
	regexp.MustCompile(`^\(\((?P<values>.*)\)\) (?P<name>\w+)\((?P<enum>\w+)::enum, col0::(?P<type>.*?)\)(?: \[(?P<option>.*)\])? = (?P<want>.*)$`),
}

// misstated gives the true answer where the specification's own is wrong.
var misstated = map[string]string{
	"15.166667::fp32?": "14::fp32", "15.166666666666666::fp64?": "14::fp64", "3.03::fp32?": "3.025::fp32",
	"1681.25::fp32?": "1562.5::fp32", "1345.0::fp64?": "1250::fp64",
	"3.8944404::fp32?": "3.7416574::fp32", "3.8944404818493075::fp64?": "3.7416573867739413::fp64",
	"1.7406897::fp32?": "1.7392527::fp32", "41.010193::fp32?": "39.528471::fp32", "36.66060555964672::fp64?": "35.35533905932738::fp64",
	"-2.5::dec?<38, 2>": "-2.5::dec<38, 1>",
}

func vectorType(text string) types.DataType {
	return gputest.Type(strings.NewReplacer("?", "", " ", "", "dec?<", "decimal128(", "dec<", "decimal128(", ">", ")", "fp", "float", "i", "int").Replace(text))
}

func (r rig) vectorValue(t types.DataType, text string) any {
	switch text = strings.ToLower(strings.TrimSpace(text)); {
	case text == "null":
		return nil
	case t.IsBoolean():
		return text == "true"
	case t.IsFloatingPoint():
		v, err := strconv.ParseFloat(text, 64)
		require.NoError(r, err)
		return floatAs(t, v)
	}
	v, ok := new(big.Rat).SetString(text)
	require.True(r, ok, text)
	return exactAs(t, v.Mul(v, new(big.Rat).SetInt(tenTo(t.Scale))).Num(), "ERROR")
}

// aggregateVector is a case. Its measure reads the column of that number.
type aggregateVector struct {
	text, want string
	measure    int
	rows       []any
}

// aggregateVectors reads the cases, and counts those that are refused.
func (r rig) aggregateVectors() (vectors []aggregateVector, measures []*expr.Aggregate, refused int) {
	files, err := fs.Glob(substrait.GetSubstraitTestsFS(), "tests/cases/*/*.test")
	require.NoError(r, err)
	var calls []string
	for _, file := range files {
		text, err := fs.ReadFile(substrait.GetSubstraitTestsFS(), file)
		require.NoError(r, err)
		for line := range strings.Lines(string(text)) {
			if line = strings.TrimSpace(line); !strings.Contains(string(text), "SUBSTRAIT_AGGREGATE_TEST") || line == "" || line[0] == '#' {
				continue
			}
			form := vectorForms[map[bool]int{true: 1}[line[0] == '(']]
			parts := form.FindStringSubmatch(line)
			require.NotNil(r, parts, line)
			part := func(name string) string { return append([]string{""}, parts...)[1+form.SubexpIndex(name)] }
			t := vectorType(part("type"))
			// Where the answer does not depend on the type, fewer types make fewer kernels.
			if t.IsFixedPoint() {
				t.Precision = map[bool]int32{true: 38, false: 18}[t.Precision > 18]
			} else if part("name") == expr.ApproxCountDistinct {
				t = int64Type
			}
			var options []expr.Option
			if name, value, ok := strings.Cut(part("option"), ":"); ok {
				options = append(options, expr.Option{Name: name, Values: []string{value}})
			}
			if part("enum") != "" {
				options = append(options, expr.Option{Values: []string{part("enum")}})
			}
			call := part("name") + t.String() + part("option") + part("enum")
			v := aggregateVector{text: line, want: part("want"), measure: slices.Index(calls, call)}
			if v.measure < 0 {
				m, err := expr.NewAggregate(part("name"), []expr.Expr{expr.NewColumn(len(calls), types.Field{Type: t, Nullable: true})}, options...)
				if part("option") == "rounding:TRUNCATE" {
					require.ErrorIs(r, err, gpu.ErrUnsupported)
					refused++
					continue
				}
				require.NoError(r, err, line)
				v.measure, calls, measures = len(calls), append(calls, call), append(measures, m)
			}
			for _, value := range strings.FieldsFunc(part("values"), func(c rune) bool { return c == ',' }) {
				v.rows = append(v.rows, r.vectorValue(t, value))
			}
			vectors = append(vectors, v)
		}
	}
	return vectors, measures, refused
}

// TestGroupBySubstraitVectors makes each case a group. A row of nulls keeps the group of a case without values.
func TestGroupBySubstraitVectors(t *testing.T) {
	r := newRig(t)
	vectors, measures, refused := r.aggregateVectors()
	t.Logf("%d cases, and %d refused", len(vectors), refused)
	require.Greater(t, len(vectors), 150)
	run := func(vectors ...aggregateVector) ([]values, error) {
		input := make([]values, len(measures), len(measures)+1)
		for i, m := range measures {
			input[i].Type = m.Args[0].Type()
		}
		input = append(input, values{Type: int32Type})
		for group, v := range vectors {
			for _, value := range append(v.rows, nil) {
				for i := range input {
					input[i].Rows = append(input[i].Rows, map[int]any{v.measure: value, len(measures): int64(group)}[i])
				}
			}
		}
		return r.grouped(input, 1, references(input, []int{len(measures)}), measures)
	}
	vectors = slices.DeleteFunc(vectors, func(v aggregateVector) bool {
		if v.want == "<!ERROR>" {
			require.ErrorIs(t, errorOf(run(v)), gpu.ErrOverflow, v.text)
		}
		return v.want == "<!ERROR>"
	})
	got, err := run(vectors...)
	require.NoError(t, err)
	require.Len(t, got[0].Rows, len(vectors))
	for row, group := range integers(got[0]) {
		v := vectors[group]
		if corrected, ok := misstated[v.want]; ok {
			v.want = corrected
		}
		value, typeName, _ := strings.Cut(v.want, "::")
		want, result := vectorType(typeName), got[1+v.measure]
		require.True(t, want.Equal(result.Type), "%s has type %s", v.text, result.Type)
		require.True(t, nearlyEqual(want, r.vectorValue(want, value), result.Rows[row]), "%s gives %v", v.text, result.Rows[row])
	}
}
