package exec

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// joinSpilling joins sides of any size. If ordered is set, the rows come in the order of the left side.
func (r *run) joinSpilling(j joiner, left, right source, ordered bool, out sink) (err error) {
	if !ordered || j.Kind == pipeline.RightSemiJoin || j.Kind == pipeline.RightAntiJoin {
		return r.joinParts(j, left, right, out)
	}
	width := len(j.left)
	j.left = append(slices.Clip(j.left), types.Field{Type: types.Of(types.Int64)})
	if j.Residual != nil {
		j.Residual, err = expr.Substitute(j.Residual, func(c *expr.Column) expr.Expr {
			if c.Index() < width {
				return c
			}
			return expr.NewColumn(c.Index()+1, types.Field{Type: c.Type(), Nullable: c.Nullable()})
		})
		if err != nil {
			return err
		}
	}
	return r.keepingOrder(left, width, func(left source, out sink) error { return r.joinParts(j, left, right, out) }, out)
}

// joinParts partitions both sides by their keys.
func (r *run) joinParts(j joiner, left, right source, out sink) (err error) {
	// A null in the last key of a null-aware join is compared with every value, so that key cannot
	// partition. But if it is all that there is to test, any one row stands for the others in that.
	hashed, witnesses := len(j.RightKeys), r.newQueue()
	defer witnesses.Release()
	switch {
	case !j.NullAware:
		right, err = r.withoutNullKeys(j, right)
	case hashed == 1 && j.Residual == nil:
		right, err = r.witnessed(j.RightKeys[0], right, witnesses)
	default:
		hashed--
	}
	if err != nil {
		return err
	}
	p := partitioning{run: r, what: "one key of the side that a join builds", keys: [][]expr.Expr{j.RightKeys[:hashed], j.LeftKeys[:hashed]}}
	p.work = func(a *attempt, in []source) error { return j.atOnce(a, in[1], in[0].then(witnesses.each), out) }
	if j.Kind != pipeline.LeftSingleJoin {
		p.alike = func(a *attempt, in []source) error {
			return r.joinBlocks(j, in[1], r.pieces(in[0].then(witnesses.each)), a.to(out))
		}
	}
	return p.over(right, left)
}

// withoutNullKeys drops the right rows that can have no partner, unless the join gives those.
func (r *run) withoutNullKeys(j joiner, right source) (source, error) {
	var tests []expr.Expr
	for i, key := range j.RightKeys {
		if key.Nullable() && !j.NullsMatch[i] {
			present, err := expr.NewCall("is_not_null", []expr.Expr{key})
			if err != nil {
				return nil, err
			}
			tests = append(tests, present)
		}
	}
	if len(tests) == 0 || j.Kind == pipeline.RightJoin || j.Kind == pipeline.FullJoin || j.Kind == pipeline.RightAntiJoin {
		return right, nil
	}
	all, err := expr.And(tests...)
	return r.through(right, func(f pipeline.Flow) pipeline.Flow { return f.Filter(all) }), err
}

// witnessed passes on the right side, and adds to witnesses its first row and its first whose key is null.
func (r *run) witnessed(key expr.Expr, right source, witnesses queue) (source, error) {
	isNull, err := expr.NewCall("is_null", []expr.Expr{key})
	conditions := []expr.Expr{nil, isNull}
	return right.tee(func(c chunk) error {
		for len(conditions) > 0 {
			before := witnesses.Rows()
			err := r.materialize(pipeline.From(c.table, c.rows).Filter(conditions[0]), func(c chunk) error {
				if c.rows == 0 || witnesses.Rows() > before {
					return nil
				}
				return sink(witnesses.push).give(c.slice(0, 1))
			})
			if err != nil || witnesses.Rows() == before {
				return err
			}
			conditions = conditions[1:]
		}
		return nil
	}), err
}

