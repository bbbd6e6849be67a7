package opt

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// minSearched is the number of comparisons from which a search is the better code.
const minSearched = 8

// searchLists replaces many comparisons of one value with literals by a search of
// a sorted list, whose length adds nothing to the kernel or its compile time.
func searchLists(p *pass, r ir.Rel) ir.Rel { return p.mapExprs(r, p.searchIn) }

func (p *pass) searchIn(e expr.Expr) expr.Expr {
	call, ok := e.(*expr.Call)
	if !ok {
		return e
	}
	var shorter []expr.Expr
	switch name, args := callOf(e); name {
	case "or", "and":
		shorter = p.searchOperands(name, operandsOf(nil, name, e))
	case "case":
		shorter = p.searchBranches(args)
	}
	args := shorter
	if args == nil {
		args = slices.Clone(call.Args())
	}
	for i, arg := range args {
		args[i] = p.searchIn(arg)
	}
	e, _ = withArgs(call, args)
	return e
}

// operandsOf appends the operands of nested calls of one connective.
func operandsOf(operands []expr.Expr, connective string, e expr.Expr) []expr.Expr {
	name, args := callOf(e)
	if name != connective {
		return append(operands, e)
	}
	for _, arg := range args {
		operands = operandsOf(operands, connective, arg)
	}
	return operands
}

// comparedRun returns the literals with which the first of the tests, and those that
// directly follow it, compare one value. Taking only neighbours keeps the order of errors.
func comparedRun(function string, count int, test func(int) expr.Expr) (value expr.Expr, literals []*expr.Literal) {
	for i := range count {
		name, args := callOf(test(i))
		if name != function {
			break
		}
		x, y := args[0], args[1]
		if ir.IsLiteral(x) {
			x, y = y, x
		}
		l, ok := y.(*expr.Literal)
		if !ok || i > 0 && !expr.Same(x, value) {
			break
		}
		value, literals = x, append(literals, l)
	}
	return value, literals
}

func (p *pass) isAmong(value expr.Expr, literals []*expr.Literal) expr.Expr {
	options := make([]expr.Expr, len(literals))
	for i, l := range literals {
		options[i] = l
	}
	return p.must(expr.NewIn(value, options))
}

// searchOperands returns fewer operands for an "or" of equalities or an "and" of inequalities, or nil.
func (p *pass) searchOperands(connective string, operands []expr.Expr) (out []expr.Expr) {
	function := map[string]string{"or": "equal", "and": "not_equal"}[connective]
	for rest := operands; len(rest) > 0; {
		value, literals := comparedRun(function, len(rest), func(i int) expr.Expr { return rest[i] })
		if len(literals) < minSearched {
			out, rest = append(out, rest[0]), rest[1:]
			continue
		}
		test := p.isAmong(value, literals)
		if connective == "and" {
			test = p.call("not", test)
		}
		out, rest = append(out, test), rest[len(literals):]
	}
	if len(out) == len(operands) {
		return nil
	}
	return out
}

// searchBranches returns fewer arguments for a CASE that maps literals to literals, or nil.
func (p *pass) searchBranches(args []expr.Expr) (out []expr.Expr) {
	rest := args
	for len(rest) > 1 {
		var results []*expr.Literal
		value, keys := comparedRun("equal", len(rest)/2, func(i int) expr.Expr {
			result, ok := rest[2*i+1].(*expr.Literal)
			if !ok || result.IsNull() || result.Type().ID == types.List || !result.Type().Identical(rest[1].Type()) {
				return nil
			}
			results = append(results, result)
			return rest[2*i]
		})
		if len(keys) >= minSearched {
			if found := expr.NewLookUp(value, keys, results[:len(keys)]); found != nil {
				out, rest = append(out, p.isAmong(value, keys), found), rest[2*len(keys):]
				continue
			}
		}
		taken := 2 * max(1, len(keys))
		out, rest = append(out, rest[:taken]...), rest[taken:]
	}
	if out = append(out, rest...); len(out) == len(args) {
		return nil
	}
	return out
}
