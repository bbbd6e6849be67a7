package catalog

import (
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
	"warpflight/gpu/column"
	"warpflight/gpu/gputest"
)

func packable() []gputest.Values {
	return []gputest.Values{
		gputest.Col(gputest.Type("int64"), 1000, nil, 1255, 1001, 1002),
		gputest.Col(gputest.Type("string"), "b", "a", nil, "b", "b"),
	}
}

func TestSmallChunksArePackedOnlyAfterALargeOne(t *testing.T) {
	s, values := cudatest.Stream(t), packable()
	packer := (&Catalog{PackRows: 5}).NewPacker("t")
	defer packer.Release()
	pack := func(rows ...int) *Chunk {
		want := []gputest.Values{values[0].Take(rows), values[1].Take(rows)}
		chunk, err := packer.pack(t.Context(), s, gputest.Layout{Rand: gputest.Rand(t), Sliced: true, Junk: true}.Table(t, s, want...))
		require.NoError(t, err)
		t.Cleanup(chunk.Release)
		got := []gputest.Values{{Type: want[0].Type}, {Type: want[1].Type}}
		require.NoError(t, chunk.Unpack(t.Context(), s, 2, func(slice *column.Table, _ int) error {
			for i, c := range gputest.ReadTable(t, s, slice) {
				got[i].Rows = append(got[i].Rows, c.Rows...)
			}
			return nil
		}))
		require.Equal(t, want, got)
		return chunk
	}
	small, large, tail := pack(0, 1, 2), pack(0, 1, 2, 3, 4), pack(1, 2)
	for i := range values {
		require.True(t, small.Form(i).isPlain())
		require.Equal(t, 1, large.Form(i).Code.Width())
		require.Equal(t, 1, tail.Form(i).Code.Width())
	}
	require.Same(t, large.Form(1).Keys, tail.Form(1).Keys)
}

func TestPackingWithoutMemoryLeaksNothing(t *testing.T) {
	s := cudatest.Stream(t)
	table, memory := gputest.Layout{}.Table(t, s, packable()...), new(cudatest.Memory)
	for failAt := 1; ; failAt++ {
		memory.FailAt = memory.Allocations() + failAt
		packer := (&Catalog{PackRows: 1}).NewPacker("t")
		var err error
		for i := 0; i < 2 && err == nil; i++ { // The second finds keys to share.
			var chunk *Chunk
			chunk, err = packer.pack(t.Context(), s.WithMemory(memory), table)
			chunk.Release()
		}
		packer.Release()
		require.Zero(t, memory.InUse())
		if memory.Allocations() < memory.FailAt {
			require.NoError(t, err)
			return
		}
		require.ErrorIs(t, err, cuda.ErrOutOfMemory)
	}
}
