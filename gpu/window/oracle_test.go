package window_test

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

// oracle evaluates calls on columns and literals by their definitions, in quadratic time.
type oracle struct {
	columns          []gputest.Values
	partition, order []gputest.OrderKey
}

func (o oracle) value(e expr.Expr, row int) any {
	switch e := e.(type) {
	case *expr.Column:
		return o.columns[e.Index()].Rows[row]
	case *expr.Literal:
		if e.IsNull() {
			return nil
		} else if e.Type().ID == types.String {
			return e.Text()
		}
		return e.Int().Int64()
	}
	call, _ := e.(*expr.Call) // A cast that changes no value, or makes it a float64.
	v := o.value(call.Args()[0], row)
	if v != nil && e.Type().IsFloatingPoint() {
		v, _ = exact(v, call.Args()[0].Type()).Float64()
	}
	return v
}

// exact returns a finite number, or a time in nanoseconds.
func exact(v any, t types.DataType) *big.Rat {
	out := new(big.Rat)
	switch v := v.(type) {
	case float64:
		return out.SetFloat64(v)
	case int64:
		out.SetInt64(v)
	case uint64:
		out.SetUint64(v)
	case decimal128.Num:
		out.SetInt(v.BigInt())
	}
	unit := map[types.ID]int64{types.TimestampDays: 86400e9, types.TimestampMilliseconds: 1e6, types.DurationSeconds: 1e9}[t.ID]
	return out.Mul(out, big.NewRat(max(unit, 1), int64(math.Pow10(int(t.Scale)))))
}

func (o oracle) evaluate(w *expr.Window) gputest.Values {
	n := len(o.columns[0].Rows)
	out := gputest.Values{Type: w.Type(), Rows: make([]any, n)}
	for sorted := gputest.SortedOrder(slices.Concat(o.partition, o.order), n); len(sorted) > 0; {
		size := 1
		for size < len(sorted) && gputest.CompareRows(o.partition, sorted[0], sorted[size]) == 0 {
			size++
		}
		for i, row := range sorted[:size] {
			out.Rows[row] = o.at(w, sorted[:size], i)
		}
		sorted = sorted[size:]
	}
	return out
}

// beyond says whether place j of a partition is before (-1), at or after the bound of place i.
func (o oracle) beyond(f expr.Frame, b expr.Bound, rows []int, i, j int) int {
	var offset *big.Rat
	switch {
	case !b.HasOffset() && f.Range:
		return gputest.CompareRows(o.order, rows[j], rows[i])
	case !b.HasOffset():
		return j - i
	case b.Offset.Type().IsFloatingPoint():
		offset = new(big.Rat).SetFloat64(b.Offset.Float())
	default:
		offset = exact(decimal128.FromBigInt(b.Offset.Int()), b.Offset.Type())
	}
	if b.Kind == expr.Preceding {
		offset.Neg(offset)
	}
	if !f.Range {
		return big.NewRat(int64(j-i), 1).Cmp(offset)
	}
	key := o.order[0]
	t := expr.ValueType(key.Type)
	own, other := exact(key.Rows[rows[i]], t), exact(key.Rows[rows[j]], t)
	if key.Rows[rows[i]] == nil || key.Rows[rows[j]] == nil || own == nil || other == nil {
		return gputest.CompareRows(o.order, rows[j], rows[i])
	}
	if other.Sub(other, own); key.Descending {
		other.Neg(other)
	}
	return other.Cmp(offset)
}

func (o oracle) at(w *expr.Window, rows []int, i int) any {
	var frame []int
	before, through, groups := 0, 0, 0
	for j, row := range rows {
		if f := w.Frame; (f.Start.Kind == expr.Unbounded || o.beyond(f, f.Start, rows, i, j) >= 0) &&
			(f.End.Kind == expr.Unbounded || o.beyond(f, f.End, rows, i, j) <= 0) {
			frame = append(frame, row)
		}
		if order := gputest.CompareRows(o.order, row, rows[i]); order <= 0 {
			through, before = through+1, before-max(order, -1)
			if j == 0 || gputest.CompareRows(o.order, rows[j-1], row) != 0 {
				groups++
			}
		}
	}
	if w.Aggregate != nil {
		return o.aggregate(w.Aggregate, frame)
	}
	count := int64(1)
	if len(w.Args) > 1 || w.Name == "ntile" {
		var valid bool
		if count, valid = o.value(w.Args[min(len(w.Args)-1, 1)], rows[i]).(int64); !valid {
			return nil
		}
	}
	if w.Name == "ntile" {
		var buckets []int64
		for j := range rows {
			buckets = append(buckets, int64(j)%count+1)
		}
		slices.Sort(buckets)
		return buckets[i]
	}
	at, isChoice := map[string]int64{
		"lag": int64(i) - count, "lead": int64(i) + count, "first_value": 0, "nth_value": count - 1, "last_value": int64(len(frame) - 1),
	}[w.Name]
	switch {
	case !isChoice:
		return map[string]any{
			"row_number": int64(i + 1), "rank": int64(before + 1), "dense_rank": int64(groups),
			"percent_rank": float64(before) / float64(max(len(rows)-1, 1)), "cume_dist": float64(through) / float64(len(rows)),
		}[w.Name]
	case at >= 0 && at < int64(len(frame)):
		return o.value(w.Args[0], frame[at])
	case len(w.Args) == 3:
		return o.value(w.Args[2], rows[i])
	}
	return nil
}

