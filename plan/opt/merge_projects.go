package opt

import (
	"warpflight/gpu/expr"
	"warpflight/plan/ir"
)

// mergeProjects makes one project of two, and none of one that changes nothing.
func mergeProjects(p *pass, r ir.Rel) ir.Rel {
	project, ok := r.(*ir.Project)
	if !ok {
		return r
	}
	if below, ok := project.Input.(*ir.Project); ok && !p.isShared(below) && !repeatsWork(project.Exprs, below.Exprs) {
		exprs := make([]expr.Expr, len(project.Exprs))
		for i := 0; i < len(exprs) && ok; i++ {
			exprs[i], ok = inline(project.Exprs[i], below.Exprs)
		}
		if ok {
			project = &ir.Project{Input: below.Input, Exprs: exprs, Output: project.Output}
		}
	}
	if isIdentity(project) {
		return project.Input
	}
	return project
}

// repeatsWork reports whether exprs read twice one of the values that is a call.
func repeatsWork(exprs, values []expr.Expr) bool {
	used := make([]bool, len(values))
	return !all(exprs, func(e expr.Expr) bool {
		return readsOnly(e, func(c int) bool {
			again := used[c]
			_, used[c] = values[c].(*expr.Call)
			return !again
		})
	})
}
