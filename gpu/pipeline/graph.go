package pipeline

import (
	"encoding/binary"
	"strings"

	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// node is an expression as it applies to one input. Equal expressions share a node.
type node struct {
	expr     expr.Expr
	id       int
	args     []*node
	nullable bool // By the input's bitmaps, not its schema.
	scratch  int  // The longest temporary string that the node can yield.
}

// graph finds common subexpressions.
type graph struct {
	input  []*column.Column
	byKey  map[string]*node
	byExpr map[expr.Expr]*node
}

func newGraph(input []*column.Column) *graph {
	return &graph{input: input, byKey: map[string]*node{}, byExpr: map[expr.Expr]*node{}}
}

func (g *graph) node(e expr.Expr) *node {
	if n, ok := g.byExpr[e]; ok {
		return n
	}
	n := &node{expr: e}
	var key []byte
	switch e := e.(type) {
	case *expr.Column:
		c := g.input[e.Index()]
		bitmap, _ := c.Validity()
		n.nullable = bitmap != 0 || c.Type().ID == types.Empty
		key = binary.AppendUvarint([]byte("column "), uint64(e.Index()))
	case *expr.Literal:
		n.nullable = e.IsNull()
		key = literalKey([]byte("literal "+e.Type().String()+"\n"), e)
	case *expr.Call:
		key = []byte("call " + e.Type().String() + "\n" + strings.Join(e.Code().Steps, ";") + "\n")
		for _, arg := range e.Args() {
			a := g.node(arg)
			n.args, key = append(n.args, a), binary.AppendUvarint(key, uint64(a.id))
			n.scratch = max(n.scratch, a.scratch)
		}
		n.nullable = e.NullableWhen(func(i int) bool { return n.args[i].nullable })
		if n.scratch = max(n.scratch, e.Code().Scratch); e.Type().ID != types.String {
			n.scratch = 0
		}
	}
	if same, ok := g.byKey[string(key)]; ok {
		n = same
	} else {
		n.id = len(g.byKey)
		g.byKey[string(key)] = n
	}
	g.byExpr[e] = n
	return n
}

// literalKey appends bytes that tell apart the literals of one type.
func literalKey(key []byte, l *expr.Literal) []byte {
	if l.IsNull() {
		return append(key, 0)
	}
	key = l.AppendTo(binary.AppendUvarint(key, uint64(1+len(l.Text())+len(l.Elements()))))
	for _, element := range l.Elements() {
		key = literalKey(key, element)
	}
	return key
}
