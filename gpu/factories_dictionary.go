package gpu

import (
	"context"
	"fmt"

	"warpflight/gpu/column"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// checkDictionaryParts leaves the order of the keys and the range of the indices to the caller.
func checkDictionaryParts(s *Stream, keys, indices *Column, accepts func(types.DataType) bool) error {
	switch {
	case keys == nil || indices == nil:
		return missing("keys or indices")
	case !accepts(indices.Type()):
		return fmt.Errorf("indices: %w", wrongType(indices.Type()))
	}
	return checkKeys(s, keys.Type(), keys)
}

// MakeDictionaryColumn returns a dictionary of copies of keys and of the signed
// indices. A null index makes a null row. The caller guarantees that the keys are
// distinct and in key order, and that every valid index is in range.
func MakeDictionaryColumn(ctx context.Context, s *Stream, keys, indices *Column) (*Column, error) {
	return factory(ctx, "dictionary", 0, func() (*Column, error) {
		if err := checkDictionaryParts(s, keys, indices, types.DataType.IsSignedInteger); err != nil {
			return nil, err
		}
		ownKeys, err := rows.GatherOne(s, rows.All(s, keys.Len()), keys)
		if err != nil {
			return nil, err
		}
		defer ownKeys.Release()
		ownKeys.SetNullCount(0)
		shared := indices.WithKeys(ownKeys, true)
		defer shared.Release()
		return rows.GatherOne(s, rows.All(s, shared.Len()), shared)
	})
}

// TakeDictionaryColumn is MakeDictionaryColumn without the copies: it takes over its
// arguments, even if it fails. Unsigned indices are stored as signed ones, wider if
// the keys need it.
func TakeDictionaryColumn(ctx context.Context, s *Stream, keys, indices *Column) (*Column, error) {
	defer keys.Release()
	defer indices.Release()
	return factory(ctx, "dictionary", 0, func() (*Column, error) {
		if err := checkDictionaryParts(s, keys, indices, types.DataType.IsIndexType); err != nil {
			return nil, err
		}
		given := indices.WithKeys(keys, true)
		t := given.Type()
		if !indices.Type().IsUnsigned() {
			return given, nil
		}
		defer given.Release()
		t.Index = types.IndexFor(t.Index-types.Uint8+types.Int8, keys.Len())
		if t.Index.Width() == indices.Type().Width() {
			return given.WithType(t), nil
		}
		return join(s, t, []*Column{given})
	})
}

// TakeDictionaryColumnWithValidity is TakeDictionaryColumn for signed indices without
// nulls, and a validity of its own.
func TakeDictionaryColumnWithValidity(ctx context.Context, s *Stream, keys, indices *Column, v Validity) (*Column, error) {
	defer column.ReleaseAll([]*Column{keys, indices})
	defer v.bitmap.Release()
	return factory(ctx, "dictionary", 0, func() (*Column, error) {
		if err := checkDictionaryParts(s, keys, indices, types.DataType.IsSignedInteger); err != nil {
			return nil, err
		}
		if err := requireNoNulls(s, indices, "indices"); err != nil {
			return nil, err
		}
		c := indices.WithKeys(keys, true)
		defer c.Release()
		return v.on(s, c)
	})
}
