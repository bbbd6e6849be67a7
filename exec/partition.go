package exec

import (
	"errors"
	"math"
	"math/big"
	"slices"

	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// partitioner finds the distinct rows of keys that do not fit one column.
//
// Each chunk is first reduced to its candidates: tables of the key columns, then
// the row's position in the chunk, then its hash. Equal rows hash alike, so the
// candidates are halved by hash until a part fits, and each part is settled alone.
// Parts keep the input's order, so first and last keep their meaning.
type partitioner struct {
	*run
	options   gpu.DistinctOptions
	width     int                // key columns
	survivors [][]*column.Column // positions, in pieces, for each chunk
	held      owner
}

// partitionedDistinct returns the int32 positions of each chunk's surviving
// rows, in no set order. held owns them.
func (r *run) partitionedDistinct(held *owner, keys []*column.Table, options gpu.DistinctOptions) ([]*column.Column, error) {
	p := &partitioner{run: r, options: options, width: keys[0].NumCols(), survivors: make([][]*column.Column, len(keys))}
	defer p.held.release()
	candidates, err := mapAll(&p.held, ir.Positions(len(keys)), func(i int) (*column.Table, error) { return p.reduce(i, keys[i]) })
	if err != nil {
		return nil, err
	}
	if err := p.settle(candidates, 0, math.MaxUint64, true); err != nil {
		return nil, err
	}
	return mapAll(held, p.survivors, r.concatenate)
}

// reduce returns the candidates of one chunk, and settles its other rows.
//
// A group's candidates are the rows that the keep option could choose, or for
// KeepNone its first and last, which are enough to show a duplicate. Groups are
// formed here with all nulls and NaNs equal: rows that equal nothing would
// otherwise all stay, under one hash that no partition could split. Another row
// survives only if it is such a row, which the chunk alone can tell.
func (p *partitioner) reduce(i int, keys *column.Table) (*column.Table, error) {
	var held owner
	defer held.release()
	exact := p.options
	if exact.Keep == types.KeepAny {
		exact.Keep = types.KeepFirst
	}
	choices := []gpu.DistinctOptions{exact, {Keep: exact.Keep}, {Keep: exact.Keep}}
	if exact.Keep == types.KeepNone {
		choices[1].Keep, choices[2].Keep = types.KeepFirst, types.KeepLast
	}
	masks := map[gpu.DistinctOptions]*column.Column{}
	for _, choice := range choices {
		if masks[choice] == nil {
			var err error
			if masks[choice], err = held.column(gpu.DistinctMask(p.ctx, p.s, keys, choice)); err != nil {
				return nil, err
			}
		}
	}
	flags, err := held.table(tableOf(masks[choices[0]], masks[choices[1]], masks[choices[2]]))
	if err != nil {
		return nil, err
	}
	isCandidate, err := expr.NewCall("or", []expr.Expr{reference(flags, 1), reference(flags, 2)})
	if err != nil {
		return nil, err
	}
	isSettled, err := expr.NewCall("and_not", []expr.Expr{reference(flags, 0), isCandidate})
	if err != nil {
		return nil, err
	}
	split, err := held.chunk(p.project(whole(flags), nil, isCandidate, isSettled))
	if err != nil {
		return nil, err
	}
	settled, err := p.held.column(gpu.MaskRows(p.ctx, p.s, split.table.Column(1)))
	if err != nil {
		return nil, err
	}
	p.survivors[i] = append(p.survivors[i], settled)
	return p.candidates(keys, split.table.Column(0))
}

func (p *partitioner) candidates(keys *column.Table, mask *column.Column) (*column.Table, error) {
	var held owner
	defer held.release()
	rows, err := held.column(gpu.MaskRows(p.ctx, p.s, mask))
	if err != nil {
		return nil, err
	}
	chosen, err := held.table(gpu.Gather(p.ctx, p.s, keys, rows))
	if err != nil {
		return nil, err
	}
	hashes, err := held.column(gpu.HashRows(p.ctx, p.s, chosen))
	if err != nil {
		return nil, err
	}
	return tableOf(append(slices.Clip(chosen.Columns()), rows, hashes)...)
}

// settle finds the survivors among candidates whose hashes lie in [low, high].
// Once halving has stopped shrinking a part, only a column's own limits count.
func (p *partitioner) settle(parts []*column.Table, low, high uint64, shrinking bool) error {
	if err := p.ctx.Err(); err != nil || totalRows(parts) == 0 {
		return err
	}
	err := p.settleAtOnce(parts, shrinking && low < high)
	if !errors.Is(err, types.ErrOverflow) || low == high {
		return err
	}
	middle := low + (high-low)/2
	if err := p.settleRange(parts, low, middle); err != nil {
		return err
	}
	return p.settleRange(parts, middle+1, high)
}

func (p *partitioner) settleRange(parts []*column.Table, low, high uint64) error {
	var held owner
	defer held.release()
	all := make([]expr.Expr, parts[0].NumCols())
	for i, field := range parts[0].Schema().Fields {
		all[i] = expr.NewColumn(i, field)
	}
	args := []expr.Expr{all[p.width+1]}
	for _, bound := range []uint64{low, high} {
		literal, err := expr.NewBigInt(types.Of(types.Uint64), new(big.Int).SetUint64(bound))
		if err != nil {
			return err
		}
		args = append(args, literal)
	}
	inRange, err := expr.NewCall("between", args)
	if err != nil {
		return err
	}
	half, err := mapAll(&held, parts, func(t *column.Table) (*column.Table, error) {
		c, err := p.project(whole(t), inRange, all...)
		return c.table, err
	})
	if err != nil {
		return err
	}
	return p.settle(half, low, high, totalRows(half) < totalRows(parts))
}

// settleAtOnce returns ErrOverflow, having done nothing, if parts are too large.
func (p *partitioner) settleAtOnce(parts []*column.Table, limited bool) error {
	var held owner
	defer held.release()
	keys, err := mapAll(&held, parts, func(t *column.Table) (*column.Table, error) { return t.Select(ir.Positions(p.width)) })
	if err != nil {
		return err
	}
	join := p.joinKeys
	if limited {
		join = p.joinWithinLimits
	}
	joined, err := held.table(join(keys))
	if err != nil {
		return err
	}
	masks, err := p.masksOfJoined(&held, joined, parts, p.options)
	if err != nil {
		return err
	}
	for i, part := range parts {
		rows, err := held.table(part.Select([]int{p.width}))
		if err != nil {
			return err
		}
		if rows, err = p.held.table(gpu.ApplyBooleanMask(p.ctx, p.s, rows, masks[i])); err != nil {
			return err
		}
		p.survivors[i] = append(p.survivors[i], rows.Column(0))
	}
	return nil
}

func totalRows(tables []*column.Table) (rows int) {
	for _, t := range tables {
		rows += t.NumRows()
	}
	return rows
}
