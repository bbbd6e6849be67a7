package sorting

import (
	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

const (
	// blockCapacity is how many rows a block can sort in shared memory, with a thread for each.
	blockCapacity = 512
	// mergeRows is how many entries a block places, and mergeWays how many runs it searches, a warp each.
	mergeRows, mergeWays = 32, blockCapacity / 32
	maxCodeWords         = 7 // SORT_CODE_WORDS.
)

// serial reports whether a block is one thread. Then work counts, and not launches.
func (st *sorter) serial() bool { return st.s.Device().Info().Kind == cuda.CPU }

// codeWords returns the size of what SortCoder writes for a row.
func (st *sorter) codeWords() int {
	bytes := 0
	for _, f := range st.fields {
		if f.kind == kindText {
			return maxCodeWords
		}
		if bytes += f.width; f.validity != 0 || f.parent >= 0 {
			bytes++
		}
	}
	return min(kernels.Ceil(bytes, 8), maxCodeWords)
}

// mergeSort returns the rows of the input in order. It never waits for the device.
func (st *sorter) mergeSort(in input) (*column.Column, error) {
	n, words, ways := in.count, st.codeWords(), mergeWays
	if st.serial() {
		ways = 2
	}
	var sides [2]*column.Column
	defer func() { column.ReleaseAll(sides[:]) }()
	var err error
	if sides[0], err = rows.NewColumn(st.s, types.Of(types.Int32), n, false); err != nil {
		return nil, err
	}
	var codes *cuda.Buffer
	sideBytes := 8 * int64(words) * int64(n)
	if n > Tuning.RunRows {
		if sides[1], err = rows.NewColumn(st.s, types.Of(types.Int32), n, false); err != nil {
			return nil, err
		}
		if codes, err = st.s.Alloc(2 * sideBytes); err != nil {
			return nil, err
		}
		defer codes.Release()
	}
	codesOf := func(side int) cuda.Ptr { return codes.Ptr() + cuda.Ptr(int64(side)*sideBytes) }
	// level writes a side from the other, whose runs have the given size, and makes runs of the size made.
	level := func(side, run, made, blockRows int) error {
		outCodes := codesOf(side)
		if made >= n {
			outCodes = 0
		}
		job := kernels.New("SortMerge", st.keys, blockCapacity, mergeRows).With(in.term(), words, Tuning.RunRows,
			codesOf(1-side), dataOf(sides[1-side]), outCodes, sides[side].Data(), run, ways)
		return kernels.Launch(st.s, job, kernels.Shape{Blocks: kernels.Ceil(n, blockRows), Threads: blockCapacity, MinBlocks: 3})
	}
	side, run := 0, Tuning.RunRows
	for err = level(side, 0, run, run); run < n && err == nil; run *= ways {
		side = 1 - side
		err = level(side, run, run*ways, mergeRows)
	}
	if err != nil {
		return nil, err
	}
	return sides[side].Retain(), nil
}
