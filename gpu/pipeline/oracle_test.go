package pipeline_test

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"warpflight/gpu/expr"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

// The oracle evaluates an expression on one row. It takes types from the tree
// and nothing else. A value is nil, a bool, a string, a float64, a *big.Rat
// (an exact number, or a time in nanoseconds) or an error kind.

const (
	second = int64(1e9)
	day    = 86400 * second
)

var (
	errOverflow = types.ErrOverflow
	errInvalid  = types.ErrInvalidArgument
)

func rat(v int64) *big.Rat { return big.NewRat(v, 1) }

func ten(power int32) *big.Rat {
	v := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(power, -power))), nil))
	if power < 0 {
		return v.Inv(v)
	}
	return v
}

// unit is what a stored 1 is worth.
func unit(t types.DataType) *big.Rat {
	ticks := []int64{day, second, 1e6, 1e3, 1}
	switch {
	case t.IsTimestamp():
		return rat(ticks[t.ID-types.TimestampDays])
	case t.IsDuration():
		return rat(ticks[t.ID-types.DurationDays])
	}
	return ten(-t.Scale)
}

// limits are the least and the greatest stored value.
func limits(t types.DataType) (low, high *big.Int) {
	end := new(big.Int).Lsh(big.NewInt(1), uint(8*t.Width()))
	switch {
	case t.IsFixedPoint():
		high = new(big.Int).Sub(ten(t.Precision).Num(), big.NewInt(1))
		return new(big.Int).Neg(high), high
	case t.TimeOfDay:
		return new(big.Int), big.NewInt(day/unit(t).Num().Int64() - 1)
	case t.IsUnsigned():
		return new(big.Int), end.Sub(end, big.NewInt(1))
	}
	end.Rsh(end, 1)
	return new(big.Int).Neg(end), end.Sub(end, big.NewInt(1))
}

func scaled(stored *big.Int, t types.DataType) *big.Rat {
	return new(big.Rat).Mul(new(big.Rat).SetInt(stored), unit(t))
}

// fromColumn and toColumn convert from and to the values of gputest.
func fromColumn(t types.DataType, v any) any {
	switch v := v.(type) {
	case int64:
		return scaled(big.NewInt(v), t)
	case uint64:
		return scaled(new(big.Int).SetUint64(v), t)
	case decimal128.Num:
		return scaled(v.BigInt(), t)
	case float32:
		return float64(v)
	}
	return v
}

func toColumn(t types.DataType, v any) any {
	if f, ok := v.(float64); ok && t.ID == types.Float32 {
		return float32(f)
	}
	r, ok := v.(*big.Rat)
	if !ok {
		return v
	}
	stored := new(big.Rat).Quo(r, unit(t)).Num()
	switch {
	case t.ID == types.Decimal128:
		return decimal128.FromBigInt(stored)
	case t.IsUnsigned():
		return stored.Uint64()
	}
	return stored.Int64()
}

func literalValue(l *expr.Literal) any {
	switch t := l.Type(); {
	case l.IsNull():
		return nil
	case t.ID == types.List:
		items := []any{}
		for _, e := range l.Elements() {
			items = append(items, literalValue(e))
		}
		return items
	case t.ID == types.String:
		return l.Text()
	case t.IsBoolean():
		return l.Bool()
	case t.IsFloatingPoint():
		return l.Float()
	default:
		return scaled(l.Int(), t)
	}
}

type rounding func(*big.Rat) *big.Int

func truncate(v *big.Rat) *big.Int { return new(big.Int).Quo(v.Num(), v.Denom()) }
func floor(v *big.Rat) *big.Int    { return new(big.Int).Div(v.Num(), v.Denom()) }
func halfAway(v *big.Rat) *big.Int {
	return truncate(new(big.Rat).Add(v, big.NewRat(int64(v.Sign()), 2)))
}

