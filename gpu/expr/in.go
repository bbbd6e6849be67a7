package expr

import (
	"fmt"
	"slices"

	"warpflight/gpu/types"
)

var inFunction = &Function{
	Name: "in", Signature: "(any, list literal)", Nulls: NullIfUnknown, arity: exactly(2), bind: bindIn,
	Doc: "Whether x equals an element. Null if x is null, or if nothing matches and an element is null.",
}

// NewIn is value IN (options): an "or" of equalities, in which the literals
// become a sorted list. It is false when there are no options.
func NewIn(value Expr, options []Expr) (Expr, error) {
	var tests []Expr
	var groups [][]*Literal     // Literals of one type.
	groupOf := map[string]int{} // By the name of the type.
	for _, option := range options {
		l, ok := option.(*Literal)
		if !ok {
			test, err := equalFunction.call([]Expr{value, option}, nil, types.DataType{})
			if err != nil {
				return nil, fmt.Errorf("in: %w", err)
			}
			tests = append(tests, test)
			continue
		}
		name := l.typ.String()
		if _, ok := groupOf[name]; !ok {
			groupOf[name], groups = len(groups), append(groups, nil)
		}
		groups[groupOf[name]] = append(groups[groupOf[name]], l)
	}
	for _, group := range groups {
		list := &Literal{typ: listOf(group[0].typ), elements: group}
		test, err := inFunction.call([]Expr{value, list}, nil, types.DataType{})
		if err != nil {
			return nil, err
		}
		tests = append(tests, test)
	}
	if len(tests) == 1 {
		return tests[0], nil
	}
	return orFunction.call(tests, nil, types.DataType{})
}

// bindIn turns the list into a sorted set of the value's type. An element that
// this type cannot hold matches no row, and is dropped.
func bindIn(c *Call) error {
	list, err := c.listLiteral(1)
	if err != nil {
		return err
	}
	c.args[1] = Null(list.typ.Elem())
	if err := c.makeComparable(unordered); err != nil {
		return err
	}
	t := c.argType(0)
	if isDate64(t) {
		t.Form = types.Plain // Any timestamp converts to its milliseconds.
	}
	set := &Literal{typ: listOf(t)}
	for _, element := range list.elements {
		if converted, ok := element.asElement(t); ok {
			set.elements = append(set.elements, converted)
		}
	}
	slices.SortFunc(set.elements, compareLiterals)
	set.elements = slices.CompactFunc(set.elements, func(a, b *Literal) bool { return compareLiterals(a, b) == 0 })
	c.args[1] = set
	c.strict("fn::contains(%s, %s)", bare(1), bare(0))
	if slices.ContainsFunc(set.elements, (*Literal).IsNull) {
		c.code.makesNulls = true
		c.step("fn::either(%s, fn::null<bool>())", last)
	}
	return nil
}

// asElement converts l for a list that values of type t are searched in, unless none can equal it.
func (l *Literal) asElement(t types.DataType) (*Literal, bool) {
	if t.ID == types.String && !l.null {
		l = &Literal{typ: t, text: l.text} // Text and binary compare as bytes.
	}
	return l.Convert(t)
}

func (c *Call) listLiteral(i int) (*Literal, error) {
	list, ok := c.args[i].(*Literal)
	if !ok || list.typ.ID != types.List || list.null {
		return nil, fmt.Errorf("%w: argument %d must be a list literal", types.ErrInvalidArgument, i)
	}
	return list, nil
}
