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
	schema.Fields, err = e.widenFields(ctx, table, schema.Fields, nil)
	return schema, err
}

// widenFields widens the fields at a path, which is a column and then a child at each depth.
func (e *Engine) widenFields(ctx context.Context, table *catalog.Table, fields []types.Field, path []int) ([]types.Field, error) {
	fields = slices.Clone(fields)
	for i := range fields {
		var err error
		switch t := &fields[i].Type; {
		case t.IsNested():
			t.Fields, err = e.widenFields(ctx, table, t.Fields, append(slices.Clip(path), i))
		case t.IsDictionary() && t.Elem().ID != types.Empty && isNarrow(t.Index):
			var count int
			if count, err = e.keyCount(ctx, table, append(slices.Clip(path), i), t.Index, t.Index.MaxIndex()); count-1 > t.Index.MaxIndex() {
				t.Index = types.Int32
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func isNarrow(index types.ID) bool { return index.Width() < types.Int32.Width() }

// keyCount bounds the keys that the chunks have together at a path. It compares them only
// if the index type is narrow and their lengths add up to more than enough.
func (e *Engine) keyCount(ctx context.Context, table *catalog.Table, path []int, index types.ID, enough int) (int, error) {
	return table.Count(fmt.Sprint("keys", path, index, enough), func() (count int, err error) {
		r, err := e.newRun(ctx)
		if err != nil {
			return 0, err
		}
		var seen []*column.Column
		defer func() {
			column.ReleaseAll(seen)
			err = errors.Join(err, r.close())
		}()
		merged := false
		err = catalog.Each(ctx, r.s, table.Chunks(), path[:1], func(_ *catalog.Chunk, columns []pipeline.Packed) error {
			c := columns[0].Data // Dictionaries, lists and structs are stored as they are.
			for _, child := range path[1:] {
				c = c.Children()[child]
			}
			keys := keysOf(c)
			if len(seen) > 0 && keys == seen[len(seen)-1] {
				return nil
			}
			if count += keys.Len(); !isNarrow(index) {
				column.ReleaseAll(seen)
				seen = seen[:0]
			}
			if seen = append(seen, keys.Retain()); !isNarrow(index) || count <= enough && !merged {
				return nil
			}
			union, err := r.union(seen)
			if err != nil {
				return fmt.Errorf("count keys: %w", err)
			}
			column.ReleaseAll(seen)
			seen, count, merged = []*column.Column{union, keys.Retain()}, union.Len(), true
			return nil
		})
		return min(count, types.Int32.MaxIndex()), err
	})
}

// withColumns calls use with the columns that rel reads of the cursor's next chunk, as the plan knows them.
func (r *run) withColumns(rel *ir.Scan, cursor *catalog.Cursor, use func([]pipeline.Packed) error) error {
	columns, err := cursor.Next(r.ctx)
	if err != nil {
		return fmt.Errorf("read %q: %w", rel.Name, err)
	}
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
