package expr

import "slices"

// Same reports whether a and b are one expression, whatever their columns are named.
func Same(a, b Expr) bool {
	if a == b {
		return true
	}
	switch x := a.(type) {
	case *Column:
		y, ok := b.(*Column)
		return ok && x.index == y.index
	case *Literal:
		y, ok := b.(*Literal)
		return ok && x.same(y)
	case *Call:
		y, ok := b.(*Call)
		return ok && x.function == y.function && slices.EqualFunc(x.args, y.args, Same) && x.typ.Identical(y.typ) &&
			slices.EqualFunc(x.options, y.options, func(p, q Option) bool { return p.Name == q.Name && slices.Equal(p.Values, q.Values) })
	}
	return false
}

func (l *Literal) same(other *Literal) bool {
	return l.null == other.null && l.lo == other.lo && l.hi == other.hi && l.text == other.text &&
		l.typ.Identical(other.typ) && slices.EqualFunc(l.elements, other.elements, (*Literal).same)
}

// Renumber moves each column that e reads to another position. No type changes,
// so no call is resolved again. e may be nil.
func Renumber(e Expr, position func(int) int) Expr {
	switch e := e.(type) {
	case *Column:
		if moved := position(e.index); moved != e.index {
			return &Column{moved, e.field}
		}
	case *Call:
		var args []Expr
		for i, arg := range e.args {
			args = e.replacing(args, i, Renumber(arg, position))
		}
		if args != nil {
			moved := *e
			moved.args = args
			return &moved
		}
	}
	return e
}
