// Package sorting puts rows in the key order of one flat column.
package sorting

import (
	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// firstRun is how many rows a block sorts in shared memory.
const firstRun = 1024

// Order returns, as Int32, the selected rows of c in the order of their values,
// none of which is null. Equal values keep their order.
func Order(s *cuda.Stream, c *column.Column, selected *rows.Selection) (*column.Column, error) {
	positions, err := selected.Positions(s)
	if err != nil || positions.Len() < 2 {
		return positions, err
	}
	defer positions.Release()
	n := positions.Len()
	spare, err := rows.NewColumn(s, types.Of(types.Int32), n, false)
	if err != nil {
		return nil, err
	}
	defer spare.Release()
	// Two arrays of prefixes, and then the length of the strings' common prefix.
	scratch, err := s.Alloc(16*int64(n) + 4)
	if err != nil {
		return nil, err
	}
	defer scratch.Release()

	view := layout.View(c, layout.Values)
	var common cuda.Ptr
	if c.Type().ID == types.String && n > firstRun {
		common = scratch.Ptr() + cuda.Ptr(16*n)
		if err := s.Fill(common, 0xFF, 4); err != nil {
			return nil, err
		}
		if err := kernels.Launch(s, kernels.New("CommonPrefix", view).With(positions.Data(), n, common), kernels.PerThread(n)); err != nil {
			return nil, err
		}
	}
	order := kernels.New("RowOrder", view).With(common)
	sides, side := [2]*column.Column{positions, spare}, 0
	entries := func(side int) kernels.Term {
		return kernels.New("SortEntries").With(scratch.Ptr()+cuda.Ptr(side*8*n), sides[side].Data())
	}
	err = kernels.Launch(s, kernels.New("SortRuns", order, firstRun).With(entries(0), n),
		kernels.Shape{Blocks: kernels.Ceil(n, firstRun), Threads: firstRun})
	for run := firstRun; run < n && err == nil; run, side = 2*run, 1-side {
		err = kernels.Launch(s, kernels.New("MergeRuns", order).With(entries(side), entries(1-side), n, run), kernels.PerThread(n))
	}
	if err != nil {
		return nil, err
	}
	return sides[side].Retain(), nil
}
