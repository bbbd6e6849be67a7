package ir

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// Aggregate returns the keys and then the measures of each group of rows, in no
// particular order. Null keys are equal. With no keys it returns exactly one row.
type Aggregate struct {
	Input    Rel
	Keys     []expr.Expr
	Measures []*expr.Aggregate
}

// NewAggregate groups input. Whole-column functions move to an Extend beneath.
func NewAggregate(input Rel, keys []expr.Expr, measures []*expr.Aggregate) (*Aggregate, error) {
	extend := NewExtend(input)
	keys, err := extend.liftAll(keys)
	if err != nil {
		return nil, err
	}
	measures = slices.Clone(measures)
	for i, m := range measures {
		if measures[i], err = extend.liftMeasure(m); err != nil {
			return nil, err
		}
	}
	return &Aggregate{extend.orInput(), keys, measures}, nil
}

// liftMeasure lifts the arguments of m so that they cannot fail on the rows
// that its filter drops.
func (r *Extend) liftMeasure(m *expr.Aggregate) (_ *expr.Aggregate, err error) {
	kept := guard(unguarded)
	if m.Filter != nil {
		filter, err := r.lift(m.Filter, unguarded)
		if err != nil {
			return nil, err
		}
		if m, err = m.WithFilter(filter); err != nil {
			return nil, err
		}
		kept = func(e expr.Expr) (expr.Expr, error) { return expr.NewCase([]expr.When{{If: filter, Then: e}}, nil) }
	}
	return m.Map(func(e expr.Expr) (expr.Expr, error) { return r.lift(e, kept) })
}

// Fields implements Rel.
func (r *Aggregate) Fields() []types.Field {
	fields := make([]types.Field, 0, len(r.Keys)+len(r.Measures))
	for i, key := range r.Keys {
		fields = append(fields, fieldOf(key, "k", i, key.Nullable()))
	}
	for _, m := range r.Measures {
		fields = append(fields, types.Field{Name: m.Name, Type: m.Type(), Nullable: m.Nullable()})
	}
	return fields
}

// Inputs implements Rel.
func (r *Aggregate) Inputs() []Rel { return []Rel{r.Input} }

// WithInputs implements Rel.
func (r *Aggregate) WithInputs(in []Rel) Rel { return &Aggregate{in[0], r.Keys, r.Measures} }
