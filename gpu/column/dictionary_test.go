package column_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"

	"warpflight/cuda/cudatest"
	"warpflight/gpu/column"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

func dictionary(t *testing.T, keys arrow.Array, indices string, ordered bool) arrow.Record {
	t.Helper()
	typ := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: keys.DataType(), Ordered: ordered}
	return batchOf(array.NewDictionaryArray(typ, fromJSON(t, typ.IndexType, indices), keys))
}

func TestDictionariesAreMerged(t *testing.T) {
	s := cudatest.Stream(t)
	words := func(text string) arrow.Array { return fromJSON(t, arrow.BinaryTypes.String, text) }
	floats := func(values ...float64) arrow.Array {
		return array.MakeFromData(raw(arrow.PrimitiveTypes.Float64, len(values), 0, nil, arrow.GetBytes(values)))
	}
	minusZero, nan := math.Copysign(0, -1), math.Float64frombits(0xfff8000000000007)
	for name, c := range map[string]struct {
		first, second     arrow.Array
		rows, keys        []any
		ordered, distinct bool
	}{
		"first seen": {
			first: words(`["z","a"]`), second: words(`["m","z"]`), distinct: true,
			rows: []any{"a", nil, "z", "z", nil, "m"}, keys: []any{"z", "a", "m"},
		},
		"repeated and null keys": {
			first: words(`["z","z"]`), second: words(`["z",null]`),
			rows: []any{"z", nil, "z", nil, nil, "z"}, keys: []any{"z", "z", nil},
		},
		"exact bits": {
			first: floats(0, math.NaN()), second: floats(nan, minusZero),
			rows: []any{math.NaN(), nil, 0, minusZero, nil, nan}, keys: []any{0.0, math.NaN(), nan, minusZero},
		},
		"ordered and continued": {
			first: words(`["lo","mid"]`), second: words(`["lo","mid","hi"]`), ordered: true, distinct: true,
			rows: []any{"mid", nil, "lo", "mid", nil, "lo"}, keys: []any{"lo", "mid", "hi"},
		},
		"views": {
			first: fromJSON(t, arrow.BinaryTypes.StringView, `["longer than twelve","b"]`), distinct: true,
			second: fromJSON(t, arrow.BinaryTypes.StringView, `["c","longer than twelve"]`),
			rows:   []any{"b", nil, "longer than twelve", "longer than twelve", nil, "c"},
			keys:   []any{"longer than twelve", "b", "c"},
		},
	} {
		table, err := importAll(t, s,
			dictionary(t, c.first, `[1,null,0]`, c.ordered), dictionary(t, c.second, `[1,null,0]`, c.ordered))
		require.NoError(t, err, name)
		got := table.Column(0)
		want := gputest.Col(got.Type(), c.rows...)
		want.Keys = c.keys
		gputest.RequireSame(t, want, gputest.Read(t, s, got))
		require.Equal(t, c.distinct, got.DistinctKeys(), name)
		require.Equal(t, c.ordered, got.Type().Ordered, name)
	}
}

func TestDictionariesThatCannotBeMerged(t *testing.T) {
	s := cudatest.Stream(t)
	hundred := func(first int) arrow.Array {
		b := array.NewStringBuilder(memory.DefaultAllocator)
		for i := range 100 {
			b.Append(fmt.Sprint(first + i))
		}
		return b.NewArray()
	}
	_, err := importAll(t, s, dictionary(t, hundred(0), `[0]`, false), dictionary(t, hundred(28), `[99]`, false))
	require.NoError(t, err)
	_, err = importAll(t, s, dictionary(t, hundred(0), `[0]`, false), dictionary(t, hundred(29), `[99]`, false))
	require.ErrorIs(t, err, types.ErrOverflow)
	_, err = importAll(t, s, dictionary(t, hundred(0), `[0]`, true), dictionary(t, hundred(1), `[0]`, true))
	require.ErrorIs(t, err, types.ErrOverflow)
}

func TestExporterSharesKeys(t *testing.T) {
	s := cudatest.Stream(t)
	words := gputest.Type("dictionary<string>")
	one := gputest.Layout{}.Table(t, s, gputest.Col(words, "a", "b", "c"))
	other := gputest.Layout{}.Table(t, s, gputest.Col(words, "x", "y", "z"))
	e := column.NewExporter(checked(t))
	defer e.Release()
	keysOf := func(table *column.Table, row int, want string) arrow.ArrayData {
		slice, err := table.Slice(row, 1)
		require.NoError(t, err)
		defer slice.Release()
		batch, err := e.Record(s, slice, table.Schema())
		require.NoError(t, err)
		defer batch.Release()
		require.Equal(t, want, arrowValue(batch.Column(0), 0))
		return batch.Column(0).Data().Dictionary()
	}
	first := keysOf(one, 0, "a")
	require.Same(t, first, keysOf(one, 1, "b"))
	require.Same(t, first, keysOf(one, 2, "c"))
	require.NotSame(t, first, keysOf(other, 2, "z"))
}
