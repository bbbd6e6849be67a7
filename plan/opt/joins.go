package opt

import (
	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// The sides of a join.
const (
	left = iota
	right
)

// joinKind is what the rules need to know of a kind of join, for each side.
type joinKind struct {
	// returns says that the side's columns are in the output.
	returns [2]bool
	// pads says that they may be made null, for a row of the other side that has no match.
	pads [2]bool
	// keeps says that the side's rows without a match show in the output.
	keeps [2]bool
}

var (
	bothSides = [2]bool{true, true}
	leftOnly  = [2]bool{left: true}
	rightOnly = [2]bool{right: true}

	kinds = [...]joinKind{
		ir.Inner:      {returns: bothSides},
		ir.Left:       {returns: bothSides, pads: rightOnly, keeps: leftOnly},
		ir.Right:      {returns: bothSides, pads: leftOnly, keeps: rightOnly},
		ir.Full:       {returns: bothSides, pads: bothSides, keeps: bothSides},
		ir.LeftSemi:   {returns: leftOnly},
		ir.LeftAnti:   {returns: leftOnly, keeps: leftOnly},
		ir.RightSemi:  {returns: rightOnly},
		ir.RightAnti:  {returns: rightOnly, keeps: rightOnly},
		ir.LeftSingle: {returns: bothSides, pads: rightOnly, keeps: leftOnly},
		ir.LeftMark:   {returns: leftOnly, keeps: leftOnly},
	}

	// mirrors gives the kind that does the same with its sides swapped.
	mirrors = map[ir.JoinKind]ir.JoinKind{
		ir.Inner: ir.Inner, ir.Full: ir.Full, ir.Left: ir.Right, ir.Right: ir.Left,
		ir.LeftSemi: ir.RightSemi, ir.RightSemi: ir.LeftSemi, ir.LeftAnti: ir.RightAnti, ir.RightAnti: ir.LeftAnti,
	}
)

// copies reports whether each output row holds a real row of the side.
func (k joinKind) copies(side int) bool { return k.returns[side] && !k.pads[side] }

// pair numbers the columns of a join as its residual does: left, then right.
type pair struct {
	*ir.Join
	leftWidth int
}

func pairOf(j *ir.Join) pair { return pair{j, width(j.Left)} }

func (j pair) input(side int) ir.Rel { return [2]ir.Rel{j.Left, j.Right}[side] }

// keys returns the side's keys, but for the comparison of an IN, which is no plain equality.
func (j pair) keys(side int) []expr.Expr {
	keys := [2][]expr.Expr{j.LeftKeys, j.RightKeys}[side]
	if j.NullAware {
		return keys[:len(keys)-1]
	}
	return keys
}

// first is the position in the pair of the side's first column.
func (j pair) first(side int) int { return side * j.leftWidth }

// firstOutput is the position in the pair of the first output column. A mark
// takes the place of the first right column.
func (j pair) firstOutput() int {
	if kinds[j.Kind].returns[left] {
		return 0
	}
	return j.leftWidth
}

// locate returns the side of a column of the pair, and its position there.
func (j pair) locate(c int) (side, column int) {
	if c < j.leftWidth {
		return left, c
	}
	return right, c - j.leftWidth
}

// source is locate for an output column. It is not ok for a mark.
func (j pair) source(c int) (side, column int, ok bool) {
	side, column = j.locate(c + j.firstOutput())
	return side, column, kinds[j.Kind].returns[side]
}

// within reports whether e, over the pair, reads only the side.
func (j pair) within(e expr.Expr, side int) bool {
	return readsOnly(e, func(c int) bool { return (c >= j.leftWidth) == (side == right) })
}

func canMirror(j *ir.Join) bool {
	_, ok := mirrors[j.Kind]
	return ok && !j.NullAware
}

// mirror returns the same rows and columns from a join that builds the other side.
func mirror(j *ir.Join) ir.Rel {
	l, r := width(j.Left), width(j.Right)
	out := &ir.Join{
		Left: j.Right, Right: j.Left, Kind: mirrors[j.Kind], LeftKeys: j.RightKeys, RightKeys: j.LeftKeys, NullsMatch: j.NullsMatch,
		Residual: expr.Renumber(j.Residual, func(c int) int { return (c + r) % (l + r) }),
	}
	if kinds[j.Kind].returns != bothSides {
		return out
	}
	return pick(out, append(ir.Span(r, l), ir.Span(0, r)...))
}
