package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"warpflight/cuda"
	"warpflight/exec/parquetio"
	"warpflight/gpu/types"
)

const (
	// tablesAtOnce bounds the device memory of chunks that are not finished.
	tablesAtOnce     = 3
	progressInterval = 2 * time.Second
)

// Load adds read-only tables from Parquet and Arrow IPC files, and reports them
// to the logger in ctx. A file is a table named after it. In a folder each file
// is a table, and each subfolder is one table of all the files below it. A
// folder of key=value subfolders, or of part files, is itself one table.
func (c *Catalog) Load(ctx context.Context, s *cuda.Stream, path string, chunkRows int) error {
	sources, err := findTables(path)
	if err != nil {
		return fmt.Errorf("load %s: %w", path, err)
	}
	l := &loader{catalog: c, chunkRows: chunkRows, cores: make(chan *parquetio.Scratch, runtime.GOMAXPROCS(0))}
	for range cap(l.cores) {
		l.cores <- new(parquetio.Scratch)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(tablesAtOnce)
	var skipped atomic.Int64
	turns := map[string]*sync.Mutex{} // Of two sources of one name, the second is the one to fail.
	for _, source := range sources {
		turn := cmp.Or(turns[source.name], new(sync.Mutex))
		turns[source.name] = turn
		turn.Lock()
		group.Go(func() error {
			defer turn.Unlock()
			own, err := s.Device().NewStream()
			if err != nil {
				return err
			}
			err = errors.Join(l.table(ctx, own.WithMemory(s.Memory()), source), own.Close())
			if errors.Is(err, errNotATable) && source.optional {
				zerolog.Ctx(ctx).Warn().Msgf("skipped %v", err)
				skipped.Add(1)
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("load %w", err)
	}
	if int(skipped.Load()) == len(sources) {
		return fmt.Errorf("load %s: %w: the folder has no Parquet or Arrow IPC files", path, types.ErrInvalidArgument)
	}
	return nil
}

// loader is what the tables of one Load share.
type loader struct {
	catalog   *Catalog
	chunkRows int
	cores     chan *parquetio.Scratch // whoever decodes a part holds one
}

// tableLoad is one table on its way in.
type tableLoad struct {
	*loader
	source     tableSource
	partitions partitions
	b          *Builder
	reported   time.Time
}

func (l *loader) table(ctx context.Context, s *cuda.Stream, source tableSource) error {
	started := time.Now()
	if err := l.catalog.checkNotStored(source); err != nil {
		return err
	}
	partitions, err := newPartitions(source.files)
	if err != nil {
		return err
	}
	t := &tableLoad{loader: l, source: source, partitions: partitions, reported: started}
	var schema types.Schema
	for i, file := range source.files {
		if schema, err = t.addSchema(ctx, schema, i); err != nil {
			return fmt.Errorf("%s: %w", file.path, err)
		}
	}
	if t.b, err = NewBuilder(s, schema, l.chunkRows); err != nil {
		return fmt.Errorf("%s: %w", source.path, err)
	}
	t.b.Packer = l.catalog.packerAfter(nil)
	defer t.b.Packer.Release()
	defer t.b.Release()
	for i, file := range source.files {
		if err := t.file(ctx, i); err != nil {
			return t.blame(file.path, err)
		}
	}
	table, err := t.b.Finish(ctx)
	if err == nil {
		defer table.Release()
		err = l.catalog.put(ctx, binding{Name: source.name, Table: table, ReadOnly: true}, Create)
	}
	if err != nil {
		return t.blame(source.path, err)
	}
	zerolog.Ctx(ctx).Info().Str("table", source.name).Int64("rows", table.NumRows()).Int("files", len(source.files)).
		Dur("ms", time.Since(started).Round(time.Millisecond)).Msg("loaded")
	return nil
}

// checkNotStored refuses a source whose name a table of the data directory has.
func (c *Catalog) checkNotStored(source tableSource) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry, ok := c.entries[source.name]; ok && !entry.ReadOnly {
		return fmt.Errorf("%s: %w: %q is in the data directory; rename the file, or start without it and drop the table",
			source.path, ErrExists, source.name)
	}
	return nil
}

// blame names path in err, unless a job failed, which names its own file.
func (t *tableLoad) blame(path string, err error) error {
	if t.b.failed != nil {
		return t.b.failed
	}
	return fmt.Errorf("%s: %w", path, err)
}

// addSchema returns a schema for one file and for those before it, whose schema is given.
func (t *tableLoad) addSchema(ctx context.Context, before types.Schema, index int) (types.Schema, error) {
	f, err := os.Open(t.source.files[index].path)
	if err != nil {
		return before, err
	}
	defer func() { _ = f.Close() }() // It was only read.
	r, err := openReader(f)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return before, err
	}
	schema, _ := t.partitions.extend(r.Schema(), index)
	if index == 0 {
		return schema, nil
	}
	return unify(before, schema)
}

// file starts the jobs that read one file.
func (t *tableLoad) file(ctx context.Context, index int) error {
	f, err := os.Open(t.source.files[index].path)
	if err != nil {
		return err
	}
	var readers atomic.Int64
	readers.Add(1)
	leave := func() {
		if readers.Add(-1) == 0 {
			_ = f.Close() // It was only read.
		}
	}
	defer leave()
	r, err := openReader(f)
	if err != nil {
		return err
	}
	schema, addPartitions := t.partitions.extend(r.Schema(), index)
	if _, err := unify(t.b.schema, schema); err != nil { // The file may have changed since.
		return err
	}
	extend := func(batch arrow.Record) arrow.Record { return typeNulls(addPartitions(batch), t.b.schema) }
	t.b.origin = f.Name()
	var share float64 // of the file that came before
	add := func(batch arrow.Record) error {
		t.report(ctx, index, share)
		return t.b.Append(ctx, extend(batch))
	}
	parquet, ok := r.(*parquetio.Reader)
	if !ok {
		return cmp.Or(r.Each(add), t.b.staged.flush(ctx))
	}
	for i, part := range parquet.Parts() {
		share = float64(i) / float64(len(parquet.Parts()))
		t.report(ctx, index, share)
		if part.Large() {
			err = cmp.Or(part.Each(nil, add), t.b.staged.flush(ctx))
		} else {
			readers.Add(1)
			t.b.start(0, leave, func(s *cuda.Stream, pieces *[]*Chunk) error { return t.part(ctx, s, part, extend, pieces) })
			err = t.b.collect(ctx, 2*cap(t.cores))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// part decodes, validates and uploads a part of a file.
func (t *tableLoad) part(ctx context.Context, s *cuda.Stream, part parquetio.Part, extend func(arrow.Record) arrow.Record, pieces *[]*Chunk) error {
	scratch := <-t.cores
	defer func() {
		scratch.Recycle()
		t.cores <- scratch
	}()
	if err := ctx.Err(); err != nil {
		return err
	}
	staged := t.b.newStage(func(ctx context.Context, l load) error {
		defer l.release()
		return l.upload(ctx, s, t.b.schema, pieces)
	})
	err := part.Each(scratch, func(batch arrow.Record) error {
		err := staged.add(ctx, extend(batch))
		if len(staged.batches) == 0 {
			scratch.Recycle()
		}
		return err
	})
	if err == nil {
		err = staged.flush(ctx)
	}
	return err
}

// report logs, now and then, that a share of the given file has been reached.
func (t *tableLoad) report(ctx context.Context, file int, share float64) {
	if time.Since(t.reported) >= progressInterval {
		t.reported = time.Now()
		percent := 100 * (float64(file) + share) / float64(len(t.source.files))
		zerolog.Ctx(ctx).Info().Str("table", t.source.name).Int("percent", int(percent)).Msg("loading")
	}
}
