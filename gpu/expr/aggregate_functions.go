package expr

import (
	"cmp"
	"fmt"
	"math"

	"warpflight/gpu/types"
)

// The names of the aggregate functions.
const (
	Count               = "count"
	ApproxCountDistinct = "approx_count_distinct"
	Sum                 = "sum"
	Sum0                = "sum0"
	Avg                 = "avg"
	Product             = "product"
	Min                 = "min"
	Max                 = "max"
	AnyValue            = "any_value"
	BoolAnd             = "bool_and"
	BoolOr              = "bool_or"
	Variance            = "variance"
	VariancePop         = "var_pop"
	StdDev              = "std_dev"
	StdDevPop           = "stddev_pop"
	Covariance          = "covar_samp"
	CovariancePop       = "covar_pop"
	Corr                = "corr"
	Median              = "median"
	Quantile            = "quantile"
	Mode                = "mode"
	StringAgg           = "string_agg"
)

// maxQuantiles bounds the bins that one call of quantile may ask for.
const maxQuantiles = 10000

var (
	distributionOption  = Option{"distribution", []string{"SAMPLE", "POPULATION"}}
	exactnessOption     = Option{"precision", []string{"EXACT", "APPROXIMATE"}}
	boundariesOption    = Option{"boundaries", []string{"NEITHER", "MINIMUM", "MAXIMUM", "BOTH"}}
	interpolationOption = Option{"interpolation", []string{"LINEAR", "LOWER", "HIGHER", "MIDPOINT", "NEAREST", "DISCRETE", "DISCRETE_DESCENDING"}}
	ignoreNullsOption   = Option{"ignore_nulls", []string{"TRUE", "FALSE"}}

	ignoreRepeats = []string{ApproxCountDistinct, Min, Max, AnyValue, BoolAnd, BoolOr}
)

