package pipeline

import (
	"encoding/binary"
	"slices"
	"sync/atomic"

	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// node is an expression bound to a flow. Equal expressions share a node.
type node struct {
	expr     expr.Expr // Of a leaf that is no literal, only its type counts.
	id       int
	args     []*node
	nullable bool // By the input's bitmaps, not its schema.
	scratch  int  // The longest temporary string that the node can yield.
	// builds and grows say whether the node or one below it has that mark in its expr.Code.
	builds, grows bool
	fallible      bool // It or one below it can end in an error.
	guards        []guard
	identity      string // What tells a literal or a call from others with the same arguments.

	code     *expr.Code  // Of a call, for its arguments' bounds.
	bounds   expr.Bounds // Of its values on the flow's live rows.
	constant bool        // It reads no column, and cannot fail.
	coded    *coded      // The one column that it reads, if that is coded and the node cannot fail.

	// A leaf with a side is a stored column of it. Without a column it is the
	// side's row number if it is an integer, and else whether there is a row.
	side   *side
	column *column.Column
	// packed is set if the node stands for all of a stored column.
	packed *Packed
	// read, if it is set, prints the leaf's value in place of that.
	read func(p *program) string
}

// graph finds common subexpressions.
type graph struct {
	byKey map[string]*node
	key   text // Where the next one is put together.
	count int
	// perKey, if it is set, outlives the flows of one source.
	perKey *KeyResults
}

func newGraph() *graph { return &graph{byKey: map[string]*node{}} }

func (g *graph) leaf(from *side, t types.DataType, nullable bool) *node {
	g.count++
	return &node{expr: placeholder(t, nullable), id: g.count, nullable: nullable, side: from}
}

// placeholders holds some recent ones, of types without fields.
var placeholders [64]atomic.Pointer[expr.Column]

// placeholder returns the expression of a leaf. Every flow makes many, and nearly all are alike.
func placeholder(t types.DataType, nullable bool) *expr.Column {
	place := 2 * (uint(t.ID) + uint(t.Precision) + 7*uint(t.Scale))
	if nullable {
		place++
	}
	recent := &placeholders[place%uint(len(placeholders))]
	c := recent.Load()
	if c == nil || !c.Type().Identical(t) {
		if c = expr.NewColumn(0, types.Field{Type: t, Nullable: nullable}); len(t.Fields) == 0 {
			recent.Store(c)
		}
	}
	return c
}

func (g *graph) stored(from *side, c *column.Column) *node {
	bitmap, _ := c.Validity()
	n := g.leaf(from, c.Type(), bitmap != 0 || c.Type().ID == types.Empty || from.mayMiss)
	n.column = c
	return n
}

func (g *graph) rowNumber(of *side) *node { return g.leaf(of, types.Of(types.Int32), of.mayMiss) }

func (g *graph) hasRow(of *side) *node { return g.leaf(of, types.Of(types.Bool8), false) }

// node binds e to columns. bound remembers the subtrees that it has seen with them.
func (g *graph) node(e expr.Expr, columns []*node, bound map[expr.Expr]*node) *node {
	if n, ok := bound[e]; ok {
		return n
	}
	if c, ok := e.(*expr.Column); ok {
		return columns[c.Index()]
	}
	n := &node{expr: e}
	if call, ok := e.(*expr.Call); ok {
		n.args = make([]*node, len(call.Args()))
		for i, arg := range call.Args() {
			n.args[i] = g.node(arg, columns, bound)
		}
	}
	g.key = identify(g.key[:0], e)
	identityBytes := len(g.key)
	for _, arg := range n.args {
		g.key = binary.AppendUvarint(g.key, uint64(arg.id))
	}
	switch same, ok := g.byKey[string(g.key)]; {
	case !ok:
		key := string(g.key)
		g.derive(n)
		g.count++
		n.id, n.identity, g.byKey[key] = g.count, key[:identityBytes], n
	case same.comparesWithConstant():
		*n = *same // With its id, so that equal calls above it are still shared.
	default:
		n = same
	}
	bound[e] = n
	return n
}

// identify appends the identity of a literal or a call.
func identify(key text, e expr.Expr) text {
	if t := e.Type(); t.IsFixedPoint() { // Its name is slow to print.
		key = binary.AppendVarint(append(key, '.', byte(t.ID), byte(t.Precision)), int64(t.Scale))
	} else {
		key.add(t.String())
	}
	switch e := e.(type) {
	case *expr.Literal:
		key.add("\nliteral ")
		key = literalKey(key, e)
	case *expr.Call:
		key.add("\ncall ")
		for _, step := range e.Code().Steps {
			key.add(step, ";")
		}
		key.add("\n")
		for _, data := range e.Code().Data {
			key = append(binary.AppendUvarint(key, uint64(len(data))), data...)
		}
	}
	return key
}

// derive completes a node that has its expression and its arguments.
func (g *graph) derive(n *node) {
	switch e := n.expr.(type) {
	case *expr.Literal:
		n.nullable, n.bounds, n.constant = e.IsNull(), e.Bounds(), true
	case *expr.Call:
		code := e.Code()
		n.scratch, n.builds, n.grows = code.Scratch, code.Builds, code.Grows
		for _, a := range n.args {
			n.scratch, n.builds, n.grows = max(n.scratch, a.scratch), n.builds || a.builds, n.grows || a.grows
		}
		if e.Type().ID != types.String || code.Builds {
			n.scratch = 0
		}
		n.args = g.guardArguments(e.Function().Name, n.args)
		n.learn(e)
		n.fallible = n.code.Raises || slices.ContainsFunc(n.args, func(arg *node) bool { return arg.fallible })
		n.nullable = e.NullableWhen(func(i int) bool { return n.args[i].nullable })
	}
}

// comparesWithConstant reports whether n is cheaper to repeat than it is to compile
// another kernel whenever two literals of a query happen to be equal.
func (n *node) comparesWithConstant() bool {
	call, ok := n.expr.(*expr.Call)
	return ok && slices.Contains([]string{"equal", "not_equal", "lt", "lte", "gt", "gte"}, call.Function().Name) &&
		(n.args[0].constant || n.args[1].constant) && (n.coded != nil || n.args[0].expr.Type().IsFixedWidth())
}

// leaves returns the nodes with a side that the roots depend on, each once.
func leaves(roots ...*node) (found []*node) {
	seen := map[*node]bool{}
	var visit func(nodes []*node)
	visit = func(nodes []*node) {
		for _, n := range nodes {
			if seen[n] {
				continue
			}
			if seen[n] = true; n.side != nil {
				found = append(found, n)
			}
			visit(n.args)
		}
	}
	visit(roots)
	return found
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
