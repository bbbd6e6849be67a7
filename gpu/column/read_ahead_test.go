package column_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/cuda/cudatest"
	"warpflight/gpu/column"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

func TestASmallRecordTakesOneDownload(t *testing.T) {
	s, text := cudatest.Stream(t), types.Of(types.String)
	values := gputest.Generator{Rand: gputest.Rand(t), Nulls: 0.2}.Table([]types.DataType{
		types.Of(types.Int64), text, types.DictionaryOf(types.Int32, text), types.StructOf(types.Item(text)),
	}, 100)
	table := gputest.Layout{}.Table(t, s, values...)
	s.StartTrace()
	record := export(t, s, table)
	spans, err := s.StopTrace()
	require.NoError(t, err)
	require.Len(t, spans, 1)
	for i, want := range values {
		require.Equal(t, want.Rows, arrowValues(t, record.Column(i)).Rows)
	}
}

func TestARecordMayHoldOneSliceTwice(t *testing.T) {
	s := cudatest.Stream(t)
	whole := gputest.Upload(t, s, gputest.Values{Type: types.Of(types.String), Rows: []any{"first", "b", nil, "cd"}})
	slice, err := whole.Slice(1, 3)
	require.NoError(t, err)
	table, err := column.NewTable(slice, slice.Retain())
	require.NoError(t, err)
	defer table.Release()
	for _, got := range export(t, s, table).Columns() {
		require.Equal(t, []any{"b", nil, "cd"}, arrowValues(t, got).Rows)
	}
}
