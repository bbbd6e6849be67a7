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
	left := inputs[0]
	for _, right := range inputs[1:] {
		left = matchingOn(kind, left, right, len(right.Fields()))
	}
	return left
}

// matchingOn joins on the first n columns, where null equals null.
func matchingOn(kind ir.JoinKind, left, right ir.Rel, n int) ir.Rel {
	j := &ir.Join{Kind: kind, LeftKeys: ir.Columns(left)[:n:n], RightKeys: ir.Columns(right)[:n:n], NullsMatch: slices.Repeat([]bool{true}, n)}
	return j.WithInputs([]ir.Rel{left, right})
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
