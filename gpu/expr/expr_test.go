package expr_test

import (
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

// special holds the types that gputest.Type cannot spell.
var special = map[string]types.DataType{
	"utc":     {ID: types.TimestampSeconds, TimeZone: "UTC"},
	"oslo":    {ID: types.TimestampMilliseconds, TimeZone: "Europe/Oslo"},
	"time":    {ID: types.DurationSeconds, TimeOfDay: true},
	"ordered": {ID: types.Dictionary32, Index: types.Int8, Ordered: true, Fields: []types.Field{{Type: types.Of(types.String)}}},
	"fixed3":  {ID: types.String, Binary: true, Form: types.FixedSize, Size: 3},
}

func typeNamed(name string) types.DataType {
	if t, ok := special[name]; ok {
		return t
	}
	return gputest.Type(name)
}

// col is a column of the named type, which is nullable if the name ends in "?".
func col(index int, name string) *expr.Column {
	name, nullable := strings.CutSuffix(name, "?")
	return expr.NewColumn(index, types.Field{Name: "c", Type: typeNamed(name), Nullable: nullable})
}

// resolve makes a call from words such as "add int8 int32? overflow=SILENT".
func resolve(text string) (expr.Expr, error) {
	words := strings.Fields(text)
	var args []expr.Expr
	var options []expr.Option
	for i, word := range words[1:] {
		if name, values, ok := strings.Cut(word, "="); ok {
			options = append(options, expr.Option{Name: name, Values: strings.Split(values, "|")})
		} else {
			args = append(args, col(i, word))
		}
	}
	if words[0] == "cast" {
		return expr.NewCast(args[0], args[1].Type(), expr.CastError)
	}
	return expr.NewCall(words[0], args, options...)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// TestResultTypes marks a result that may be null with "?", and one that may fail with "!".
func TestResultTypes(t *testing.T) {
	for call, want := range map[string]string{
		"add int8 int32?":                           "int32?!",
		"ADD:i8_i8 uint8 int8":                      "int16!",
		"add_checked uint32 uint64":                 "uint64!",
		"add int64 int64 overflow=wrap|silent":      "int64",
		"add uint64 int8":                           "decimal(21,0)",
		"divide uint64 int8":                        "decimal(20,0)!",
		"add float32 int16":                         "float32",
		"add float32 int32 rounding=TIE_TO_EVEN":    "float64",
		"add null int8":                             "int8?!",
		"multiply decimal(6,2) decimal(3,1)":        "decimal(10,3)",
		"add decimal(38,12) decimal(38,12)":         "decimal(38,11)!",
		"subtract int32 decimal64(15,2)":            "decimal(16,2)",
		"multiply decimal(32,4) decimal(16,2)":      "decimal(38,6)!",
		"divide decimal(15,2) decimal(15,2)":        "decimal(38,10)!",
		"divide decimal(3,0) int8":                  "decimal(12,6)!",
		"modulus decimal(10,2) decimal(5,4)":        "decimal(5,4)!",
		"add decimal(3,-2) decimal(1,3)":            "decimal(9,3)",
		"modulus int8 int8 on_domain_error=NULL":    "int8?",
		"sign decimal(5,5)":                         "decimal(1,0)",
		"add date duration[us]":                     "timestamp[us]!",
		"add duration[d] date":                      "date!",
		"subtract oslo utc":                         "duration[ms]!",
		"coalesce int8? dictionary<int64>":          "int64",
		"coalesce timestamp[ms]? utc?":              "timestamp[ms,UTC]?!",
		"coalesce decimal(38,0) decimal(5,2)":       "decimal(38,2)!",
		"coalesce fixed3? binary":                   "binary",
		"case bool? int8 int16":                     "int16",
		"nullif int8 float64":                       "int8?",
		"is_null struct<a:int8>?":                   "bool",
		"equal ordered string":                      "bool",
		"cast int32 int64":                          "int64",
		"cast decimal(3,1) decimal(2,0)":            "decimal(2,0)!",
		"cast decimal(3,1) int8":                    "int8",
		"dictionary_encode string? index_type=INT8": "dictionary<string>?",
		"dictionary_decode ordered":                 "string",
		"list_element list<date> uint8":             "date?",
	} {
		e, err := resolve(call)
		require.NoError(t, err, call)
		got := e.Type().String() + map[bool]string{true: "?"}[e.Nullable()] + map[bool]string{true: "!"}[expr.CanFail(e)]
		require.Equal(t, want, got, call)

		c, _ := e.(*expr.Call)
		again := must(c.WithArgs(c.Args()))
		require.Equal(t, e.String(), again.String(), "binding again changes nothing")
		require.True(t, e.Type().Identical(again.Type()), call)
		require.True(t, c.Function().Fallible || !c.Code().Raises, call)
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		call  string
		kind  error
		names string
	}{
		{"frobnicate int8", types.ErrUnsupported, "frobnicate"},
		{"add int8", types.ErrInvalidArgument, "add"},
		{"coalesce", types.ErrInvalidArgument, "at least 1"},
		{"add int8 string", types.ErrInvalidType, "(int8, string)"},
		{"add date float32", types.ErrInvalidType, "(date, float32)"},
		{"add time duration[s]", types.ErrInvalidType, "time[s]"},
		{"subtract date oslo", types.ErrInvalidType, "subtract"},
		{"and bool int8", types.ErrInvalidType, "and"},
		{"case int8 int8 int8", types.ErrInvalidType, "condition"},
		{"equal int8 string", types.ErrTypeMismatch, "int8 and string"},
		{"lt oslo date", types.ErrTypeMismatch, "Europe/Oslo"},
		{"equal list<int8> list<int8>", types.ErrUnsupported, "list<int8>"},
		{"lt ordered string", types.ErrUnsupported, "ordered dictionary"},
		{"greatest string ordered", types.ErrUnsupported, "ordered dictionary"},
		{"add int8 int8 colour=RED", types.ErrUnsupported, "colour"},
		{"add int8 int8 overflow=ERROR overflow=SILENT", types.ErrInvalidArgument, "twice"},
		{"add float64 float64 rounding=FLOOR", types.ErrUnsupported, "FLOOR"},
		{"divide decimal(3,1) int8 rounding=TIE_TO_EVEN", types.ErrUnsupported, "rounding"},
		{"divide int8 int8 on_division_by_zero=IEEE", types.ErrUnsupported, "IEEE"},
		{"add decimal(38,-5) int8", types.ErrUnsupported, "decimal(38,-5)"},
		{"cast oslo bool", types.ErrUnsupported, "Europe/Oslo"},
		{"cast binary int8", types.ErrUnsupported, "binary to int8"},
		{"cast string fixed3", types.ErrUnsupported, "cast"},
		{"cast float32 date", types.ErrUnsupported, "float32 to date"},
		{"cast list<int8> string", types.ErrUnsupported, "list<int8>"},
		{"dictionary_encode list<int8>", types.ErrInvalidType, "dictionary_encode"},
		{"remove_unused_keys string", types.ErrInvalidType, "remove_unused_keys"},
		{"set_keys ordered list<string>", types.ErrInvalidArgument, "list literal"},
	} {
		_, err := resolve(c.call)
		require.ErrorIs(t, err, c.kind, c.call)
		require.ErrorContains(t, err, c.names, c.call)
	}
}

// TestNoCallPanics resolves every function on every pair of types.
func TestNoCallPanics(t *testing.T) {
	all := gputest.AllTypes()
	for _, typ := range special {
		all = append(all, typ)
	}
	for _, x := range all {
		for _, y := range all {
			args := []expr.Expr{expr.NewColumn(0, types.Field{Type: x}), expr.Null(y), expr.NewColumn(1, types.Field{Type: y})}
			check := func(e expr.Expr, err error) {
				require.NotEqual(t, e == nil, err == nil, "%s and %s", x, y)
			}
			check(expr.NewCast(args[0], y, expr.CastExact))
			check(expr.NewIn(args[0], args[1:]))
			for _, family := range expr.Families() {
				for _, f := range family.Functions {
					for n := range len(args) + 1 {
						check(expr.NewCall(f.Name, args[:n]))
					}
				}
			}
		}
	}
}

func TestLiteralsAndPrinting(t *testing.T) {
	cents := must(expr.NewInt(typeNamed("decimal(5,2)"), -1250))
	week := must(expr.NewInt(typeNamed("duration[s]"), 7*86400))
	options := []expr.Expr{expr.Int64(300), expr.Int64(2), expr.Null(typeNamed("int64")), expr.Int64(-1), expr.Int64(2)}
	for want, e := range map[string]expr.Expr{
		"-12.50::decimal(5,2)":         cents,
		"18446744073709551615::uint64": must(expr.NewBigInt(typeNamed("uint64"), new(big.Int).SetUint64(math.MaxUint64))),
		`"a\"\xff"::binary`:            expr.Binary([]byte("a\"\xff")),
		"0.1::float32":                 expr.Float32(0.1),
		"-12.5::float64":               must(expr.NewCast(cents, typeNamed("float64"), expr.CastError)),
		"cast(-12.50::decimal(5,2) as int8)[on_failure=NULL]": must(expr.NewCast(cents, typeNamed("int8"), expr.CastNull)),
		"in(c#0, [-1, 2, null]::list<int8>)":                  must(expr.NewIn(col(0, "int8"), options)),
		"case(true::bool, c#1, null::string)":                 must(expr.NewCase([]expr.When{{If: expr.Bool(true), Then: col(1, "string")}}, nil)),
		"subtract(c#0, 7::duration[d])":                       must(expr.NewCall("subtract", []expr.Expr{col(0, "date"), week})),
		"struct_field(c#0, 1::int64)":                         must(expr.NewField(col(0, "struct<a:int8,b:date>"), 1)),
	} {
		require.Equal(t, want, e.String())
	}

	_, err := expr.NewInt(typeNamed("decimal(2,0)"), 100)
	require.ErrorIs(t, err, types.ErrOverflow)
	_, err = expr.NewInt(typeNamed("float64"), 1)
	require.ErrorIs(t, err, types.ErrInvalidType)
	_, err = expr.NewString("\xff")
	require.ErrorIs(t, err, types.ErrInvalidArgument)
	_, err = expr.NewList(typeNamed("int8"), []*expr.Literal{cents})
	require.ErrorIs(t, err, types.ErrTypeMismatch)
	_, err = expr.NewField(col(0, "struct<a:int8>"), -1)
	require.ErrorIs(t, err, types.ErrOutOfRange)
}

func TestKeyLists(t *testing.T) {
	setKeys := func(dictionary string, keys ...*expr.Literal) (expr.Expr, error) {
		return expr.NewCall(expr.SetKeys, []expr.Expr{col(0, dictionary), must(expr.NewList(typeNamed("int64"), keys))})
	}
	e := must(setKeys("dictionary<uint8>", expr.Int64(9), expr.Int64(3)))
	require.Equal(t, "set_keys(c#0, [9, 3]::list<uint8>)", e.String())
	require.True(t, expr.NeedsWholeColumn(must(expr.NewCall("is_null", []expr.Expr{e}))))

	_, err := setKeys("dictionary<int32>", expr.Int64(1))
	require.ErrorIs(t, err, types.ErrTypeMismatch)
	_, err = setKeys("dictionary<uint8>", expr.Int64(-1))
	require.ErrorIs(t, err, types.ErrTypeMismatch)
	_, err = setKeys("dictionary<int64>", expr.Null(types.DataType{}))
	require.ErrorIs(t, err, types.ErrHasNulls)
}

func TestRewrite(t *testing.T) {
	kept := must(resolve("is_nan float32"))
	e := must(expr.NewCall("and", []expr.Expr{kept, must(expr.NewCall("and", []expr.Expr{must(resolve("lt int8 int8")), col(4, "bool")}))}))
	require.Equal(t, []int{0, 1, 4}, expr.Columns(e, nil))
	require.Len(t, expr.Conjuncts(e), 3)

	rewritten := must(expr.Rewrite(e, func(node expr.Expr) (expr.Expr, error) {
		if c, ok := node.(*expr.Column); ok && c.Index() == 1 {
			return expr.Float64(0.5), nil
		}
		return node, nil
	}))
	require.Equal(t, "and(is_nan(c#0), and(lt(cast(c#0 as float64), 0.5::float64), c#4))", rewritten.String())
	require.Same(t, kept, expr.Conjuncts(rewritten)[0])
}

func TestLimits(t *testing.T) {
	grow := func(copies int) (steps int, err error) {
		for e := expr.Expr(col(0, "bool")); ; steps++ {
			if e, err = expr.NewCall("and", []expr.Expr{e, e}[:copies]); err != nil {
				return steps, err
			}
		}
	}
	steps, err := grow(1)
	require.ErrorIs(t, err, types.ErrUnsupported)
	require.Equal(t, expr.MaxDepth, steps)
	steps, err = grow(2)
	require.ErrorIs(t, err, types.ErrUnsupported)
	require.Equal(t, 11, steps, "a shared subtree counts each time")
}

func TestNamesAreUnique(t *testing.T) {
	for _, family := range expr.Families() {
		for _, f := range family.Functions {
			for _, name := range append([]string{f.Name}, f.Aliases...) {
				require.Same(t, f, must(expr.Lookup(name)))
			}
		}
	}
}

func TestIntegersConvertOnlyWithinRange(t *testing.T) {
	for id, most := range map[types.ID]int64{types.Int8: 127, types.Int16: 32767, types.Int32: 2147483647} {
		for value, fits := range map[int64]bool{most: true, most + 1: false, -most - 1: true, -most - 2: false, -1: true} {
			converted, ok := expr.Int64(value).Convert(types.Of(id))
			require.Equal(t, fits, ok, value)
			if ok {
				require.Equal(t, fmt.Sprint(value), converted.Int().String())
			}
		}
	}
}
