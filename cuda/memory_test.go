package cuda_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
)

func TestAccounting(t *testing.T) {
	s := cudatest.Stream(t)
	pool := s.Device().Memory()
	pool.ResetPeak()
	before := pool.InUse()
	for _, size := range []int64{0, 1, 1 << 20, 17} {
		b, err := s.Alloc(size)
		require.NoError(t, err)
		require.NotZero(t, b.Ptr())
		require.Zero(t, b.Ptr()%256)
		require.Equal(t, size, b.Len())
		require.NoError(t, s.Fill(b.Ptr(), 0, (size+15)/16*16))
		b.Retain().Release()
		require.InDelta(t, before+size+32, pool.InUse(), 15)
		b.Release()
		require.Equal(t, before, pool.InUse())
		require.Panics(t, b.Release)
	}
	require.Equal(t, before+1<<20+32, pool.Peak())
}

func TestNilBuffer(t *testing.T) {
	var b *cuda.Buffer
	b.Release()
	require.Nil(t, b.Retain())
	require.Zero(t, b.Ptr())
	require.Zero(t, b.Len())
}

func TestOutOfMemoryLeavesTheDeviceUsable(t *testing.T) {
	s := cudatest.Stream(t)
	for _, size := range []int64{s.Device().Info().MemoryBytes, math.MaxInt64} {
		_, err := s.Alloc(size)
		require.ErrorIs(t, err, cuda.ErrOutOfMemory)
	}
	require.Equal(t, []uint64{3}, download(t, s, upload(t, s, []uint64{3}), 1))
}

func TestMemoryResource(t *testing.T) {
	m := &cudatest.Memory{Limit: 1500}
	s := cudatest.Stream(t).WithMemory(m)
	b, err := s.Alloc(1024)
	require.NoError(t, err)
	_, err = s.Alloc(1024)
	require.ErrorIs(t, err, cuda.ErrOutOfMemory)
	b.Release()
	require.Zero(t, m.InUse())
	require.EqualValues(t, 1024+32, m.Peak())
}

func TestFailEachAllocation(t *testing.T) {
	if testing.Short() {
		t.Skip("a short run refuses no allocation")
	}
	var reached []int
	cudatest.FailEachAllocation(t, cudatest.Stream(t), func(s *cuda.Stream) error {
		reached = append(reached, 0)
		for range 3 {
			b, err := s.Alloc(8)
			if err != nil {
				return err
			}
			b.Release()
			reached[len(reached)-1]++
		}
		return nil
	})
	require.Equal(t, []int{0, 1, 2, 3}, reached)
}
