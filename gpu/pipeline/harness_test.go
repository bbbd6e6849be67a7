package pipeline_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
)

// bench holds input columns, and checks expressions over them against the oracle.
type bench struct {
	*testing.T
	s      *cuda.Stream
	rng    *rand.Rand
	rows   int
	inputs []gputest.Values
}

func newBench(t *testing.T, rows int) *bench {
	t.Helper()
	t.Parallel()
	return &bench{T: t, s: cudatest.Stream(t), rng: gputest.Rand(t), rows: rows}
}

// typeNamed extends gputest.Type to the descriptive parts of times.
func typeNamed(name string) types.DataType {
	switch {
	case name == "months":
		return types.MonthInterval()
	case name == "date64":
		return types.DataType{ID: types.TimestampMilliseconds, Form: types.Date64}
	case strings.HasPrefix(name, "time["):
		return types.DataType{ID: gputest.Type("duration" + name[4:]).ID, TimeOfDay: true}
	case strings.HasSuffix(name, ",UTC]"):
		return types.DataType{ID: gputest.Type(strings.Replace(name, ",UTC", "", 1)).ID, TimeZone: "UTC"}
	}
	return gputest.Type(name)
}

// add makes an input column of the values.
func (b *bench) add(v gputest.Values) expr.Expr {
	b.inputs = append(b.inputs, v)
	return expr.NewColumn(len(b.inputs)-1, types.Field{Type: v.Type, Nullable: true})
}

// fill makes an input column whose values, apart from a few nulls, come from next.
func (b *bench) fill(t types.DataType, next func() any) expr.Expr {
	v := gputest.Values{Type: t, Rows: make([]any, b.rows)}
	for i := range v.Rows {
		if b.rng.IntN(12) > 0 {
			v.Rows[i] = toColumn(expr.ValueType(t), next())
		}
	}
	return b.add(v)
}

// random makes an input column of the named type.
func (b *bench) random(name string) expr.Expr {
	t := typeNamed(name)
	return b.fill(t, func() any { return b.value(expr.ValueType(t)) })
}

// value is an oracle value of type t, with edge cases and repeats likely.
func (b *bench) value(t types.DataType) any {
	switch {
	case t.ID == types.Empty:
		return nil
	case t.IsBoolean():
		return b.rng.IntN(2) == 0
	case t.ID == types.String:
		return gputest.Pick(b.rng, "", "a", "ab", "é", "a\x00", "a long shared prefix ") + gputest.Pick(b.rng, "", "", "b", "z")
	case t.IsFloatingPoint():
		return nearest(b.float(t), t)
	case t.Form == types.Date64:
		return scaled(b.stored(types.Of(types.Int32)), types.Of(types.TimestampDays))
	}
	return scaled(b.stored(t), t)
}

func (b *bench) float(t types.DataType) float64 {
	anyBits := math.Float64frombits(b.rng.Uint64())
	if t.ID == types.Float32 {
		anyBits = float64(math.Float32frombits(b.rng.Uint32()))
	}
	edge := gputest.Pick(b.rng, 0, 0, 1, math.NaN(), math.Inf(1), math.MaxFloat64, math.MaxFloat32, 5e-324, 1e-45,
		0x1p63, 0x1p64, 0x1p31-0.5, 0x1p53+2, 1e23, 1e38, 0.1)
	v := gputest.Pick(b.rng, edge, edge, anyBits, float64(b.rng.IntN(600))/8, math.Ldexp(1, b.rng.IntN(260)-130),
		math.Ldexp(b.rng.Float64(), b.rng.IntN(260)-130), math.Pow10(b.rng.IntN(50)-25))
	return math.Copysign(v, b.rng.NormFloat64())
}

func (b *bench) stored(t types.DataType) *big.Int {
	low, high := limits(t)
	wide := new(big.Int).Lsh(new(big.Int).SetUint64(b.rng.Uint64()), 64)
	wide.Or(wide, new(big.Int).SetUint64(b.rng.Uint64())).Mod(wide, high)
	round := ten(b.rng.Int32N(int32(len(high.String())))).Num()
	v := gputest.Pick(b.rng, new(big.Int), wide, new(big.Int).Rsh(wide, b.rng.UintN(uint(high.BitLen()))), high,
		new(big.Int).Mul(round, big.NewInt(gputest.Pick[int64](b.rng, 1, 5, 15))),
		new(big.Int).Lsh(big.NewInt(1), b.rng.UintN(uint(high.BitLen()))),
		truncate(new(big.Rat).Quo(rat(b.rng.Int64N(4)), unit(t))))
	v = new(big.Int).Add(v, big.NewInt(gputest.Pick[int64](b.rng, 0, 0, 0, 1, -1)))
	if b.rng.IntN(2) == 0 && low.Sign() < 0 {
		v.Neg(v)
	}
	if v.Cmp(low) < 0 || v.Cmp(high) > 0 {
		return low
	}
	return v
}

