package decorrelate

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// Join describes a join whose condition may have subqueries and whole-column functions.
type Join struct {
	Left ir.Rel
	// Right may read the columns of Left, unless its own unmatched rows count.
	Right Query
	Kind  ir.JoinKind
	// Condition reads the left and then the right columns. It may be nil.
	Condition expr.Expr
	// NullMarks makes a LeftMark null for a row that has no match, if the
	// condition is null for some right row.
	NullMarks bool
	// Swap exchanges the sides once the condition is read, and swaps them back in
	// a result that has both.
	Swap bool
}

// Join returns the relation that j describes.
func (u *Unnester) Join(j Join) (_ ir.Rel, err error) {
	defer catch(&err)
	if j.Condition != nil {
		j.Condition = must(ir.AsCondition(j.Condition))
	}
	left, right := width(j.Left), width(j.Right.Rel)
	if !j.Swap {
		return u.join(j), nil
	}
	j.Left, j.Right.Rel = j.Right.Rel, j.Left
	j.Condition = u.moved(j.Condition, func(position int) int { return (position + right) % (left + right) })
	if j.Kind == ir.LeftMark || j.Kind == ir.LeftSemi || j.Kind == ir.LeftAnti {
		return u.join(j), nil
	}
	return extraLast(u.join(j), 0, right), nil
}

func (u *Unnester) hard(e expr.Expr) bool { return u.Holds(e) || expr.NeedsWholeColumn(e) }

// joiner builds a join from sides to which it may append columns.
type joiner struct {
	*Unnester
	left, right ir.Rel
	kind        ir.JoinKind
	// A pair matches if all of both lists are true. Only tests can make a mark null.
	conditions, tests []expr.Expr
}

func (u *Unnester) join(j Join) ir.Rel {
	b := &joiner{Unnester: u, left: j.Left, right: j.Right.Rel, kind: j.Kind}
	if b.conditions = expr.Conjuncts(j.Condition); j.Kind == ir.LeftMark && j.NullMarks {
		b.conditions, b.tests = nil, b.conditions
	}
	if len(j.Right.Outer) > 0 {
		if j.Swap || keepsRight(j.Kind) {
			refuse(types.ErrInvalidArgument, "a %s join whose right side reads its left", j.Kind)
		}
		var same []expr.Expr
		b.right, same = u.correlation(j.Right.Outer).overDomain(j.Left, j.Right.Rel)
		b.conditions = append(same, b.conditions...)
	}
	b.hoist()
	return b.build(width(j.Left), width(j.Right.Rel))
}

func (b *joiner) rewrite(replace func(expr.Expr) expr.Expr) {
	b.conditions, b.tests = ir.Each(b.conditions, replace), ir.Each(b.tests, replace)
}

// hoist computes on one side each subquery and whole-column call that reads no
// other. An inner join's subqueries wait, to meet only the pairs that match.
func (b *joiner) hoist() {
	n := width(b.left)
	var sides [2][]expr.Expr
	var standIns [2][]*expr.Column
	var visit func(expr.Expr) expr.Expr
	visit = func(e expr.Expr) expr.Expr {
		c, isCall := e.(*expr.Call)
		if !b.hard(e) || b.kind == ir.Inner && !expr.NeedsWholeColumn(e) {
			return e
		}
		if read := b.Reads(e); (!isCall || c.Function().WholeColumn) && !mayFail(e) && (len(read) == 0 || read[0] >= n || read[len(read)-1] < n) {
			side := 0
			if len(read) > 0 && read[0] >= n {
				side, e = 1, b.moved(e, func(position int) int { return position - n })
			}
			standIn := b.StandIn(types.Field{Type: e.Type(), Nullable: true})
			sides[side], standIns[side] = append(sides[side], e), append(standIns[side], standIn)
			return standIn
		}
		if isCall {
			return must(c.WithArgs(ir.Each(c.Args(), visit)))
		}
		return e
	}
	b.rewrite(visit)
	values, offset := map[int]expr.Expr{}, 0
	for side, rel := range []*ir.Rel{&b.left, &b.right} {
		a := b.attacher(*rel)
		exprs := ir.Each(sides[side], a.resolve)
		*rel, exprs = computed(a.rel, exprs, always)
		for i, e := range shift(exprs, offset) {
			values[standIns[side][i].Index()] = e
		}
		offset = width(b.left)
	}
	if len(values) == 0 {
		return
	}
	b.rewrite(func(e expr.Expr) expr.Expr {
		e = b.moved(e, func(position int) int {
			if position < n {
				return position
			}
			return position + width(b.left) - n
		})
		return substitute(e, func(c *expr.Column) expr.Expr {
			if value, ok := values[c.Index()]; ok {
				return value
			}
			return c
		})
	})
}

