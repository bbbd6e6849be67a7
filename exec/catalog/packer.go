package catalog

import (
	"cmp"
	"context"
	"math/bits"
	"sync"

	"warpflight/cuda"
	"warpflight/exec/resident"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
)

const (
	// defaultPackRows is the size from which packing saves more than its kernels cost to compile.
	defaultPackRows = 1 << 16
	// leastPackRows is the size from which it saves more than its waits cost, where memory is short.
	leastPackRows = 1 << 12
	// maxKeys keeps a chunk's keys in cache, and cheap to evaluate for every query.
	maxKeys = 1 << 18
	// rowsPerKey is how often strings must repeat to be coded.
	rowsPerKey = 2
)

// Packer stores the chunks of one table in as few bytes as their values need: numbers
// and times as their distance from the least, and strings that repeat as indices of keys.
// Where it can it packs a chunk like the one before, so that queries need the same
// kernels for both. It is safe for concurrent use. A nil Packer leaves chunks plain.
type Packer struct {
	minRows int
	disk    *disk // where a Builder saves the rows as they come, if anywhere

	mu     sync.Mutex
	last   *Chunk
	packed bool // It has packed a chunk, so it packs the rest however small.
}

// NewPacker returns a packer of rows for the table of that name, which need not exist. The caller releases it.
func (c *Catalog) NewPacker(name string) *Packer {
	var chunks []*Chunk
	if t, err := c.Pin(name); err == nil {
		defer t.Release()
		chunks = t.chunks
	}
	p := c.packerAfter(chunks)
	p.disk = c.disk
	return p
}

func (c *Catalog) packerAfter(chunks []*Chunk) *Packer {
	p := &Packer{minRows: cmp.Or(c.PackRows, defaultPackRows)}
	if len(chunks) > 0 {
		p.last = chunks[len(chunks)-1].Retain()
	}
	return p
}

// Release frees what the packer remembers.
func (p *Packer) Release() {
	if p != nil {
		p.last.Release()
		p.last = nil
	}
}

// Pack appends the rows of t, which it borrows, to chunks: as one, or as several if that would be large against
// the device budget. The caller releases them, even after an error.
func (p *Packer) Pack(ctx context.Context, s *cuda.Stream, t *column.Table, chunks []*Chunk) ([]*Chunk, error) {
	n := t.NumRows()
	step := n/int(1+t.DeviceBytes()/(2*chunkBytes(s.Device().Memory(), 0))) + 1
	for start := 0; start < n; start += step {
		rows, err := ownRows(ctx, s, t, start, min(step, n-start))
		if err != nil {
			return chunks, err
		}
		chunk, err := p.pack(ctx, s, rows)
		if rows.Release(); err != nil {
			return chunks, err
		}
		chunks = append(chunks, chunk)
	}
	return chunks, nil
}

// ownRows returns some rows of t in memory that is freed without the others.
func ownRows(ctx context.Context, s *cuda.Stream, t *column.Table, start, n int) (*column.Table, error) {
	if n == t.NumRows() {
		return t.Retain(), nil
	}
	front, err := t.Slice(start, n/2)
	if err != nil {
		return nil, err
	}
	defer front.Release()
	back, err := t.Slice(start+n/2, n-n/2)
	if err != nil {
		return nil, err
	}
	defer back.Release()
	return gpu.Concatenate(ctx, s, front, back) // Of one table, it would make no copy.
}

