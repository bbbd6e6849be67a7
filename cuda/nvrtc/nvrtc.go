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

	"warpflight/cuda/internal/fault"
	"warpflight/cuda/jit"
)

// Version is 100 times a major version of CUDA plus the minor version.
type Version int

func (v Version) String() string { return fmt.Sprintf("%d.%d", v/100, v%100) }

const (
	// Oldest is the first version with both kernel arguments of more than 4 KiB and the flag --minimal.
	Oldest Version = 1204
	// From caching on, NVRTC keeps a second copy of each kernel in the driver's cache unless told not to.
	caching Version = 1300
)

// hugeHeap gives a worker one heap of huge pages that never shrinks, which spares it most of its page faults.
const hugeHeap = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x2000000:" +
	"glibc.malloc.mmap_threshold=0x2000000:glibc.malloc.trim_threshold=0x40000000"

// Library is an NVRTC that workers can load.
type Library struct {
	Name    string // A path, or a name that the loader finds.
	Version Version
}

func (l Library) run(ctx context.Context, source string, flags ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args = append([]string{"warpflight-nvrtc", l.Name}, flags...)
	cmd.Env = append(os.Environ(), hugeHeap)
	return jit.Run(ctx, cmd, source)
}

// Compiler compiles for one architecture.
type Compiler struct {
	library Library
	flags   []string
}

// New returns a compiler for an architecture, such as 90 for sm_90, and a driver as Find takes it.
// If WARPFLIGHT_LINEINFO is set, its kernels carry line numbers for profilers and compute-sanitizer.
func New(architecture int, driver Version) (*Compiler, error) {
	l, err := Find(driver)
	if err != nil {
		return nil, err
	}
	flags := []string{
		fmt.Sprintf("--gpu-architecture=sm_%d", architecture), "--std=c++17", "--device-int128", "--fmad=false",
		"--device-as-default-execution-space", "--minimal",
	}
	if l.Version >= caching {
		flags = append(flags, "--no-cache")
	}
	if os.Getenv("WARPFLIGHT_LINEINFO") != "" {
		flags = append(flags, "--generate-line-info")
	}
	return &Compiler{l, flags}, nil
}

// Identity names the compiler's version, its flags and its target.
func (c *Compiler) Identity() string { return fmt.Sprint("nvrtc ", int(c.library.Version), c.flags) }

// Compile returns a cubin.
func (c *Compiler) Compile(ctx context.Context, source string) ([]byte, error) {
	cubin, err := c.library.run(ctx, source, c.flags...)
	if err != nil {
		return nil, fmt.Errorf("%w: NVRTC %s: %w", fault.ErrCompile, c.flags[0], err)
	}
	return cubin, nil
}
