package ir

import (
	"slices"

	"warpflight/gpu/expr"
)

// Exprs returns every expression of r itself. All read its one input, except
// those of a Join and of an Extend.
func Exprs(r Rel) (all []expr.Expr) {
	switch r := r.(type) { // The common ones are not worth a copy.
	case *Scan:
		return nil
	case *Filter:
		return []expr.Expr{r.Condition}
	case *Project:
		return slices.Clone(r.Exprs)
	}
	all = make([]expr.Expr, 0, 8)
	_, _ = MapExprs(r, func(e expr.Expr) (expr.Expr, error) { // Nothing changes, so nothing fails.
		all = append(all, e)
		return e, nil
	})
	return all
}

// MapExprs returns a copy of r in which each expression is what replace returns
// for it, which has the same type. A relation that has none is returned as it is.
func MapExprs(r Rel, replace func(expr.Expr) (expr.Expr, error)) (Rel, error) {
	m := &mapper{replace: replace}
	switch r := r.(type) {
	case *Filter:
		return m.done(&Filter{r.Input, m.one(r.Condition)})
	case *Project:
		return m.done(&Project{r.Input, mapped(r.Exprs, m.one), r.Output})
	case *Extend:
		return m.done(&Extend{r.Input, mapped(r.Calls, m.call), r.Output})
	case *Join:
		out := *r
		out.LeftKeys, out.RightKeys, out.Residual = mapped(r.LeftKeys, m.one), mapped(r.RightKeys, m.one), m.one(r.Residual)
		return m.done(&out)
	case *Aggregate:
		return m.done(&Aggregate{r.Input, mapped(r.Keys, m.one), mapped(r.Measures, m.measure)})
	case *Sort:
		return m.done(&Sort{r.Input, mapped(r.Keys, m.key), r.Limit})
	case *Window:
		return m.done(&Window{r.Input, mapped(r.Partition, m.one), mapped(r.Order, m.key), mapped(r.Calls, m.window)})
	}
	return r, nil
}

// mapper keeps the first error of a MapExprs.
type mapper struct {
	replace func(expr.Expr) (expr.Expr, error)
	err     error
}

func mapped[T any](items []T, convert func(T) T) []T {
	out := slices.Clone(items)
	for i, item := range out {
		out[i] = convert(item)
	}
	return out
}

func (m *mapper) done(r Rel) (Rel, error) {
	if m.err != nil {
		return nil, m.err
	}
	return r, nil
}

func (m *mapper) one(e expr.Expr) expr.Expr {
	if e != nil && m.err == nil {
		e, m.err = m.replace(e)
	}
	return e
}

func (m *mapper) key(k expr.SortKey) expr.SortKey {
	k.Expr = m.one(k.Expr)
	return k
}

func (m *mapper) call(c Call) Call {
	c.Args = mapped(c.Args, m.one)
	return c
}

func (m *mapper) measure(a *expr.Aggregate) *expr.Aggregate {
	if m.err == nil {
		a, m.err = a.Map(m.replace)
	}
	return a
}

func (m *mapper) window(w *expr.Window) *expr.Window {
	if m.err == nil {
		w, m.err = w.Map(m.replace)
	}
	return w
}
