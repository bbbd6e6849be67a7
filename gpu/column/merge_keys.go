package column

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"warpflight/cuda"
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

func newKeyMerger() *keyMerger { return &keyMerger{moved: map[arrow.ArrayData][]int32{}} }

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

// merge adds the keys of a dictionary of type t. They must fit its index type if
// any has moved, or if the indices are being converted to it.
func (m *keyMerger) merge(t types.DataType, keys arrow.ArrayData, converted bool) error {
	if err := checkLimit(m.count+keys.Len(), "dictionary keys"); err != nil {
		return err
	}
	moved := m.add(keys)
	if moved && t.Ordered {
		return fmt.Errorf("%w: one column cannot hold ordered dictionaries with different keys", types.ErrOverflow)
	}
	if (moved || converted) && m.count-1 > t.Index.MaxIndex() {
		return fmt.Errorf("%w: %d merged keys do not fit indices of type %s", types.ErrOverflow, m.count, t.Index)
	}
	return nil
}

// MergedKeys are the keys of several dictionaries as one set.
type MergedKeys struct {
	Keys     *Column
	Distinct bool
	// Moved holds the position in Keys of each of the keys that were merged.
	Moved []int32
}

// MergeKeys merges, as FromRecords does, the keys of several dictionaries into
// those of one of type t. They lie end to end in keys, with the given lengths.
func MergeKeys(s *cuda.Stream, t types.DataType, keys *Column, lengths []int) (MergedKeys, error) {
	stored := keys
	if keys.typ.ID == types.DurationDays { // Arrow would get it in seconds.
		stored = keys.WithType(types.Of(types.Int32))
		defer stored.Release()
	}
	host, err := stored.ToArrow(s, memory.DefaultAllocator)
	if err != nil {
		return MergedKeys{}, err
	}
	m := newKeyMerger()
	out := MergedKeys{Moved: make([]int32, 0, keys.length)}
	for _, length := range lengths {
		first := len(out.Moved)
		part := array.NewSliceData(host.Data(), int64(first), int64(first+length))
		if err := m.merge(t, part, false); err != nil {
			return MergedKeys{}, err
		}
		out.Moved = append(out.Moved, m.moved[part]...)
		for i := len(out.Moved) - first; i < length; i++ {
			out.Moved = append(out.Moved, int32(i))
		}
	}
	out.Distinct = m.distinct(keys.typ)
	out.Keys, err = (&uploader{s: s}).column(keys.typ, m.runs)
	return out, err
}
