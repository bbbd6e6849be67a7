package catalog

import (
	"context"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
	"warpflight/exec/store"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

// watchedFS counts the bytes that are written, and may stall before a rename.
type watchedFS struct {
	store.FS
	written  atomic.Int64
	renaming func()
}

func (w *watchedFS) Rename(from, to string) error {
	if w.renaming != nil {
		w.renaming()
	}
	if info, err := os.Stat(w.Path(from)); err == nil {
		w.written.Add(info.Size())
	}
	return w.FS.Rename(from, to)
}

func openDurable(t *testing.T, s *cuda.Stream, path string) (*Catalog, *watchedFS) {
	t.Helper()
	folder, err := store.Lock(path)
	require.NoError(t, err)
	c, watched := &Catalog{}, &watchedFS{FS: folder}
	require.NoError(t, c.Open(t.Context(), s.Device(), watched))
	t.Cleanup(c.Close)
	return c, watched
}

// upload saves the rows as they come, where put leaves that to the catalog.
func upload(ctx context.Context, s *cuda.Stream, c *Catalog, mode Mode, chunkRows int, values []string) error {
	b, err := NewBuilder(s, textSchema, chunkRows)
	if err != nil {
		return err
	}
	b.Packer = c.NewPacker("t")
	defer b.Packer.Release()
	defer b.Release()
	if err := b.Append(ctx, batchOf(values)); err != nil {
		return err
	}
	table, err := b.Finish(ctx)
	if err != nil {
		return err
	}
	defer table.Release()
	return c.Put(ctx, "t", mode, table)
}

func current(t *testing.T, s *cuda.Stream, c *Catalog) []string {
	t.Helper()
	table, err := c.Pin("t")
	require.NoError(t, err)
	defer table.Release()
	values, _ := read(t, s, table)
	return values
}

// reopened closes c, and returns the rows that a restart finds and the data files that were left.
func reopened(t *testing.T, s *cuda.Stream, c *Catalog, path string) (values, files []string) {
	t.Helper()
	c.Close()
	files, err := filepath.Glob(filepath.Join(path, "*.arrows"))
	require.NoError(t, err)
	c, _ = openDurable(t, s, path)
	return current(t, s, c), files
}

func TestAnUpdateSharesFilesAndLosesNoAppend(t *testing.T) {
	s, path := cudatest.Stream(t), t.TempDir()
	c, _ := openDurable(t, s, path)
	require.NoError(t, upload(t.Context(), s, c, Create, 2, texts(0, 6)))
	var appends errgroup.Group
	var kept *store.File
	own := cudatest.Stream(t)
	require.NoError(t, c.Update(t.Context(), "T", func(old *Table) (*Table, error) {
		appends.Go(func() error { return put(t.Context(), own, c, Append, texts(6, 1)) })
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		require.ErrorIs(t, c.Update(cancelled, "t", nil), context.Canceled)
		changed, err := column.FromRecord(s, batchOf(texts(3, 1)))
		require.NoError(t, err)
		defer changed.Release()
		kept = old.chunks[2].saved.File
		return TableOf(old.schema, plainChunk(nil, changed), old.chunks[2].Retain()), s.Sync()
	}))
	require.NoError(t, appends.Wait())
	require.Same(t, kept, c.entries["t"].Table.chunks[1].saved.File)
	values, files := reopened(t, s, c, path)
	require.Equal(t, texts(3, 4), values)
	require.Len(t, files, 3)
}

func TestReadersDoNotWaitForTheDisk(t *testing.T) {
	s := cudatest.Stream(t)
	c, fs := openDurable(t, s, t.TempDir())
	require.NoError(t, put(t.Context(), s, c, Create, texts(0, 1)))
	var seen []string
	fs.renaming = func() { seen = append(current(t, s, c), c.List()[0].Name) }
	require.NoError(t, put(t.Context(), s, c, Replace, texts(1, 1)))
	require.Equal(t, []string{"0", "t"}, seen)
}

func TestConcurrentSmallAppendsKeepFilesAndManifestsSmall(t *testing.T) {
	const workers, appends = 4, 60
	s, path := cudatest.Stream(t), t.TempDir()
	c, fs := openDurable(t, s, path)
	var g errgroup.Group
	for worker := range workers {
		own := cudatest.Stream(t)
		g.Go(func() (err error) {
			for i := 0; i < appends && err == nil; i++ {
				if err = upload(t.Context(), own, c, Append, 0, texts(worker*appends+i, 1)); err == nil {
					err = c.Coalesce(t.Context(), own, "t", 0)
				}
			}
			return err
		})
	}
	require.NoError(t, g.Wait())
	values, files := reopened(t, s, c, path)
	require.ElementsMatch(t, texts(0, workers*appends), values)
	require.Less(t, len(files), 12)
	require.Less(t, fs.written.Load(), int64(workers*appends*4096))
}

func TestChunksThatCannotBeJoinedAreNotWrittenAgainAndAgain(t *testing.T) {
	s, typ := cudatest.Stream(t), types.DictionaryOf(types.Int8, types.Of(types.String))
	typ.Ordered = true
	c, _ := openDurable(t, s, t.TempDir())
	var first *store.File
	for i := range 5 {
		index := array.NewInt8Builder(memory.DefaultAllocator)
		index.Append(0)
		coded := array.NewDictionaryArray(typ.Arrow(), index.NewArray(), batchOf(texts(i, 1)).Column(0))
		schema := types.Schema{Fields: []types.Field{types.Item(typ)}}
		table, err := build(t.Context(), s, 0, array.NewRecord(schema.Arrow(), []arrow.Array{coded}, 1))
		require.NoError(t, err)
		require.NoError(t, c.Put(t.Context(), "t", Append, table))
		table.Release()
		require.NoError(t, c.Coalesce(t.Context(), s, "t", 0))
		if i == 1 {
			first = c.entries["t"].Table.chunks[0].saved.File
		}
	}
	require.Same(t, first, c.entries["t"].Table.chunks[0].saved.File)
}

func TestAFailedUploadLeavesNoFile(t *testing.T) {
	s, path := cudatest.Stream(t), t.TempDir()
	c, _ := openDurable(t, s, path)
	cudatest.FailEachAllocation(t, s, func(s *cuda.Stream) error {
		if err := upload(t.Context(), s, c, Create, 2, texts(0, 5)); err != nil {
			return err
		}
		return c.Drop(t.Context(), "t")
	})
	require.NoError(t, upload(t.Context(), s, c, Create, 0, texts(0, 1)))
	require.ErrorIs(t, upload(t.Context(), s, c, Create, 0, texts(1, 1)), ErrExists)
	values, files := reopened(t, s, c, path)
	require.Equal(t, texts(0, 1), values)
	require.Len(t, files, 1)
}
