package catalog

import (
	"fmt"
	"slices"

	"warpflight/gpu/types"
)

// checkAppendable says why rows of schema got cannot follow rows of schema want.
// Names and Arrow types must agree; metadata may differ.
func checkAppendable(want, got types.Schema) error {
	if len(got.Fields) != len(want.Fields) {
		return fmt.Errorf("%w: the table has %d columns, not %d", types.ErrTypeMismatch, len(want.Fields), len(got.Fields))
	}
	for i, w := range want.Fields {
		switch g := got.Fields[i]; {
		case g.Name != w.Name:
			return fmt.Errorf("%w: the table's column %d is named %q, not %q", types.ErrTypeMismatch, i, w.Name, g.Name)
		case !g.Type.Identical(w.Type):
			return fmt.Errorf("%w: the table's column %q is %s, not %s", types.ErrTypeMismatch, w.Name, w.Type.Arrow(), g.Type.Arrow())
		case g.Nullable && !w.Nullable:
			return fmt.Errorf("%w: the table's column %q is not nullable", types.ErrTypeMismatch, w.Name)
		}
	}
	return nil
}

// allNullable is the schema of a data file. A column that is not nullable may
// have a null among its dictionary keys, and rows with that key leave as nulls.
func allNullable(schema types.Schema) types.Schema {
	schema.Fields = slices.Clone(schema.Fields)
	for i := range schema.Fields {
		schema.Fields[i].Nullable = true
	}
	return schema
}
