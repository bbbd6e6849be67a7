package gpu_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

// payload returns columns of every type for few rows, and of a few types for many.
func (r rig) payload(n int) []values {
	all := gputest.AllTypes()
	if n > slices.Max(smallSizes) {
		r.rng.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		all = append(all[:2], stringType)
	}
	columns := make([]values, len(all))
	for i, t := range all {
		columns[i] = r.generator(gputest.Pick(r.rng, 0, 0.2)).Column(t, n)
	}
	return columns
}

// eachSize runs a subtest for every edge size, with a clean or an awkward layout.
func eachSize(t *testing.T, test func(r rig, n int)) {
	t.Helper()
	t.Parallel()
	for i, n := range slices.Concat(smallSizes, largeSizes) {
		parallel(t, fmt.Sprint(n), func(r rig) {
			if i%3 == 2 {
				r = r.clean()
			}
			r.layout.MessyKeys = i%2 == 0
			test(r, n)
		})
	}
}

func TestApplyBooleanMask(t *testing.T) {
	eachSize(t, func(r rig, n int) {
		input := r.payload(n)
		table := r.tableOf(input...)
		for _, share := range []float64{0, 0.02, 0.5, 0.98, 1} {
			mask := generate(boolType, n, func(int) any {
				if share == 0.5 && r.rng.IntN(5) == 0 {
					return nil
				}
				return r.rng.Float64() < share
			})
			rows := where(n, func(row int) bool { return mask.Rows[row] == true })
			onDevice := r.upload(mask)
			r.sameRows(input, rows, r.table(gpu.ApplyBooleanMask(r.ctx(), r.s, table, onDevice)))

			positions := r.keep(gpu.MaskRows(r.ctx(), r.s, onDevice))
			r.same(rowNumbers(n).Take(rows), gputest.Read(r.T, r.s, positions))
			r.same(maskOf(n, rows), r.column(gpu.RowsMask(r.ctx(), r.s, positions, n)))
		}
		r.sameRows(input, span(n), gputest.ReadTable(r.T, r.s, table))
	})
}

func TestGather(t *testing.T) {
	eachSize(t, func(r rig, n int) {
		length := gputest.Pick(r.rng, 0, 1, 100, n)
		if n > slices.Max(smallSizes) {
			length = n
		}
		input := r.payload(length)
		rowType := gputest.Type(gputest.Pick(r.rng, "int32", "int64", "uint16"))
		rows := make([]int, n)
		list := generate(rowType, n, func(i int) any {
			rows[i] = -1
			switch r.rng.IntN(12) {
			case 0:
				return nil
			case 1:
				return gputest.Pick(r.rng, -1, length)
			case 2:
				if rowType.ID == types.Int64 {
					return 1 << 32
				}
			}
			rows[i] = r.rng.IntN(length + 1)
			return rows[i]
		})
		r.sameRows(input, rows, r.table(gpu.Gather(r.ctx(), r.s, r.tableOf(input...), r.upload(list))))
	})
}

// checkDrop checks an operator and its threshold form on the rows where counts holds often enough.
func (r rig) checkDrop(input []values, keys []int, counts func(value any) bool,
	all func(*gpu.Table) (*gpu.Table, error), below func(*gpu.Table, int) (*gpu.Table, error),
) {
	table := r.tableOf(input...)
	survivors := func(threshold int) []int {
		return where(table.NumRows(), func(row int) bool {
			return len(keys) == 0 || threshold <= len(where(len(keys), func(k int) bool { return counts(input[keys[k]].Rows[row]) }))
		})
	}
	r.sameRows(input, survivors(len(keys)), r.table(all(table)))
	for _, threshold := range []int{math.MinInt, 0, 1, len(keys) * 3 / 4, len(keys) - 1, len(keys) + 1, 1 << 32} {
		r.sameRows(input, survivors(threshold), r.table(below(table, threshold)))
	}
}

func (r rig) someKeys(columns, count int) []int {
	keys := make([]int, count)
	for i := range keys {
		keys[i] = r.rng.IntN(columns)
	}
	return keys
}

func TestDropNulls(t *testing.T) {
	eachSize(t, func(r rig, n int) {
		var input []values
		for _, typ := range gputest.Types("int8", "string", "list<int32>", "struct<a:bool>", "dictionary<int64>", "null") {
			input = append(input, r.generator(gputest.Pick(r.rng, 0, 0.05, 0.5)).Column(typ, n))
		}
		keys := r.someKeys(len(input), gputest.Pick(r.rng, 0, 1, 2, 3, 3, 50))
		input = append(input, rowNumbers(n))
		r.checkDrop(input, keys, func(value any) bool { return value != nil },
			func(t *gpu.Table) (*gpu.Table, error) { return gpu.DropNulls(r.ctx(), r.s, t, keys) },
			func(t *gpu.Table, least int) (*gpu.Table, error) {
				return gpu.DropNullsBelow(r.ctx(), r.s, t, keys, least)
			})
	})
}

