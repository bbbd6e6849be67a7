package pipeline

import (
	"cmp"
	"context"
	"slices"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/layout"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/types"
)

// Compile time grows faster than a kernel's length, so a kernel takes no more
// outputs once it has this many steps.
const stepsPerKernel = 200

// projection makes the outputs for the rows of a source.
type projection struct {
	*sifted
	maxBytes int

	made     map[*node]*column.Column // Owned.
	texts    []*textOutput
	verdicts []verdict
}

// textOutput is a computed string column before its bytes are copied together.
type textOutput struct {
	node *node
	// pairs holds each row's address and size. They point into the input, into
	// the program's literals or into kept.
	pairs, kept, validity *cuda.Buffer
}

// materialize makes the flow's columns. It fails with rows.ErrTooLong if one
// has more than maxBytes of strings; 0 means what a column holds.
func (k *sifted) materialize(ctx context.Context, maxBytes int) (*column.Table, error) {
	o := projection{sifted: k, maxBytes: maxBytes, made: map[*node]*column.Column{}}
	defer o.release()
	columns, err := o.run(ctx)
	if err != nil {
		return nil, err
	}
	return column.NewTable(columns...)
}

// wait is that of the selection. A single row may have any size.
func (o *projection) wait() error {
	err := o.sifted.wait()
	if o.count > 1 && o.maxBytes <= column.MaxLen {
		o.source.MaxBytes = o.maxBytes
	}
	return err
}

