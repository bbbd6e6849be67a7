package expr

import (
	"slices"

	"warpflight/gpu/types"
)

// Collect returns a reference to e among the outputs of a projection. It appends
// e unless that very expression, or the same input column, is there already.
func Collect(outputs *[]Expr, e Expr) *Column {
	wanted, isColumn := e.(*Column)
	i := slices.IndexFunc(*outputs, func(known Expr) bool {
		c, ok := known.(*Column)
		return known == e || ok && isColumn && c.Index() == wanted.Index()
	})
	if i < 0 {
		i, *outputs = len(*outputs), append(*outputs, e)
	}
	return NewColumn(i, types.Field{Type: e.Type(), Nullable: e.Nullable()})
}
