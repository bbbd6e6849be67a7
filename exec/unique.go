package exec

import (
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// unique deduplicates each chunk by itself, and then mends the runs that cross
// its edges. It holds one chunk back, to see whether the next continues its last run.
func (r *run) unique(input *step, rel *ir.Compact, out sink) error {
	var (
		pending   *column.Table
		continues bool // whether pending starts inside a run
	)
	defer func() { pending.Release() }()
	err := r.each(input, func(c chunk) error {
		if c.rows == 0 {
			return out(c)
		}
		if pending != nil {
			continued, err := r.sameKeys(rel, row{pending, pending.NumRows() - 1}, row{c.table, 0})
			if err != nil {
				return err
			}
			if err := out.emit(r.uniqueChunk(pending, rel, continues, continued)); err != nil {
				return err
			}
			pending.Release()
			continues = continued
		}
		pending = c.table.Retain()
		return nil
	})
	if err != nil || pending == nil {
		return err
	}
	return out.emit(r.uniqueChunk(pending, rel, continues, false))
}

// uniqueChunk is unique on t, whose first run may have begun before it and whose
// last run may go on after it.
func (r *run) uniqueChunk(t *column.Table, rel *ir.Compact, begunBefore, goesOn bool) (*column.Table, error) {
	kept, err := gpu.Unique(r.ctx, r.s, t, rel.Keys, rel.Keep, rel.Equality.Nulls)
	if err != nil {
		return nil, err
	}
	defer kept.Release()
	dropFirst, dropLast := begunBefore && rel.Keep != types.KeepLast, goesOn && rel.Keep == types.KeepLast
	if rel.Keep == types.KeepNone {
		// The run at an edge has left a row in kept only if it had one row in t.
		if dropFirst, err = r.aloneAtEdge(rel, begunBefore, t, 0); err != nil {
			return nil, err
		}
		if dropLast, err = r.aloneAtEdge(rel, goesOn, t, t.NumRows()-2); err != nil {
			return nil, err
		}
	}
	from, to := 0, kept.NumRows()
	if dropFirst {
		from++
	}
	if dropLast && to > from {
		to--
	}
	return kept.Slice(from, to-from)
}

// aloneAtEdge reports whether a run crosses an edge of t and has one row in t.
// The two rows nearest to that edge start at first.
func (r *run) aloneAtEdge(rel *ir.Compact, crosses bool, t *column.Table, first int) (bool, error) {
	if !crosses || t.NumRows() == 1 {
		return crosses, nil
	}
	same, err := r.sameKeys(rel, row{t, first}, row{t, first + 1})
	return !same, err
}

// row is one row of a borrowed table.
type row struct {
	table    *column.Table
	position int
}

func (r *run) sameKeys(rel *ir.Compact, a, b row) (bool, error) {
	runs, err := r.countRows(&ir.Summary{Op: ir.UniqueCount, Equality: rel.Equality}, rel.Keys, a, b)
	return runs == 1, err
}

// countRows applies the count of rel to the given columns of a few rows.
func (r *run) countRows(rel *ir.Summary, keys []int, rows ...row) (int64, error) {
	var held owner
	defer held.release()
	pieces, err := mapAll(&held, rows, func(at row) (*column.Table, error) {
		selected, err := held.table(at.table.Select(keys))
		if err != nil {
			return nil, err
		}
		return selected.Slice(at.position, 1)
	})
	if err != nil {
		return 0, err
	}
	joined, err := held.table(r.joinKeys(pieces))
	if err != nil {
		return 0, err
	}
	return r.count(joined, rel)
}

// uniqueCount adds up the chunks' counts. At each edge it takes off what the two
// rows there count for apart, and adds what they count for together.
func (r *run) uniqueCount(input *step, rel *ir.Summary) (int64, error) {
	var (
		total    int64
		previous *column.Table
	)
	defer func() { previous.Release() }()
	err := r.each(input, func(c chunk) error {
		if c.rows == 0 {
			return nil
		}
		n, err := r.count(c.table, rel)
		total += n
		if err == nil && previous != nil {
			n, err = r.edgeCorrection(rel, row{previous, previous.NumRows() - 1}, row{c.table, 0})
			total += n
		}
		previous.Release()
		previous = c.table.Retain()
		return err
	})
	return total, err
}

func (r *run) edgeCorrection(rel *ir.Summary, last, first row) (int64, error) {
	keys := ir.Positions(last.table.NumCols())
	var counts [3]int64
	for i, rows := range [][]row{{last, first}, {last}, {first}} {
		var err error
		if counts[i], err = r.countRows(rel, keys, rows...); err != nil {
			return 0, err
		}
	}
	return counts[0] - counts[1] - counts[2], nil
}
