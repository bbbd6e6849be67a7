package expr

import "warpflight/gpu/types"

var booleanFunctions = []*Function{
	andFunction,
	orFunction,
	logical(Function{
		Name: "and_not", Aliases: []string{"and_not_kleene"}, Signature: "(boolean, boolean)", arity: exactly(2),
		Doc: "x and not y.", Nulls: NullIfUnknown,
	}, func(c *Call) { c.step("fn::both(%s, fn::strict(!%s, %s))", arg(0), bare(1), arg(1)) }),
	logical(Function{
		Name: "xor", Signature: "(boolean, boolean)", Doc: "Whether exactly one of x and y is true.", arity: exactly(2),
	}, func(c *Call) { c.strict("%s != %s", bare(0), bare(1)) }),
	logical(Function{
		Name: "not", Aliases: []string{"invert"}, Signature: "(boolean)", Doc: "The opposite of x.", arity: exactly(1),
	}, func(c *Call) { c.strict("!%s", bare(0)) }),
	truthTest("is_true", "Whether x is true.", true, true),
	truthTest("is_not_true", "Whether x is false or null.", true, false),
	truthTest("is_false", "Whether x is false.", false, true),
	truthTest("is_not_false", "Whether x is true or null.", false, false),
}

var (
	andFunction = connective("and", "False if any argument is false, and true if all are true.", "fn::both", true)
	orFunction  = connective("or", "True if any argument is true, and false if all are false.", "fn::either", false)
)

// logical completes an entry that takes and returns booleans.
func logical(f Function, code func(*Call)) *Function {
	f.bind = func(c *Call) error {
		if err := c.require(types.DataType.IsBoolean, boolean); err != nil {
			return err
		}
		c.typ = boolean
		code(c)
		return nil
	}
	return &f
}

func connective(name, doc, function string, ofNothing bool) *Function {
	return logical(Function{
		Name: name, Aliases: []string{name + "_kleene"}, Signature: "(boolean...)", Doc: doc,
		Nulls: NullIfUnknown, arity: atLeast(0),
	}, func(c *Call) {
		if len(c.args) == 0 {
			c.step("fn::valid(%t)", ofNothing)
			return
		}
		c.fold(function)
	})
}

func truthTest(name, doc string, truth, holds bool) *Function {
	return logical(Function{
		Name: name, Signature: "(boolean)", Doc: doc, Nulls: NeverNull, arity: exactly(1),
	}, func(c *Call) { c.step("fn::known(fn::is<%t>(%s) == %t, %[2]s)", truth, arg(0), holds) })
}
