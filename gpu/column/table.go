package column

import (
	"fmt"
	"sync/atomic"

	"warpflight/gpu/types"
)

// Table is a list of columns of one length, which may have names and metadata.
// A table with no columns has no rows.
type Table struct {
	columns []*Column
	// labels holds names, nullability and metadata, or no fields. The types
	// that count are the columns' own.
	labels types.Schema
	refs   atomic.Int64
}

// NewTable makes a table that takes over the columns, even if it fails.
func NewTable(columns ...*Column) (*Table, error) {
	if err := checkLengths(columns); err != nil {
		ReleaseAll(columns)
		return nil, err
	}
	return newTable(types.Schema{}, columns), nil
}

func checkLengths(columns []*Column) error {
	for i, c := range columns {
		if c == nil {
			return fmt.Errorf("%w: column %d is nil", types.ErrInvalidArgument, i)
		}
		if c.length != columns[0].length {
			return fmt.Errorf("%w: column %d has %d rows and column 0 has %d",
				types.ErrSizeMismatch, i, c.length, columns[0].length)
		}
	}
	return nil
}

func newTable(labels types.Schema, columns []*Column) *Table {
	t := &Table{columns: columns, labels: labels}
	t.refs.Store(1)
	return t
}

// Like makes a table with t's names and metadata that takes over the columns.
// The caller passes one for each of t's, all of one length.
func (t *Table) Like(columns ...*Column) *Table { return newTable(t.labels, columns) }

// WithSchema returns the same columns under the names, nullability and metadata
// of schema, whose types must equal theirs.
func (t *Table) WithSchema(schema types.Schema) (*Table, error) {
	if err := t.checkSchema(schema); err != nil {
		return nil, err
	}
	return newTable(schema, RetainAll(t.columns)), nil
}

func (t *Table) checkSchema(schema types.Schema) error {
	if len(schema.Fields) != len(t.columns) {
		return fmt.Errorf("%w: %d fields for %d columns", types.ErrSizeMismatch, len(schema.Fields), len(t.columns))
	}
	for i, f := range schema.Fields {
		if have := t.columns[i].typ; !have.Equal(f.Type) {
			return fmt.Errorf("column %q: %w: it is %s, not %s", f.Name, types.ErrTypeMismatch, have, f.Type)
		}
	}
	return nil
}

// Schema describes the columns. Those that were never named are "c0", "c1" and so on.
func (t *Table) Schema() types.Schema {
	fields := make([]types.Field, len(t.columns))
	for i, c := range t.columns {
		if i < len(t.labels.Fields) {
			fields[i] = t.labels.Fields[i]
		} else {
			fields[i] = types.Field{Name: fmt.Sprint("c", i), Nullable: true}
		}
		fields[i].Type = c.typ
	}
	return types.Schema{Fields: fields, Metadata: t.labels.Metadata}
}

// NumRows returns the length of the columns.
func (t *Table) NumRows() int {
	if len(t.columns) == 0 {
		return 0
	}
	return t.columns[0].length
}

// NumCols returns the number of columns.
func (t *Table) NumCols() int { return len(t.columns) }

// Column returns column i, borrowed.
func (t *Table) Column(i int) *Column { return t.columns[i] }

// Columns returns the columns, borrowed.
func (t *Table) Columns() []*Column { return t.columns }

// Select returns a table of the columns at the given positions, which may repeat.
func (t *Table) Select(indices []int) (*Table, error) {
	labels := types.Schema{Metadata: t.labels.Metadata}
	columns := make([]*Column, len(indices))
	for i, index := range indices {
		if index < 0 || index >= len(t.columns) {
			ReleaseAll(columns)
			return nil, fmt.Errorf("%w: column %d of a table with %d", types.ErrOutOfRange, index, len(t.columns))
		}
		columns[i] = t.columns[index].Retain()
		if len(t.labels.Fields) == len(t.columns) {
			labels.Fields = append(labels.Fields, t.labels.Fields[index])
		}
	}
	return newTable(labels, columns), nil
}

// Slice returns length rows from offset on, without copying them.
func (t *Table) Slice(offset, length int) (*Table, error) {
	if err := checkSlice(offset, length, t.NumRows()); err != nil {
		return nil, err
	}
	columns := make([]*Column, len(t.columns))
	for i, c := range t.columns {
		columns[i] = c.slice(offset, length)
	}
	return t.Like(columns...), nil
}

// Retain adds a reference and returns t.
func (t *Table) Retain() *Table {
	if t != nil {
		t.refs.Add(1)
	}
	return t
}

// Release drops a reference; the last one releases the columns. A nil t is ignored.
func (t *Table) Release() {
	if t != nil && t.refs.Add(-1) == 0 {
		ReleaseAll(t.columns)
	}
}
