package exec

import (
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
	right, err := c.compile(rel.Right)
	if err != nil {
		return left, err
	}
	join := pipeline.Join{
		Kind: joinKinds[rel.Kind], LeftKeys: rel.LeftKeys, RightKeys: rel.RightKeys, NullsMatch: rel.NullsMatch,
		Residual: rel.Residual, NullAware: rel.NullAware, SlicePairs: min(maxSlicePairs, c.options.MaxColumnRows),
	}
	var leftTypes []types.DataType
	for _, field := range rel.Left.Fields() {
		leftTypes = append(leftTypes, field.Type)
	}
	rightFields := rel.Right.Fields()
	ch := left
	ch.inputs, ch.size = append(slices.Clip(left.inputs), right), left.size+probeSize+expr.Size(rel.Residual)
	ch.flows = func(r *run, out flowSink) error {
		table, err := r.build(join, right, rightFields)
		if err != nil {
			return err
		}
		defer table.Release()
		flows := func(probe func(pipeline.Flow) error) error { return left.flows(r, probe) }
		return table.Run(r.ctx, r.s, pipeline.Left{Types: leftTypes, Flows: flows}, out)
	}
	return ch, nil
}

// build runs the right side of a join to its end, and indexes it.
func (r *run) build(join pipeline.Join, right *step, fields []types.Field) (*pipeline.JoinTable, error) {
	rows, err := r.buildSide(right, fields)
	if err != nil {
		return nil, err
	}
	defer rows.table.Release()
	return join.Build(r.ctx, r.s, rows.table, rows.rows)
}

// buildSide returns all the rows of st as one chunk, which the caller releases.
func (r *run) buildSide(st *step, fields []types.Field) (all chunk, err error) {
	var held owner
	defer held.release()
	var parts []*column.Table
	err = r.each(st, func(c chunk) error {
		if all.rows += c.rows; all.rows > column.MaxLen {
			return fmt.Errorf("join: %w: the side to build has more than %d rows", types.ErrOverflow, column.MaxLen)
		}
		if c.rows > 0 {
			parts = append(parts, hold(&held, c.table.Retain()))
		}
		return nil
	})
	if err != nil {
		return all, err
	}
	if len(parts) > 0 {
		if all.table, err = gpu.Concatenate(r.ctx, r.s, parts...); err != nil {
			err = fmt.Errorf("join: the side to build must fit one table: %w", err)
		}
		return all, err
	}
	columns, err := mapAll(&held, fields, func(f types.Field) (*column.Column, error) { return pipeline.Constants(r.s, f.Type, nil) })
	if err != nil {
		return all, err
	}
	all.table, err = tableOf(columns...)
	return all, err
}