// fit rounds v to type t and treats an overflow as the option says.
func fit(v *big.Rat, t types.DataType, round rounding, overflow string) any {
	stored := round(new(big.Rat).Quo(v, unit(t)))
	low, high := limits(t)
	switch {
	case stored.Cmp(low) >= 0 && stored.Cmp(high) <= 0:
	case overflow == "SILENT" && !t.IsFixedPoint():
		span := new(big.Int).Lsh(big.NewInt(1), uint(8*t.Width()))
		stored.Sub(stored, low).Mod(stored, span).Add(stored, low)
	case overflow != "SILENT" && overflow != "SATURATE":
		return errOverflow
	case stored.Sign() < 0:
		stored = low
	default:
		stored = high
	}
	return scaled(stored, t)
}

func isError(v any) bool { _, ok := v.(error); return ok }

func as[T any](v any) T {
	t, _ := v.(T)
	return t
}

// nearest is v as a float of type t.
func nearest(v any, t types.DataType) float64 {
	r, exact := v.(*big.Rat)
	switch {
	case !exact && t.ID == types.Float32:
		return float64(float32(as[float64](v)))
	case !exact:
		return as[float64](v)
	case t.ID == types.Float32:
		f, _ := r.Float32()
		return float64(f)
	}
	f, _ := r.Float64()
	return f
}

func order(a, b any) int {
	x, exactA := a.(*big.Rat)
	y, exactB := b.(*big.Rat)
	switch {
	case exactA && exactB:
		return x.Cmp(y)
	case exactA || exactB:
		return gputest.Compare(nearest(a, types.Of(types.Float64)), nearest(b, types.Of(types.Float64)))
	}
	return gputest.Compare(a, b)
}

func evaluate(e expr.Expr, row []any) any {
	c, ok := e.(*expr.Call)
	if !ok {
		if l, ok := e.(*expr.Literal); ok {
			return literalValue(l)
		}
		return row[as[*expr.Column](e).Index()]
	}
	args := make([]any, len(c.Args()))
	for i, arg := range c.Args() {
		args[i] = evaluate(arg, row)
	}
	if v, ok := lazy(c.Function().Name, args); ok {
		return v
	}
	if i := slices.IndexFunc(args, isError); i >= 0 {
		return args[i]
	}
	if v, ok := nullAware(c.Function().Name, args); ok {
		return v
	}
	if slices.Contains(args, nil) {
		return nil
	}
	if v, ok := predicate(c.Function().Name, args); ok {
		return v
	}
	switch {
	case c.Function().Name == "cast":
		return castValue(args[0], expr.ValueType(c.Args()[0].Type()), c.Type(), c.Option("on_failure"))
	case c.Type().IsFloatingPoint():
		return floatArithmetic(c, as[float64](args[0]), as[float64](args[len(args)-1]))
	}
	return exactArithmetic(c, as[*big.Rat](args[0]), as[*big.Rat](args[len(args)-1]))
}

// lazy evaluates the functions that can pass over an error.
func lazy(name string, args []any) (any, bool) {
	switch name {
	case "and", "or", "and_not":
		if name == "and_not" && args[1] != nil && !isError(args[1]) {
			args[1] = !as[bool](args[1])
		}
		settles := name == "or"
		if slices.Contains(args, any(settles)) {
			return settles, true
		} else if i := slices.IndexFunc(args, isError); i >= 0 {
			return args[i], true
		} else if slices.Contains(args, nil) {
			return nil, true
		}
		return !settles, true
	case "coalesce":
		return cmp.Or(args...), true
	case "case":
		for ; len(args) > 1; args = args[2:] {
			if isError(args[0]) {
				return args[0], true
			} else if as[bool](args[0]) {
				return args[1], true
			}
		}
		return args[0], true
	}
	return nil, false
}

func nullAware(name string, args []any) (any, bool) {
	x, y := args[0], args[len(args)-1]
	same := func(a, b any) bool { return (a == nil) == (b == nil) && (a == nil || order(a, b) == 0) }
	positive := !strings.Contains(name, "_not_")
	switch strings.Replace(name, "_not_", "_", 1) {
	case "is_null":
		return (x == nil) == positive, true
	case "is_true":
		return (x == any(true)) == positive, true
	case "is_false":
		return (x == any(false)) == positive, true
	case "is_distinct_from":
		return same(x, y) != positive, true
	case "nullif":
		if same(x, y) {
			return nil, true
		}
		return x, true
	case "least_skip_null", "greatest_skip_null":
		if args = slices.DeleteFunc(args, func(v any) bool { return v == nil }); len(args) == 0 {
			return nil, true
		}
		return predicate(strings.TrimSuffix(name, "_skip_null"), args)
	}
	return nil, false
}

