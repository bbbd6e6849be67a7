package catalog

import (
	"context"

	"warpflight/cuda"
	"warpflight/exec/store"
	"warpflight/gpu/types"
)

// spooledPieces may wait for the disk before an upload does.
const spooledPieces = 64

// spool saves the pieces of a Builder's next chunk while more arrive. A nil spool has none.
type spool struct {
	pieces chan *Chunk
	cancel context.CancelFunc
	done   chan struct{}
	file   *store.File
	err    error
}

func (d *disk) newSpool(ctx context.Context, pool cuda.MemoryResource, schema types.Schema) *spool {
	ctx, cancel := context.WithCancel(ctx)
	p := &spool{pieces: make(chan *Chunk, spooledPieces), cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.err = onOwnStream(d.device, pool, func(s *cuda.Stream) (err error) {
			p.file, err = d.save(s, schema, false, func(write rowWriter) error { return p.drain(ctx, s, write) })
			return err
		})
	}()
	return p
}

func (p *spool) drain(ctx context.Context, s *cuda.Stream, write rowWriter) error {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case piece, more := <-p.pieces:
			if !more {
				return nil
			}
			if err := piece.Unpack(ctx, s, piece.rows, write); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// add borrows a piece until the spool is released.
func (p *spool) add(piece *Chunk) error {
	select {
	case <-p.done:
		return p.err
	case p.pieces <- piece:
		return nil
	}
}

// end says that no more pieces come.
func (p *spool) end() {
	if p != nil {
		close(p.pieces)
	}
}

// finish waits for the disk, and replaces the chunks that were joined from the pieces by saved ones.
func (p *spool) finish(chunks []*Chunk) error {
	if p == nil {
		return nil
	}
	<-p.done
	if p.err != nil {
		return p.err
	}
	var first int64
	for i, chunk := range chunks {
		chunks[i] = chunk.savedAs(p.file, first)
		first += int64(chunk.rows)
		chunk.Release()
	}
	return nil
}

// release stops the spool, and deletes its file unless chunks hold it.
func (p *spool) release() {
	if p != nil {
		p.cancel()
		<-p.done
		p.file.Release()
	}
}