// literal is an oracle value as a literal.
func (b *bench) literal(t types.DataType, value any) expr.Expr {
	switch v := toColumn(t, value).(type) {
	case nil:
		return expr.Null(t)
	case bool:
		return expr.Bool(v)
	case float32:
		return expr.Float32(v)
	case float64:
		return expr.Float64(v)
	case string:
		return b.must(expr.NewString(v))
	}
	return b.must(expr.NewBigInt(t, new(big.Rat).Quo(as[*big.Rat](value), unit(t)).Num()))
}

func (b *bench) must(e expr.Expr, err error) expr.Expr {
	b.Helper()
	require.NoError(b, err)
	return e
}

// call takes a name with options, as in "add overflow=SILENT".
func (b *bench) call(function string, args ...expr.Expr) expr.Expr {
	b.Helper()
	words := strings.Fields(function)
	var options []expr.Option
	for _, word := range words[1:] {
		name, value, _ := strings.Cut(word, "=")
		options = append(options, expr.Option{Name: name, Values: []string{value}})
	}
	return b.must(expr.NewCall(words[0], args, options...))
}

func (b *bench) cast(e expr.Expr, to string, mode expr.CastMode) expr.Expr {
	b.Helper()
	return b.must(expr.NewCast(e, typeNamed(to), mode))
}

func (b *bench) row(i int) []any {
	row := make([]any, len(b.inputs))
	for j, v := range b.inputs {
		row[j] = fromColumn(expr.ValueType(v.Type), v.Rows[i])
	}
	return row
}

// upload lays the values out awkwardly. Every column gets a bitmap, so slices share kernels.
func (b *bench) upload(values ...gputest.Values) *column.Table {
	return gputest.Layout{Rand: b.rng, Sliced: true, Junk: true, MessyKeys: true}.Table(b.T, b.s, values...)
}

func (b *bench) run(p pipeline.Pipeline, input *column.Table, rows int) ([]gputest.Values, error) {
	b.Helper()
	output, count, err := p.Run(b.Context(), b.s, input, rows)
	if err != nil {
		return nil, err
	}
	defer output.Release()
	require.Equal(b, len(p.Outputs), output.NumCols())
	for i, c := range output.Columns() {
		require.Equal(b, count, c.Len())
		require.True(b, c.Type().Identical(p.Outputs[i].Type()), "%s gave a %s", p.Outputs[i], c.Type())
	}
	return gputest.ReadTable(b.T, b.s, output), nil
}

// requireValue tells the two zeros apart, but not NaNs.
func (b *bench) requireValue(e expr.Expr, row int, want, got any) {
	b.Helper()
	t := expr.ValueType(e.Type())
	exact := gputest.Equality{Exact: !gputest.IsNaN(want)}
	if exact.Key(t, toColumn(t, want)) == exact.Key(t, got) && (got != nil || e.Nullable()) {
		return
	}
	var inputs []any
	for _, i := range expr.Columns(e) {
		inputs = append(inputs, b.row(row)[i])
	}
	b.Fatalf("%s of %q as %s: want %v, got %v", e, inputs, t, want, fromColumn(t, got))
}

// check compares every row with the oracle. Each expression sits in a CASE
// that skips the rows on which it should fail; then some of those rows run
// alone and unguarded, through the same kernel, and must fail.
func (b *bench) check(exprs ...expr.Expr) {
	b.Helper()
	guard := types.Field{Type: types.Of(types.Bool8), Nullable: true}
	var p pipeline.Pipeline
	want, guards := make([][]any, len(exprs)), make([]gputest.Values, len(exprs))
	for i, e := range exprs {
		p.Outputs = append(p.Outputs, b.call("case", expr.NewColumn(len(b.inputs)+i, guard), e, expr.Null(e.Type())))
		guards[i].Type = guard.Type
	}
	for r := range b.rows {
		row := b.row(r)
		for i, e := range exprs {
			v := evaluate(e, row)
			want[i], guards[i].Rows = append(want[i], v), append(guards[i].Rows, !isError(v))
		}
	}
	input := b.upload(slices.Concat(b.inputs, guards)...)
	got, err := b.run(p, input, b.rows)
	require.NoError(b, err)
	flags := b.upload(gputest.Col(guard.Type, false), gputest.Col(guard.Type, true)).Columns()
	for i, e := range exprs {
		failures := 0
		for r, v := range want[i] {
			if kind, fails := v.(error); !fails {
				b.requireValue(e, r, v, got[i].Rows[r])
			} else if failures++; failures <= 4 {
				require.True(b, expr.CanFail(e), "%s", e)
				open := slices.Repeat(flags[:1], len(exprs))
				open[i] = flags[1]
				require.ErrorIs(b, b.runRow(p, input, r, open), kind, "%s on %q", e, b.row(r))
			}
		}
	}
}

func (b *bench) runRow(p pipeline.Pipeline, input *column.Table, row int, guards []*column.Column) error {
	b.Helper()
	slice, err := input.Slice(row, 1)
	require.NoError(b, err)
	defer slice.Release()
	table, err := column.NewTable(column.RetainAll(slices.Concat(slice.Columns()[:len(b.inputs)], guards))...)
	require.NoError(b, err)
	defer table.Release()
	_, err = b.run(p, table, 1)
	return err
}
