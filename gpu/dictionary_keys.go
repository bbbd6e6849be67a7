package gpu

import (
	"context"
	"fmt"

	"warpflight/gpu/column"
	"warpflight/gpu/internal/hashing"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// SetKeys returns the dictionary d with exactly the given keys, sorted and without
// repeats. A row whose value is not among them becomes null.
func SetKeys(ctx context.Context, s *Stream, d, keys *Column) (*Column, error) {
	return changeKeys(ctx, s, "set keys", d, true, func(old *Column) (*Column, error) {
		if err := checkKeys(s, old.Type(), keys); err != nil {
			return nil, err
		}
		return keys.WithType(covering(old.Type(), keys.Type())), nil
	}, keys)
}

// AddKeys returns the dictionary d with the given keys beside its own.
func AddKeys(ctx context.Context, s *Stream, d, keys *Column) (*Column, error) {
	return changeKeys(ctx, s, "add keys", d, false, func(old *Column) (*Column, error) {
		if err := checkKeys(s, old.Type(), keys); err != nil {
			return nil, err
		}
		return joinEqual(s, []*Column{old, keys})
	}, keys)
}

// RemoveKeys returns the dictionary d without the given keys. Rows that had one become null.
func RemoveKeys(ctx context.Context, s *Stream, d, keys *Column) (*Column, error) {
	return changeKeys(ctx, s, "remove keys", d, true, func(old *Column) (*Column, error) {
		if err := checkKeys(s, old.Type(), keys); err != nil {
			return nil, err
		}
		found, err := hashing.LookUp(s, old, keys, types.Int32, true)
		if err != nil {
			return nil, err
		}
		defer found.Release()
		return chosenValues(s, old, func() (*rows.Selection, error) {
			return rows.Where(s, kernels.New("Negated", kernels.New("IsValid", layout.Validity(found))), narrowBatch, old.Len())
		})
	}, keys)
}

// RemoveUnusedKeys returns the dictionary d with only the keys that its valid rows use.
func RemoveUnusedKeys(ctx context.Context, s *Stream, d *Column) (*Column, error) {
	return changeKeys(ctx, s, "remove unused keys", d, false, func(old *Column) (*Column, error) {
		return chosenValues(s, old, func() (*rows.Selection, error) { return rows.Reached(s, keyRows(s, d), old.Len()) })
	})
}

// MatchDictionaries returns the dictionaries, in order, all sharing one column of
// keys that holds every key of each.
func MatchDictionaries(ctx context.Context, s *Stream, dictionaries []*Column) ([]*Column, error) {
	return operator(ctx, "match dictionaries", func() ([]*Column, error) {
		if len(dictionaries) == 0 {
			return nil, fmt.Errorf("%w: no dictionaries", ErrInvalidArgument)
		}
		var all []*Column
		seen := map[*Column]bool{}
		for i, d := range dictionaries {
			keys, err := keysOf(d)
			if err != nil {
				return nil, err
			}
			if i > 0 && !keys.Type().Equal(all[0].Type()) {
				return nil, fmt.Errorf("%w: dictionary %d has keys of %s and the first of %s", ErrTypeMismatch, i, keys.Type(), all[0].Type())
			}
			if !seen[keys] {
				all, seen[keys] = append(all, keys), true
			}
		}
		candidates, err := ConcatenateColumns(ctx, s, all...)
		if err != nil {
			return nil, err
		}
		defer candidates.Release()
		return withKeysFrom(s, candidates, dictionaries, false)
	}, each(dictionaries, func(d *Column) any { return d })...)
}

// changeKeys is the operator that gives d the keys that choose picks, given its old ones.
func changeKeys(
	ctx context.Context, s *Stream, name string, d *Column, mayMiss bool, choose func(old *Column) (*Column, error), inputs ...any,
) (*Column, error) {
	return operator(ctx, name, func() (*Column, error) {
		old, err := keysOf(d)
		if err != nil {
			return nil, err
		}
		candidates, err := choose(old)
		if err != nil {
			return nil, err
		}
		defer candidates.Release()
		results, err := withKeysFrom(s, candidates, []*Column{d}, mayMiss)
		if err != nil {
			return nil, err
		}
		return results[0], nil
	}, append(inputs, d)...)
}

// withKeysFrom returns the dictionaries over the distinct non-null candidates.
func withKeysFrom(s *Stream, candidates *Column, dictionaries []*Column, mayMiss bool) ([]*Column, error) {
	keys, err := sortedKeys(s, candidates)
	if err != nil {
		return nil, err
	}
	defer keys.Release()
	results := make([]*Column, len(dictionaries))
	for i, d := range dictionaries {
		if results[i], err = encodeWith(s, d, keys, types.IndexFor(d.Type().Index, keys.Len()), mayMiss); err != nil {
			column.ReleaseAll(results)
			return nil, err
		}
	}
	return results, nil
}

func chosenValues(s *Stream, c *Column, choose chooser) (*Column, error) {
	return withChosen(choose, func(selected *rows.Selection) (*Column, error) { return rows.GatherOne(s, selected.Source(), c) })
}
