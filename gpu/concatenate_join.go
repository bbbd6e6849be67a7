package gpu

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// Runs of bytes get a copy each while they are few or large, and otherwise share a kernel.
const (
	fewRuns       = 8
	largeRunBytes = 1 << 20
)

// joiner concatenates columns at one level of their type.
type joiner struct {
	s           *Stream
	t           types.DataType
	all, pieces []*Column // The pieces are the columns that have rows.
	rows        int
}

// piece is the C++ Piece (pieces.cuh), less its first row.
type piece struct {
	address      cuda.Ptr
	extra, width int
}

func uploadSlice[T int32 | uint64](s *Stream, values []T) (*cuda.Buffer, error) {
	return column.UploadBuffer(s, arrow.GetBytes(values))
}

// describe uploads the pieces, and returns the C++ function object of that name over them.
func (j joiner) describe(name string, of func(i int, c *Column) piece) (kernels.Term, *cuda.Buffer, error) {
	words, first := make([]uint64, 0, 4*len(j.pieces)), 0
	for i, c := range j.pieces {
		p := of(i, c)
		words = append(words, uint64(first), uint64(p.address), uint64(p.extra), uint64(p.width))
		first += c.Len()
	}
	buffer, err := uploadSlice(j.s, words)
	return kernels.New(name).With(buffer, len(j.pieces)), buffer, err
}

// validity returns the joined bitmap, or nil if no piece has one.
func (j joiner) validity() (bitmap *cuda.Buffer, err error) {
	if !slices.ContainsFunc(j.pieces, func(c *Column) bool { words, _ := c.Validity(); return words != 0 }) {
		return bitmap, nil
	}
	valid, buffer, err := j.describe("JoinedValidity", func(_ int, c *Column) piece {
		words, bit := c.Validity()
		return piece{address: words, extra: bit}
	})
	if err != nil {
		return nil, err
	}
	defer buffer.Release()
	return bitmapWhere(j.s, valid, j.rows)
}

// bitmapWhere returns the bitmap of f, a C++ function object from Row to bool.
func bitmapWhere(s *Stream, f kernels.Term, n int) (*cuda.Buffer, error) {
	const batch = 4
	selected, err := rows.Where(s, f, batch, n)
	if err != nil {
		return nil, err
	}
	defer selected.Release()
	return selected.Bitmap().Retain(), nil
}

// values returns the joined column without its validity.
func (j joiner) values() (*Column, error) {
	p := column.Parts{Type: j.t, Len: j.rows}
	var err error
	switch j.t.ID {
	case types.Empty:
	case types.String, types.List:
		return j.extents()
	case types.Dictionary32:
		return j.dictionary()
	case types.Struct:
		p.Children = make([]*Column, len(j.t.Fields))
		for i := 0; i < len(p.Children) && err == nil; i++ {
			p.Children[i], err = join(j.s, j.t.Fields[i].Type, j.children(i))
		}
	default:
		p.Data, err = joinBytes(j.s, each(j.pieces, func(c *Column) byteRun { return byteRun{c.Data(), c.Len() * j.t.Width()} }))
	}
	if err != nil {
		column.ReleaseAll(p.Children)
		return nil, err
	}
	return column.New(p), nil
}

func (j joiner) children(i int) []*Column {
	return each(j.all, func(c *Column) *Column { return c.Children()[i] })
}

type byteRun struct {
	from cuda.Ptr
	size int
}

func joinBytes(s *Stream, runs []byteRun) (*cuda.Buffer, error) {
	total := 0
	for _, r := range runs {
		total += r.size
	}
	out, err := s.Alloc(int64(total))
	if err != nil {
		return nil, err
	}
	if len(runs) > fewRuns && total < min(len(runs)*largeRunBytes, column.MaxLen) {
		err = copyRuns(s, out.Ptr(), runs, total)
	} else {
		for i, to := 0, out.Ptr(); i < len(runs) && err == nil; i++ {
			err = s.Copy(to, runs[i].from, int64(runs[i].size))
			to += cuda.Ptr(runs[i].size)
		}
	}
	if err != nil {
		out.Release()
		return nil, err
	}
	return out, nil
}

// copyRuns copies the runs as the gather copies long strings.
func copyRuns(s *Stream, to cuda.Ptr, runs []byteRun, total int) error {
	// The addresses, then the int32 offsets.
	words := make([]uint64, len(runs)+len(runs)/2+1)
	offsets := arrow.GetData[int32](arrow.GetBytes(words[len(runs):]))
	for i, r := range runs {
		words[i], offsets[i+1] = uint64(r.from), offsets[i]+int32(r.size)
	}
	table, err := uploadSlice(s, words)
	if err != nil {
		return err
	}
	defer table.Release()
	chunks := rows.Tile(s, kernels.Ceil(total, 16))
	job := kernels.New("CopyLongStrings").With(table.Ptr()+cuda.Ptr(8*len(runs)), table, len(runs), chunks.Term(), to)
	return kernels.Launch(s, job, chunks.Shape())
}

