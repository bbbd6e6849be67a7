package exec

import (
	"errors"
	"fmt"
	"sync"

	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
	"warpflight/gpu/window"
	"warpflight/plan/ir"
	"warpflight/plan/opt"
)

// compiler cuts one plan into steps.
type compiler struct {
	options Options
	readers map[ir.Rel]int // How many times each relation is an input.

	subplans map[ir.Rel]*subplan
	// ordered says of each relation whether the order of its rows can show. Only a run that spills asks.
	ordered func() map[ir.Rel]bool
}

// compile turns a plan into the steps that compute it.
func (e *Engine) compile(root ir.Rel) (*step, error) {
	c := &compiler{options: e.options, readers: ir.Readers(root), subplans: map[ir.Rel]*subplan{}}
	c.ordered = sync.OnceValue(func() map[ir.Rel]bool { return opt.OrderShows(root) })
	return c.compile(root)
}

func (c *compiler) isShared(rel ir.Rel) bool { return c.readers[rel] > 1 }

// compileRelation returns the step that computes rel.
func (c *compiler) compileRelation(rel ir.Rel) (*step, error) {
	if aggregate, having := c.aggregateOf(rel); aggregate != nil {
		return c.compileAggregate(aggregate, having)
	}
	if fuses(rel) {
		ch, err := c.compileStage(rel)
		if err != nil {
			return nil, err
		}
		return ch.materialized(), nil
	}
	st := &step{label: label{rel}}
	for _, source := range rel.Inputs() {
		input, err := c.compile(source)
		if err != nil {
			return nil, err
		}
		st.inputs = append(st.inputs, input)
	}
	switch rel := rel.(type) {
	case *ir.Scan:
		st.produce = func(r *run, out sink) error { return r.scan(rel, unpackValues, out) }
	case *ir.Values:
		st.produce = func(r *run, out sink) error { return r.values(rel, out) }
	case *ir.Fetch:
		if scan, ok := rel.Inputs()[0].(*ir.Scan); ok && rel.Count != ir.NoLimit {
			wanted := min(rel.Offset, unpackValues) + min(rel.Count, unpackValues)
			st.inputs[0].produce = func(r *run, out sink) error { return r.scan(scan, wanted, out) }
		}
		st.produce = func(r *run, out sink) error { return r.fetch(st.inputs[0], rel, out) }
	case *ir.Sort:
		st.produce = func(r *run, out sink) error { return r.sort(st.inputs[0], rel, out) }
	case *ir.Window:
		w, err := window.New(rel.Partition, rel.Order, rel.Calls)
		if err != nil {
			return nil, err
		}
		st.produce = func(r *run, out sink) error { return r.window(st.inputs[0], rel, w, c.ordered, out) }
	case *ir.Compact:
		st.produce = func(r *run, out sink) error { return r.compact(st.inputs[0], rel, out) }
	case *ir.Summary:
		st.produce = func(r *run, out sink) error { return r.summary(st.inputs[0], rel, out) }
	case *ir.Union:
		st.produce = func(r *run, out sink) error { return r.inTurn(st.inputs, out) }
	case *ir.Write:
		st.produce = func(r *run, out sink) error { return r.write(st.inputs[0], rel, out) }
	case *ir.Extend:
		st = st.inputs[0]
		for _, call := range rel.Calls {
			input := st
			st = &step{label{call}, []*step{input}, func(r *run, out sink) error { return r.extend(input, call, out) }}
		}
	default:
		return nil, fmt.Errorf("%w: %s", types.ErrUnsupported, rel)
	}
	return st, nil
}

func (r *run) values(rel *ir.Values, out sink) error {
	if rel.Rows == 0 {
		return nil
	}
	var held owner
	defer held.release()
	columns, err := mapAll(&held, ir.Positions(len(rel.Columns)), func(i int) (*column.Column, error) {
		return pipeline.Constants(r.s, rel.Output[i].Type, rel.Columns[i])
	})
	if err != nil {
		return err
	}
	table, err := tableOf(columns...)
	return out.give(chunk{table, rel.Rows}, err)
}

// fetch stops its input as soon as it has its rows.
func (r *run) fetch(input *step, rel *ir.Fetch, out sink) error {
	skip, left := rel.Offset, rel.Count
	if left == 0 {
		return nil
	}
	enough := errors.New("enough rows") // This fetch's own, so that no other takes it for its end.
	err := r.each(input, func(c chunk) error {
		from := min(skip, int64(c.rows))
		take := int64(c.rows) - from
		if rel.Count != ir.NoLimit {
			take = min(take, left)
			left -= take
		}
		skip -= from
		if err := out.give(c.slice(int(from), int(take))); err != nil || left != 0 {
			return err
		}
		return enough
	})
	if errors.Is(err, enough) {
		return nil
	}
	return err
}

func (r *run) compact(input *step, rel *ir.Compact, out sink) error {
	drop := gpu.DropNullsBelow
	switch rel.Op {
	case ir.Distinct, ir.StableDistinct:
		return r.distinct(input, rel, out)
	case ir.Unique:
		return r.unique(input, rel, out)
	case ir.DropNaNs:
		drop = gpu.DropNaNsBelow
	case ir.DropNulls:
	}
	return r.each(input, func(c chunk) error { return out.emit(drop(r.ctx, r.s, c.table, rel.Keys, rel.Threshold)) })
}

func (r *run) summary(input *step, rel *ir.Summary, out sink) error {
	count := r.distinctCount
	switch rel.Op {
	case ir.DistinctIndices:
		return r.distinctIndices(input, rel, out)
	case ir.UniqueCount, ir.UniqueCountColumn:
		count = r.uniqueCount
	case ir.DistinctCount, ir.DistinctCountColumn:
	}
	n, err := count(input, rel)
	if err != nil {
		return err
	}
	return r.values(&ir.Values{Rows: 1, Columns: [][]*expr.Literal{{expr.Int64(n)}}, Output: rel.Fields()}, out)
}

// count applies the counting operator of rel to one table.
func (r *run) count(t *column.Table, rel *ir.Summary) (int64, error) {
	var n int32
	var err error
	switch rel.Op {
	case ir.UniqueCountColumn:
		n, err = gpu.UniqueCountColumn(r.ctx, r.s, t.Column(0), rel.NullPolicy, rel.NaNPolicy)
	case ir.DistinctCountColumn:
		n, err = gpu.DistinctCountColumn(r.ctx, r.s, t.Column(0), rel.NullPolicy, rel.NaNPolicy)
	case ir.UniqueCount:
		n, err = gpu.UniqueCount(r.ctx, r.s, t, rel.Equality.Nulls)
	default:
		n, err = gpu.DistinctCount(r.ctx, r.s, t, rel.Equality.Nulls)
	}
	return int64(n), err
}
