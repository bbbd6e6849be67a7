package gpu

import (
	"context"

	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
)

// Rows that a lane tests at a time: more when it reads little of each.
const (
	narrowBatch = 8
	wideBatch   = 4
)

// A chooser selects rows. An operator is a chooser and one of the functions below,
// which say what becomes of the selection.
type chooser func() (*rows.Selection, error)

func withChosen[T any](choose chooser, use func(*rows.Selection) (T, error)) (result T, err error) {
	selected, err := choose()
	if err != nil {
		return result, err
	}
	defer selected.Release()
	return use(selected)
}

// keepRows is the operator that returns the chosen rows of t.
func keepRows(ctx context.Context, s *Stream, name string, t *Table, choose chooser, inputs ...any) (*Table, error) {
	return operator(ctx, name, func() (*Table, error) {
		return withChosen(choose, func(selected *rows.Selection) (*Table, error) {
			return gatherTable(s, selected.Source(), t)
		})
	}, append(inputs, t)...)
}

// countRows is the operator that counts the chosen rows.
func countRows(ctx context.Context, name string, input any, choose chooser) (int32, error) {
	return operator(ctx, name, func() (int32, error) {
		count, err := withChosen(choose, (*rows.Selection).Count)
		return int32(count), err
	}, input)
}

// describeRows is the operator that returns the chosen rows as a mask or as positions.
func describeRows(
	ctx context.Context, s *Stream, name string, input any, as func(*rows.Selection, *Stream) (*Column, error), choose chooser,
) (*Column, error) {
	return operator(ctx, name, func() (*Column, error) {
		return withChosen(choose, func(selected *rows.Selection) (*Column, error) { return as(selected, s) })
	}, input)
}

func gatherTable(s *Stream, src rows.Source, t *Table) (*Table, error) {
	columns, err := rows.Gather(s, src, t.Columns()...)
	if err != nil {
		return nil, err
	}
	return t.Like(columns...), nil
}

// allOrNone selects all of n rows, or none.
func allOrNone(s *Stream, n int, all bool) (*rows.Selection, error) {
	word := 0
	if all {
		word = -1
	}
	return rows.SelectWords(s, kernels.New("SameWord").With(word), n)
}

// validRows selects the rows of c that are not null. It returns nil if that is known to be all.
func validRows(s *Stream, c *Column) (*rows.Selection, error) {
	if !mayBeNull(c) {
		return nil, nil
	}
	return validInAll(s, []*Column{c})
}

// validInAll selects the rows that are null in none of the columns.
func validInAll(s *Stream, columns []*Column) (*rows.Selection, error) {
	n := columns[0].Len()
	var bitmaps []any
	for _, c := range columns {
		if c.KnownNullCount() == n {
			return allOrNone(s, n, false)
		}
		if words, bit := c.Validity(); words != 0 {
			bitmaps = append(bitmaps, words, bit)
		}
	}
	if len(bitmaps) == 0 {
		return allOrNone(s, n, true)
	}
	return rows.SelectWords(s, kernels.New("AllValidWord", len(bitmaps)/2).With(bitmaps...), n)
}
