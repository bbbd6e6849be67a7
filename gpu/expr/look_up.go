package expr

import (
	"slices"

	"warpflight/gpu/types"
)

// lookUpFunction is not in the table, since only NewLookUp prepares its lists.
var lookUpFunction = &Function{
	Name: "look_up", Nulls: MayBeNull, arity: exactly(3),
	bind: func(c *Call) error {
		c.typ, c.code.Header = c.argType(2).Elem(), lookUpHeader
		if !c.argType(0).Equal(c.argType(1).Elem()) {
			return c.refuseTypes()
		}
		c.step("fn::look_up(%s, %s, %s)", bare(1), bare(2), arg(0))
		return nil
	},
}

// NewLookUp is the result at the place of the first key that equals value, or else
// null. The results have one type and are not null. It returns nil if no key can
// match, or if comparing with the keys would convert value.
func NewLookUp(value Expr, keys, results []*Literal) Expr {
	t := ValueType(value.Type())
	type entry struct{ key, result *Literal }
	var entries []entry
	for i, key := range keys {
		if key.null {
			continue
		}
		if !key.typ.Equal(t) && (!key.typ.IsInteger() || !t.IsInteger()) || key.typ.Form != t.Form && t.ID != types.String {
			return nil
		}
		if converted, ok := key.asElement(t); ok {
			entries = append(entries, entry{converted, results[i]})
		}
	}
	if len(entries) == 0 {
		return nil
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return compareLiterals(a.key, b.key) })
	sorted, found := &Literal{typ: listOf(t)}, &Literal{typ: listOf(results[0].typ)}
	for _, e := range slices.CompactFunc(entries, func(a, b entry) bool { return compareLiterals(a.key, b.key) == 0 }) {
		sorted.elements, found.elements = append(sorted.elements, e.key), append(found.elements, e.result)
	}
	call, err := lookUpFunction.call([]Expr{value, sorted, found}, nil, types.DataType{})
	if err != nil {
		return nil
	}
	return call
}
