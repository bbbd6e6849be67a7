package catalog

import (
	"context"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow/memory"

	"warpflight/cuda"
	"warpflight/exec/store"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

const (
	// savedBatchBytes bounds, on average, the host memory that a batch takes on its way to disk.
	savedBatchBytes = 2 * stageBytes
	// savedSliceRows bounds the device memory of a packed chunk that is widened for saving.
	savedSliceRows = 1 << 22
)

// disk is where a durable catalog saves its tables, and the device that they come from.
type disk struct {
	dir    *store.Dir
	device *cuda.Device
}

// rowWriter writes n rows, which it borrows, to a data file.
type rowWriter func(rows *column.Table, n int) error

// save returns a durable file of the rows that produce writes. If they were
// computed and not uploaded, it checks them as a restart will.
func (d *disk) save(s *cuda.Stream, schema types.Schema, computed bool, produce func(rowWriter) error) (*store.File, error) {
	schema = allNullable(schema)
	w, err := d.dir.Create(schema)
	if err != nil {
		return nil, err
	}
	defer w.Release()
	exporter := column.NewExporter(memory.NewGoAllocator())
	defer exporter.Release()
	writeBatch := func(rows *column.Table, start, n int) error {
		slice, err := rows.Slice(start, n)
		if err != nil {
			return err
		}
		defer slice.Release()
		batch, err := exporter.Record(s, slice, schema)
		if err != nil {
			return err
		}
		defer batch.Release()
		if computed {
			if err := column.Validate(batch); err != nil {
				return err
			}
		}
		return w.Write(batch)
	}
	err = produce(func(rows *column.Table, n int) error {
		step := n/int(1+rows.DeviceBytes()/savedBatchBytes) + 1
		for start := 0; start < n; start += step {
			if err := writeBatch(rows, start, min(step, n-start)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return w.Finish()
}

// commit makes t the durable version of a table. It returns the same rows, in
// chunks that know their files, for the caller to release.
func (d *disk) commit(ctx context.Context, name string, t *Table) (_ *Table, err error) {
	stored := store.Table{Name: name, Schema: t.schema}
	var chunks []*Chunk
	defer func() {
		if err != nil {
			releaseAll(chunks)
			err = fmt.Errorf("save table %q: %w", name, err)
		}
	}()
	for _, chunk := range t.chunks {
		if chunk.rows == 0 {
			continue
		}
		saved, err := d.saveChunk(ctx, t.schema, chunk)
		if err != nil {
			return nil, err
		}
		chunks = append(chunks, saved)
		if last := len(stored.Segments) - 1; last >= 0 && saved.continues && stored.Segments[last].Precedes(saved.saved) {
			stored.Segments[last].Rows += saved.saved.Rows
		} else {
			stored.Segments = append(stored.Segments, saved.saved)
		}
	}
	if err := d.dir.Commit(stored); err != nil {
		return nil, err
	}
	return TableOf(t.schema, chunks...), nil
}

func (d *disk) saveChunk(ctx context.Context, schema types.Schema, chunk *Chunk) (*Chunk, error) {
	if chunk.saved.File != nil {
		return chunk.Retain(), nil
	}
	var file *store.File
	err := onOwnStream(d.device, d.device.Memory(), func(s *cuda.Stream) (err error) {
		file, err = d.save(s, schema, true, func(write rowWriter) error { return chunk.Unpack(ctx, s, savedSliceRows, write) })
		return err
	})
	defer file.Release()
	if err != nil {
		return nil, err
	}
	return chunk.savedAs(file, 0), nil
}

// savedAs returns the chunk as the rows of file from first on, for the caller to release.
func (c *Chunk) savedAs(file *store.File, first int64) *Chunk {
	saved := *c
	saved.saved = store.Segment{File: file, First: first, Rows: int64(c.rows)}
	if c.setSource(saved.saved, false) {
		for i := range c.columns {
			if !hasDictionary(c.Form(i).Type) {
				c.columns[i].cell.SetRecoverable()
			}
		}
	}
	return saved.Retain()
}
