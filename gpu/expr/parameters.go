package expr

import (
	"fmt"
	"math/big"

	"warpflight/gpu/types"
)

var stringType = types.Of(types.String)

// parameter is what a function takes at one position.
type parameter struct {
	accepts func(types.DataType) bool
	null    types.DataType // What an untyped null becomes.
}

var (
	aString = parameter{types.DataType.IsText, stringType}
	aNumber = parameter{types.DataType.IsNumber, float64Type}
	// aCount is an integer, which device code takes as an i64.
	aCount = parameter{types.DataType.IsInteger, int64Type}
)

// takes checks the arguments. The last parameter stands for any further ones.
func (c *Call) takes(parameters ...parameter) error {
	for i := range c.args {
		p, t := parameters[min(i, len(parameters)-1)], c.argType(i)
		if t.ID == types.Empty || t.ID == types.Uint64 && p.null.ID == types.Int64 {
			if err := c.coerce(i, p.null); err != nil {
				return err
			}
		}
		if !p.accepts(c.argType(i)) {
			return c.refuseTypes()
		}
		if err := checkDecimal(t); err != nil {
			return err
		}
	}
	return nil
}

// bareOr is the value of an argument that may be left out.
func (c *Call) bareOr(i int, otherwise string) string {
	if i < len(c.args) {
		return bare(i)
	}
	return otherwise
}

// constant returns an argument that has to be a literal, and that may be null.
func (c *Call) constant(i int, role string) (*Literal, error) {
	l, ok := c.args[i].(*Literal)
	if !ok {
		return nil, fmt.Errorf("%w: a %s that is not a literal", types.ErrUnsupported, role)
	}
	return l, nil
}

// isAtLeast reports whether an integer argument is absent, or a literal that is null or at least so much.
func (c *Call) isAtLeast(i int, least int64) bool {
	if i >= len(c.args) {
		return true
	}
	l, ok := c.args[i].(*Literal)
	return ok && (l.null || l.Int().Cmp(big.NewInt(least)) >= 0)
}

// demandAtLeast adds a step that fails the rows on which an integer argument is smaller.
func (c *Call) demandAtLeast(i int, least int64) {
	if !c.isAtLeast(i, least) {
		c.code.Raises = true
		c.step("fn::require(${site}, i64(%s) >= %d, %s)", bare(i), least, last)
	}
}

// raisingUnless raises the faults, unless the arguments are known never to cause them.
func raisingUnless(safe bool, faults Fault) outcome {
	if safe {
		return outcome{}
	}
	return outcome{raise: faults}
}

// data gives the call's code bytes to read, and returns them as a C++ fn::Text.
func (c *Call) data(bytes string) string {
	c.code.Data = append(c.code.Data, bytes)
	return fmt.Sprintf("${data%d}", len(c.code.Data)-1)
}

// build is checked for code that writes a string, or a list of them, to ${out}. Too long a one fails.
func (c *Call) build(header string, o outcome, format string, a ...any) {
	c.typ, c.code.Header, c.code.Builds = stringType, header, true
	c.checked(o.with(FaultOverflow, "ERROR"), format, a...)
}
