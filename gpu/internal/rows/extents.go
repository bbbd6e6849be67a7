package rows

import (
	"cmp"
	"fmt"
	"slices"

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

const (
	// maxGuessBytes is the most that is allocated for strings whose size is not waited for.
	maxGuessBytes = 32 << 10
	batchColumns  = 8 // A power of two.
	// groupTiles is a multiple of the tiles that a block of a TileSummer takes.
	groupTiles = 32
)

// ErrTooLong is the types.ErrOverflow that fewer rows would avoid.
var ErrTooLong = fmt.Errorf("%w", types.ErrTooLarge)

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
		o := &output{parts: column.Parts{Type: types.Of(types.String)}}
		g.outputs = append(g.outputs, o)
		g.add(o, src, finds[i])
	}
	if err := g.measure(); err != nil {
		return nil, err
	}
	if err := g.copyExtents(); err != nil {
		return nil, err
	}
	return finish(g.outputs), nil
}

// extents are the runs of bytes or list elements of an output's rows.
type extents struct {
	find    kernels.Term
	index   int // In the batch.
	total   int // Or a bound on it.
	hasLong bool
}

// batch is outputs whose extents are measured in one launch, and copied in another if they are short strings.
type batch struct {
	stream  *cuda.Stream
	src     Source
	outputs []*output
	sums    tileSums
	reply   *cuda.Reply
	guessed bool // The totals are bounds.
}

// add gives o the extents that find has for the rows of src.
func (g *gather) add(o *output, src Source, find kernels.Term) {
	joins := func(b *batch) bool {
		return len(b.outputs) < batchColumns && b.outputs[0].extents.find.Type == find.Type &&
			b.src.MaxBytes == src.MaxBytes && b.src.Term.Type == src.Term.Type && slices.Equal(b.src.Term.Words, src.Term.Words)
	}
	if len(g.batches) == 0 || !joins(g.batches[len(g.batches)-1]) {
		g.batches = append(g.batches, &batch{stream: g.stream, src: src})
	}
	b := g.batches[len(g.batches)-1]
	o.extents = &extents{find: find, index: len(b.outputs)}
	b.outputs = append(b.outputs, o)
}

func (g *gather) measure() error {
	for _, b := range g.batches {
		if err := b.measure(g.noRepeats); err != nil {
			return err
		}
	}
	return nil
}

