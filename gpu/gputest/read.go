package gputest

import (
	"slices"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/types"
)

// Download returns size bytes of device memory.
func Download(t testing.TB, s *cuda.Stream, from cuda.Ptr, size int) []byte {
	t.Helper()
	bytes := make([]byte, size)
	require.NoError(t, s.Download(bytes, from))
	return bytes
}

// Read returns a column's values. It fails the test if the column breaks a rule of
// its layout or claims something untrue, such as a wrong null count.
func Read(t testing.TB, s *cuda.Stream, c *column.Column) Values {
	t.Helper()
	v := Values{Type: c.Type(), Rows: make([]any, c.Len())}
	if v.Type.ID == types.Empty {
		return v
	}
	require.Len(t, c.Children(), len(v.Type.Fields))
	children := make([][]any, len(c.Children()))
	for i, child := range c.Children() {
		require.True(t, child.Type().Equal(v.Type.Fields[i].Type), "a %s in a %s", child.Type(), v.Type)
		children[i] = Read(t, s, child).Rows
	}
	if v.Type.IsDictionary() {
		v.Keys = children[0]
		if c.DistinctKeys() {
			keys := slices.DeleteFunc(slices.Clone(v.Keys), func(key any) bool { return key == nil })
			require.Len(t, Equality{}.SortedKeys(v.Type.Elem(), keys), len(keys), "keys are marked distinct")
		}
	}
	if c.Len() == 0 {
		return v
	}
	value, nulls := rowReader(t, s, c, children), 0
	words, bit := c.Bitmap()
	var bitmap []byte
	if words != 0 {
		bitmap = Download(t, s, words, int(column.ValidityBytes(bit+c.Len())))
	}
	for row := range v.Rows {
		if bitmap == nil || bitutil.BitIsSet(bitmap, bit+row) {
			v.Rows[row] = value(row)
		} else {
			nulls++
		}
	}
	require.Contains(t, []int{nulls, column.UnknownNullCount}, c.KnownNullCount(), "null count of a %s", v.Type)
	return v
}

// ReadTable is Read for each column.
func ReadTable(t testing.TB, s *cuda.Stream, table *column.Table) []Values {
	t.Helper()
	values := make([]Values, table.NumCols())
	for i, c := range table.Columns() {
		require.Equal(t, table.NumRows(), c.Len())
		values[i] = Read(t, s, c)
	}
	return values
}

// Offsets returns the offsets of a string or list column.
func Offsets(t testing.TB, s *cuda.Stream, c *column.Column) []int32 {
	t.Helper()
	offsets := arrow.GetData[int32](Download(t, s, c.Data(), 4*(c.Len()+1)))
	require.True(t, offsets[0] >= 0 && slices.IsSorted(offsets), "the offsets of a %s are out of order", c.Type())
	return offsets
}

func rowReader(t testing.TB, s *cuda.Stream, c *column.Column, children [][]any) func(row int) any {
	t.Helper()
	typ := c.Type()
	switch typ.ID {
	case types.String:
		offsets := Offsets(t, s, c)
		require.LessOrEqual(t, int64(offsets[c.Len()]), c.BytesLen())
		bytes := string(Download(t, s, c.Bytes(), int(offsets[c.Len()])))
		return func(row int) any { return bytes[offsets[row]:offsets[row+1]] }
	case types.List:
		offsets := Offsets(t, s, c)
		require.LessOrEqual(t, int(offsets[c.Len()]), len(children[0]))
		return func(row int) any { return children[0][offsets[row]:offsets[row+1]] }
	case types.Struct:
		for _, child := range children {
			require.Equal(t, c.Len(), len(child), "length of a struct's field")
		}
		return func(row int) any {
			fields := make([]any, len(children))
			for i, child := range children {
				fields[i] = child[row]
			}
			return fields
		}
	case types.Dictionary32:
		indices := c.WithType(types.Of(typ.Index))
		defer indices.Release()
		index, keys := rowReader(t, s, indices, nil), children[0]
		return func(row int) any {
			at, _ := bitsOf(index(row))
			if at >= uint64(len(keys)) || keys[at] == nil {
				t.Fatalf("valid row %d has index %v, which is none of the %d keys or a null one", row, index(row), len(keys))
			}
			return keys[at]
		}
	default:
		stored := Download(t, s, c.Data(), c.Len()*typ.Width())
		return func(row int) any { return decode(typ, stored[row*typ.Width():]) }
	}
}
