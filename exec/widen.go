package exec

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"warpflight/exec/catalog"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

// planSchema returns the schema under which plans read a table. It differs from the
// uploaded one where chunks have more keys together than a dictionary's indices can
// number, since a sort, a join or a grouping puts them into one column.
func (e *Engine) planSchema(ctx context.Context, table *catalog.Table) (schema types.Schema, err error) {
	schema = table.Schema()
	if len(table.Chunks()) < 2 {
		return schema, nil
	}
	schema.Fields, err = e.widenFields(ctx, schema.Fields, func(field int) []*column.Column { return columnOfEach(table.Chunks(), field) })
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

// readChunk returns some columns of a stored chunk, as the plan knows them.
func (r *run) readChunk(stored *storedTable, source *column.Table, columns []int) (*column.Table, error) {
	widened := func(c int) bool { return !stored.schema.Fields[c].Type.Identical(stored.Stored()[c].Type) }
	selected, err := source.Select(columns)
	if err != nil || !slices.ContainsFunc(columns, widened) {
		return selected, err
	}
	defer selected.Release()
	read := make([]*column.Column, len(columns))
	for i, c := range columns {
		if !widened(c) {
			read[i] = source.Column(c).Retain()
		} else if read[i], err = gpu.ConvertIndices(r.ctx, r.s, source.Column(c), stored.schema.Fields[c].Type); err != nil {
			column.ReleaseAll(read)
			return nil, err
		}
	}
	return selected.Like(read...), nil
}
