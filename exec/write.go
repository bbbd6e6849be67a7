package exec

import (
	"errors"
	"fmt"

	"github.com/rs/zerolog"

	"warpflight/exec/catalog"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

var writeModes = map[ir.WriteMode]catalog.Mode{
	ir.Create: catalog.Create, ir.CreateOrIgnore: catalog.Create, ir.CreateOrReplace: catalog.Replace,
	ir.CreateOrAppend: catalog.Append, ir.Append: catalog.Insert,
}

// write stores all rows of its input or none, and gives their number.
func (r *run) write(input *step, rel *ir.Write, out sink) error {
	rows, err := r.store(input, rel)
	if err != nil && (rel.Mode != ir.CreateOrIgnore || !errors.Is(err, catalog.ErrExists)) {
		return fmt.Errorf("write: %w", err)
	}
	r.commit()
	return r.values(&ir.Values{Rows: 1, Columns: [][]*expr.Literal{{expr.Int64(rows)}}, Output: rel.Fields()}, out)
}

func (r *run) store(input *step, rel *ir.Write) (int64, error) {
	mode, schema := writeModes[rel.Mode], types.Schema{Fields: rel.Stored}
	if len(schema.Fields) == 0 {
		return 0, fmt.Errorf("%w: a table needs at least one column", types.ErrInvalidArgument)
	}
	if err := r.tables.Check(rel.Name, mode, schema); err != nil {
		return 0, err
	}
	var chunks []*catalog.Chunk
	packer := r.tables.NewPacker(rel.Name)
	defer packer.Release()
	err := r.each(input, func(c chunk) error {
		if c.rows == 0 {
			return nil
		}
		stored, err := conform(c.table, schema)
		if err != nil {
			return err
		}
		defer stored.Release()
		if err := r.checkNulls(stored, schema); err != nil {
			return err
		}
		chunks, err = packer.Pack(r.ctx, r.s, stored, chunks)
		return err
	})
	table := catalog.TableOf(schema, chunks...)
	defer table.Release()
	if err := errors.Join(err, r.s.Sync(), r.ctx.Err()); err != nil {
		return 0, err
	}
	if r.profile != nil { // An analysis changes nothing.
		return table.NumRows(), nil
	}
	if err := r.tables.Put(r.ctx, rel.Name, mode, table); err != nil {
		return 0, err
	}
	// The rows are stored by now, so this must not fail the run.
	if err := r.tables.Coalesce(r.ctx, r.s, rel.Name, r.options.ChunkRows); err != nil {
		zerolog.Ctx(r.ctx).Warn().Err(err).Str("table", rel.Name).Msg("small chunks were not joined")
	}
	return table.NumRows(), nil
}

func (r *run) checkNulls(t *column.Table, schema types.Schema) error {
	for i, f := range schema.Fields {
		if f.Nullable {
			continue
		}
		nulls, err := t.Column(i).NullCount(r.s)
		if err != nil {
			return err
		}
		if nulls > 0 {
			return fmt.Errorf("%w: column %q is not nullable", types.ErrHasNulls, f.Name)
		}
	}
	return nil
}
