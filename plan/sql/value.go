package sql

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// value is a bound expression.
type value struct {
	expr.Expr
	// open is set for a constant that takes its type from its place.
	open *open
	// months is the rest of an interval that has both months and time.
	months *expr.Literal
	// name is that of the result column, and weak says that a cast's would replace it.
	name string
	weak bool
	// numeric marks an integer or a float that PostgreSQL would hold as a numeric, such as the sum
	// or the mean of bigints. Its quotients keep their fraction, and it is rounded by its digits.
	numeric bool
	// wide is the bigint that an integer was narrowed from, or nil.
	wide expr.Expr
}

// open describes a string, a null, a parameter or an ARRAY[...].
type open struct {
	place     int32
	parameter int // from 1
	array     bool
	elements  []value
}

func exprsOf(values []value) []expr.Expr {
	return ir.Each(values, func(v value) expr.Expr { return v.Expr })
}

// anyNumeric reports whether what is computed from values is numeric, as it is not beside a true float.
func anyNumeric(values ...value) bool {
	return slices.ContainsFunc(values, func(v value) bool { return v.numeric }) &&
		!slices.ContainsFunc(values, func(v value) bool { return !v.numeric && valueType(v).IsFloatingPoint() })
}

// exactly prepares v for a cast to an integer or a decimal. If it is a float only here, it
// becomes a decimal by all the digits that it prints as.
func (b *binder) exactly(v value, to types.DataType) value {
	if !v.numeric || !valueType(v).IsFloatingPoint() || !to.IsExact() {
		return v
	}
	if to.IsInteger() {
		to = freeNumericType
	}
	v.Expr = b.cast(b.cast(v.Expr, textType), to)
	return v
}

// narrowed returns a bigint of the function table as the integer that PostgreSQL gives.
func (b *binder) narrowed(e expr.Expr) value {
	return value{Expr: b.cast(e, int32Type), wide: e}
}

// isUnknown reports whether v says nothing about its own type.
func (v value) isUnknown() bool {
	l, _ := v.Expr.(*expr.Literal)
	return v.open != nil && (l.IsNull() || l.Type().IsText())
}

// call resolves a function of the table, and folds plain arithmetic.
func call(name string, args ...expr.Expr) expr.Expr { return callWith(name, args) }

func callWith(name string, args []expr.Expr, options ...expr.Option) expr.Expr {
	return folded(must(expr.NewCall(name, args, options...)))
}

func folded(e expr.Expr) expr.Expr {
	if l := expr.Fold(e); l != nil {
		return l
	}
	return e
}

func option(name, choice string) expr.Option {
	return expr.Option{Name: name, Values: []string{choice}}
}

// typed returns v where nothing asks for a type. What is unknown is then text.
func (b *binder) typed(v value) expr.Expr {
	switch {
	case v.open != nil && v.open.array:
		return b.array(v.open.elements, types.DataType{})
	case v.open != nil && v.Type().ID == types.Empty:
		return expr.Null(textType)
	}
	return v.Expr
}

// as returns v for a place that asks for the type t. It rounds nothing, so the
// result may have another type, which whoever reads it converts or refuses.
func (b *binder) as(v value, t types.DataType) expr.Expr {
	if t = plain(t); v.open == nil || t.ID == types.Empty {
		return b.typed(v)
	}
	if v.open.array {
		return b.array(v.open.elements, t.Elem())
	}
	if p := v.open.parameter; p > 0 && b.inferred[p-1].ID == types.Empty {
		b.inferred[p-1] = t
	}
	switch l, _ := v.Expr.(*expr.Literal); {
	case l.IsNull():
		return expr.Null(t)
	case l.Type().IsText():
		before := b.place
		b.place = v.open.place
		e := b.literalOf(l.Text(), t)
		b.place = before
		return fitted(e, t)
	case l.Type().IsInteger() && t.IsInteger():
		return fitted(l, t)
	}
	return v.Expr
}

// plain returns t without what only says how a column is laid out.
func plain(t types.DataType) types.DataType {
	if t = expr.ValueType(t); t.ID == types.String {
		t.Form, t.Size = types.Plain, 0
	}
	return t
}

