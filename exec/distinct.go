package exec

import (
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

func distinctOptions(keep types.Keep, e ir.Equality) gpu.DistinctOptions {
	return gpu.DistinctOptions{Keep: keep, Nulls: e.Nulls, NaNs: e.NaNs}
}

func (r *run) distinct(input *step, rel *ir.Compact, out sink) error {
	options, stable := distinctOptions(rel.Keep, rel.Equality), rel.Op == ir.StableDistinct
	spilling := func(in source, out sink) error { return r.distinctSpilling(in, rel.Keys, options, out) }
	return r.blocking(input, func(a *attempt) error {
		return r.distinctAtOnce(r.limited(input), rel.Keys, options, stable, a.to(out))
	}, func(a *attempt) error {
		if stable {
			return r.keepingOrder(r.rowsOf(input), len(rel.Fields()), spilling, a.to(out))
		}
		return spilling(r.rowsOf(input), a.to(out))
	})
}

// distinctAtOnce marks the survivors by looking at the key columns alone, and then
// compacts each chunk by itself. So the payload is never concatenated.
func (r *run) distinctAtOnce(in source, columns []int, options gpu.DistinctOptions, stable bool, out sink) error {
	var held owner
	defer held.release()
	chunks, err := in.collect(&held)
	if err != nil || len(chunks) == 0 {
		return err
	}
	if len(chunks) == 1 && stable {
		return out.emit(gpu.StableDistinct(r.ctx, r.s, chunks[0], columns, options))
	}
	if len(chunks) == 1 {
		return out.emit(gpu.Distinct(r.ctx, r.s, chunks[0], columns, options))
	}
	keys, err := mapAll(&held, chunks, func(t *column.Table) (*column.Table, error) { return t.Select(columns) })
	if err != nil {
		return err
	}
	masks, err := r.distinctMasks(&held, keys, options)
	for i := 0; err == nil && i < len(chunks); i++ {
		err = out.emit(gpu.ApplyBooleanMask(r.ctx, r.s, chunks[i], masks[i]))
	}
	return err
}

func (r *run) distinctIndices(input *step, rel *ir.Summary, out sink) error {
	options, width := distinctOptions(rel.Keep, rel.Equality), len(rel.Input.Fields())
	return r.blocking(input, func(a *attempt) error {
		var held owner
		defer held.release()
		chunks, err := r.limited(input).collect(&held)
		if err != nil || len(chunks) == 0 {
			return err
		}
		masks, err := r.distinctMasks(&held, chunks, options)
		var first int64
		for i := 0; err == nil && i < len(masks); i++ {
			err = a.to(out).give(r.positions(masks[i], first))
			first += int64(masks[i].Len())
		}
		return err
	}, func(a *attempt) error {
		return r.keepingOrder(r.rowsOf(input), 1, func(in source, out sink) error {
			return r.distinctSpilling(in, ir.Positions(width), options, out.only([]int{width, width}))
		}, a.to(out))
	})
}

// positions returns the int64 positions of the true rows of a mask whose first
// row is at first.
func (r *run) positions(mask *column.Column, first int64) (chunk, error) {
	rows, err := gpu.MaskRows(r.ctx, r.s, mask)
	if err != nil {
		return chunk{}, err
	}
	table, err := column.NewTable(rows)
	if err != nil {
		return chunk{}, err
	}
	defer table.Release()
	position, err := expr.NewCall("add", []expr.Expr{expr.Int64(first), reference(table, 0)})
	if err != nil {
		return chunk{}, err
	}
	return r.project(whole(table), nil, position)
}

func (r *run) distinctCount(input *step, rel *ir.Summary) (total int64, err error) {
	err = r.blocking(input, func(*attempt) error {
		var held owner
		defer held.release()
		chunks, err := r.limited(input).collect(&held)
		if err != nil || len(chunks) == 0 {
			return err
		}
		joined, err := held.table(r.joinKeys(chunks))
		if err == nil {
			total, err = r.count(joined, rel)
		}
		return err
	}, func(*attempt) error {
		counted := r.rowsOf(input)
		if rel.Op == ir.DistinctCountColumn {
			counted = func(out sink) error {
				return r.cut(r.rowsOf(input))(func(c chunk) error { return out.emit(r.countedValues(c.table, rel)) })
			}
		}
		total = 0
		return r.distinctSpilling(counted, ir.Positions(len(rel.Input.Fields())), distinctOptions(types.KeepAny, rel.Equality), func(c chunk) error {
			total += int64(c.rows)
			return nil
		})
	})
	return total, err
}

// countedValues applies the policies of a column count to t's one column, so
// that the table form counts what is left.
func (r *run) countedValues(t *column.Table, rel *ir.Summary) (*column.Table, error) {
	var held owner
	defer held.release()
	if rel.NaNPolicy == types.NaNIsNull && t.Column(0).Type().IsFloatingPoint() {
		values, err := gpu.NaNsToNulls(r.ctx, r.s, t.Column(0))
		if err != nil {
			return nil, err
		}
		t = hold(&held, t.Like(values))
	}
	if rel.NullPolicy == types.ExcludeNulls {
		return gpu.DropNulls(r.ctx, r.s, t, []int{0})
	}
	return t.Retain(), nil
}

// distinctMasks returns, for each chunk of keys, which of its rows survive a
// distinct over them all. held owns the masks.
func (r *run) distinctMasks(held *owner, keys []*column.Table, options gpu.DistinctOptions) ([]*column.Column, error) {
	joined, err := r.joinKeys(keys)
	if err != nil {
		return nil, err
	}
	defer joined.Release()
	mask, err := gpu.DistinctMask(r.ctx, r.s, joined, options)
	if err != nil {
		return nil, err
	}
	defer mask.Release()
	end := 0
	return mapAll(held, keys, func(part *column.Table) (*column.Column, error) {
		end += part.NumRows()
		return mask.Slice(end-part.NumRows(), part.NumRows())
	})
}
