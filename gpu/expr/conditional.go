package expr

import (
	"fmt"

	"warpflight/gpu/types"
)

var conditionalFunctions = []*Function{
	caseFunction,
	{
		Name: "coalesce", Aliases: []string{"ifnull", "nvl"}, Signature: "(any...)", Nulls: NullIfAll, arity: atLeast(1),
		Doc: "The first argument that is not null.",
		bind: func(c *Call) (err error) {
			c.typ, err = c.unify(c.positions())
			c.fold("fn::coalesce")
			return err
		},
	},
	{
		Name: "nullif", Signature: "(any, any)", Doc: "Null if x equals y, and otherwise x.", Nulls: MayBeNull,
		arity: exactly(2), bind: bindNullIf,
	},
	extreme("least", "The smallest argument.", NullIfAny, "fn::extreme<false, false>"),
	extreme("greatest", "The largest argument.", NullIfAny, "fn::extreme<true, false>"),
	extreme("least_skip_null", "The smallest argument that is not null.", NullIfAll, "fn::extreme<false, true>", "min_element_wise"),
	extreme("greatest_skip_null", "The largest argument that is not null.", NullIfAll, "fn::extreme<true, true>", "max_element_wise"),
}

var caseFunction = &Function{
	Name: "case", Signature: "(boolean, any, ..., any)", Nulls: NullIfChosen, arity: atLeast(1), bind: bindCase,
	Doc: "The value after the first true condition, or else the last argument.",
}

// When is a branch of a CASE.
type When struct{ If, Then Expr }

// NewCase is the value of the first branch whose condition is true, or else
// otherwise, which is null if nil. Only that value and the conditions up to it
// can fail.
func NewCase(branches []When, otherwise Expr) (Expr, error) {
	if otherwise == nil {
		otherwise = Null(types.DataType{})
	}
	var args []Expr
	for _, b := range branches {
		args = append(args, b.If, b.Then)
	}
	return caseFunction.call(append(args, otherwise), nil, types.DataType{})
}

func bindCase(c *Call) (err error) {
	otherwise := len(c.args) - 1
	if otherwise%2 != 0 {
		return fmt.Errorf("%w: the last value is missing", types.ErrInvalidArgument)
	}
	var values []int
	for i := 0; i < otherwise; i += 2 {
		if t := c.argType(i); !t.IsBoolean() && t.ID != types.Empty {
			return fmt.Errorf("%w: a condition is %s, not boolean", types.ErrInvalidType, t)
		}
		if err := c.coerce(i, boolean); err != nil {
			return err
		}
		values = append(values, i+1)
	}
	c.typ, err = c.unify(append(values, otherwise))
	c.step("%s", arg(otherwise))
	for i := otherwise - 2; i >= 0; i -= 2 {
		c.step("fn::choose(%s, %s, %s)", arg(i), arg(i+1), last)
	}
	return err
}

// bindNullIf keeps the type of x, so only the comparison sees a converted x.
func bindNullIf(c *Call) error {
	t, err := c.common(c.positions())
	if err != nil {
		return err
	}
	x, from := bare(0), c.argType(0)
	widened := t.IsFloatingPoint() && from.ID != types.Empty
	if widened {
		err = c.coerce(1, t)
		x, c.code.Header = toFloat(x, from, t), floatHeader
		from = t
	} else {
		err = c.makeComparable(unordered)
		from = c.argType(0)
	}
	x, y := comparands(x, from, bare(1), c.argType(1))
	c.typ = c.argType(0)
	c.step("fn::null_if(fn::equal(%s, %s), %s)", x, y, c.allArgs())
	return err
}

func extreme(name, doc string, nulls NullRule, function string, aliases ...string) *Function {
	return &Function{
		Name: name, Aliases: aliases, Signature: "(any...)", Doc: doc, Nulls: nulls, arity: atLeast(1),
		bind: func(c *Call) (err error) {
			if err := c.checkOrder(ordered); err != nil {
				return err
			}
			c.typ, err = c.unify(c.positions())
			c.code.Header = compareHeader
			c.fold(function)
			return err
		},
	}
}
