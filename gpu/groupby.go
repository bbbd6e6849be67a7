package gpu

import (
	"context"
	"slices"

	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
)

// GroupBy returns a row for each set of rows of t with equal keys, in no set order:
// the keys, and then the measures, whose expressions are over the columns of t.
// Nulls are equal, as are NaNs. With no keys it returns exactly one row.
func GroupBy(ctx context.Context, s *Stream, t *Table, keys []int, measures ...*expr.Aggregate) (*Table, error) {
	return operator(ctx, "group by", func() (*Table, error) {
		references, err := refer(t, keys)
		if err != nil {
			return nil, err
		}
		g, err := NewGrouper(s, references, measures)
		if err != nil {
			return nil, err
		}
		defer g.Release()
		if err := g.Add(ctx, pipeline.From(t, t.NumRows())); err != nil {
			return nil, err
		}
		groups, err := inOnePiece(ctx, s, func(out func(*Table, int) error) error { return g.Result(ctx, 0, out) })
		if err != nil {
			return nil, err
		}
		defer groups.Release()
		fields := each(keys, func(key int) types.Field { return t.Schema().Fields[key] })
		for _, m := range measures {
			fields = append(fields, types.Field{Name: m.Name, Type: m.Type(), Nullable: m.Nullable()})
		}
		return groups.WithSchema(types.Schema{Fields: fields})
	}, t)
}

