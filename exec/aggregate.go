package exec

import (
	"slices"

	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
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
	ch, err := c.compileChain(rel.Input)
	if err != nil {
		return nil, err
	}
	keys := codeKeys(rel, ch.scan)
	facts, err := keys.facts(ch.scan)
	if err != nil {
		return nil, err
	}
	label := rel.String()
	if having != nil {
		label, facts.Wanted = label+" | "+having.String(), having.Condition
	}
	return ch.into(label, func(r *run, out sink) error {
		groups, err := gpu.NewGrouperWith(r.s, keys.exprs, rel.Measures, facts)
		if err != nil {
			return err
		}
		defer groups.Release()
		add := func(f pipeline.Flow) error {
			return groups.Add(r.ctx, f.WithCodes(keys.width, keys.columns, keys.strings))
		}
		if err := ch.flows(r, add); err != nil {
			return err
		}
		return groups.Result(r.ctx, int(r.options.MaxColumnBytes), func(t *column.Table, n int) error {
			return keys.decode(r, chunk{t, n}, out)
		})
	}), nil
}
