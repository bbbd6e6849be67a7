package gpu

import (
	"warpflight/gpu/column"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// holder releases the intermediate results of an operator together.
type holder []interface{ Release() }

func (h *holder) release() {
	for _, item := range *h {
		item.Release()
	}
	*h = nil
}

// keep holds the result of an operator and returns it.
func (h *holder) keep(c *Column, err error) (*Column, error) {
	*h = append(*h, c)
	return c, err
}

// keepAll is keep for several columns.
func (h *holder) keepAll(columns []*Column, err error) ([]*Column, error) {
	for _, c := range columns {
		*h = append(*h, c)
	}
	return columns, err
}

// table holds a new table of borrowed columns.
func (h *holder) table(columns ...*Column) (*Table, error) {
	t, err := column.NewTable(column.RetainAll(columns)...)
	*h = append(*h, t)
	return t, err
}

// validRowsOf returns the rows of the columns where the first is not null. With
// distinct it returns only the first of those that are equal.
func (h *holder) validRowsOf(s *Stream, distinct bool, columns ...*Column) ([]*Column, error) {
	kept, err := validRows(s, columns[0])
	*h = append(*h, kept)
	if err == nil && distinct && columns[0].Len() > 0 {
		kept, err = distinctRows(s, columns, types.KeepFirst, kept, false)
		*h = append(*h, kept)
	}
	if err != nil {
		return nil, err
	}
	if kept == nil {
		return columns, nil
	}
	return h.keepAll(rows.Gather(s, kept.Source(), columns...))
}
