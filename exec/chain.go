package exec

import (
	"slices"

	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
	"warpflight/plan/ir"
)

// maxChainSize bounds the expression nodes of one pipeline, and so its compile time.
const maxChainSize = 1000

// flowSink takes a relation's rows in order, before they are computed. It borrows each flow for the call.
type flowSink func(pipeline.Flow) error

// chain is the stages of a pipeline over the chunks of a step, without its sink.
type chain struct {
	labels label
	inputs []*step // The source, and then the build side of each join.
	size   int
	scan   *ir.Scan // The source, if the flows read it as it is stored.
	// once says that a first flow whose positions are rows of the scan is the only one.
	once bool
	// flows runs the inputs and passes on a flow for each chunk, or several where a join multiplies rows.
	flows func(r *run, out flowSink) error
}

// chainOf is the chain without stages.
func chainOf(source *step) chain {
	return chain{inputs: []*step{source}, flows: func(r *run, out flowSink) error {
		return r.each(source, func(c chunk) error {
			return c.cut(2*r.sliceBytes(), func(c chunk) error { return out(pipeline.From(c.table, c.rows)) })
		})
	}}
}

// fuses reports whether rel can be a stage.
func fuses(rel ir.Rel) bool {
	switch rel.(type) {
	case *ir.Filter, *ir.Project, *ir.Join:
		return true
	}
	return false
}

// compileChain returns the rows of rel for a sink to take, with as much of rel as can be fused into it.
func (c *compiler) compileChain(rel ir.Rel) (chain, error) {
	if scan, ok := rel.(*ir.Scan); ok && !c.options.Unfused {
		return scanChain(scan), nil
	}
	if aggregate, _ := c.aggregateOf(rel); aggregate != nil || !fuses(rel) || c.options.Unfused || c.isShared(rel) {
		source, err := c.compile(rel)
		return chainOf(source), err
	}
	ch, err := c.compileStage(rel)
	if err == nil && ch.size > maxChainSize {
		ch = chainOf(ch.materialized())
	}
	return ch, err
}

// compileStage returns a chain that ends in rel, which fuses.
func (c *compiler) compileStage(rel ir.Rel) (chain, error) {
	ch, err := c.compileChain(rel.Inputs()[0])
	if err != nil {
		return ch, err
	}
	ch.labels = append(ch.labels, rel)
	switch rel := rel.(type) {
	case *ir.Filter:
		ch = ch.then(func(f pipeline.Flow) pipeline.Flow { return f.Filter(rel.Condition) }, rel.Condition)
	case *ir.Project:
		ch = ch.then(func(f pipeline.Flow) pipeline.Flow { return f.Project(rel.Exprs...) }, rel.Exprs...)
	case *ir.Join:
		return c.compileJoin(ch, rel)
	}
	return ch, nil
}

// then adds a stage that evaluates the expressions.
func (ch chain) then(stage func(pipeline.Flow) pipeline.Flow, exprs ...expr.Expr) chain {
	flows := ch.flows
	ch.flows = func(r *run, out flowSink) error {
		return flows(r, func(f pipeline.Flow) error { return out(stage(f)) })
	}
	for _, e := range exprs {
		ch.size += expr.Size(e) - 1
	}
	return ch
}

// into returns the step that ends the chain in a sink. produce calls ch.flows.
func (ch chain) into(end label, produce func(r *run, out sink) error) *step {
	return &step{label: slices.Concat(ch.labels, end), inputs: ch.inputs, produce: produce}
}

// materialized returns the step that gives the chain's rows as chunks.
func (ch chain) materialized() *step {
	return ch.into(nil, func(r *run, out sink) error {
		return ch.flows(r, func(f pipeline.Flow) error { return r.materialize(f, out) })
	})
}

func (r *run) materialize(f pipeline.Flow, out sink) error {
	return f.Slices(r.ctx, r.s, r.sliceBytes(), r.columnBytes(), func(t *column.Table, n int) error { return out(chunk{t, n}) })
}
