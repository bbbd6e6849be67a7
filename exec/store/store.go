// Package store keeps tables in a directory, so that they outlive the process.
//
// Rows lie in immutable Arrow files, and each table has a manifest that lists
// its own. A write first makes its files durable and then renames a new manifest
// into place, so a crash at any moment leaves the old version or the new one.
// Every byte is under a checksum, and damage stays with the table that it hits.
//
// A Dir is safe for concurrent use, but the caller lets only one goroutine at a
// time write a given table. Names match exactly. The package moves Arrow records
// in Go memory, and knows nothing of devices. docs/storage.md states the format.
package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"warpflight/gpu/types"
)

// The kinds of error, for errors.Is.
var (
	ErrDamaged     = errors.New("damaged file")
	ErrFull        = errors.New("no room in the data directory")
	ErrLocked      = errors.New("another server is using it")
	ErrNewerFormat = errors.New("written by a newer release")
)

// FormatName is the file that marks a data directory and gives its format.
const FormatName = "warpflight.format"

const (
	lockName = "warpflight.lock"

	dataSuffix     = ".arrows"
	manifestSuffix = ".table"
	nameSuffix     = ".name" // repeats the table's name, for when the manifest is damaged or lost
	draftSuffix    = ".tmp"
)

// ours matches the only files that are ever deleted.
var ours = regexp.MustCompile(`^(wf-[0-9a-f]{32})(\.(?:arrows|table|name|tmp))$`)

func newID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // It never fails.
	return fmt.Sprintf("wf-%x", id)
}

// splitName returns nothing for a file that is not ours.
func splitName(name string) (id, suffix string) {
	if parts := ours.FindStringSubmatch(name); parts != nil {
		return parts[1], parts[2]
	}
	return "", ""
}

// Table is one version of a table.
type Table struct {
	Name     string
	Schema   types.Schema
	Segments []Segment
	// Err, from Open, says why the manifest could not be read.
	Err error
}

// Segment is the rows of one chunk: some consecutive rows of a file.
type Segment struct {
	File        *File
	First, Rows int64
}

// Precedes reports whether next starts where s ends.
func (s Segment) Precedes(next Segment) bool {
	return s.File == next.File && s.First+s.Rows == next.First
}

// File is a finished data file. It is reference counted, and each manifest that
// lists it holds a reference, so it stays while a table or a query needs it.
type File struct {
	dir  *Dir
	info fileInfo
	refs atomic.Int64
}

// Bytes returns the size of the file, or 0 if f is nil.
func (f *File) Bytes() int64 {
	if f == nil {
		return 0
	}
	return f.info.Bytes
}

// Retain adds a reference and returns f, which may be nil.
func (f *File) Retain() *File {
	if f != nil {
		f.refs.Add(1)
	}
	return f
}

// Release drops a reference. The last one has the file deleted, and does not
// wait for that. A nil f is ignored.
func (f *File) Release() {
	if f != nil && f.refs.Add(-1) == 0 {
		f.dir.discard(f.info.Name)
	}
}

// Dir is an open data directory.
type Dir struct {
	fs  FS
	log zerolog.Logger

	mu     sync.Mutex // never held over I/O
	tables map[string]*entry
	trash  []string

	deleting sync.Mutex
	closed   bool // under deleting
}

// entry is what the disk may hold of a table.
type entry struct {
	id    string
	files []*File // retained
	named bool    // whether the name file is right
}

// Commit makes t the version of its table that a restart finds. After an error
// the old version is intact, unless the error says that either may be found.
func (d *Dir) Commit(t Table) error {
	content, err := encodeManifest(t)
	if err != nil {
		return err
	}
	e := d.entry(t.Name)
	if e == nil {
		e = &entry{id: newID()}
	}
	if err := d.replace(e.id+manifestSuffix, content); err != nil {
		return writeError(err)
	}
	d.mu.Lock()
	d.tables[t.Name] = e
	d.mu.Unlock()
	old := len(e.files)
	for _, s := range t.Segments {
		e.files = append(e.files, s.File.Retain())
	}
	if err := d.fs.Sync(); err != nil {
		return undecided(err) // So the files of both versions stay.
	}
	e.forget(old)
	d.writeName(t.Name, e)
	return nil
}

// Drop removes a table, damaged or not. It needs no free space.
func (d *Dir) Drop(name string) error {
	e := d.entry(name)
	if e == nil {
		return nil
	}
	// The name goes first: left alone, it would mean that the manifest was lost.
	e.named = false
	for _, suffix := range []string{nameSuffix, manifestSuffix} {
		if err := d.remove(e.id + suffix); err != nil {
			return writeError(err)
		}
		if err := d.fs.Sync(); err != nil {
			return undecided(err)
		}
	}
	d.mu.Lock()
	delete(d.tables, name)
	d.mu.Unlock()
	e.forget(len(e.files))
	return nil
}

// Close finishes the deletions that are due, and unlocks the directory.
func (d *Dir) Close() {
	d.emptyTrash()
	d.deleting.Lock()
	defer d.deleting.Unlock()
	d.closed = true
	_ = d.fs.Close() // Nothing is written by it.
}

func (d *Dir) entry(name string) *entry {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.tables[name]
}

// forget releases the first n files.
func (e *entry) forget(n int) {
	for _, f := range e.files[:n] {
		f.Release()
	}
	e.files = e.files[n:]
}

func undecided(err error) error {
	return fmt.Errorf("the disk did not confirm the change, so a restart may find it made: %w", writeError(err))
}

// writeName may fail, as the manifest has the name too. It is tried again at the next commit or start.
func (d *Dir) writeName(name string, e *entry) {
	if e.named {
		return
	}
	content, err := seal(name)
	if err == nil {
		err = d.replace(e.id+nameSuffix, content)
	}
	if e.named = err == nil; err != nil {
		d.log.Warn().Err(err).Str("table", name).Msg("the spare copy of a table's name was not written")
	}
}

// replace gives a file its content in one step. The step is durable once the folder is synced.
func (d *Dir) replace(name string, content []byte) error {
	draft := newID() + draftSuffix
	out, err := d.fs.Create(draft)
	if err != nil {
		return err
	}
	if _, err = out.Write(content); err == nil {
		err = out.Sync()
	}
	if err = errors.Join(err, out.Close()); err == nil {
		err = d.fs.Rename(draft, name)
	}
	if err != nil {
		d.discard(draft)
	}
	return err
}

func (d *Dir) remove(name string) error {
	if err := d.fs.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// discard has a file deleted soon.
func (d *Dir) discard(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.trash = append(d.trash, name); len(d.trash) == 1 {
		go d.emptyTrash()
	}
}

// emptyTrash returns when every file that was discarded before the call is gone.
func (d *Dir) emptyTrash() {
	d.deleting.Lock()
	defer d.deleting.Unlock()
	d.mu.Lock()
	names := d.trash
	d.trash = nil
	d.mu.Unlock()
	if d.closed {
		return
	}
	for _, name := range names {
		if err := d.remove(name); err != nil {
			d.log.Warn().Err(err).Msg("an unused file stays until the next start")
		}
	}
}

func (d *Dir) damaged(name string, cause error) error {
	// The cause's own kind would blame the caller's arguments.
	return fmt.Errorf("%w %s: %s", ErrDamaged, d.fs.Path(name), cause.Error())
}
