package exec

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// EachRow calls use with each row of a valid batch, as parameters.
func EachRow(batch arrow.Record, schema types.Schema, use func([]*expr.Literal) error) (err error) {
	for row := range int(batch.NumRows()) {
		values := make([]*expr.Literal, len(schema.Fields))
		for i, f := range schema.Fields {
			if values[i], err = literalAt(batch.Column(i), row, f.Type); err != nil {
				return fmt.Errorf("parameter %d: %w", i+1, err)
			}
		}
		if err := use(values); err != nil {
			return err
		}
	}
	return nil
}

// literalAt copies one value out of an array of type t.
func literalAt(host arrow.Array, row int, t types.DataType) (*expr.Literal, error) {
	if t.ID == types.Empty || host.IsNull(row) {
		return expr.Null(literalType(t)), nil
	}
	switch host := host.(type) {
	case *array.Dictionary:
		return literalAt(host.Dictionary(), host.GetValueIndex(row), t.Elem())
	case *array.Boolean:
		return expr.Bool(host.Value(row)), nil
	case *array.Float32:
		return expr.Float32(host.Value(row)), nil
	case *array.Float64:
		return expr.Float64(host.Value(row)), nil
	case interface{ Value(int) string }:
		return expr.NewString(strings.Clone(host.Value(row)))
	case interface{ Value(int) []byte }:
		return expr.Binary(host.Value(row)), nil
	case array.ListLike:
		return listAt(host, row, t.Elem())
	}
	if !t.IsFixedWidth() {
		return nil, fmt.Errorf("%w: a value of type %s", types.ErrUnsupported, t)
	}
	stored, value := host.Data().Buffers()[1].Bytes(), new(big.Int)
	width := host.DataType().Layout().Buffers[1].ByteWidth
	stored = stored[(host.Data().Offset()+row)*width:][:width]
	for i := width - 1; i >= 0; i-- {
		digit := int64(stored[i])
		if i == width-1 && !t.IsUnsigned() {
			digit = int64(int8(stored[i]))
		}
		value.Add(value.Lsh(value, 8), big.NewInt(digit))
	}
	return expr.NewBigInt(t, value)
}

func listAt(host array.ListLike, row int, element types.DataType) (_ *expr.Literal, err error) {
	start, end := host.ValueOffsets(row)
	elements := make([]*expr.Literal, end-start)
	for i := range elements {
		if elements[i], err = literalAt(host.ListValues(), int(start)+i, element); err != nil {
			return nil, err
		}
	}
	return expr.NewList(literalType(element), elements)
}

// literalType is the type of a value of a column of type t: no Arrow layout shows in it.
func literalType(t types.DataType) types.DataType {
	switch t = expr.ValueType(t); {
	case t.ID == types.String:
		return types.DataType{ID: types.String, Binary: t.Binary}
	case t.ID == types.List && t.Form != types.Map:
		return types.ListOf(types.Item(literalType(t.Elem())))
	}
	return t
}
