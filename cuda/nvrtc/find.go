package nvrtc

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"warpflight/cuda/internal/fault"
)

// names are those of the major versions that we know, newest first.
var names = []string{"libnvrtc.so.13", "libnvrtc.so.12"}

// layouts are where each way to install NVRTC puts it, below its prefix.
var layouts = []string{
	"lib*",                                  // conda and the toolkit
	"lib*/python3*/*-packages/nvidia/*/lib", // the wheels: cu13, and cuda_nvrtc for CUDA 12
	"nvidia/*/lib",                          // the wheels, in a folder of PYTHONPATH
}

var found sync.Map // from a driver's Version to its Library

// Find returns the first NVRTC whose kernels can be loaded by a driver that supports this version of CUDA.
// For 0, any will do.
func Find(driver Version) (Library, error) {
	if l, ok := found.Load(driver); ok {
		return l.(Library), nil
	}
	named := os.Getenv("WARPFLIGHT_NVRTC")
	candidates := []string{named}
	if named == "" {
		candidates = slices.Concat(names, installed())
	}
	var reasons string
	for _, name := range candidates {
		l, err := open(name)
		switch {
		case err != nil && named == "" && slices.Contains(names, name):
			// It is not on the loader's path, which needs no saying.
		case err != nil:
			reasons += "; " + strings.ReplaceAll(err.Error(), "\n", ": ")
		case l.Version < Oldest:
			reasons += fmt.Sprintf("; %s is version %s", name, l.Version)
		case driver != 0 && l.Version/100 > driver/100:
			reasons += fmt.Sprintf("; %s is version %s, too new for a driver of CUDA %s", name, l.Version, driver)
		default:
			found.Store(driver, l)
			return l, nil
		}
	}
	wheel, conda := "nvidia-cuda-nvrtc", "cuda-nvrtc"
	if driver/100 == Oldest/100 {
		wheel, conda = "nvidia-cuda-nvrtc-cu12", "cuda-nvrtc=12"
	}
	return Library{}, fmt.Errorf("%w: a GPU needs NVRTC %s or later: run `pip install %s` or `conda install -c conda-forge %s`, "+
		"install the CUDA toolkit, or name the library in WARPFLIGHT_NVRTC%s", fault.ErrNotInstalled, Oldest, wheel, conda, reasons)
}

func open(name string) (Library, error) {
	l := Library{Name: name}
	output, err := l.run(context.Background(), "")
	if err != nil {
		return l, err
	}
	v, err := strconv.Atoi(string(output))
	return Library{name, Version(v)}, err
}

// installed lists the libraries below the prefixes, each once.
func installed() (paths []string) {
	for _, prefix := range prefixes() {
		if !filepath.IsAbs(prefix) { // Nothing is loaded from wherever the server happens to start.
			continue
		}
		for _, name := range names {
			for _, layout := range layouts {
				matches, _ := fs.Glob(os.DirFS(prefix), layout+"/"+name) // Only a bad pattern is an error.
				for _, match := range matches {
					if path := filepath.Join(prefix, match); !slices.Contains(paths, path) {
						paths = append(paths, path)
					}
				}
			}
		}
	}
	return paths
}

// prefixes lists the active environments, those of this program and of the programs on PATH, and the usual places.
func prefixes() []string {
	all := []string{os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX"), os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH")}
	all = append(all, filepath.SplitList(os.Getenv("PYTHONPATH"))...)
	program, _ := os.Executable() // Without it, the folder is relative.
	for _, folder := range append([]string{filepath.Dir(program)}, filepath.SplitList(os.Getenv("PATH"))...) {
		if filepath.Base(folder) == "bin" {
			all = append(all, filepath.Dir(filepath.Clean(folder)))
		}
	}
	all = append(all, filepath.Join(os.Getenv("HOME"), ".local"), "/usr/local/cuda", "/opt/cuda")
	toolkits, _ := filepath.Glob("/usr/local/cuda-*")
	slices.Reverse(toolkits)
	return append(all, toolkits...)
}
