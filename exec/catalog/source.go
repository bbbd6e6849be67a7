package catalog

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"warpflight/cuda"
	"warpflight/exec/resident"
	"warpflight/exec/store"
	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
)

// source is the rows of a data file from which a chunk's columns can be made again.
type source struct {
	store.Segment
	// packs says whether a column that has no form yet is to be packed.
	packs bool
	// turn is held by whoever reads from the file.
	turn chan struct{}
}

// setSource gives the chunk its first source, and reports whether it is that.
func (c *content) setSource(segment store.Segment, packs bool) bool {
	first := c.source.CompareAndSwap(nil, &source{segment, packs, make(chan struct{}, 1)})
	if first {
		segment.File.Retain()
	}
	return first
}

// hasDictionary reports whether a data file may hold a column of type t with other keys or indices than it had.
func hasDictionary(t types.DataType) bool {
	return t.IsDictionary() || slices.ContainsFunc(t.Fields, func(f types.Field) bool { return hasDictionary(f.Type) })
}

var errNotRehearsed = errors.New("a rehearsal reads no file")

// recover reads from the chunk's file those of its columns that have no data, and packs any new ones like those of before.
func (c *Chunk) recover(ctx context.Context, s *cuda.Stream, before *Chunk, positions []int, wants []resident.Want) error {
	if s.Rehearsing() {
		return errNotRehearsed
	}
	from := c.source.Load()
	select {
	case from.turn <- struct{}{}:
		defer func() { <-from.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	r, err := from.File.Open()
	if err != nil {
		return withAdvice(err)
	}
	defer r.Close()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, position := range positions {
		if wants[i].Data != nil {
			continue
		}
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return onOwnStream(s.Device(), wants[i].Memory(s, c.bytes/int64(len(c.columns))), func(own *cuda.Stream) error {
				own.Serve(ctx, nil)
				return wants[i].Recover(own, func() (*column.Column, error) { return c.remake(ctx, own, r, position, before.Form(position)) })
			})
		})
	}
	return withAdvice(group.Wait())
}

func withAdvice(err error) error {
	if errors.Is(err, store.ErrDamaged) {
		return fmt.Errorf("%w; put the file back from a backup, or drop or replace the table", err)
	}
	return err
}

// remake returns column i as it is stored. If it has no form yet, it gets one that is like before, which may be nil.
func (c *Chunk) remake(ctx context.Context, s *cuda.Stream, r *store.Reader, i int, before *Form) (*column.Column, error) {
	from, target := c.source.Load(), &c.columns[i]
	batches, err := r.Column(i, from.Segment)
	if err != nil {
		return nil, err
	}
	t, err := column.FromRecords(s, types.Schema{Fields: r.Schema().Fields[i : i+1]}, batches...)
	if err != nil {
		return nil, err
	}
	defer t.Release()
	plain := t.Column(0)
	if c.Form(i) == nil {
		data, form, err := target.pack(ctx, s, plain, from.packs, before)
		if err != nil {
			return nil, err
		}
		// Others may use the keys as soon as they see the form.
		if err = s.Sync(); err == nil && target.form.CompareAndSwap(nil, form) {
			return data, nil
		}
		data.Release()
		if form.Keys.Release(); err != nil {
			return nil, err
		}
	}
	return c.Form(i).apply(ctx, s, plain)
}

// apply packs the values that f was made for once more.
func (f *Form) apply(ctx context.Context, s *cuda.Stream, plain *column.Column) (*column.Column, error) {
	if f.isPlain() {
		return plain.Retain(), nil
	}
	if f.Keys == nil {
		return pipeline.Narrow(ctx, s, plain, f.Bounds.Low, f.Code.ID)
	}
	coded, err := encodeWith(ctx, s, plain, f.Keys)
	if err != nil {
		return nil, err
	}
	defer coded.Release()
	return narrowIndices(ctx, s, coded)
}

func encodeWith(ctx context.Context, s *cuda.Stream, plain *column.Column, cell *resident.Cell) (*column.Column, error) {
	keys, err := cell.Get(s)
	if err != nil {
		return nil, err
	}
	defer keys.Release()
	return gpu.EncodeWith(ctx, s, plain, keys, types.Int32)
}
