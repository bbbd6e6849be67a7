package sorting

import (
	"math/bits"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// blockCapacity is how many rows a block can sort in shared memory.
const blockCapacity = 4096

// mergeSort returns the rows of the input in order. It never waits for the device.
func (st *sorter) mergeSort(in input) (*column.Column, error) {
	n := in.count
	var sides [2]*column.Column
	defer func() { column.ReleaseAll(sides[:]) }()
	var err error
	if sides[0], err = rows.NewColumn(st.s, types.Of(types.Int32), n, false); err != nil {
		return nil, err
	}
	var prefixes *cuda.Buffer
	run, whole := 1<<bits.Len(uint(n-1)), &round{input: in}
	defer whole.release()
	if n > Tuning.BlockRows {
		run = Tuning.RunRows
		if sides[1], err = rows.NewColumn(st.s, types.Of(types.Int32), n, false); err != nil {
			return nil, err
		}
		if prefixes, err = st.s.Alloc(16 * int64(n)); err != nil {
			return nil, err
		}
		defer prefixes.Release()
		if err := st.findSkips(whole); err != nil {
			return nil, err
		}
	}
	entries := func(side int) kernels.Term {
		return kernels.New("SortEntries").With(prefixes.Ptr()+cuda.Ptr(side*8*n), sides[side].Data())
	}
	err = kernels.Launch(st.s, kernels.New("SortRuns", st.keys, blockCapacity).With(in.term(), whole.skips, entries(0), run),
		kernels.Shape{Blocks: kernels.Ceil(n, run), Threads: 1024})
	side := 0
	for ; run < n && err == nil; run, side = 2*run, 1-side {
		err = kernels.Launch(st.s, kernels.New("SortMerge", st.keys).With(entries(side), entries(1-side), n, run), kernels.PerThread(n))
	}
	if err != nil {
		return nil, err
	}
	return sides[side].Retain(), nil
}
