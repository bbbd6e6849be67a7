package gputest

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

// Layout says how values are laid out on the device. No answer may depend on it.
// The zero value is compact, with zeros under the nulls.
type Layout struct {
	// Rand is needed by all the options.
	Rand *rand.Rand
	// Sliced makes each column, at every level, a slice of a longer one.
	Sliced bool
	// Junk puts wild values, indices, bytes, elements and fields under the nulls and
	// past the end of bitmaps, stores true as any byte but 0, and hides null counts.
	Junk bool
	// MessyKeys shuffles and repeats dictionary keys and adds a null one.
	MessyKeys bool
}

// Upload puts the values on the device, compactly, until the test ends.
func Upload(t testing.TB, s *cuda.Stream, v Values) *column.Column {
	t.Helper()
	return Layout{}.Upload(t, s, v)
}

// Upload puts the values on the device until the test ends.
func (l Layout) Upload(t testing.TB, s *cuda.Stream, v Values) *column.Column {
	t.Helper()
	c := builder{l, t, s}.column(v)
	t.Cleanup(c.Release)
	return c
}

// Table puts the columns on the device until the test ends.
func (l Layout) Table(t testing.TB, s *cuda.Stream, values ...Values) *column.Table {
	t.Helper()
	columns := make([]*column.Column, len(values))
	for i, v := range values {
		columns[i] = builder{l, t, s}.column(v)
	}
	table, err := column.NewTable(columns...)
	require.NoError(t, err)
	t.Cleanup(table.Release)
	return table
}

// Buffer returns a device copy of the bytes, which the caller releases.
func Buffer(t testing.TB, s *cuda.Stream, bytes []byte) *cuda.Buffer {
	t.Helper()
	buffer, err := column.UploadBuffer(s, bytes)
	require.NoError(t, err)
	return buffer
}

type builder struct {
	Layout
	t testing.TB
	s *cuda.Stream
}

// filler returns a valid value that is no part of the column.
func (b builder) filler(v Values) any {
	if v.Keys != nil {
		return Pick(b.Rand, append(slices.Clip(v.Keys[:min(len(v.Keys), 9)]), nil)...)
	}
	return Generator{Rand: b.Rand, MaxBytes: 20}.Value(v.Type, b.Rand.Uint64N(16))
}

func (b builder) column(v Values) *column.Column {
	if !b.Sliced {
		return b.whole(v)
	}
	padding := func(count int) []any {
		rows := make([]any, count)
		for i := range rows {
			rows[i] = b.filler(v)
		}
		return rows
	}
	before, rows := Pick(b.Rand, 1, 5, 13, 32, 45), len(v.Rows)
	v.Rows = slices.Concat(padding(before), v.Rows, padding(b.Rand.IntN(3)))
	longer := b.whole(v)
	defer longer.Release()
	c, err := longer.Slice(before, rows)
	require.NoError(b.t, err)
	return c
}

func (b builder) whole(v Values) *column.Column {
	p := column.Parts{Type: v.Type, Len: len(v.Rows)}
	if v.Type.ID == types.Empty {
		return column.New(p)
	}
	b.validity(&p, v.Rows)
	if v.Type.IsDictionary() {
		b.dictionary(&p, v)
		return column.New(p)
	}
	rows := slices.Clone(v.Rows)
	for i, row := range rows {
		if row == nil && b.Junk {
			rows[i] = b.filler(v)
		}
	}
	switch v.Type.ID {
	case types.String:
		b.strings(&p, rows)
	case types.List:
		b.lists(&p, rows)
	case types.Struct:
		b.structs(&p, rows)
	default:
		p.Data = b.fixed(v.Type, rows)
	}
	return column.New(p)
}

func (b builder) validity(p *column.Parts, rows []any) {
	bitmap := make([]byte, column.ValidityBytes(len(rows)))
	for i := range 8 * len(bitmap) {
		switch {
		case i >= len(rows):
			bitutil.SetBitTo(bitmap, i, b.Junk && b.Rand.IntN(2) == 0)
		case rows[i] != nil:
			bitutil.SetBit(bitmap, i)
		default:
			p.NullCount++
		}
	}
	if b.Junk {
		p.NullCount = column.UnknownNullCount
	}
	if p.NullCount != 0 {
		p.Validity = Buffer(b.t, b.s, bitmap)
	}
}

func (b builder) fixed(t types.DataType, rows []any) *cuda.Buffer {
	stored := make([]byte, 0, len(rows)*t.Width()+16)
	for _, row := range rows {
		if row == nil {
			row = int64(0)
		} else if set, _ := row.(bool); set && b.Junk {
			row = Pick[int64](b.Rand, 1, 2, 0x80, 0xff)
		}
		stored = encode(stored, t, row)
	}
	return Buffer(b.t, b.s, stored)
}

func (b builder) strings(p *column.Parts, rows []any) {
	offsets, bytes := []any{int64(0)}, []byte{}
	for _, row := range rows {
		text, _ := row.(string)
		bytes = append(bytes, text...)
		offsets = append(offsets, int64(len(bytes)))
	}
	p.Data, p.Bytes = b.fixed(types.Of(types.Int32), offsets), Buffer(b.t, b.s, bytes)
}

func (b builder) lists(p *column.Parts, rows []any) {
	offsets, elements := []any{int64(0)}, []any{}
	for _, row := range rows {
		items, _ := row.([]any)
		elements = append(elements, items...)
		offsets = append(offsets, int64(len(elements)))
	}
	p.Data = b.fixed(types.Of(types.Int32), offsets)
	p.Children = []*column.Column{b.column(Values{Type: p.Type.Elem(), Rows: elements})}
}

func (b builder) structs(p *column.Parts, rows []any) {
	for i, field := range p.Type.Fields {
		values := Values{Type: field.Type, Rows: make([]any, len(rows))}
		for j, row := range rows {
			if fields, ok := row.([]any); ok {
				values.Rows[j] = fields[i]
			}
		}
		p.Children = append(p.Children, b.column(values))
	}
}

func (b builder) dictionary(p *column.Parts, v Values) {
	exact, keyType, keys := Equality{Exact: true}, v.Type.Elem(), v.Keys
	if keys == nil {
		keys = exact.SortedKeys(keyType, v.Rows)
	}
	if b.MessyKeys {
		keys = slices.Concat(keys, keys[:min(len(keys), 20)], []any{nil})
		b.Rand.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	}
	require.LessOrEqual(b.t, len(keys)-1, v.Type.Index.MaxIndex(), "too many keys for the index type")
	p.DistinctKeys = len(Equality{}.SortedKeys(keyType, keys)) == len(keys)
	positions := map[string][]int64{}
	for i, key := range keys {
		positions[exact.Key(keyType, key)] = append(positions[exact.Key(keyType, key)], int64(i))
	}
	indices := make([]any, len(v.Rows))
	for i, row := range v.Rows {
		if row != nil {
			choices := positions[exact.Key(keyType, row)]
			indices[i] = choices[i%len(choices)]
		} else if b.Junk {
			indices[i] = Pick(b.Rand, b.Rand.Uint64(), b.Rand.Uint64N(uint64(len(keys)+1)))
		}
	}
	p.Data = b.fixed(types.Of(v.Type.Index), indices)
	p.Children = []*column.Column{b.column(Values{Type: keyType, Rows: keys})}
}
