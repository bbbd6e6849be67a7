package column

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"warpflight/gpu/types"
)

// maxScannedKeys is the most keys that are searched for repeats on the host. A
// larger dictionary is compared by value, which is as right and a little slower.
const maxScannedKeys = 1 << 16

// key is a dictionary key by its exact bits.
type key struct {
	bytes string
	null  bool
}

func keyReader(r run) func(row int) key {
	if r.rows == 0 {
		return nil
	}
	read, nulls := r.reader(), r.storage().ID() == arrow.NULL
	return func(row int) key {
		if nulls || !r.valid(row) {
			return key{null: true}
		}
		return key{bytes: string(read(row))}
	}
}

// keyMerger joins the keys of many batches in the order of their first appearance.
type keyMerger struct {
	runs  []run // The merged keys.
	count int
	// moved holds, for each dictionary seen, where its keys went; nil if none moved.
	moved map[arrow.ArrayData][]int32
	// Nothing is read from a lone dictionary, and nothing is hashed as long as each
	// dictionary only repeats or continues the ones before it.
	keys     []key
	position map[key]int
}

// add merges a dictionary and reports whether any of its keys moved.
func (m *keyMerger) add(data arrow.ArrayData) bool {
	if _, seen := m.moved[data]; seen {
		return false
	}
	m.moved[data] = nil
	r := whole(data)
	if m.count == 0 {
		m.runs, m.count = []run{r}, r.rows
		return false
	}
	m.readFirst()
	read := keyReader(r)
	var moved []int32
	for row := range r.rows {
		k := read(row)
		if moved == nil && row < m.count && m.keys[row] != k {
			moved = make([]int32, r.rows)
			for i := range row {
				moved[i] = int32(i)
			}
		}
		at := row
		if moved != nil {
			at = m.find(k)
			moved[row] = int32(at)
		}
		if at == m.count {
			m.push(k, run{data, r.first + row, 1})
		}
	}
	m.moved[data] = moved
	return moved != nil
}

// readFirst reads the first dictionary, if that has not happened yet.
func (m *keyMerger) readFirst() {
	if len(m.keys) == m.count {
		return
	}
	read := keyReader(m.runs[0])
	for row := range m.count {
		m.keys = append(m.keys, read(row))
	}
}

// find returns the position of k, or the next free one.
func (m *keyMerger) find(k key) int {
	if m.position == nil {
		m.position = make(map[key]int, m.count)
		for at, known := range m.keys {
			m.position[known] = at
		}
	}
	if at, ok := m.position[k]; ok {
		return at
	}
	return m.count
}

func (m *keyMerger) push(k key, source run) {
	if m.position != nil {
		m.position[k] = m.count
	}
	m.keys, m.runs = append(m.keys, k), appendRun(m.runs, source)
	m.count++
}

// distinct reports whether the merged keys are known to be pairwise unequal.
func (m *keyMerger) distinct(t types.DataType) bool {
	// Floats of different bits can be equal.
	if t.IsFloatingPoint() || m.count > maxScannedKeys {
		return false
	}
	m.readFirst()
	return m.find(key{null: true}) == m.count && len(m.position) == m.count
}

func mergeKeys(t types.DataType, runs []run) (*keyMerger, error) {
	m := &keyMerger{moved: map[arrow.ArrayData][]int32{}}
	for _, r := range runs {
		keys, ok := r.keys()
		if !ok {
			continue
		}
		if err := checkLimit(m.count+keys.Len(), "dictionary keys"); err != nil {
			return nil, err
		}
		moved := m.add(keys)
		if moved && t.Ordered {
			return nil, fmt.Errorf("%w: one column cannot hold ordered dictionaries with different keys", types.ErrOverflow)
		}
		if (moved || r.indexType() != t.Index) && m.count-1 > t.Index.MaxIndex() {
			return nil, fmt.Errorf("%w: %d merged keys do not fit indices of type %s", types.ErrOverflow, m.count, t.Index)
		}
	}
	return m, nil
}

func (u *uploader) dictionary(p *Parts, runs []run, validity *[]byte) error {
	merged, err := mergeKeys(p.Type, runs)
	if err != nil {
		return err
	}
	keys, err := u.column(p.Type.Elem(), merged.runs)
	if err != nil {
		return err
	}
	p.Children, p.DistinctKeys = []*Column{keys}, merged.distinct(p.Type.Elem())
	width := p.Type.Index.Width()
	p.Data = u.fill(p.Len*width, func() {
		eachRun(runs, func(r run) { u.indices(r, width, merged.moved[r.data.Dictionary()]) })
	})
	if keys.KnownNullCount() > 0 {
		if *validity == nil {
			*validity = allValid(p.Len)
		}
		markNullKeys(*validity, runs)
	}
	return nil
}

// indices writes a run's indices at the given width, renumbered if moved is set.
func (u *uploader) indices(r run, width int, moved []int32) {
	source := ints{r.values(), r.width()}
	if moved == nil && source.width == width {
		u.write(source.bytes)
		return
	}
	u.generate(r.rows, width, func(part ints, first, length int) {
		for i := range length {
			index := source.unsigned(first + i)
			if index < uint64(len(moved)) { // Under a null it may be anything.
				index = uint64(moved[index])
			}
			part.set(i, int(index))
		}
	})
}

// markNullKeys makes null every row whose key is null.
func markNullKeys(validity []byte, runs []run) {
	base := 0
	eachRun(runs, func(r run) {
		keys, indices := whole(r.data.Dictionary()), ints{r.values(), r.width()}
		nulls := keys.storage().ID() == arrow.NULL
		for row := range r.rows {
			if r.valid(row) && (nulls || !keys.valid(int(indices.unsigned(row)))) {
				bitutil.ClearBit(validity, base+row)
			}
		}
		base += r.rows
	})
}