func (o oracle) aggregate(a *expr.Aggregate, frame []int) any {
	var xs, ys []any
	for _, row := range frame {
		if a.Filter != nil && o.value(a.Filter, row) != true || slices.ContainsFunc(a.Args, func(e expr.Expr) bool { return o.value(e, row) == nil }) {
			continue
		}
		var x, y any
		if len(a.Args) > 0 {
			x, y = o.value(a.Args[0], row), o.value(a.Args[len(a.Args)-1], row)
		}
		if !a.Distinct || !slices.Contains(xs, x) {
			xs, ys = append(xs, x), append(ys, y)
		}
	}
	switch {
	case a.Name == expr.Count, a.Name == expr.Sum0 && len(xs) == 0:
		return int64(len(xs))
	case len(xs) == 0:
		return nil
	case a.Name == expr.Min, a.Name == expr.BoolAnd:
		return slices.MinFunc(xs, gputest.Compare)
	case a.Name == expr.Max, a.Name == expr.BoolOr:
		return slices.MaxFunc(xs, gputest.Compare)
	case a.Name == expr.AnyValue:
		return xs[0]
	case a.Name == expr.StringAgg:
		var texts []string
		for _, x := range xs {
			text, _ := x.(string)
			texts = append(texts, text)
		}
		return strings.Join(texts, ",")
	case a.Name == expr.Sum, a.Name == expr.Sum0, a.Name == expr.Avg, a.Name == expr.Product:
		return arithmetic(a, xs)
	}
	return statistic(a, xs, ys)
}

func arithmetic(a *expr.Aggregate, xs []any) any {
	t, combine := a.Args[0].Type(), (*big.Rat).Add
	if a.Name == expr.Product {
		combine = (*big.Rat).Mul
	}
	total := exact(xs[0], t)
	for _, x := range xs[1:] {
		combine(total, total, exact(x, t))
	}
	if a.Name == expr.Avg {
		total.Quo(total, big.NewRat(int64(len(xs)), 1))
	}
	switch {
	case t.IsFloatingPoint():
		f, _ := total.Float64()
		return f
	case t.IsFixedPoint():
		digits, _ := new(big.Int).SetString(strings.Replace(total.FloatString(int(a.Type().Scale)), ".", "", 1), 10)
		return decimal128.FromBigInt(digits)
	}
	return new(big.Int).Quo(total.Num(), total.Denom()).Int64()
}

func statistic(a *expr.Aggregate, xs, ys []any) any {
	comoment := func(xs, ys []any) float64 {
		sumX, sumY, products := new(big.Rat), new(big.Rat), new(big.Rat)
		for i := range xs {
			x, y := exact(xs[i], a.Type()), exact(ys[i], a.Type())
			sumX.Add(sumX, x)
			sumY.Add(sumY, y)
			products.Add(products, x.Mul(x, y))
		}
		f, _ := products.Sub(products, sumX.Mul(sumX, sumY.Quo(sumY, big.NewRat(int64(len(xs)), 1)))).Float64()
		return f
	}
	divisor := float64(len(xs) - 1)
	if a.Population() {
		divisor++
	} else if a.Name == expr.Corr {
		divisor = math.Sqrt(comoment(xs, xs) * comoment(ys, ys))
	}
	if divisor == 0 {
		return nil
	} else if a.Name == expr.StdDev || a.Name == expr.StdDevPop {
		return math.Sqrt(comoment(xs, ys) / divisor)
	}
	return comoment(xs, ys) / divisor
}
