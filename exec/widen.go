package exec

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"warpflight/exec/catalog"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// planSchema returns the schema under which plans read a table. It differs from the
// uploaded one where chunks have more keys together than a dictionary's indices can
// number, since a sort, a join or a grouping puts them into one column.
func (e *Engine) planSchema(ctx context.Context, table *catalog.Table) (schema types.Schema, err error) {
	schema = table.Schema()
	if len(table.Chunks()) < 2 {
		return schema, nil
	}
	schema.Fields, err = e.widenFields(ctx, schema.Fields, func(field int) []*column.Column { return storedColumns(table.Chunks(), field) })
	return schema, err
}

func (e *Engine) widenFields(ctx context.Context, fields []types.Field, pieces func(field int) []*column.Column) ([]types.Field, error) {
	fields = slices.Clone(fields)
	for i := range fields {
		var err error
		switch t := &fields[i].Type; {
		case t.IsNested():
			t.Fields, err = e.widenFields(ctx, t.Fields, func(field int) []*column.Column {
				children := pieces(i)
				for j, parent := range children {
					children[j] = parent.Children()[field]
				}
				return children
			})
		case t.IsDictionary() && t.Elem().ID != types.Empty:
			var count int
			if count, err = e.keyCount(ctx, pieces(i), t.Index, t.Index.MaxIndex()); count-1 > t.Index.MaxIndex() {
				t.Index = types.Int32
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// keyCount bounds the keys of several dictionaries together. It looks at them only
// if the index type is narrow and their lengths add up to more than enough.
func (e *Engine) keyCount(ctx context.Context, dictionaries []*column.Column, index types.ID, enough int) (count int, err error) {
	keys := withoutRepeats(keysOfEach(dictionaries))
	for _, k := range keys {
		count += k.Len()
	}
	if count <= enough || index.Width() >= types.Int32.Width() {
		return min(count, types.Int32.MaxIndex()), nil
	}
	r, err := e.newRun(ctx)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	union, err := r.union(keys)
	if err != nil {
		return 0, fmt.Errorf("count keys: %w", err)
	}
	defer union.Release()
	return union.Len(), nil
}

// storedColumns returns, borrowed, a column of each chunk. Dictionaries, lists and structs are stored as they are.
func storedColumns(chunks []*catalog.Chunk, c int) []*column.Column {
	columns := make([]*column.Column, len(chunks))
	for i, chunk := range chunks {
		columns[i] = chunk.Column(c).Data
	}
	return columns
}

// withColumns calls use with the columns that rel reads of a stored chunk, as the plan knows them.
func (r *run) withColumns(rel *ir.Scan, source *catalog.Chunk, use func([]pipeline.Packed) error) error {
	columns := source.Select(rel.Columns)
	for i, c := range rel.Columns {
		t := rel.Table.Schema().Fields[c].Type
		if t.Identical(rel.Table.Stored()[c].Type) {
			continue
		}
		wide, err := gpu.ConvertIndices(r.ctx, r.s, columns[i].Data, t)
		if err != nil {
			return err
		}
		defer wide.Release()
		columns[i] = pipeline.Plain(wide)
	}
	return use(columns)
}
