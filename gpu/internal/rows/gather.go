package rows

import (
	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/types"
)

const (
	columnsPerLaunch = 16 // The size of Gather::columns.
	wordsPerColumn   = 6  // The size of GatherColumn.

	// When few of many rows are selected, most lanes would find no row in their
	// tile, and it pays to list the rows first.
	manyRows, sparseShare = 1 << 22, 16
)

// Gather returns new columns that hold the rows of src, of any type. A position
// without a row is null, and a null string or list comes out empty. Dictionaries
// share their keys with the input.
func Gather(s *cuda.Stream, src Source, columns ...*column.Column) ([]*column.Column, error) {
	if src.selection != nil && src.Tiling.Rows >= manyRows {
		count, err := src.Len()
		if err != nil {
			return nil, err
		}
		if count <= src.Tiling.Rows/sparseShare {
			// The rows of src itself, which may lead from the selection to another table.
			positions, err := write(s, kernels.New("ListRows", src.Term), src, types.Int32)
			if err != nil {
				return nil, err
			}
			defer positions.Release()
			listed := Listed(s, positions, column.MaxLen, !src.MayMiss)
			listed.MaxBytes = src.MaxBytes
			src = listed
		}
	}
	return (&gather{stream: s, src: src}).run(columns)
}

// Reorder is Gather at a list of Int32 that are all different, and all rows of the columns.
func Reorder(s *cuda.Stream, order *column.Column, columns ...*column.Column) ([]*column.Column, error) {
	return (&gather{stream: s, src: Listed(s, order, column.MaxLen, true), noRepeats: true}).run(columns)
}

func (g *gather) run(columns []*column.Column) ([]*column.Column, error) {
	defer g.release()
	outputs := g.plan(columns)
	// Everything is measured before the first wait, so that there is only one.
	err := g.measure()
	if err != nil {
		return nil, err
	}
	if g.rows, err = g.src.Len(); err != nil {
		return nil, err
	}
	if err := g.copyFixed(); err != nil {
		return nil, err
	}
	if err := g.copyExtents(); err != nil {
		return nil, err
	}
	return finish(outputs), nil
}

// GatherOne is Gather for one column.
func GatherOne(s *cuda.Stream, src Source, c *column.Column) (*column.Column, error) {
	out, err := Gather(s, src, c)
	if err != nil {
		return nil, err
	}
	return out[0], nil
}

type gather struct {
	stream    *cuda.Stream
	src       Source
	noRepeats bool // No two positions of src have the same row.
	rows      int
	outputs   []*output // The columns and, at any depth, the fields of structs.
	batches   []*batch  // Those of them that have extents.
}

// output is a column in the making. It owns parts until finish.
type output struct {
	in      *column.Column
	parts   column.Parts
	fields  []*output
	extents *extents
}

func (g *gather) plan(columns []*column.Column) []*output {
	outputs := make([]*output, len(columns))
	for i, c := range columns {
		o := &output{in: c, parts: column.Parts{Type: c.Type(), NullCount: column.UnknownNullCount}}
		outputs[i], g.outputs = o, append(g.outputs, o)
		switch o.parts.Type.ID {
		case types.Struct:
			o.fields = g.plan(c.Children())
		case types.Dictionary32:
			o.parts.Children, o.parts.DistinctKeys = column.RetainAll(c.Children()), c.DistinctKeys()
		case types.String, types.List:
			validity, bit := c.Validity()
			g.add(o, g.src, kernels.New("OffsetExtents").With(c.Data(), c.Bytes(), validity, bit))
		default:
		}
	}
	return outputs
}

// copyFixed allocates and copies all fixed-width data and all validity.
func (g *gather) copyFixed() error {
	words := make([]uint64, 0, columnsPerLaunch*wordsPerColumn)
	for i, o := range g.outputs {
		o.parts.Len = g.rows
		width := column.DataWidth(o.parts.Type)
		if o.extents != nil {
			width = 0
		}
		validity, bit := o.in.Validity()
		var err error
		if width > 0 {
			o.parts.Data, err = g.stream.Alloc(int64(g.rows) * int64(width))
		}
		if err == nil && (validity != 0 || g.src.MayMiss) && o.parts.Type.ID != types.Empty {
			o.parts.Validity, err = g.stream.Alloc(column.ValidityBytes(g.rows))
		}
		if err != nil {
			return err
		}
		if width > 0 || o.parts.Validity != nil {
			words = append(words, uint64(o.in.Data()), uint64(o.parts.Data.Ptr()), uint64(width),
				uint64(validity), uint64(bit), uint64(o.parts.Validity.Ptr()))
		}
		if len(words) == cap(words) || (i == len(g.outputs)-1 && len(words) > 0) {
			if err := g.launchFixed(words); err != nil {
				return err
			}
			words = words[:0]
		}
	}
	return nil
}

func (g *gather) launchFixed(words []uint64) error {
	if g.rows == 0 {
		return nil
	}
	job := kernels.New("Gather", g.src.Term).With(len(words) / wordsPerColumn)
	job.Words = append(job.Words, words[:cap(words)]...)
	shape := g.src.Tiling.Shape()
	shape.MinBlocks = 6
	return kernels.Launch(g.stream, job, shape)
}

func finish(outputs []*output) []*column.Column {
	columns := make([]*column.Column, len(outputs))
	for i, o := range outputs {
		if o.parts.Type.ID == types.Struct {
			o.parts.Children = finish(o.fields)
		}
		columns[i], o.parts = column.New(o.parts), column.Parts{}
	}
	return columns
}

func (g *gather) release() {
	for _, o := range g.outputs {
		releaseParts(&o.parts)
	}
	for _, b := range g.batches {
		b.release()
	}
}

func releaseParts(p *column.Parts) {
	p.Data.Release()
	p.Validity.Release()
	p.Bytes.Release()
	column.ReleaseAll(p.Children)
}
