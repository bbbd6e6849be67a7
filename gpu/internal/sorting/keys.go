package sorting

import (
	"context"
	"fmt"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/types"
)

// The values of SortKind.
const (
	kindUnsigned = iota
	kindSigned
	kindFloat
	kindBool
	kindWide
	kindText
	kindBlank
)

const (
	wordsPerField = 11 // The size of SortField.
	// Kernels are built with room for fewFields, which serves nearly every sort, or for maxFields.
	fewFields, maxFields = 8, 256
	rankBytes            = 4
	// A dictionary's keys are ranked first if each has this many rows.
	rowsPerRankedKey = 8
)

// field is a SortField: one flat part of a key.
type field struct {
	data, bytes, validity, indices cuda.Ptr
	firstBit, parent, indexWidth   int
	kind, width                    int
	descending, nullsFirst         bool

	// integers is the key column, if it can be rebuilt from the field's sorted bits.
	integers *column.Column
	span     span
}

// sorter sorts by one list of keys.
type sorter struct {
	ctx    context.Context
	s      *cuda.Stream
	rows   int
	fields []field
	keys   kernels.Term
	ranks  []*column.Column // Stand-ins for keys, which the fields point into.
}

// newSorter describes keys of which about n rows will be sorted.
func newSorter(ctx context.Context, s *cuda.Stream, keys []Key, n int) (*sorter, error) {
	st := &sorter{ctx: ctx, s: s, rows: n}
	for i := 0; i < len(keys) && n > 1; i++ {
		if err := st.add(keys[i], -1); err != nil {
			st.release()
			return nil, err
		}
	}
	capacity := fewFields
	if len(st.fields) > fewFields {
		capacity = maxFields
	}
	byPrefix := len(st.fields) == 1 && st.fields[0].validity == 0 && st.fields[0].kind < kindWide
	st.keys = kernels.New("SortKeys", capacity).With(len(st.fields), byPrefix)
	for _, f := range st.fields {
		st.keys = st.keys.With(f.data, f.bytes, f.validity, f.firstBit, f.parent, f.indices, f.indexWidth, f.kind, f.width, f.descending, f.nullsFirst)
	}
	st.keys.Words = append(st.keys.Words, make([]uint64, (capacity-len(st.fields))*wordsPerField)...)
	return st, nil
}

func (st *sorter) release() { column.ReleaseAll(st.ranks) }

// add appends the fields of a key, which lies inside the struct at field parent.
func (st *sorter) add(key Key, parent int) error {
	c, t := key.Column, key.Column.Type()
	f := field{parent: parent, descending: key.Descending, nullsFirst: key.NullsFirst}
	f.validity, f.firstBit = c.Validity()
	var err error
	switch {
	case t.ID == types.Empty:
		return nil
	case t.ID == types.Struct:
		f.kind = kindBlank
	case t.ID == types.List:
		err = st.describeList(&f, c)
	case t.IsDictionary():
		err = st.describeDictionary(&f, c)
	default:
		f.describe(c)
		if f.kind <= kindSigned && f.validity == 0 && parent < 0 {
			f.integers = c
		}
	}
	if err != nil {
		return err
	}
	if f.kind != kindBlank || f.validity != 0 {
		if len(st.fields) == maxFields {
			return fmt.Errorf("%w: more than %d sort keys, counting the fields of structs", types.ErrUnsupported, maxFields)
		}
		parent, st.fields = len(st.fields), append(st.fields, f)
	}
	for i := 0; t.ID == types.Struct && i < len(c.Children()) && err == nil; i++ {
		err = st.add(Key{Column: c.Children()[i], Descending: key.Descending, NullsFirst: key.Descending}, parent)
	}
	return err
}

// describe points the field at the values of a flat column.
func (f *field) describe(c *column.Column) {
	t := c.Type()
	f.data, f.width = c.Data(), t.Width()
	switch {
	case t.ID == types.String:
		f.kind, f.bytes, f.width = kindText, c.Bytes(), 1
	case t.IsBoolean():
		f.kind = kindBool
	case t.IsFloatingPoint():
		f.kind = kindFloat
	case t.IsUnsigned():
		f.kind = kindUnsigned
	case f.width == 16:
		f.kind = kindWide
	default:
		f.kind = kindSigned
	}
}

func (st *sorter) describeDictionary(f *field, c *column.Column) error {
	keys, t := c.Children()[0], c.Type()
	if t.Ordered {
		f.kind, f.data, f.width = kindUnsigned, c.Data(), t.Index.Width()
		return nil
	}
	f.indices, f.indexWidth = c.Data(), t.Index.Width()
	fewKeys := st.rows > Tuning.MergeRows && keys.Len()*rowsPerRankedKey <= st.rows
	if keys.Type().IsFixedWidth() || keys.Type().ID == types.String && !fewKeys {
		f.describe(keys)
		return nil
	}
	var err error
	f.kind, f.width = kindUnsigned, rankBytes
	f.data, err = st.rank(keys, false)
	return err
}

// describeList reads each list as the text made of its elements' ranks.
func (st *sorter) describeList(f *field, c *column.Column) (err error) {
	elements := c.Children()[0]
	if elements.Len() > column.MaxLen/rankBytes {
		return fmt.Errorf("%w: sorting by lists with more than %d elements in all", types.ErrUnsupported, column.MaxLen/rankBytes)
	}
	f.kind, f.data, f.width = kindText, c.Data(), rankBytes
	f.bytes, err = st.rank(elements, true)
	return err
}

// rank numbers the distinct values of c in order, and returns where each row's number is kept.
func (st *sorter) rank(c *column.Column, asText bool) (cuda.Ptr, error) {
	inner, err := newSorter(st.ctx, st.s, []Key{{Column: c}}, c.Len())
	if err != nil {
		return 0, err
	}
	defer inner.release()
	order, err := inner.positions(input{count: c.Len()})
	if err != nil {
		return 0, err
	}
	defer order.Release()
	groups, err := inner.peers(listed(order))
	if err != nil {
		return 0, err
	}
	defer groups.Release()
	ranks, err := fillRows(st.s, c.Len(), kernels.New("SortRanks").With(groups.Term(), order.Data(), asText))
	if err != nil {
		return 0, err
	}
	st.ranks = append(st.ranks, ranks)
	return ranks.Data(), nil
}