// fitted returns e in the type t if it is an exact number or a time that t holds as it is.
func fitted(e expr.Expr, t types.DataType) expr.Expr {
	l, ok := e.(*expr.Literal)
	if t = expr.ValueType(t); ok && (l.Type().IsExact() && t.IsExact() || l.Type().IsChrono() && t.IsChrono()) {
		if converted, ok := l.Convert(t); ok {
			return converted
		}
	}
	return e
}

// alike types values that must share a type, by those that have one.
func (b *binder) alike(values []value) []expr.Expr {
	var known []expr.Expr
	for _, bound := range []bool{false, true} { // A parameter's own type counts only among unknowns.
		for _, v := range values {
			if v.open == nil || bound && !v.isUnknown() {
				known = append(known, v.Expr)
			}
		}
		if len(known) > 0 {
			break
		}
	}
	t := commonType(known)
	return ir.Each(values, func(v value) expr.Expr { return onClockOf(b.as(v, t), t) })
}

// merged is alike for values that become one column, among which a real outranks the exact numbers.
func (b *binder) merged(values []value) []expr.Expr {
	exprs := b.alike(values)
	isReal := func(v value) bool { return valueType(v).ID == types.Float32 }
	isDouble := func(v value) bool { return valueType(v).ID == types.Float64 && !v.numeric }
	if !slices.ContainsFunc(values, isReal) || slices.ContainsFunc(values, isDouble) {
		return exprs
	}
	return ir.Each(values, func(v value) expr.Expr { return b.cast(b.as(v, realType), realType) })
}

func commonType(exprs []expr.Expr) (t types.DataType) {
	for _, e := range exprs {
		own := valueType(e)
		if t.Identical(own) || t.TimeZone != "" && own.IsTimestamp() && own.TimeZone == "" {
			continue
		}
		if own.TimeZone != "" && t.IsTimestamp() && t.TimeZone == "" {
			t = own
		}
		common, err := expr.CommonType(t, own)
		if err != nil {
			fail(types.ErrTypeMismatch, "%s and %s have no common type", TypeName(t), TypeName(own))
		}
		t = common
	}
	return t
}

// onClockOf reads a date or a timestamp without a zone by the clock of t, if that has a zone.
func onClockOf(e expr.Expr, t types.DataType) expr.Expr {
	own := valueType(e)
	if t.TimeZone == "" || !own.IsTimestamp() || own.TimeZone != "" {
		return e
	}
	if t.ID = max(t.ID, own.ID); ir.IsLiteral(e) && !e.Nullable() {
		l, _ := e.(*expr.Literal)
		return fitted(zoned(l, t.TimeZone), t)
	}
	return must(expr.NewCast(e, t, expr.CastError))
}

// array makes a list literal, whose elements are of the type t if that is not Empty and holds them.
func (b *binder) array(elements []value, t types.DataType) expr.Expr {
	var exprs []expr.Expr
	if t.ID == types.Empty {
		exprs = b.alike(elements)
	} else {
		exprs = ir.Each(elements, func(v value) expr.Expr {
			if t.IsFloatingPoint() && valueType(v).IsNumber() {
				return b.cast(v.Expr, t)
			}
			return fitted(b.as(v, t), t)
		})
	}
	if len(exprs) > 0 {
		t = commonType(exprs)
	} else if t.ID == types.Empty {
		t = textType
	}
	return b.list(exprs, t)
}

func (b *binder) list(elements []expr.Expr, t types.DataType) *expr.Literal {
	if t.Depth() >= types.MaxDepth {
		unsupported("an array of more than %d dimensions", types.MaxDepth)
	}
	return must(expr.NewList(t, ir.Each(elements, func(e expr.Expr) *expr.Literal {
		l, ok := b.cast(e, t).(*expr.Literal)
		if !ok {
			unsupported("an array of other than constants")
		}
		return l
	})))
}

// constant returns v, which must be a literal, for a place that asks for the type of
// sample. That stands in for a parameter while the statement is only described.
func (b *binder) constant(v value, what string, sample *expr.Literal) *expr.Literal {
	l, ok := b.as(v, sample.Type()).(*expr.Literal)
	if !ok {
		unsupported("%s that is not a constant", what)
	}
	if b.Describe && l.IsNull() {
		return sample
	}
	return l
}

func textLiteral(text string) *expr.Literal { return must(expr.NewString(text)) }
