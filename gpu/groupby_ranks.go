package gpu

import (
	"context"
	"slices"

	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/internal/sorting"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
)

// groupedRows computes the measures that need all of a group's values (group_ranks.cuh).
type groupedRows struct {
	ctx  context.Context
	s    *Stream
	held *holder
	// of is the number of each row's group, and groups is that of each row of the output.
	of, groups *Column
}

// measure returns m over the values of x that are not null.
func (g groupedRows) measure(m *expr.Aggregate, x *Column) (*Column, error) {
	g.held = new(holder)
	defer g.held.release()
	counted, err := g.held.validRowsOf(g.s, m.Distinct, x, g.of)
	if err != nil {
		return nil, err
	}
	x, g.of = counted[0], counted[1]
	var result *Column
	switch m.Name {
	case expr.Mode:
		result, err = g.held.keep(g.mode(x))
	case expr.StringAgg:
		result, err = g.held.keep(g.joined(x, m.Args[1:]))
	default:
		result, err = g.held.keep(g.quantiles(x, m.Quantiles(), m.Type().ID == types.List))
	}
	if err != nil {
		return nil, err
	}
	return result.WithType(m.Type()), nil
}

// withSelected returns c with nulls outside the selection, unless that is nil.
func withSelected(c *Column, valid *rows.Selection) *Column {
	return c.WithValidity(valid.Bitmap().Retain(), column.UnknownNullCount)
}

