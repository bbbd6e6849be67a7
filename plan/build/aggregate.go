package build

import (
	"fmt"
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// Measure is expr.NewAggregate, but refuses what would ignore the order of an ordered dictionary.
func Measure(name string, args []expr.Expr, options ...expr.Option) (*expr.Aggregate, error) {
	a, err := expr.NewAggregate(name, args, options...)
	if err != nil {
		return nil, err
	}
	isOrdered := func(e expr.Expr) bool { return e.Type().Ordered }
	if slices.Contains([]string{expr.Min, expr.Max, expr.Median, expr.Quantile}, a.Name) && slices.ContainsFunc(args, isOrdered) {
		return nil, fmt.Errorf("%w: %s by the order of an ordered dictionary; apply dictionary_decode to compare its values", types.ErrUnsupported, a.Name)
	}
	return a, nil
}

// Grouping describes an aggregate whose rows may be grouped by some or all of its keys.
type Grouping struct{ all *ir.Aggregate }

// Grouping joins the subqueries of keys and measures to input, and then sorts it by order, which may be empty.
func (b *Builder) Grouping(input ir.Rel, keys []expr.Expr, measures []*expr.Aggregate, order []expr.SortKey) (Grouping, error) {
	input, all, err := attach(b, input, &ir.Aggregate{Keys: keys, Measures: measures})
	if err == nil {
		all.Input, err = b.Sort(input, order)
	}
	return Grouping{all}, err
}

// ByAll groups by every key.
func (g Grouping) ByAll() (ir.Rel, error) { return group(g.all.Input, g.all.Keys, g.all.Measures) }

// BySet groups by the keys at some positions. The expressions read the result:
// one for each key, null unless it is in the set, and then the measures.
func (g Grouping) BySet(set []int) (ir.Rel, []expr.Expr, error) {
	grouped, err := group(g.all.Input, ir.At(g.all.Keys, set), g.all.Measures)
	if err != nil {
		return nil, nil, err
	}
	columns, exprs := ir.Columns(grouped), make([]expr.Expr, len(g.all.Keys))
	for k, key := range g.all.Keys {
		exprs[k] = expr.Null(expr.ValueType(key.Type()))
	}
	for place, k := range set {
		exprs[k] = columns[place]
	}
	return grouped, slices.Concat(exprs, columns[len(set):]), nil
}

// group is an Aggregate, or with no measures a distinct.
func group(input ir.Rel, keys []expr.Expr, measures []*expr.Aggregate) (ir.Rel, error) {
	if len(measures) > 0 {
		return ir.NewAggregate(input, keys, measures)
	}
	if len(keys) == 0 {
		return &ir.Values{Rows: 1}, nil // The empty grouping has one group, whatever the input.
	}
	project, err := ir.NewProject(input, keys)
	if err != nil {
		return nil, err
	}
	return Distinct(project), nil
}

// Distinct keeps one of each row.
func Distinct(r ir.Rel) ir.Rel {
	if len(r.Fields()) == 0 {
		return &ir.Fetch{Input: r, Count: 1}
	}
	return &ir.Compact{Input: r, Op: ir.Distinct, Keys: ir.Positions(len(r.Fields()))}
}
