// Package spill holds queues of chunks for the operators of one run: on the device
// while the run has room, and otherwise in host memory or on disk.
//
// A queue gives back the rows that it was given, in their order, any number of times,
// though perhaps in smaller chunks. No step of a copy is long, and each checks the
// context. A Store and its queues serve one stream and one goroutine. The package
// computes nothing, and leaves the choice between host memory and disk to offload.
package spill

import (
	"context"
	"errors"

	"warpflight/cuda"
	"warpflight/exec/offload"
	"warpflight/gpu/column"
)

// imageBytes is the most that is copied at once, so that a cancel need not wait long.
const imageBytes = 16 << 20

// Store makes the queues of a run.
type Store struct {
	ctx   context.Context
	s     *cuda.Stream
	space *offload.Space
	stays func(bytes int64) bool

	queues        map[*Queue]struct{}
	keys          map[*column.Column]*keySet
	held, spilled int64
}

// NewStore returns a store that keeps a chunk on the device if stays allows the bytes
// that its queues would then hold there. Without a space, every chunk stays.
func NewStore(ctx context.Context, s *cuda.Stream, space *offload.Space, stays func(bytes int64) bool) *Store {
	return &Store{ctx: ctx, s: s, space: space, stays: stays, queues: map[*Queue]struct{}{}, keys: map[*column.Column]*keySet{}}
}

// Spilled returns the bytes that have left the device so far. A nil store has none.
func (st *Store) Spilled() int64 {
	if st == nil {
		return 0
	}
	return st.spilled
}

// Evict moves every chunk off the device. A nil store is ignored.
func (st *Store) Evict() error {
	if st == nil || st.space == nil {
		return nil
	}
	for q := range st.queues {
		for _, p := range q.pages {
			if err := st.evict(p); err != nil {
				return err
			}
		}
	}
	return nil
}

// page is one chunk of a queue: a table on the device, or else images of its slices.
type page struct {
	rows   int
	bytes  int64
	table  *column.Table
	images []*image
}

// evict leaves p as it was if it fails.
func (st *Store) evict(p *page) error {
	if p.table == nil || p.table.NumCols() == 0 {
		return nil
	}
	each := int(max(1, int64(p.rows)/(p.bytes/imageBytes+1)))
	for done := 0; done == 0 || done < p.rows; done += each {
		slice, err := p.table.Slice(done, min(each, p.rows-done))
		if err = errors.Join(err, st.ctx.Err()); err == nil {
			m := new(image)
			p.images = append(p.images, m)
			err = st.fill(m, slice)
		}
		if slice.Release(); err != nil {
			st.dropImages(p)
			return err
		}
	}
	st.dropTable(p)
	return nil
}

func (st *Store) dropTable(p *page) {
	if p.table != nil {
		p.table.Release()
		p.table, st.held = nil, st.held-p.bytes
	}
}

func (st *Store) dropImages(p *page) {
	for _, m := range p.images {
		st.drop(m)
	}
	p.images = nil
}
