package recycle

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func keep(r *Bin, stream uintptr, address uint64, bytes int64) []Block {
	r.Add(address, bytes)
	return r.Put(stream, address)
}

func TestABinTakesTheClosestFit(t *testing.T) {
	r := New(1 << 20)
	keep(r, 1, 0xA00, 8800)
	keep(r, 1, 0xB00, 8200)
	keep(r, 1, 0xC00, 16000)
	require.Zero(t, r.Take(1, 16001))
	require.EqualValues(t, 0xB00, r.Take(1, 8000))
	require.EqualValues(t, 0xA00, r.Take(1, 8000))
	require.Zero(t, r.Take(1, 8000), "half of the last block would be wasted")

	r.Put(1, 0xA00)
	require.EqualValues(t, 0xA00, r.Take(1, 8800), "a block keeps its true size")
}

func TestABinCrossesStreamsOnlyAfterAWait(t *testing.T) {
	r := New(1 << 20)
	keep(r, 1, 0xA00, 100)
	require.Zero(t, r.Take(2, 100))
	require.NoError(t, r.During(1, func() error {
		keep(r, 1, 0xB00, 100)
		return nil
	}))
	require.EqualValues(t, 0xA00, r.Take(2, 100))
	require.Zero(t, r.Take(2, 100), "this one was freed after the wait began")
}

func TestABinIsBounded(t *testing.T) {
	r := New(1000)
	require.Len(t, keep(r, 1, 0xA00, 1001), 1)
	require.Empty(t, keep(r, 1, 0xB00, 600))
	require.EqualValues(t, 0xB00, keep(r, 1, 0xC00, 600)[0].Address)
	r = New(1 << 20)
	for i := range 2 * spareBlocks {
		keep(r, 1, uint64(i+1), 1)
	}
	require.Len(t, r.Empty(), spareBlocks)
	require.Zero(t, r.Take(1, 1))
}

func TestABinKeepsWithinABudget(t *testing.T) {
	r := New(1 << 20)
	r.SetBudget(10_000)
	r.Add(1, 3000)
	keep(r, 0, 2, 2000)
	keep(r, 0, 3, 2000)
	require.Empty(t, r.MakeRoom(3000))
	require.Equal(t, []Block{{Address: 2, bytes: 2000, freedAt: 1}}, r.MakeRoom(3001))
	require.Empty(t, r.MakeRoom(5000))
	require.Len(t, r.MakeRoom(20_000), 1)
}
