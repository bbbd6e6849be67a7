package opt

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// joinPush sorts the conditions on a join, and its own, by where they end up.
type joinPush struct {
	*pass
	pair
	sides [2][]expr.Expr // Each over its own side.
	own   []expr.Expr    // Over the pair.
	above []expr.Expr    // Over the output.
}

// pushIntoJoin is the part of pushFilters that passes a join. Equalities between
// the sides become keys, which is what makes joins of cross products.
func (p *pass) pushIntoJoin(r *ir.Join, conditions []expr.Expr) ir.Rel {
	if settled := p.settleMark(r, conditions); settled != nil {
		return settled
	}
	j, kind := joinPush{pass: p, pair: pairOf(r)}, kinds[r.Kind]
	own := expr.Conjuncts(r.Residual)
	if r.Kind == ir.Inner {
		own, conditions = including(own, conditions...), nil
	}
	for _, c := range conditions {
		if !j.offer(shift(c, j.firstOutput()), [2]bool{kind.copies(left), kind.copies(right)}) {
			j.above = append(j.above, c)
		}
	}
	var fallible []expr.Expr
	for _, c := range own {
		switch {
		case j.offer(c, [2]bool{!kind.keeps[left], !kind.keeps[right]}):
		case !expr.CanFail(c), !j.within(c, left) && !j.within(c, right) && j.joinsTables(c):
			j.own = append(j.own, c)
		default:
			fallible = append(fallible, c)
		}
	}
	if r.Kind == ir.Inner { // Left above, they let the joins beneath change places.
		j.above, fallible = fallible, nil
	}
	j.takeKeys(fallible)
	j.addTransitive()
	return p.filter(withInputs(j.Join, p.push(j.Left, j.sides[left]), p.push(j.Right, j.sides[right])), j.above)
}

// offer moves a condition over the pair to one of the open sides, and reports
// whether it could. If not, they get what the condition implies of them.
func (j *joinPush) offer(c expr.Expr, open [2]bool) bool {
	for _, side := range []int{right, left} {
		if open[side] && j.within(c, side) && !expr.CanFail(c) {
			j.give(side, c)
			return true
		}
	}
	for side, isOpen := range open {
		if isOpen {
			j.give(side, j.implied(c, side))
		}
	}
	return false
}

func (j *joinPush) give(side int, c expr.Expr) {
	j.sides[side] = including(j.sides[side], expr.Conjuncts(shift(c, -j.first(side)))...)
}

// takeKeys makes keys and a residual of the join's own conditions. The fallible
// ones are no keys, since a key is computed on every row of its side.
func (j *joinPush) takeKeys(fallible []expr.Expr) {
	if len(j.own)+len(fallible) == 0 && j.Residual == nil {
		return
	}
	out, err := ir.NewJoin(j.Left, j.Right, j.Kind, j.connect("and", j.own))
	if err != nil {
		j.fail(err)
		return
	}
	out.LeftKeys, out.RightKeys = append(out.LeftKeys, j.LeftKeys...), append(out.RightKeys, j.RightKeys...)
	out.NullsMatch, out.NullAware = append(out.NullsMatch, j.NullsMatch...), j.NullAware
	out.Residual = j.must(expr.And(append(expr.Conjuncts(out.Residual), fallible...)...))
	j.Join = out
}

// settleMark makes a semi or anti join of a mark join whose mark must be true or
// false. It returns nil for any other.
func (p *pass) settleMark(r *ir.Join, conditions []expr.Expr) ir.Rel {
	if r.Kind != ir.LeftMark {
		return nil
	}
	for i, c := range conditions {
		out, matched := *r, true
		out.Kind, out.NullAware = ir.LeftSemi, false
		if name, args := callOf(c); name == "not" {
			c, matched, out.Kind, out.NullAware = args[0], false, ir.LeftAnti, r.NullAware
		}
		if column, ok := columnOf(c); ok && column == width(r.Left) {
			marked := &ir.Project{Input: &out, Exprs: append(ir.Columns(r.Left), expr.Bool(matched)), Output: r.Fields()}
			return p.pushInto(marked, slices.Concat(conditions[:i], conditions[i+1:]))
		}
	}
	return nil
}
