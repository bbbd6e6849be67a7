// Package nvrtc compiles CUDA C++ with NVIDIA's run-time compiler.
//
// It needs neither a GPU nor the CUDA toolkit's headers. A Compiler may be used from any number of
// goroutines. Each compilation has a process of its own (worker.c), because within one process NVRTC parses
// one source at a time, cannot be stopped, and replaces the signal handlers.
package nvrtc

// #cgo CFLAGS: -std=gnu11
// #cgo LDFLAGS: -ldl
import "C"

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"

	"warpflight/cuda/internal/fault"
	"warpflight/cuda/jit"
)

// version is 100 times NVRTC's major version plus its minor version.
type version int

const (
	// oldest is the first version with both kernel arguments of more than 4 KiB and the flag --minimal.
	oldest version = 1204
	// From caching on, NVRTC keeps a second copy of each kernel in the driver's cache unless told not to.
	caching version = 1300
)

// hugeHeap gives a worker one heap of huge pages that never shrinks, which spares it most of its page faults.
const hugeHeap = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x2000000:" +
	"glibc.malloc.mmap_threshold=0x2000000:glibc.malloc.trim_threshold=0x40000000"

// library is an NVRTC that workers can load.
type library struct {
	name    string
	version version
}

var find = sync.OnceValues(func() (library, error) {
	names := []string{"libnvrtc.so.13", "libnvrtc.so.12"}
	if path := os.Getenv("WARPFLIGHT_NVRTC"); path != "" {
		names = []string{path}
	}
	var reasons []string
	for _, name := range names {
		l, err := open(name)
		if err == nil {
			return l, nil
		}
		reasons = append(reasons, strings.ReplaceAll(err.Error(), "\n", ": "))
	}
	return library{}, fmt.Errorf("%w: install NVRTC 12.4 or later (the CUDA toolkit has it, and so has the Python package "+
		"nvidia-cuda-nvrtc) and put libnvrtc.so on the loader's path or name the file in WARPFLIGHT_NVRTC: %s",
		fault.ErrNotInstalled, strings.Join(reasons, "; "))
})

func open(name string) (library, error) {
	l := library{name: name}
	output, err := l.run(context.Background(), "")
	if err != nil {
		return l, err
	}
	v, err := strconv.Atoi(string(output))
	if l.version = version(v); err == nil && l.version < oldest {
		err = fmt.Errorf("%s is version %d.%d", name, v/100, v%100)
	}
	return l, err
}

func (l library) run(ctx context.Context, source string, flags ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args = append([]string{"warpflight-nvrtc", l.name}, flags...)
	cmd.Env = append(os.Environ(), hugeHeap)
	return jit.Run(ctx, cmd, source)
}

// Compiler compiles for one architecture.
type Compiler struct {
	library
	flags []string
}

// New returns a compiler for an architecture, such as 90 for sm_90. If WARPFLIGHT_LINEINFO is set,
// its kernels carry line numbers for profilers and compute-sanitizer.
func New(architecture int) (*Compiler, error) {
	l, err := find()
	if err != nil {
		return nil, err
	}
	flags := []string{
		fmt.Sprintf("--gpu-architecture=sm_%d", architecture), "--std=c++17", "--device-int128", "--fmad=false",
		"--device-as-default-execution-space", "--minimal",
	}
	if l.version >= caching {
		flags = append(flags, "--no-cache")
	}
	if os.Getenv("WARPFLIGHT_LINEINFO") != "" {
		flags = append(flags, "--generate-line-info")
	}
	return &Compiler{l, flags}, nil
}

// Identity names the compiler's version, its flags and its target.
func (c *Compiler) Identity() string { return fmt.Sprint("nvrtc ", c.version, c.flags) }

// Compile returns a cubin.
func (c *Compiler) Compile(ctx context.Context, source string) ([]byte, error) {
	cubin, err := c.run(ctx, source, c.flags...)
	if err != nil {
		return nil, fmt.Errorf("%w: NVRTC %s: %w", fault.ErrCompile, c.flags[0], err)
	}
	return cubin, nil
}
