package pipeline

import (
	"fmt"
	"strings"

	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/types"
)

// groupInput is a flow of a feed's keys and then its operands, and the cells that one kernel is to update from it.
type groupInput struct {
	*feed
	flow  Flow
	cells []*cell
}

// state is a GroupState of group_state.cuh: the words that a kernel keeps for some cells.
type state struct {
	class  string
	words  int
	placed []placedCell
}

type placedCell struct {
	*cell
	class     string // The cell's own, or a smaller form of it.
	at, words int
}

// newState places the cells. in gives the class and the words of each.
func newState(cells []*cell, in func(c *cell) (string, int)) (s state) {
	classes := make([]string, len(cells))
	for i, c := range cells {
		class, words := in(c)
		s.placed = append(s.placed, placedCell{c, class, s.words, words})
		classes[i] = fmt.Sprintf("PlacedCell<%s, %d, %d, %d>", class, s.words, c.first, c.rest)
		s.words += words
	}
	s.class = "GroupState<" + strings.Join(classes, ", ") + ">"
	return s
}

func (in groupInput) operand(i int) *node { return in.flow.columns[len(in.keys)+i] }

func (in groupInput) state() state {
	return newState(in.cells, func(c *cell) (string, int) { return c.in(in.flow.columns[len(in.keys):], in.flow.n, in.to.facts.Rows) })
}

// print prints the code that sets keys[j] and states[j]. It returns how many cells have records.
func (in groupInput) print(p *program, s state) (records int) {
	if keys := &in.to.keys; keys.words > 0 {
		keys.pack(p, in.flow.columns)
	}
	operands := make([]string, len(in.operands))
	p.reads.add("    State states[ROWS] = {};\n")
	for _, c := range s.placed {
		args := []string{fmt.Sprint("states[j].w + ", c.at)}
		for _, o := range c.operands {
			if operands[o] == "" {
				operands[o] = p.cellOperand(in.operands[o], in.operand(o))
			}
			args = append(args, operands[o])
		}
		if c.record {
			args = append(args, "live[j]", fmt.Sprintf("sink.launch.record(%d, rows[j])", records))
			records++
		}
		fmt.Fprintf(&p.body, "      %s::put(%s);\n", c.class, strings.Join(args, ", "))
		if p.steps++; c.class == c.cell.class && len(c.operands) > 0 {
			p.steps += 3
		}
	}
	return records
}

// cellOperand prints a value for cells. They rely on an expression that says it is never null.
func (p *program) cellOperand(e expr.Expr, n *node) string {
	value := p.value(n)
	if n.nullable && !e.Nullable() {
		p.sites, p.raises = append(p.sites, undeclaredNull{e}), true
		value = p.line(fmt.Sprintf("never_null(%d, %s)", len(p.sites), value))
	}
	return p.noted("live[j]", value)
}

// undeclaredNull is an argument that was null although its type rules that out.
type undeclaredNull struct{ of expr.Expr }

func (e undeclaredNull) Err(expr.Fault) error {
	return fmt.Errorf("aggregate: %w: %s is not nullable", types.ErrHasNulls, e.of)
}

// withRows passes use the Rows of group_lists.cuh for an input without stages or records, and
// returns the error of a row if there is one. A lane reads at most so many rows at once.
func (in groupInput) withRows(s state, mostRows int, use func(rows kernels.Term) error) error {
	p := in.flow.program(in.to.stream)
	defer p.release()
	p.headers["group_lists.cuh"], p.mostRows = true, min(p.mostRows, mostRows)
	in.print(p, s)
	term, err := p.term(sink{
		name: "GroupRows", live: "true", close: "  }\n",
		open: fmt.Sprintf("  using K = %s;\n  using State = %s;\n"+
			"  WF_FN void read(const Row (&rows)[ROWS], K* out_keys, State* out_states) const {\n", in.to.keys.class(), s.class),
		finish: "    WF_UNROLL\n    for (int j = 0; j < ROWS; j++) out_keys[j] = keys[j], out_states[j] = states[j];\n",
	})
	if err != nil {
		return err
	}
	outcome, word, err := p.verdict()
	if err != nil {
		return err
	}
	if err := use(term.With(word)); err != nil {
		return err
	}
	return outcome.wait()
}
