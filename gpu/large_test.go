package gpu_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"warpflight/gpu"
	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

// The inputs here are large enough for the default thresholds to choose each path.
// Every key is a function of a small id, so the oracles are arrays and not maps.

func skipUnlessThorough(t *testing.T) {
	t.Helper()
	if !thorough() {
		t.Skip("needs WARPFLIGHT_TEST_DEVICE=cuda or WARPFLIGHT_TEST_THOROUGH=1, and no -short")
	}
	t.Parallel()
}

func fill[T any](n int, value func(row int) T) []T {
	out := make([]T, n)
	for row := range out {
		out[row] = value(row)
	}
	return out
}

func onDevice[T gpu.Native](r rig, rows []T, valid []bool) *gpu.Column {
	r.Helper()
	return r.keep(gpu.FromSlice(r.s, rows, valid))
}

// requireRowsOf requires that c is the given rows of all, where valid is as in gpu.FromSlice.
func requireRowsOf[T gpu.Native](r rig, c *gpu.Column, rows []int32, all []T, valid []bool) {
	r.Helper()
	got, gotValid, err := gpu.ToSlice[T](r.s, c)
	require.NoError(r, err)
	require.Equal(r, len(rows), len(got), "number of rows")
	for i, row := range rows {
		if wantValid := valid == nil || valid[row]; gotValid[i] != wantValid || (wantValid && got[i] != all[row]) {
			r.Fatalf("row %d: want input row %d, %v (valid %t), got %v (valid %t)", i, row, all[row], wantValid, got[i], gotValid[i])
		}
	}
}

