package gputest

import (
	"cmp"
	"slices"
)

// OrderKey is a column on the host to sort by.
type OrderKey struct {
	Values
	Descending, NullsFirst bool
}

// CompareRows orders rows a and b of the keys. Inside a list or struct a null is the greatest value.
func CompareRows(keys []OrderKey, a, b int) int {
	for _, k := range keys {
		x, y := k.Rows[a], k.Rows[b]
		order, reversed := compareDeep(x, y), k.Descending
		if x == nil || y == nil {
			reversed = k.NullsFirst
		}
		if order != 0 && reversed {
			return -order
		} else if order != 0 {
			return order
		}
	}
	return 0
}

func compareDeep(a, b any) int {
	switch {
	case a == nil && b == nil:
		return 0
	case a == nil:
		return 1
	case b == nil:
		return -1
	}
	if items, ok := a.([]any); ok {
		others, _ := b.([]any)
		return slices.CompareFunc(items, others, compareDeep)
	}
	return Compare(a, b)
}

// SortedOrder returns the n rows of the keys in their order. Rows that tie keep theirs.
func SortedOrder(keys []OrderKey, n int) []int {
	order := make([]int, n)
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(CompareRows(keys, a, b), a-b) })
	return order
}
