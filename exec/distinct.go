package exec

import (
	"errors"

	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

func distinctOptions(keep types.Keep, e ir.Equality) gpu.DistinctOptions {
	return gpu.DistinctOptions{Keep: keep, Nulls: e.Nulls, NaNs: e.NaNs}
}

// distinct marks the survivors by looking at the key columns alone, and then
// compacts each chunk by itself. So the payload is never concatenated.
func (r *run) distinct(input *step, rel *ir.Compact, out sink) error {
	var held owner
	defer held.release()
	chunks, err := r.collect(input, &held)
	if err != nil || len(chunks) == 0 {
		return err
	}
	options := distinctOptions(rel.Keep, rel.Equality)
	if len(chunks) == 1 && rel.Op == ir.StableDistinct {
		return out.emit(gpu.StableDistinct(r.ctx, r.s, chunks[0], rel.Keys, options))
	}
	if len(chunks) == 1 {
		return out.emit(gpu.Distinct(r.ctx, r.s, chunks[0], rel.Keys, options))
	}
	keys, err := mapAll(&held, chunks, func(t *column.Table) (*column.Table, error) { return t.Select(rel.Keys) })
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
	var held owner
	defer held.release()
	chunks, err := r.collect(input, &held)
	if err != nil || len(chunks) == 0 {
		return err
	}
	masks, err := r.distinctMasks(&held, chunks, distinctOptions(rel.Keep, rel.Equality))
	var first int64
	for i := 0; err == nil && i < len(masks); i++ {
		err = out.give(r.positions(masks[i], first))
		first += int64(masks[i].Len())
	}
	return err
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

func (r *run) distinctCount(input *step, rel *ir.Summary) (int64, error) {
	var held owner
	defer held.release()
	chunks, err := r.collect(input, &held)
	if err != nil || len(chunks) == 0 {
		return 0, err
	}
	joined, err := held.table(r.joinWithinLimits(chunks))
	if err == nil {
		return r.count(joined, rel)
	}
	if !errors.Is(err, types.ErrOverflow) {
		return 0, err
	}
	if rel.Op == ir.DistinctCountColumn {
		chunks, err = mapAll(&held, chunks, func(t *column.Table) (*column.Table, error) { return r.countedValues(t, rel) })
		if err != nil {
			return 0, err
		}
	}
	survivors, err := r.partitionedDistinct(&held, chunks, distinctOptions(types.KeepAny, rel.Equality))
	var total int64
	for _, rows := range survivors {
		total += int64(rows.Len())
	}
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
	joined, err := r.joinWithinLimits(keys)
	if err == nil {
		defer joined.Release()
		return r.masksOfJoined(held, joined, keys, options)
	}
	if !errors.Is(err, types.ErrOverflow) {
		return nil, err
	}
	survivors, err := r.partitionedDistinct(held, keys, options)
	if err != nil {
		return nil, err
	}
	return mapAll(held, ir.Positions(len(keys)), func(i int) (*column.Column, error) {
		return gpu.RowsMask(r.ctx, r.s, survivors[i], keys[i].NumRows())
	})
}

// masksOfJoined is distinctMasks for parts that have been concatenated.
func (r *run) masksOfJoined(
	held *owner, joined *column.Table, parts []*column.Table, options gpu.DistinctOptions,
) ([]*column.Column, error) {
	mask, err := gpu.DistinctMask(r.ctx, r.s, joined, options)
	if err != nil {
		return nil, err
	}
	defer mask.Release()
	end := 0
	return mapAll(held, parts, func(part *column.Table) (*column.Column, error) {
		end += part.NumRows()
		return mask.Slice(end-part.NumRows(), part.NumRows())
	})
}

// joinWithinLimits is joinKeys, with ErrOverflow also past the engine's own limits.
func (r *run) joinWithinLimits(keys []*column.Table) (*column.Table, error) {
	if r.exceedLimits(keys) {
		return nil, types.ErrOverflow
	}
	return r.joinKeys(keys)
}

// exceedLimits reports whether the engine's options forbid joining the parts.
func (r *run) exceedLimits(parts []*column.Table) bool {
	rows, bytes := 0, make([]int64, parts[0].NumCols())
	for _, t := range parts {
		rows += t.NumRows()
		for i, c := range t.Columns() {
			bytes[i] += c.DeviceBytes()
			tooLarge := rows > r.options.MaxColumnRows || r.options.MaxColumnBytes > 0 && bytes[i] > r.options.MaxColumnBytes
			if tooLarge && len(parts) > 1 {
				return true
			}
		}
	}
	return false
}
