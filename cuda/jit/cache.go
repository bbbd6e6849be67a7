// Package jit caches compiled kernels, in memory (Memo) and on disk (Cache).
//
// Any number of goroutines and processes may share a cache directory. The package knows no
// particular compiler and no device.
package jit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

// Compiler turns source into machine code.
type Compiler interface {
	// Identity differs whenever the same source could compile differently: by version, flags or target.
	Identity() string
	// Compile stops when ctx ends.
	Compile(ctx context.Context, source string) ([]byte, error)
}

// Binary is a compiled kernel.
type Binary struct {
	Image []byte
	// Path names a file that starts with Image. Different code never has the same path.
	Path string
}

// Cache is a directory of compiled kernels. An entry is the compiler's output followed by a checksum.
type Cache struct {
	dir      string
	limit    int64
	written  atomic.Int64 // Since the last trim.
	compiles atomic.Int64
}

// trimShare is the part of the limit that a trim leaves free, and that may be written before the next.
const trimShare = 8

// entryName matches entries, and the files that become them.
var entryName = regexp.MustCompile(`^[0-9a-f]{64}(\.partial\d+)?$`)

// compiling holds a token for each compilation that this process is running. There are more than cores,
// so that builds which only fill idle cores do not hold up one that is waited for.
var compiling = make(chan struct{}, 2*runtime.GOMAXPROCS(0))

// Open creates dir if need be. Its files get run as code, so nobody else may be able to write to it.
// The entries that were used longest ago are removed to keep it within limit bytes.
func Open(dir string, limit int64) (*Cache, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("kernel cache: %w", err)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("kernel cache: %w", err)
	}
	info, err := os.Stat(dir)
	if err != nil {
		return nil, fmt.Errorf("kernel cache: %w", err)
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || int(stat.Uid) != os.Geteuid() || info.Mode().Perm()&0o022 != 0 {
		return nil, fmt.Errorf("kernel cache %s: %w: it must be yours, and writable by you alone", dir, os.ErrPermission)
	}
	c := &Cache{dir: dir, limit: limit}
	c.trim()
	return c, nil
}

// trim removes the oldest entries. Other processes may be trimming too, so an entry that cannot be read or
// removed is passed over.
func (c *Cache) trim() {
	c.written.Store(0)
	limit := c.limit - c.limit/trimShare
	entries, _ := os.ReadDir(c.dir)
	var files []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entryName.MatchString(entry.Name()) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files {
		if limit -= file.Size(); limit < 0 {
			_ = os.Remove(filepath.Join(c.dir, file.Name()))
		}
	}
}

func (c *Cache) path(compiler Compiler, source string) string {
	return filepath.Join(c.dir, hex.EncodeToString(digest(compiler.Identity(), []byte(source))))
}

// Has reports whether there is an entry for the source, which may yet prove damaged.
func (c *Cache) Has(compiler Compiler, source string) bool {
	_, err := os.Stat(c.path(compiler, source))
	return err == nil
}

// Compiles returns how many compilations Build has started.
func (c *Cache) Compiles() int64 { return c.compiles.Load() }

// Build returns the compiled source. It compiles only if the entry is missing or damaged.
func (c *Cache) Build(ctx context.Context, compiler Compiler, source string) (Binary, error) {
	path := c.path(compiler, source)
	name := filepath.Base(path)
	if entry, err := os.ReadFile(path); err == nil && len(entry) > sha256.Size {
		image, sum := entry[:len(entry)-sha256.Size], entry[len(entry)-sha256.Size:]
		if bytes.Equal(sum, digest(name, image)) {
			_ = os.Chtimes(path, time.Time{}, time.Now()) // At worst it is removed too soon.
			return Binary{image, path}, nil
		}
	}

	select {
	case compiling <- struct{}{}:
		defer func() { <-compiling }()
	case <-ctx.Done():
		return Binary{}, context.Cause(ctx)
	}
	c.compiles.Add(1)
	image, err := compiler.Compile(ctx, source)
	if err != nil {
		return Binary{}, err
	}
	entry := slices.Concat(image, digest(name, image))
	if size := int64(len(entry)); c.written.Add(size) > c.limit/trimShare {
		c.trim()
		c.written.Add(size)
	}
	if err := c.write(path, entry); err != nil {
		return Binary{}, fmt.Errorf("kernel cache: %w", err)
	}
	return Binary{image, path}, nil
}

// write replaces path in one step. It needs no fsync, as the checksum exposes what a crash leaves.
func (c *Cache) write(path string, entry []byte) error {
	if err := os.MkdirAll(c.dir, 0o700); err != nil { // People clear caches under running programs.
		return err
	}
	f, err := os.CreateTemp(c.dir, filepath.Base(path)+".partial")
	if err != nil {
		return err
	}
	_, err = f.Write(entry)
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}

func digest(label string, data []byte) []byte {
	h := sha256.New()
	h.Write(fmt.Appendf(nil, "%d:%s", len(label), label))
	h.Write(data)
	return h.Sum(nil)
}
