package nvrtc_test

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"warpflight/cuda"
	"warpflight/cuda/nvrtc"
)

const source = `extern "C" __global__ void k(int* p) { *p = 1; }`

func compiler(t *testing.T) *nvrtc.Compiler {
	t.Helper()
	if os.Getenv("WARPFLIGHT_TEST_NVRTC") != "1" && os.Getenv("WARPFLIGHT_TEST_DEVICE") != "cuda" {
		t.Skip("needs NVRTC: set WARPFLIGHT_TEST_NVRTC=1")
	}
	c, err := nvrtc.New(90, 0)
	require.NoError(t, err)
	return c
}

// NVRTC replaces the signal handlers of its process, and the Go runtime dies of what it leaves.
func TestSignalsArriveDuringAndAfterCompiles(t *testing.T) {
	c, signals := compiler(t), make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	defer signal.Stop(signals)
	runtime.LockOSThread() // The signal must interrupt Go code.
	defer runtime.UnlockOSThread()
	var compiles errgroup.Group
	compile := func() error {
		_, err := c.Compile(t.Context(), source)
		return err
	}
	raise := func() {
		for _, s := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
			require.NoError(t, syscall.Tgkill(os.Getpid(), syscall.Gettid(), s))
			require.Equal(t, s, <-signals)
		}
	}
	for range 8 {
		compiles.Go(compile)
		compiles.Go(compile)
		require.NoError(t, compile())
		raise()
	}
	require.NoError(t, compiles.Wait())
	raise()
}

func TestCompileGivesACubinOrSaysWhyNot(t *testing.T) {
	c := compiler(t)
	cubin, err := c.Compile(t.Context(), source)
	require.NoError(t, err)
	require.Equal(t, "\x7fELF", string(cubin[:4]))

	_, err = c.Compile(t.Context(), "int f() { return undeclared; }")
	require.ErrorIs(t, err, cuda.ErrCompile)
	require.ErrorContains(t, err, "undeclared")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = c.Compile(ctx, source)
	require.ErrorIs(t, err, context.Canceled)
}
