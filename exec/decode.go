package exec

import (
	"errors"
	"slices"

	"warpflight/cuda"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// decodeRows bounds the device memory that decoding a result takes.
const decodeRows = 1 << 22

// Decoded returns a copy of fields in which each dictionary, at any depth, is the
// type of its keys. If classic is set, views are plain, decimals have 128 bits and numbers are signed.
func Decoded(fields []types.Field, classic bool) []types.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		t := &fields[i].Type
		if t.IsDictionary() {
			*t, fields[i].Nullable = t.Elem(), true // A key may be null.
		}
		switch t.Fields = Decoded(t.Fields, classic); {
		case !classic:
		case t.IsFixedPoint():
			t.ID = types.Decimal128
		case t.ID == types.Uint64:
			*t = types.DataType{ID: types.Decimal128, Precision: 20}
		case t.IsUnsigned() && !t.IsBoolean():
			t.ID = map[types.ID]types.ID{types.Uint8: types.Int16, types.Uint16: types.Int32, types.Uint32: types.Int64}[t.ID]
		case t.Form == types.View, t.Form == types.LargeView:
			t.Form = types.Plain
		}
	}
	return fields
}

// decodedSchema is the schema of rel with only those dictionaries that its own calls make.
func decodedSchema(rel ir.Rel, schema types.Schema, classic bool) types.Schema {
	fields := Decoded(schema.Fields, classic)
	for i, f := range schema.Fields {
		if f.Type.IsDictionary() && isCalledFor(rel, i) {
			fields[i] = f
		}
	}
	return types.Schema{Fields: fields, Metadata: schema.Metadata}
}

// isCalledFor reports whether column i of rel is the result of a whole-column function.
func isCalledFor(rel ir.Rel, i int) bool {
	inputs := rel.Inputs()
	if len(inputs) == 0 {
		return false
	}
	through := func(exprs []expr.Expr) bool {
		if i >= len(exprs) {
			return false
		}
		c, ok := exprs[i].(*expr.Column)
		return ok && isCalledFor(inputs[0], c.Index())
	}
	width := len(inputs[0].Fields())
	switch r := rel.(type) {
	case *ir.Project:
		return through(r.Exprs)
	case *ir.Aggregate:
		return through(r.Keys)
	case *ir.Extend:
		if i >= width {
			return true
		}
	case *ir.Join:
		if r.Kind == ir.RightSemi || r.Kind == ir.RightAnti {
			return isCalledFor(r.Right, i)
		}
		if i >= width {
			return isCalledFor(r.Right, i-width)
		}
	}
	return i < width && isCalledFor(inputs[0], i)
}

// decoding returns a step that gives the rows of input, whose schema is from, under the schema to.
func decoding(input *step, from, to types.Schema) *step {
	if slices.EqualFunc(from.Fields, to.Fields, func(a, b types.Field) bool { return a.Type.Equal(b.Type) }) {
		return input
	}
	return &step{label: label{"decode"}, inputs: []*step{input}, produce: func(r *run, out sink) error {
		size := decodeRows
		return r.each(input, func(c chunk) error {
			for offset := 0; offset < c.rows; {
				rows := min(size, c.rows-offset)
				decoded, err := r.decodeSlice(c, offset, rows, to.Fields)
				// Few keys can stand for more bytes than a column or the device holds.
				if rows > 1 && (errors.Is(err, types.ErrOverflow) || errors.Is(err, cuda.ErrOutOfMemory)) {
					size = rows / 2
					continue
				}
				if err := out.emit(decoded, err); err != nil {
					return err
				}
				offset += rows
			}
			return nil
		})
	}}
}

func (r *run) decodeSlice(c chunk, offset, rows int, to []types.Field) (*column.Table, error) {
	var held owner
	defer held.release()
	slice, err := held.table(c.table.Slice(offset, rows))
	if err != nil {
		return nil, err
	}
	columns, err := r.decodeAll(&held, slice.Columns(), to)
	if err != nil {
		return nil, err
	}
	return tableOf(columns...)
}

// decodeAll gives the new columns to held.
func (r *run) decodeAll(held *owner, columns []*column.Column, to []types.Field) (_ []*column.Column, err error) {
	columns = slices.Clone(columns)
	for i := 0; i < len(columns) && err == nil; i++ {
		columns[i], err = r.decode(held, columns[i], to[i].Type)
	}
	return columns, err
}

func (r *run) decode(held *owner, c *column.Column, to types.DataType) (*column.Column, error) {
	switch {
	case c.Type().Equal(to):
		return c, nil
	case c.Type().IsDictionary():
		values, err := held.column(gpu.Decode(r.ctx, r.s, c))
		if err != nil {
			return nil, err
		}
		return r.decode(held, values, to)
	case to.IsNested():
		children, err := r.decodeAll(held, c.Children(), to.Fields)
		if err != nil {
			return nil, err
		}
		return hold(held, c.WithChildren(to, children)), nil
	}
	narrow, err := held.table(tableOf(c))
	if err != nil {
		return nil, err
	}
	cast, err := expr.NewCast(reference(narrow, 0), to, expr.CastError)
	if err != nil {
		return nil, err
	}
	wide, err := held.chunk(r.project(whole(narrow), nil, cast))
	if err != nil {
		return nil, err
	}
	return wide.table.Column(0), nil
}