// pack returns the rows of t, which it borrows, as a chunk that the caller releases.
func (p *Packer) pack(ctx context.Context, s *cuda.Stream, t *column.Table) (*Chunk, error) {
	cache := resident.Of(s.Device())
	if p == nil {
		return plainChunk(cache, t), nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.packed && !worthPacking(s.Device().Memory(), p.minRows, int64(t.NumRows()), t.DeviceBytes()) {
		return plainChunk(cache, t), nil
	}
	chunk := newChunk(t.NumCols(), t.NumRows(), t.DeviceBytes())
	for i, plain := range t.Columns() {
		var before *Form
		if p.last != nil && i < len(p.last.columns) {
			before = p.last.Form(i)
		}
		data, form, err := chunk.columns[i].pack(ctx, s, plain, true, before)
		if err != nil {
			chunk.Release()
			return nil, err
		}
		chunk.columns[i].cell = cache.Add(data)
		chunk.columns[i].form.Store(form)
		data.Release()
	}
	if err := s.Sync(); err != nil { // The next chunk may read the keys on another stream.
		chunk.Release()
		return nil, err
	}
	p.last.Release()
	p.last, p.packed = chunk.Retain(), true
	return chunk, nil
}

// worthPacking reports whether a chunk has many rows, or is as large as the budget lets it be.
func worthPacking(pool *cuda.Pool, minRows int, rows, bytes int64) bool {
	return rows >= int64(minRows) || rows >= leastPackRows && bytes >= chunkBytes(pool, 0)/2
}

// pack describes plain, and returns what to store for it and its form, whose keys the caller takes over. before may be nil.
func (c *stored) pack(ctx context.Context, s *cuda.Stream, plain *column.Column, wanted bool, before *Form) (*column.Column, *Form, error) {
	t := plain.Type()
	if !wanted || t.ID != types.String && !t.IsIndexType() && !t.IsFixedPoint() && !t.IsChrono() {
		return asItIs(plain)
	}
	d, err := gpu.Describe(ctx, s, plain)
	if err != nil {
		return nil, nil, err
	}
	if c.described.Store(d); d.Nulls == d.Rows {
		return asItIs(plain)
	}
	plain.SetNullCount(int(d.Nulls))
	if before == nil || !before.Type.Identical(t) {
		before = formOf(pipeline.Plain(plain), nil)
	}
	if t.ID == types.String {
		return packStrings(ctx, s, plain, d, before)
	}
	return packNumbers(ctx, s, plain, d, before)
}

func asItIs(plain *column.Column) (*column.Column, *Form, error) {
	return plain.Retain(), formOf(pipeline.Plain(plain), nil), nil
}

// codeType returns the narrowest unsigned type that holds a code.
func codeType(greatest uint64) types.ID {
	return [...]types.ID{types.Uint8, types.Uint16, types.Uint32, types.Uint64}[bits.Len(uint(bits.Len64(greatest|1)-1)/8)]
}

func packNumbers(ctx context.Context, s *cuda.Stream, c *column.Column, d *gpu.Description, before *Form) (*column.Column, *Form, error) {
	form := formOf(pipeline.Plain(c), nil)
	form.Bounds = expr.Bounds{Low: d.Min, High: d.Max, Known: d.Ranged}
	code := codeType(uint64(d.Max - d.Min))
	if !before.isPlain() && before.Code.Width() > code.Width() {
		code = before.Code.ID
	}
	if d.Ranged && code.Width() < c.Type().Width() {
		form.Code = types.Of(code)
	}
	data, err := form.apply(ctx, s, c)
	return data, form, err
}

func packStrings(ctx context.Context, s *cuda.Stream, c *column.Column, d *gpu.Description, before *Form) (*column.Column, *Form, error) {
	distinct := d.Distinct()
	if before.Keys != nil && distinct <= maxKeys {
		coded, err := encodeWith(ctx, s, c, before.Keys)
		if err != nil {
			return nil, nil, err
		}
		defer coded.Release()
		nulls, err := coded.NullCount(s)
		if err != nil {
			return nil, nil, err
		}
		if int64(nulls) == d.Nulls { // No value lacks a key.
			return withKeys(ctx, s, c.Type(), coded, before.Keys.Retain())
		}
	}
	if distinct > maxKeys || distinct*rowsPerKey > d.Rows {
		return asItIs(c)
	}
	coded, err := gpu.Encode(ctx, s, c, types.Int32)
	if err != nil {
		return nil, nil, err
	}
	defer coded.Release()
	return withKeys(ctx, s, c.Type(), coded, resident.Of(s.Device()).Add(coded.Children()[0]))
}

// withKeys returns the codes of a dictionary, and their form, which takes over the cell of its keys.
func withKeys(ctx context.Context, s *cuda.Stream, t types.DataType, dictionary *column.Column, keys *resident.Cell) (*column.Column, *Form, error) {
	codes, err := narrowIndices(ctx, s, dictionary)
	if err != nil {
		keys.Release()
		return nil, nil, err
	}
	return codes, formOf(pipeline.Packed{Type: t, Data: codes}, keys), nil
}

func narrowIndices(ctx context.Context, s *cuda.Stream, dictionary *column.Column) (*column.Column, error) {
	indices := dictionary.WithType(types.Of(types.Int32))
	defer indices.Release()
	return pipeline.Narrow(ctx, s, indices, 0, codeType(uint64(dictionary.Children()[0].Len()-1)))
}
