package pipeline

import (
	"fmt"
	"maps"
	"math"

	"warpflight/cuda"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// keep says which rows live on after a probe.
type keep int

const (
	keepAll keep = iota
	keepMatched
	keepUnmatched
)

// probeRows is the most rows that a lane takes in a kernel with a probe.
const probeRows = 4

// probeStage finds at most one build row for each row.
type probeStage struct {
	index *index
	side  *side
	keys  []*node
	// Rows that fail only find nothing.
	only test
	keep keep
	// blind says that nothing reads the row that is found.
	blind bool

	// Without searches the row found is the head. With it, it is the first of the
	// run's first tries rows that passes the test.
	searches bool
	tries    int
	test     test
	single   bool // A second match is an error.
	// If flags is set, the search finds nothing, and sets the byte of every row that passes.
	flags cuda.Ptr
}

const allTries = math.MaxInt32

func (st probeStage) print(p *program) {
	p.headers[joinHeader], p.mostRows = true, min(p.mostRows, probeRows)
	p.bytes += rowBytes
	wanted := "live[j]"
	if !st.only.isEmpty() {
		wanted += " && " + st.only.print(p, wanted)
	}
	codes, found := p.name("codes"), p.name("at")
	p.reads.add("    u64 ", codes, "[ROWS];\n    Row ", found, "[ROWS];\n")
	p.body.add("      ", codes, "[j] = ", st.index.print(p, wanted, st.keys), ";\n")
	present := p.name("present")
	p.endPhase("    bool " + present + "[ROWS];\n    " + p.member("index", st.index.term()) + ".find(" + codes + ", " + present + ", " + found + ");\n")
	matched := present + "[j]"
	if st.searches {
		if st.keep == keepMatched {
			st.drop(p, matched)
		}
		st.search(p, found)
		matched = fmt.Sprintf("(%s[j] != NO_ROW)", found)
	}
	p.rows[st.side] = found
	st.drop(p, matched)
}

func (st probeStage) drop(p *program, matched string) {
	if st.keep != keepAll {
		fmt.Fprintf(&p.body, "      live[j] &= %s == %t;\n", matched, st.keep == keepMatched)
		p.endDropping()
	}
}

// search prints a loop whose body is a phase over the candidates. Lanes leave it one by one.
func (st probeStage) search(p *program, found string) {
	for _, leaf := range leaves(st.test.nodes()...) {
		if leaf.side != st.side && leaf.side.parent != st.side {
			p.value(leaf)
		}
	}
	search, runs := p.name("search"), p.member("runs", st.index.runsTerm())
	p.endPhase(fmt.Sprintf("    fn::RunSearch<ROWS> %s;\n    %[1]s.open(%s, %s, %s);\n    WF_NO_UNROLL\n    while (%[1]s.advance(%[2]s)) {\n",
		search, runs, p.literals.word(uint64(st.tries)), found))
	cells, wanted := maps.Clone(p.cells), p.wanted
	p.rows[st.side], p.wanted = search+".candidates", search+".trying"
	if passes := st.test.print(p, p.wanted+"[j]"); st.flags != 0 {
		fmt.Fprintf(&p.body, "      fn::flag_row(%s, %s, %s.candidates[j]);\n", p.address("flags", "u8*", st.flags), passes, search)
	} else {
		p.failSingleIf(st.single, fmt.Sprintf("%s.decide<%t>(j, %s, %s[j])", search, st.single, passes, found))
	}
	p.endPhase("    }\n")
	p.cells, p.wanted = cells, wanted
}

// failSingleIf prints a call that, in a single join, returns whether it met a second match.
func (p *program) failSingleIf(single bool, call string) {
	if !single {
		fmt.Fprintf(&p.body, "      (void)(%s);\n", call)
		return
	}
	p.sites, p.raises = append(p.sites, secondMatch{}), true
	fmt.Fprintf(&p.body, "      if (%s) errors.error = %d << fn::FAULT_BITS;\n", call, len(p.sites))
}

// secondMatch is the site of a single join.
type secondMatch struct{}

// Err implements site.
func (secondMatch) Err(expr.Fault) error {
	return fmt.Errorf("%w: more than one row from a scalar subquery or a single join", types.ErrInvalidArgument)
}
