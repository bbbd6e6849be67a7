// Package expr holds typed expression trees and the table of functions that
// they may call.
//
// A tree is immutable and may be shared. It has three kinds of node: *Column,
// *Literal and *Call. Casts, CASE and IN are calls too. The constructors
// resolve a function by name and actual argument types, add the casts that it
// needs and derive the result type, so a tree that exists is well typed.
//
// The package evaluates nothing and knows nothing of devices or plans. A call
// carries the text of its device code, which package pipeline prints.
package expr

import (
	"fmt"
	"slices"
	"strings"

	"warpflight/gpu/types"
)

// Limits on one expression. A subtree counts each time that it is used, and
// the literals of an IN list count as one node.
const (
	MaxDepth = 1000
	MaxSize  = 5000
)

// Expr is a *Column, a *Literal or a *Call.
type Expr interface {
	// Type is the type of the expression's values.
	Type() types.DataType
	// Nullable reports whether a value may be null.
	Nullable() bool
	// String prints the expression. Equal trees print alike.
	String() string

	format(b *strings.Builder)
}

// Column refers to a column of the input by position.
type Column struct {
	index int
	field *types.Field // Never changed, and shared with renumbered copies.
}

// NewColumn refers to the input column at index, which field describes.
func NewColumn(index int, field types.Field) *Column {
	both := &struct {
		Column
		field types.Field
	}{field: field}
	both.Column = Column{index, &both.field}
	return &both.Column
}

// NewColumns is NewColumn for the input columns at the given positions, which fields describes in the same order.
func NewColumns(positions []int, fields []types.Field) []Expr {
	exprs, columns, fields := make([]Expr, len(positions)), make([]Column, len(positions)), slices.Clone(fields)
	for i, position := range positions {
		columns[i] = Column{position, &fields[i]}
		exprs[i] = &columns[i]
	}
	return exprs
}

// Index is the column's position in the input.
func (c *Column) Index() int { return c.index }

// Field describes the column.
func (c *Column) Field() types.Field { return *c.field }

// Type is the column's type.
func (c *Column) Type() types.DataType { return c.field.Type }

// Nullable reports whether the column may hold nulls.
func (c *Column) Nullable() bool { return c.field.Nullable || c.field.Type.ID == types.Empty }

// Call applies a function of the table to arguments.
type Call struct {
	function *Function
	args     []Expr
	options  []Option // One value each, in the order of the function's entry.
	typ      types.DataType
	code     Code

	nullable    bool
	size, depth int
}

// Option is a named choice about a function's behaviour. In a call, Values
// lists what the caller accepts, best first. In the table it lists what the
// function can do.
type Option struct {
	Name   string
	Values []string
}

// NewCall calls the function with the given name or alias, in any case. A
// Substrait signature after a colon is ignored: the arguments decide.
func NewCall(name string, args []Expr, options ...Option) (Expr, error) {
	f, err := Lookup(name)
	if err != nil {
		return nil, err
	}
	if f.Aggregate {
		return nil, fmt.Errorf("%s: %w: it is an aggregate function", f.Name, types.ErrInvalidArgument)
	}
	if f.Windowed {
		return nil, fmt.Errorf("%s: %w: it is a window function", f.Name, types.ErrInvalidArgument)
	}
	if f == castFunction {
		return nil, fmt.Errorf("cast: %w: a cast needs a target type", types.ErrInvalidArgument)
	}
	return f.call(args, options, types.DataType{})
}

// call binds f to args. Only a cast has a target.
func (f *Function) call(args []Expr, options []Option, target types.DataType) (Expr, error) {
	c := &Call{function: f, args: append([]Expr(nil), args...), typ: target}
	if err := c.bind(options); err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	}
	return c, nil
}

func (c *Call) bind(options []Option) (err error) {
	f := c.function
	if err := f.arity.check(len(c.args)); err != nil {
		return err
	}
	if c.options, err = f.choose(options); err != nil {
		return err
	}
	if err := c.measure(); err != nil {
		return err
	}
	if err := f.bind(c); err != nil {
		return err
	}
	c.nullable = c.NullableWhen(func(i int) bool { return c.args[i].Nullable() })
	return c.measure() // Binding may have added casts.
}

func (c *Call) measure() error {
	c.size, c.depth = 1, 1
	for i, arg := range c.args {
		if arg == nil {
			return fmt.Errorf("%w: argument %d is missing", types.ErrInvalidArgument, i)
		}
		c.size += Size(arg)
		if inner, ok := arg.(*Call); ok {
			c.depth = max(c.depth, inner.depth+1)
		}
	}
	switch {
	case c.depth > MaxDepth:
		return fmt.Errorf("%w: calls are nested more than %d deep", types.ErrUnsupported, MaxDepth)
	case c.size > MaxSize:
		return fmt.Errorf("%w: the expression has more than %d nodes", types.ErrUnsupported, MaxSize)
	}
	return nil
}

// Function is the entry that the call resolved to.
func (c *Call) Function() *Function { return c.function }

// Args returns the arguments, with any implicit casts. Do not modify it.
func (c *Call) Args() []Expr { return c.args }

// Type is the type of the result.
func (c *Call) Type() types.DataType { return c.typ }

// Nullable reports whether the result may be null.
func (c *Call) Nullable() bool { return c.nullable }

// Code is the device code for these argument types and options. A
// whole-column function has none.
func (c *Call) Code() Code { return c.code }

// Option returns the value chosen for an option, or "" if it was not given.
func (c *Call) Option(name string) string {
	for _, o := range c.options {
		if o.Name == name {
			return o.Values[0]
		}
	}
	return ""
}

// WithArgs resolves the same function, with the same options, for other
// arguments.
func (c *Call) WithArgs(args []Expr) (Expr, error) {
	return c.function.call(args, c.options, c.typ)
}

// NullableWhen reports whether the result may be null, given which arguments
// may be.
func (c *Call) NullableWhen(nullable func(arg int) bool) bool {
	if c.code.makesNulls {
		return true
	}
	count := 0
	for i := range c.args {
		isCondition := c.function.Nulls == NullIfChosen && i%2 == 0 && i < len(c.args)-1
		if !isCondition && nullable(i) {
			count++
		}
	}
	switch c.function.Nulls {
	case NeverNull:
		return false
	case MayBeNull:
		return true
	case NullIfAll:
		return count == len(c.args)
	default:
		return count > 0
	}
}
