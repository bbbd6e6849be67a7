package catalog

import (
	"maps"
	"slices"

	"warpflight/exec/resident"
	"warpflight/exec/store"
)

// TableMemory is where the current version of a table lies. A column may be in several places at once.
type TableMemory struct {
	Name         string
	Rows, Chunks int64
	// The packed columns are on the device, on the host or in the scratch file.
	DeviceBytes, HostBytes, ScratchBytes int64
	// FileBytes is the size of the table's files in the data directory.
	FileBytes int64
}

// Memory describes every table, in the order of their names.
func (c *Catalog) Memory() []TableMemory {
	c.mu.Lock()
	tables := make(map[string]*Table, len(c.entries))
	for name, entry := range c.entries {
		tables[name] = entry.Table.Retain()
	}
	c.mu.Unlock()
	list := make([]TableMemory, 0, len(tables))
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		list = append(list, tables[name].memory(name))
		tables[name].Release()
	}
	return list
}

func (t *Table) memory(name string) TableMemory {
	m := TableMemory{Name: name, Rows: t.rows, Chunks: int64(len(t.chunks))}
	cells, files := map[*resident.Cell]bool{}, map[*store.File]bool{}
	for _, chunk := range t.chunks {
		files[chunk.saved.File] = true
		for i := range chunk.columns {
			if cells[chunk.columns[i].cell] = true; chunk.Form(i) != nil {
				cells[chunk.Form(i).Keys] = true
			}
		}
	}
	for cell := range cells {
		device, host, disk := cell.Bytes()
		m.DeviceBytes, m.HostBytes, m.ScratchBytes = m.DeviceBytes+device, m.HostBytes+host, m.ScratchBytes+disk
	}
	for file := range files {
		m.FileBytes += file.Bytes()
	}
	return m
}
