package exec

import (
	"slices"

	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
	"warpflight/plan/ir"
)

// facts returns what the stored tables tell of the rows of an aggregation. scan, unless it is nil, is the source of its flows.
func (k groupKeys) facts(scan *ir.Scan) (facts pipeline.GroupFacts, err error) {
	if scan != nil {
		facts.Rows = int(scan.Table.NumRows())
	}
	facts.Keys = make([]pipeline.KeyFacts, len(k.exprs))
	for i, key := range k.rel.Keys {
		if coded := slices.Index(k.positions, i); coded >= 0 {
			count := int64(k.strings[coded].Len())
			facts.Keys[i] = pipeline.KeyFacts{Bounds: expr.Bounds{High: count - 1, Known: true}, Distinct: count}
		} else if facts.Keys[i], err = factsOf(k.rel.Input, key); err != nil {
			return facts, err
		}
	}
	return facts, nil
}

// factsOf describes e over the rows of rel, if it has only values of a stored column, and nulls.
func factsOf(rel ir.Rel, e expr.Expr) (pipeline.KeyFacts, error) {
	if bare, ok := e.(*expr.Column); ok {
		return columnFacts(rel, bare.Index())
	}
	return pipeline.KeyFacts{}, nil
}

func columnFacts(rel ir.Rel, i int) (facts pipeline.KeyFacts, err error) {
	switch rel := rel.(type) {
	case *ir.Scan:
		return storedFacts(rel, rel.Columns[i])
	case *ir.Filter:
		return columnFacts(rel.Input, i)
	case *ir.Project:
		return factsOf(rel.Input, rel.Exprs[i])
	case *ir.Compact, *ir.Sort, *ir.Fetch:
		facts, err = columnFacts(rel.Inputs()[0], i)
	case *ir.Aggregate:
		if i < len(rel.Keys) {
			facts, err = factsOf(rel.Input, rel.Keys[i])
		}
	case *ir.Join:
		switch width := len(rel.Left.Fields()); {
		case rel.Kind == ir.RightSemi || rel.Kind == ir.RightAnti:
			facts, err = columnFacts(rel.Right, i)
		case i < width:
			facts, err = columnFacts(rel.Left, i)
		case rel.Kind != ir.LeftMark:
			facts, err = columnFacts(rel.Right, i-width)
		}
	}
	facts.Ascending = false
	return facts, err
}

// storedFacts describes a column of a scan's table if that costs no look at its rows, as when it was packed.
func storedFacts(scan *ir.Scan, position int) (pipeline.KeyFacts, error) {
	if chunks := storedChunks(scan); len(chunks) == 0 || !chunks[0].Column(position).Bounds.Known {
		return pipeline.KeyFacts{}, nil
	}
	s, err := scan.Table.Statistics(position)
	return pipeline.KeyFacts{Bounds: expr.Bounds{Low: s.Min, High: s.Max, Known: s.Ranged}, Distinct: s.Distinct, Ascending: s.Ascending}, err
}
