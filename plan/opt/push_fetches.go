package opt

import "warpflight/plan/ir"

// pushFetch moves a fetch beneath projects, so that they compute only the rows
// that it keeps, however large a chunk is.
func pushFetch(r ir.Rel) ir.Rel {
	if fetch, ok := r.(*ir.Fetch); ok {
		if below, ok := fetch.Input.(*ir.Project); ok {
			return below.WithInputs([]ir.Rel{pushFetch(fetch.WithInputs(below.Inputs()))})
		}
	}
	return r
}
