package sorting

import (
	"math"
	"math/bits"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
)

// The values of SortPart.
const (
	partNumber = iota
	partNull
	partHigh
	partLow
	partBytes
)

const (
	wordBits         = 64
	maxPieces        = 16
	fieldsPerMeasure = 16
	wordsPerSpan     = 3
)

// span is what measuring found in a field. With no valid row, least is above most.
type span struct {
	least, most uint64
	hasNulls    bool
}

// cursor is a place in the bits of the keys.
type cursor struct{ field, bit int }

// piece is a stretch of the keys' bits: width bits of part - base, above the lowest drop.
type piece struct {
	field, part        int
	base               uint64
	reversed           bool
	width, drop, place int
}

func (p piece) mask() uint64 { return 1<<p.width - 1 }

// flip is what reverses the piece's order, if anything should.
func (p piece) flip() uint64 {
	if p.reversed {
		return math.MaxUint64
	}
	return 0
}

// round is one radix sort, by a word of the bits from a cursor on. It owns all but its input.
type round struct {
	input
	from cursor
	// segments numbers the runs of rows that tie up to the cursor. Nil means that there is one.
	segments    *column.Column
	lastSegment int
	skips       *cuda.Buffer

	pieces []piece
	bits   int  // In the word, with the segment at its top.
	exact  bool // Rows with equal words tie.
}

func (r *round) release() {
	r.segments.Release()
	r.skips.Release()
}

func (r *round) term() kernels.Term {
	return kernels.New("SortRound").With(r.input.term(), dataOf(r.segments), r.skips)
}

func (r *round) segmentBits() int { return bits.Len(uint(r.lastSegment)) }

// shape is the launch of a job that uses SortRound::for_each_batch.
func (r *round) shape(rowsPerBlock int) kernels.Shape {
	return kernels.Shape{Blocks: kernels.Ceil(r.count, rowsPerBlock), Resident: true}
}

// findSkips measures, if the round starts at a text, what each segment's values begin with.
func (st *sorter) findSkips(r *round) (err error) {
	if st.fields[r.from.field].kind != kindText {
		return nil
	}
	if r.skips, err = rows.Filled(st.s, 4*int64(r.lastSegment+1), 0xFF); err != nil {
		return err
	}
	return kernels.Launch(st.s, kernels.New("SortCommonBytes", st.keys).With(r.term(), r.from.field), r.shape(kernels.DefaultThreads))
}

// prepare measures the keys and chooses the bits of the round's word. The first round measures
// every field. A later one measures only a text that it starts at, as it skips more of that.
func (st *sorter) prepare(r *round) error {
	if err := st.findSkips(r); err != nil {
		return err
	}
	end := r.from.field
	if r.segments == nil {
		end = len(st.fields)
	} else if r.skips != nil {
		end++
	}
	for first := r.from.field; first < end; first += fieldsPerMeasure {
		if err := st.measure(r, first, min(end-first, fieldsPerMeasure)); err != nil {
			return err
		}
	}
	st.choosePieces(r)
	return nil
}

func (st *sorter) measure(r *round, first, count int) error {
	reply, err := st.s.Reply(count * wordsPerSpan)
	if err != nil {
		return err
	}
	job := kernels.New("SortMeasure", st.keys).With(r.term(), first, count, r.skips != nil && first == r.from.field, st.s.Counters(), reply.Ptr())
	if err := kernels.Launch(st.s, job, r.shape(8*kernels.DefaultThreads)); err != nil {
		return err
	}
	words, err := reply.Wait()
	for i := 0; i < len(words); i += wordsPerSpan {
		st.fields[first+i/wordsPerSpan].span = span{most: words[i], least: ^words[i+1], hasNulls: words[i+2] != 0}
	}
	return err
}

// piecesOf returns the bits of a field, highest first, and whether they are all that its order needs.
func (st *sorter) piecesOf(index int) (pieces []piece, whole bool) {
	f := st.fields[index]
	if f.span.least > f.span.most {
		return nil, true
	}
	add := func(part int, base uint64, width, drop int) {
		pieces = append(pieces, piece{field: index, part: part, base: base, reversed: f.descending, width: width, drop: drop})
	}
	if f.span.hasNulls {
		pieces = append(pieces, piece{field: index, part: partNull, reversed: f.nullsFirst, width: 1})
	}
	switch {
	case f.kind == kindWide && (f.span.least == 0 || f.span.most == math.MaxUint64):
		add(partHigh, 0, wordBits, 0)
		add(partLow, 0, wordBits, 0)
		return pieces, true
	case f.kind == kindText && f.span.most > 8:
		add(partBytes, 0, wordBits, 0)
		return pieces, false
	case f.kind == kindText: // Where the padded bytes tie, the shorter text comes first.
		add(partBytes, 0, 8*int(f.span.most), wordBits-8*int(f.span.most))
	}
	add(partNumber, f.span.least, bits.Len64(f.span.most-f.span.least), 0)
	return pieces, true
}

func (st *sorter) choosePieces(r *round) {
	r.bits, r.exact = r.segmentBits(), true
	passed := r.from.bit
	for index := r.from.field; index < len(st.fields) && r.exact; index++ {
		pieces, whole := st.piecesOf(index)
		for _, p := range pieces {
			gone := min(passed, p.width)
			p.width, passed = p.width-gone, passed-gone
			taken := min(p.width, wordBits-r.bits)
			if len(r.pieces) == maxPieces {
				taken = 0
			}
			r.exact = r.exact && taken == p.width
			if taken > 0 {
				p.drop, p.width = p.drop+p.width-taken, taken
				r.pieces, r.bits = append(r.pieces, p), r.bits+taken
			}
		}
		r.exact = r.exact && whole
	}
	place := 0
	for i := len(r.pieces) - 1; i >= 0; i-- {
		r.pieces[i].place, place = place, place+r.pieces[i].width
	}
}

// advance returns the cursor that lies some bits on. One that would lie inside a
// text stays at its start, since the next round skips what its segments share.
func (st *sorter) advance(from cursor, by int) cursor {
	at := cursor{from.field, from.bit + by}
	for ; at.field < len(st.fields)-1; at.field++ {
		pieces, whole := st.piecesOf(at.field)
		width := 0
		for _, p := range pieces {
			width += p.width
		}
		if !whole || at.bit < width {
			break
		}
		at.bit -= width
	}
	if st.fields[at.field].kind == kindText {
		at.bit = 0
	}
	return at
}
