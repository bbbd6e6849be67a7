package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"warpflight/cuda"
	"warpflight/exec/resident"
	"warpflight/exec/store"
	"warpflight/gpu/types"
)

// Open makes an empty catalog durable in folder, which it takes over, and lists the
// tables that are there. Their rows are read when they are first needed. It reports them to the logger in ctx. A table
// that cannot be read keeps its name and its files, and using it gives the reason.
// After an error only Close may follow.
func (c *Catalog) Open(ctx context.Context, device *cuda.Device, folder store.FS) error {
	dir, tables, err := store.Open(folder, *zerolog.Ctx(ctx))
	if err != nil {
		return err
	}
	c.disk = &disk{dir: dir, device: device}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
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
		chunks, entry.Err = c.listChunks(ctx, stored)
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

// listChunks checks the headers of a table's files. It returns chunks for the caller to release, even after an error.
func (c *Catalog) listChunks(ctx context.Context, stored store.Table) (chunks []*Chunk, _ error) {
	cache, mostBytes := resident.Of(c.disk.device), chunkBytes(c.disk.device.Memory(), 0)
	packs := false
	for _, segment := range stored.Segments {
		bytes, err := checkSegment(stored.Schema, segment)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return chunks, err
		}
		packs = packs || worthPacking(c.disk.device.Memory(), cmp.Or(c.PackRows, defaultPackRows), segment.Rows, bytes)
		// The server that wrote it may have had a larger budget.
		step := segment.Rows/(1+bytes/(mostBytes+mostBytes/chunkPieces)) + 1
		for start := int64(0); start < segment.Rows; start += step {
			rows := min(step, segment.Rows-start)
			chunk := newChunk(len(stored.Schema.Fields), int(rows), int64(float64(bytes)*float64(rows)/float64(segment.Rows)))
			for i := range chunk.columns {
				chunk.columns[i].cell = cache.Absent()
			}
			chunk.saved, chunk.continues = store.Segment{File: segment.File.Retain(), First: segment.First + start, Rows: rows}, start > 0
			chunk.setSource(chunk.saved, packs)
			chunks = append(chunks, chunk)
		}
	}
	return chunks, nil
}

// checkSegment returns about how many bytes the rows take.
func checkSegment(schema types.Schema, segment store.Segment) (int64, error) {
	r, err := segment.File.Open()
	if err != nil {
		return 0, err
	}
	defer r.Close()
	if err = checkAppendable(allNullable(schema), r.Schema()); err == nil && segment.First+segment.Rows > r.Rows() {
		err = errors.New("it has too few rows")
	}
	if err != nil {
		return 0, fmt.Errorf("%w: a data file is not of this table: %s", store.ErrDamaged, err.Error())
	}
	return int64(float64(segment.File.Bytes()) * float64(segment.Rows) / float64(r.Rows())), nil
}
