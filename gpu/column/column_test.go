package column_test

import (
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/require"

	"warpflight/cuda"
	"warpflight/cuda/cudatest"
	"warpflight/gpu/column"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

func TestNullCountOfSlices(t *testing.T) {
	s, rng := cudatest.Stream(t), gputest.Rand(t)
	v := gputest.Generator{Rand: rng, Nulls: 0.4}.Column(types.Of(types.Int8), 200_000)
	c := gputest.Layout{Rand: rng, Sliced: true, Junk: true}.Upload(t, s, v)
	for _, length := range []int{0, 1, 31, 32, 33, 64, 1025, 199_000} {
		for _, offset := range []int{0, 1, 19, 27, 31, 32, 700} {
			want := 0
			for _, row := range v.Rows[offset : offset+length] {
				if row == nil {
					want++
				}
			}
			slice, err := c.Slice(offset, length)
			require.NoError(t, err)
			got, err := slice.NullCount(s)
			require.NoError(t, err)
			require.Equal(t, want, got, "%d rows at %d", length, offset)
			require.Equal(t, want, slice.KnownNullCount())
			slice.Release()
		}
	}
}

func TestARehearsalLeavesNoNullCount(t *testing.T) {
	s := cudatest.ColdStream(t)
	c := gputest.Layout{}.Upload(t, s, gputest.Col(types.Of(types.Int8), 1, nil, nil))
	c.SetNullCount(column.UnknownNullCount)
	rehearsals := 0
	s.Serve(t.Context(), func(rehearsal *cuda.Stream) {
		rehearsals++
		_, err := c.NullCount(rehearsal)
		require.NoError(t, err)
		require.Equal(t, column.UnknownNullCount, c.KnownNullCount())
	})
	nulls, err := c.NullCount(s)
	require.NoError(t, err)
	require.Equal(t, []int{2, 1}, []int{nulls, rehearsals})
}

func TestSliceOutlivesItsColumn(t *testing.T) {
	s := cudatest.Stream(t)
	typ := arrow.StructOf(arrow.Field{Name: "w", Type: utf8})
	c, err := column.FromArrow(s, fromJSON(t, typ, `[{"w":"ant"},{"w":"bee"},{"w":"cat"},{"w":"doe"}]`))
	require.NoError(t, err)
	for _, bad := range [][2]int{{-1, 1}, {0, -1}, {3, 2}, {5, 0}} {
		_, err := c.Slice(bad[0], bad[1])
		require.ErrorIs(t, err, types.ErrOutOfRange)
	}
	slice, err := c.Slice(2, 2)
	require.NoError(t, err)
	defer slice.Release()
	c.Release()
	a, err := slice.ToArrow(s, checked(t))
	require.NoError(t, err)
	defer a.Release()
	text, err := a.MarshalJSON()
	require.NoError(t, err)
	require.JSONEq(t, `[{"w":"cat"},{"w":"doe"}]`, string(text))
}

func TestTable(t *testing.T) {
	s := cudatest.Stream(t)
	numbers, words := gputest.Col(types.Of(types.Int32), 1, 2), gputest.Col(types.Of(types.String), "a", nil)
	plain := gputest.Layout{}.Table(t, s, numbers, words)
	require.Equal(t, "c1", plain.Schema().Fields[1].Name)

	note := arrow.MetadataFrom(map[string]string{"k": "v"})
	fields := []types.Field{{Name: "n", Type: numbers.Type, Metadata: note}, {Name: "w", Type: words.Type, Nullable: true}}
	named, err := plain.WithSchema(types.Schema{Fields: fields, Metadata: note})
	require.NoError(t, err)
	defer named.Release()
	picked, err := named.Select([]int{1, 0, 1})
	require.NoError(t, err)
	defer picked.Release()
	require.Equal(t, types.Schema{Fields: []types.Field{fields[1], fields[0], fields[1]}, Metadata: note}, picked.Schema())
	gputest.RequireSame(t, words, gputest.Read(t, s, picked.Column(2)))

	none, err := named.Select(nil)
	require.NoError(t, err)
	require.Zero(t, none.NumRows())
	_, err = named.Select([]int{0, 2})
	require.ErrorIs(t, err, types.ErrOutOfRange)
	_, err = plain.WithSchema(picked.Schema())
	require.ErrorIs(t, err, types.ErrSizeMismatch)
	_, err = column.NewTable(plain.Column(0).Retain(), gputest.Upload(t, s, gputest.Col(numbers.Type, 1)).Retain())
	require.ErrorIs(t, err, types.ErrSizeMismatch)
}
