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
	return ch.into(rel.String(), func(r *run, out sink) error {
		groups, err := gpu.NewGrouper(r.s, rel.Keys, rel.Measures)
		if err != nil {
			return err
		}
		defer groups.Release()
		if err := ch.flows(r, func(f pipeline.Flow) error { return groups.Add(r.ctx, f) }); err != nil {
			return err
		}
		return groups.Result(r.ctx, int(r.options.MaxColumnBytes), func(t *column.Table, n int) error { return out(chunk{t, n}) })
	}), nil
}
