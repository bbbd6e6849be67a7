package pipeline

import (
	"fmt"
	"slices"

	"warpflight/cuda"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
)

// LeastSieved is the size of a flow from which a sieve saves more than it costs to compile. Tests lower it.
var LeastSieved = 1<<20 + 1

const (
	// sievedRows is the most rows that a lane takes behind a sieve, which leaves few.
	sievedRows = 2
	// A sieve's code is unrolled 16 times, so it takes only so many nodes, and bytes of a row at once.
	mostSieveNodes, mostSieveBytes = 48, 24
	vectorBytes                    = 16
)

// cheapCalls take a few instructions and have no loop.
var cheapCalls = []string{
	"equal", "not_equal", "lt", "lte", "gt", "gte", "between", "is_distinct_from", "is_not_distinct_from", "is_null", "is_not_null",
	"and", "or", "not", "is_true", "is_not_true", "is_false", "is_not_false", "add", "subtract", "cast",
}

// sieve is the cheap part of a flow's stages, which runs first on vectors of the source's columns (sieve.cuh).
// It has the tests of filters, which they are then spared, and asks the bitmap of each probe that drops
// unmatched rows. The stages see only the rows that pass, side by side.
type sieve struct {
	flow   Flow
	phases []sievePhase
	nodes  int
}

// sievePhase is a test, or else the keys of a probe.
type sievePhase struct {
	test  test
	probe *probeStage
}

// sieved returns the flow's sieve, which is nil if it has none, and the flow with the stages that remain.
func (f Flow) sieved() (*sieve, Flow) {
	if f.n < LeastSieved || f.err != nil {
		return nil, f
	}
	v, rest, open := &sieve{flow: f}, f, true
	v.flow.stages, rest.stages = nil, nil
	for _, st := range f.stages {
		var read []*node
		switch own := st.(type) {
		case filterStage:
			if read = own.nodes(); open && own.orMissing == nil {
				if own.test = v.takeTests(own.test); own.isEmpty() {
					continue
				}
				st = own
			}
		case probeStage:
			if open {
				v.takeProbe(own)
			}
			read, open = slices.Concat(own.keys, own.only.nodes(), own.test.nodes()), open && !own.single
		default:
			return nil, f
		}
		if builds(read) {
			return nil, f
		}
		// A stage that can fail must meet all its rows.
		open = open && !slices.ContainsFunc(read, func(n *node) bool { return n.fallible })
		rest.stages = append(rest.stages, st)
	}
	if len(v.phases) == 0 {
		return nil, f
	}
	return v, rest
}

// takeTests adds a phase for the parts of t that it can take, and returns the others.
func (v *sieve) takeTests(t test) test {
	var taken test
	cost, left := newSieveCost(), test{keys: t.keys}
	for _, g := range t.gates {
		if v.admits(&cost, g.condition) {
			taken.gates = append(taken.gates, g)
		} else {
			left.gates = append(left.gates, g)
		}
	}
	for _, n := range t.conjuncts {
		if v.admits(&cost, n) {
			taken.conjuncts = append(taken.conjuncts, n)
		} else {
			left.conjuncts = append(left.conjuncts, n)
		}
	}
	if !taken.isEmpty() {
		v.phases = append(v.phases, sievePhase{test: taken})
	}
	return left
}

func (v *sieve) takeProbe(st probeStage) {
	cost := newSieveCost()
	if st.keep == keepMatched && st.index.exact && st.index.hasFilter() && v.admits(&cost, st.keys...) {
		v.phases = append(v.phases, sievePhase{probe: &st})
	}
}

// sieveCost is what one phase has taken so far.
type sieveCost struct {
	seen  []*node
	bytes int
}

func newSieveCost() sieveCost { return sieveCost{seen: make([]*node, 0, mostSieveNodes)} }

// admits reports whether the sieve can evaluate the nodes too, and if so adds them to the cost.
func (v *sieve) admits(cost *sieveCost, nodes ...*node) bool {
	with := *cost
	var visit func(n *node) bool
	visit = func(n *node) bool {
		if slices.Contains(with.seen, n) {
			return true
		}
		with.seen = append(with.seen, n)
		if v.nodes+len(with.seen)-len(cost.seen) > mostSieveNodes || n.fallible || !n.expr.Type().IsFixedWidth() {
			return false
		}
		switch call, isCall := n.expr.(*expr.Call); {
		case isCall && n.coded != nil:
			return visit(n.coded.value.args[0])
		case isCall && !slices.Contains(cheapCalls, call.Function().Name):
			return false
		case n.side != nil:
			with.bytes += n.expr.Type().Width()
			return v.flow.readsInRuns(n) && with.bytes <= mostSieveBytes
		case n.read != nil && n.packed == nil:
			return false
		}
		return !slices.ContainsFunc(n.args, func(arg *node) bool { return !visit(arg) })
	}
	if slices.ContainsFunc(nodes, func(n *node) bool { return !visit(n) }) {
		return false
	}
	v.nodes += len(with.seen) - len(cost.seen)
	*cost = with
	return true
}

// readsInRuns reports whether a leaf is a column of the source that can be loaded in vectors.
func (f Flow) readsInRuns(leaf *node) bool {
	return leaf.column != nil && f.isSource(leaf.side) && leaf.column.Type().Width() <= vectorBytes/2 && leaf.column.Data()%vectorBytes == 0
}

// term returns the C++ Sieve, and the program that owns its literals.
func (v *sieve) term(s *cuda.Stream) (kernels.Term, *program, error) {
	p := v.flow.program(s)
	p.headers["sieve.cuh"], p.inRuns = true, true
	wanted := "true"
	for _, phase := range v.phases {
		passes := phase.print(p, wanted)
		wanted = "mask >> j & 1"
		fmt.Fprintf(&p.body, "      if (!%s) mask &= ~(1u << j);\n", passes)
		p.endPhase("    if (!ballot(mask != 0)) return 0;\n")
	}
	term, err := p.complete("Sieve", "RUN", "\n  WF_FN u32 keep(Row first, u32 mask) const {\n    fn::Errors errors;\n"+p.phases.String()+"    return mask;\n  }\n")
	return term, p, err
}

// print returns whether row j passes. Only the wanted rows need look anything up.
func (phase sievePhase) print(p *program, wanted string) string {
	if phase.probe == nil {
		return phase.test.print(p, "true")
	}
	p.headers[joinHeader] = true
	x, code := phase.probe.index, "0"
	for i, key := range phase.probe.keys {
		code += fmt.Sprintf(" + %s.low_part<%t>(%s)", x.digits[i].member(p), i == 0, p.value(key))
	}
	return p.line(fmt.Sprintf("%s.may_have(%s, %s)", p.member("filter", x.filterTerm()), wanted, code))
}

// behindSieve prints the flow's stages, less what its sieve takes of them. The term is that C++ Sieve, or has no type.
func (f Flow) behindSieve(s *cuda.Stream) (*program, kernels.Term) {
	v, rest := f.sieved()
	p := rest.program(s)
	if v == nil {
		return p, kernels.Term{}
	}
	term, owner, err := v.term(s)
	if p.mostRows, p.sieve = min(p.mostRows, sievedRows), owner; p.err == nil {
		p.err = err
	}
	return p, term
}

// sievedSource is the rows of n that pass a C++ Sieve, or all of them if it has no type. Positions mean nothing.
func sievedSource(s *cuda.Stream, sieve kernels.Term, n int) rows.Source {
	source := rows.All(s, n)
	if sieve.Type != "" {
		source.Term = kernels.New("SievedRows", sieve).With(source.Tiling.Term())
	}
	return source
}
