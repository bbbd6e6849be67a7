package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/rows"
)

const (
	// inPlaceCodes are indexed in place however few rows have them.
	inPlaceCodes = 1 << 22
	// Keys that leave out more codes than this for each row have probably been filtered.
	wholePerRow = 5
)

// buildColumn is a column of a join's right side. Unless via is set, the table's rows are its rows.
type buildColumn struct {
	Packed
	via *rowList
}

// rowList has, for each row of a table that is in its index, a row of another table.
type rowList struct {
	rows    *cuda.Buffer
	mayMiss bool
}

// BuildInPlace is Build for a right side that is one flow, without computing it. The index leads to rows of
// the flow's source, and probes read the columns where they are stored. It queues at most one kernel and
// need not wait for it.
//
// That takes a key that is known to increase, so that it cannot repeat, and a flow whose columns are all
// stored ones. For any other it does nothing, and returns nil.
func (j Join) BuildInPlace(ctx context.Context, s *cuda.Stream, right Flow) (*JoinTable, error) {
	j = j.withDefaults()
	if err := errors.Join(j.check(), ctx.Err()); err != nil {
		return nil, err
	}
	keys := right.Project(j.RightKeys...)
	if keys.err != nil {
		return nil, keys.err
	}
	lone := slices.IndexFunc(keys.columns, func(key *node) bool { return right.indexesInPlace(s, key) })
	// Rows that the stages drop would count as unmatched.
	keepsUnmatched := j.Kind == RightJoin || j.Kind == FullJoin || j.Kind == RightAntiJoin
	if lone < 0 || j.NullAware || j.Numbered || keepsUnmatched && len(right.stages) > 0 || builds(keys.columns) ||
		slices.ContainsFunc(keys.columns, func(n *node) bool { return n.fallible }) ||
		slices.ContainsFunc(right.columns, func(n *node) bool { return n.packed == nil }) {
		return nil, nil
	}
	t := &JoinTable{join: j, rows: right.n, indexed: []int{lone}}
	if err := t.indexInPlace(s, right, keys.columns[lone]); err != nil {
		t.Release()
		return nil, err
	}
	return t, nil
}

func (f Flow) indexesInPlace(s *cuda.Stream, key *node) bool {
	if f.n == 0 || !f.increases(key) {
		return false
	}
	last := uint64(key.packed.Increases.High - key.packed.Increases.Low)
	return last < column.MaxLen && (last < inPlaceCodes || suitsHeads(s, last+1, f.n))
}

// increases reports whether a node is known to increase from each row of the flow to the next.
func (f Flow) increases(n *node) bool {
	return n.packed != nil && n.packed.Increases.Known && f.isSource(n.storedSide())
}

// storedSide is the side that a packed node is read from.
func (n *node) storedSide() *side {
	for n.side == nil {
		n = n.args[0]
	}
	return n.side
}

func (t *JoinTable) indexInPlace(s *cuda.Stream, right Flow, key *node) (err error) {
	bounds := key.packed.Increases
	d := digit{low: ordinalOf(key.expr.Type(), bounds.Low), values: uint64(bounds.High-bounds.Low) + 1, weight: 1, ofNull: noCode}
	x := &index{coding: coding{exact: true, digits: []digit{d}, span: d.values}, coded: right.n, unique: true, runLength: 1}
	t.index, x.whole = x, len(right.stages) == 0 && x.span <= wholePerRow*uint64(right.n)
	sides, err := t.keepColumns(s, right)
	dense := x.span == uint64(right.n)
	if err != nil || dense && len(right.stages) == 0 && len(sides) == 0 {
		return err
	}
	if err = x.clearBits(s); err != nil {
		return err
	}
	if !dense && (t.join.needs() != whetherAny || len(t.join.RightKeys) > 1) {
		if x.heads, err = s.Alloc(rowBytes * int64(x.span)); err != nil {
			return err
		}
	}
	return right.drain(s, "IndexRows", func(p *program) {
		code := x.print(p, "live[j]", []*node{key})
		fmt.Fprintf(&p.body, "      %s.add_unique(%s, rows[j]);\n", p.member("index", x.term()), code)
		for i, from := range sides {
			p.storeRows(from, t.lists[i].rows.Ptr())
		}
	})
}

// keepColumns retains the flow's columns. It makes a list for each side but the source, and returns those sides.
func (t *JoinTable) keepColumns(s *cuda.Stream, right Flow) (sides []*side, err error) {
	for i, n := range right.columns {
		c := buildColumn{Packed: *n.packed}
		c.Type, c.Increases = right.types[i], column.Range{}
		if from := n.storedSide(); !right.isSource(from) {
			if !slices.Contains(sides, from) {
				list := &rowList{mayMiss: from.mayMiss}
				if list.rows, err = s.Alloc(rowBytes * int64(right.n)); err != nil {
					return nil, err
				}
				sides, t.lists = append(sides, from), append(t.lists, list)
			}
			c.via = t.lists[slices.Index(sides, from)]
		}
		c.Retain()
		t.columns = append(t.columns, c)
	}
	return sides, nil
}

// Rows counts the rows of the right side. If that was built in place, it waits for the device.
func (t *JoinTable) Rows(s *cuda.Stream) (int, error) {
	if t.indexed == nil || t.index.bits == nil {
		return t.rows, nil
	}
	set, err := rows.FromBitmap(s, t.index.bits.Retain(), int(t.index.span), nil, nil)
	if err != nil {
		return 0, err
	}
	defer set.Release()
	return set.Count()
}
