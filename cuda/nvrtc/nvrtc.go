// Package nvrtc compiles CUDA C++ with NVIDIA's run-time compiler, which it loads on first use.
//
// It needs neither a GPU nor the CUDA toolkit's headers. A Compiler may be used from any number of
// goroutines.
package nvrtc

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static struct {
  int (*Version)(int*, int*);
  const char* (*GetErrorString)(int);
  int (*CreateProgram)(void**, const char*, const char*, int, const char* const*, const char* const*);
  int (*CompileProgram)(void*, int, const char* const*);
  int (*GetProgramLogSize)(void*, size_t*);
  int (*GetProgramLog)(void*, char*);
  int (*GetCUBINSize)(void*, size_t*);
  int (*GetCUBIN)(void*, char*);
  int (*DestroyProgram)(void**);
} api;

#define BIND(name) (api.name = dlsym(library, "nvrtc" #name))

static int wf_nvrtc_load(const char* path, int* major, int* minor, char* message, size_t message_bytes) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (library && BIND(Version) && BIND(GetErrorString) && BIND(CreateProgram) && BIND(CompileProgram) &&
      BIND(GetProgramLogSize) && BIND(GetProgramLog) && BIND(GetCUBINSize) && BIND(GetCUBIN) && BIND(DestroyProgram)) {
    api.Version(major, minor);
    return 1;
  }
  snprintf(message, message_bytes, "%s", dlerror());
  return 0;
}

static void wf_nvrtc_preload(const char* path) { dlopen(path, RTLD_NOW | RTLD_LOCAL); }

// Returns NULL and the cubin, or the name of the error and the compiler's log. The caller frees *output.
static const char* wf_nvrtc_compile(const char* source, int count, char** flags, char** output, size_t* bytes) {
  void* program;
  int status = api.CreateProgram(&program, source, "kernel.cu", 0, NULL, NULL);
  if (status) return api.GetErrorString(status);
  const int compiled = api.CompileProgram(program, count, (const char* const*)flags);
  status = (compiled ? api.GetProgramLogSize : api.GetCUBINSize)(program, bytes);
  if (!status) {
    enum { NVRTC_ERROR_OUT_OF_MEMORY = 1 };
    *output = calloc(*bytes + 1, 1);
    status = *output ? (compiled ? api.GetProgramLog : api.GetCUBIN)(program, *output) : NVRTC_ERROR_OUT_OF_MEMORY;
  }
  api.DestroyProgram(&program);
  return compiled || status ? api.GetErrorString(compiled ? compiled : status) : NULL;
}
*/
import "C"

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"unsafe"

	"warpflight/cuda/internal/fault"
)

// version is 100 times NVRTC's major version plus its minor version.
type version int

const (
	// oldest is the first version with both kernel arguments of more than 4 KiB and the flag --minimal.
	oldest version = 1204
	// From caching on, NVRTC keeps a second copy of each kernel in the driver's cache unless told not to.
	caching version = 1300
)

var load = sync.OnceValues(func() (version, error) {
	names := []string{"libnvrtc.so.13", "libnvrtc.so.12"}
	if path := os.Getenv("WARPFLIGHT_NVRTC"); path != "" {
		names = []string{path}
	}
	var reasons []string
	for _, name := range names {
		v, reason := open(name)
		if reason == "" {
			return v, nil
		}
		reasons = append(reasons, reason)
	}
	return 0, fmt.Errorf("%w: install NVRTC 12.4 or later (the CUDA toolkit has it, and so has the Python package "+
		"nvidia-cuda-nvrtc) and put libnvrtc.so on the loader's path or name the file in WARPFLIGHT_NVRTC: %s",
		fault.ErrNotInstalled, strings.Join(reasons, "; "))
})

func open(name string) (v version, reason string) {
	path := C.CString(name)
	defer C.free(unsafe.Pointer(path))
	var major, minor C.int
	var message [512]C.char
	if C.wf_nvrtc_load(path, &major, &minor, &message[0], C.size_t(len(message))) == 0 {
		return 0, C.GoString(&message[0])
	}
	if v = version(major*100 + minor); v < oldest {
		return 0, fmt.Sprintf("%s is version %d.%d", name, major, minor)
	}
	// NVRTC opens its builtins by name, and some wheels do not have it look beside itself.
	if folder := filepath.Dir(name); folder != "." {
		builtins := C.CString(filepath.Join(folder, fmt.Sprintf("libnvrtc-builtins.so.%d.%d", major, minor)))
		defer C.free(unsafe.Pointer(builtins))
		C.wf_nvrtc_preload(builtins)
	}
	return v, ""
}

// Compiler compiles for one architecture.
type Compiler struct {
	version version
	flags   []string
}

// New returns a compiler for an architecture, such as 90 for sm_90. If WARPFLIGHT_LINEINFO is set,
// its kernels carry line numbers for profilers and compute-sanitizer.
func New(architecture int) (*Compiler, error) {
	v, err := load()
	if err != nil {
		return nil, err
	}
	flags := []string{
		fmt.Sprintf("--gpu-architecture=sm_%d", architecture), "--std=c++17", "--device-int128", "--fmad=false",
		"--device-as-default-execution-space", "--minimal",
	}
	if v >= caching {
		flags = append(flags, "--no-cache")
	}
	if os.Getenv("WARPFLIGHT_LINEINFO") != "" {
		flags = append(flags, "--generate-line-info")
	}
	return &Compiler{v, flags}, nil
}

// Identity names the compiler's version, its flags and its target.
func (c *Compiler) Identity() string { return fmt.Sprint("nvrtc ", c.version, c.flags) }

// Compile returns a cubin.
func (c *Compiler) Compile(source string) ([]byte, error) {
	text := C.CString(source)
	defer C.free(unsafe.Pointer(text))
	flags := make([]*C.char, len(c.flags))
	for i, flag := range c.flags {
		flags[i] = C.CString(flag)
		defer C.free(unsafe.Pointer(flags[i]))
	}
	var output *C.char
	var bytes C.size_t
	failure := C.wf_nvrtc_compile(text, C.int(len(flags)), &flags[0], &output, &bytes)
	defer C.free(unsafe.Pointer(output))
	if failure != nil {
		return nil, fmt.Errorf("%w: NVRTC %s: %s\n%s", fault.ErrCompile, c.flags[0], C.GoString(failure), C.GoString(output))
	}
	return C.GoBytes(unsafe.Pointer(output), C.int(bytes)), nil
}
