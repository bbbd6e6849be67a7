package expr

// varcharFunction is in no family: planners call it, and plans cannot.
var varcharFunction = &Function{
	Name: "varchar", Signature: "(string, boolean)", Fallible: true, arity: exactly(2),
	bind: func(c *Call) error {
		c.typ, c.code.Raises = c.argType(0), true
		c.step("fn::require(${site}, %s, %s)", bare(1), arg(0))
		return nil
	},
}

// NewVarchar is the string e, but fails on the rows where it has more characters than length.
func NewVarchar(e Expr, length int32) (Expr, error) {
	characters, err := NewCall("char_length", []Expr{e})
	if err != nil {
		return nil, err
	}
	fits, err := NewCall("lte", []Expr{characters, Int32(length)})
	if err != nil {
		return nil, err
	}
	return varcharFunction.call([]Expr{e, fits}, nil, e.Type())
}
