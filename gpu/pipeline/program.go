package pipeline

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"warpflight/cuda"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// program prints one kernel as a C++ struct. Its members are packed as they are
// declared, so the two cannot disagree.
//
// The code for a batch is a phase for each stage and one for the sink. A phase
// reads columns for all rows of the batch, then runs a line for each step of each
// distinct call on each row j. live[j] says whether a row has come that far.
type program struct {
	stream *cuda.Stream
	paths  map[*side]path
	// passed is the flow with the stages that have been printed, and source the positions that it runs on.
	passed Flow
	source rows.Source
	built  builtTexts

	*workspace
	serial int
	// wanted names the flags of the rows to load, or is empty while all are safe and alive.
	wanted string

	// inRuns says that the program is a sieve. sieve is the one that a program runs behind, if any.
	inRuns bool
	sieve  *program
	// adjacent says that a lane's rows come from AdjacentRows.
	adjacent bool
	// sources declares the types of members that no header has.
	sources string

	sites  []site // What an error word can name, from 1.
	raises bool

	// What a row costs, which decides how many a lane takes at once.
	bytes, steps, mostRows int
	// err is the first failure. Printing goes on, and term returns it.
	err error
}

// route is a step of a path: an array of rows and the list that they index.
type route struct {
	from string
	list cuda.Ptr
}

// program prints the flow's stages. What the caller prints next is the sink's phase.
func (f Flow) program(s *cuda.Stream) *program {
	return f.programWith(s, rows.All(s, f.n), builtTexts{}, nil)
}

func (f Flow) programWith(s *cuda.Stream, source rows.Source, built builtTexts, sites []site) *program {
	p := &program{
		passed: f, source: source, built: built, sites: sites,
		stream: s, paths: f.paths, mostRows: 8, err: f.err,
	}
	p.workspace, _ = workspaces.Get().(*workspace)
	p.headers["fn_stages.cuh"] = true
	if f.err == nil {
		for i, st := range f.stages {
			p.passed.stages = f.stages[:i]
			st.print(p)
		}
	}
	p.passed = f
	return p
}

// release frees the literals and the built strings. The kernel need only have been queued. It is called once.
func (p *program) release() {
	p.workspace.release()
	p.workspace = nil
	p.built.release()
	if p.sieve != nil {
		p.sieve.release()
	}
}

func (p *program) name(prefix string) string {
	p.serial++
	return string(strconv.AppendInt(append(make([]byte, 0, 32), prefix...), int64(p.serial), 10))
}

// member adds a member to the struct and returns its name.
func (p *program) member(prefix string, t kernels.Term) string {
	name := p.name(prefix)
	p.members.add("  ", t.Type, " ", name, ";\n")
	p.words, p.sources = append(p.words, t.Words...), p.sources+t.Source
	return name
}

// line adds a step to the row code, given in parts, and returns the name of its value.
func (p *program) line(code ...string) string {
	p.steps++
	return p.define(code...)
}

// define is line for code that costs next to nothing.
func (p *program) define(code ...string) string {
	name := p.name("v")
	p.body.add("      const auto ", name, " = ")
	p.body.add(code...)
	p.body.add(";\n")
	return name
}

// endPhase puts the phase's code, followed by after, behind the finished ones.
func (p *program) endPhase(after string) {
	p.phases = append(p.phases, p.reads...)
	if len(p.body) > 0 {
		p.phases.add("    WF_UNROLL\n    for (int j = 0; j < ROWS; j++) {\n")
		p.phases = append(p.phases, p.body...)
		p.phases.add("    }\n")
	}
	p.phases.add(after)
	p.reads.reset()
	p.body.reset()
	clear(p.names)
}

// endDropping ends a phase that has changed live.
func (p *program) endDropping() {
	p.endPhase("    if (!fn::warp_has(live)) break;\n")
	p.wanted = "live"
}

// result is value for what a stage or a sink uses: it reports the errors of live rows.
func (p *program) result(n *node) string { return p.noted("live[j]", p.value(n)) }

func (p *program) noted(when, value string) string {
	return p.define("errors.note(fn::only(", when, ", ", value, "))")
}

// value returns a C++ fn::Value for n, after printing what it needs.
func (p *program) value(n *node) string {
	name, ok := p.names[n]
	if ok {
		return name
	}
	switch e := n.expr.(type) {
	case *expr.Literal:
		// Not shared, or the source would depend on which literals happen to be equal.
		return p.literal(e)
	case *expr.Column:
		if n.read == nil {
			return p.leaf(n)
		}
		name = n.read(p)
	case *expr.Call:
		switch {
		case n.isPerKey():
			name = p.perKey(n)
		case e.Code().Builds:
			if name = p.builtValue(builtKey{node: n}); e.Type().IsNested() {
				name = p.line("fn::strict(fn::Opaque{}, " + name + ")")
			}
		default:
			name = p.call(n)
		}
	}
	p.names[n] = name
	return name
}