var aggregateFunctions = asAggregates([]*Function{
	{
		Name: Count, Aliases: []string{"count_star"}, Signature: "() or (any, ...)", Doc: "The rows, or those where no argument is null.",
		Nulls: NeverNull, Options: []Option{overflowOption}, arity: atLeast(0), bind: bindCount,
	},
	{
		Name: ApproxCountDistinct, Aliases: []string{"approx_distinct"}, Signature: "(any)", Doc: "The number of distinct values. It is exact.",
		Nulls: NeverNull, arity: exactly(1), bind: bindCount,
	},
	totalling(Sum, NullIfAll, "The total, as an int64, uint64, float64, duration or decimal of 38 digits. "+
		"Only the total of exact numbers must fit, not the steps to it."),
	totalling(Sum0, NeverNull, "As `sum`, but 0 for no values."),
	{
		Name: Avg, Aliases: []string{"mean"}, Signature: "(number) or (duration)", Nulls: NullIfAll,
		Doc:      "The mean, in the type of x. That of integers is truncated. That of decimals has 38 digits and at least 6 places.",
		Fallible: true, Options: []Option{overflowOption}, arity: exactly(1), bind: bindTotal,
	},
	{
		Name: Product, Signature: "(number)", Doc: "The product, in the type of x, or as a float64 for decimals.", Nulls: NullIfAll,
		Fallible: true, Options: []Option{overflowOption, roundingOption}, arity: exactly(1), bind: bindProduct,
	},
	{Name: Min, Signature: "(any scalar)", Doc: "The least value.", Nulls: NullIfAll, arity: exactly(1), bind: bindOrderedValue},
	{Name: Max, Signature: "(any scalar)", Doc: "The greatest value.", Nulls: NullIfAll, arity: exactly(1), bind: bindOrderedValue},
	{
		Name: AnyValue, Aliases: []string{"arbitrary"}, Signature: "(any)", Doc: "Some value that is not null.",
		Nulls: NullIfAll, Options: []Option{ignoreNullsOption}, arity: exactly(1),
		bind: func(c *Call) error {
			c.typ = c.argType(0)
			return nil
		},
	},
	{Name: BoolAnd, Aliases: []string{"every"}, Signature: "(boolean)", Doc: "Whether all are true.", Nulls: NullIfAll, arity: exactly(1), bind: bindVote},
	{Name: BoolOr, Signature: "(boolean)", Doc: "Whether any is true.", Nulls: NullIfAll, arity: exactly(1), bind: bindVote},
	moment(Variance, 1, "The variance, by default of a sample: null for one value.", []Option{distributionOption}, "var", "var_samp", "var_sample"),
	moment(VariancePop, 1, "The variance of a population.", nil, "var_population"),
	moment(StdDev, 1, "The square root of `variance`.", []Option{distributionOption}, "stddev", "stddev_samp"),
	moment(StdDevPop, 1, "The square root of `var_pop`.", nil),
	moment(Covariance, 2, "The covariance of a sample: null for one pair.", nil, "covar"),
	moment(CovariancePop, 2, "The covariance of a population.", nil),
	moment(Corr, 2, "Pearson's correlation. Null if x or y does not vary.", nil),
	{
		Name: Median, Aliases: []string{"approx_median"}, Signature: "(number) or (duration)", Nulls: NullIfAll,
		Doc:     "The middle value or the mean of the middle two, in the type of x, so truncated unless that is a float. It is always exact.",
		Options: []Option{exactnessOption}, arity: exactly(1),
		bind: func(c *Call) error {
			err := c.require(isAmount, types.Of(types.Int32))
			c.typ = c.argType(0)
			return err
		},
	},
	{
		Name: Quantile, Aliases: []string{"quantile_cont", "percentile_cont"}, Nulls: NullIfAll,
		Signature: "(any scalar, number literal) or (integer literal, any scalar)",
		Doc: "The value at the fraction y of the sorted x: a float64 under LINEAR, the default, and MIDPOINT, which take only numbers. " +
			"DISCRETE takes the first value up to which that fraction of them lie, and DISCRETE_DESCENDING counts from the top. " +
			"With `boundaries`, as Substrait has it: the list of the values that cut y into x bins, in the type of y.",
		Options: []Option{interpolationOption, boundariesOption, exactnessOption}, arity: exactly(2), bind: bindQuantile,
	},
	{
		Name: Mode, Signature: "(any scalar)", Doc: "The most frequent value; of several, the one that comes first.",
		Nulls: NullIfAll, arity: exactly(1), bind: bindOrderedValue,
	},
	{
		Name: StringAgg, Aliases: []string{"listagg", "group_concat"}, Signature: "(string) or (string, string literal)", Nulls: NullIfAll,
		Doc: "The values in the order of the input, with y or else a comma between them.", arity: arity{1, 2}, bind: bindStringAgg,
	},
})

func asAggregates(functions []*Function) []*Function {
	for _, f := range functions {
		f.Aggregate = true
	}
	return functions
}

func isAmount(t types.DataType) bool { return t.IsNumber() || isDuration(t) }

func bindCount(c *Call) error {
	c.typ = types.Of(types.Int64)
	return nil
}

func totalling(name string, nulls NullRule, doc string) *Function {
	return &Function{
		Name: name, Signature: "(number) or (duration)", Doc: doc, Nulls: nulls,
		Fallible: true, Options: []Option{overflowOption}, arity: exactly(1), bind: bindTotal,
	}
}

func bindTotal(c *Call) error {
	if err := cmp.Or(c.require(isAmount, types.Of(types.Int32)), checkDecimal(c.argType(0))); err != nil {
		return err
	}
	if c.argType(0).IsFixedPoint() {
		if err := c.normalizeDecimals(); err != nil {
			return err
		}
	}
	switch t, mean := c.argType(0), c.function.Name == Avg; {
	case t.IsFixedPoint() && mean:
		c.typ = shape{maxDigits, max(t.Scale, keptPlaces)}.decimal()
	case t.IsFixedPoint():
		c.typ = shape{maxDigits, t.Scale}.decimal()
	case mean || isDuration(t) || t.ID == types.Uint64:
		c.typ = t
	case t.IsFloatingPoint():
		c.typ = float64Type
	default:
		c.typ = types.Of(types.Int64)
	}
	if c.typ.IsFixedPoint() && c.wraps() {
		return c.refuseOption(overflowOption.Name)
	}
	return nil
}

func bindProduct(c *Call) error {
	if err := c.require(types.DataType.IsNumber, types.Of(types.Int32)); err != nil {
		return err
	}
	if c.typ = c.argType(0); c.typ.IsFixedPoint() {
		c.typ = float64Type
	}
	return c.coerce(0, c.typ)
}

