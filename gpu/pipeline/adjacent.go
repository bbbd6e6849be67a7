package pipeline

import (
	"slices"

	"warpflight/cuda"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
)

// adjacentLive is the live of a sink over adjacentRows.
const adjacentLive = "rows[j] < batch.end"

// adjacentRows is the source of n rows of which a lane takes adjacent ones (adjacent.cuh).
func adjacentRows(s *cuda.Stream, n int) rows.Source {
	source := rows.All(s, n)
	source.Term = kernels.New("AdjacentRows").With(source.Tiling.Term())
	return source
}

// suitsAdjacentRows reports whether the flow's stages are filters, and all that they and its columns read can
// be loaded in vectors. Its code then meets arbitrary values, so it may follow none to a string.
func (f Flow) suitsAdjacentRows() bool {
	nodes, seen := slices.Clip(f.columns), make([]*node, 0, 32)
	for _, st := range f.stages {
		filter, ok := st.(filterStage)
		if !ok || filter.orMissing != nil {
			return false
		}
		nodes = append(nodes, filter.nodes()...)
	}
	var unsuited func(n *node) bool
	unsuited = func(n *node) bool {
		if _, isLiteral := n.expr.(*expr.Literal); isLiteral || slices.Contains(seen, n) {
			return false
		}
		seen = append(seen, n)
		switch _, isCall := n.expr.(*expr.Call); {
		case !n.expr.Type().IsFixedWidth():
			return true
		case isCall && n.coded != nil:
			return unsuited(n.coded.value.args[0])
		case n.side != nil:
			return !f.readsInRuns(n)
		}
		return slices.ContainsFunc(n.args, unsuited)
	}
	return !slices.ContainsFunc(nodes, unsuited)
}

// adjacentProgram is program for a flow that suits adjacent rows.
func (f Flow) adjacentProgram(s *cuda.Stream) *program {
	stages := f.stages
	f.stages = nil
	p := f.program(s)
	p.adjacent, p.headers["adjacent.cuh"] = true, true
	for _, st := range stages {
		st.print(p)
	}
	return p
}
