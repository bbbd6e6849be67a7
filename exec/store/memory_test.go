package store

import (
	"bytes"
	"io/fs"
	"maps"
	"slices"
	"sync"
)

// memoryFS is a folder that knows what a loss of power would leave of it, and fails on request.
type memoryFS struct {
	mu           sync.Mutex
	files, known map[string]*memoryFile // now, and at the last Sync
	// before, if set, is called ahead of each change, under mu, and may refuse it.
	before func(operation string) error
	read   int // bytes, by ReadAt
}

type memoryFile struct {
	fs      *memoryFS
	content []byte
	synced  int
}

func newMemoryFS(contents map[string][]byte) *memoryFS {
	m := &memoryFS{files: map[string]*memoryFile{}}
	for name, content := range contents {
		m.files[name] = &memoryFile{m, slices.Clone(content), len(content)}
	}
	m.known = maps.Clone(m.files)
	return m
}

func (m *memoryFS) contents() map[string][]byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.afterCrash(func() bool { return true })
}

// afterCrash returns the files, with each change that was not synced kept or lost as keep says. The caller holds mu.
func (m *memoryFS) afterCrash(keep func() bool) map[string][]byte {
	contents, either := map[string][]byte{}, maps.Clone(m.known)
	maps.Copy(either, m.files)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		f := m.known[name]
		if keep() {
			f = m.files[name]
		}
		switch {
		case f == nil:
		case keep():
			contents[name] = slices.Clone(f.content)
		default:
			contents[name] = slices.Clone(f.content[:f.synced])
		}
	}
	return contents
}

func (m *memoryFS) change(operation string, apply func()) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.before != nil {
		if err := m.before(operation); err != nil {
			return err
		}
	}
	apply()
	return nil
}

func (m *memoryFS) Path(name string) string { return "data/" + name }
func (m *memoryFS) Close() error            { return nil }
func (m *memoryFS) List() ([]string, error) { return slices.Sorted(maps.Keys(m.contents())), nil }

func (m *memoryFS) Sync() error {
	return m.change("sync folder", func() { m.known = maps.Clone(m.files) })
}

func (m *memoryFS) Remove(name string) error {
	return m.change("remove", func() { delete(m.files, name) })
}

func (m *memoryFS) Rename(from, to string) error {
	return m.change("rename", func() {
		m.files[to] = m.files[from]
		delete(m.files, from)
	})
}

func (m *memoryFS) Create(name string) (Output, error) {
	f := &memoryFile{fs: m}
	return f, m.change("create", func() { m.files[name] = f })
}

func (m *memoryFS) ReadFile(name string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if f := m.files[name]; f != nil {
		return f.content, nil
	}
	return nil, fs.ErrNotExist
}

func (m *memoryFS) Open(name string) (Input, error) {
	content, err := m.ReadFile(name)
	return memoryInput{bytes.NewReader(content), m}, err
}

func (f *memoryFile) Write(p []byte) (int, error) {
	if err := f.fs.change("write", func() { f.content = append(f.content, p...) }); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *memoryFile) Sync() error  { return f.fs.change("sync", func() { f.synced = len(f.content) }) }
func (f *memoryFile) Close() error { return f.fs.change("close", func() {}) }

type memoryInput struct {
	*bytes.Reader
	fs *memoryFS
}

func (in memoryInput) Close() error { return nil }

func (in memoryInput) ReadAt(p []byte, offset int64) (int, error) {
	in.fs.read += len(p)
	return in.Reader.ReadAt(p, offset)
}
