package exec

import (
	"warpflight/exec/catalog"
	"warpflight/gpu/column"
	"warpflight/gpu/pipeline"
	"warpflight/plan/ir"
)

// unpackValues bounds the memory that a scan takes for an operator that needs plain columns.
const unpackValues = 1 << 26

func storedChunks(rel *ir.Scan) []*catalog.Chunk {
	stored, _ := rel.Table.(*storedTable)
	return stored.Chunks()
}

// scan gives the rows of a stored table as plain columns. It widens no more at once than the rows that its reader wants.
func (r *run) scan(rel *ir.Scan, wanted int64, out sink) error {
	sliceRows := int(max(1, min(wanted, unpackValues/int64(max(1, len(rel.Columns))))))
	cursor := catalog.NewCursor(r.s, storedChunks(rel), rel.Columns)
	defer cursor.Close()
	for _, source := range storedChunks(rel) {
		err := r.withColumns(rel, cursor, func(columns []pipeline.Packed) error {
			return catalog.Unpack(r.ctx, r.s, columns, source.NumRows(), sliceRows, func(t *column.Table, n int) error {
				r.stats.RowsRead += int64(n)
				return out(chunk{t, n})
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// scanChain is the chain that reads a table's columns as they are stored.
func scanChain(rel *ir.Scan) chain {
	chunks := storedChunks(rel)
	// The step only counts the rows, as a chunk has no place for packed columns.
	counter := &step{label: label{rel}, produce: func(r *run, out sink) error {
		for _, source := range chunks {
			r.stats.RowsRead += int64(source.NumRows())
			if err := out(chunk{rows: source.NumRows()}); err != nil {
				return err
			}
		}
		return nil
	}}
	return chain{scan: rel, once: len(chunks) == 1, inputs: []*step{counter}, flows: func(r *run, out flowSink) error {
		cursor := catalog.NewCursor(r.s, chunks, rel.Columns)
		defer cursor.Close()
		return r.each(counter, func(c chunk) error {
			return r.withColumns(rel, cursor, func(columns []pipeline.Packed) error { return out(r.perKey.From(columns, c.rows)) })
		})
	}}
}
