package exec

import (
	"fmt"
	"slices"

	"warpflight/gpu/column"
	"warpflight/gpu/window"
)

// window concatenates only the keys and arguments. It appends the results to
// the input's own chunks, so the other columns never move.
func (r *run) window(input *step, w *window.Operator, out sink) error {
	var (
		held     owner
		chunks   []chunk
		operands []*column.Table
		rows     int
	)
	defer held.release()
	err := r.each(input, func(c chunk) error {
		if c.rows == 0 {
			return nil
		}
		values, err := held.chunk(r.project(c, nil, w.Operands()...))
		chunks, operands, rows = append(chunks, chunk{hold(&held, c.table.Retain()), c.rows}), append(operands, values.table), rows+c.rows
		return err
	})
	if err != nil || rows == 0 {
		return err
	}
	joined, err := held.table(r.concatenateTables(operands))
	if err != nil {
		return fmt.Errorf("window: the keys and arguments must fit one table: %w", err)
	}
	results, err := held.table(w.Run(r.ctx, r.s, joined, rows))
	if err != nil {
		return err
	}
	first := 0
	for _, c := range chunks {
		part, err := held.chunk(chunk{results, rows}.slice(first, c.rows))
		if err != nil {
			return err
		}
		table, err := tableOf(slices.Concat(c.table.Columns(), part.table.Columns())...)
		if err := out.give(chunk{table, c.rows}, err); err != nil {
			return err
		}
		first += c.rows
	}
	return nil
}
