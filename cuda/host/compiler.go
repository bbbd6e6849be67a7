package host

import (
	"cmp"
	"context"
	_ "embed" // The ABI is part of the binary.
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"warpflight/cuda/internal/fault"
	"warpflight/cuda/jit"
)

// ABI is the C source that must precede a kernel's platform header.
//
//go:embed abi.h
var ABI string

// Compiler builds kernels as shared libraries with the program that CXX names, or with c++.
type Compiler struct {
	program  string
	flags    []string
	identity string
}

// NewCompiler finds the compiler. Kernels for the simulated device get less optimisation, as tests
// spend longer building them than running them.
func NewCompiler(simulated bool) (*Compiler, error) {
	c := &Compiler{
		program: cmp.Or(os.Getenv("CXX"), "c++"),
		flags: []string{
			"-std=c++17", "-pipe", "-fPIC", "-fvisibility=hidden", "-nostdinc", "-march=native", "-ffp-contract=off",
			"-fno-strict-aliasing", "-fwrapv", "-fno-math-errno", "-fno-exceptions", "-fno-rtti", "-Werror=return-type",
		},
	}
	if simulated {
		c.flags = append(c.flags, "-Og", "-fsanitize=alignment", "-fno-sanitize-recover=alignment")
	} else {
		c.flags = append(c.flags, "-O2")
	}
	// The predefined macros name the compiler's version and every feature that -march=native turned on.
	macros, err := c.run(context.Background(), os.TempDir(), "", "-dM", "-E", "-x", "c++", "-")
	if err != nil {
		return nil, fmt.Errorf("%w: the CPU device needs a C++ compiler (install g++, or name one in CXX): %w",
			fault.ErrNotInstalled, err)
	}
	c.identity = strings.Join(c.flags, " ") + "\n" + strings.Join(slices.Sorted(strings.Lines(string(macros))), "")
	return c, nil
}

// Identity names the compiler's version, its flags and the processor's features.
func (c *Compiler) Identity() string { return c.identity }

// Version returns the first line that the compiler says of itself.
func (c *Compiler) Version(ctx context.Context) (string, error) {
	output, err := c.run(ctx, os.TempDir(), "", "--version")
	line, _, _ := strings.Cut(string(output), "\n")
	return line, err
}

// Compile returns a shared library.
func (c *Compiler) Compile(ctx context.Context, source string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "warpflight-kernel-")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", fault.ErrCompile, err)
	}
	defer os.RemoveAll(dir)
	library := filepath.Join(dir, "kernel.so")
	// Linking the C++ library would take longer than compiling most kernels.
	if _, err := c.run(ctx, dir, source, "-shared", "-nostdlib", "-o", library, "-x", "c++", "-", "-lm", "-lc", "-lgcc"); err != nil {
		return nil, fmt.Errorf("%w: %w", fault.ErrCompile, err)
	}
	return os.ReadFile(library)
}

// run has the compiler keep its temporary files in dir, as it cannot remove them if it is killed.
func (c *Compiler) run(ctx context.Context, dir, input string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, c.program, slices.Concat(c.flags, args)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+dir)
	output, err := jit.Run(ctx, cmd, input)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.program, err)
	}
	return output, nil
}
