package column

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"warpflight/cuda"
	"warpflight/gpu/types"
)

// ToArrow copies the column to the host. Of a slice it copies only what the slice
// reaches. Nothing that lies under a null on the device comes along.
func (c *Column) ToArrow(s *cuda.Stream, mem memory.Allocator) (arrow.Array, error) {
	e := NewExporter(mem)
	defer e.Release()
	return e.array(s, c, types.Field{Type: c.typ, Nullable: true})
}

// ToRecord copies the table to the host, as ToArrow does, under a schema whose
// types equal the columns': its own, or one with other names or forms.
func (t *Table) ToRecord(s *cuda.Stream, schema types.Schema, mem memory.Allocator) (arrow.Record, error) {
	e := NewExporter(mem)
	defer e.Release()
	return e.Record(s, t, schema)
}

// Exporter copies a series of tables to the host. As long as one table after
// another has the same dictionary keys, they are copied once and shared. It serves
// one goroutine at a time.
type Exporter struct {
	mem            memory.Allocator
	keys, previous map[*Column]exportedKeys
	ahead          map[extent]*memory.Buffer // what has been read for the record under way
}

type exportedKeys struct {
	as   types.DataType
	data *array.Data
}

// NewExporter returns an Exporter that allocates from mem.
func NewExporter(mem memory.Allocator) *Exporter {
	return &Exporter{mem: mem, keys: map[*Column]exportedKeys{}, previous: map[*Column]exportedKeys{}, ahead: map[extent]*memory.Buffer{}}
}

// Release drops the keys that e holds.
func (e *Exporter) Release() {
	forget(e.keys)
	forget(e.previous)
}

func forget(keys map[*Column]exportedKeys) {
	for c, exported := range keys {
		c.Release()
		exported.data.Release()
	}
	clear(keys)
}

// Record is Table.ToRecord.
func (e *Exporter) Record(s *cuda.Stream, t *Table, schema types.Schema) (arrow.Record, error) {
	if err := t.checkSchema(schema); err != nil {
		return nil, err
	}
	e.keys, e.previous = e.previous, e.keys
	defer forget(e.previous)
	defer e.dropUnclaimed()
	if err := e.readAhead(s, t.columns); err != nil {
		return nil, err
	}
	arrays := make([]arrow.Array, 0, len(t.columns))
	defer func() {
		for _, a := range arrays {
			a.Release()
		}
	}()
	for i, field := range schema.Fields {
		a, err := e.array(s, t.columns[i], field)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
		arrays = append(arrays, a)
	}
	return array.NewRecord(schema.Arrow(), arrays, int64(t.NumRows())), nil
}

func (e *Exporter) array(s *cuda.Stream, c *Column, as types.Field) (arrow.Array, error) {
	data, err := e.data(s, c, as, nil)
	if err != nil {
		return nil, err
	}
	defer data.Release()
	return array.MakeFromData(data), nil
}

// exportKeys returns the host copy of a dictionary's keys, for the caller to release.
func (e *Exporter) exportKeys(s *cuda.Stream, keys *Column, as types.DataType) (*array.Data, error) {
	if as.Form == types.View {
		as.Form = types.Plain
	}
	if exported, ok := e.previous[keys]; ok {
		e.keys[keys] = exported
		delete(e.previous, keys)
	}
	exported, known := e.keys[keys]
	if known && exported.as.Identical(as) {
		exported.data.Retain()
		return exported.data, nil
	}
	data, err := e.data(s, keys, types.Field{Type: as, Nullable: true}, nil)
	if err == nil && !known {
		data.Retain()
		e.keys[keys.Retain()] = exportedKeys{as, data}
	}
	return data, err
}
