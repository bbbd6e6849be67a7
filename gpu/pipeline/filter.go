package pipeline

import "fmt"

// filterStage drops the rows that do not pass a test.
type filterStage struct {
	// The test is that all conjuncts are true and all pairs of keys are equal.
	conjuncts []*node
	// Rows that have no row in unless, if it is set, pass untested.
	unless *side
}

func (st filterStage) print(p *program) {
	if st.unless == nil {
		fmt.Fprintf(&p.body, "      live[j] &= %s.value;\n", p.noted("live[j]", st.test(p)))
	} else {
		missing := p.rowsOf(st.unless) + "[j] == NO_ROW"
		fmt.Fprintf(&p.body, "      live[j] &= %s.value || %s;\n", p.noted("live[j] && !("+missing+")", st.test(p)), missing)
	}
	p.endDropping()
}

// test prints an fn::Value<bool> that is never null.
func (st filterStage) test(p *program) string {
	passes := "fn::valid(true)"
	for _, conjunct := range st.conjuncts {
		passes = p.line(fmt.Sprintf("fn::both(%s, fn::passes(%s))", passes, p.value(conjunct)))
	}
	return passes
}
