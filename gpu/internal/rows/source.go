// Package rows chooses rows and copies them: selections, and the gather that
// every operator ends in. Its jobs are in tiles.cuh, select.cuh, gather.cuh and
// extents.cuh.
//
// Functions borrow their inputs and queue their work on the stream. They wait for
// the device only to learn the size of something that they must allocate.
package rows

import (
	"math/bits"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
)

const (
	warpsPerBlock = kernels.DefaultThreads / 32
	// A tile has from 2^minTileShift rows, one batch, to MAX_TILE_ROWS.
	minTileShift, maxTileShift = 7, 10
	// Tiles stay small until each multiprocessor has this many.
	tilesPerMultiprocessor = 24
)

// Tiling cuts rows into tiles, one for each warp.
type Tiling struct{ Rows, shift int }

// Tile picks tiles for n rows: large ones if there are still enough to fill the device.
func Tile(s *cuda.Stream, n int) Tiling {
	shift := bits.Len(uint(n/(s.Device().Info().Multiprocessors*tilesPerMultiprocessor))) - 1
	return Tiling{Rows: n, shift: min(max(shift, minTileShift), maxTileShift)}
}

func (t Tiling) tiles() int { return kernels.Ceil(t.Rows, 1<<t.shift) }

// Term is the C++ Tiling.
func (t Tiling) Term() kernels.Term { return kernels.New("Tiling").With(t.Rows, t.shift) }

// Shape is the launch of a job that uses for_each_tile or for_each_batch.
func (t Tiling) Shape() kernels.Shape {
	return kernels.Shape{Blocks: kernels.Ceil(t.tiles(), warpsPerBlock)}
}

// Source maps each position of an output to a row of an input.
type Source struct {
	// Term is the C++ source, for for_each_batch.
	Term   kernels.Term
	Tiling Tiling
	// MayMiss says that a position may have no row, and so be null.
	MayMiss bool
	// MaxBytes, unless it is 0, lowers the string bytes or list elements that a gathered column may have.
	MaxBytes int

	selection *Selection
}

// Len returns the number of positions. For a selection, it may wait for the device.
func (src Source) Len() (int, error) {
	if src.selection != nil {
		return src.selection.Count()
	}
	return src.Tiling.Rows, nil
}

// Mapped returns n positions whose rows come from f, a C++ function object from
// Row to Row that gives NO_ROW only if mayMiss.
func Mapped(s *cuda.Stream, f kernels.Term, n int, mayMiss bool) Source {
	tiling := Tile(s, n)
	return Source{Term: kernels.New("MappedRows", f).With(tiling.Term()), Tiling: tiling, MayMiss: mayMiss}
}

// All returns rows 0 to n-1.
func All(s *cuda.Stream, n int) Source { return Mapped(s, kernels.New("SameRow").With(0), n, false) }

// Repeated returns one row n times.
func Repeated(s *cuda.Stream, row, n int) Source {
	return Mapped(s, kernels.New("OneRow").With(row), n, false)
}

// Listed returns the rows in a column of integers, which must outlive the source.
// A null, or a number outside [0, limit), gives no row. With inRange the caller
// promises that there is no such number.
func Listed(s *cuda.Stream, list *column.Column, limit int, inRange bool) Source {
	validity, _ := list.Validity()
	f := kernels.New("ListedRow", layout.View(list, layout.Values)).With(limit)
	return Mapped(s, f, list.Len(), validity != 0 || !inRange)
}

// tileSums holds a number for each tile, summed over the tiles before it.
type tileSums struct {
	buffer        *cuda.Buffer
	groups, shift int
	reply         *cuda.Reply
}

// sumTiles launches job, whose last member is a TileSummer.
func sumTiles(s *cuda.Stream, job kernels.Term, tiling Tiling) (tileSums, error) {
	tiles := tiling.tiles()
	if tiles == 0 {
		return tileSums{}, nil
	}
	// A warp takes one tile, or four when the groups would be many to sum.
	t := tileSums{shift: 3}
	if tiles >= 1<<15 {
		t.shift = 5
	}
	t.groups = kernels.Ceil(tiles, 1<<t.shift)
	var err error
	if t.buffer, err = s.Alloc(int64(8*t.groups + 4*tiles)); err != nil {
		return tileSums{}, err
	}
	if t.reply, err = s.Reply(1); err == nil {
		err = kernels.Launch(s, job.With(t.term(), s.Counters(), t.reply.Ptr()), kernels.Shape{Blocks: t.groups})
	}
	if err != nil {
		t.buffer.Release()
		return tileSums{}, err
	}
	return t, nil
}

func (t tileSums) term() kernels.Term {
	return kernels.New("TileSums").With(t.buffer, t.buffer.Ptr()+cuda.Ptr(8*t.groups), t.shift)
}

// wait returns the sum over all tiles.
func (t tileSums) wait() (int, error) {
	if t.reply == nil {
		return 0, nil
	}
	words, err := t.reply.Wait()
	if err != nil {
		return 0, err
	}
	return int(words[0]), nil
}
