package exec

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

const (
	// minPendingRows is how many rows top-N lets pile up before it drops the losers among them.
	minPendingRows = 1 << 16
	// maxMergeRows bounds the rows of one step of a merge.
	maxMergeRows = 1 << 24
)

// sorter sorts the chunks of one relation. It makes runs as large as a table can
// be, so nearly always one, and merges them a piece at a time.
type sorter struct {
	*run
	keys    []gpu.SortKey
	limit   int
	pending []*column.Table // The input so far, in order, with any computed keys. Owned.
}

func (r *run) sort(input *step, rel *ir.Sort, out sink) error {
	if len(rel.Keys) == 0 || rel.Limit == 0 {
		return r.fetch(input, &ir.Fetch{Count: rel.Limit}, out)
	}
	st := &sorter{run: r, limit: math.MaxInt / 4}
	defer func() { releaseTables(st.pending) }()
	if rel.Limit != ir.NoLimit {
		st.limit = int(min(rel.Limit, int64(st.limit)))
	}
	width := len(rel.Fields())
	var computed []expr.Expr
	for _, k := range rel.Keys {
		key := gpu.SortKey{Column: width + len(computed), Descending: k.Descending, NullsFirst: k.NullsFirst}
		if c, ok := k.Expr.(*expr.Column); ok {
			key.Column = c.Index()
		} else {
			computed = append(computed, k.Expr)
		}
		st.keys = append(st.keys, key)
	}
	if err := st.sortAll(input, computed); err != nil {
		return err
	}
	left := st.limit
	return st.merge(func(c chunk) (bool, error) {
		table, err := c.table.Select(ir.Positions(width))
		if err != nil {
			return false, err
		}
		defer table.Release()
		n := min(c.rows, left)
		left -= n
		return left > 0, out.give(chunk{table, c.rows}.slice(0, n))
	})
}

func releaseTables(tables []*column.Table) {
	for _, t := range tables {
		t.Release()
	}
}

// sortAll reads the input, and leaves it pending as sorted runs.
func (st *sorter) sortAll(input *step, computed []expr.Expr) error {
	rows, kept, sorted := 0, 0, true
	err := st.each(input, func(c chunk) error {
		if c.rows == 0 {
			return nil
		}
		var held owner
		defer held.release()
		t, err := held.table(st.appendKeys(c, computed))
		if sorted = c.rows == 1; err == nil && c.rows > 2*st.limit {
			sorted = true
			t, err = held.table(gpu.TopN(st.ctx, st.s, t, st.keys, st.limit))
		}
		if err != nil {
			return err
		}
		st.pending, rows = append(st.pending, t.Retain()), rows+t.NumRows()
		if rows > 2*max(st.limit, kept)+min(minPendingRows, st.options.MaxColumnRows) {
			err = st.makeRuns()
			kept = totalRows(st.pending)
			rows, sorted = kept, true
		}
		return err
	})
	if err != nil || sorted && len(st.pending) <= 1 {
		return err
	}
	return st.makeRuns()
}

// appendKeys returns the columns of c and then the computed ones.
func (st *sorter) appendKeys(c chunk, computed []expr.Expr) (*column.Table, error) {
	if len(computed) == 0 {
		return c.table.Retain(), nil
	}
	keys, err := st.project(c, nil, computed...)
	if err != nil {
		return nil, err
	}
	defer keys.table.Release()
	return tableOf(slices.Concat(c.table.Columns(), keys.table.Columns())...)
}

// makeRuns replaces the pending tables by sorted ones, each made of as many of them as fit.
func (st *sorter) makeRuns() error {
	for done := 0; done < len(st.pending); done++ {
		n := len(st.pending) - done
		joined, err := st.joinRun(st.pending[done:])
		for errors.Is(err, types.ErrOverflow) && n > 1 {
			n = (n + 1) / 2
			joined, err = st.joinRun(st.pending[done : done+n])
		}
		if err != nil {
			return err
		}
		releaseTables(st.pending[done : done+n])
		st.pending = slices.Replace(st.pending, done, done+n, joined)
		sorted, err := gpu.TopN(st.ctx, st.s, joined, st.keys, st.limit)
		if err != nil {
			return err
		}
		joined.Release()
		st.pending[done] = sorted
	}
	return nil
}

func (st *sorter) joinRun(parts []*column.Table) (*column.Table, error) {
	if st.exceedLimits(parts) {
		return nil, types.ErrOverflow
	}
	return st.concatenateTables(parts)
}

// concatenateTables joins at least one table, and leaves a lone one as it is.
func (r *run) concatenateTables(parts []*column.Table) (*column.Table, error) {
	if len(parts) == 1 {
		return parts[0].Retain(), nil
	}
	return gpu.Concatenate(r.ctx, r.s, parts...)
}

// merge passes the rows of the pending runs in order to out, as long as that wants more.
func (st *sorter) merge(out func(chunk) (more bool, err error)) error {
	size := min(maxMergeRows, st.options.MaxColumnRows, 2*st.limit, totalRows(st.pending))
	for len(st.pending) > 1 {
		each := max(size/len(st.pending), 1)
		merged, err := st.mergeHeads(each)
		if errors.Is(err, types.ErrOverflow) && each > 1 {
			size /= 2
			continue
		} else if err != nil {
			return fmt.Errorf("sort: %w", err)
		}
		more, err := out(whole(merged))
		if merged.Release(); err != nil || !more {
			return err
		}
	}
	if len(st.pending) == 0 {
		return nil
	}
	_, err := out(whole(st.pending[0]))
	return err
}

// mergeHeads looks at up to n rows of each run, and takes those that come next.
func (st *sorter) mergeHeads(n int) (*column.Table, error) {
	var (
		held  owner
		sizes []int
		more  []bool
	)
	defer held.release()
	heads, err := mapAll(&held, st.pending, func(t *column.Table) (*column.Table, error) {
		sizes, more = append(sizes, min(n, t.NumRows())), append(more, n < t.NumRows())
		return t.Slice(0, min(n, t.NumRows()))
	})
	if err != nil {
		return nil, err
	}
	joined, err := held.table(st.concatenateTables(heads))
	if err != nil {
		return nil, err
	}
	merged, taken, err := gpu.MergeHeads(st.ctx, st.s, joined, st.keys, sizes, more)
	if err != nil {
		return nil, err
	}
	hold(&held, merged)
	var rests []*column.Table
	for i, t := range st.pending {
		if taken[i] < t.NumRows() {
			rest, err := held.table(t.Slice(taken[i], t.NumRows()-taken[i]))
			if err != nil {
				return nil, err
			}
			rests = append(rests, rest)
		}
	}
	for _, rest := range rests {
		rest.Retain()
	}
	releaseTables(st.pending)
	st.pending = rests
	return merged.Retain(), nil
}
