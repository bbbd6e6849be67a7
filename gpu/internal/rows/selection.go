package rows

import (
	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/types"
)

// guessedShare is how many rows a rehearsal takes there to be for each that is selected.
const guessedShare = 4

// Selection is a subset of some rows, as a bitmap whose bits past the last row are clear.
type Selection struct {
	bitmap *cuda.Buffer
	tiling Tiling
	sums   tileSums
}

// Select returns those of n rows that pass test, a C++ Test (select.cuh).
func Select(s *cuda.Stream, test kernels.Term, n int) (*Selection, error) {
	return selectBy(s, kernels.New("Select", test), n)
}

// SelectSieved is Select for a test that sees only the rows that pass a C++ Sieve (sieve.cuh).
func SelectSieved(s *cuda.Stream, sieve, test kernels.Term, n int) (*Selection, error) {
	return selectBy(s, kernels.New("SelectSieved", sieve, test), n)
}

// SelectWords is Select for a C++ function object that tests 32 rows at once.
func SelectWords(s *cuda.Stream, f kernels.Term, n int) (*Selection, error) {
	return selectBy(s, kernels.New("SelectWords", f), n)
}

func selectBy(s *cuda.Stream, job kernels.Term, n int) (*Selection, error) {
	bitmap, err := s.Alloc(column.ValidityBytes(n))
	if err != nil {
		return nil, err
	}
	return newSelection(s, job, bitmap, n)
}

// Where is Select for a C++ function object from Row to bool. A lane tests batch rows at a time.
func Where(s *cuda.Stream, f kernels.Term, batch, n int) (*Selection, error) {
	return Select(s, kernels.New("EachRow", f, batch), n)
}

// FromBitmap makes a selection of the first n bits of bitmap, which it takes
// over. It keeps only the rows of within, then adds the rows outside
// plusOutside; either may be nil.
func FromBitmap(s *cuda.Stream, bitmap *cuda.Buffer, n int, within, plusOutside *Selection) (*Selection, error) {
	combined := kernels.New("CombinedWord").With(bitmap, within.Bitmap(), plusOutside.Bitmap())
	return newSelection(s, kernels.New("SelectWords", combined), bitmap, n)
}

// Reached returns those of n rows that src maps a position to.
func Reached(s *cuda.Stream, src Source, n int) (*Selection, error) {
	bitmap, err := Filled(s, column.ValidityBytes(n), 0)
	if err != nil {
		return nil, err
	}
	if err := kernels.Launch(s, kernels.New("MarkRows", src.Term).With(bitmap), src.Tiling.Shape()); err != nil {
		bitmap.Release()
		return nil, err
	}
	return FromBitmap(s, bitmap, n, nil, nil)
}

func newSelection(s *cuda.Stream, job kernels.Term, bitmap *cuda.Buffer, n int) (*Selection, error) {
	tiling := Tile(s, n)
	sums, err := sumTiles(s, job.With(bitmap, tiling.Term()), tiling)
	if err != nil {
		bitmap.Release()
		return nil, err
	}
	sums.reply.Guess(uint64(kernels.Ceil(n, guessedShare)))
	return &Selection{bitmap: bitmap, tiling: tiling, sums: sums}, nil
}

// Filled allocates bytes that all have one value.
func Filled(s *cuda.Stream, bytes int64, value byte) (*cuda.Buffer, error) {
	buffer, err := s.Alloc(bytes)
	if err != nil {
		return nil, err
	}
	if err := s.Fill(buffer.Ptr(), value, bytes); err != nil {
		buffer.Release()
		return nil, err
	}
	return buffer, nil
}

// Count returns the number of selected rows. The first call may wait for the device.
func (sel *Selection) Count() (int, error) { return sel.sums.wait() }

// Bitmap returns the bitmap, borrowed, or nil for a nil selection.
func (sel *Selection) Bitmap() *cuda.Buffer {
	if sel == nil {
		return nil
	}
	return sel.bitmap
}

// Source returns the selected rows in order. It is good until the selection is released.
func (sel *Selection) Source() Source {
	term := kernels.New("SelectedRows").With(sel.bitmap, sel.tiling.Term(), sel.sums.term())
	return Source{Term: term, Tiling: sel.tiling, selection: sel}
}

// Positions returns the selected rows as a column of Int32.
func (sel *Selection) Positions(s *cuda.Stream) (*column.Column, error) {
	src := sel.Source()
	return write(s, kernels.New("ListRows", src.Term), src, types.Int32)
}

// Mask returns a Bool8 column that is true at the selected rows.
func (sel *Selection) Mask(s *cuda.Stream) (*column.Column, error) {
	isSet := kernels.New("IsValid", kernels.New("Validity", true).With(sel.bitmap, 0))
	return Map(s, All(s, sel.tiling.Rows), isSet, types.Bool8)
}

// Release frees the selection. A nil one is ignored.
func (sel *Selection) Release() {
	if sel != nil {
		sel.bitmap.Release()
		sel.sums.buffer.Release()
		sel.sums.reply.Discard()
	}
}
