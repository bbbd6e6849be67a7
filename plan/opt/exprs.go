package opt

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// callOf returns the name and arguments of a call, and nothing for any other expression.
func callOf(e expr.Expr) (name string, args []expr.Expr) {
	if c, ok := e.(*expr.Call); ok {
		return c.Function().Name, c.Args()
	}
	return "", nil
}

// columnOf returns the position of a bare column.
func columnOf(e expr.Expr) (int, bool) {
	if c, ok := e.(*expr.Column); ok {
		return c.Index(), true
	}
	return 0, false
}

// isExactColumn reports whether e is a bare column of a type that is stored as an integer.
func isExactColumn(e expr.Expr) bool {
	_, ok := columnOf(e)
	return ok && expr.Unit(expr.ValueType(e.Type())) > 0
}

func all[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

func contains(exprs []expr.Expr, e expr.Expr) bool {
	return slices.ContainsFunc(exprs, func(other expr.Expr) bool { return expr.Same(e, other) })
}

// including returns exprs followed by those of more that it lacks.
func including(exprs []expr.Expr, more ...expr.Expr) []expr.Expr {
	out := slices.Clip(exprs)
	for _, e := range more {
		if !contains(exprs, e) {
			out = append(out, e)
		}
	}
	return out
}

func totalSize(exprs []expr.Expr) (n int) {
	for _, e := range exprs {
		n += expr.Size(e)
	}
	return n
}

// must returns a newly built expression, or ends the rule.
func (p *pass) must(e expr.Expr, err error) expr.Expr {
	if err != nil {
		p.fail(err)
		return expr.Bool(true)
	}
	return e
}

func (p *pass) call(name string, args ...expr.Expr) expr.Expr {
	return p.must(expr.NewCall(name, args))
}

// connect joins operands with "and" or "or".
func (p *pass) connect(name string, operands []expr.Expr) expr.Expr {
	switch len(operands) {
	case 0:
		return expr.Bool(name == "and")
	case 1:
		return operands[0]
	}
	return p.call(name, operands...)
}

// filter keeps the rows of r that meet all the conditions. They make one Filter,
// so that none fails on a row that another drops.
func (p *pass) filter(r ir.Rel, conditions []expr.Expr) ir.Rel {
	if len(conditions) == 0 {
		return r
	}
	return &ir.Filter{Input: r, Condition: p.connect("and", conditions)}
}

// mapExprs is ir.MapExprs, but returns r itself if nothing changes.
func (p *pass) mapExprs(r ir.Rel, replace func(expr.Expr) expr.Expr) ir.Rel {
	changed := false
	out, err := ir.MapExprs(r, func(e expr.Expr) (expr.Expr, error) {
		next := replace(e)
		changed = changed || next != e
		return next, nil
	})
	if err != nil {
		p.fail(err)
	}
	if err != nil || !changed {
		return r
	}
	return out
}

func shift(e expr.Expr, by int) expr.Expr {
	if by == 0 {
		return e
	}
	return expr.Renumber(e, func(c int) int { return c + by })
}

// withArgs returns the call over other arguments. It declines if the call then
// has another type or none, as can happen when an argument becomes a literal.
func withArgs(c *expr.Call, args []expr.Expr) (expr.Expr, bool) {
	if slices.Equal(args, c.Args()) {
		return c, true
	}
	out, err := c.WithArgs(args)
	if err != nil || !out.Type().Identical(c.Type()) {
		return c, false
	}
	return out, true
}

// inline replaces each column of e by the expression at its position.
func inline(e expr.Expr, values []expr.Expr) (expr.Expr, bool) {
	switch e := e.(type) {
	case *expr.Column:
		return values[e.Index()], true
	case *expr.Call:
		if readsOnly(e, func(c int) bool { _, bare := columnOf(values[c]); return bare }) {
			return expr.Renumber(e, func(c int) int { moved, _ := columnOf(values[c]); return moved }), true
		}
		args := slices.Clone(e.Args())
		for i := range args {
			var ok bool
			if args[i], ok = inline(args[i], values); !ok {
				return e, false
			}
		}
		return withArgs(e, args)
	}
	return e, true
}

// readsOnly reports whether every column of e passes the test.
func readsOnly(e expr.Expr, test func(int) bool) bool {
	if c, ok := columnOf(e); ok {
		return test(c)
	}
	_, args := callOf(e)
	for _, arg := range args {
		if !readsOnly(arg, test) {
			return false
		}
	}
	return true
}

// grows reports whether e may build a vast string, and so must not run on a row that would not have needed it.
func grows(e expr.Expr) bool {
	c, ok := e.(*expr.Call)
	return ok && (c.Code().Grows || slices.ContainsFunc(c.Args(), grows))
}

func isConstant(e expr.Expr) bool { return readsOnly(e, func(int) bool { return false }) }

// picks returns the columns of its input that a project returns, if it computes nothing.
func picks(r *ir.Project) ([]int, bool) {
	columns := make([]int, len(r.Exprs))
	for i, e := range r.Exprs {
		var ok bool
		if columns[i], ok = columnOf(e); !ok {
			return nil, false
		}
	}
	return columns, true
}

// pick is ir.Pick, without a project where that would change nothing.
func pick(r ir.Rel, columns []int) ir.Rel {
	inPlace := true
	for i, c := range columns {
		inPlace = inPlace && c == i
	}
	if inPlace && len(columns) == width(r) {
		return r
	}
	return ir.Pick(r, columns)
}

func isIdentity(p *ir.Project) bool {
	for i, e := range p.Exprs {
		if c, ok := columnOf(e); !ok || c != i {
			return false
		}
	}
	return len(p.Exprs) == width(p.Input)
}

func isDistinct(r *ir.Compact) bool { return r.Op == ir.Distinct || r.Op == ir.StableDistinct }

// width is the number of columns of r, without the cost of listing them.
func width(r ir.Rel) int {
	switch r := r.(type) {
	case *ir.Filter:
		return width(r.Input)
	case *ir.Sort:
		return width(r.Input)
	case *ir.Fetch:
		return width(r.Input)
	case *ir.Aggregate:
		return len(r.Keys) + len(r.Measures)
	case *ir.Join:
		n := 0
		if kinds[r.Kind].returns[left] {
			n += width(r.Left)
		}
		if kinds[r.Kind].returns[right] {
			n += width(r.Right)
		}
		if r.Kind == ir.LeftMark {
			n++
		}
		return n
	}
	return len(r.Fields())
}

func union(a, b []int) []int {
	both := slices.Concat(a, b)
	slices.Sort(both)
	return slices.Compact(both)
}
