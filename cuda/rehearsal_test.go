package cuda_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
)

// withEmptyCache returns the options of a device that has compiled nothing.
func withEmptyCache(t *testing.T) cuda.Options {
	t.Helper()
	o := cudatest.Options(t)
	o.CacheDir, o.CrossCompile = filepath.Join(t.TempDir(), "kernels"), nil
	return o
}

// countUp runs a kernel that replies n+1, and returns the reply. A rehearsal guesses n+10.
func countUp(s *cuda.Stream, n uint64) (uint64, error) {
	name := fmt.Sprint("after_", n)
	k, err := s.Kernel(name, func() cuda.Source { return source(name, fmt.Sprintf("*a.out = %d;", n+1)) })
	if err != nil {
		return 0, err
	}
	reply, err := s.Reply(1)
	if err != nil {
		return 0, err
	}
	reply.Guess(n + 10)
	if err := s.Launch(k, 1, 0, args(0, reply.Ptr(), 0, 0)); err != nil {
		return 0, err
	}
	words, err := reply.Wait()
	if err != nil {
		return 0, err
	}
	return words[0], nil
}

func TestRehearsalsKnowTheRepliesSoFarAndARestartHoldsNone(t *testing.T) {
	o := withEmptyCache(t)
	job := func(s *cuda.Stream) (seen [3]uint64) {
		var n uint64
		for i := range seen {
			var err error
			n, err = countUp(s, n)
			require.NoError(t, err)
			seen[i] = n
		}
		return seen
	}
	for _, want := range [][][3]uint64{{{10, 20, 30}, {1, 11, 21}, {1, 2, 12}}, nil} {
		_, s := open(t, o)
		var rehearsed [][3]uint64
		s.Serve(t.Context(), func(r *cuda.Stream) {
			require.True(t, r.Rehearsing())
			rehearsed = append(rehearsed, job(r))
		})
		for range 2 {
			require.Equal(t, [3]uint64{1, 2, 3}, job(s))
		}
		require.Equal(t, want, rehearsed)
	}
}

func TestARehearsalOrdersKernelsAndDoesNothingElse(t *testing.T) {
	o := withEmptyCache(t)
	d, s := open(t, o)
	p := upload(t, s, []uint64{5})
	var ended error
	s.Serve(t.Context(), func(r *cuda.Stream) {
		inUse := d.Memory().InUse()
		b, err := r.Alloc(1 << 30)
		require.NoError(t, err)
		defer b.Release()
		require.Equal(t, inUse, d.Memory().InUse())
		require.NoError(t, r.Fill(p, 0xff, 8))
		require.NoError(t, r.Upload(p, make([]byte, 8)))
		require.NoError(t, r.Copy(p, b.Ptr(), 8))
		require.Equal(t, []uint64{0}, download(t, r, p, 1))
		for ended == nil {
			ended = r.Launch(addKernel(t, r.Device()), 1, 0, args(p, p, 1, 1))
		}
	})
	_, err := countUp(s, 0)
	require.NoError(t, err)
	require.Error(t, ended)
	require.Equal(t, []uint64{5}, download(t, s, p, 1))
	require.Eventually(t, func() bool {
		entries, _ := os.ReadDir(o.CacheDir)
		return len(entries) == 2
	}, 5*time.Minute, 10*time.Millisecond)
}

func TestEachDoubtGetsARehearsalIfThereAreCoresToSpare(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for cores, want := range map[int][][2]bool{2: {{}}, 8: {{}, {true, false}, {false, true}}} {
		runtime.GOMAXPROCS(cores)
		_, s := open(t, withEmptyCache(t))
		var supposed [][2]bool
		s.Serve(t.Context(), func(r *cuda.Stream) { supposed = append(supposed, [2]bool{r.Supposing("a"), r.Supposing("b")}) })
		_, err := countUp(s, 0)
		require.NoError(t, err)
		require.Equal(t, want, supposed)
		require.False(t, s.Supposing("a"))
	}
}

func TestAJobStopsWaitingForTheCompiler(t *testing.T) {
	o := withEmptyCache(t)
	_, s := open(t, o)
	ctx, cancel := context.WithCancel(t.Context())
	s.Serve(ctx, func(*cuda.Stream) { cancel() })
	_, err := countUp(s, 0)
	require.ErrorIs(t, err, context.Canceled)

	o.CompileLimit = time.Nanosecond
	_, s = open(t, o)
	_, err = countUp(s, 1)
	require.ErrorIs(t, err, cuda.ErrCompileLimit)
	s.Serve(t.Context(), nil)
	_, err = countUp(s, 1)
	require.ErrorIs(t, err, cuda.ErrCompileLimit)
}
