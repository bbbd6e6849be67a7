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

// Orders has the order in which a measure needs its rows, if it needs one.
type Orders map[*expr.Aggregate][]expr.SortKey

// Grouping describes an aggregate whose rows may be grouped by some or all of its keys.
type Grouping struct {
	all    *ir.Aggregate
	passes []pass
}

// pass computes the measures at some positions, from the input in one order.
type pass struct {
	input    ir.Rel
	order    []expr.SortKey
	measures []int
}

// Grouping joins the subqueries of keys and measures to input, and then sorts it once for each distinct order.
func (b *Builder) Grouping(input ir.Rel, keys []expr.Expr, measures []*expr.Aggregate, orders Orders) (Grouping, error) {
	input, all, err := attach(b, input, &ir.Aggregate{Keys: keys, Measures: measures})
	if err != nil {
		return Grouping{}, err
	}
	passes := []pass{{}}
	for i, measure := range measures {
		order := orders[measure]
		k := slices.IndexFunc(passes, func(p pass) bool {
			return len(order) == 0 || len(p.order) == 0 || slices.EqualFunc(p.order, order, func(x, y expr.SortKey) bool { return x.String() == y.String() })
		})
		if k < 0 {
			k, passes = len(passes), append(passes, pass{})
		}
		if passes[k].measures = append(passes[k].measures, i); len(order) > 0 {
			passes[k].order = order
		}
	}
	if len(passes) > maxOrders {
		return Grouping{}, types.Unsupportedf("aggregates with more than %d different orders in one query", maxOrders)
	}
	for k := range passes {
		if passes[k].input, err = b.Sort(input, passes[k].order); err != nil {
			return Grouping{}, err
		}
	}
	return Grouping{all, passes}, nil
}

const maxOrders = 32

// ByAll groups by every key.
func (g Grouping) ByAll() (ir.Rel, error) { return g.by(g.all.Keys) }

// by groups each pass by keys, and joins their groups.
func (g Grouping) by(keys []expr.Expr) (joined ir.Rel, _ error) {
	picks := ir.Positions(len(keys) + len(g.all.Measures))
	for _, p := range g.passes {
		grouped, err := group(p.input, keys, ir.At(g.all.Measures, p.measures))
		if err != nil || len(g.passes) == 1 {
			return grouped, err
		}
		if joined != nil {
			grouped = matchingOn(ir.Inner, joined, grouped, len(keys))
		}
		joined = grouped
		for i, measure := range p.measures {
			picks[len(keys)+measure] = len(joined.Fields()) - len(p.measures) + i
		}
	}
	return ir.Pick(joined, picks), nil
}

// BySet groups by the keys at some positions. The expressions read the result:
// one for each key, null unless it is in the set, and then the measures.
func (g Grouping) BySet(set []int) (ir.Rel, []expr.Expr, error) {
	grouped, err := g.by(ir.At(g.all.Keys, set))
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
