package gpu

import (
	"context"
	"fmt"

	"warpflight/gpu/internal/hashing"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/internal/sorting"
	"warpflight/gpu/types"
)

// Encode returns c as a dictionary whose keys are its distinct non-null values in
// key order. index is Int8 to Int64, and must hold the largest index.
func Encode(ctx context.Context, s *Stream, c *Column, index types.ID) (*Column, error) {
	return operator(ctx, "encode", func() (*Column, error) {
		if !types.Of(index).IsSignedInteger() {
			return nil, fmt.Errorf("%w: indices of %s; they are int8 to int64", ErrInvalidType, index)
		}
		keys, err := sortedKeys(s, c)
		if err != nil {
			return nil, err
		}
		defer keys.Release()
		return encodeWith(s, c, keys, index, false)
	}, c)
}

// SortedKeys returns the distinct non-null values of c in key order.
func SortedKeys(ctx context.Context, s *Stream, c *Column) (*Column, error) {
	return operator(ctx, "sorted keys", func() (*Column, error) { return sortedKeys(s, c) }, c)
}

// EncodeWith returns c, which may itself be a dictionary, as a dictionary that
// shares the given keys. They are distinct, as from SortedKeys. A value that is not
// among them becomes null.
func EncodeWith(ctx context.Context, s *Stream, c, keys *Column, index types.ID) (*Column, error) {
	return operator(ctx, "encode", func() (*Column, error) {
		values := c.Type()
		if values.IsDictionary() {
			values = values.Elem()
		}
		if err := checkKeys(s, values, keys); err != nil {
			return nil, err
		}
		return encodeWith(s, c, keys, index, true)
	}, c, keys)
}

// Decode returns the values of the dictionary d as a plain column.
func Decode(ctx context.Context, s *Stream, d *Column) (*Column, error) {
	return operator(ctx, "decode", func() (*Column, error) {
		keys, err := keysOf(d)
		if err != nil {
			return nil, err
		}
		return rows.GatherOne(s, keyRows(s, d), keys)
	}, d)
}

// keysOf returns, borrowed, the keys of a dictionary.
func keysOf(d *Column) (*Column, error) {
	if !d.Type().IsDictionary() {
		return nil, fmt.Errorf("%w: %s is not a dictionary", ErrInvalidType, d.Type())
	}
	return d.Children()[0], nil
}

// keyRows returns, for each row of a dictionary, the row of its key.
func keyRows(s *Stream, d *Column) rows.Source {
	indices := d.WithType(types.Of(d.Type().Index))
	defer indices.Release() // d keeps the memory.
	return rows.Listed(s, indices, d.Children()[0].Len(), true)
}

func checkIndex(index types.ID, keys int) error {
	if !types.Of(index).IsIndexType() {
		return fmt.Errorf("%w: indices of %s", ErrInvalidType, index)
	}
	if keys-1 > index.MaxIndex() {
		return fmt.Errorf("%w: %d keys are too many for indices of %s", ErrOverflow, keys, index)
	}
	return nil
}

func checkKeyType(t types.DataType) error {
	if !t.IsFixedWidth() && t.ID != types.String {
		return fmt.Errorf("%w: %s cannot be a dictionary's keys", ErrInvalidType, t)
	}
	return nil
}

// checkKeys checks keys that a caller offers for values of type t.
func checkKeys(s *Stream, t types.DataType, keys *Column) error {
	if !keys.Type().Equal(t) {
		return fmt.Errorf("%w: the new keys are %s and the values are %s", ErrTypeMismatch, keys.Type(), t)
	}
	if err := checkKeyType(t); err != nil {
		return err
	}
	return requireNoNulls(s, keys, "keys")
}

func sortedKeys(s *Stream, c *Column) (*Column, error) {
	if err := checkKeyType(c.Type()); err != nil {
		return nil, err
	}
	valid, err := validRows(s, c)
	if err != nil {
		return nil, err
	}
	defer valid.Release()
	// Nulls are left out, so the rest is done without them.
	values := c.WithValidity(nil, 0)
	defer values.Release()
	distinct, err := distinctRows(s, []*Column{values}, types.KeepFirst, valid, false)
	if err != nil {
		return nil, err
	}
	defer distinct.Release()
	order, err := sorting.Order(s, values, distinct)
	if err != nil {
		return nil, err
	}
	defer order.Release()
	return rows.GatherOne(s, rows.Listed(s, order, c.Len(), true), values)
}

// encodeWith is EncodeWith. Unless mayMiss, keys holds every value of c.
func encodeWith(s *Stream, c, keys *Column, index types.ID, mayMiss bool) (indices *Column, err error) {
	if err := checkIndex(index, keys.Len()); err != nil {
		return nil, err
	}
	if nullable := mayMiss || mayBeNull(c); c.Type().IsDictionary() {
		indices, err = renumber(s, c, keys, index, nullable)
	} else {
		indices, err = hashing.LookUp(s, c, keys, index, nullable)
	}
	if err != nil {
		return nil, err
	}
	defer indices.Release()
	return indices.WithKeys(keys, true), nil
}

// renumber returns the indices of the dictionary d for other keys. It looks up each old key once.
func renumber(s *Stream, d, keys *Column, index types.ID, nullable bool) (*Column, error) {
	newIndex, err := hashing.LookUp(s, d.Children()[0], keys, types.Int32, false)
	if err != nil {
		return nil, err
	}
	defer newIndex.Release()
	old := d.WithType(types.Of(d.Type().Index))
	defer old.Release()
	out, err := rows.NewColumn(s, types.Of(index), d.Len(), nullable)
	if err != nil {
		return nil, err
	}
	all := rows.All(s, d.Len())
	validity, _ := out.Bitmap()
	job := kernels.New("Renumber", layout.View(old, layout.Values), layout.CType(index)).
		With(all.Term, newIndex.Data(), out.Data(), validity)
	if err := kernels.Launch(s, job, all.Tiling.Shape()); err != nil {
		out.Release()
		return nil, err
	}
	return out, nil
}
