package offload

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
	"warpflight/exec/store"
	"warpflight/gpu/column"
	"warpflight/gpu/gputest"
)

func newSpace(t *testing.T, s *cuda.Stream, hostBytes int64) *Space {
	t.Helper()
	dir := t.TempDir()
	space := New(s.Device(), hostBytes, dir)
	t.Cleanup(func() {
		left := space.Usage()
		require.Zero(t, left.HostBytes+left.DiskBytes)
		require.LessOrEqual(t, left.PinnedBytes, hostBytes)
		files, err := filepath.Glob(filepath.Join(dir, "*"))
		require.NoError(t, err)
		require.Empty(t, files)
		space.Close()
		require.Zero(t, space.Usage().PinnedBytes)
	})
	return space
}

func requireImage(t *testing.T, s *cuda.Stream, want []gputest.Values, image *Image) {
	t.Helper()
	columns, err := image.Load(s)
	require.NoError(t, err)
	defer column.ReleaseAll(columns)
	for i, c := range columns {
		gputest.RequireSame(t, want[i], gputest.Read(t, s, c))
	}
}

func TestEveryTypeComesBack(t *testing.T) {
	for _, hostBytes := range []int64{0, 256 << 10, 64 << 20} {
		t.Run(fmt.Sprint(hostBytes), func(t *testing.T) {
			s, rng := cudatest.Stream(t), gputest.Rand(t)
			space := newSpace(t, s, hostBytes)
			for _, rows := range []int{0, 1, 70, 300} {
				want := gputest.Generator{Rand: rng, Nulls: 0.2}.Table(gputest.AllTypes(), rows)
				table := gputest.Layout{Rand: rng, Sliced: true, Junk: true}.Table(t, s, want...)
				image, err := space.Store(s, table.Columns()...)
				require.NoError(t, err)
				defer image.Release()
				requireImage(t, s, want, image)
				if !image.OnDisk() {
					moved, err := image.MoveToDisk()
					require.NoError(t, err)
					defer moved.Release()
					requireImage(t, s, want, moved)
				}
			}
			require.Equal(t, hostBytes > 0, space.Usage().HostBytes > 0)
		})
	}
}

func TestASliceTakesOnlyItsRows(t *testing.T) {
	s := cudatest.Stream(t)
	values := gputest.Generator{Rand: gputest.Rand(t), Nulls: 0.1}.Column(gputest.Type("string"), 300_000)
	whole := gputest.Upload(t, s, values)
	for _, hostBytes := range []int64{0, 8 << 20} {
		for _, rows := range []int{10, 290_000} {
			slice, err := whole.Slice(9_001, rows)
			require.NoError(t, err)
			image, err := newSpace(t, s, hostBytes).Store(s, slice)
			slice.Release()
			require.NoError(t, err)
			require.Less(t, image.Bytes(), int64(4096+100*rows))
			requireImage(t, s, []gputest.Values{{Type: values.Type, Rows: values.Rows[9_001:][:rows]}}, image)
			image.Release()
		}
	}
}

func TestFaultsOfTheDisk(t *testing.T) {
	s := cudatest.Stream(t)
	c := gputest.Upload(t, s, gputest.Generator{Rand: gputest.Rand(t)}.Column(gputest.Type("int64"), 100))
	space := newSpace(t, s, 0)
	_, err := space.StoreIn(Host, s, c)
	require.ErrorIs(t, err, ErrNoRoom)

	image, err := space.Store(s, c)
	require.NoError(t, err)
	defer image.Release()
	cudatest.FailEachAllocation(t, s, func(s *cuda.Stream) error {
		columns, err := image.Load(s)
		column.ReleaseAll(columns)
		return err
	})
	_, err = space.disk.file.WriteAt([]byte("damage"), 17)
	require.NoError(t, err)
	_, err = image.Load(s)
	require.ErrorIs(t, err, store.ErrDamaged)

	missing := New(s.Device(), 0, filepath.Join(t.TempDir(), "missing"))
	defer missing.Close()
	_, err = missing.Store(s, c)
	require.ErrorContains(t, err, "missing")
}

func TestFreedExtentsJoinAgain(t *testing.T) {
	rng, all := gputest.Rand(t), extent{0, 1 << 20}
	free, taken := freeList{all}, []extent{}
	for range 2000 {
		if e := free.take(1+rng.Int64N(9000), 100); e.size > 0 {
			for _, other := range taken {
				require.True(t, e.start+e.size <= other.start || other.start+other.size <= e.start)
			}
			taken = append(taken, e)
		}
		if i := rng.IntN(2 * len(taken)); i < len(taken) {
			free.put(taken[i])
			taken[i], taken = taken[len(taken)-1], taken[:len(taken)-1]
		}
	}
	for _, e := range taken {
		free.put(e)
	}
	require.Equal(t, freeList{all}, free)
}
