package catalog

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

var textSchema = types.Schema{Fields: []types.Field{{Name: "text", Type: types.Of(types.String)}}}

func texts(first, count int) []string {
	values := make([]string, count)
	for i := range values {
		values[i] = strconv.Itoa(first + i)
	}
	return values
}

func batchOf(values []string) arrow.Record {
	b := array.NewStringBuilder(memory.DefaultAllocator)
	b.AppendValues(values, nil)
	return array.NewRecord(textSchema.Arrow(), []arrow.Array{b.NewArray()}, int64(len(values)))
}

func build(ctx context.Context, s *cuda.Stream, chunkRows int, batches ...arrow.Record) (*Table, error) {
	schema, err := types.SchemaFromArrow(batches[0].Schema())
	if err != nil {
		return nil, err
	}
	b, err := NewBuilder(s, schema, chunkRows)
	if err != nil {
		return nil, err
	}
	defer b.Release()
	for _, batch := range batches {
		if err := b.Append(ctx, batch); err != nil {
			return nil, err
		}
	}
	return b.Finish(ctx)
}

func put(ctx context.Context, s *cuda.Stream, c *Catalog, mode Mode, values []string) error {
	table, err := build(ctx, s, 0, batchOf(values))
	if err != nil {
		return err
	}
	defer table.Release()
	return c.Put(ctx, "t", mode, table)
}

// read returns the values and the size of each chunk.
func read(t *testing.T, s *cuda.Stream, table *Table) (values []string, sizes []int) {
	t.Helper()
	require.NoError(t, table.Unpack(t.Context(), s, DefaultChunkRows, func(chunk *column.Table, n int) error {
		texts, err := chunk.Column(0).ToArrow(s, memory.DefaultAllocator)
		require.NoError(t, err)
		for row := range n {
			values = append(values, texts.ValueStr(row))
		}
		sizes = append(sizes, n)
		return nil
	}))
	require.EqualValues(t, len(values), table.NumRows())
	return values, sizes
}

func pin(t *testing.T, c *Catalog) *Table {
	t.Helper()
	table, err := c.Pin("T")
	require.NoError(t, err)
	t.Cleanup(table.Release)
	return table
}

func TestBatchesAreJoinedAndSplitIntoChunks(t *testing.T) {
	s := cudatest.Stream(t)
	table, err := build(t.Context(), s, 10, batchOf(texts(0, 3)), batchOf(nil), batchOf(texts(3, 1)), batchOf(texts(4, 28)))
	require.NoError(t, err)
	defer table.Release()
	values, sizes := read(t, s, table)
	require.Equal(t, texts(0, 32), values)
	require.Equal(t, []int{10, 10, 10, 2}, sizes)
}

func TestPiecesBecomeOneChunkOrFailCleanly(t *testing.T) {
	want := []string{strings.Repeat("a", stageBytes), "b", "c"}
	cudatest.FailEachAllocation(t, cudatest.Stream(t), func(s *cuda.Stream) error {
		table, err := build(t.Context(), s, 0, batchOf(want[:1]), batchOf(want[1:]))
		if err == nil {
			defer table.Release()
			values, sizes := read(t, s, table)
			require.Equal(t, want, values)
			require.Equal(t, []int{3}, sizes)
		}
		return err
	})
}

func TestABigDictionaryIsNotUploadedForEveryBatch(t *testing.T) {
	s, typ := cudatest.Stream(t), types.DictionaryOf(types.Int8, types.Of(types.String))
	index := array.NewInt8Builder(memory.DefaultAllocator)
	index.Append(0)
	column := array.NewDictionaryArray(typ.Arrow(), index.NewArray(), batchOf([]string{strings.Repeat("k", 2*stageBytes)}).Column(0))
	batches := make([]arrow.Record, 50)
	for i := range batches {
		batches[i] = array.NewRecord(types.Schema{Fields: []types.Field{types.Item(typ)}}.Arrow(), []arrow.Array{column}, 1)
	}
	s.Device().Memory().ResetPeak()
	table, err := build(t.Context(), s, 0, batches...)
	require.NoError(t, err)
	defer table.Release()
	require.Less(t, s.Device().Memory().Peak(), int64(3*stageBytes))
}

func TestAPinnedVersionOutlivesChanges(t *testing.T) {
	s, c := cudatest.Stream(t), &Catalog{}
	require.NoError(t, put(t.Context(), s, c, Create, texts(0, 2)))
	first := pin(t, c)
	require.ErrorIs(t, put(t.Context(), s, c, Create, texts(9, 1)), ErrExists)
	require.NoError(t, put(t.Context(), s, c, Append, texts(2, 2)))
	second := pin(t, c)
	require.NoError(t, put(t.Context(), s, c, Replace, texts(0, 1)))
	third := pin(t, c)
	require.NoError(t, c.Drop(t.Context(), "t"))
	require.ErrorIs(t, c.Drop(t.Context(), "t"), ErrNotFound)
	for rows, table := range map[int]*Table{2: first, 4: second, 1: third} {
		values, _ := read(t, s, table)
		require.Equal(t, texts(0, rows), values)
	}
}

func TestConcurrentAppendsAndCoalescingLoseNoRow(t *testing.T) {
	const workers, appends = 4, 50
	s, c := cudatest.Stream(t), &Catalog{}
	defer c.Close()
	var g errgroup.Group
	for worker := range workers {
		own := cudatest.Stream(t)
		g.Go(func() error {
			for i := range appends {
				if err := put(t.Context(), own, c, Append, texts(worker*appends+i, 1)); err != nil {
					return err
				}
				if err := c.Coalesce(t.Context(), own, "t", 0); err != nil {
					return fmt.Errorf("coalesce: %w", err)
				}
			}
			return nil
		})
	}
	require.NoError(t, g.Wait())
	require.NoError(t, c.Coalesce(t.Context(), s, "t", 0))
	values, sizes := read(t, s, pin(t, c))
	require.ElementsMatch(t, texts(0, workers*appends), values)
	require.Less(t, len(sizes), 20)
}
