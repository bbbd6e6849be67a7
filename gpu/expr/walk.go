package expr

import "slices"

// Size is the number of nodes in e, as MaxSize counts them.
func Size(e Expr) int {
	if c, ok := e.(*Call); ok {
		return c.size
	}
	return 1
}

// Walk visits e and then, if visit returned true, its arguments in order.
func Walk(e Expr, visit func(Expr) bool) {
	if !visit(e) {
		return
	}
	if c, ok := e.(*Call); ok {
		for _, arg := range c.args {
			Walk(arg, visit)
		}
	}
}

// Rewrite replaces each node, arguments first, by what replace returns for it.
// A call whose arguments changed is resolved again. Other subtrees are shared.
func Rewrite(e Expr, replace func(Expr) (Expr, error)) (Expr, error) {
	c, ok := e.(*Call)
	if !ok {
		return replace(e)
	}
	var args []Expr
	for i, arg := range c.args {
		next, err := Rewrite(arg, replace)
		if err != nil {
			return nil, err
		}
		args = c.replacing(args, i, next)
	}
	if args != nil {
		var err error
		if e, err = c.WithArgs(args); err != nil {
			return nil, err
		}
	}
	return replace(e)
}

// replacing sets argument i in changed, a copy of c's arguments that is nil until one differs.
func (c *Call) replacing(changed []Expr, i int, arg Expr) []Expr {
	if arg != c.args[i] {
		if changed == nil {
			changed = slices.Clone(c.args)
		}
		changed[i] = arg
	}
	return changed
}

// Columns returns the positions of the columns that the expressions read, in
// ascending order. A nil expression reads none.
func Columns(exprs ...Expr) []int {
	read := make([]int, 0, len(exprs))
	for _, e := range exprs {
		Walk(e, func(node Expr) bool {
			if c, ok := node.(*Column); ok {
				read = append(read, c.index)
			}
			return true
		})
	}
	slices.Sort(read)
	return slices.Compact(read)
}

// Conjuncts splits nested calls of "and" into their operands. A nil e has none.
func Conjuncts(e Expr) []Expr {
	if e == nil {
		return nil
	}
	var operands []Expr
	Walk(e, func(node Expr) bool {
		if c, ok := node.(*Call); ok && c.function == andFunction {
			return true
		}
		operands = append(operands, node)
		return false
	})
	return operands
}

// CanFail reports whether evaluating e can end in an error on some row.
func CanFail(e Expr) bool {
	c, ok := e.(*Call)
	return ok && c.function != tryFunction && (c.code.Raises || slices.ContainsFunc(c.args, CanFail))
}

// NeedsWholeColumn reports whether e calls a whole-column function anywhere.
func NeedsWholeColumn(e Expr) bool {
	return anyCall(e, func(c *Call) bool { return c.function.WholeColumn })
}

func anyCall(e Expr, test func(*Call) bool) (found bool) {
	Walk(e, func(node Expr) bool {
		if c, ok := node.(*Call); ok && test(c) {
			found = true
		}
		return !found
	})
	return found
}
