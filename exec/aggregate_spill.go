package exec

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// grouping is an aggregation of chunks that have only the columns which it reads.
type grouping struct {
	ir.Aggregate
	width  int
	having expr.Expr
}

// aggregateSpilling partitions the rows by their keys, and groups each part alone.
func (r *run) aggregateSpilling(ch chain, keys groupKeys, out sink) error {
	rel := keys.rel
	if len(rel.Keys) == 0 && !slices.ContainsFunc(rel.Measures, func(m *expr.Aggregate) bool { return keepsSet(m) || !pipeline.Streams(m) }) {
		return r.aggregate(ch, keys, out) // It holds nothing, so the lack was its input's.
	}
	g, read, err := pruned(rel)
	if g.having = keys.facts.Wanted; err != nil {
		return err
	}
	p := partitioning{run: r, what: "one group", keys: [][]expr.Expr{g.Keys}, streams: true}
	p.work = func(a *attempt, in []source) error { return r.group(g, in[0], a.to(out)) }
	if slices.ContainsFunc(g.Measures, keepsSet) {
		p.alike = func(a *attempt, in []source) error { return r.groupWithoutSets(g, in[0], a.to(out)) }
	}
	empty := true
	err = p.over(source(func(out sink) error {
		return ch.flows(r, func(f pipeline.Flow) error { return r.materialize(f.Project(read...), out) })
	}).tee(func(c chunk) error {
		empty = empty && c.rows == 0
		return nil
	}))
	if err != nil || !empty {
		return err
	}
	return r.group(g, noRows, out)
}

// keepsSet reports whether a measure streams, but remembers each value that it has seen.
func keepsSet(m *expr.Aggregate) bool {
	return pipeline.Streams(m) && (m.Distinct || m.Name == expr.ApproxCountDistinct)
}

// pruned returns rel over only the columns that it reads, and references to those in its own input.
func pruned(rel *ir.Aggregate) (g grouping, read []expr.Expr, err error) {
	move := func(e expr.Expr) (expr.Expr, error) {
		return expr.Substitute(e, func(c *expr.Column) expr.Expr { return expr.Collect(&read, c) })
	}
	g.Keys, g.Measures = slices.Clone(rel.Keys), slices.Clone(rel.Measures)
	for i := 0; i < len(g.Keys) && err == nil; i++ {
		g.Keys[i], err = move(g.Keys[i])
	}
	for i := 0; i < len(g.Measures) && err == nil; i++ {
		g.Measures[i], err = g.Measures[i].Map(move)
	}
	if len(read) == 0 { // Rows that are hashed or tagged need a column.
		read = append(read, expr.Bool(true))
	}
	g.width = len(read)
	return g, read, err
}

func (r *run) group(g grouping, in source, out sink) error {
	ch := chain{flows: func(_ *run, out flowSink) error { return in.flows(out) }}
	return r.aggregate(ch, groupKeys{exprs: g.Keys, facts: pipeline.GroupFacts{Wanted: g.having}, rel: &g.Aggregate, width: g.width}, out)
}

// groupWithoutSets is group where the distinct values of a single group may not fit. It passes over the rows
// once for the plain measures, and once through a distinct for each other. A last column tells the passes apart.
func (r *run) groupWithoutSets(g grouping, in source, out sink) error {
	tag := expr.NewColumn(g.width, types.Field{Type: types.Of(types.Int64)})
	all, columns := r.extended(in, expr.Int64(0)), ir.Positions(g.width)
	g.Measures, g.width = slices.Clone(g.Measures), g.width+1
	for i, m := range g.Measures {
		var pass int64
		if keepsSet(m) {
			pass = int64(i + 1)
			keys, err := setKeysOf(g.Keys, m)
			if err != nil {
				return err
			}
			all = all.then(r.extended(func(out sink) error {
				return r.distinctSpilling(r.extended(in, keys...), ir.Span(len(columns), len(keys)), distinctOptions(types.KeepAny, ir.Equality{}), out.only(columns))
			}, expr.Int64(pass)))
		}
		var err error
		if g.Measures[i], err = inPass(m, tag, pass); err != nil {
			return err
		}
	}
	return r.group(g, all, out)
}

// setKeysOf returns the keys and then the arguments of m, which are null on the rows that its filter drops.
func setKeysOf(keys []expr.Expr, m *expr.Aggregate) (_ []expr.Expr, err error) {
	args := slices.Clone(m.Args)
	for i := 0; i < len(args) && m.Filter != nil && err == nil; i++ {
		args[i], err = expr.NewCase([]expr.When{{If: m.Filter, Then: args[i]}}, nil)
	}
	return slices.Concat(keys, args), err
}

// inPass returns m over the rows whose tag is pass. Unless that is 0, their arguments are distinct already.
func inPass(m *expr.Aggregate, tag expr.Expr, pass int64) (_ *expr.Aggregate, err error) {
	filter, err := expr.NewCall("equal", []expr.Expr{tag, expr.Int64(pass)})
	if err == nil && m.Filter != nil {
		filter, err = expr.And(filter, m.Filter)
	}
	if err == nil && m.Name == expr.ApproxCountDistinct && pass != 0 {
		m, err = expr.NewAggregate(expr.Count, m.Args)
	}
	if err != nil {
		return nil, err
	}
	return m.WithDistinct(m.Distinct && pass == 0).WithFilter(filter)
}
