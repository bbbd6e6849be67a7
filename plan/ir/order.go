package ir

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// Sort orders its input, keeping equal rows as they came, and returns the first
// Limit rows, or all for NoLimit.
type Sort struct {
	Input Rel
	Keys  []expr.SortKey
	Limit int64
}

// NewSort orders input. Whole-column functions move to an Extend beneath.
func NewSort(input Rel, keys []expr.SortKey, limit int64) (Rel, error) {
	extend := NewExtend(input)
	keys, err := extend.liftKeys(keys)
	if err != nil {
		return nil, err
	}
	return Leading(&Sort{extend.orInput(), keys, limit}, len(input.Fields())), nil
}

func (r *Extend) liftKeys(keys []expr.SortKey) (_ []expr.SortKey, err error) {
	keys = slices.Clone(keys)
	for i := 0; i < len(keys) && err == nil; i++ {
		keys[i].Expr, err = r.lift(keys[i].Expr, unguarded)
	}
	return keys, err
}

// Fields implements Rel.
func (r *Sort) Fields() []types.Field { return r.Input.Fields() }

// Inputs implements Rel.
func (r *Sort) Inputs() []Rel { return []Rel{r.Input} }

// WithInputs implements Rel.
func (r *Sort) WithInputs(in []Rel) Rel { return &Sort{in[0], r.Keys, r.Limit} }

// Window returns its input's columns, and then one for each call. The order of
// its rows is unspecified.
type Window struct {
	Input     Rel
	Partition []expr.Expr
	Order     []expr.SortKey
	Calls     []*expr.Window
}

// NewWindow adds a column to input for each call. Whole-column functions move
// to an Extend beneath.
func NewWindow(input Rel, partition []expr.Expr, order []expr.SortKey, calls []*expr.Window) (_ Rel, err error) {
	extend := NewExtend(input)
	w := &Window{Calls: slices.Clone(calls)}
	if w.Partition, err = extend.liftAll(partition); err != nil {
		return nil, err
	}
	if w.Order, err = extend.liftKeys(order); err != nil {
		return nil, err
	}
	for i, call := range calls {
		if err := call.Frame.CheckOrder(order); err != nil {
			return nil, err
		}
		if w.Calls[i], err = call.Map(func(e expr.Expr) (expr.Expr, error) { return extend.lift(e, unguarded) }); err != nil {
			return nil, err
		}
	}
	if w.Input = extend.orInput(); w.Input == input {
		return w, nil
	}
	return Pick(w, append(Positions(len(input.Fields())), Span(len(extend.Output), len(calls))...)), nil
}

// Numbered adds a column to input that counts the rows of each partition from 1.
func Numbered(input Rel, partition []expr.Expr, order []expr.SortKey) (Rel, error) {
	number, err := expr.NewWindow("row_number", nil, expr.Frame{})
	if err != nil {
		return nil, err
	}
	return NewWindow(input, partition, order, []*expr.Window{number})
}

// Fields implements Rel.
func (r *Window) Fields() []types.Field {
	fields := slices.Clip(r.Input.Fields())
	for _, call := range r.Calls {
		fields = append(fields, types.Field{Name: call.Name, Type: call.Type(), Nullable: call.Nullable()})
	}
	return fields
}

// Inputs implements Rel.
func (r *Window) Inputs() []Rel { return []Rel{r.Input} }

// WithInputs implements Rel.
func (r *Window) WithInputs(in []Rel) Rel { return &Window{in[0], r.Partition, r.Order, r.Calls} }
