package expr

import "warpflight/gpu/types"

// tryFunction is in no family: planners call it, and plans cannot.
var tryFunction = &Function{
	Name: "try", Signature: "(any)", Nulls: MayBeNull, arity: exactly(1),
	bind: func(c *Call) error {
		c.typ = c.argType(0)
		c.step("fn::pick(%s.error == 0, %[1]s, fn::null<%s>())", arg(0), DeviceType(c.typ))
		return nil
	},
}

// Try is e, but null on the rows where e fails.
func Try(e Expr) (Expr, error) {
	if !CanFail(e) {
		return e, nil
	}
	return tryFunction.call([]Expr{e}, nil, types.DataType{})
}
