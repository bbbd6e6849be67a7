package cuda_test

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"warpflight/cuda"
)

const threads = 128

// preamble gives every test kernel an input, an output, a count and a spare word.
const preamble = `
using namespace wf;
struct Args { const u64* in; u64* out; u64 n; u64 extra; };
WF_FN u64 first() { return u64(block_index()) * BLOCK + thread_index(); }
WF_FN u64 stride() { return u64(grid_blocks()) * BLOCK; }
`

func source(name, body string) cuda.Source {
	return cuda.Source{Name: name, Threads: threads, Text: preamble + "WF_KERNEL(Args, a) {\n" + body + "\n}"}
}

func kernel(tb testing.TB, d *cuda.Device, name, body string) *cuda.Kernel {
	tb.Helper()
	k, err := d.Kernel(name, func() cuda.Source { return source(name, body) })
	require.NoError(tb, err)
	return k
}

// addKernel sets out[i] to in[i] + extra.
func addKernel(tb testing.TB, d *cuda.Device) *cuda.Kernel {
	tb.Helper()
	return kernel(tb, d, "add", `for (u64 i = first(); i < a.n; i += stride()) a.out[i] = load(a.in + i) + a.extra;`)
}

func args(in, out cuda.Ptr, n, extra int) []uint64 {
	return []uint64{uint64(in), uint64(out), uint64(n), uint64(extra)}
}

func asBytes(words []uint64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), len(words)*8)
}

// upload returns a copy of words that lasts until the test ends.
func upload(tb testing.TB, s *cuda.Stream, words []uint64) cuda.Ptr {
	tb.Helper()
	b, err := s.Alloc(int64(len(words)) * 8)
	require.NoError(tb, err)
	tb.Cleanup(b.Release)
	require.NoError(tb, s.Upload(b.Ptr(), asBytes(words)))
	return b.Ptr()
}

func zeros(tb testing.TB, s *cuda.Stream, n int) cuda.Ptr {
	tb.Helper()
	return upload(tb, s, make([]uint64, n))
}

func download(tb testing.TB, s *cuda.Stream, p cuda.Ptr, n int) []uint64 {
	tb.Helper()
	words := make([]uint64, n)
	require.NoError(tb, s.Download(asBytes(words), p))
	return words
}

// open returns a device that the test has to itself.
func open(tb testing.TB, o cuda.Options) (*cuda.Device, *cuda.Stream) {
	tb.Helper()
	d, err := cuda.Open(o)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, d.Close()) })
	s, err := d.NewStream()
	require.NoError(tb, err)
	return d, s
}
