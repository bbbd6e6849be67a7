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
	macros, err := c.run("", "-dM", "-E", "-x", "c++", "-")
	if err != nil {
		return nil, fmt.Errorf("%w: the CPU device needs a C++ compiler (install g++, or name one in CXX): %w",
			fault.ErrNotInstalled, err)
	}
	c.identity = strings.Join(c.flags, " ") + "\n" + strings.Join(slices.Sorted(strings.Lines(macros)), "")
	return c, nil
}

// Identity names the compiler's version, its flags and the processor's features.
func (c *Compiler) Identity() string { return c.identity }

// Compile returns a shared library.
func (c *Compiler) Compile(source string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "warpflight-kernel-")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", fault.ErrCompile, err)
	}
	defer os.RemoveAll(dir)
	library := filepath.Join(dir, "kernel.so")
	// Linking the C++ library would take longer than compiling most kernels.
	if _, err := c.run(source, "-shared", "-nostdlib", "-o", library, "-x", "c++", "-", "-lm", "-lc", "-lgcc"); err != nil {
		return nil, fmt.Errorf("%w: %w", fault.ErrCompile, err)
	}
	return os.ReadFile(library)
}

func (c *Compiler) run(input string, args ...string) (string, error) {
	// Other callers may be waiting for this kernel, so no one caller's context may cancel it.
	cmd := exec.CommandContext(context.Background(), c.program, slices.Concat(c.flags, args)...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", c.program, err, output)
	}
	return string(output), nil
}