func (p *program) leaf(n *node) string {
	t, at := n.expr.Type(), p.rowsOf(n.side)
	switch {
	case n.column == nil && t.IsBoolean():
		return fmt.Sprintf("fn::valid(%s[j] != NO_ROW)", at)
	case n.column == nil:
		return fmt.Sprintf("fn::Value<i32>{i32(%s[j]), %[1]s[j] != NO_ROW, 0}", at)
	case p.cells[n] != "":
	case expr.ValueType(t).IsNested():
		bitmap, bit := n.column.Validity()
		p.cells[n] = p.read(n.side, t, kernels.New("fn::OpaqueView", bitmap != 0).With(bitmap, bit))
	default:
		p.cells[n] = p.read(n.side, t, layout.View(n.column, layout.Values))
	}
	return p.cells[n] + "[j]"
}

// read loads values of type t from a view of a side, and returns the name of the fn::Cells.
func (p *program) read(from *side, t types.DataType, view kernels.Term) string {
	at, name, member := p.rowsOf(from), p.name("c"), p.member("view", view)
	p.reads.add("    const auto ", name, " = ")
	switch as := expr.DeviceType(t); {
	case p.inRuns:
		p.reads.add("fn::read_run<", as, ">(", member, ", first, mask);\n")
	case p.adjacent:
		p.reads.add("fn::read_run<", as, ", ROWS>(", member, ", rows[0], run_mask(live));\n")
	case p.wanted == "" && !from.mayMiss:
		p.reads.add("fn::read<", as, ">(", member, ", ", at, ");\n")
	default:
		p.reads.add("fn::read_if<", as, ", ", strconv.FormatBool(from.mayMiss), ">(", member, ", ", at, ", ", cmp.Or(p.wanted, "live"), ");\n")
	}
	p.bytes += registerBytes(t)
	return name
}

// rowsOf names the array of a side's rows. Those of dead rows may be NO_ROW.
func (p *program) rowsOf(of *side) string {
	name, ok := p.rows[of]
	if ok {
		return name
	}
	if name = "rows"; of.first {
		name = p.name("at")
		fmt.Fprintf(&p.reads, "    const Row %s[ROWS] = {};\n", name)
	}
	lists, known := p.paths[of]
	if !known && of.parent != nil {
		name, lists = p.rowsOf(of.parent), path{of.list}
	}
	for _, list := range lists {
		r := route{name, list}
		if name, ok = p.routes[r]; !ok {
			name = p.name("at")
			p.reads.add("    Row ", name, "[ROWS];\n    fn::follow(", p.address("list", "const Row*", list), ", ", r.from, ", ", name, ");\n")
			p.routes[r] = name
		}
	}
	p.rows[of] = name
	return name
}

// address adds a member of a C++ pointer type.
func (p *program) address(prefix, pointer string, to cuda.Ptr) string {
	return p.member(prefix, kernels.Term{Type: pointer, Words: []uint64{uint64(to)}})
}

// flag passes a boolean as an argument.
func (p *program) flag(set bool) string { return p.member("flag", kernels.New("u64").With(set)) }

// call prints each argument just before its first use, which keeps few values alive.
func (p *program) call(n *node) (last string) {
	c, _ := n.expr.(*expr.Call)
	code, args := n.code, n.args
	if code.Header != "" {
		p.headers[code.Header] = true
	}
	p.sites, p.raises = append(p.sites, c), p.raises || code.Raises
	number, values := len(p.sites), make([]string, len(args))
	expand := func(word string) string {
		switch word {
		case "last":
			return last
		case "site":
			return strconv.Itoa(number)
		case "out":
			return "out"
		case "scratch":
			name := p.name("scratch")
			fmt.Fprintf(&p.body, "      u8 %s[%d];\n", name, code.Scratch)
			return name
		}
		index, isData := strings.CutPrefix(word, "data")
		i, _ := strconv.Atoi(index)
		if isData {
			return p.literals.table(code.Data[i])
		}
		if values[i] == "" {
			values[i] = p.value(args[i])
		}
		return values[i]
	}
	for _, step := range code.Steps {
		parts := make([]string, 0, 16)
		for {
			plain, rest, found := strings.Cut(step, "${")
			if parts = append(parts, plain); !found {
				break
			}
			word, after, _ := strings.Cut(rest, "}")
			parts, step = append(parts, expand(word)), after
		}
		last = p.line(parts...)
	}
	return last
}

// registerBytes is the room that a value of type t takes in a lane.
func registerBytes(t types.DataType) int {
	if t = expr.ValueType(t); t.ID == types.String {
		return 16
	}
	return max(t.Width(), 4)
}

// laneRows is how many rows a lane takes at once: enough to keep memory busy,
// and few enough that they fit its registers and the unrolled code stays small.
func (p *program) laneRows() int {
	const mostBytes, mostSteps = 128, 128
	n := p.mostRows
	for n > 1 && (n*p.bytes > mostBytes || n*p.steps > mostSteps) {
		n /= 2
	}
	return n
}
