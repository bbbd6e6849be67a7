package pipeline_test

import (
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"

	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

const manyRows = 700

// apply calls each function on the same arguments.
func (b *bench) apply(functions []string, args ...expr.Expr) []expr.Expr {
	b.Helper()
	calls := make([]expr.Expr, len(functions))
	for i, f := range functions {
		calls[i] = b.call(f, args...)
	}
	return calls
}

// each calls the functions on random columns of each list of types, as in "int8 int64".
func (b *bench) each(functions []string, signatures ...string) []expr.Expr {
	b.Helper()
	var calls []expr.Expr
	for _, signature := range signatures {
		var args []expr.Expr
		for name := range strings.FieldsSeq(signature) {
			args = append(args, b.random(name))
		}
		calls = append(calls, b.apply(functions, args...)...)
	}
	return calls
}

var arithmetic = []string{"add", "subtract", "multiply", "divide", "modulus"}

func TestIntegerArithmetic(t *testing.T) {
	b := newBench(t, manyRows)
	b.check(b.each(arithmetic, "int8 int8", "int32 int16", "int64 int64", "uint16 uint16", "uint32 uint8",
		"uint64 uint64", "uint32 int8", "uint64 int64")...)
}

func TestIntegerOptions(t *testing.T) {
	b := newBench(t, manyRows)
	options := []string{"modulus division_type=FLOOR on_domain_error=NULL"}
	for _, overflow := range []string{" overflow=SILENT", " overflow=SATURATE"} {
		options = append(options, "add"+overflow, "subtract"+overflow, "multiply"+overflow, "divide on_division_by_zero=NULL"+overflow)
	}
	b.check(b.each(options, "int8 int8", "int64 int64", "uint32 uint32")...)
}

func TestSigns(t *testing.T) {
	b := newBench(t, manyRows)
	b.check(append(b.each([]string{"negate", "abs", "sign"}, "int8", "uint64", "float32", "float64", "decimal(38,2)", "decimal32(5,5)"),
		b.each([]string{"negate overflow=SATURATE", "abs overflow=SILENT"}, "int64", "duration[s]")...)...)
}

func TestFloatArithmetic(t *testing.T) {
	b := newBench(t, manyRows)
	options := []string{
		"divide on_division_by_zero=IEEE on_domain_error=NULL", "divide on_division_by_zero=LIMIT on_domain_error=ERROR",
		"divide on_division_by_zero=NULL", "modulus division_type=FLOOR on_domain_error=NULL", "modulus on_domain_error=NAN",
	}
	b.check(append(b.each(arithmetic, "float32 float32", "float64 float64", "int64 float32", "float64 decimal(20,4)"),
		b.each(options, "float32 float32", "float64 float64")...)...)
}

func TestDecimalArithmetic(t *testing.T) {
	for name, signatures := range map[string][]string{
		"narrow": {"decimal(6,2) decimal(3,1)", "decimal(15,2) decimal(16,2)", "decimal32(9,4) int32", "decimal64(17,0) decimal64(18,18)"},
		"wide":   {"decimal(38,12) decimal(38,12)", "decimal(38,0) decimal(38,38)", "decimal(38,30) decimal(38,0)", "decimal(32,4) decimal(16,2)"},
		"odd":    {"decimal(5,-3) decimal(4,9)", "uint64 decimal(18,3)", "decimal(37,0) decimal(37,0)", "decimal(38,38) decimal(38,38)"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, manyRows)
			b.check(b.each(append([]string{"modulus division_type=FLOOR", "multiply overflow=SATURATE"}, arithmetic...), signatures...)...)
		})
	}
}

func TestTemporalArithmetic(t *testing.T) {
	b := newBench(t, manyRows)
	b.check(append(b.each([]string{"add", "subtract"}, "date duration[d]", "date duration[us]", "date64 duration[d]",
		"timestamp[s] duration[ns]", "timestamp[us,UTC] duration[s]", "duration[ms] duration[d]"),
		append(b.each([]string{"subtract"}, "timestamp[ns] timestamp[ms]", "timestamp[s] date"),
			b.each([]string{"add overflow=SATURATE"}, "duration[s] timestamp[ms]")...)...)...)
}

func TestComparisons(t *testing.T) {
	b := newBench(t, manyRows)
	b.check(append(
		b.each([]string{"equal", "not_equal", "lt", "lte", "gt", "gte", "is_distinct_from", "is_not_distinct_from", "nullif"},
			"float64 float32", "string dictionary<string>", "int64 uint64"),
		b.each([]string{"between"}, "decimal(38,0) decimal(38,20) int64", "float32 int8 float64", "date timestamp[ns] timestamp[s]")...)...)
}

