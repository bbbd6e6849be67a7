package opt

import (
	"math"

	"warpflight/plan/ir"
)

// topN tells a sort how many of its rows the fetch above it needs.
func topN(p *pass, r ir.Rel) ir.Rel {
	fetch, ok := r.(*ir.Fetch)
	if !ok || fetch.Count == ir.NoLimit || fetch.Count > math.MaxInt64-fetch.Offset {
		return r
	}
	sort, ok := fetch.Input.(*ir.Sort)
	if !ok || p.isShared(sort) {
		return r
	}
	top := &ir.Sort{Input: sort.Input, Keys: sort.Keys, Limit: fetch.Offset + fetch.Count}
	if sort.Limit != ir.NoLimit {
		top.Limit = min(top.Limit, sort.Limit)
	}
	if fetch.Offset == 0 {
		return top
	}
	return withInputs(fetch, top)
}
