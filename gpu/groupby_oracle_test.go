package gpu_test

import (
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

// measureSpec is a measure over bare columns, as both the oracle and the product take it.
type measureSpec struct {
	name     string
	columns  []int
	distinct bool
	filter   []int // At most one boolean column.
	options  []expr.Option
	// A literal argument goes after the columns, or before them if bins is set.
	literal   expr.Expr
	bins      bool
	fractions []float64
}

func (m measureSpec) option(name, otherwise string) string {
	for _, o := range m.options {
		if o.Name == name {
			return o.Values[0]
		}
	}
	return otherwise
}

// overflowed is the oracle's answer where the product must fail.
type overflowed struct{}

func exactOf(value any) *big.Int {
	switch v := value.(type) {
	case int64:
		return big.NewInt(v)
	case uint64:
		return new(big.Int).SetUint64(v)
	default:
		return value.(decimal128.Num).BigInt()
	}
}

func floatOf(t types.DataType, value any) float64 {
	switch v := value.(type) {
	case float32:
		return float64(v)
	case float64:
		return v
	}
	f, _ := new(big.Rat).SetFrac(exactOf(value), tenTo(t.Scale)).Float64()
	return f
}

func tenTo(n int32) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func floatAs(t types.DataType, v float64) any {
	if t.ID == types.Float32 {
		return float32(v)
	}
	return v
}

// exactAs is v as a value of t, under an overflow option.
func exactAs(t types.DataType, v *big.Int, overflow string) any {
	one := big.NewInt(1)
	size := new(big.Int).Lsh(one, uint(8*t.Width()))
	low := new(big.Int)
	if t.IsFixedPoint() {
		low.Sub(one, tenTo(t.Precision))
		size.Sub(one, low).Sub(size, low)
	} else if !t.IsUnsigned() {
		low.Rsh(size, 1).Neg(low)
	}
	switch at := new(big.Int).Sub(v, low); {
	case at.Sign() >= 0 && at.Cmp(size) < 0:
	case overflow == "ERROR":
		return overflowed{}
	case overflow == "SILENT":
		v = at.Add(at.Mod(at, size), low)
	case at.Sign() < 0:
		v = low
	default:
		v = at.Add(low, size).Sub(at, one)
	}
	switch {
	case t.ID == types.Decimal128:
		return decimal128.FromBigInt(v)
	case t.IsUnsigned():
		return v.Uint64()
	default:
		return v.Int64()
	}
}

// countedRows returns the rows of a group that a measure takes.
func (m measureSpec) countedRows(input []values, group []int) (counted []int) {
	seen := map[string]bool{}
	for _, row := range group {
		key, counts := "", len(m.filter) == 0 || input[m.filter[0]].Rows[row] == true
		for _, c := range m.columns {
			counts = counts && input[c].Rows[row] != nil
			key += gputest.Equality{}.Key(input[c].Type, input[c].Rows[row])
		}
		if counts && !seen[key] {
			seen[key], counted = m.distinct || m.name == expr.ApproxCountDistinct, append(counted, row)
		}
	}
	return counted
}

// answer is the measure of type t over some rows. Of any_value it is the first.
func (m measureSpec) answer(t types.DataType, input []values, rows []int) any {
	if m.name == expr.Count || m.name == expr.ApproxCountDistinct {
		return int64(len(rows))
	}
	x := input[m.columns[0]].Take(rows)
	if x.Type = expr.ValueType(x.Type); len(rows) == 0 && m.name != expr.Sum0 {
		return nil
	}
	switch m.name {
	case expr.Sum, expr.Sum0, expr.Avg, expr.Product:
		return m.total(t, x)
	case expr.Min, expr.BoolAnd:
		return slices.MinFunc(x.Rows, gputest.Compare)
	case expr.Max, expr.BoolOr:
		return slices.MaxFunc(x.Rows, gputest.Compare)
	case expr.AnyValue:
		return x.Rows[0]
	case expr.Mode:
		counts := map[string]int{}
		key := func(v any) string { return gputest.Equality{}.Key(x.Type, v) }
		for _, v := range x.Rows {
			counts[key(v)]++
		}
		return slices.MaxFunc(x.Rows, func(a, b any) int { return counts[key(a)] - counts[key(b)] })
	case expr.StringAgg:
		var texts []string
		for _, v := range x.Rows {
			texts = append(texts, v.(string))
		}
		return strings.Join(texts, m.literal.(*expr.Literal).Text())
	case expr.Median:
		return quantileOf(t, x, 0.5, "MIDPOINT")
	case expr.Quantile:
		if !m.bins {
			return quantileOf(t, x, m.fractions[0], m.option("interpolation", "LINEAR"))
		}
		list := []any{}
		for _, q := range m.fractions {
			list = append(list, quantileOf(t.Elem(), x, q, m.option("interpolation", "LINEAR")))
		}
		return list
	default:
		return m.statistic(t, x, input[m.columns[len(m.columns)-1]].Take(rows))
	}
}

func (m measureSpec) total(t types.DataType, x values) any {
	exact, float, n := new(big.Int), 0.0, big.NewInt(int64(len(x.Rows)))
	if m.name == expr.Product {
		exact, float = big.NewInt(1), 1
	}
	for _, v := range x.Rows {
		switch {
		case t.IsFloatingPoint() && m.name == expr.Product:
			float *= floatOf(x.Type, v)
		case t.IsFloatingPoint():
			float += floatOf(x.Type, v)
		case m.name == expr.Product:
			exact.Mul(exact, exactOf(v))
		default:
			exact.Add(exact, exactOf(v))
		}
	}
	if m.name == expr.Avg {
		float /= float64(len(x.Rows))
		if t.IsFixedPoint() { // Halves go away from zero.
			exact.Mul(exact, tenTo(t.Scale-x.Type.Scale)).Lsh(exact, 1)
			exact.Add(exact, new(big.Int).Mul(n, big.NewInt(int64(exact.Sign()))))
			n.Lsh(n, 1)
		}
		exact.Quo(exact, n)
	}
	if t.IsFloatingPoint() {
		return floatAs(t, float)
	}
	return exactAs(t, exact, m.option("overflow", "ERROR"))
}

func quantileOf(t types.DataType, x values, q float64, interpolation string) any {
	sorted := slices.SortedFunc(slices.Values(x.Rows), gputest.Compare)
	p := q * float64(len(sorted)-1)
	low, high, f := sorted[int(p)], sorted[int(math.Ceil(p))], p-math.Floor(p)
	switch reached := max(int(math.Ceil(q*float64(len(sorted)))), 1); {
	case interpolation == "DISCRETE":
		return sorted[reached-1]
	case interpolation == "DISCRETE_DESCENDING":
		return sorted[len(sorted)-reached]
	case interpolation == "LOWER":
		return low
	case interpolation == "HIGHER":
		return high
	case interpolation == "NEAREST":
		return sorted[int(math.RoundToEven(p))]
	case t.IsFloatingPoint():
		a, b := floatOf(x.Type, low), floatOf(x.Type, high)
		if interpolation == "MIDPOINT" {
			f = 0.5
		}
		if a == b {
			return floatAs(t, a)
		}
		return floatAs(t, (1-f)*a+f*b)
	}
	a, b := exactOf(low), exactOf(high)
	if interpolation == "MIDPOINT" {
		return exactAs(t, a.Quo(a.Add(a, b), big.NewInt(2)), "ERROR")
	}
	part := new(big.Rat).SetInt(b.Sub(b, a))
	part.Add(part.Mul(part, new(big.Rat).SetFloat64(f)), big.NewRat(1, 2))
	return exactAs(t, a.Add(a, b.Div(part.Num(), part.Denom())), "ERROR")
}

// comomentOf is the sum of (x - its mean) * (y - its mean), computed exactly.
func comomentOf(x, y values) float64 {
	var sumX, sumY, sumXY big.Rat
	for i := range x.Rows {
		a, b := new(big.Rat).SetFloat64(floatOf(x.Type, x.Rows[i])), new(big.Rat).SetFloat64(floatOf(y.Type, y.Rows[i]))
		if a == nil || b == nil {
			return math.NaN()
		}
		sumX.Add(&sumX, a)
		sumY.Add(&sumY, b)
		sumXY.Add(&sumXY, a.Mul(a, b))
	}
	sumX.Mul(&sumX, &sumY).Mul(&sumX, big.NewRat(1, int64(len(x.Rows))))
	f, _ := sumXY.Sub(&sumXY, &sumX).Float64()
	return f
}

func (m measureSpec) statistic(t types.DataType, x, y values) any {
	freedom := float64(len(x.Rows) - 1)
	if strings.HasSuffix(m.name, "_pop") || m.option("distribution", "") == "POPULATION" {
		freedom++
	}
	if m.name == expr.Corr && freedom > 0 {
		freedom = math.Sqrt(comomentOf(x, x)) * math.Sqrt(comomentOf(y, y))
	}
	if freedom == 0 {
		return nil
	}
	v := comomentOf(x, y) / freedom
	if m.name == expr.StdDev || m.name == expr.StdDevPop {
		v = math.Sqrt(v)
	}
	return floatAs(t, v)
}

// groupsOf returns the rows of each key, by groupKey.
func groupsOf(input []values, keys []int) map[string][]int {
	groups := map[string][]int{}
	if len(keys) == 0 {
		groups[""] = nil
	}
	for row := range input[0].Rows {
		key := groupKey(input, keys, row)
		groups[key] = append(groups[key], row)
	}
	return groups
}

func groupKey(table []values, keys []int, row int) (key string) {
	for _, k := range keys {
		key += gputest.Equality{}.Key(expr.ValueType(table[k].Type), table[k].Rows[row])
	}
	return key
}
