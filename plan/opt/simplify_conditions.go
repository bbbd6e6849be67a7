package opt

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// simplifyConditions rewrites the condition of a filter or a join into as many
// conjuncts as it can, since those move separately. A filter that keeps every row
// goes, and one that keeps none takes its input with it.
func simplifyConditions(p *pass, r ir.Rel) ir.Rel {
	switch r := r.(type) {
	case *ir.Filter:
		switch condition := p.simplifyCondition(r.Condition); {
		case isTruth(condition, true):
			return r.Input
		case ir.IsLiteral(condition):
			return &ir.Values{Columns: make([][]*expr.Literal, width(r)), Output: r.Fields()}
		case condition != r.Condition:
			return &ir.Filter{Input: r.Input, Condition: condition}
		}
	case *ir.Join:
		out := *r
		if out.Residual = p.simplifyCondition(r.Residual); isTruth(out.Residual, true) {
			out.Residual = nil
		}
		if out.Residual != r.Residual {
			return &out
		}
	}
	return r
}

func isTruth(e expr.Expr, truth bool) bool {
	l, ok := e.(*expr.Literal)
	return ok && !l.IsNull() && l.Bool() == truth
}

// simplifyCondition keeps the rows on which e is true. It may turn null into false.
func (p *pass) simplifyCondition(e expr.Expr) expr.Expr {
	switch name, args := callOf(e); name {
	case "and", "or":
		return p.simplifyConnective(e, name, args)
	case "is_true":
		return p.simplifyCondition(args[0])
	case "not":
		if opposite := p.negation(args[0]); opposite != nil {
			return p.simplifyCondition(opposite)
		}
	}
	if l, ok := e.(*expr.Literal); ok && l.IsNull() {
		return expr.Bool(false)
	}
	return e
}

// negation returns not(e) without that not, or nil.
func (p *pass) negation(e expr.Expr) expr.Expr {
	switch name, args := callOf(e); name {
	case "not":
		return args[0]
	case "is_null":
		return p.call("is_not_null", args...)
	case "and", "or":
		negated := make([]expr.Expr, len(args))
		for i, arg := range args {
			negated[i] = p.call("not", arg)
		}
		return p.connect(map[string]string{"and": "or", "or": "and"}[name], negated)
	}
	if value := expr.Fold(p.call("not", e)); value != nil {
		return value
	}
	return nil
}

func (p *pass) simplifyConnective(e expr.Expr, name string, args []expr.Expr) expr.Expr {
	var operands []expr.Expr
	for _, arg := range args {
		arg = p.simplifyCondition(arg)
		switch inner, nested := callOf(arg); {
		case isTruth(arg, name == "or"):
			return arg
		case inner == name:
			operands = append(operands, nested...)
		case !ir.IsLiteral(arg):
			operands = append(operands, arg)
		}
	}
	if name == "or" && len(operands) > 1 {
		if factored := p.factor(operands); factored != nil {
			return factored
		}
	}
	if len(operands) > 1 && slices.Equal(operands, args) {
		return e
	}
	return p.connect(name, operands)
}

// factor takes out of an "or" the conjuncts that all its operands have, or returns nil.
func (p *pass) factor(operands []expr.Expr) expr.Expr {
	common := expr.Conjuncts(operands[0])
	for _, operand := range operands[1:] {
		others := expr.Conjuncts(operand)
		if common = slices.DeleteFunc(common, func(c expr.Expr) bool { return !contains(others, c) }); len(common) == 0 {
			return nil
		}
	}
	rests := make([]expr.Expr, len(operands))
	for i, operand := range operands {
		rest := slices.DeleteFunc(expr.Conjuncts(operand), func(c expr.Expr) bool { return contains(common, c) })
		if len(rest) == 0 {
			return p.connect("and", common)
		}
		rests[i] = p.connect("and", rest)
	}
	return p.connect("and", append(common, p.connect("or", rests)))
}