// build returns the join, with only so many of the leading columns of each side.
func (b *joiner) build(left, right int) ir.Rel {
	if b.kind == ir.Inner {
		first, later := split(b.conditions, b.hard)
		var pairs ir.Rel = join(b.left, b.right, ir.Inner, first...)
		if len(later) > 0 {
			pairs = b.filter(pairs, must(expr.And(later...)))
		}
		return b.leading(pairs, left, right)
	}
	if slices.ContainsFunc(slices.Concat(b.conditions, b.tests), b.hard) {
		if keepsRight(b.kind) {
			return b.buildKeepingRight(left, right)
		}
		b.decideAhead()
	}
	switch b.kind {
	case ir.LeftMark:
		r, mark := match(b.left, b.right, b.kind, b.conditions, b.tests)
		if width(r) == left+1 {
			return r
		}
		return project(r, append(ir.Columns(r)[:left], mark)...)
	case ir.LeftSemi, ir.LeftAnti:
		return ir.Leading(join(b.left, b.right, b.kind, b.conditions...), left)
	case ir.RightSemi, ir.RightAnti:
		return ir.Leading(join(b.left, b.right, b.kind, b.conditions...), right)
	default:
		return b.leading(join(b.left, b.right, b.kind, b.conditions...), left, right)
	}
}

func (b *joiner) leading(pairs ir.Rel, left, right int) ir.Rel {
	if width(pairs) == left+right {
		return pairs
	}
	return ir.Pick(pairs, append(ir.Positions(left), ir.Span(width(b.left), right)...))
}

// decideAhead pairs the right side with the distinct left values that the
// condition reads, and evaluates it there. The join then only finds those values.
func (b *joiner) decideAhead() {
	n, m := width(b.left), width(b.right)
	read := b.Reads(must(expr.And(slices.Concat(b.conditions, b.tests)...)))
	used, _ := slices.BinarySearch(read, n)
	values := ir.At(ir.Columns(b.left), read[:used])
	b.rewrite(func(e expr.Expr) expr.Expr {
		return b.moved(e, func(position int) int {
			if position >= n {
				return position - n
			}
			return m + slices.Index(read, position)
		})
	})
	pairs := &joiner{Unnester: b.Unnester, left: b.right, right: distinct(b.left, values), kind: ir.Inner, conditions: b.conditions}
	a := b.attacher(pairs.build(m, used))
	tests := ir.Each(b.tests, a.resolve)
	b.right, tests = computed(a.rel, tests, always)
	b.conditions, b.tests = sameValues(values, shift(ir.Columns(b.right)[m:m+used], n)), shift(tests, n)
}

// buildKeepingRight builds a join that keeps right rows from those that keep left rows.
func (b *joiner) buildKeepingRight(left, right int) ir.Rel {
	j := Join{Left: b.left, Right: Query{Rel: b.right}, Condition: must(expr.And(b.conditions...)), Swap: true}
	j.Kind = map[ir.JoinKind]ir.JoinKind{ir.Right: ir.Left, ir.Full: ir.LeftAnti, ir.RightSemi: ir.LeftSemi, ir.RightAnti: ir.LeftAnti}[b.kind]
	r := must(b.Join(j))
	if b.kind == ir.Right {
		return b.leading(r, left, right)
	}
	if r = ir.Leading(r, right); b.kind != ir.Full {
		return r
	}
	b.kind = ir.Left
	nulls := ir.Each(b.left.Fields()[:left], func(f types.Field) expr.Expr { return expr.Null(expr.ValueType(f.Type)) })
	return must(ir.NewUnion([]ir.Rel{b.build(left, right), project(r, append(nulls, ir.Columns(r)...)...)}))
}
