package cuda_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
)

func TestParseKind(t *testing.T) {
	for name, want := range map[string]cuda.Kind{"auto": cuda.Auto, "cuda": cuda.CUDA, "cpu": cuda.CPU} {
		got, err := cuda.ParseKind(name)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for _, name := range []string{"", "simulated", "GPU"} {
		_, err := cuda.ParseKind(name)
		require.ErrorIs(t, err, cuda.ErrInvalidArgument)
	}
}

func TestAutoTakesTheCPUOnlyWithoutAGPU(t *testing.T) {
	want := cuda.CUDA
	if gpu, err := cuda.Open(cuda.Options{Kind: cuda.CUDA}); errors.Is(err, cuda.ErrNoDevice) {
		want = cuda.CPU
	} else {
		require.NoError(t, err)
		require.NoError(t, gpu.Close())
	}
	d, _ := open(t, cuda.Options{})
	require.Equal(t, want, d.Info().Kind)
}

func TestMissingCompilerSaysWhatToInstall(t *testing.T) {
	t.Setenv("CXX", filepath.Join(t.TempDir(), "absent"))
	_, err := cuda.Open(cuda.Options{Kind: cuda.CPU})
	require.ErrorIs(t, err, cuda.ErrNotInstalled)
	require.ErrorContains(t, err, "install g++")
}

func TestBadSource(t *testing.T) {
	d := cudatest.Device(t)
	_, err := d.Kernel("broken", func() cuda.Source { return source("broken", "undeclared();") })
	require.ErrorIs(t, err, cuda.ErrCompile)
	require.ErrorContains(t, err, "undeclared")

	for _, s := range []cuda.Source{{Name: "a b", Threads: 32}, {Name: "a", Threads: 33}, {Name: "a"}} {
		_, err = d.Kernel("broken", func() cuda.Source { return s })
		require.ErrorIs(t, err, cuda.ErrInvalidArgument)
	}
}

func TestCrossCompileCatchesHostOnlySource(t *testing.T) {
	if len(cudatest.Options(t).CrossCompile) == 0 {
		t.Skip("needs NVRTC: set WARPFLIGHT_TEST_NVRTC=1")
	}
	_, err := cudatest.Device(t).Kernel("host_only", func() cuda.Source { return source("host_only", "*a.out = WF_HOST;") })
	require.ErrorIs(t, err, cuda.ErrCompile)
	require.ErrorContains(t, err, "NVRTC")
}

func TestKernelsComeBackFromDisk(t *testing.T) {
	o := withEmptyCache(t)
	var files []os.FileInfo
	for range 2 {
		d, s := open(t, o)
		p := upload(t, s, []uint64{1, 0})
		require.NoError(t, s.Launch(addKernel(t, d), 1, 0, args(p, p+8, 1, 2)))
		require.Equal(t, []uint64{1, 3}, download(t, s, p, 2))

		entries, err := os.ReadDir(o.CacheDir)
		require.NoError(t, err)
		require.Len(t, entries, 1)
		info, err := entries[0].Info()
		require.NoError(t, err)
		files = append(files, info)
	}
	require.True(t, os.SameFile(files[0], files[1]))
}

func TestAKernelIsUnloadedWhenNothingHoldsIt(t *testing.T) {
	o := withEmptyCache(t)
	if o.Kind == cuda.CUDA {
		t.Skip("only kernels of the host show among the mappings of the process")
	}
	d, err := cuda.Open(o)
	require.NoError(t, err)
	mapped := func() bool {
		runtime.GC()
		maps, err := os.ReadFile("/proc/self/maps")
		return err != nil || strings.Contains(string(maps), o.CacheDir)
	}
	k := addKernel(t, d)
	require.NoError(t, d.Close())
	require.True(t, mapped())
	runtime.KeepAlive(k)
	require.Eventually(t, func() bool { return !mapped() }, time.Minute, 10*time.Millisecond)
}

func TestClosedDevice(t *testing.T) {
	d, s := open(t, cudatest.Options(t))
	b, err := s.Alloc(8)
	require.NoError(t, err)
	require.NoError(t, d.Close())
	b.Release()
	require.ErrorIs(t, s.Sync(), cuda.ErrClosed)
	require.NoError(t, s.Close())
	_, err = d.NewStream()
	require.ErrorIs(t, err, cuda.ErrClosed)
}
