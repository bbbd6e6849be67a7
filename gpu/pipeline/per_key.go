package pipeline

import (
	"context"
	"fmt"
	"slices"

	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/layout"
)

// coded is a string column whose values are few keys.
type coded struct {
	value *node // Its one argument is the codes.
	keys  *column.Column
}

// learn gives a call what follows from the way its columns are stored.
func (n *node) learn(call *expr.Call) {
	n.code = call.Code()
	n.constant = len(n.args) > 0 && !slices.ContainsFunc(n.args, func(arg *node) bool { return !arg.constant })
	if slices.ContainsFunc(n.args, func(arg *node) bool { return arg.bounds.Known && !arg.constant || arg.coded != nil }) {
		bounds := make([]expr.Bounds, len(n.args))
		for i, arg := range n.args {
			bounds[i] = arg.bounds
		}
		n.code, n.bounds = call.Within(bounds)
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

// perKey evaluates a call of one coded column on each of its keys, and on null, and prints the lookup of row j's result.
func (p *program) perKey(n *node) string {
	codes, count := n.coded.value.args[0], n.coded.keys.Len()
	f, source := newFlow(count)
	each := f.graph.rowNumber(source)
	if codes.nullable {
		f.n++
		each.nullable, each.read = true, func(q *program) string {
			return q.line(fmt.Sprintf("fn::Value<u32>{%[1]s[j], %[1]s[j] < %s, 0}", q.rowsOf(source), q.literals.word(uint64(count))))
		}
	}
	key := f.graph.keyed(n.coded.value.expr.Type(), each, n.coded.keys)
	results, err := f.only(context.Background(), p.stream, n.replacing(map[*node]*node{n.coded.value: key}))
	if err != nil {
		p.err = err
		return ""
	}
	p.literals.lists = append(p.literals.lists, results)
	code, view, t := p.value(codes), p.member("view", layout.View(results, layout.Values)), expr.DeviceType(n.expr.Type())
	at := p.line(fmt.Sprintf("Row(%[1]s.valid ? %[1]s.value : %s)", code, p.literals.word(uint64(count))))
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
