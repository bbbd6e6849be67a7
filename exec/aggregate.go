package exec

import (
	"slices"

	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// aggregateOf returns the aggregation that rel is, if any. A filter on the measures
// of one counts too, and its condition is tested before the groups are written out.
func (c *compiler) aggregateOf(rel ir.Rel) (*ir.Aggregate, *ir.Filter) {
	having, ok := rel.(*ir.Filter)
	if !ok {
		aggregate, _ := rel.(*ir.Aggregate)
		return aggregate, nil
	}
	aggregate, ok := having.Input.(*ir.Aggregate)
	isKey := func(column int) bool { return column < len(aggregate.Keys) }
	if !ok || c.options.Unfused || c.isShared(aggregate) || slices.ContainsFunc(expr.Columns(having.Condition), isKey) {
		return nil, nil
	}
	return aggregate, having
}

// compileAggregate makes the aggregation the sink of the stages beneath it. having may be nil.
func (c *compiler) compileAggregate(rel *ir.Aggregate, having *ir.Filter) (*step, error) {
	rel = c.absorbDistinct(rel)
	ch, err := c.compileChain(rel.Input)
	if err != nil {
		return nil, err
	}
	facts, err := groupFacts(rel, ch.scan)
	if err != nil {
		return nil, err
	}
	name := label{rel}
	if having != nil {
		name, facts.Wanted = label{rel, having}, having.Condition
	}
	keys := plainKeys(rel, facts)
	return ch.into(name, func(r *run, out sink) error {
		return keys.whilePinned(r, func(keys groupKeys) error {
			return r.blocking(ch.inputs[0],
				func(a *attempt) error { return r.aggregate(ch, keys, a.to(out)) },
				func(a *attempt) error { return r.aggregateSpilling(ch, keys, a.to(out)) })
		})
	}), nil
}

func (r *run) aggregate(ch chain, keys groupKeys, out sink) error {
	var groups *gpu.Grouper
	defer func() { groups.Release() }()
	start := func() (err error) {
		groups, err = gpu.NewGrouperWith(r.s, keys.exprs, keys.rel.Measures, keys.facts)
		return err
	}
	err := ch.flows(r, func(f pipeline.Flow) error {
		if groups == nil {
			keys = keys.codedIn(f)
			if err := start(); err != nil {
				return err
			}
		}
		return groups.Add(r.ctx, f.WithCodes(keys.width, keys.columns, keys.strings))
	})
	if err == nil && groups == nil {
		err = start()
	}
	if err != nil {
		return err
	}
	return groups.Result(r.ctx, r.columnBytes(), func(t *column.Table, n int) error {
		return keys.decode(r, chunk{t, n}, out)
	})
}

// absorbDistinct turns an aggregation of one column, over the distinct rows of that column and its keys, into
// one of distinct arguments, if all are packed. They then stay codes, and the rows in between are never written out.
func (c *compiler) absorbDistinct(rel *ir.Aggregate) *ir.Aggregate {
	distinct, ok := rel.Input.(*ir.Compact)
	if !ok || c.options.Unfused || c.isShared(distinct) || len(rel.Measures) == 0 ||
		distinct.Op != ir.Distinct || distinct.Keep == types.KeepNone || distinct.Equality != (ir.Equality{}) {
		return rel
	}
	fused := ir.Aggregate{Input: distinct.Input, Keys: rel.Keys}
	read := slices.Clone(rel.Keys)
	for _, m := range rel.Measures {
		if len(m.Args) != 1 || m.Filter != nil || !expr.Same(m.Args[0], rel.Measures[0].Args[0]) || !pipeline.Streams(m) {
			return rel
		}
		fused.Measures, read = append(fused.Measures, m.WithDistinct(true)), append(read, m.Args[0])
	}
	unsuited := func(e expr.Expr) bool {
		stored := originOf(distinct, e).codedAlike()
		return stored.Keys == nil && !stored.Bounds.Known
	}
	if slices.ContainsFunc(read, unsuited) || !slices.Equal(expr.Columns(read...), slices.Compact(slices.Sorted(slices.Values(distinct.Keys)))) {
		return rel
	}
	return &fused
}
