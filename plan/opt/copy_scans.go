package opt

import "warpflight/plan/ir"

// maxCopied bounds the filters and projects that are copied with a scan.
const maxCopied = 8

// copyScans gives each reader of a shared scan its own, with the filters and
// projects on it. Reading a table again costs less than keeping a copy of it,
// and each reader can then narrow its own.
func copyScans(p *pass, plan ir.Rel) ir.Rel {
	if p.isShared(plan) {
		if copied := copyOfScan(plan, maxCopied); copied != nil {
			return copied
		}
	}
	return p.once(plan, func() ir.Rel {
		return mapInputs(plan, func(input ir.Rel) ir.Rel { return copyScans(p, input) })
	})
}

// copyOfScan returns nil unless r is a scan under at most that many filters and projects.
func copyOfScan(r ir.Rel, most int) ir.Rel {
	switch r := r.(type) {
	case *ir.Scan:
		copied := *r
		return &copied
	case *ir.Filter, *ir.Project:
		if most == 0 {
			return nil
		}
		if input := copyOfScan(r.Inputs()[0], most-1); input != nil {
			return r.WithInputs([]ir.Rel{input})
		}
	}
	return nil
}
