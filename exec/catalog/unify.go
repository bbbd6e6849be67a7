package catalog

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"warpflight/gpu/types"
)

// unify returns a schema for the rows of two files of one table. Writers choose
// some things file by file, from the values at hand: what is nullable, the width
// of dictionary indices and offsets, and no type at all for a column of nulls.
func unify(a, b types.Schema) (types.Schema, error) {
	a.Fields, b.Fields = slices.Clone(a.Fields), slices.Clone(b.Fields)
	for i := range min(len(a.Fields), len(b.Fields)) {
		f, g := &a.Fields[i], &b.Fields[i]
		if f.Type.ID == types.Empty {
			f.Type, f.Nullable, f.Metadata = g.Type, true, g.Metadata
		} else if g.Type.ID == types.Empty {
			g.Type, g.Nullable = f.Type, true
		}
		loosen(f, g)
	}
	return a, checkAppendable(a, b)
}

// loosen makes two fields agree in all that changes no value.
func loosen(f, g *types.Field) {
	f.Nullable = f.Nullable || g.Nullable
	g.Nullable = f.Nullable
	t, u := &f.Type, &g.Type
	if t.ID != u.ID || len(t.Fields) != len(u.Fields) {
		return
	}
	if t.IsDictionary() && u.Index.MaxIndex() > t.Index.MaxIndex() {
		t.Index = u.Index
	}
	u.Index = t.Index
	if offsets := []types.Form{types.Plain, types.Large, types.View}; slices.Contains(offsets, t.Form) && slices.Contains(offsets, u.Form) {
		u.Form = t.Form
	}
	t.Fields, u.Fields = slices.Clone(t.Fields), slices.Clone(u.Fields)
	for i := range t.Fields {
		if t.ID == types.List {
			u.Fields[i].Name = t.Fields[i].Name
		}
		loosen(&t.Fields[i], &u.Fields[i])
	}
}

// typeNulls gives the batch's columns of no type those of the schema.
func typeNulls(batch arrow.Record, schema types.Schema) arrow.Record {
	fields, columns := batch.Schema().Fields(), slices.Clone(batch.Columns())
	for i, f := range fields {
		if want := schema.Fields[i]; f.Type.ID() == arrow.NULL && want.Type.ID != types.Empty {
			fields[i] = want.Arrow()
			columns[i] = array.MakeFromData(nulls(want.Type, int(batch.NumRows())))
		}
	}
	return array.NewRecord(arrow.NewSchema(fields, nil), columns, batch.NumRows())
}

// nulls is array.MakeArrayOfNull, which lacks views.
func nulls(t types.DataType, rows int) *array.Data {
	const widest = 16
	typ, zeros := t.Arrow(), memory.NewBufferBytes(make([]byte, (rows+1)*max(widest, int(t.Size))))
	buffers := slices.Repeat([]*memory.Buffer{zeros}, len(typ.Layout().Buffers))
	if t.IsDictionary() {
		return array.NewDataWithDictionary(typ, rows, buffers, rows, 0, nulls(t.Elem(), 0))
	}
	var children []arrow.ArrayData
	for _, f := range t.Fields {
		childRows := rows
		if t.ID == types.List {
			childRows *= int(t.Size) // which is 0 unless it is fixed
		}
		children = append(children, nulls(f.Type, childRows))
	}
	return array.NewData(typ, rows, buffers, children, rows, 0)
}
