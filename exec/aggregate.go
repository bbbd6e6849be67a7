package exec

import (
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/pipeline"
	"warpflight/plan/ir"
)

// compileAggregate makes the aggregation the sink of the stages beneath it.
func (c *compiler) compileAggregate(rel *ir.Aggregate) (*step, error) {
	ch, err := c.compileChain(rel.Input)
	if err != nil {
		return nil, err
	}
	keys := codeKeys(rel, ch.scan)
	return ch.into(rel.String(), func(r *run, out sink) error {
		groups, err := gpu.NewGrouper(r.s, keys.exprs, rel.Measures)
		if err != nil {
			return err
		}
		defer groups.Release()
		add := func(f pipeline.Flow) error { return groups.Add(r.ctx, f.WithCodes(keys.width, keys.columns, keys.strings)) }
		if err := ch.flows(r, add); err != nil {
			return err
		}
		return groups.Result(r.ctx, int(r.options.MaxColumnBytes), func(t *column.Table, n int) error { return keys.decode(r, chunk{t, n}, out) })
	}), nil
}
