package pipeline

import (
	"context"
	"fmt"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/types"
)

// Packed is a column that may take fewer bytes than its type does. Kernels read
// those bytes, and widen the values in registers.
type Packed struct {
	// Type is that of the values.
	Type types.DataType
	// Data holds the values, or else unsigned codes for them.
	Data *column.Column
	// Keys, unless it is nil, holds the strings that the codes index. They are distinct, and there is at least one.
	Keys *column.Column
	// Bounds may be known of any column. Without Keys, a code is a value less Bounds.Low.
	Bounds expr.Bounds
	// Increases is known only if no value is null, and each is above the one before.
	Increases column.Range
}

// Plain is c as it is, borrowed.
func Plain(c *column.Column) Packed { return Packed{Type: c.Type(), Data: c, Increases: c.Increases()} }

// IsPlain reports whether Data holds the values.
func (c Packed) IsPlain() bool { return c.Keys == nil && c.Data.Type().Width() == c.Type.Width() }

// Retain adds a reference to the columns and returns c.
func (c Packed) Retain() Packed {
	c.Data.Retain()
	c.Keys.Retain()
	return c
}

// Release drops a reference to the columns.
func (c Packed) Release() {
	c.Data.Release()
	c.Keys.Release()
}

// Narrow returns each value of c, which is stored as an integer, less low as an unsigned type that must hold it.
func Narrow(ctx context.Context, s *cuda.Stream, c *column.Column, low int64, to types.ID) (*column.Column, error) {
	f, source := newFlow(c.Len())
	wide := f.graph.stored(source, c)
	return f.only(ctx, s, f.graph.derived(types.Of(to), wide, func(p *program, value string) string {
		return fmt.Sprintf("%s(u64(%s.value) - %s)", layout.CType(to), value, p.literals.word(uint64(low)))
	}))
}

// only materialises n as the one column of a flow that has none.
func (f Flow) only(ctx context.Context, s *cuda.Stream, n *node) (*column.Column, error) {
	table, _, err := f.with(n).Materialize(ctx, s)
	if err != nil {
		return nil, err
	}
	defer table.Release()
	return table.Column(0).Retain(), nil
}

// FromPacked is From for packed columns, each of which has n rows.
func FromPacked(columns []Packed, n int) Flow { return (*KeyResults)(nil).From(columns, n) }

// From is FromPacked for a flow that shares its results on keys with the other flows of r.
func (r *KeyResults) From(columns []Packed, n int) Flow {
	f, source := newFlow(n)
	f.graph.perKey = r
	nodes := make([]*node, len(columns))
	for i, c := range columns {
		nodes[i] = f.graph.packed(source, c)
	}
	return f.with(nodes...)
}

func (g *graph) packed(from *side, c Packed) *node {
	n := g.stored(from, c.Data)
	switch {
	case c.Keys != nil:
		n.bounds = expr.Bounds{High: int64(c.Keys.Len() - 1), Known: true}
		n = g.keyed(c.Type, n, c.Keys)
		n.coded, n.packed = &coded{value: n, keys: c.Keys, results: g.perKey}, &c
		return n
	case !c.IsPlain():
		n = g.derived(c.Type, n, func(p *program, code string) string {
			return expr.DeviceType(c.Type) + "(i64(" + code + ".value + " + p.literals.word(uint64(c.Bounds.Low)) + "))"
		})
	}
	n.bounds, n.packed = c.Bounds, &c
	return n
}

// derived returns a node of type t that is null where from is. convert prints its bare value, given the fn::Value of from.
func (g *graph) derived(t types.DataType, from *node, convert func(p *program, value string) string) *node {
	n := g.leaf(nil, t, from.nullable)
	n.args = []*node{from}
	n.read = func(p *program) string {
		value := p.value(from)
		return p.line("fn::strict(", convert(p, value), ", ", value, ")")
	}
	return n
}

// keyed returns the strings that codes index.
func (g *graph) keyed(t types.DataType, codes *node, keys *column.Column) *node {
	return g.derived(t, codes, func(p *program, code string) string {
		p.bytes += registerBytes(t)
		return fmt.Sprintf("fn::read_value(%s, Row(%[2]s.valid ? %[2]s.value : 0), fn::Text{})", p.member("view", layout.View(keys, layout.Values)), code)
	})
}

// IsCoded reports whether a column is read as it was stored, as codes for these keys.
func (f Flow) IsCoded(position int, keys *column.Column) bool {
	if f.err != nil {
		return false
	}
	n := f.columns[position]
	return n.coded != nil && n.coded.value == n && n.coded.keys == keys
}

// WithCodes keeps the first width columns, and appends the codes of some of them.
// The column at positions[i] must be coded with keys[i].
func (f Flow) WithCodes(width int, positions []int, keys []*column.Column) Flow {
	if f.err != nil {
		return f
	}
	f.columns, f.types = f.columns[:width], f.types[:width]
	for i, position := range positions {
		if !f.IsCoded(position, keys[i]) {
			f.err = fmt.Errorf("pipeline: %w: column %d is not coded with these keys", types.ErrInvalidArgument, position)
			return f
		}
		f = f.with(f.columns[position].args[0])
	}
	return f
}
