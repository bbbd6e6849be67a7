package opt

import (
	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// mergeProjects makes one project of two, and none of one that changes nothing.
func mergeProjects(r ir.Rel) ir.Rel {
	p, ok := r.(*ir.Project)
	if !ok {
		return r
	}
	if below, ok := p.Input.(*ir.Project); ok {
		if exprs, ok := inline(p.Exprs, below); ok {
			p = &ir.Project{Input: below.Input, Exprs: exprs, Output: p.Output}
		}
	}
	if isIdentity(p) {
		return p.Input
	}
	return p
}

func isIdentity(p *ir.Project) bool {
	for i, e := range p.Exprs {
		if column, ok := e.(*expr.Column); !ok || column.Index() != i {
			return false
		}
	}
	return len(p.Exprs) == len(p.Input.Fields())
}
