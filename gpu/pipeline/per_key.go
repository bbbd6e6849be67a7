package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/layout"
)

// coded is a string column whose values are few keys.
type coded struct {
	value   *node // Its one argument is the codes.
	keys    *column.Column
	results *KeyResults
}

// learn gives a call what follows from the way its columns are stored.
func (n *node) learn(call *expr.Call) {
	code := call.Code()
	n.code = &code
	n.constant = len(n.args) > 0 && !slices.ContainsFunc(n.args, func(arg *node) bool { return !arg.constant })
	if slices.ContainsFunc(n.args, func(arg *node) bool { return arg.bounds.Known && !arg.constant || arg.coded != nil }) {
		bounds := make([]expr.Bounds, len(n.args))
		for i, arg := range n.args {
			bounds[i] = arg.bounds
		}
		code, n.bounds = call.Within(bounds)
	}
	// A key may belong to no row that gets here, so it must not be able to fail.
	if n.code.Raises || n.grows {
		n.constant = false
		return
	}
	var sole *coded
	for _, arg := range n.args {
		if !arg.constant {
			if arg.coded == nil || sole != nil && sole != arg.coded {
				return
			}
			sole = arg.coded
		}
	}
	n.coded = sole
}

// KeyResults keeps what calls have given on the keys of coded columns, which the chunks of a table mostly share.
// It serves one stream. The zero value is empty, and a nil one keeps nothing.
type KeyResults struct{ latest map[string]keyResult }

type keyResult struct {
	keys    *column.Column
	results *column.Table
}

func (r keyResult) release() {
	r.keys.Release()
	r.results.Release()
}

// Release frees the results.
func (r *KeyResults) Release() {
	for _, known := range r.latest {
		known.release()
	}
	r.latest = nil
}

// of is evaluateOnKeys, unless the results are known.
func (r *KeyResults) of(s *cuda.Stream, source *coded, calls []*node) (*column.Table, error) {
	if r == nil {
		return evaluateOnKeys(s, source, calls)
	}
	name, numbers := strconv.AppendBool(nil, source.value.nullable), map[*node]int{source.value: 0}
	for _, n := range calls {
		name = n.spell(name, numbers)
	}
	known := r.latest[string(name)]
	if known.keys != source.keys {
		results, err := evaluateOnKeys(s, source, calls)
		if err != nil {
			return nil, err
		}
		if known.release(); r.latest == nil {
			r.latest = map[string]keyResult{}
		}
		known = keyResult{source.keys.Retain(), results}
		r.latest[string(name)] = known
	}
	return known.results.Retain(), nil
}

// spell appends bytes that tell n from any other expression over the numbered nodes.
func (n *node) spell(text []byte, numbers map[*node]int) []byte {
	if number, ok := numbers[n]; ok {
		return fmt.Append(text, "#", number, ";")
	}
	numbers[n] = len(numbers)
	text = fmt.Append(text, len(n.identity), ":", n.identity, len(n.args), "(")
	for _, arg := range n.args {
		text = arg.spell(text, numbers)
	}
	return text
}

// evaluateOnKeys evaluates calls of one coded column on each of its keys, and then on null if it has any.
func evaluateOnKeys(s *cuda.Stream, source *coded, calls []*node) (*column.Table, error) {
	count := source.keys.Len()
	f, own := newFlow(count)
	each := f.graph.rowNumber(own)
	if source.value.nullable {
		f.n++
		each.nullable, each.read = true, func(q *program) string {
			return q.line(fmt.Sprintf("fn::Value<u32>{%[1]s[j], %[1]s[j] < %s, 0}", q.rowsOf(own), q.literals.word(uint64(count))))
		}
	}
	copies := map[*node]*node{source.value: f.graph.keyed(source.value.expr.Type(), each, source.keys)}
	outputs := make([]*node, len(calls))
	for i, n := range calls {
		outputs[i] = n.replacing(copies)
	}
	results, _, err := f.with(outputs...).Materialize(context.Background(), s)
	return results, err
}

// isPerKey reports whether n is a call whose value is looked up by the code of its one column.
func (n *node) isPerKey() bool {
	_, isCall := n.expr.(*expr.Call)
	return isCall && n.coded != nil && n.expr.Type().IsFixedWidth()
}

// evaluatePerKey finds such calls at or below the roots, and evaluates those of each column together.
func (p *program) evaluatePerKey(roots ...*node) {
	var sources []*coded
	calls := map[*coded][]*node{}
	var visit func(nodes []*node)
	visit = func(nodes []*node) {
		for _, n := range nodes {
			if _, seen := p.onKeys[n]; seen || n.builds {
				continue
			}
			if p.onKeys[n] = nil; !n.isPerKey() {
				visit(n.args)
				continue
			}
			if calls[n.coded] == nil {
				sources = append(sources, n.coded)
			}
			calls[n.coded] = append(calls[n.coded], n)
		}
	}
	visit(roots)
	for _, source := range sources {
		p.evaluateTogether(source, calls[source])
	}
}

func (p *program) evaluateTogether(source *coded, calls []*node) {
	results, err := source.results.of(p.stream, source, calls)
	if err != nil {
		p.err = err
		return
	}
	defer results.Release()
	for i, n := range calls {
		p.onKeys[n], p.literals.lists = results.Column(i), append(p.literals.lists, results.Column(i).Retain())
	}
}

// perKey prints the lookup of row j's result of such a call. A row that is not alive may have any code.
func (p *program) perKey(n *node) string {
	if p.onKeys[n] == nil && p.err == nil {
		p.evaluateTogether(n.coded, []*node{n})
	}
	results := p.onKeys[n]
	if results == nil {
		return ""
	}
	code, view, t := p.value(n.coded.value.args[0]), p.member("view", layout.View(results, layout.Values)), expr.DeviceType(n.expr.Type())
	at := p.line(fmt.Sprintf("lesser(%[1]s.valid ? Row(%[1]s.value) : NO_ROW, Row(%s))", code, p.literals.word(uint64(results.Len()-1))))
	return p.line(fmt.Sprintf("fn::Value<%[1]s>{%[1]s(%[2]s.value(%[3]s)), %[2]s.valid(%[3]s), 0}", t, view, at))
}

// replacing returns a copy of n, which is evaluated row by row, over other nodes.
func (n *node) replacing(copies map[*node]*node) *node {
	if copies[n] == nil {
		c := *n
		c.coded, c.args = nil, slices.Clone(n.args)
		for i, arg := range n.args {
			c.args[i] = arg.replacing(copies)
		}
		copies[n] = &c
	}
	return copies[n]
}
