package expr

import "warpflight/gpu/types"

var windowFunctions = []*Function{
	rankingFunction("row_number", types.Int64, "The row's number in its partition, from 1."),
	rankingFunction("rank", types.Int64, "The number of the row's first peer."),
	rankingFunction("dense_rank", types.Int64, "The number of the row's group of peers, from 1."),
	rankingFunction("percent_rank", types.Float64, "(rank - 1) / (rows in the partition - 1), or 0 for a lone row."),
	rankingFunction("cume_dist", types.Float64, "The share of the partition up to the row's last peer."),
	{
		Name: "ntile", Signature: "(integer)", Windowed: true, Fallible: true,
		Doc:   "The row's bucket, from 1, of that many even ones; the larger come first. Fewer than 1 is an error.",
		arity: exactly(1),
		bind:  func(c *Call) error { c.typ = int64Type; return c.countArgument(0) },
	},
	shiftFunction("lag", "before"),
	shiftFunction("lead", "after"),
	frameValueFunction("first_value", "(any)", 1, "The value at the frame's first row, or null if it is empty."),
	frameValueFunction("last_value", "(any)", 1, "The value at the frame's last row, or null if it is empty."),
	frameValueFunction("nth_value", "(any, integer)", 2, "The value at the frame's nth row, from 1, or null if it has none.",
		Option{"on_domain_error", []string{"NULL"}}),
}

var int64Type = types.Of(types.Int64)

func rankingFunction(name string, result types.ID, doc string) *Function {
	return &Function{
		Name: name, Signature: "()", Doc: doc, Nulls: NeverNull, Windowed: true, arity: exactly(0),
		bind: func(c *Call) error { c.typ = types.Of(result); return nil },
	}
}

func shiftFunction(name, side string) *Function {
	return &Function{
		Name: name, Signature: "(any[, integer[, default]])", Nulls: MayBeNull, Windowed: true, arity: arity{1, 3}, bind: bindShift,
		Doc: "The value that many rows (or 1) " + side + " this one, or the default (or null) outside the partition.",
	}
}

func bindShift(c *Call) error {
	c.args = append(c.args, []Expr{Int64(1), Null(c.argType(0))}[len(c.args)-1:]...)
	if l, ok := c.args[2].(*Literal); ok && l.null {
		c.typ, c.args[2] = c.args[0].Type(), Null(c.argType(0))
		return c.countArgument(1)
	}
	if c.argType(0).ID == types.Empty {
		c.args[0] = Null(c.argType(2))
	}
	// As in SQL, the default takes the type of the value.
	c.typ = c.argType(0)
	for _, i := range []int{0, 2} {
		if t := c.args[i].Type(); t.IsDictionary() || !sameType(t, c.typ) {
			var err error
			if c.args[i], err = NewCast(c.args[i], c.typ, CastError); err != nil {
				return err
			}
		}
	}
	return c.countArgument(1)
}

func frameValueFunction(name, signature string, args int, doc string, options ...Option) *Function {
	return &Function{
		Name: name, Signature: signature, Doc: doc, Nulls: MayBeNull, Windowed: true, Options: options, arity: exactly(args),
		bind: func(c *Call) error {
			if c.typ = c.args[0].Type(); args == 1 {
				return nil
			}
			return c.countArgument(1)
		},
	}
}

// countArgument casts an argument that counts rows to int64.
func (c *Call) countArgument(i int) (err error) {
	if t := c.argType(i); !t.IsInteger() && t.ID != types.Empty {
		return c.refuseTypes()
	}
	c.args[i], err = NewCast(c.args[i], int64Type, CastError)
	return err
}
