package exec

import (
	"errors"
	"fmt"
	"slices"

	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

const (
	// maxSlicePairs is the most pairs that a join lists at once, and so the most rows in a chunk that it multiplies.
	maxSlicePairs = 1 << 24
	// probeSize is what a join adds to the size of a chain.
	probeSize = 100
)

var joinKinds = [...]pipeline.JoinKind{
	ir.Inner: pipeline.InnerJoin, ir.Left: pipeline.LeftJoin, ir.Right: pipeline.RightJoin, ir.Full: pipeline.FullJoin,
	ir.LeftSemi: pipeline.LeftSemiJoin, ir.LeftAnti: pipeline.LeftAntiJoin,
	ir.RightSemi: pipeline.RightSemiJoin, ir.RightAnti: pipeline.RightAntiJoin,
	ir.LeftSingle: pipeline.LeftSingleJoin, ir.LeftMark: pipeline.LeftMarkJoin,
}

// compileJoin adds a join to the chain of its left side.
func (c *compiler) compileJoin(left chain, rel *ir.Join) (chain, error) {
	right, err := c.compileRightSide(rel.Right)
	if err != nil {
		return left, err
	}
	join := pipeline.Join{
		Kind: joinKinds[rel.Kind], LeftKeys: rel.LeftKeys, RightKeys: rel.RightKeys, NullsMatch: rel.NullsMatch,
		Residual: rel.Residual, NullAware: rel.NullAware, SlicePairs: min(maxSlicePairs, c.options.MaxColumnRows),
	}
	j := joiner{join, rel.Left.Fields(), rel.Right.Fields()}
	ch := left
	ch.inputs, ch.size = append(slices.Clip(left.inputs), right.step), left.size+probeSize+expr.Size(rel.Residual)
	ch.once = left.once && !slices.Contains([]ir.JoinKind{ir.Right, ir.Full, ir.RightSemi, ir.RightAnti}, rel.Kind)
	ch.flows = func(r *run, out flowSink) error {
		flows := func(probe func(pipeline.Flow) error) error { return left.flows(r, probe) }
		return r.blocking(right.step, func(a *attempt) error {
			table, err := r.build(j, right)
			if err != nil {
				return err
			}
			return j.probe(a, table, flows, out)
		}, func(a *attempt) error {
			rows := func(out sink) error { return flows(func(f pipeline.Flow) error { return r.materialize(f, out) }) }
			return r.joinSpilling(j, rows, r.rowsOf(right.step), c.ordered()[rel], a.to(func(c chunk) error {
				return out(pipeline.From(c.table, c.rows))
			}))
		})
	}
	return ch, nil
}

// joiner is a join and the columns of its sides.
type joiner struct {
	pipeline.Join
	left, right []types.Field
}

// sized returns the join with slices of pairs that suit the run.
func (j joiner) sized(r *run) pipeline.Join {
	j.SlicePairs = int(max(1, min(int64(j.SlicePairs), r.pieceBytes()/rowWork)))
	return j.Join
}

// probe streams the left side past a table, which it releases.
func (j joiner) probe(a *attempt, table *pipeline.JoinTable, flows func(func(pipeline.Flow) error) error, out flowSink) error {
	defer table.Release()
	if err := a.leavesRoom(); err != nil {
		return err
	}
	left := pipeline.Left{Types: make([]types.DataType, len(j.left)), Flows: flows}
	for i, field := range j.left {
		left.Types[i] = field.Type
	}
	return table.Run(a.ctx, a.s, left, func(f pipeline.Flow) error {
		a.give()
		return out(f)
	})
}

// rightSide is the side of a join that is built.
type rightSide struct {
	*step
	chain chain // What the step materialises.
}

func (c *compiler) compileRightSide(rel ir.Rel) (rightSide, error) {
	ch, err := c.compileChain(rel)
	if err != nil {
		return rightSide{}, err
	}
	side := rightSide{ch.materialized(), ch}
	switch {
	case ch.scan == nil && len(ch.labels) == 0:
		side.step = ch.inputs[0]
	case len(ch.labels) == 0:
		side.label, side.inputs = label{ch.scan}, nil
	}
	return side, nil
}

// build runs the right side of a join to its end, and indexes it: where it is stored, if it can.
func (r *run) build(j joiner, right rightSide) (table *pipeline.JoinTable, err error) {
	produce := right.produce
	if mayStay := right.chain.once; mayStay {
		produce = func(r *run, out sink) error {
			return right.chain.flows(r, func(f pipeline.Flow) (err error) {
				if table != nil { // A join beneath has spilled, and so gives its rows in pieces.
					return types.ErrTooLarge
				}
				if mayStay {
					table, err = j.sized(r).BuildInPlace(r.ctx, r.s, f)
				}
				if mayStay = false; err == nil && table == nil {
					return r.materialize(f, out)
				}
				if err != nil || r.profile == nil {
					return err
				}
				rows, err := table.Rows(r.s)
				return errors.Join(err, out(chunk{rows: rows}))
			})
		}
	}
	var held owner
	defer held.release()
	var parts []chunk
	var bytes int64
	err = r.eachOf(right.step, produce, func(c chunk) error {
		if table != nil || c.rows == 0 {
			return nil
		}
		if bytes += c.table.RowBytes(); len(parts) > 0 && bytes > r.room()/2 {
			return r.crowded(bytes)
		}
		parts = keep(&held, parts, c)
		return nil
	})
	if err != nil {
		table.Release()
		return nil, err
	}
	if table != nil {
		return table, nil
	}
	return r.index(j, parts, &held)
}

// keep appends c to parts if it has rows, and gives it to held.
func keep(held *owner, parts []chunk, c chunk) []chunk {
	if c.rows == 0 {
		return parts
	}
	return append(parts, chunk{hold(held, c.table.Retain()), c.rows})
}

// index builds a table of the parts, and releases held, which owns them, as soon as it can.
func (r *run) index(j joiner, parts []chunk, held *owner) (*pipeline.JoinTable, error) {
	all, err := r.buildSide(parts, j.right)
	if err != nil {
		return nil, err
	}
	defer all.table.Release()
	held.release()
	return j.sized(r).Build(r.ctx, r.s, all.table, all.rows)
}

// buildSide returns the rows of the parts as one chunk, which the caller releases.
func (r *run) buildSide(parts []chunk, fields []types.Field) (all chunk, err error) {
	tables := make([]*column.Table, len(parts))
	for i, part := range parts {
		tables[i], all.rows = part.table, all.rows+part.rows
	}
	if all.rows > column.MaxLen {
		return all, fmt.Errorf("join: %w: the side to build has more than %d rows", types.ErrTooLarge, column.MaxLen)
	}
	if len(parts) > 0 {
		if all.table, err = gpu.Concatenate(r.ctx, r.s, tables...); err != nil {
			err = fmt.Errorf("join: %w", err)
		}
		return all, err
	}
	var held owner
	defer held.release()
	columns, err := mapAll(&held, fields, func(f types.Field) (*column.Column, error) { return pipeline.Constants(r.s, f.Type, nil) })
	if err != nil {
		return all, err
	}
	all.table, err = tableOf(columns...)
	return all, err
}
