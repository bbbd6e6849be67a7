package gpu_test

import (
	"slices"

	"warpflight/gpu/gputest"
	"warpflight/gpu/types"
)

// groups lists the rows of each group, in ascending order.
type groups [][]int

// groupRows groups the equal rows of the key columns: all of them, or only those
// that are adjacent.
func groupRows(keys []values, equality gputest.Equality, adjacent bool) groups {
	var found groups
	groupOf := map[string]int{}
	var key []byte
	for row := range keys[0].Rows {
		key = key[:0]
		canEqual := true
		for _, v := range keys {
			var ok bool
			key, ok = equality.Append(key, v.Type, v.Rows[row])
			canEqual = canEqual && ok
		}
		g, seen := groupOf[string(key)]
		if !seen || !canEqual || (adjacent && g != len(found)-1) {
			g, found = len(found), append(found, nil)
			groupOf[string(key)] = g
		}
		found[g] = append(found[g], row)
	}
	return found
}

// kept returns, in ascending order, the rows that survive. Any means first.
func (all groups) kept(keep types.Keep) []int {
	rows := []int{}
	for _, g := range all {
		if keep == types.KeepLast {
			rows = append(rows, g[len(g)-1])
		} else if keep != types.KeepNone || len(g) == 1 {
			rows = append(rows, g[0])
		}
	}
	slices.Sort(rows)
	return rows
}

// oneOfEach reports whether rows holds exactly one row of each group.
func (all groups) oneOfEach(rows []int) bool {
	chosen := map[int]bool{}
	for _, row := range rows {
		chosen[row] = true
	}
	return len(rows) == len(all) && !slices.ContainsFunc(all, func(g []int) bool {
		return !slices.ContainsFunc(g, func(row int) bool { return chosen[row] })
	})
}

func nansToNulls(v values) values {
	if !v.Type.IsFloatingPoint() {
		return v
	}
	return generate(v.Type, len(v.Rows), func(row int) any {
		if gputest.IsNaN(v.Rows[row]) {
			return nil
		}
		return v.Rows[row]
	})
}

func countColumn(v values, nulls types.NullPolicy, nans types.NaNPolicy, adjacent bool) int {
	if nans == types.NaNIsNull {
		v = nansToNulls(v)
	}
	count := 0
	for _, g := range groupRows([]values{v}, gputest.Equality{}, adjacent) {
		if nulls == types.IncludeNulls || v.Rows[g[0]] != nil {
			count++
		}
	}
	return count
}

// keySet answers whether a value is among some keys.
func keySet(t types.DataType, keys []any) func(value any) bool {
	set := map[string]bool{}
	for _, key := range keys {
		set[gputest.Equality{}.Key(t, key)] = true
	}
	return func(value any) bool { return set[gputest.Equality{}.Key(t, value)] }
}

// rekeyed returns the dictionary that holds rows over the given keys.
func rekeyed(keyType types.DataType, rows, keys []any) values {
	has := keySet(keyType, keys)
	out := values{Type: types.DictionaryOf(types.Int32, keyType), Rows: slices.Clone(rows)}
	out.Keys = gputest.Equality{}.SortedKeys(keyType, keys)
	for i, row := range rows {
		if !has(row) {
			out.Rows[i] = nil
		}
	}
	return out
}

func element(list, index any) any {
	items, _ := list.([]any)
	k, signed := index.(int64)
	if u, ok := index.(uint64); ok && u < uint64(len(items)) {
		return items[u]
	}
	switch n := int64(len(items)); {
	case !signed || k >= n || k < -n:
		return nil
	case k < 0:
		return items[n+k]
	}
	return items[k]
}