func TestComparisonsOfMixedTypes(t *testing.T) {
	b := newBench(t, manyRows)
	b.check(b.each([]string{"lt", "nullif"}, "int8 uint8", "bool bool", "decimal(38,0) decimal(38,38)", "decimal(9,-20) decimal(30,30)",
		"int64 decimal(15,2)", "decimal32(4,1) decimal64(12,3)", "decimal(20,2) float64", "int32 float32", "date timestamp[ns]",
		"duration[d] duration[ns]", "time[s] time[us]", "dictionary<int32> int64", "null string", "null null", "null float64")...)
}

func TestLogic(t *testing.T) {
	b := newBench(t, 200)
	exprs := b.each([]string{"not", "and", "is_true", "is_not_true", "is_false", "is_not_false"}, "bool")
	exprs = append(exprs, b.each([]string{"and", "or", "xor", "and_not"}, "bool bool", "null dictionary<bool>")...)
	exprs = append(exprs, b.each([]string{"and", "or"}, "bool bool bool bool")...)
	exprs = append(exprs, b.each([]string{"is_nan", "is_finite", "is_infinite"}, "float32", "int64")...)
	nested := gputest.Generator{Rand: b.rng}.Column(gputest.Type("list<int32>"), b.rows)
	nested.Rows[3] = nil
	for _, e := range []expr.Expr{b.random("null"), b.random("dictionary<string>"), b.random("float64"), b.add(nested)} {
		exprs = append(exprs, b.apply([]string{"is_null", "is_not_null"}, e)...)
	}
	b.check(exprs...)
}

func TestChoices(t *testing.T) {
	b := newBench(t, 300)
	b.check(append(
		b.each([]string{"coalesce", "least", "greatest", "least_skip_null", "greatest_skip_null"},
			"int8 uint64 decimal(5,2)", "float32 float64", "string null dictionary<string>", "null null"),
		b.each([]string{"case"}, "bool string bool dictionary<string> string", "bool date null timestamp[s] null", "int32")...)...)
}

func TestUntakenSideCannotFail(t *testing.T) {
	b := newBench(t, 300)
	x, y, flag := b.random("int8"), b.random("int8"), b.random("bool")
	ratio := b.call("divide on_division_by_zero=ERROR overflow=SATURATE", x, y)
	positive := b.call("gt", ratio, expr.Int32(0))
	exprs := b.apply([]string{"and", "or", "and_not", "xor", "coalesce", "nullif"}, flag, positive)
	exprs = append(exprs, b.apply([]string{"and", "or", "and_not", "coalesce", "least_skip_null"}, positive, flag)...)
	b.check(append(exprs, b.call("case", flag, ratio, x), b.call("case", flag, x, positive, y, ratio),
		b.call("is_null", ratio), b.call("is_true", positive), ratio)...)
}

// TestIn evaluates the options as written, since binding changes the list that the oracle would see.
func TestIn(t *testing.T) {
	b := newBench(t, 300)
	var exprs []expr.Expr
	for _, c := range []struct {
		value, options string
		count          int
	}{
		{"int32", "int32", 1}, {"int8", "int64", 30}, {"uint64", "int64 decimal(25,2)", 5000}, {"decimal(38,3)", "decimal(38,20)", 200},
		{"float32", "float64", 40}, {"float64", "int32 decimal(5,1) null", 30}, {"int16", "float32", 30}, {"bool", "bool", 1},
		{"string", "string", 9}, {"dictionary<string>", "string null", 4}, {"date", "timestamp[s]", 50}, {"int8", "int8", 0},
	} {
		value := b.random(c.value)
		var options []expr.Expr
		var list []any
		for i, names := 0, strings.Fields(c.options); i < c.count; i++ {
			t := typeNamed(names[i%len(names)])
			list = append(list, b.value(t))
			options = append(options, b.literal(t, list[i]))
		}
		e := b.must(expr.NewIn(value, options))
		for r := range b.rows {
			if c.count > 0 {
				row := b.row(r)
				b.requireValue(e, r, member(evaluate(value, row), list), evaluate(e, row))
			}
		}
		exprs = append(exprs, e)
	}
	b.check(append(exprs, b.must(expr.NewIn(b.random("int8"), []expr.Expr{b.random("int64"), expr.Int32(1)})))...)
}

// casts converts a random column of each source type to each target type.
func (b *bench) casts(mode expr.CastMode, sources, targets string) []expr.Expr {
	b.Helper()
	var exprs []expr.Expr
	for from := range strings.FieldsSeq(sources) {
		x := b.random(from)
		for to := range strings.FieldsSeq(targets) {
			exprs = append(exprs, b.cast(x, to, mode))
		}
	}
	return exprs
}

func TestNumericCasts(t *testing.T) {
	const targets = "bool int8 int64 uint64 float32 float64 decimal32(9,9) decimal(38,0) decimal(38,30) decimal64(12,-4)"
	for _, sources := range []string{"bool int16 uint64", "float32 float64", "decimal(38,38) decimal(20,2) decimal(8,-30)"} {
		t.Run(sources, func(t *testing.T) {
			b := newBench(t, manyRows)
			b.check(b.casts(expr.CastError, sources, targets)...)
		})
	}
}

