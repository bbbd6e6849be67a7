package exec

import (
	"errors"
	"slices"

	"warpflight/exec/spill"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// source passes some chunks to out, and returns the first error.
type source func(out sink) error

func (r *run) rowsOf(st *step) source { return func(out sink) error { return r.each(st, out) } }

func noRows(sink) error { return nil }

// flows passes on a flow for each chunk.
func (in source) flows(out func(pipeline.Flow) error) error {
	return in(func(c chunk) error { return out(pipeline.From(c.table, c.rows)) })
}

// then is the chunks of in, and then those of next.
func (in source) then(next source) source {
	return func(out sink) error {
		if err := in(out); err != nil {
			return err
		}
		return next(out)
	}
}

// tee gives each chunk to also, before it passes it on.
func (in source) tee(also sink) source {
	return func(out sink) error {
		return in(func(c chunk) error {
			if err := also(c); err != nil {
				return err
			}
			return out(c)
		})
	}
}

// through puts stages after each chunk.
func (r *run) through(in source, stages func(pipeline.Flow) pipeline.Flow) source {
	return func(out sink) error {
		return in.flows(func(f pipeline.Flow) error { return r.materialize(stages(f), out) })
	}
}

// queue is a spill.Queue of chunks.
type queue struct{ *spill.Queue }

func (q queue) push(c chunk) error { return q.Push(c.table, c.rows) }

func (q queue) each(out sink) error {
	return q.Each(func(t *column.Table, n int) error { return out(chunk{t, n}) })
}

func (q queue) size() size { return size{q.Rows(), q.Bytes()} }

// cut passes on c in slices of about that weight.
func (c chunk) cut(weight int64, out sink) error {
	parts := c.size().weight()/max(1, weight) + 1
	if parts == 1 {
		return out(c)
	}
	each := int((int64(c.rows) + parts - 1) / parts)
	for done := 0; done == 0 || done < c.rows; done += max(1, each) {
		if err := out.give(c.slice(done, min(each, c.rows-done))); err != nil {
			return err
		}
	}
	return nil
}

// cut is the rows of in, in chunks no larger than a piece.
func (r *run) cut(in source) source {
	return func(out sink) error { return in(func(c chunk) error { return c.cut(r.pieceBytes(), out) }) }
}

// pieces is the rows of in, in chunks of about the size of a piece. None is empty.
func (r *run) pieces(in source) source {
	return func(out sink) error {
		var (
			pending []*column.Table
			total   size
		)
		defer func() { releaseTables(pending) }()
		flush := func() error {
			if len(pending) == 0 {
				return nil
			}
			joined, err := r.concatenateTables(pending)
			if errors.Is(err, types.ErrOverflow) { // Their dictionaries do not go together.
				for err = nil; err == nil && len(pending) > 0; pending = pending[1:] {
					err = out.emit(pending[0], nil)
				}
				total = size{}
				return err
			}
			rows := int(total.rows)
			releaseTables(pending)
			pending, total = nil, size{}
			return out.give(chunk{joined, rows}, err)
		}
		err := r.cut(in)(func(c chunk) error {
			if c.rows == 0 {
				return nil
			}
			if both := total.plus(c.size()); both.weight() > r.pieceBytes() || !r.withinOptions(both) {
				if err := flush(); err != nil {
					return err
				}
			}
			pending, total = append(pending, c.table.Retain()), total.plus(c.size())
			return nil
		})
		if err != nil {
			return err
		}
		return flush()
	}
}

// numbered gives the rows of in a last column that counts them from 0, as an int64.
func (r *run) numbered(in source) source {
	return func(out sink) error {
		var first int64
		return r.cut(in)(func(c chunk) error {
			row := expr.NewColumn(c.table.NumCols(), types.Field{Type: types.Of(types.Int32)})
			number, err := expr.NewCall("add", []expr.Expr{expr.Int64(first), row})
			if err != nil {
				return err
			}
			first += int64(c.rows)
			numbers, _, err := pipeline.FromNumbered(c.table, c.rows).Project(number).Materialize(r.ctx, r.s)
			return out.emit(beside(c.table, numbers, err))
		})
	}
}

// extended gives the rows of in more columns.
func (r *run) extended(in source, more ...expr.Expr) source {
	return func(out sink) error {
		return in(func(c chunk) error { return out.emit(r.appendColumns(c, more)) })
	}
}

// appendColumns returns the columns of c and then the computed ones.
func (r *run) appendColumns(c chunk, computed []expr.Expr) (*column.Table, error) {
	if len(computed) == 0 {
		return c.table.Retain(), nil
	}
	more, err := r.project(c, nil, computed...)
	return beside(c.table, more.table, err)
}

// beside returns the columns of t and then those of an operator's result, which it releases.
func beside(t, result *column.Table, err error) (*column.Table, error) {
	if err != nil {
		return nil, err
	}
	defer result.Release()
	return tableOf(slices.Concat(t.Columns(), result.Columns())...)
}

// only passes on some columns of each chunk.
func (out sink) only(columns []int) sink {
	return func(c chunk) error {
		table, err := c.table.Select(columns)
		return out.give(chunk{table, c.rows}, err)
	}
}

// without passes on all columns but one.
func (out sink) without(position int) sink {
	return func(c chunk) error {
		return out.only(slices.Delete(ir.Positions(c.table.NumCols()), position, position+1))(c)
	}
}

// collect returns the chunks of in, which held then owns.
func (in source) collect(held *owner) ([]*column.Table, error) {
	var tables []*column.Table
	err := in(func(c chunk) error {
		tables = append(tables, hold(held, c.table.Retain()))
		return nil
	})
	return tables, err
}