func (o *projection) run(ctx context.Context) ([]*column.Column, error) {
	var literals, passed, computed []*node
	lists := map[*node][2]*node{}
	for _, n := range o.flow.columns {
		if _, seen := o.made[n]; seen {
			continue
		}
		o.made[n] = nil
		switch _, isLiteral := n.expr.(*expr.Literal); {
		case isLiteral:
			literals = append(literals, n)
		case n.column != nil:
			passed = append(passed, n)
		case n.builds && n.expr.Type().ID == types.List:
			parts := listParts(n)
			lists[n], computed = parts, append(computed, parts[:]...)
		default:
			computed = append(computed, n)
		}
	}
	for len(computed) > 0 {
		err := ctx.Err()
		if err == nil {
			computed, err = o.compute(computed)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := o.wait(); err != nil {
		return nil, err
	}
	for _, n := range literals {
		if err := o.repeat(n); err != nil {
			return nil, err
		}
	}
	if err := o.pass(passed); err != nil {
		return nil, err
	}
	for _, v := range o.verdicts {
		if err := v.wait(); err != nil {
			return nil, err
		}
	}
	for n, parts := range lists {
		var err error
		if o.made[n], err = assembleList(o.stream, n.expr.Type(), o.made[parts[0]], o.made[parts[1]]); err != nil {
			return nil, err
		}
	}
	results := make([]*column.Column, len(o.flow.columns))
	for i, t := range o.flow.types {
		// Outputs that share a node may differ in the descriptive part of their types.
		n := o.flow.columns[i]
		if c := o.made[n]; c.Type().Identical(t) || len(c.Children()) > 0 {
			results[i] = c.Retain()
		} else {
			results[i] = c.WithType(t)
		}
		if plain := results[i]; o.flow.increases(n) {
			results[i] = plain.Increasing(n.packed.Increases)
			plain.Release()
		}
		if plain := results[i]; n.bounds.Known && !n.constant {
			results[i] = plain.Bounded(column.Range(n.bounds))
			plain.Release()
		}
	}
	return results, nil
}

func (o *projection) release() {
	for _, c := range o.made {
		c.Release()
	}
	o.releaseTexts()
}

func (o *projection) releaseTexts() {
	for _, t := range o.texts {
		t.pairs.Release()
		t.kept.Release()
		t.validity.Release()
	}
	o.texts = nil
}

func (o *projection) repeat(n *node) error {
	l, _ := n.expr.(*expr.Literal)
	one, err := Constants(o.stream, l.Type(), []*expr.Literal{l})
	if err != nil {
		return err
	}
	defer one.Release()
	o.made[n], err = rows.GatherOne(o.stream, o.sourceOf(&side{first: true}), one)
	return err
}

// pass gathers stored columns, side by side, or shares them if every row is kept.
func (o *projection) pass(nodes []*node) (err error) {
	for len(nodes) > 0 {
		from := nodes[0].side
		var own []*node
		var columns []*column.Column
		for _, n := range nodes {
			if n.side == from {
				own, columns = append(own, n), append(columns, n.column)
			}
		}
		if o.selection == nil && !from.first && len(o.flow.pathTo(from)) == 0 {
			columns = column.RetainAll(columns)
		} else if columns, err = rows.Gather(o.stream, o.sourceOf(from), columns...); err != nil {
			return err
		}
		for i, n := range own {
			o.made[n] = columns[i]
		}
		nodes = slices.DeleteFunc(nodes, func(n *node) bool { return n.side == from })
	}
	return nil
}

// compute runs one kernel for the first of the nodes, and returns the rest. It is printed before the rows are counted.
func (o *projection) compute(nodes []*node) ([]*node, error) {
	p := o.flow.program(o.stream)
	defer p.release()
	p.source = o.source
	stores := make(text, 0, 256)
	var sinks []int // Where each one's words are.
	for i := 0; i < len(nodes) && p.steps < stepsPerKernel; i++ {
		value, term := p.value(nodes[i]), sinkOf(nodes[i])
		sinks = append(sinks, len(p.words))
		to, out := p.member("sink", term), p.name("out")
		p.reads.add("    ", term.Type, "::Batch<ROWS> ", out, ";\n")
		p.body.add("      ", to, ".put(batch, ", out, ", j, errors.note(fn::only(live[j], ", value, ")));\n")
		stores.add("    ", to, ".store(batch, ", out, ");\n")
		p.bytes += registerBytes(nodes[i].expr.Type())
		p.steps += 3
	}
	shape := o.source.Tiling.Shape()
	job, err := p.term(p.job("Project", o.source, "", string(stores), ""))
	if err = cmp.Or(o.wait(), err); err != nil {
		return nil, err
	}
	for i, at := range sinks {
		addresses, err := o.allocate(nodes[i])
		if err != nil {
			return nil, err
		}
		for j, address := range addresses {
			job.Words[at+j] = uint64(address)
		}
	}
	if o.count > 0 {
		outcome, err := p.start(job, shape)
		if err != nil {
			return nil, err
		}
		o.verdicts = append(o.verdicts, outcome)
	}
	return nodes[len(sinks):], o.finishTexts()
}

// sinkOf returns the C++ sink for the values of n, without its addresses.
func sinkOf(n *node) kernels.Term {
	switch t := n.expr.Type(); t.ID {
	case types.Empty:
		return kernels.New("fn::BlankSink").With(0)
	case types.String:
		return kernels.New("fn::TextSink", n.scratch, n.nullable).With(0, 0, 0)
	default:
		return kernels.New("fn::FixedSink", layout.CType(t.ID), n.nullable).With(0, 0)
	}
}

// allocate makes room for the values of n, and returns the addresses for its sink.
func (o *projection) allocate(n *node) (_ []cuda.Ptr, err error) {
	switch t := n.expr.Type(); t.ID {
	case types.Empty:
		o.made[n] = column.New(column.Parts{Type: t, Len: o.count})
		return nil, nil
	case types.String:
		const pairBytes = 16
		text := &textOutput{node: n}
		o.texts = append(o.texts, text)
		text.pairs, err = o.stream.Alloc(pairBytes * int64(o.count))
		if err == nil && n.scratch > 0 {
			text.kept, err = o.stream.Alloc(int64(n.scratch) * int64(o.count))
		}
		if err == nil && n.nullable {
			text.validity, err = o.stream.Alloc(column.ValidityBytes(o.count))
		}
		return []cuda.Ptr{text.pairs.Ptr(), text.validity.Ptr(), text.kept.Ptr()}, err
	default:
		if o.made[n], err = rows.NewColumn(o.stream, t, o.count, n.nullable); err != nil {
			return nil, err
		}
		bitmap, _ := o.made[n].Bitmap()
		return []cuda.Ptr{o.made[n].Data(), bitmap}, nil
	}
}

// finishTexts copies the strings of the last kernel into columns.
func (o *projection) finishTexts() error {
	defer o.releaseTexts()
	sources, finds := make([]rows.Source, len(o.texts)), make([]kernels.Term, len(o.texts))
	for i, t := range o.texts {
		sources[i], finds[i] = rows.All(o.stream, o.count), kernels.New("PairExtents").With(t.pairs, 0)
		sources[i].MaxBytes = o.source.MaxBytes
	}
	columns, err := rows.ManyStrings(o.stream, sources, finds)
	if err != nil {
		return err
	}
	defer column.ReleaseAll(columns)
	for i, t := range o.texts {
		o.made[t.node] = columns[i].WithValidity(t.validity.Retain(), column.UnknownNullCount)
	}
	return nil
}
