package pipeline

import (
	"fmt"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// selectSink makes the program a Test of select.cuh.
var selectSink = sink{
	name:  "Filter",
	open:  "  WF_FN void test(const Row (&rows)[ROWS], bool (&flags)[ROWS]) const {\n",
	close: "  }\n",
}

// filter returns those of n rows on which the condition is true.
func filter(s *cuda.Stream, input []*column.Column, condition expr.Expr, n int) (*rows.Selection, error) {
	condition, err := expr.NewCast(condition, types.Of(types.Bool8), expr.CastError)
	if err != nil {
		return nil, err
	}
	g, p := newGraph(input), newProgram(s, input)
	defer p.release()
	passes := "fn::valid(true)"
	for _, conjunct := range expr.Conjuncts(condition) {
		passes = p.line(fmt.Sprintf("fn::both(%s, fn::passes(%s))", passes, p.value(g.node(conjunct))))
	}
	fmt.Fprintf(&p.body, "      flags[j] = errors.note(%s).value;\n", passes)
	test, err := p.term(selectSink)
	if err == nil && p.raises {
		// Select asks for a reply of its own before it launches. Were the
		// stream's replies full, that would take ours back.
		err = s.Sync()
	}
	if err != nil {
		return nil, err
	}
	outcome, word, err := p.verdict()
	if err != nil {
		return nil, err
	}
	selection, err := rows.Select(s, test.With(word), n)
	if err != nil {
		return nil, err
	}
	if err := outcome.wait(); err != nil {
		selection.Release()
		return nil, err
	}
	return selection, nil
}
