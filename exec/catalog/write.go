package catalog

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/text/cases"

	"warpflight/gpu/types"
)

// Put stores t, which it borrows, under name. In a durable catalog this and every
// other write is on disk before it returns, and before any reader sees it.
// It changes nothing if ctx ends while it waits for another writer.
func (c *Catalog) Put(ctx context.Context, name string, mode Mode, t *Table) error {
	return c.put(ctx, binding{Name: name, Table: t}, mode)
}

func (c *Catalog) put(ctx context.Context, entry binding, mode Mode) error {
	return c.alone(ctx, entry.Name, func() error {
		old, err := c.target(entry.Name, mode, entry.Table.schema)
		if err != nil {
			return err
		}
		entry.Name = old.Name
		if mode.appends() && old.Table != nil {
			entry.Table = old.Table.followedBy(len(old.Table.chunks), entry.Table)
			defer entry.Table.Release()
		}
		return c.publish(ctx, entry)
	})
}

// Update replaces a table by what change makes of its current version, which
// change borrows. Other writers of the table wait meanwhile, so Pin gives that
// same version, and change itself must not write to the table. Readers never wait.
//
// Update takes over the new version, which has the same columns and should share
// the chunks that stay as they are. Nil leaves the table as it is.
func (c *Catalog) Update(ctx context.Context, name string, change func(current *Table) (*Table, error)) error {
	return c.alone(ctx, name, func() error {
		entry, err := c.findWritable(name)
		if err := cmp.Or(err, entry.Err); err != nil {
			return err
		}
		next, err := change(entry.Table)
		defer next.Release()
		if err != nil || next == nil {
			return err
		}
		if err := checkAppendable(entry.Table.schema, next.schema); err != nil {
			return fmt.Errorf("update %q: %w", entry.Name, err)
		}
		entry.Table = entry.Table.followedBy(0, next)
		defer entry.Table.Release()
		return c.publish(ctx, entry)
	})
}

// Drop removes a table. Its memory is freed once no query has it pinned.
func (c *Catalog) Drop(ctx context.Context, name string) error {
	return c.alone(ctx, name, func() error {
		entry, err := c.findWritable(name)
		if err != nil {
			return err
		}
		if c.disk != nil {
			if err := c.disk.dir.Drop(entry.Name); err != nil {
				return fmt.Errorf("drop table %q: %w", entry.Name, err)
			}
		}
		c.mu.Lock()
		delete(c.entries, entry.Name)
		c.mu.Unlock()
		entry.Table.Release()
		return nil
	})
}

// publish makes entry, whose table it borrows, the current version.
func (c *Catalog) publish(ctx context.Context, entry binding) (err error) {
	if c.disk == nil || entry.ReadOnly {
		entry.Table.Retain()
	} else if entry.Table, err = c.disk.commit(ctx, entry.Name, entry.Table); err != nil {
		return err
	}
	c.bind(entry)
	return nil
}

// bind takes over the table of entry.
func (c *Catalog) bind(entry binding) {
	c.mu.Lock()
	if c.entries == nil {
		c.entries = map[string]binding{}
	}
	old := c.entries[entry.Name]
	c.entries[entry.Name] = entry
	c.mu.Unlock()
	old.Table.Release()
}

// alone runs write as the only writer of the tables that name could mean.
func (c *Catalog) alone(ctx context.Context, name string, write func() error) error {
	key, done := cases.Fold().String(name), make(chan struct{})
	for {
		other, busy := c.writers.LoadOrStore(key, done)
		if !busy {
			break
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer close(done)
	defer c.writers.Delete(key)
	if err := ctx.Err(); err != nil {
		return err
	}
	return write()
}

// Check returns the error that Put would return now for a table of this
// schema, so that an upload can be refused before its rows arrive.
func (c *Catalog) Check(name string, mode Mode, schema types.Schema) error {
	_, err := c.target(name, mode, schema)
	return err
}