func TestCastModes(t *testing.T) {
	b := newBench(t, manyRows)
	b.check(append(append(b.casts(expr.CastNull, "int64 float64 decimal(12,3)", "int8 decimal(5,1)"),
		b.casts(expr.CastExact, "float64 decimal(12,3)", "bool int32 decimal(9,1)")...),
		b.casts(expr.CastExact, "timestamp[ms]", "date date64 timestamp[s]")...)...)
}

func TestTemporalCasts(t *testing.T) {
	b := newBench(t, manyRows)
	exprs := b.casts(expr.CastError, "date date64 timestamp[ms] timestamp[ns,UTC]", "date date64 timestamp[s] timestamp[us] time[ms] int32")
	exprs = append(exprs, b.casts(expr.CastError, "duration[d] duration[us] uint64", "duration[s] duration[ns]")...)
	b.check(append(exprs, b.casts(expr.CastError, "time[ms]", "time[s] time[ns]")...)...)
}

const printable = "bool int8 uint64 float32 float64 decimal(38,0) decimal(38,38) decimal32(7,2) decimal(8,-30) " +
	"date date64 time[us] timestamp[s] timestamp[ns,UTC]"

func TestCastsToText(t *testing.T) {
	b := newBench(t, 3*manyRows)
	exprs := b.casts(expr.CastError, printable, "string")
	b.check(append(exprs, b.call("coalesce", exprs[1], b.random("string"), exprs[3]), b.call("lt", exprs[1], exprs[2]))...)
}

func TestPostgresCasts(t *testing.T) {
	b := newBench(t, 3*manyRows)
	cast := func(e expr.Expr, to string) expr.Expr { return b.must(expr.NewPostgresCast(e, typeNamed(to))) }
	x := draw(b, typeNamed("float64"), func() float64 { return math.Ldexp(b.rng.NormFloat64(), b.rng.IntN(200)-150) })
	second := b.integers("int64", 0, 9)
	moment := b.call("str_concat", b.string("19700101 01:00:0"), cast(second.Expr, "string"), b.string(".5 +01"))
	b.expect(
		claim{cast(cast(x.Expr, "decimal(38,20)"), "string"), func(i int) any {
			sure, _ := new(big.Rat).SetString(fmt.Sprintf("%.15g", x.at[i]))
			rounded, _ := new(big.Rat).SetString(sure.FloatString(20)) // This drops the sign of a zero.
			return rounded.FloatString(20)
		}},
		claim{cast(cast(second.Expr, "float32"), "string"), func(i int) any { return fmt.Sprint(second.at[i]) }},
		claim{cast(cast(moment, "timestamp[s,UTC]"), "int64"), func(i int) any { return second.at[i] + 1 }},
	)
}

// text is the printed form of a random value, often with a small change.
func (b *bench) text(t types.DataType) string {
	v := b.value(t)
	text := as[string](convert(v, t, types.Of(types.String)))
	if f, ok := v.(float64); ok && !math.IsNaN(f) && math.Abs(f) < math.MaxFloat32 && b.rng.IntN(3) == 0 {
		// The point halfway to the next float is the hardest to round.
		next := math.Nextafter(f, 1)
		if t.ID == types.Float32 {
			next = float64(math.Nextafter32(float32(f), 1))
		}
		half := new(big.Rat).Add(new(big.Rat).SetFloat64(f), new(big.Rat).SetFloat64(next))
		return half.Quo(half, rat(2)).FloatString(1100) + gputest.Pick(b.rng, "", "1")
	}
	at := b.rng.IntN(len(text) + 1)
	return gputest.Pick(b.rng, text, text, " \t"+text+"\n", strings.ToUpper(text), text[:at], text[at:], "+"+text,
		text+fmt.Sprint("e", b.rng.IntN(90)-45), text+gputest.Pick(b.rng, "5", "49", "Z", ":30", " 23:59", "T01:02:03.5-0730"),
		text[:at]+gputest.Pick(b.rng, "0", "9", ".", "-", " ", "x")+text[min(at+1, len(text)):])
}

func TestCastsFromText(t *testing.T) {
	b := newBench(t, 3*manyRows)
	var exprs []expr.Expr
	for name := range strings.FieldsSeq(printable) {
		x := b.fill(types.Of(types.String), func() any { return b.text(typeNamed(name)) })
		exprs = append(exprs, b.cast(x, name, expr.CastError), b.cast(x, name, expr.CastNull))
	}
	piece := func() string {
		return gputest.Pick(b.rng, "", "a", "é", "€", "😀", "\x80", "\xc0\x80", "\xe2\x82", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xff")
	}
	bytes := b.fill(types.Binary(), func() any { return piece() + piece() })
	b.check(append(exprs, b.cast(bytes, "string", expr.CastNull), b.cast(b.random("string"), "binary", expr.CastError))...)
}
