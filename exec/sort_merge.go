package exec

import (
	"errors"
	"fmt"
	"slices"

	"warpflight/exec/spill"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

const (
	// mergeWays is the most runs that are merged at once.
	mergeWays = 32
	// maxMergeRows bounds the rows of one step of a merge.
	maxMergeRows = 1 << 24
)

func releaseQueues(queues []queue) {
	for _, q := range queues {
		q.Release()
	}
}

// newRun adds a run, and returns the sink that fills it. A merge has room for a few of its chunks.
func (st *sorter) newRun() sink {
	q := st.newQueue()
	st.runs = append(st.runs, q)
	return func(c chunk) error { return c.cut(st.pieceBytes()/mergeWays, q.push) }
}

// mergeAll merges neighbouring runs, so that ties keep their order, until one merge takes them all.
func (st *sorter) mergeAll(out sink) error {
	for len(st.runs) > mergeWays {
		short := st.runs
		defer releaseQueues(short)
		st.runs = nil
		for group := range slices.Chunk(short, mergeWays) {
			if err := st.merge(group, st.newRun()); err != nil {
				return err
			}
			releaseQueues(group)
		}
	}
	return st.merge(st.runs, out)
}

// cursor is a place in a run.
type cursor struct {
	*spill.Reader
	left  int64           // rows
	ahead []*column.Table // The next rows, which have been read. Owned.
}

// merge passes the first rows of the runs, up to the limit, in order to out.
func (st *sorter) merge(runs []queue, out sink) error {
	var total size
	all := make([]*cursor, len(runs))
	for i, q := range runs {
		all[i], total = &cursor{Reader: q.Reader(), left: q.Rows()}, total.plus(q.size())
		defer func() { releaseTables(all[i].ahead) }()
	}
	step := min(maxMergeRows, st.options.MaxColumnRows, 2*st.limit, int(st.pieceBytes()/(total.weight()/total.rows)))
	for left, cursors := st.limit, slices.Clone(all); left > 0 && len(cursors) > 0; {
		each := max(step/len(cursors), 1)
		merged, err := st.mergeHeads(cursors, each)
		if errors.Is(err, types.ErrOverflow) && each > 1 {
			step /= 2
			continue
		} else if err != nil {
			return fmt.Errorf("sort: %w", err)
		}
		n := min(merged.NumRows(), left)
		left -= n
		err = out.emit(merged.Slice(0, n))
		if merged.Release(); err != nil {
			return err
		}
		cursors = slices.DeleteFunc(cursors, func(c *cursor) bool { return c.left == 0 })
	}
	return nil
}

// mergeHeads looks at up to n rows of each run, and takes those that come next.
func (st *sorter) mergeHeads(cursors []*cursor, n int) (*column.Table, error) {
	var (
		held  owner
		heads []*column.Table
		sizes []int
		more  []bool
	)
	defer held.release()
	for _, c := range cursors {
		rows := int(min(int64(n), c.left))
		head, err := c.peek(&held, rows)
		if err != nil {
			return nil, err
		}
		heads, sizes, more = append(heads, head...), append(sizes, rows), append(more, int64(rows) < c.left)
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
	for i, c := range cursors {
		if err := c.skip(taken[i]); err != nil {
			return nil, err
		}
	}
	return merged.Retain(), nil
}

// peek returns the next n rows, which held owns.
func (c *cursor) peek(held *owner, n int) (head []*column.Table, _ error) {
	for i := 0; n > 0; i++ {
		if i == len(c.ahead) {
			next, _, err := c.Next()
			if err != nil {
				return nil, err
			}
			c.ahead = append(c.ahead, next)
		}
		slice, err := held.table(c.ahead[i].Slice(0, min(n, c.ahead[i].NumRows())))
		if err != nil {
			return nil, err
		}
		head, n = append(head, slice), n-slice.NumRows()
	}
	return head, nil
}

// skip passes over n rows that have been peeked at.
func (c *cursor) skip(n int) error {
	for c.left -= int64(n); n > 0; {
		first := c.ahead[0]
		if n < first.NumRows() {
			rest, err := first.Slice(n, first.NumRows()-n)
			if err != nil {
				return err
			}
			c.ahead[0] = rest
		} else {
			c.ahead = c.ahead[1:]
		}
		n -= first.NumRows()
		first.Release()
	}
	return nil
}
