package rows

import (
	"cmp"
	"fmt"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/types"
)

// A lane copies a whole string while strings are short. Past either bound, most
// lanes of its warp would sit idle, so the output is shared out evenly instead.
const (
	shortMeanBytes = 48
	shortMaxBytes  = 2048
)

// ErrTooLong is the types.ErrOverflow that fewer rows would avoid.
var ErrTooLong = fmt.Errorf("%w", types.ErrOverflow)

// Strings returns one string for each row of src. find is a C++ function object
// from Row to Extent, such as PairExtents. The result has no nulls.
func Strings(s *cuda.Stream, src Source, find kernels.Term) (*column.Column, error) {
	columns, err := ManyStrings(s, []Source{src}, []kernels.Term{find})
	if err != nil {
		return nil, err
	}
	return columns[0], nil
}

// ManyStrings is Strings for several columns, with one wait for all of them.
func ManyStrings(s *cuda.Stream, sources []Source, finds []kernels.Term) ([]*column.Column, error) {
	g := gather{stream: s}
	defer g.release()
	for i, src := range sources {
		e, err := measure(s, src, finds[i])
		if err != nil {
			return nil, err
		}
		g.outputs = append(g.outputs, &output{parts: column.Parts{Type: types.Of(types.String)}, extents: e})
	}
	for _, o := range g.outputs {
		var err error
		if o.parts.Len, err = o.extents.src.Len(); err != nil {
			return nil, err
		}
		if err := o.extents.wait(); err != nil {
			return nil, err
		}
		if err := o.extents.copyStrings(o.parts.Len, &o.parts); err != nil {
			return nil, err
		}
	}
	return finish(g.outputs), nil
}

// extents are the measured runs of bytes or list elements of a source's rows.
type extents struct {
	stream  *cuda.Stream
	src     Source
	find    kernels.Term
	sums    tileSums
	total   int
	hasLong bool
}

func measure(s *cuda.Stream, src Source, find kernels.Term) (*extents, error) {
	sums, err := sumTiles(s, kernels.New("MeasureExtents", src.Term, find).With(shortMaxBytes), src.Tiling)
	if err != nil {
		return nil, err
	}
	return &extents{stream: s, src: src, find: find, sums: sums}, nil
}

func (e *extents) wait() (err error) {
	limit := cmp.Or(e.src.MaxBytes, column.MaxLen)
	if e.total, e.hasLong, err = e.sums.wait(); err == nil && e.total > limit {
		err = fmt.Errorf("%w: %d string bytes or list elements, and a column holds %d", ErrTooLong, e.total, limit)
	}
	return err
}

func (e *extents) release() {
	if e != nil {
		e.sums.buffer.Release()
	}
}

// walk allocates the offsets of n rows and returns the ExtentWalk that writes them.
func (e *extents) walk(n int, out *column.Parts) (walk kernels.Term, err error) {
	if n == 0 {
		out.Data, err = Filled(e.stream, 4, 0)
	} else {
		out.Data, err = e.stream.Alloc(4 * int64(n+1))
	}
	return kernels.New("ExtentWalk", e.src.Term, e.find).With(e.sums.term(), out.Data), err
}

func (e *extents) copyStrings(n int, out *column.Parts) error {
	walk, err := e.walk(n, out)
	if err != nil {
		return err
	}
	if out.Bytes, err = e.stream.Alloc(int64(e.total)); err != nil {
		return err
	}
	if e.hasLong || e.total > n*shortMeanBytes {
		return e.spread(walk, n, out.Data, "CopyLongStrings", kernels.Ceil(e.total, 16), out.Bytes.Ptr())
	}
	shape := e.src.Tiling.Shape()
	shape.MinBlocks = 4
	return kernels.Launch(e.stream, kernels.New("CopyShortStrings", walk).With(out.Bytes), shape)
}

func (e *extents) copyLists(n int, out *column.Parts, child *column.Column) error {
	walk, err := e.walk(n, out)
	if err != nil {
		return err
	}
	list, err := NewColumn(e.stream, types.Of(types.Int32), e.total, false)
	if err != nil {
		return err
	}
	defer list.Release()
	if err := e.spread(walk, n, out.Data, "ListElementRows", e.total, list.Data()); err != nil {
		return err
	}
	out.Children, err = Gather(e.stream, Listed(e.stream, list, child.Len(), true), child)
	return err
}

// spread writes the offsets, then runs a job that gives each unit of the output a lane.
func (e *extents) spread(walk kernels.Term, n int, offsets *cuda.Buffer, job string, units int, out cuda.Ptr) error {
	starts, err := e.stream.Alloc(8 * int64(n))
	if err != nil {
		return err
	}
	defer starts.Release()
	if err := kernels.Launch(e.stream, kernels.New("PlaceExtents", walk).With(starts), e.src.Tiling.Shape()); err != nil {
		return err
	}
	tiling := Tile(e.stream, units)
	return kernels.Launch(e.stream, kernels.New(job).With(offsets, starts, n, tiling.Term(), out), tiling.Shape())
}
