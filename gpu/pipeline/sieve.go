package pipeline

import (
	"fmt"
	"math"
	"slices"

	"warpflight/cuda"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
)

// LeastSieved is the size of a flow from which a sieve, or a second kernel and a wait, cost less than idle lanes. Tests lower it.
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
	// suffices says that the probes are likely to drop few of the rows that pass.
	suffices bool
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
	v, rest, open := &sieve{flow: f, suffices: true}, f, true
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
			taken := open && v.takeProbe(own)
			if taken && own.endsWithFilter() {
				continue
			}
			v.suffices = v.suffices && (own.keep == keepAll || own.keep == keepMatched && !own.searches && (taken || own.index.whole))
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

func (v *sieve) takeProbe(st probeStage) bool {
	cost := newSieveCost()
	if st.keep != keepMatched || !st.index.exact || st.index.whole || !st.index.hasFilter() || !v.admits(&cost, st.keys...) {
		return false
	}
	v.phases = append(v.phases, sievePhase{probe: &st})
	return true
}

// endsWithFilter reports whether the index's filter tells all that the probe is asked: whether a key is there.
// That takes keys of which no two agree in their lowest 32 bits.
func (st probeStage) endsWithFilter() bool {
	x := st.index
	if !st.blind || st.searches || !st.only.isEmpty() || x.bits == nil || len(st.keys) != 1 || x.digits[0].ofNull != noCode {
		return false
	}
	key, t := st.keys[0].bounds, st.keys[0].expr.Type()
	if t.Width() <= 4 || !key.Known {
		return t.Width() <= 4
	}
	low, high := ordinalOf(t, key.Low), ordinalOf(t, key.High)
	return max(high, x.digits[0].low+x.span-1)-min(low, x.digits[0].low) <= math.MaxUint32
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
	p.phases.add("    return mask;\n  }\n")
	term, err := p.complete("Sieve", "RUN", "\n  WF_FN u32 keep(Row first, u32 mask) const {\n    fn::Errors errors;\n")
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
		code += fmt.Sprintf(" + %s.low_part<%t>(%s)", x.filterDigit(i).member(p), len(x.digits) == 1, p.value(key))
	}
	return p.line(fmt.Sprintf("%s.may_have(%s, %s)", p.member("filter", x.filterTerm()), wanted, code))
}

// behindSieve is behind for the flow's own sieve, and the stages that it leaves.
func (f Flow) behindSieve(s *cuda.Stream) (*program, kernels.Term) {
	v, rest := f.sieved()
	return rest.behind(s, v)
}

// behind prints the flow's stages for the rows that pass v, and the C++ Sieve. If v is nil, that term has no type.
func (f Flow) behind(s *cuda.Stream, v *sieve) (*program, kernels.Term) {
	p := f.program(s)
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
