package exec

import (
	"errors"
	"math"
	"slices"

	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// minPendingRows is how many rows top-N lets pile up before it drops the losers among them.
const minPendingRows = 1 << 16

// noLimit is more rows than any relation has, and leaves room to double.
const noLimit = math.MaxInt / 4

// sorter sorts the chunks of one relation, all at once unless it spills. Then it makes sorted runs and merges them.
type sorter struct {
	*run
	keys   []gpu.SortKey
	limit  int
	spills bool

	runs    []queue
	pending []*column.Table // The input after the runs, in order. Owned.
	size    size            // of pending
	kept    int             // The rows of pending that were left when it was last sorted.
	sorted  bool
}

func (r *run) sort(input *step, rel *ir.Sort, out sink) error {
	if len(rel.Keys) == 0 || rel.Limit == 0 {
		return r.fetch(input, &ir.Fetch{Count: rel.Limit}, out)
	}
	st := sorter{run: r, limit: noLimit}
	if rel.Limit != ir.NoLimit {
		st.limit = int(min(rel.Limit, noLimit))
	}
	sort := func(st sorter, in source, a *attempt) error {
		return st.sortBy(rel.Keys, in, len(rel.Fields()), a.to(out))
	}
	return r.blocking(input, func(a *attempt) error { return sort(st, r.rowsOf(input), a) }, func(a *attempt) error {
		st.spills = true
		return sort(st, r.pieces(r.rowsOf(input)), a)
	})
}

// sortBy sorts rows that have width columns.
func (st *sorter) sortBy(keys []expr.SortKey, in source, width int, out sink) error {
	var computed []expr.Expr
	for _, k := range keys {
		key := gpu.SortKey{Column: width + len(computed), Descending: k.Descending, NullsFirst: k.NullsFirst}
		if c, ok := k.Expr.(*expr.Column); ok {
			key.Column = c.Index()
		} else {
			computed = append(computed, k.Expr)
		}
		st.keys = append(st.keys, key)
	}
	return st.sortAll(st.extended(in, computed...), out.only(ir.Positions(width)))
}

// keepingOrder numbers the rows of in, which have width columns, for an operator that passes the numbers on
// in that place. It sorts what the operator gives by them, with the rows that have none at the end.
func (r *run) keepingOrder(in source, width int, operator func(in source, out sink) error, out sink) error {
	out = out.without(width)
	st := sorter{run: r, keys: []gpu.SortKey{{Column: width}}, limit: noLimit, spills: true}
	return st.sortAll(r.pieces(func(sorter sink) error {
		return operator(r.numbered(in), func(c chunk) error {
			if c.rows == 0 && hasDictionary(c.table) {
				return out(c)
			}
			return sorter(c)
		})
	}), out)
}

func hasDictionary(t *column.Table) bool {
	return slices.ContainsFunc(t.Columns(), func(c *column.Column) bool { return c.Type().IsDictionary() })
}

func releaseTables(tables []*column.Table) {
	for _, t := range tables {
		t.Release()
	}
}

func (st *sorter) sortAll(in source, out sink) error {
	defer func() {
		releaseTables(st.pending)
		releaseQueues(st.runs)
	}()
	if err := in(st.add); err != nil {
		return err
	}
	if err := st.sortPending(); err != nil {
		return err
	}
	if len(st.runs) > 0 {
		if err := st.endRun(); err != nil {
			return err
		}
		return st.mergeAll(out)
	}
	if len(st.pending) == 0 {
		return nil
	}
	return out(whole(st.pending[0]))
}

func (st *sorter) add(c chunk) (err error) {
	if c.rows == 0 {
		return nil
	}
	sorted := c.rows == 1
	if c.rows > 2*st.limit {
		if c.table, err = gpu.TopN(st.ctx, st.s, c.table, st.keys, st.limit); err != nil {
			return err
		}
		defer c.table.Release()
		c.rows, sorted = st.limit, true
	}
	if !st.spills {
		if err := st.mayCollect(st.size, c.size()); err != nil {
			return err
		}
	} else if !st.isBatch(st.size.plus(c.size())) {
		if err := st.sortPending(); err != nil {
			return err
		}
		// The few rows that top-N has left stay.
		if !st.isBatch(st.size.plus(st.size).plus(c.size())) {
			if err := st.endRun(); err != nil {
				return err
			}
		}
	}
	st.sorted = sorted && len(st.pending) == 0
	st.pending, st.size = append(st.pending, c.table.Retain()), st.size.plus(c.size())
	if st.size.rows > int64(2*max(st.limit, st.kept)+minPendingRows) {
		return st.sortPending()
	}
	return nil
}

// sortPending makes one sorted table of the pending ones. If a table cannot hold them all, the first become runs.
func (st *sorter) sortPending() error {
	for n := len(st.pending); n > 0 && !st.sorted; {
		joined, err := st.concatenateTables(st.pending[:n])
		switch overflows := errors.Is(err, types.ErrOverflow); {
		case overflows && !st.spills:
			return types.ErrTooLarge
		case overflows && n > 1:
			n = (n + 1) / 2
			continue
		case err != nil:
			return err
		}
		releaseTables(st.pending[:n])
		st.pending = slices.Replace(st.pending, 0, n, joined)
		sorted, err := gpu.TopN(st.ctx, st.s, joined, st.keys, st.limit)
		if err != nil {
			return err
		}
		joined.Release()
		st.pending[0], st.size, st.kept = sorted, whole(sorted).size(), sorted.NumRows()
		if st.sorted = len(st.pending) == 1; !st.sorted {
			if err := st.endRun(); err != nil {
				return err
			}
			n = len(st.pending)
		}
	}
	return nil
}

// endRun makes a run of the first pending table, if there is one. It is sorted.
func (st *sorter) endRun() error {
	if len(st.pending) == 0 {
		return nil
	}
	first := st.pending[0]
	st.pending, st.size, st.kept = st.pending[1:], size{}, 0
	return st.newRun().emit(first, nil)
}

// concatenateTables joins at least one table, and leaves a lone one as it is.
func (r *run) concatenateTables(parts []*column.Table) (*column.Table, error) {
	if len(parts) == 1 {
		return parts[0].Retain(), nil
	}
	return gpu.Concatenate(r.ctx, r.s, parts...)
}
