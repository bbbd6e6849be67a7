package exec

import (
	"fmt"
	"slices"

	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// extend appends the outputs of one whole-column call to each chunk.
func (r *run) extend(input *step, call ir.Call, out sink) error {
	switch call.Name {
	case expr.DictionaryDecode:
		return r.extendEach(input, call.Args, out, func(args []*column.Column) (*column.Column, error) {
			return gpu.Decode(r.ctx, r.s, args[0])
		})
	case expr.StructField:
		return r.extendEach(input, call.Args[:1], out, func(args []*column.Column) (*column.Column, error) {
			return r.structField(args[0], ir.Constant(call.Args[1]))
		})
	case expr.ExtractListElement:
		if index, ok := constantIndex(call.Args[1]); ok {
			return r.extendEach(input, call.Args[:1], out, func(args []*column.Column) (*column.Column, error) {
				return gpu.ExtractListElement(r.ctx, r.s, args[0], index)
			})
		}
		return r.extendEach(input, call.Args, out, func(args []*column.Column) (*column.Column, error) {
			return gpu.ExtractListElements(r.ctx, r.s, args[0], args[1])
		})
	case expr.SetKeys:
		return r.setKeys(input, call, out)
	case expr.DictionaryEncode, expr.AddKeys, expr.RemoveKeys, expr.RemoveUnusedKeys, ir.MatchDictionaries:
		return r.rekey(input, call, out)
	}
	return fmt.Errorf("%w: function %s", types.ErrUnsupported, call.Name)
}

// extendEach is extend for a function that needs only the chunk at hand.
func (r *run) extendEach(
	input *step, args []expr.Expr, out sink, apply func([]*column.Column) (*column.Column, error),
) error {
	return r.each(input, func(c chunk) error {
		var held owner
		defer held.release()
		values, err := held.chunk(r.project(c, nil, args...))
		if err != nil {
			return err
		}
		result, err := held.column(apply(values.table.Columns()))
		if err != nil {
			return err
		}
		return out.emit(tableOf(append(slices.Clip(c.table.Columns()), result)...))
	})
}

// constantIndex returns a list index that is the same int32 on every row.
func constantIndex(e expr.Expr) (int32, bool) {
	literal, ok := e.(*expr.Literal)
	if !ok || literal.IsNull() || !literal.Int().IsInt64() {
		return 0, false
	}
	index := literal.Int().Int64()
	return int32(index), index == int64(int32(index))
}

// structField returns a field of a struct column. What a field holds under a
// null struct is arbitrary, so it shares the values and gets a new bitmap.
func (r *run) structField(parent *column.Column, position int) (*column.Column, error) {
	field := parent.Children()[position]
	if words, _ := parent.Validity(); words == 0 || field.Len() == 0 || field.Type().ID == types.Empty {
		return field.Retain(), nil
	}
	var held owner
	defer held.release()
	both, err := held.table(tableOf(parent, field))
	if err != nil {
		return nil, err
	}
	var nulls []expr.When
	for i := range both.NumCols() {
		isNull, err := expr.NewCall("is_null", []expr.Expr{reference(both, i)})
		if err != nil {
			return nil, err
		}
		nulls = append(nulls, expr.When{If: isNull, Then: expr.Null(types.Of(types.Bool8))})
	}
	marker, err := expr.NewCase(nulls, expr.Bool(true))
	if err != nil {
		return nil, err
	}
	marked, err := held.chunk(r.project(whole(both), nil, marker))
	if err != nil {
		return nil, err
	}
	words, _ := marked.table.Column(0).Validity() // A new column's bitmap starts at bit 0.
	if words == 0 {
		return field.Retain(), nil
	}
	bitmap, err := r.s.Alloc(column.ValidityBytes(field.Len()))
	if err != nil {
		return nil, err
	}
	if err := r.s.Copy(hold(&held, bitmap).Ptr(), words, bitmap.Len()); err != nil {
		return nil, err
	}
	return field.WithValidity(bitmap.Retain(), column.UnknownNullCount), nil
}