func TestDropNaNs(t *testing.T) {
	eachSize(t, func(r rig, n int) {
		var input []values
		for _, typ := range gputest.Types("float32", "float64") {
			v := r.generator(0.2).Column(typ, n)
			for range n / 4 {
				v.Rows[r.rng.IntN(n)] = gputest.NaN(r.rng, typ)
			}
			input = append(input, v)
			r.same(nansToNulls(v), r.column(gpu.NaNsToNulls(r.ctx(), r.s, r.upload(v))))
		}
		keys := gputest.Pick(r.rng, nil, []int{0}, []int{1}, []int{1, 0, 1}, slices.Repeat([]int{0, 1}, 25))
		input = append(input, rowNumbers(n))
		r.checkDrop(input, keys, func(value any) bool { return !gputest.IsNaN(value) },
			func(t *gpu.Table) (*gpu.Table, error) { return gpu.DropNaNs(r.ctx(), r.s, t, keys) },
			func(t *gpu.Table, least int) (*gpu.Table, error) {
				return gpu.DropNaNsBelow(r.ctx(), r.s, t, keys, least)
			})
	})
}

func TestExtractListElement(t *testing.T) {
	t.Parallel()
	for _, elem := range gputest.AllTypes() {
		parallel(t, elem.String(), func(r rig) {
			for _, n := range r.sizes(3, 0) {
				lists := r.generator(0.2).Column(types.ListOf(types.Item(elem)), n)
				onDevice := r.upload(lists)
				for _, k := range []int32{0, 2, 3, -1, -3, -4, 69, math.MinInt32, math.MaxInt32} {
					want := generate(elem, n, func(row int) any { return element(lists.Rows[row], int64(k)) })
					r.same(want, r.column(gpu.ExtractListElement(r.ctx(), r.s, onDevice, k)))
				}
			}
		})
	}
}

func TestExtractListElements(t *testing.T) {
	t.Parallel()
	for id := types.Int8; id <= types.Uint64; id++ {
		parallel(t, id.String(), func(r rig) {
			for _, n := range r.sizes(4, 1) {
				lists := r.generator(0.2).Column(gputest.Type("list<int16>"), n)
				indices := generate(types.Of(id), n, func(int) any {
					return gputest.Pick[any](r.rng, nil, 0, 1, 2, 3, -1, -2, -4, 1<<32, 1<<32-1, -1<<(8*id.Width()-1))
				})
				want := generate(lists.Type.Elem(), n, func(row int) any { return element(lists.Rows[row], indices.Rows[row]) })
				r.same(want, r.column(gpu.ExtractListElements(r.ctx(), r.s, r.upload(lists), r.upload(indices))))
			}
		})
	}
}

func TestResultsKeepNamesAndTypes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	zoned := types.DataType{ID: types.TimestampMicroseconds, TimeZone: "Europe/Oslo"}
	ranked := types.DictionaryOf(types.Uint8, types.DataType{ID: types.String, Form: types.Large})
	ranked.Ordered = true
	schema := types.Schema{Fields: []types.Field{
		{Name: "at", Type: zoned}, {Name: "rank", Type: ranked}, {Name: "s", Type: gputest.Type("struct<w:list<decimal(9,2)>>")},
	}}
	for _, n := range []int{0, 40} {
		table, err := r.tableOf(r.generator(0).Table([]types.DataType{zoned, ranked, schema.Fields[2].Type}, n)...).WithSchema(schema)
		require.NoError(t, err)
		t.Cleanup(table.Release)
		named := func(out *gpu.Table, err error) {
			require.NoError(t, err)
			defer out.Release()
			require.Equal(t, schema, out.Schema())
		}
		named(gpu.ApplyBooleanMask(r.ctx(), r.s, table, r.upload(maskOf(n, nil))))
		named(gpu.DropNulls(r.ctx(), r.s, table, []int{0}))
		named(gpu.Unique(r.ctx(), r.s, table, []int{0}, types.KeepLast, types.NullsEqual))
		named(gpu.Distinct(r.ctx(), r.s, table, []int{0}, gpu.DistinctOptions{}))
		named(gpu.StableDistinct(r.ctx(), r.s, table, nil, gpu.DistinctOptions{}))
		named(gpu.Gather(r.ctx(), r.s, table, r.upload(rowNumbers(n))))
		named(gpu.Concatenate(r.ctx(), r.s, table, table))
	}
}
