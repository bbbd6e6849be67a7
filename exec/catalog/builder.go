package catalog

import (
	"context"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"warpflight/cuda"
	"warpflight/gpu/types"
)

// DefaultChunkRows is the most rows that a chunk holds unless a caller asks
// for fewer.
const DefaultChunkRows = 1 << 26

const (
	// stagedJobs is how many stages may be on their way while the next one fills,
	// and stagedJobBytes the host memory beyond which the builder waits for them.
	stagedJobs, stagedJobBytes = 4, 256 << 20
)

// Builder turns Arrow batches of any size into a table of large chunks. Batches
// are staged on the host, validated and uploaded as pieces by jobs that run
// beside the caller, and joined in order on the device. A piece is a small plain
// chunk, so it can be evicted while it waits.
type Builder struct {
	// Packer, which may be nil, packs the chunks. It is borrowed. If it is
	// a durable catalog's, the rows also go to disk as they come.
	Packer *Packer

	s         *cuda.Stream
	schema    types.Schema
	chunkRows int

	staged stage
	jobs   []*job // oldest first
	origin string // of the rows that come next, for errors
	failed error  // what a job has reported

	pieces     []*Chunk // which will be the next chunk
	pieceBytes int64
	pieceRows  int
	spool      *spool // of the pieces
	chunks     []*Chunk
}

// job makes pieces on a stream of its own.
type job struct {
	hostBytes int64
	done      chan struct{}
	pieces    []*Chunk
	err       error
}

// NewBuilder returns a builder that works on s. A chunkRows of 0 means
// DefaultChunkRows. The caller releases the builder, also after Finish.
func NewBuilder(s *cuda.Stream, schema types.Schema, chunkRows int) (*Builder, error) {
	if chunkRows < 0 || chunkRows > DefaultChunkRows {
		return nil, fmt.Errorf("%w: a chunk has 1 to %d rows, not %d", types.ErrInvalidArgument, DefaultChunkRows, chunkRows)
	}
	if chunkRows == 0 {
		chunkRows = DefaultChunkRows
	}
	b := &Builder{s: s, schema: schema, chunkRows: chunkRows}
	b.staged = b.newStage(b.send)
	return b, nil
}

// Append adds the rows of a batch, which it retains for a while. A malformed
// batch fails this call or a later one, before any of it reaches the device.
func (b *Builder) Append(ctx context.Context, batch arrow.Record) error {
	return b.staged.add(ctx, batch)
}

// Finish waits for the device and returns the table, which the caller releases.
func (b *Builder) Finish(ctx context.Context) (*Table, error) {
	if err := b.staged.flush(ctx); err != nil {
		return nil, err
	}
	if err := b.collect(ctx, 0); err != nil {
		return nil, err
	}
	if err := b.closeChunk(ctx); err != nil {
		return nil, err
	}
	t := TableOf(b.schema, b.chunks...)
	b.chunks = nil
	return t, nil
}

// Release frees whatever Finish has not handed over.
func (b *Builder) Release() {
	b.staged.release()
	for _, j := range b.jobs {
		<-j.done
		releaseAll(j.pieces)
	}
	b.spool.release()
	releaseAll(b.pieces)
	releaseAll(b.chunks)
	b.staged.load, b.jobs, b.spool, b.pieces, b.chunks = load{}, nil, nil, nil, nil
}

func (b *Builder) send(ctx context.Context, l load) error {
	b.start(l.bytes, l.release, func(s *cuda.Stream, pieces *[]*Chunk) error { return l.upload(ctx, s, b.schema, pieces) })
	return b.collect(ctx, stagedJobs)
}

// start runs work, which appends the pieces that follow those of earlier jobs, and then end.
func (b *Builder) start(hostBytes int64, end func(), work func(*cuda.Stream, *[]*Chunk) error) {
	j, origin := &job{hostBytes: hostBytes, done: make(chan struct{})}, b.origin
	b.jobs = append(b.jobs, j)
	go func() {
		defer close(j.done)
		defer end()
		j.err = onOwnStream(b.s.Device(), b.s.Memory(), func(s *cuda.Stream) error {
			var pieces []*Chunk
			defer func() { releaseAll(pieces) }() // After a panic, they must leave the cache before their memory is freed.
			err := work(s, &pieces)
			j.pieces, pieces = pieces, nil
			return err
		})
		if j.err != nil && origin != "" {
			j.err = fmt.Errorf("%s: %w", origin, j.err)
		}
	}()
}

// collect takes the pieces of the jobs that have finished, in order, and waits
// until at most limit jobs are left.
func (b *Builder) collect(ctx context.Context, limit int) error {
	for len(b.jobs) > 0 {
		j, hostBytes := b.jobs[0], int64(0)
		for _, other := range b.jobs {
			hostBytes += other.hostBytes
		}
		select {
		case <-j.done:
		default:
			if len(b.jobs) <= limit && hostBytes <= stagedJobBytes {
				return nil
			}
			<-j.done
		}
		if b.failed = j.err; j.err != nil {
			return j.err
		}
		for ; len(j.pieces) > 0; j.pieces = j.pieces[1:] {
			p := j.pieces[0]
			if pool := b.s.Device().Memory(); b.pieceRows+p.rows > b.chunkRows || b.pieceBytes+p.bytes > chunkBytes(pool, pool.InUse()) {
				if err := b.closeChunk(ctx); err != nil {
					return err
				}
			}
			if err := b.save(ctx, p); err != nil {
				return err
			}
			b.pieces, b.pieceBytes, b.pieceRows = append(b.pieces, p), b.pieceBytes+p.bytes, b.pieceRows+p.rows
		}
		b.jobs = b.jobs[1:]
	}
	return nil
}

// save starts a piece on its way to disk, if that is where the table goes.
func (b *Builder) save(ctx context.Context, piece *Chunk) error {
	if b.Packer == nil || b.Packer.disk == nil {
		return nil
	}
	if b.spool == nil {
		b.spool = b.Packer.disk.newSpool(ctx, b.s.Memory(), b.schema)
	}
	return b.spool.add(piece)
}

func (b *Builder) closeChunk(ctx context.Context) error {
	b.spool.end()
	chunks, err := b.Packer.repack(ctx, b.s, b.pieces)
	if err == nil {
		err = b.spool.finish(chunks)
	}
	b.spool.release()
	b.chunks = append(b.chunks, chunks...)
	releaseAll(b.pieces)
	b.pieces, b.pieceBytes, b.pieceRows, b.spool = nil, 0, 0, nil
	return err
}