// aggregate returns the keys and measures of the groups of the columns.
func (g groupedRows) aggregate(columns []*Column, keys []expr.Expr, measures []*expr.Aggregate) ([]*Column, error) {
	t, err := g.held.table(columns...)
	if err != nil {
		return nil, err
	}
	sink, err := pipeline.NewAggregator(g.s, keys, measures)
	if err != nil {
		return nil, err
	}
	defer sink.Release()
	if err := sink.Add(g.ctx, pipeline.From(t, t.NumRows())); err != nil {
		return nil, err
	}
	groups, err := sink.Result(g.ctx)
	if err != nil {
		return nil, err
	}
	t, err = inOnePiece(g.ctx, g.s, func(out func(*Table, int) error) error {
		for _, f := range groups {
			if err := f.Chunks(g.ctx, g.s, 0, out); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	*g.held = append(*g.held, t)
	return t.Columns(), nil
}

// pick returns the listed rows of x, and null for a number that is no row.
func (g groupedRows) pick(list, x *Column) (*Column, error) {
	return rows.GatherOne(g.s, rows.Listed(g.s, list, x.Len(), false), x)
}

// sorted returns the values of x by group and then by the other keys, and their groups.
func (g groupedRows) sorted(x *Column, then ...sorting.Key) (values, of *Column, err error) {
	sorted, err := g.held.keepAll(sorting.Sort(g.ctx, g.s, append([]sorting.Key{{Column: g.of}}, then...), []*Column{x, g.of}, x.Len()))
	if err != nil {
		return nil, nil, err
	}
	return sorted[0], sorted[1], nil
}

// runs is the C++ GroupRuns over the groups of sorted values.
func (g groupedRows) runs(of *Column) kernels.Term {
	return kernels.New("GroupRuns").With(of.Data(), of.Len(), g.groups.Data())
}

// nullIfEmpty returns c with a null for each group that has no value.
func (g groupedRows) nullIfEmpty(c, of *Column) (*Column, error) {
	valid, err := rows.Where(g.s, g.runs(of), 1, c.Len())
	if err != nil {
		return nil, err
	}
	defer valid.Release()
	return withSelected(c, valid), nil
}

// The interpolations, as QuantileRow numbers them.
var interpolations = []string{"LINEAR", "LOWER", "HIGHER", "MIDPOINT", "NEAREST", "DISCRETE", "DISCRETE_DESCENDING"}

// atFractions returns the quantiles of each group in turn.
func (g groupedRows) atFractions(values, of *Column, q expr.Quantiles) (*Column, error) {
	n := g.groups.Len() * len(q.Fractions)
	if err := checkLen(n, "quantiles"); err != nil {
		return nil, err
	}
	fractions, err := g.held.keep(FromSlice(g.s, q.Fractions, nil))
	if err != nil {
		return nil, err
	}
	find := kernels.New("QuantileRow").With(g.runs(of), fractions.Data(), len(q.Fractions), slices.Index(interpolations, q.Interpolation))
	found, err := g.held.keep(rows.GatherOne(g.s, rows.Mapped(g.s, find, n, true), values))
	if err == nil && (q.Interpolation == "LINEAR" || q.Interpolation == "MIDPOINT") {
		job := kernels.New("Interpolate", layout.CType(values.Type().ID)).With(find, values.Data(), found.Data(), n)
		err = kernels.Launch(g.s, job, kernels.PerThread(n))
	}
	if err != nil {
		return nil, err
	}
	return found.Retain(), nil
}

func (g groupedRows) quantiles(x *Column, q expr.Quantiles, asList bool) (*Column, error) {
	values, of, err := g.sorted(x, sorting.Key{Column: x})
	if err != nil {
		return nil, err
	}
	if !asList {
		return g.atFractions(values, of, q)
	}
	elements, err := g.held.keep(g.atFractions(values, of, q))
	if err != nil {
		return nil, err
	}
	n := g.groups.Len()
	offsets, err := g.held.keep(rows.Map(g.s, rows.All(g.s, n+1), kernels.New("ScaledRow").With(len(q.Fractions)), types.Int32))
	if err != nil {
		return nil, err
	}
	lists, err := g.held.keep(MakeListsColumn(g.ctx, g.s, n, offsets, elements, Validity{}))
	if err != nil {
		return nil, err
	}
	if lists, err = g.held.keep(g.nullIfEmpty(lists, of)); err != nil {
		return nil, err
	}
	return rows.GatherOne(g.s, rows.All(g.s, n), lists) // Empties the null lists.
}

// mode counts each value of each group, and takes the group's first by count and then by first row.
func (g groupedRows) mode(x *Column) (*Column, error) {
	numbers, err := g.held.keep(rows.Map(g.s, rows.All(g.s, x.Len()), kernels.New("ScaledRow").With(1), types.Int32))
	if err != nil {
		return nil, err
	}
	reference := func(i int, c *Column) expr.Expr { return expr.NewColumn(i, types.Field{Type: c.Type()}) }
	count, err := expr.NewAggregate(expr.Count, nil)
	if err != nil {
		return nil, err
	}
	first, err := expr.NewAggregate(expr.Min, []expr.Expr{reference(2, numbers)})
	if err != nil {
		return nil, err
	}
	counts, err := g.aggregate([]*Column{g.of, x, numbers}, []expr.Expr{reference(0, g.of), reference(1, x)}, []*expr.Aggregate{count, first})
	if err != nil {
		return nil, err
	}
	g.of = counts[0]
	firstRows, of, err := g.sorted(counts[3], sorting.Key{Column: counts[2], Descending: true}, sorting.Key{Column: counts[3]})
	if err != nil {
		return nil, err
	}
	best, err := g.held.keep(g.atFractions(firstRows, of, expr.Quantiles{Fractions: []float64{0}, Interpolation: "LOWER"}))
	if err != nil {
		return nil, err
	}
	return g.pick(best, x)
}

// joined is string_agg, whose other arguments are at most a separator.
func (g groupedRows) joined(x *Column, others []expr.Expr) (*Column, error) {
	text := ","
	for _, e := range others {
		if l, ok := e.(*expr.Literal); ok {
			text = l.Text()
		}
	}
	separator, err := g.held.keep(FromSlice(g.s, []string{text}, nil))
	if err == nil {
		err = checkLen(2*x.Len(), "values and separators")
	}
	if err != nil {
		return nil, err
	}
	values, of, err := g.sorted(x)
	if err != nil {
		return nil, err
	}
	separated := kernels.New("SeparatedExtents").With(values.Data(), values.Bytes(), 0, 0, of.Data(), separator.Bytes(), len(text))
	pieces, err := g.held.keep(rows.Strings(g.s, rows.All(g.s, 2*x.Len()), separated))
	if err != nil {
		return nil, err
	}
	joined, err := g.held.keep(rows.Strings(g.s, rows.All(g.s, g.groups.Len()), kernels.New("RunExtents").With(g.runs(of), pieces.Data(), pieces.Bytes())))
	if err != nil {
		return nil, err
	}
	return g.nullIfEmpty(joined, of)
}
