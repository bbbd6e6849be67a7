package catalog

import (
	"cmp"
	"context"
	"math/bits"
	"sync"

	"warpflight/cuda"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
)

const (
	// defaultPackRows is the size from which packing saves more than its kernels cost to compile.
	defaultPackRows = 1 << 16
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

// Pack returns the rows of t, which it borrows, as a chunk that the caller releases.
func (p *Packer) Pack(ctx context.Context, s *cuda.Stream, t *column.Table) (*Chunk, error) {
	chunk := plainChunk(t)
	if p == nil {
		return chunk, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if chunk.rows < p.minRows && !p.packed {
		return chunk, nil
	}
	if err := p.pack(ctx, s, chunk); err != nil {
		chunk.Release()
		return nil, err
	}
	p.last.Release()
	p.last, p.packed = chunk.Retain(), true
	return chunk, nil
}

func (p *Packer) pack(ctx context.Context, s *cuda.Stream, chunk *Chunk) error {
	for i, plain := range chunk.columns {
		t := plain.Type
		if t.ID != types.String && !t.IsIndexType() && !t.IsFixedPoint() && !t.IsChrono() {
			continue
		}
		d, err := gpu.Describe(ctx, s, plain.Data)
		if err != nil {
			return err
		}
		chunk.described[i].Store(d)
		if d.Nulls == d.Rows {
			continue
		}
		plain.Data.SetNullCount(int(d.Nulls))
		before, packColumn := plain, packNumbers
		if p.last != nil && i < len(p.last.columns) && p.last.columns[i].Type.Identical(t) {
			before = p.last.columns[i]
		}
		if t.ID == types.String {
			packColumn = packStrings
		}
		packed, err := packColumn(ctx, s, plain.Data, d, before)
		if err != nil {
			return err
		}
		chunk.columns[i] = packed
		plain.Release()
	}
	return s.Sync() // The next chunk may read the keys on another stream.
}

// codeType returns the narrowest unsigned type that holds a code.
func codeType(greatest uint64) types.ID {
	return [...]types.ID{types.Uint8, types.Uint16, types.Uint32, types.Uint64}[bits.Len(uint(bits.Len64(greatest|1)-1)/8)]
}

func packNumbers(ctx context.Context, s *cuda.Stream, c *column.Column, d *gpu.Description, before pipeline.Packed) (_ pipeline.Packed, err error) {
	packed := pipeline.Plain(c)
	packed.Bounds = expr.Bounds{Low: d.Min, High: d.Max, Known: d.Ranged}
	code := codeType(uint64(d.Max - d.Min))
	if earlier := before.Data.Type().ID; !before.IsPlain() && earlier.Width() > code.Width() {
		code = earlier
	}
	if !d.Ranged || code.Width() >= c.Type().Width() {
		return packed.Retain(), nil
	}
	packed.Data, err = pipeline.Narrow(ctx, s, c, d.Min, code)
	return packed, err
}

func packStrings(ctx context.Context, s *cuda.Stream, c *column.Column, d *gpu.Description, before pipeline.Packed) (pipeline.Packed, error) {
	distinct := d.Distinct()
	if before.Keys != nil && distinct <= maxKeys {
		coded, err := gpu.EncodeWith(ctx, s, c, before.Keys, types.Int32)
		if err != nil {
			return pipeline.Packed{}, err
		}
		defer coded.Release()
		nulls, err := coded.NullCount(s)
		if err != nil {
			return pipeline.Packed{}, err
		}
		if int64(nulls) == d.Nulls { // No value lacks a key.
			return narrowIndices(ctx, s, c.Type(), coded)
		}
	}
	if distinct > maxKeys || distinct*rowsPerKey > d.Rows {
		return pipeline.Plain(c).Retain(), nil
	}
	coded, err := gpu.Encode(ctx, s, c, types.Int32)
	if err != nil {
		return pipeline.Packed{}, err
	}
	defer coded.Release()
	return narrowIndices(ctx, s, c.Type(), coded)
}

func narrowIndices(ctx context.Context, s *cuda.Stream, t types.DataType, dictionary *column.Column) (pipeline.Packed, error) {
	keys, indices := dictionary.Children()[0], dictionary.WithType(types.Of(types.Int32))
	defer indices.Release()
	codes, err := pipeline.Narrow(ctx, s, indices, 0, codeType(uint64(keys.Len()-1)))
	if err != nil {
		return pipeline.Packed{}, err
	}
	return pipeline.Packed{Type: t, Data: codes, Keys: keys.Retain()}, nil
}
