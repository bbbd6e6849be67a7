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

type keyResult struct{ keys, results *column.Column }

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
func (r *KeyResults) of(s *cuda.Stream, n *node) (*column.Column, error) {
	if r == nil {
		return evaluateOnKeys(s, n)
	}
	name := string(n.spell(strconv.AppendBool(nil, n.coded.value.nullable), map[*node]int{n.coded.value: 0}))
	known := r.latest[name]
	if known.keys != n.coded.keys {
		results, err := evaluateOnKeys(s, n)
		if err != nil {
			return nil, err
		}
		if known.release(); r.latest == nil {
			r.latest = map[string]keyResult{}
		}
		known = keyResult{n.coded.keys.Retain(), results}
		r.latest[name] = known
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

// evaluateOnKeys evaluates a call of one coded column on each of its keys, and then on null if it has any.
func evaluateOnKeys(s *cuda.Stream, n *node) (*column.Column, error) {
	count := n.coded.keys.Len()
	f, source := newFlow(count)
	each := f.graph.rowNumber(source)
	if n.coded.value.nullable {
		f.n++
		each.nullable, each.read = true, func(q *program) string {
			return q.line(fmt.Sprintf("fn::Value<u32>{%[1]s[j], %[1]s[j] < %s, 0}", q.rowsOf(source), q.literals.word(uint64(count))))
		}
	}
	key := f.graph.keyed(n.coded.value.expr.Type(), each, n.coded.keys)
	return f.only(context.Background(), s, n.replacing(map[*node]*node{n.coded.value: key}))
}

// perKey prints the lookup of row j's result of such a call. A row that is not alive may have any code.
func (p *program) perKey(n *node) string {
	results, err := n.coded.results.of(p.stream, n)
	if err != nil {
		p.err = err
		return ""
	}
	p.literals.lists = append(p.literals.lists, results)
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
