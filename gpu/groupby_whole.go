package gpu

import (
	"context"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
)

// wholeGrouping groups rows once it has them all. The number of a representative
// row stands for each group, and for each nested value, so that a
// pipeline.Aggregator can still find the groups and most measures.
type wholeGrouping struct {
	s    *Stream
	keys int
	// inputs are the columns that it collects: the keys, and then what the measures read.
	inputs   []expr.Expr
	measures []wholeMeasure

	chunks []*Table
	held   holder
}

// wholeMeasure is a measure over the collected columns.
type wholeMeasure struct {
	*expr.Aggregate
	// values is the column of a measure that needs all of a group's values, or -1.
	// It is null on the rows that do not count.
	values int
}

func newWholeGrouping(s *Stream, keys []expr.Expr, measures []*expr.Aggregate) (*wholeGrouping, error) {
	w := &wholeGrouping{s: s, keys: len(keys), inputs: slices.Clone(keys)}
	for _, m := range measures {
		planned, err := w.plan(m)
		if err != nil {
			return nil, err
		}
		w.measures = append(w.measures, planned)
	}
	return w, nil
}

func (w *wholeGrouping) plan(m *expr.Aggregate) (wholeMeasure, error) {
	filtered := func(e expr.Expr) (expr.Expr, error) {
		if m.Filter == nil || pipeline.IsNested(e) {
			return e, nil
		}
		return expr.NewCase([]expr.When{{If: m.Filter, Then: e}}, nil)
	}
	if pipeline.Streams(m) || slices.ContainsFunc(m.Args, pipeline.IsNested) {
		over, err := m.Map(func(e expr.Expr) (_ expr.Expr, err error) {
			if e != m.Filter && expr.CanFail(e) {
				if e, err = filtered(e); err != nil {
					return nil, err
				}
			}
			return w.collect(e), nil
		})
		return wholeMeasure{over, -1}, err
	}
	x := m.Args[0]
	if m.Name == expr.Quantile {
		x = m.Quantiles().Of
	}
	x, err := filtered(x)
	if err == nil && x.Type().IsDictionary() {
		x, err = expr.NewCase(nil, x) // Reads it by value.
	}
	if err != nil {
		return wholeMeasure{}, err
	}
	return wholeMeasure{m, w.collect(x).Index()}, nil
}

// collect returns a reference to the collected column that holds e.
func (w *wholeGrouping) collect(e expr.Expr) *expr.Column { return expr.Collect(&w.inputs, e) }

func (w *wholeGrouping) add(ctx context.Context, f pipeline.Flow) error {
	return f.Project(w.inputs...).Chunks(ctx, w.s, 0, func(t *Table, _ int) error {
		w.chunks, w.held = append(w.chunks, t), append(w.held, t.Retain())
		return nil
	})
}

// joined returns the collected columns, which held owns, and lets their chunks go.
func (w *wholeGrouping) joined(held *holder) (columns []*Column, err error) {
	defer w.held.release()
	columns = make([]*Column, len(w.inputs))
	for i, e := range w.inputs {
		if len(w.chunks) == 0 {
			columns[i], err = held.keep(noRows(w.s, e.Type()))
		} else {
			columns[i], err = held.keep(joinEqual(w.s, each(w.chunks, func(t *Table) *Column { return t.Column(i) })))
		}
		if err != nil {
			break
		}
	}
	w.chunks = nil
	return columns, err
}

func (w *wholeGrouping) result(ctx context.Context, maxBytes int, out func(t *Table, n int) error) error {
	g := groupedRows{ctx: ctx, s: w.s, held: new(holder)}
	defer g.held.release()
	columns, err := w.joined(g.held)
	if err != nil {
		return err
	}
	if g.of, err = g.held.keep(representatives(w.s, columns[0].Len(), columns[:w.keys]...)); err != nil {
		return err
	}
	streamed, err := w.stream(&g, columns)
	if err != nil {
		return err
	}
	results, err := g.held.keepAll(rows.Gather(w.s, rows.Listed(w.s, g.groups, g.of.Len(), true), columns[:w.keys]...))
	for _, m := range w.measures {
		if err != nil {
			break
		}
		var c *Column
		switch {
		case m.values >= 0:
			c, err = g.held.keep(g.measure(m.Aggregate, columns[m.values]))
		case m.Name == expr.AnyValue && pipeline.IsNested(m.Args[0]):
			c, err = g.held.keep(g.pick(streamed[0], columns[expr.Columns(m.Args[0])[0]]))
			streamed = streamed[1:]
		default:
			c, streamed = streamed[0], streamed[1:]
		}
		results = append(results, c)
	}
	if err != nil {
		return err
	}
	t, err := g.held.table(results...)
	if err != nil {
		return err
	}
	return pipeline.From(t, t.NumRows()).Chunks(ctx, w.s, maxBytes, out)
}

// stream sets the groups of g, and returns the measures that need no sort. One over
// nested values is over their representatives.
func (w *wholeGrouping) stream(g *groupedRows, columns []*Column) ([]*Column, error) {
	columns = slices.Clone(columns)
	add := func(c *Column) expr.Expr {
		columns = append(columns, c)
		return expr.NewColumn(len(columns)-1, types.Field{Type: c.Type(), Nullable: mayBeNull(c)})
	}
	var keys []expr.Expr
	if w.keys > 0 {
		keys = append(keys, add(g.of))
	}
	var measures []*expr.Aggregate
	for _, m := range w.measures {
		if m.values >= 0 {
			continue
		}
		flat, err := m.Map(func(e expr.Expr) (expr.Expr, error) {
			if pipeline.Streams(m.Aggregate) || !pipeline.IsNested(e) {
				return e, nil
			}
			c, err := g.held.keep(nullableRepresentatives(w.s, columns[expr.Columns(e)[0]]))
			if err != nil {
				return nil, err
			}
			return add(c), nil
		})
		if err != nil {
			return nil, err
		}
		measures = append(measures, flat)
	}
	results, err := g.aggregate(columns, keys, measures)
	if err != nil {
		return nil, err
	}
	if w.keys > 0 {
		g.groups = results[0]
		return results[1:], nil
	}
	g.groups, err = g.held.keep(representatives(w.s, 1))
	return results, err
}

// representatives returns, as Int32, one row of its equals for each of n rows.
func representatives(s *Stream, n int, columns ...*Column) (*Column, error) {
	if len(columns) == 0 {
		return rows.Map(s, rows.All(s, n), kernels.New("ScaledRow").With(0), types.Int32)
	}
	const slotBytes = 4
	capacity := 2*n + 1
	slots, err := rows.Filled(s, int64(capacity)*slotBytes, 0)
	if err != nil {
		return nil, err
	}
	defer slots.Release()
	return rows.Map(s, rows.All(s, n), kernels.New("Representative", layout.Group(columns, layout.Grouping)).With(slots, capacity), types.Int32)
}

// nullableRepresentatives is representatives for one column, and is null where that is.
func nullableRepresentatives(s *Stream, c *Column) (*Column, error) {
	numbers, err := representatives(s, c.Len(), c)
	if err != nil {
		return nil, err
	}
	defer numbers.Release()
	valid, err := validRows(s, c)
	if err != nil {
		return nil, err
	}
	defer valid.Release()
	return withSelected(numbers, valid), nil
}