func predicate(name string, args []any) (any, bool) {
	x, y := args[0], args[min(1, len(args)-1)]
	if signs, ok := map[string][]int{
		"equal": {0}, "not_equal": {-1, 1}, "xor": {-1, 1}, "lt": {-1}, "lte": {-1, 0}, "gt": {1}, "gte": {0, 1},
	}[name]; ok {
		return slices.Contains(signs, order(x, y)), true
	}
	f := as[float64](x)
	switch name {
	case "between":
		return order(x, y) >= 0 && order(x, args[2]) <= 0, true
	case "in":
		return member(x, as[[]any](y)), true
	case "not":
		return !as[bool](x), true
	case "is_nan":
		return math.IsNaN(f), true
	case "is_infinite":
		return math.IsInf(f, 0), true
	case "is_finite":
		return !math.IsInf(f, 0) && !math.IsNaN(f), true
	case "least":
		return slices.MinFunc(args, order), true
	case "greatest":
		return slices.MaxFunc(args, order), true
	}
	return nil, false
}

func member(x any, list []any) any {
	switch {
	case x != nil && slices.ContainsFunc(list, func(e any) bool { return e != nil && order(x, e) == 0 }):
		return true
	case x == nil || slices.Contains(list, nil):
		return nil
	}
	return false
}

// failed is the outcome of a fault under an option's value.
func failed(option string, otherwise any) any {
	switch option {
	case "ERROR":
		return errInvalid
	case "NULL":
		return nil
	}
	return otherwise
}

func exactArithmetic(c *expr.Call, x, y *big.Rat) any {
	name, v, round := c.Function().Name, new(big.Rat), halfAway
	if (name == "divide" || name == "modulus") && y.Sign() == 0 {
		return failed(cmp.Or(c.Option("on_division_by_zero"), c.Option("on_domain_error"), "ERROR"), nil)
	}
	switch name {
	case "add":
		v.Add(x, y)
	case "subtract":
		v.Sub(x, y)
	case "multiply":
		v.Mul(x, y)
	case "divide":
		if v.Quo(x, y); c.Args()[0].Type().IsIndexType() && c.Args()[1].Type().IsIndexType() {
			round = truncate
		}
	case "modulus":
		whole := truncate
		if c.Option("division_type") == "FLOOR" {
			whole = floor
		}
		v.Sub(x, v.Mul(y, v.SetInt(whole(v.Quo(x, y)))))
	case "negate":
		v.Neg(x)
	case "abs":
		v.Abs(x)
	case "sign":
		v.SetInt64(int64(x.Sign()))
	default:
		panic("the oracle lacks " + name)
	}
	return fit(v, c.Type(), round, c.Option("overflow"))
}

// floatArithmetic may work in float64 for float32 too: with over twice the
// digits, rounding twice gives the same as rounding once.
func floatArithmetic(c *expr.Call, x, y float64) any {
	name, domain := c.Function().Name, c.Option("on_domain_error")
	sign := x
	if x != 0 && !math.IsNaN(x) {
		sign = math.Copysign(1, x)
	}
	remainder := math.Mod(x, y)
	if c.Option("division_type") == "FLOOR" && remainder != 0 && (remainder < 0) != (y < 0) {
		remainder += y
	}
	v := nearest(map[string]float64{
		"add": x + y, "subtract": x - y, "multiply": x * y, "divide": x / y, "modulus": remainder,
		"negate": -x, "abs": math.Abs(x), "sign": sign,
	}[name], c.Type())
	byZero := y == 0 && !math.IsNaN(x)
	switch {
	case name == "divide" && byZero && c.Option("on_division_by_zero") == "LIMIT":
		return math.Copysign(1, x) / y
	case name == "divide" && byZero:
		return failed(cmp.Or(c.Option("on_division_by_zero"), "ERROR"), v)
	case name == "modulus" && byZero:
		return failed(cmp.Or(domain, "ERROR"), v)
	case math.IsNaN(v) || name == "modulus" && math.IsInf(y, 0):
		return failed(domain, v)
	}
	return v
}
