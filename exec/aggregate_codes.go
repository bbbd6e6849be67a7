package exec

import (
	"slices"

	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// groupKeys are the keys of an aggregation, with codes in place of the strings that
// have the same codes in every chunk.
type groupKeys struct {
	exprs []expr.Expr
	rel   *ir.Aggregate
	width int // The codes follow this many columns of input.
	// For each key that was replaced: its position, its column of the input, and the strings.
	positions, columns []int
	strings            []*column.Column
}

// codeKeys returns the keys of rel, whose input is stages over a scan unless that is nil.
func codeKeys(rel *ir.Aggregate, scan *ir.Scan) groupKeys {
	k := groupKeys{exprs: slices.Clone(rel.Keys), rel: rel, width: len(rel.Input.Fields())}
	for i, key := range rel.Keys {
		bare, ok := key.(*expr.Column)
		if !ok || scan == nil {
			continue
		}
		position, ok := scannedColumn(rel.Input, bare.Index(), scan)
		if !ok {
			continue
		}
		if stored := codedAlike(scan, position); stored.Keys != nil {
			k.exprs[i] = expr.NewColumn(k.width+len(k.columns), types.Field{Type: stored.Data.Type(), Nullable: key.Nullable()})
			k.positions, k.columns, k.strings = append(k.positions, i), append(k.columns, bare.Index()), append(k.strings, stored.Keys)
		}
	}
	return k
}

// scannedColumn returns the column of the scan's table that column i of rel passes on, if it does so in every row.
func scannedColumn(rel ir.Rel, i int, scan *ir.Scan) (int, bool) {
	switch rel := rel.(type) {
	case *ir.Scan:
		return rel.Columns[i], rel == scan
	case *ir.Filter:
		return scannedColumn(rel.Inputs()[0], i, scan)
	case *ir.Project:
		if bare, ok := rel.Exprs[i].(*expr.Column); ok {
			return scannedColumn(rel.Inputs()[0], bare.Index(), scan)
		}
	case *ir.Join:
		if i < len(rel.Left.Fields()) && !slices.Contains([]ir.JoinKind{ir.Right, ir.Full, ir.RightSemi, ir.RightAnti}, rel.Kind) {
			return scannedColumn(rel.Left, i, scan)
		}
	}
	return 0, false
}

// codedAlike returns a column of some chunk of the scan's table. It has keys only if all chunks share them.
func codedAlike(scan *ir.Scan, position int) (stored pipeline.Packed) {
	for i, source := range storedChunks(scan) {
		if i > 0 && source.Column(position).Keys != stored.Keys {
			return pipeline.Packed{}
		}
		stored = source.Column(position)
	}
	return stored
}

// decode passes on groups with the strings that their codes stand for.
func (k groupKeys) decode(r *run, groups chunk, out sink) error {
	if len(k.positions) == 0 {
		return out(groups)
	}
	columns := make([]pipeline.Packed, groups.table.NumCols())
	for i, c := range groups.table.Columns() {
		columns[i] = pipeline.Plain(c)
	}
	for i, position := range k.positions {
		columns[position].Type, columns[position].Keys = k.rel.Keys[position].Type(), k.strings[i]
	}
	return pipeline.FromPacked(columns, groups.rows).Chunks(r.ctx, r.s, int(r.options.MaxColumnBytes), func(t *column.Table, n int) error {
		return out(chunk{t, n})
	})
}
