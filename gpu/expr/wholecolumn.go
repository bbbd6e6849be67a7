package expr

import (
	"fmt"
	"slices"

	"warpflight/gpu/types"
)

// The names of the whole-column functions.
const (
	DictionaryEncode   = "dictionary_encode"
	DictionaryDecode   = "dictionary_decode"
	SetKeys            = "set_keys"
	AddKeys            = "add_keys"
	RemoveKeys         = "remove_keys"
	RemoveUnusedKeys   = "remove_unused_keys"
	ExtractListElement = "extract_list_element"
	StructField        = "struct_field"
)

var (
	indexTypeOption = Option{"index_type", []string{"INT32", "INT8", "INT16", "INT64"}}
	indexTypes      = map[string]types.ID{
		"": types.Int32, "INT8": types.Int8, "INT16": types.Int16, "INT32": types.Int32, "INT64": types.Int64,
	}
)

var wholeColumnFunctions = []*Function{
	{
		Name: DictionaryEncode, Signature: "(any scalar)", Doc: "x as a dictionary of its distinct values, sorted.",
		WholeColumn: true, Fallible: true, Options: []Option{indexTypeOption}, arity: exactly(1),
		bind: func(c *Call) error {
			t := c.args[0].Type()
			if !t.IsFixedWidth() && t.ID != types.String {
				return c.refuseTypes()
			}
			c.typ = types.DictionaryOf(indexTypes[c.Option(indexTypeOption.Name)], t)
			return nil
		},
	},
	{
		Name: DictionaryDecode, Signature: "(dictionary)", Doc: "The values of x as a plain column.",
		WholeColumn: true, arity: exactly(1),
		bind: func(c *Call) error {
			if !c.args[0].Type().IsDictionary() {
				return c.refuseTypes()
			}
			c.typ = c.argType(0)
			return nil
		},
	},
	keyOperator(SetKeys, "x with exactly these keys. A value that is not among them becomes null.", MayBeNull),
	keyOperator(AddKeys, "x with these keys as well as its own.", NullIfAny),
	keyOperator(RemoveKeys, "x without these keys. A value among them becomes null.", MayBeNull),
	{
		Name: RemoveUnusedKeys, Signature: "(dictionary)", Doc: "x with only the keys that its rows use.",
		WholeColumn: true, arity: exactly(1), bind: bindKeyOperator,
	},
	{
		Name: ExtractListElement, Aliases: []string{"list_element"}, Signature: "(list, integer)",
		Doc:         "Element y of x, counting from 0, or from the end if y is negative. Null if there is none.",
		WholeColumn: true, Nulls: MayBeNull, arity: exactly(2),
		bind: func(c *Call) error {
			if c.args[0].Type().ID != types.List || !c.args[1].Type().IsInteger() {
				return c.refuseTypes()
			}
			c.typ = c.args[0].Type().Elem()
			return nil
		},
	},
	structFieldFunction,
}

var structFieldFunction = &Function{
	Name: StructField, Signature: "(struct, integer or string literal)", Doc: "The field of x that y names, or numbers from 0.",
	WholeColumn: true, Nulls: MayBeNull, arity: exactly(2),
	bind: func(c *Call) error {
		t := c.args[0].Type()
		position, ok := c.args[1].(*Literal)
		if ok && t.ID == types.Struct && position.typ.ID == types.String && !position.null {
			hasName := func(f types.Field) bool { return f.Name == position.text }
			at := slices.IndexFunc(t.Fields, hasName)
			if at < 0 || slices.ContainsFunc(t.Fields[at+1:], hasName) {
				return fmt.Errorf("%w: %s has no single field %.200q", types.ErrInvalidArgument, t, position.text)
			}
			position = Int64(int64(at))
			c.args = []Expr{c.args[0], position}
		}
		if t.ID != types.Struct || !ok || !position.typ.IsInteger() || position.null {
			return c.refuseTypes()
		}
		if position.lo >= uint64(len(t.Fields)) {
			return fmt.Errorf("%w: %s has no field %s", types.ErrOutOfRange, t, position.Int())
		}
		c.typ = t.Fields[position.lo].Type
		return nil
	},
}

// NewField is a field of the struct e.
func NewField(e Expr, position int) (Expr, error) {
	return structFieldFunction.call([]Expr{e, Int64(int64(position))}, nil, types.DataType{})
}

func keyOperator(name, doc string, nulls NullRule) *Function {
	return &Function{
		Name: name, Signature: "(dictionary, list literal)", Doc: doc,
		WholeColumn: true, Nulls: nulls, arity: exactly(2), bind: bindKeyOperator,
	}
}

// bindKeyOperator gives the result int32 indices, unless it has int64 ones:
// the type is fixed before anyone knows how many keys there will be.
func bindKeyOperator(c *Call) error {
	t := c.args[0].Type()
	if !t.IsDictionary() {
		return c.refuseTypes()
	}
	c.typ = types.DictionaryOf(types.Int32, t.Elem())
	if t.Index == types.Int64 {
		c.typ.Index = types.Int64
	}
	if len(c.args) == 1 {
		return nil
	}
	list, err := c.listLiteral(1)
	if err != nil {
		return err
	}
	c.args[1], err = keysOf(list, t.Elem())
	return err
}

// keysOf gives a list of keys the exact type of a dictionary's. The types must
// agree, except that keys which Substrait has no literals for are converted.
func keysOf(list *Literal, keyType types.DataType) (*Literal, error) {
	given := list.typ.Elem()
	converts := given.IsInteger() && keyType.IsInteger() && keyType.IsUnsigned() ||
		given.IsFixedPoint() && keyType.IsFixedPoint() && given.Scale == keyType.Scale ||
		given.IsDate() && keyType.IsDate()
	if !given.Equal(keyType) && !converts && given.ID != types.Empty {
		return nil, fmt.Errorf("%w: the keys are %s, and the dictionary's are %s", types.ErrTypeMismatch, given, keyType)
	}
	keys := &Literal{typ: listOf(keyType), elements: make([]*Literal, len(list.elements))}
	for i, key := range list.elements {
		if key.null {
			return nil, fmt.Errorf("%w: key %d is null", types.ErrHasNulls, i)
		}
		var ok bool
		if keys.elements[i], ok = key.Convert(keyType); !ok {
			return nil, fmt.Errorf("%w: the key %s is no %s", types.ErrTypeMismatch, key, keyType)
		}
	}
	return keys, nil
}
