package gpu

import (
	"context"
	"fmt"
	"slices"

	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

// Concatenate returns the rows of the tables, one table after another, under the
// first one's names. The columns' types must be equal. The number of launches does
// not grow with the number of small tables.
//
// Dictionaries with different keys get one set, in the order in which the keys
// first appear. What one column cannot hold is ErrOverflow: more than 2^31 - 1 rows,
// list elements or string bytes, more merged keys than the widest index type can
// number, or ordered dictionaries of which neither continues the other.
func Concatenate(ctx context.Context, s *Stream, tables ...*Table) (*Table, error) {
	return operator(ctx, "concatenate", func() (*Table, error) {
		if len(tables) == 0 || slices.Contains(tables, nil) {
			return nil, missing("table")
		}
		first := tables[0]
		for _, t := range tables {
			if t.NumCols() != first.NumCols() {
				return nil, fmt.Errorf("%w: tables of %d and %d columns", ErrSizeMismatch, first.NumCols(), t.NumCols())
			}
		}
		columns := make([]*Column, first.NumCols())
		for i := range columns {
			var err error
			if columns[i], err = joinEqual(s, each(tables, func(t *Table) *Column { return t.Column(i) })); err != nil {
				column.ReleaseAll(columns)
				return nil, fmt.Errorf("column %q: %w", first.Schema().Fields[i].Name, err)
			}
		}
		return first.Like(columns...), nil
	})
}

// ConcatenateColumns is Concatenate for single columns.
func ConcatenateColumns(ctx context.Context, s *Stream, columns ...*Column) (*Column, error) {
	return operator(ctx, "concatenate", func() (*Column, error) {
		if len(columns) == 0 || slices.Contains(columns, nil) {
			return nil, missing("column")
		}
		return joinEqual(s, columns)
	})
}

// ConvertIndices returns c under the type t, which differs from its own at most in
// the index types of dictionaries, at any depth. Where c has the wider one, it stays.
func ConvertIndices(ctx context.Context, s *Stream, c *Column, t types.DataType) (*Column, error) {
	return operator(ctx, "convert indices", func() (*Column, error) {
		if !t.Equal(c.Type()) {
			return nil, fmt.Errorf("%w: %s and %s", ErrTypeMismatch, t, c.Type())
		}
		return join(s, covering(t, c.Type()), []*Column{c})
	}, c)
}

// joinEqual is join under a type that covers all the columns, whose types must be equal.
func joinEqual(s *Stream, columns []*Column) (*Column, error) {
	t := columns[0].Type()
	for _, c := range columns[1:] {
		if !t.Equal(c.Type()) {
			return nil, fmt.Errorf("%w: %s and %s", ErrTypeMismatch, t, c.Type())
		}
		t = covering(t, c.Type())
	}
	joined, err := join(s, t, columns)
	increases, bounds := increasesThrough(columns), boundsOfAll(columns)
	if err != nil || !increases.Known && !bounds.Known {
		return joined, err
	}
	defer joined.Release()
	increasing := joined.Increasing(increases)
	defer increasing.Release()
	return increasing.Bounded(bounds), nil
}

func boundsOfAll(columns []*Column) column.Range {
	all := columns[0].Bounds()
	for _, c := range columns[1:] {
		next := c.Bounds()
		all = column.Range{Low: min(all.Low, next.Low), High: max(all.High, next.High), Known: all.Known && next.Known}
	}
	return all
}

// increasesThrough returns a known range if the columns are known to increase, one after another.
func increasesThrough(columns []*Column) column.Range {
	all := columns[0].Increases()
	for _, c := range columns[1:] {
		next := c.Increases()
		all.High, all.Known = next.High, all.Known && next.Known && next.Low > all.High
	}
	return all
}

// covering returns t, loosened where it would not describe the values of the equal type u.
func covering(t, u types.DataType) types.DataType {
	if t.Identical(u) {
		return t
	}
	t.Precision, t.Ordered = max(t.Precision, u.Precision), t.Ordered && u.Ordered
	if t.Form != u.Form || t.Size != u.Size {
		t.Form, t.Size = types.Plain, 0
	}
	if u.Index.MaxIndex() > t.Index.MaxIndex() {
		t.Index = u.Index
	}
	t.Fields = slices.Clone(t.Fields)
	for i, f := range u.Fields {
		t.Fields[i].Type = covering(t.Fields[i].Type, f.Type)
		t.Fields[i].Nullable = t.Fields[i].Nullable || f.Nullable
	}
	return t
}

// join concatenates at least one column into one of type t.
func join(s *Stream, t types.DataType, columns []*Column) (*Column, error) {
	if len(columns) == 1 && columns[0].Type().Index == t.Index && !t.IsNested() {
		return columns[0].WithType(t), nil
	}
	j := joiner{s: s, t: t, all: columns}
	for _, c := range columns {
		if c.Len() > 0 {
			j.pieces, j.rows = append(j.pieces, c), j.rows+c.Len()
		}
	}
	if err := checkLen(j.rows, "rows or list elements"); err != nil {
		return nil, err
	}
	values, err := j.values()
	if err != nil {
		return nil, err
	}
	defer values.Release()
	bitmap, err := j.validity()
	if err != nil {
		return nil, err
	}
	return values.WithValidity(bitmap, column.UnknownNullCount), nil
}
