package expr

import (
	"fmt"
	"strconv"
	"strings"

	"warpflight/gpu/types"
)

func printed(e Expr) string {
	var b strings.Builder
	e.format(&b)
	return b.String()
}

// String prints the column as name#position.
func (c *Column) String() string { return printed(c) }

// String prints the literal as value::type.
func (l *Literal) String() string { return printed(l) }

// String prints the call as name(arguments)[options].
func (c *Call) String() string { return printed(c) }

func (c *Column) format(b *strings.Builder) {
	b.WriteString(c.field.Name)
	b.WriteByte('#')
	b.WriteString(strconv.Itoa(c.index))
}

func (l *Literal) format(b *strings.Builder) {
	l.formatValue(b)
	fmt.Fprintf(b, "::%s", l.typ)
}

func (l *Literal) formatValue(b *strings.Builder) {
	switch {
	case l.null:
		b.WriteString("null")
	case l.typ.ID == types.List:
		b.WriteByte('[')
		for i, element := range l.elements {
			if i > 0 {
				b.WriteString(", ")
			}
			element.formatValue(b)
		}
		b.WriteByte(']')
	case l.typ.ID == types.String:
		b.WriteString(strconv.Quote(l.text))
	case l.typ.IsBoolean():
		b.WriteString(strconv.FormatBool(l.Bool()))
	case l.typ.IsFloatingPoint():
		b.WriteString(strconv.FormatFloat(l.Float(), 'g', -1, 8*l.typ.Width()))
	case l.typ.IsFixedPoint():
		b.WriteString(l.rational().FloatString(int(max(l.typ.Scale, 0))))
	default:
		b.WriteString(l.Int().String())
	}
}

func (c *Call) format(b *strings.Builder) {
	b.WriteString(c.function.Name)
	b.WriteByte('(')
	for i, arg := range c.args {
		if i > 0 {
			b.WriteString(", ")
		}
		arg.format(b)
	}
	if c.function == castFunction {
		fmt.Fprintf(b, " as %s", c.typ)
	}
	b.WriteByte(')')
	for _, o := range c.options {
		fmt.Fprintf(b, "[%s=%s]", o.Name, o.Values[0])
	}
}
