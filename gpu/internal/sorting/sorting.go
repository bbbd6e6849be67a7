// Package sorting puts rows in the order of any number of keys of any type.
// Rows that tie keep their order. Its jobs are in the headers named sort*.cuh.
//
// Small inputs are merged by codes of their keys, with no wait for the device. For
// large ones the keys are measured, their leading bits are packed into a word, and
// a radix sort takes as many of those as it needs to leave short runs of ties,
// which are finished in place. Long runs that are still out of order go through
// another round with the bits that follow.
//
// Functions borrow their inputs and queue their work on the stream.
package sorting

import (
	"context"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// Key is a column to sort by. Nulls inside a list or struct are the greatest
// values, and a dictionary that is flagged as ordered sorts by its indices.
type Key struct {
	Column                 *column.Column
	Descending, NullsFirst bool
}

// Positions returns, as Int32, the n rows of the keys in their order.
func Positions(ctx context.Context, s *cuda.Stream, keys []Key, n int) (*column.Column, error) {
	return positionsOf(ctx, s, keys, input{count: n})
}

// Order is Positions for the selected rows of one ascending key.
func Order(s *cuda.Stream, c *column.Column, selected *rows.Selection) (*column.Column, error) {
	list, err := selected.Positions(s)
	if err != nil || list.Len() < 2 {
		return list, err
	}
	defer list.Release()
	return positionsOf(context.Background(), s, []Key{{Column: c}}, listed(list))
}

func positionsOf(ctx context.Context, s *cuda.Stream, keys []Key, in input) (*column.Column, error) {
	st, err := newSorter(ctx, s, keys, in.count)
	if err != nil {
		return nil, err
	}
	defer st.release()
	return st.positions(in)
}

// Sort returns the first limit rows of the columns, which have at least that
// many, in the order of the keys. A nil column stands for the rows' positions.
func Sort(ctx context.Context, s *cuda.Stream, keys []Key, columns []*column.Column, limit int) ([]*column.Column, error) {
	in := input{count: limit}
	if len(keys) > 0 && limit > 0 {
		in.count = keys[0].Column.Len()
	}
	st, err := newSorter(ctx, s, keys, in.count)
	if err != nil {
		return nil, err
	}
	defer st.release()
	if limit == in.count {
		return st.sort(in, columns)
	}
	order, err := st.top(in, limit)
	if err != nil {
		return nil, err
	}
	defer order.Release()
	return gatherAll(s, order, columns)
}

// input is the rows that a step works on: a list, or without one 0 to count - 1.
// Rows that tie on the keys are listed in ascending order.
type input struct {
	list  *column.Column
	count int
}

func listed(list *column.Column) input { return input{list, list.Len()} }

func (in input) term() kernels.Term { return kernels.New("SortInput").With(dataOf(in.list), in.count) }

// at returns the input's rows at the positions of src.
func (in input) at(s *cuda.Stream, src rows.Source) (*column.Column, error) {
	return rows.Map(s, src, in.term(), types.Int32)
}

func dataOf(c *column.Column) cuda.Ptr {
	if c == nil {
		return 0
	}
	return c.Data()
}

func (st *sorter) positions(in input) (*column.Column, error) {
	out, err := st.sort(in, []*column.Column{nil})
	if err != nil {
		return nil, err
	}
	return out[0], nil
}

// sort is Sort for all the rows of an input.
func (st *sorter) sort(in input, columns []*column.Column) ([]*column.Column, error) {
	var order *column.Column
	var err error
	switch {
	case len(st.fields) == 0:
		order, err = in.at(st.s, rows.All(st.s, in.count))
	case in.count <= Tuning.MergeRows:
		order, err = st.mergeSort(in)
	default:
		first := &round{input: in}
		defer first.release()
		if err := st.prepare(first); err != nil {
			return nil, err
		}
		if first.exact {
			return st.sortExact(first, columns)
		}
		order, err = st.sortInRounds(first)
	}
	if err != nil {
		return nil, err
	}
	defer order.Release()
	return gatherAll(st.s, order, columns)
}

// gatherAll returns the columns at the distinct rows in order, and order itself for a nil column.
func gatherAll(s *cuda.Stream, order *column.Column, columns []*column.Column) ([]*column.Column, error) {
	var stored []*column.Column
	for _, c := range columns {
		if c != nil {
			stored = append(stored, c)
		}
	}
	gathered, err := rows.Reorder(s, order, stored...)
	if err != nil {
		return nil, err
	}
	out := make([]*column.Column, len(columns))
	for i, c := range columns {
		if c == nil {
			out[i] = order.Retain()
		} else {
			out[i], gathered = gathered[0], gathered[1:]
		}
	}
	return out, nil
}

// Inverse returns, for a permutation, the position at which each row is listed.
func Inverse(s *cuda.Stream, order *column.Column) (*column.Column, error) {
	return fillRows(s, order.Len(), kernels.New("SortScatter").With(input{count: order.Len()}.term(), listed(order).term()))
}

// fillRows returns n Int32 from a job with a thread for each, whose last member is their address.
func fillRows(s *cuda.Stream, n int, job kernels.Term) (*column.Column, error) {
	out, err := rows.NewColumn(s, types.Of(types.Int32), n, false)
	if err != nil {
		return nil, err
	}
	if err := kernels.Launch(s, job.With(out.Data()), kernels.PerThread(n)); err != nil {
		out.Release()
		return nil, err
	}
	return out, nil
}
