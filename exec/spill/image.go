package spill

import (
	"slices"

	"warpflight/exec/offload"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

// image is a table that has left the device. Of a dictionary it has only the indices, as many slices share the keys.
type image struct {
	columns      *offload.Image
	dictionaries []dictionary
}

type dictionary struct {
	position int
	typ      types.DataType
	distinct bool
	keys     *keySet
}

// keySet is the keys of some dictionaries.
type keySet struct {
	image *offload.Image
	// original and loaded are not retained. While one is alive, the dictionaries that come back share it.
	original, loaded *column.Column
	users            int
}

// fill copies t into m, which the caller drops even if that fails.
func (st *Store) fill(m *image, t *column.Table) (err error) {
	columns := slices.Clone(t.Columns())
	for i, c := range columns {
		if !c.Type().IsDictionary() {
			continue
		}
		keys, err := st.keySetOf(c.Children()[0])
		if err != nil {
			return err
		}
		keys.users++
		m.dictionaries = append(m.dictionaries, dictionary{i, c.Type(), c.DistinctKeys(), keys})
		columns[i] = c.WithType(types.Of(c.Type().Index))
		defer columns[i].Release()
	}
	m.columns, err = st.copyOut(columns...)
	return err
}

func (st *Store) copyOut(columns ...*column.Column) (*offload.Image, error) {
	copied, err := st.space.Store(st.s, columns...)
	if err != nil {
		return nil, err
	}
	st.spilled += copied.Bytes()
	return copied, nil
}

func (st *Store) keySetOf(keys *column.Column) (*keySet, error) {
	if st.keys[keys] == nil {
		copied, err := st.copyOut(keys)
		if err != nil {
			return nil, err
		}
		st.keys[keys] = &keySet{image: copied, original: keys}
	}
	return st.keys[keys], nil
}

func (st *Store) load(m *image) (*column.Table, error) {
	columns, err := m.columns.Load(st.s)
	if err != nil {
		return nil, err
	}
	for _, d := range m.dictionaries {
		keys, err := st.loadKeys(d.keys)
		if err != nil {
			column.ReleaseAll(columns)
			return nil, err
		}
		indices := columns[d.position]
		keyed := indices.WithKeys(keys, d.distinct)
		columns[d.position] = keyed.WithType(d.typ)
		column.ReleaseAll([]*column.Column{indices, keys, keyed})
	}
	return column.NewTable(columns...)
}

func (st *Store) loadKeys(k *keySet) (*column.Column, error) {
	for _, alive := range []*column.Column{k.original, k.loaded} {
		if alive.TryRetain() {
			return alive, nil
		}
	}
	columns, err := k.image.Load(st.s)
	if err != nil {
		return nil, err
	}
	delete(st.keys, k.loaded)
	k.loaded, st.keys[columns[0]] = columns[0], k
	return k.loaded, nil
}

func (st *Store) drop(m *image) {
	if m.columns != nil {
		m.columns.Release()
	}
	for _, d := range m.dictionaries {
		if d.keys.users--; d.keys.users == 0 {
			d.keys.image.Release()
			delete(st.keys, d.keys.original)
			delete(st.keys, d.keys.loaded)
		}
	}
}
