package pipeline

import "fmt"

// test is a condition on a row: all of its parts hold. An error in one part has no
// effect where another is false.
type test struct {
	gates     []gate
	keys      []keyPair
	conjuncts []*node
}

// gate holds where a boolean that cannot fail is true, or else where it is not.
type gate struct {
	condition *node
	want      bool
}

// keyPair holds where two keys of a join match.
type keyPair struct {
	left, right *node
	nullsMatch  bool
}

func (t test) isEmpty() bool { return len(t.gates)+len(t.keys)+len(t.conjuncts) == 0 }

// nodes returns all that the test reads.
func (t test) nodes() (nodes []*node) {
	for _, g := range t.gates {
		nodes = append(nodes, g.condition)
	}
	for _, pair := range t.keys {
		nodes = append(nodes, pair.left, pair.right)
	}
	return append(nodes, t.conjuncts...)
}

// print returns a C++ bool for row j, which counts, as errors do, only if the row is wanted.
func (t test) print(p *program, wanted string) string {
	p.evaluatePerKey(t.conjuncts...)
	passes := "fn::valid(true)"
	and := func(format string, a ...any) {
		passes = p.line("fn::both(", passes, ", ", fmt.Sprintf(format, a...), ")")
	}
	for _, g := range t.gates {
		and("fn::valid(fn::is<true>(%s) == %t)", p.value(g.condition), g.want)
	}
	for _, pair := range t.keys {
		and("fn::same_key(%s, %s, %s, %s)", wanted, p.flag(pair.nullsMatch),
			p.comparable(pair.left, wanted, p.value(pair.left)), p.comparable(pair.right, wanted, p.value(pair.right)))
		p.headers[joinHeader] = true
	}
	for _, conjunct := range t.conjuncts {
		passes = p.line("fn::both(", passes, ", fn::passes(", p.value(conjunct), "))")
	}
	return p.noted(wanted, passes) + ".value"
}

// filterStage drops the rows that fail a test.
type filterStage struct {
	test
	// If this side is set, the rows that miss it pass untested.
	orMissing *side
}

func (st filterStage) print(p *program) {
	tested := "live[j]"
	if st.orMissing != nil {
		tested = p.line(fmt.Sprintf("live[j] && %s[j] != NO_ROW", p.rowsOf(st.orMissing)))
	}
	fmt.Fprintf(&p.body, "      live[j] &= %s | !%s;\n", st.test.print(p, tested), tested)
	p.endDropping()
}

// where keeps the rows that pass a test.
func (f Flow) where(t test) Flow {
	if t.isEmpty() {
		return f
	}
	return f.then(filterStage{test: t})
}