// bounds waits for the first and the last offset of each piece.
func (j joiner) bounds() ([]int32, error) {
	addresses := make([]uint64, 0, 2*len(j.pieces))
	for _, c := range j.pieces {
		addresses = append(addresses, uint64(c.Data()), uint64(c.Data())+4*uint64(c.Len()))
	}
	buffer, err := uploadSlice(j.s, addresses)
	if err != nil {
		return nil, err
	}
	defer buffer.Release()
	found, err := rows.Map(j.s, rows.All(j.s, len(addresses)), kernels.New("IntAt").With(buffer), types.Int32)
	if err != nil {
		return nil, err
	}
	defer found.Release()
	bounds := make([]int32, len(addresses))
	return bounds, j.s.Download(arrow.GetBytes(bounds), found.Data())
}

// extents joins strings or lists.
func (j joiner) extents() (*Column, error) {
	if j.rows == 0 {
		return noRows(j.s, j.t)
	}
	bounds, err := j.bounds()
	if err != nil {
		return nil, err
	}
	total := 0
	offset, buffer, err := j.describe("JoinedOffset", func(i int, c *Column) piece {
		shift := total - int(bounds[2*i])
		total += int(bounds[2*i+1] - bounds[2*i])
		return piece{address: c.Data(), extra: shift}
	})
	if err != nil {
		return nil, err
	}
	defer buffer.Release()
	if err := checkLen(total, "string bytes or list elements"); err != nil {
		return nil, err
	}
	offsets, err := rows.Map(j.s, rows.All(j.s, j.rows+1), offset, types.Int32)
	if err != nil {
		return nil, err
	}
	defer offsets.Release()
	if j.t.ID == types.List {
		return j.lists(offsets, bounds)
	}
	runs := make([]byteRun, len(j.pieces))
	for i, c := range j.pieces {
		runs[i] = byteRun{c.Bytes() + cuda.Ptr(bounds[2*i]), int(bounds[2*i+1] - bounds[2*i])}
	}
	bytes, err := joinBytes(j.s, runs)
	if err != nil {
		return nil, err
	}
	return offsets.AsOffsets(j.t, bytes), nil
}

func (j joiner) lists(offsets *Column, bounds []int32) (*Column, error) {
	elements := make([]*Column, len(j.pieces))
	defer column.ReleaseAll(elements)
	for i, c := range j.pieces {
		var err error
		if elements[i], err = c.Children()[0].Slice(int(bounds[2*i]), int(bounds[2*i+1]-bounds[2*i])); err != nil {
			return nil, err
		}
	}
	child, err := join(j.s, j.t.Elem(), elements)
	if err != nil {
		return nil, err
	}
	return offsets.AsOffsets(j.t, nil, child), nil
}

func (j joiner) dictionary() (*Column, error) {
	var (
		sets    []*Column
		startOf = map[*Column]int{} // Where each set starts among all the keys.
		count   int
	)
	for _, keys := range j.children(0) {
		if _, seen := startOf[keys]; !seen {
			sets, startOf[keys], count = append(sets, keys), count, count+keys.Len()
		}
	}
	merged := column.MergedKeys{Distinct: j.all[0].DistinctKeys()}
	if len(sets) == 1 {
		merged.Keys = sets[0].Retain()
	} else {
		keys, err := join(j.s, j.t.Elem(), sets)
		if err != nil {
			return nil, err
		}
		defer keys.Release()
		if merged, err = column.MergeKeys(j.s, j.t, keys, each(sets, (*Column).Len)); err != nil {
			return nil, err
		}
	}
	defer merged.Keys.Release()
	indices, err := j.indices(merged.Moved, startOf)
	if err != nil {
		return nil, err
	}
	defer indices.Release()
	out := indices.WithKeys(merged.Keys, merged.Distinct)
	defer out.Release()
	return out.WithType(j.t), nil
}

func (j joiner) indices(moved []int32, startOf map[*Column]int) (*Column, error) {
	table, err := uploadSlice(j.s, moved)
	if err != nil {
		return nil, err
	}
	defer table.Release()
	index, buffer, err := j.describe("JoinedIndex", func(_ int, c *Column) piece {
		return piece{address: c.Data(), extra: startOf[c.Children()[0]], width: c.Type().Index.Width()}
	})
	if err != nil {
		return nil, err
	}
	defer buffer.Release()
	return rows.Map(j.s, rows.All(j.s, j.rows), index.With(table, len(moved)), j.t.Index)
}
