package build

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// Storable reports whether a column of type from may be stored as it is in one of type to.
func Storable(to, from types.DataType) bool {
	return to.Identical(from) || to.IsNested() && holds(to, from)
}

// holds reports whether the types are equal, no dictionary of from has wider indices, and what has a fixed size in to has it in from.
func holds(to, from types.DataType) bool {
	return to.Equal(from) && (to.Form != types.FixedSize || from.Form == to.Form && from.Size == to.Size) &&
		(!to.IsDictionary() || to.Index.MaxIndex() >= from.Index.MaxIndex()) &&
		slices.EqualFunc(to.Fields, from.Fields, func(t, f types.Field) bool { return holds(t.Type, f.Type) })
}

// LengthKey is the metadata in which a text column keeps its greatest length. Flight SQL clients read it too.
const LengthKey = "ARROW:FLIGHT:SQL:PRECISION"

// LengthOf returns the n of a varchar(n), and 0 for any other column.
func LengthOf(f types.Field) int32 {
	text, _ := f.Metadata.GetValue(LengthKey)
	if n, err := strconv.ParseInt(text, 10, 32); err == nil && n > 0 && f.Type.IsText() {
		return int32(n)
	}
	return 0
}

// Convert casts the columns of r that do not fit fields, and checks the lengths that fields have.
func Convert(r ir.Rel, fields []types.Field, fits func(to, from types.DataType) bool) (ir.Rel, error) {
	exprs := ir.Columns(r)
	if len(exprs) != len(fields) {
		return nil, fmt.Errorf("%w: the input has %d columns, and the schema has %d", types.ErrSizeMismatch, len(exprs), len(fields))
	}
	for i, f := range fields {
		length := LengthOf(f)
		if length == 0 && fits(f.Type, exprs[i].Type()) {
			continue
		}
		if f.Type.Ordered {
			return nil, fmt.Errorf("%w: column %q is an ordered dictionary, and values of type %s do not say its order", types.ErrUnsupported, f.Name, exprs[i].Type())
		}
		e, err := expr.NewCast(exprs[i], expr.ValueType(f.Type), expr.CastError)
		if err == nil && length > 0 {
			e, err = expr.NewVarchar(e, length)
		}
		if err == nil && f.Type.IsDictionary() {
			e, err = encodeAs(e, strings.TrimPrefix(f.Type.Index.String(), "u")) // Signed indices lie in memory as unsigned ones do.
		}
		if exprs[i] = e; err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
	}
	return ir.NewProject(r, exprs)
}

func encodeAs(e expr.Expr, index string) (expr.Expr, error) {
	encode, err := expr.Lookup(expr.DictionaryEncode)
	if err != nil {
		return nil, err
	}
	return expr.NewCall(encode.Name, []expr.Expr{e}, expr.Option{Name: encode.Options[0].Name, Values: []string{index}})
}