func rowsWhere(n int, holds func(row int) bool) []int32 {
	var rows []int32
	for row := range n {
		if holds(row) {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

func randomBelow(row, limit int) int32 { return int32(gputest.Mix(uint64(row)) % uint64(limit)) }

// largeIDs are distributions of ids below n.
var largeIDs = map[string]func(row, n int) int32{
	"all equal":    func(int, int) int32 { return 1 },
	"thousand":     func(row, _ int) int32 { return randomBelow(row, 1000) },
	"a tenth":      func(row, n int) int32 { return randomBelow(row, n/10) },
	"pairs":        func(row, n int) int32 { return randomBelow(row, n/2) },
	"all distinct": func(row, n int) int32 { return int32(n - 1 - row) },
	"sorted":       func(row, _ int) int32 { return int32(row / 3) },
	"skewed": func(row, n int) int32 {
		return int32(math.Pow(float64(n-1), float64(randomBelow(row, 1<<30))/(1<<30)))
	},
	"hot key and unique tail": func(row, _ int) int32 { return int32(row) * (randomBelow(row, 2)) },
}

func wideKey(id int32) int64 { return int64(gputest.Mix(uint64(id))) }

// textKey is one to one, and on both sides of 16 bytes.
func textKey(id int32) string { return "key-of-some-length-"[:id%19] + strconv.Itoa(int(id)) }

func (r rig) checkLargeDuplicates(ids []int32, keys ...*gpu.Column) {
	n := len(ids)
	first, last := slices.Repeat([]int32{-1}, n), make([]int32, n)
	for row, id := range ids {
		if last[id] = int32(row); first[id] < 0 {
			first[id] = int32(row)
		}
	}
	numbers := fill(n, func(row int) int32 { return int32(row) })
	table := r.tableFrom(append(keys, onDevice(r, numbers, nil))...)
	check := func(keep types.Keep, isFirst, isLast func(row int) bool, out *gpu.Table, err error) {
		require.NoError(r, err)
		defer out.Release()
		requireRowsOf(r, out.Column(len(keys)), rowsWhere(n, func(row int) bool {
			return (keep == types.KeepLast || isFirst(row)) && (keep == types.KeepFirst || isLast(row))
		}), numbers, nil)
	}
	for _, keep := range everyKeep[1:] {
		out, err := gpu.StableDistinct(r.ctx(), r.s, table, span(len(keys)), gpu.DistinctOptions{Keep: keep})
		check(keep, func(row int) bool { return int(first[ids[row]]) == row }, func(row int) bool { return int(last[ids[row]]) == row }, out, err)
	}
	keep := gputest.Pick(r.rng, everyKeep[1:]...)
	out, err := gpu.Unique(r.ctx(), r.s, table, span(len(keys)), keep, types.NullsEqual)
	check(keep, func(row int) bool { return row == 0 || ids[row-1] != ids[row] },
		func(row int) bool { return row == n-1 || ids[row+1] != ids[row] }, out, err)
	count := len(rowsWhere(n, func(id int) bool { return first[id] >= 0 }))
	require.Equal(r, count, r.count(gpu.DistinctCount(r.ctx(), r.s, r.tableFrom(keys...), types.NullsEqual)))
}

func checkLargeEncode[T int64 | string](r rig, rows []T, c *gpu.Column) {
	d := r.keep(gpu.Encode(r.ctx(), r.s, c, types.Int32))
	keys, _, err := gpu.ToSlice[T](r.s, d.Children()[0])
	require.NoError(r, err)
	indices, _, err := gpu.ToSlice[int32](r.s, r.keep(d.WithType(int32Type), nil))
	require.NoError(r, err)
	require.Equal(r, len(rows), len(indices))
	used := make([]bool, len(keys))
	for row, index := range indices {
		if used[index] = true; keys[index] != rows[row] {
			r.Fatalf("row %d: want %v, got %v", row, rows[row], keys[index])
		}
	}
	for i, key := range keys {
		if !used[i] || (i > 0 && keys[i-1] >= key) {
			r.Fatalf("key %d, %v, is unused or out of order", i, key)
		}
	}
}

func TestLargeDuplicates(t *testing.T) {
	skipUnlessThorough(t)
	for name, id := range largeIDs {
		idsOf := func(n int) []int32 { return fill(n, func(row int) int32 { return id(row, n) }) }
		parallel(t, name+"/int32", func(r rig) {
			ids := idsOf(20_000_003)
			r.checkLargeDuplicates(ids, onDevice(r, ids, nil))
		})
		parallel(t, name+"/int64", func(r rig) {
			ids := idsOf(1<<23 + 1)
			keys := fill(len(ids), func(row int) int64 { return wideKey(ids[row]) })
			c := onDevice(r, keys, nil)
			r.checkLargeDuplicates(ids, c)
			checkLargeEncode(r, keys, c)
		})
		parallel(t, name+"/three columns", func(r rig) {
			ids := idsOf(6_000_001)
			n := len(ids)
			r.checkLargeDuplicates(ids,
				onDevice(r, fill(n, func(row int) int64 { return wideKey(ids[row] / 4) }), nil),
				onDevice(r, fill(n, func(row int) float64 { return float64(ids[row] % 2) }), nil),
				onDevice(r, make([]int32, n), fill(n, func(row int) bool { return ids[row]%4 < 2 })))
		})
		parallel(t, name+"/string", func(r rig) {
			ids := idsOf(1<<22 - 1)
			keys := fill(len(ids), func(row int) string { return textKey(ids[row]) })
			c := onDevice(r, keys, nil)
			r.checkLargeDuplicates(ids, c)
			checkLargeEncode(r, keys, c)
		})
	}
}

func TestLargeFilter(t *testing.T) {
	skipUnlessThorough(t)
	for _, n := range []int{500_001, 1<<22 + 33} {
		for _, percent := range []int32{1, 50, 99} {
			parallel(t, fmt.Sprint(percent, "% of ", n), func(r rig) {
				valid := fill(n, func(row int) bool { return randomBelow(row+n, 10) > 0 })
				mask := fill(n, func(row int) bool { return randomBelow(row, 100) < percent })
				numbers := fill(n, func(row int) int64 { return wideKey(int32(row)) })
				texts := fill(n, func(row int) string { return textKey(int32(row)) })
				table := r.tableFrom(onDevice(r, numbers, valid), onDevice(r, texts, valid))
				check := func(rows []int32, out *gpu.Table, err error) {
					require.NoError(r, err)
					defer out.Release()
					requireRowsOf(r, out.Column(0), rows, numbers, valid)
					requireRowsOf(r, out.Column(1), rows, texts, valid)
				}
				out, err := gpu.ApplyBooleanMask(r.ctx(), r.s, table, onDevice(r, mask, nil))
				check(rowsWhere(n, func(row int) bool { return mask[row] }), out, err)
				out, err = gpu.DropNulls(r.ctx(), r.s, table, []int{1})
				check(rowsWhere(n, func(row int) bool { return valid[row] }), out, err)
				out, err = gpu.Concatenate(r.ctx(), r.s, table, table)
				check(fill(2*n, func(row int) int32 { return int32(row % n) }), out, err)
			})
		}
	}
}

// Past 2^25 rows, a selection sums its tiles in larger groups.
func TestLargeSelection(t *testing.T) {
	skipUnlessThorough(t)
	r := newRig(t)
	const n = 1<<25 + 1025
	mask := fill(n, func(row int) bool { return randomBelow(row, 16) == 0 })
	positions, _, err := gpu.ToSlice[int32](r.s, r.keep(gpu.MaskRows(r.ctx(), r.s, onDevice(r, mask, nil))))
	require.NoError(t, err)
	require.True(t, slices.Equal(rowsWhere(n, func(row int) bool { return mask[row] }), positions))
}
