// Package catalog names the tables that a server holds.
//
// A Table is an immutable version. A query pins one and is then unaffected by
// appends, replacements and drops, each of which happens whole or not at all.
// A Catalog is safe for concurrent use; a Builder serves one goroutine. The
// package turns Arrow batches and files into tables, saves them through
// exec/store, leaves to exec/resident where their columns lie, and knows nothing
// of plans or Flight.
package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"warpflight/gpu/types"
)

// The kinds of error that a Catalog adds to those of gpu/types.
var (
	ErrNotFound = errors.New("no such table")
	ErrExists   = errors.New("table already exists")
	ErrReadOnly = errors.New("table is read-only")
)

// MaxNameBytes is the length of the longest table name.
const MaxNameBytes = 1024

// Mode says what Put does about a table of the same name.
type Mode int

// Append and Replace create the table when there is none. Insert is an Append that fails then.
const (
	Create Mode = iota
	Append
	Replace
	Insert
)

func (m Mode) appends() bool { return m == Append || m == Insert }

// Summary describes a table without pinning it.
type Summary struct {
	Name   string
	Schema types.Schema
	Rows   int64 // -1 for a table that could not be restored, whose schema may be empty
}

// binding is a table under its name.
type binding struct {
	Name     string
	Table    *Table
	ReadOnly bool
	Err      error // why Table lacks its rows
}

// Catalog maps names to tables. The zero value is empty and ready for use,
// and holds its tables in memory alone unless Open makes it durable.
//
// A name matches exactly first, then ignoring case if that is unambiguous.
// Create alone asks for an exact match, so "t" and "T" can both exist.
type Catalog struct {
	// PackRows is the size from which a chunk is packed; 0 means the default.
	PackRows int

	disk    *disk
	writers sync.Map // from a folded name to a channel that its writer closes

	mu      sync.Mutex // never held over I/O
	entries map[string]binding
}

// Pin returns the current version of a table. The caller releases it.
func (c *Catalog) Pin(name string) (*Table, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, err := c.find(name)
	if err := cmp.Or(err, entry.Err); err != nil {
		return nil, err
	}
	return entry.Table.Retain(), nil
}

// List describes every table, in the order of their names.
func (c *Catalog) List() []Summary {
	c.mu.Lock()
	defer c.mu.Unlock()
	list := make([]Summary, 0, len(c.entries))
	for _, name := range slices.Sorted(maps.Keys(c.entries)) {
		entry := c.entries[name]
		summary := Summary{Name: name, Schema: entry.Table.schema, Rows: entry.Table.rows}
		if entry.Err != nil {
			summary.Rows = -1
		}
		list = append(list, summary)
	}
	return list
}

// Close frees the memory of every table, and unlocks the data directory, whose
// tables stay. No write may be under way.
func (c *Catalog) Close() {
	c.mu.Lock()
	entries := c.entries
	c.entries = nil
	c.mu.Unlock()
	for _, entry := range entries {
		entry.Table.Release()
	}
	if c.disk != nil {
		c.disk.dir.Close()
	}
}

// target returns the entry that a Put would overwrite. Its Table is nil when
// the name is new.
func (c *Catalog) target(name string, mode Mode, schema types.Schema) (binding, error) {
	if name == "" || len(name) > MaxNameBytes || !utf8.ValidString(name) {
		return binding{}, fmt.Errorf("%w: a table name is 1 to %d bytes of UTF-8", types.ErrInvalidArgument, MaxNameBytes)
	}
	if mode == Create {
		c.mu.Lock()
		defer c.mu.Unlock()
		if _, ok := c.entries[name]; ok {
			return binding{}, fmt.Errorf("%w: %q", ErrExists, name)
		}
		return binding{Name: name}, nil
	}
	old, err := c.findWritable(name)
	if errors.Is(err, ErrNotFound) && mode != Insert {
		return binding{Name: name}, nil
	}
	if err != nil {
		return binding{}, err
	}
	if mode.appends() {
		if err := cmp.Or(old.Err, checkAppendable(old.Table.schema, schema)); err != nil {
			return binding{}, fmt.Errorf("append to %q: %w", old.Name, err)
		}
	}
	return old, nil
}

func (c *Catalog) findWritable(name string) (binding, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, err := c.find(name)
	if err == nil && entry.ReadOnly {
		return binding{}, fmt.Errorf("%w: %q was loaded from a file", ErrReadOnly, entry.Name)
	}
	return entry, err
}

func (c *Catalog) find(name string) (binding, error) {
	if entry, ok := c.entries[name]; ok {
		return entry, nil
	}
	var matches []string
	for candidate := range c.entries {
		if strings.EqualFold(candidate, name) {
			matches = append(matches, candidate)
		}
	}
	switch len(matches) {
	case 0:
		return binding{}, fmt.Errorf("%w: %.200q", ErrNotFound, name)
	case 1:
		return c.entries[matches[0]], nil
	}
	slices.Sort(matches)
	return binding{}, fmt.Errorf("%w: table name %q could mean any of %q", types.ErrInvalidArgument, name, matches)
}
