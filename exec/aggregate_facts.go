package exec

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
	"warpflight/plan/ir"
)

// origin is a stored column that has all the values of an expression, but for nulls.
type origin struct {
	scan     *ir.Scan // Nil if there is none.
	position int
	inOrder  bool // The rows are some of the scan's, in its order.
	padded   bool // A join adds flows in which it is null throughout.
}

// originOf traces e, which reads the columns of rel.
func originOf(rel ir.Rel, e expr.Expr) origin {
	if bare, ok := e.(*expr.Column); ok {
		return columnOrigin(rel, bare.Index())
	}
	return origin{}
}

func columnOrigin(rel ir.Rel, i int) (o origin) {
	switch rel := rel.(type) {
	case *ir.Scan:
		return origin{scan: rel, position: rel.Columns[i], inOrder: true}
	case *ir.Filter:
		return columnOrigin(rel.Input, i)
	case *ir.Project:
		return originOf(rel.Input, rel.Exprs[i])
	case *ir.Compact, *ir.Sort, *ir.Fetch:
		o = columnOrigin(rel.Inputs()[0], i)
	case *ir.Aggregate:
		if i < len(rel.Keys) {
			o = originOf(rel.Input, rel.Keys[i])
		}
	case *ir.Join:
		switch width := len(rel.Left.Fields()); {
		case rel.Kind == ir.RightSemi || rel.Kind == ir.RightAnti:
			o = columnOrigin(rel.Right, i)
		case i < width:
			o = columnOrigin(rel.Left, i)
			o.padded = o.padded || rel.Kind == ir.Right || rel.Kind == ir.Full
		case rel.Kind != ir.LeftMark:
			o = columnOrigin(rel.Right, i-width)
		}
	}
	o.inOrder = false
	return o
}

// facts describes the column if that costs no look at its rows, as when it was packed.
func (o origin) facts() (pipeline.KeyFacts, error) {
	if o.scan == nil {
		return pipeline.KeyFacts{}, nil
	}
	if err := o.learn(); err != nil {
		return pipeline.KeyFacts{}, err
	}
	if chunks := storedChunks(o.scan); len(chunks) == 0 || !chunks[0].Form(o.position).Bounds.Known {
		return pipeline.KeyFacts{}, nil
	}
	s, err := o.scan.Table.Statistics(o.position)
	return pipeline.KeyFacts{
		Bounds: expr.Bounds{Low: s.Min, High: s.Max, Known: s.Ranged}, Distinct: s.Distinct, Ascending: s.Ascending && o.inOrder,
	}, err
}

// groupFacts returns what the stored tables tell of the rows of an aggregation. scan, unless it is nil, is the source of its flows.
func groupFacts(rel *ir.Aggregate, scan *ir.Scan) (facts pipeline.GroupFacts, err error) {
	if scan != nil {
		facts.Rows = int(scan.Table.NumRows())
	}
	facts.Keys = make([]pipeline.KeyFacts, len(rel.Keys))
	for i, key := range rel.Keys {
		if facts.Keys[i], err = originOf(rel.Input, key).facts(); err != nil {
			return facts, err
		}
	}
	if !slices.ContainsFunc(rel.Measures, func(m *expr.Aggregate) bool { return m.Distinct }) {
		return facts, nil
	}
	facts.Columns = map[int]pipeline.KeyFacts{}
	for _, m := range rel.Measures {
		for _, i := range expr.Columns(m.Args...) {
			if facts.Columns[i], err = columnOrigin(rel.Input, i).facts(); err != nil {
				return facts, err
			}
		}
	}
	return facts, nil
}
