package exec

import (
	"slices"

	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// joinKeys concatenates tables whose rows are only to be compared. Dictionaries
// that differ between them get one set of keys first, so that neither a narrow
// index type nor a key order stands in the way.
func (r *run) joinKeys(parts []*column.Table) (*column.Table, error) {
	if len(parts) == 1 {
		return parts[0].Retain(), nil
	}
	var held owner
	defer held.release()
	columns, err := mapAll(&held, ir.Positions(parts[0].NumCols()), func(i int) (*column.Column, error) {
		pieces := columnOfEach(parts, i)
		if !pieces[0].Type().IsDictionary() {
			return r.concatenate(pieces)
		}
		return r.joinDictionaries(pieces)
	})
	if err != nil {
		return nil, err
	}
	return tableOf(columns...)
}

func (r *run) joinDictionaries(pieces []*column.Column) (*column.Column, error) {
	if len(withoutRepeats(keysOfEach(pieces))) == 1 {
		return r.concatenate(pieces)
	}
	var held owner
	defer held.release()
	// A chunk may have far more keys than rows, and unused keys do not matter here.
	union, err := held.column(r.usedKeys(pieces))
	if err != nil {
		return nil, err
	}
	matched, err := mapAll(&held, pieces, func(c *column.Column) (*column.Column, error) {
		return gpu.EncodeWith(r.ctx, r.s, c, union, types.Int32)
	})
	if err != nil {
		return nil, err
	}
	return r.concatenate(matched)
}

// concatenate joins at least one column, and copies nothing if there is only one.
func (r *run) concatenate(pieces []*column.Column) (*column.Column, error) {
	if len(pieces) == 1 {
		return pieces[0].Retain(), nil
	}
	return gpu.ConcatenateColumns(r.ctx, r.s, pieces...)
}

// columnOfEach returns column i of each table, borrowed.
func columnOfEach(tables []*column.Table, i int) []*column.Column {
	columns := make([]*column.Column, len(tables))
	for j, t := range tables {
		columns[j] = t.Column(i)
	}
	return columns
}

// keysOf returns the keys of a dictionary, borrowed.
func keysOf(dictionary *column.Column) *column.Column { return dictionary.Children()[0] }

func keysOfEach(dictionaries []*column.Column) []*column.Column {
	keys := make([]*column.Column, len(dictionaries))
	for i, d := range dictionaries {
		keys[i] = keysOf(d)
	}
	return keys
}

// withoutRepeats drops the columns that are the same object as the one before,
// as the keys of consecutive chunks often are.
func withoutRepeats(columns []*column.Column) []*column.Column {
	return slices.Compact(slices.Clone(columns))
}