// inOnePiece joins the pieces, at least one, that produce passes on.
func inOnePiece(ctx context.Context, s *Stream, produce func(out func(*Table, int) error) error) (*Table, error) {
	var held holder
	defer held.release()
	var pieces []*Table
	err := produce(func(piece *Table, _ int) error {
		pieces, held = append(pieces, piece), append(held, piece.Retain())
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(pieces) == 1 {
		return pieces[0].Retain(), nil
	}
	return Concatenate(ctx, s, pieces...)
}

// Measure is the aggregate function of that name over some columns of t, for GroupBy.
// Package expr makes those with other arguments or with options.
func Measure(t *Table, name string, columns ...int) (*expr.Aggregate, error) {
	if t == nil {
		return nil, missing("table")
	}
	args, err := refer(t, columns)
	if err != nil {
		return nil, err
	}
	return expr.NewAggregate(name, args)
}

// refer returns references to columns of t.
func refer(t *Table, positions []int) ([]expr.Expr, error) {
	columns, err := keyColumns(t, positions)
	references := make([]expr.Expr, len(columns))
	for i, c := range columns {
		references[i] = expr.NewColumn(positions[i], types.Field{Type: c.Type(), Nullable: mayBeNull(c)})
	}
	return references, err
}

// Grouper is GroupBy over any number of chunks, with keys that are expressions. It
// holds only the groups, or with millions of them also rows in a part of the free
// memory. If a key is nested, there are more than 32 keys or pipeline.Streams refuses
// a measure, it holds the keys and arguments of all rows, which must fit a table.
type Grouper struct {
	s      *Stream
	keys   []expr.Expr
	having expr.Expr

	sink *pipeline.Aggregator
	// For each dictionary key, a column without rows for each set of keys that has come.
	dictionaries [][]*Column

	whole *wholeGrouping // In place of the sink.
}

// maxPackedKeys keeps short the compile time of a kernel that has code for each key.
const maxPackedKeys = 32

// NewGrouper returns a Grouper that has no rows yet. The caller releases it.
func NewGrouper(s *Stream, keys []expr.Expr, measures []*expr.Aggregate) (*Grouper, error) {
	return NewGrouperWith(s, keys, measures, pipeline.GroupFacts{})
}

// NewGrouperWith is NewGrouper for rows of which the facts hold. Its result has only the groups on which
// facts.Wanted, unless it is nil, is true. That is over the result's columns, but for the keys that are dictionaries.
func NewGrouperWith(s *Stream, keys []expr.Expr, measures []*expr.Aggregate, facts pipeline.GroupFacts) (g *Grouper, err error) {
	if slices.Contains(keys, nil) || slices.Contains(measures, nil) {
		return nil, missing("key or measure")
	}
	g = &Grouper{s: s, keys: keys, having: facts.Wanted, dictionaries: make([][]*Column, len(keys))}
	if len(keys) > maxPackedKeys || slices.ContainsFunc(keys, pipeline.IsNested) || slices.Contains(each(measures, pipeline.Streams), false) {
		g.whole, err = newWholeGrouping(s, keys, measures)
	} else {
		g.sink, err = facts.NewAggregator(s, keys, measures)
	}
	if err != nil {
		return nil, err
	}
	return g, nil
}

// Add runs the flow, which it borrows for the call, and adds its rows. The error of a row may come only from Result.
func (g *Grouper) Add(ctx context.Context, f pipeline.Flow) error {
	if g.whole != nil {
		return g.whole.add(ctx, f)
	}
	for i, key := range g.keys {
		if !key.Type().IsDictionary() {
			continue
		}
		d, seen := f.Stored(key), g.dictionaries[i]
		if d == nil || len(seen) > 0 && seen[len(seen)-1].Children()[0] == d.Children()[0] {
			continue
		}
		empty, err := noRows(g.s, types.Of(d.Type().Index))
		if err != nil {
			return err
		}
		keyed := empty.WithKeys(d.Children()[0], d.DistinctKeys())
		g.dictionaries[i] = append(seen, keyed.WithType(d.Type()))
		column.ReleaseAll([]*Column{empty, keyed})
	}
	return g.sink.Add(ctx, f)
}

// Result passes the groups to out, which borrows each piece, as Flow.Chunks does.
// Nothing may be added afterwards.
func (g *Grouper) Result(ctx context.Context, maxBytes int, out func(t *Table, n int) error) error {
	if g.whole != nil {
		return g.whole.result(ctx, maxBytes, func(t *Table, n int) error {
			if g.having == nil {
				return out(t, n)
			}
			return pipeline.From(t, n).Filter(g.having).Chunks(ctx, g.s, maxBytes, out)
		})
	}
	groups, err := g.sink.Result(ctx)
	if err != nil {
		return err
	}
	var held holder
	defer held.release()
	keys := make([]*Column, len(g.keys))
	for i, seen := range g.dictionaries {
		if len(seen) > 0 {
			if keys[i], err = held.keep(mergedKeys(g.s, seen)); err != nil {
				return err
			}
		}
	}
	encode := func(t *Table, n int) error {
		var held holder
		defer held.release()
		columns := slices.Clone(t.Columns())
		for i, key := range g.keys {
			if key.Type().IsDictionary() {
				if columns[i], err = held.keep(asDictionary(g.s, columns[i], keys[i], key.Type())); err != nil {
					return err
				}
			}
		}
		piece, err := held.table(columns...)
		if err != nil {
			return err
		}
		return out(piece, n)
	}
	for _, f := range groups {
		if err := f.Filter(g.having).Chunks(ctx, g.s, maxBytes, encode); err != nil {
			return err
		}
	}
	return nil
}

// Release frees all that the Grouper holds. A nil one is ignored.
func (g *Grouper) Release() {
	if g == nil {
		return
	}
	g.sink.Release()
	if g.whole != nil {
		g.whole.held.release()
	}
	for i, seen := range g.dictionaries {
		column.ReleaseAll(seen)
		g.dictionaries[i] = nil
	}
}

// mergedKeys returns the distinct keys of the dictionaries, in their order, less any null.
func mergedKeys(s *Stream, dictionaries []*Column) (*Column, error) {
	var held holder
	defer held.release()
	t := dictionaries[0].Type()
	if t.Index.MaxIndex() < types.Int32.MaxIndex() {
		t.Index = types.Int32
	}
	merged, err := held.keep(join(s, t, dictionaries))
	if err != nil {
		return nil, err
	}
	keys := merged.Children()[0]
	if merged.DistinctKeys() && !mayBeNull(keys) {
		return keys.Retain(), nil
	}
	first, err := held.validRowsOf(s, true, keys)
	if err != nil {
		return nil, err
	}
	return first[0].WithValidity(nil, 0), nil
}

// asDictionary encodes values as a dictionary of type t. It has the given keys,
// which hold every value, unless they are nil or too many for t.
func asDictionary(s *Stream, values, keys *Column, t types.DataType) (_ *Column, err error) {
	var held holder
	defer held.release()
	if keys == nil || !t.Ordered && checkIndex(t.Index, keys.Len()) != nil {
		if keys, err = held.keep(sortedKeys(s, values)); err != nil {
			return nil, err
		}
	}
	encoded, err := held.keep(encodeWith(s, values, keys, t.Index, false))
	if err != nil {
		return nil, err
	}
	return encoded.WithType(t), nil
}
