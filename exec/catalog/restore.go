package catalog

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"warpflight/cuda"
	"warpflight/exec/store"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

// Open makes an empty catalog durable in folder, which it takes over, and brings
// back the tables that are there. It reports them to the logger in ctx. A table
// that cannot be read keeps its name and its files, and using it gives the reason.
// After an error only Close may follow.
func (c *Catalog) Open(ctx context.Context, device *cuda.Device, folder store.FS) error {
	dir, tables, err := store.Open(folder, *zerolog.Ctx(ctx))
	if err != nil {
		return err
	}
	c.disk = &disk{dir: dir, device: device}
	var group errgroup.Group
	group.SetLimit(tablesAtOnce)
	for _, stored := range tables {
		group.Go(func() error {
			c.restore(ctx, stored)
			return ctx.Err()
		})
	}
	return group.Wait()
}

func (c *Catalog) restore(ctx context.Context, stored store.Table) {
	started, entry := time.Now(), binding{Name: stored.Name, Err: stored.Err}
	var chunks []*Chunk
	if entry.Err == nil {
		entry.Err = onOwnStream(c.disk.device, c.disk.device.Memory(), func(s *cuda.Stream) (err error) {
			chunks, err = c.readChunks(ctx, s, stored)
			return err
		})
	}
	if entry.Err == nil {
		entry.Table = TableOf(stored.Schema, chunks...)
		zerolog.Ctx(ctx).Info().Str("table", stored.Name).Int64("rows", entry.Table.rows).
			Dur("ms", time.Since(started).Round(time.Millisecond)).Msg("restored")
	} else {
		if releaseAll(chunks); ctx.Err() != nil {
			return
		}
		advice := "restart the server once that is put right"
		if errors.Is(entry.Err, store.ErrDamaged) {
			advice = "put the file back from a backup and restart the server, or drop or replace the table"
		}
		entry.Table = TableOf(stored.Schema)
		entry.Err = fmt.Errorf("table %q could not be restored: %w; %s", stored.Name, entry.Err, advice)
		zerolog.Ctx(ctx).Error().Msg(entry.Err.Error())
	}
	c.bind(entry)
}

// readChunks returns chunks for the caller to release, even after an error.
func (c *Catalog) readChunks(ctx context.Context, s *cuda.Stream, stored store.Table) (chunks []*Chunk, err error) {
	packer := c.packerAfter(nil)
	defer packer.Release()
	for rest := stored.Segments; len(rest) > 0 && err == nil; {
		file := rest[0].File
		r, failed := file.Open()
		if failed != nil {
			return chunks, failed
		}
		for ; len(rest) > 0 && rest[0].File == file && err == nil; rest = rest[1:] {
			var chunk *Chunk
			if chunk, err = readChunk(ctx, s, packer, r, stored.Schema, rest[0]); err == nil {
				chunks = append(chunks, chunk)
			}
		}
		r.Close()
	}
	return chunks, err
}

func readChunk(
	ctx context.Context, s *cuda.Stream, packer *Packer, r *store.Reader, schema types.Schema, segment store.Segment,
) (*Chunk, error) {
	if err := checkAppendable(allNullable(schema), r.Schema()); err != nil {
		return nil, fmt.Errorf("%w: a data file is not of this table: %s", store.ErrDamaged, err.Error())
	}
	columns := make([]*column.Column, len(schema.Fields))
	defer column.ReleaseAll(columns)
	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range columns {
		group.Go(func() error {
			if err := reading.Err(); err != nil {
				return err
			}
			return onOwnStream(s.Device(), s.Memory(), func(own *cuda.Stream) (err error) {
				columns[i], err = readColumn(own, r, segment, i)
				return err
			})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	rows, err := column.NewTable(column.RetainAll(columns)...)
	if err != nil {
		return nil, err
	}
	defer rows.Release()
	chunk, err := packer.Pack(ctx, s, rows)
	defer chunk.Release()
	if err := errors.Join(err, s.Sync()); err != nil {
		return nil, err
	}
	return chunk.savedAs(segment.File, segment.First), nil
}

// readColumn brings one column of a chunk from disk to the device.
func readColumn(s *cuda.Stream, r *store.Reader, segment store.Segment, i int) (*column.Column, error) {
	batches, err := r.Column(i, segment)
	if err != nil {
		return nil, err
	}
	t, err := column.FromRecords(s, types.Schema{Fields: r.Schema().Fields[i : i+1]}, batches...)
	if err != nil {
		return nil, err
	}
	defer t.Release()
	return t.Column(0).Retain(), nil
}