// atOnce builds a table of all the right rows.
func (j joiner) atOnce(a *attempt, left, right source, out sink) error {
	var (
		held  owner
		parts []chunk
	)
	defer held.release()
	err := right(func(c chunk) error {
		parts = keep(&held, parts, c)
		return nil
	})
	if err != nil {
		return err
	}
	table, err := a.index(j, parts, &held)
	if err != nil {
		return err
	}
	return j.probe(a, table, left.flows, func(f pipeline.Flow) error { return a.materialize(f, out) })
}

// joinBlock is a join of that kind with one chunk, or with no rows.
func (r *run) joinBlock(j joiner, kind pipeline.JoinKind, left source, block chunk, out sink) error {
	j.Kind = kind
	_, err := r.try(anyRoom, func(a *attempt) error {
		return j.atOnce(a, left, func(out sink) error { return out(block) }, out)
	})
	return err
}

// joinBlocks passes the left side over each chunk of a right side that no hash takes apart.
func (r *run) joinBlocks(j joiner, left, right source, out sink) error {
	pairs := func(kind pipeline.JoinKind) error {
		return right(func(block chunk) error { return r.joinBlock(j, kind, left, block, out) })
	}
	switch j.Kind {
	case pipeline.LeftSemiJoin:
		return r.markBlocks(j, left, right, out, discard, discard)
	case pipeline.LeftAntiJoin:
		return r.markBlocks(j, left, right, discard, out, discard)
	case pipeline.LeftMarkJoin:
		marked := func(mark expr.Expr) sink {
			return func(c chunk) error { return out.emit(r.appendColumns(c, []expr.Expr{mark})) }
		}
		return r.markBlocks(j, left, right, marked(expr.Bool(true)), marked(expr.Bool(false)), marked(expr.Null(types.Of(types.Bool8))))
	case pipeline.LeftJoin, pipeline.FullJoin:
		matched := pipeline.InnerJoin
		if j.Kind == pipeline.FullJoin {
			matched = pipeline.RightJoin
		}
		if err := pairs(matched); err != nil {
			return err
		}
		unmatched := func(out sink) error { return r.markBlocks(j, left, right, discard, out, discard) }
		return r.joinBlock(j, pipeline.LeftJoin, unmatched, chunk{}, out)
	default:
		return pairs(j.Kind)
	}
}

// markBlocks sorts the left rows by what a mark join would say of them. A row is done with once it has a partner.
func (r *run) markBlocks(j joiner, left, right source, yes, no, unknown sink) error {
	mark := expr.NewColumn(len(j.left), types.Field{Type: types.Of(types.Bool8), Nullable: true})
	isFalse, err := expr.NewCall("not", []expr.Expr{mark})
	if err != nil {
		return err
	}
	isNull, err := expr.NewCall("is_null", []expr.Expr{mark})
	if err != nil {
		return err
	}
	columns := ir.Columns(&ir.Values{Output: j.left})
	route := func(to ...sink) sink {
		return func(c chunk) error {
			for i, condition := range []expr.Expr{mark, isFalse, isNull} {
				err := r.materialize(pipeline.From(c.table, c.rows).Filter(condition).Project(columns...), func(c chunk) error {
					if c.rows == 0 {
						return nil
					}
					return to[i](c)
				})
				if err != nil {
					return err
				}
			}
			return nil
		}
	}
	var queues []queue // Of the rows that are false so far, and of those that are null.
	defer func() { releaseQueues(queues) }()
	falses, nulls := left, source(noRows)
	err = right(func(block chunk) error {
		if len(queues) > 0 && queues[0].Rows()+queues[1].Rows() == 0 {
			return nil
		}
		defer releaseQueues(queues)
		queues = []queue{r.newQueue(), r.newQueue()}
		if err := r.joinBlock(j, pipeline.LeftMarkJoin, falses, block, route(yes, queues[0].push, queues[1].push)); err != nil {
			return err
		}
		var err error
		if j.NullAware {
			err = r.joinBlock(j, pipeline.LeftMarkJoin, nulls, block, route(yes, queues[1].push, queues[1].push))
		}
		falses, nulls = r.pieces(queues[0].each), r.pieces(queues[1].each)
		return err
	})
	if err != nil {
		return err
	}
	if err := falses(no); err != nil {
		return err
	}
	return nulls(unknown)
}
