package opt

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// maxMeasures keeps short the compile time of an aggregate, which grows faster than its measures.
const maxMeasures = 32

// splitMeasures cuts an aggregate of very many measures into several over one
// shared input, and joins them on their keys. Parts of equal types share kernels.
func splitMeasures(_ *pass, r ir.Rel) ir.Rel {
	whole, ok := r.(*ir.Aggregate)
	unjoinable := func(key expr.Expr) bool { t := expr.ValueType(key.Type()); return !t.IsEqualityComparable() }
	if !ok || len(whole.Measures) <= 2*maxMeasures || slices.ContainsFunc(whole.Keys, unjoinable) {
		return r
	}
	var parts []ir.Rel
	for measures := range slices.Chunk(whole.Measures, maxMeasures) {
		parts = append(parts, &ir.Aggregate{Input: whole.Input, Keys: whole.Keys, Measures: measures})
	}
	return joinOnKeys(parts, len(whole.Keys))
}

// joinOnKeys returns the first columns, which all the parts have alike, and then the others of each part.
func joinOnKeys(parts []ir.Rel, keys int) ir.Rel {
	if len(parts) == 1 {
		return parts[0]
	}
	first, second := joinOnKeys(parts[:len(parts)/2], keys), joinOnKeys(parts[len(parts)/2:], keys)
	join := &ir.Join{
		Left: first, Right: second, Kind: ir.Inner,
		LeftKeys: ir.Columns(first)[:keys], RightKeys: ir.Columns(second)[:keys], NullsMatch: slices.Repeat([]bool{true}, keys),
	}
	return pick(join, slices.Delete(ir.Positions(width(join)), width(first), width(first)+keys))
}
