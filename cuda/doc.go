// Package cuda runs kernels on a device: an NVIDIA GPU, the CPU, or a simulator of a GPU for tests.
//
// A kernel is C++ source, compiled when first needed and cached in memory and on disk; package
// platform lists what it may use. Work is queued on a Stream and runs in order. A Device, its
// Kernels and its Buffers may be shared between goroutines; a Stream serves one at a time. A job that
// needs many kernels has them compiled side by side, by letting its stream rehearse it (Stream.Serve).
//
// Device memory is released explicitly. Addresses are opaque, and no device ever holds a pointer to
// Go memory. The package knows nothing of columns or types.
package cuda
