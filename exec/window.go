package exec

import (
	"fmt"

	"warpflight/gpu/column"
	"warpflight/gpu/window"
	"warpflight/plan/ir"
)

// window gives its rows in the order of the input, unless it spills and that cannot show.
func (r *run) window(input *step, rel *ir.Window, w *window.Operator, ordered func() map[ir.Rel]bool, out sink) error {
	return r.blocking(input, func(a *attempt) error {
		rows := r.newQueue()
		defer rows.Release()
		return r.windowOver(r.rowsOf(input).tee(rows.push), rows.each, w, a.to(out))
	}, func(a *attempt) error { return r.windowSpilling(r.rowsOf(input), rel, w, ordered()[rel], a.to(out)) })
}

// windowOver concatenates only the keys and arguments of in. It appends the results
// to the chunks of again, which has the same rows, so the other columns never move.
func (r *run) windowOver(in, again source, w *window.Operator, out sink) error {
	var (
		held     owner
		operands []*column.Table
		rows     int
	)
	defer held.release()
	err := in(func(c chunk) error {
		if c.rows == 0 {
			return nil
		}
		values, err := held.chunk(r.project(c, nil, w.Operands()...))
		operands, rows = append(operands, values.table), rows+c.rows
		return err
	})
	if err != nil || rows == 0 {
		return err
	}
	joined, err := r.concatenateTables(operands)
	if held.release(); err != nil {
		return fmt.Errorf("window: %w", err)
	}
	results, err := held.table(w.Run(r.ctx, r.s, joined, rows))
	if joined.Release(); err != nil {
		return err
	}
	first := 0
	return again(func(c chunk) error {
		if c.rows == 0 {
			return nil
		}
		part, err := chunk{results, rows}.slice(first, c.rows)
		first += c.rows
		table, err := beside(c.table, part.table, err)
		return out.give(chunk{table, c.rows}, err)
	})
}
