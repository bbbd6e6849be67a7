package opt

import "warpflight/plan/ir"

// pushFetch moves a fetch beneath projects, so that they compute only the rows
// that it keeps, however large a chunk is.
func pushFetch(p *pass, r ir.Rel) ir.Rel {
	if fetch, ok := r.(*ir.Fetch); ok {
		if below, ok := fetch.Input.(*ir.Project); ok && !p.isShared(below) {
			return withInputs(below, pushFetch(p, withInputs(fetch, below.Input)))
		}
	}
	return r
}