func bindOrderedValue(c *Call) error {
	err := c.require(func(t types.DataType) bool { return !t.IsNested() }, types.Of(types.Int32))
	c.typ = c.argType(0)
	return err
}

func bindVote(c *Call) error {
	c.typ = boolean
	return c.require(types.DataType.IsBoolean, boolean)
}

// moment describes a statistic that is computed in float64. It is a float32 if
// all its arguments are.
func moment(name string, args int, doc string, options []Option, aliases ...string) *Function {
	return &Function{
		Name: name, Aliases: aliases, Signature: map[int]string{1: "(number)", 2: "(number, number)"}[args], Doc: doc,
		Nulls: MayBeNull, Fallible: true, Options: append(options, roundingOption), arity: exactly(args),
		bind: func(c *Call) error {
			if err := c.require(types.DataType.IsNumber, float64Type); err != nil {
				return err
			}
			if c.typ = c.argType(0); c.typ.ID != types.Float32 || c.argType(args-1).ID != types.Float32 {
				c.typ = float64Type
			}
			return cmp.Or(c.coerce(0, c.typ), c.coerce(args-1, c.typ))
		},
	}
}

// Quantiles describes a call of median or quantile.
type Quantiles struct {
	Of            Expr
	Fractions     []float64 // From 0 to 1. There is one unless the result is a list.
	Interpolation string    // A value of the option.
}

// Quantiles returns what a call of median or quantile asks for.
func (a *Aggregate) Quantiles() Quantiles {
	if a.Name == Median {
		return Quantiles{a.Args[0], []float64{0.5}, "MIDPOINT"}
	}
	q, _ := a.call.quantiles() // Binding has checked it.
	return q
}

func (c *Call) quantiles() (Quantiles, error) {
	q := Quantiles{Of: c.args[0], Interpolation: cmp.Or(c.Option(interpolationOption.Name), "LINEAR")}
	parameter, ends := c.args[1], c.Option(boundariesOption.Name)
	if ends != "" {
		q.Of, parameter = c.args[1], c.args[0]
	}
	l, ok := parameter.(*Literal)
	if !ok || l.null || !l.typ.IsNumber() || ends != "" && !l.typ.IsInteger() {
		return q, c.refuseTypes()
	}
	var value float64
	if l.typ.IsFloatingPoint() {
		value = l.Float()
	} else {
		value, _ = l.rational().Float64()
	}
	switch {
	case math.IsNaN(value):
		return q, fmt.Errorf("%w: the fraction is NaN", types.ErrInvalidArgument)
	case ends == "":
		q.Fractions = []float64{min(max(value, 0), 1)}
		return q, nil
	case value < 1 || value > maxQuantiles:
		return q, fmt.Errorf("%w: %s bins, where it takes 1 to %d", types.ErrInvalidArgument, l.Int(), maxQuantiles)
	}
	for i := 0.0; i <= value; i++ {
		if (i > 0 || ends == "MINIMUM" || ends == "BOTH") && (i < value || ends == "MAXIMUM" || ends == "BOTH") {
			q.Fractions = append(q.Fractions, i/value)
		}
	}
	return q, nil
}

func bindQuantile(c *Call) error {
	if err := c.typeNulls(types.Of(types.Int32)); err != nil {
		return err
	}
	q, err := c.quantiles()
	if err != nil {
		return err
	}
	c.typ = ValueType(q.Of.Type())
	switch between := q.Interpolation == "LINEAR" || q.Interpolation == "MIDPOINT"; {
	case c.typ.IsNested(), between && !c.typ.IsNumber():
		return c.refuseTypes()
	case c.Option(boundariesOption.Name) != "":
		c.typ = listOf(c.typ)
	case between:
		c.typ = float64Type
		return c.coerce(0, c.typ)
	}
	return nil
}

func bindStringAgg(c *Call) error {
	c.typ = types.Of(types.String)
	if err := c.require(func(t types.DataType) bool { return sameType(t, c.typ) }, c.typ); err != nil || len(c.args) == 1 {
		return err
	}
	if l, ok := c.args[1].(*Literal); !ok || l.null {
		return c.refuseTypes()
	}
	return nil
}
