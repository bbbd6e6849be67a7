package build

import (
	"slices"

	"warpflight/plan/ir"
)

// UnionAll takes relations of identical types.
func UnionAll(parts []ir.Rel) ir.Rel {
	if len(parts) == 1 {
		return parts[0]
	}
	return new(ir.Union).WithInputs(parts)
}

// Matching joins the first relation to each of the others on all columns.
func Matching(kind ir.JoinKind, inputs ...ir.Rel) ir.Rel {
	left, keys := inputs[0], ir.Columns(inputs[0])
	for _, right := range inputs[1:] {
		j := &ir.Join{Kind: kind, LeftKeys: keys, RightKeys: ir.Columns(right), NullsMatch: slices.Repeat([]bool{true}, len(keys))}
		left = j.WithInputs([]ir.Rel{left, right})
	}
	return left
}

// MatchingCopies is matching in which the nth copy of a row matches only an nth copy.
func MatchingCopies(kind ir.JoinKind, inputs ...ir.Rel) (ir.Rel, error) {
	numbered := make([]ir.Rel, len(inputs))
	for i, r := range inputs {
		var err error
		if numbered[i], err = ir.Numbered(r, ir.Columns(r), nil); err != nil {
			return nil, err
		}
	}
	return ir.Leading(Matching(kind, numbered...), len(inputs[0].Fields())), nil
}