func (g *gather) copyExtents() error {
	for _, b := range g.batches {
		if err := b.wait(); err != nil {
			return err
		}
	}
	for _, b := range g.batches {
		if err := b.copy(); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) limit() int { return cmp.Or(b.src.MaxBytes, column.MaxLen) }

// stride is how many tiles each output has in the sums.
func (b *batch) stride() int { return kernels.Ceil(b.src.Tiling.tiles(), groupTiles) * groupTiles }

// guess bounds each total by the size of the input, and reports whether all are small enough to spare a wait.
func (b *batch) guess(noRepeats bool) bool {
	for _, o := range b.outputs {
		if o.in == nil || o.parts.Type.ID != types.String {
			return false
		}
		o.extents.total = int(min(o.in.BytesLen(), maxGuessBytes+1))
		if !noRepeats {
			o.extents.total *= b.src.Tiling.Rows
		}
		if o.extents.total > min(maxGuessBytes, b.limit()) {
			return false
		}
	}
	return true
}

// padded returns a job with zeros for the columns that it lacks. Its last words are those of the n that it has.
func padded(job kernels.Term, n, wordsEach int) kernels.Term {
	job.Words = append(job.Words, make([]uint64, (batchColumns-n)*wordsEach)...)
	return job
}

func (b *batch) measure(noRepeats bool) (err error) {
	tiling, first := b.src.Tiling, b.outputs[0].extents.find
	if tiling.Rows == 0 {
		return nil
	}
	b.guessed = b.guess(noRepeats)
	job := kernels.New("MeasureExtents", b.src.Term, first, batchColumns)
	for _, o := range b.outputs[1:] {
		job = job.With(o.extents.find)
	}
	job = padded(job, len(b.outputs), len(first.Words)).With(len(b.outputs), b.stride(), shortMaxBytes)
	if b.reply, err = b.stream.Reply(2 * len(b.outputs)); err != nil {
		return err
	}
	tiling.Rows = len(b.outputs) * b.stride() << tiling.shift
	b.sums, err = sumTiles(b.stream, job.With(b.reply.Ptr()), tiling)
	b.guessSizes()
	return err
}

// guessSizes tells a rehearsal that there is a byte in each output, and long strings where the input's are long on average.
func (b *batch) guessSizes() {
	if !b.stream.Rehearsing() {
		return
	}
	words := make([]uint64, 2*len(b.outputs))
	for i, o := range b.outputs {
		if words[2*i] = uint64(i); o.in != nil && o.in.BytesLen() > int64(o.in.Len())*shortMeanBytes {
			words[2*i+1] = 1
		}
	}
	b.reply.Guess(words...)
	b.sums.reply.Guess(uint64(len(b.outputs)))
}

// wait learns the totals, unless they were guessed.
func (b *batch) wait() error {
	if b.reply == nil || b.guessed {
		return nil
	}
	end, err := b.sums.wait()
	if err != nil {
		return err
	}
	words, err := b.reply.Wait()
	if err != nil {
		return err
	}
	for i, o := range slices.Backward(b.outputs) {
		e := o.extents
		e.total, e.hasLong, end = end-int(words[2*i]), words[2*i+1] != 0, int(words[2*i])
		if e.total > b.limit() {
			return fmt.Errorf("%w: %d string bytes or list elements, and a column holds %d", ErrTooLong, e.total, b.limit())
		}
	}
	return nil
}

func (b *batch) release() {
	b.sums.buffer.Release()
	b.sums.reply.Discard()
	b.reply.Discard()
}

func (b *batch) copy() error {
	n, err := b.src.Len()
	if err != nil {
		return err
	}
	var short []*output
	for _, o := range b.outputs {
		if err := b.allocate(o, n); err != nil {
			return err
		}
		switch e := o.extents; {
		case o.parts.Type.ID == types.List:
			err = b.copyLists(o)
		case e.hasLong || !b.guessed && e.total > n*shortMeanBytes:
			err = b.spread(o, "CopyLongStrings", kernels.Ceil(e.total, 16), o.parts.Bytes.Ptr())
		default:
			short = append(short, o)
		}
		if err != nil {
			return err
		}
	}
	if len(short) == 0 {
		return nil
	}
	walk, shape := b.walk(short, func(o *output) *cuda.Buffer { return o.parts.Bytes })
	shape.MinBlocks = 4
	return kernels.Launch(b.stream, kernels.New("CopyShortStrings", walk), shape)
}

// allocate makes room for the offsets of n rows, and for their bytes if they are strings.
func (b *batch) allocate(o *output, n int) (err error) {
	if o.parts.Len = n; n == 0 {
		o.parts.Data, err = Filled(b.stream, 4, 0)
	} else {
		o.parts.Data, err = b.stream.Alloc(4 * int64(n+1))
	}
	if err == nil && o.parts.Type.ID == types.String {
		o.parts.Bytes, err = b.stream.Alloc(int64(o.extents.total))
	}
	return err
}

// walk returns the ExtentWalk that writes the outputs' offsets, and the launch of a job that uses it.
func (b *batch) walk(outputs []*output, out func(*output) *cuda.Buffer) (kernels.Term, kernels.Shape) {
	const ownWords = 3 // Of an ExtentWalk::Column, besides its extents.
	shape, first := b.src.Tiling.Shape(), outputs[0].extents.find
	walk := kernels.New("ExtentWalk", b.src.Term, first.Type, batchColumns).With(b.sums.term(), shape.Blocks)
	for _, o := range outputs {
		walk = walk.With(o.extents.find, o.extents.index*b.stride(), o.parts.Data, out(o))
	}
	shape.Blocks *= len(outputs)
	return padded(walk, len(outputs), len(first.Words)+ownWords), shape
}

func (b *batch) copyLists(o *output) error {
	list, err := NewColumn(b.stream, types.Of(types.Int32), o.extents.total, false)
	if err != nil {
		return err
	}
	defer list.Release()
	if err := b.spread(o, "ListElementRows", list.Len(), list.Data()); err != nil {
		return err
	}
	child := o.in.Children()[0]
	o.parts.Children, err = Gather(b.stream, Listed(b.stream, list, child.Len(), true), child)
	return err
}

// spread writes the offsets, then runs a job that gives each unit of the output a lane.
func (b *batch) spread(o *output, job string, units int, out cuda.Ptr) error {
	starts, err := b.stream.Alloc(8 * int64(o.parts.Len))
	if err != nil {
		return err
	}
	defer starts.Release()
	walk, shape := b.walk([]*output{o}, func(*output) *cuda.Buffer { return starts })
	if err := kernels.Launch(b.stream, kernels.New("PlaceExtents", walk), shape); err != nil {
		return err
	}
	tiling := Tile(b.stream, units)
	return kernels.Launch(b.stream, kernels.New(job).With(o.parts.Data, starts, o.parts.Len, tiling.Term(), out), tiling.Shape())
}
