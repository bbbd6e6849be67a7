package exec

import (
	"slices"

	"warpflight/exec/catalog"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
	"warpflight/plan/ir"
)

// groupKeys are the keys of an aggregation, with codes in place of the strings that
// have the same codes in every flow.
type groupKeys struct {
	exprs []expr.Expr
	facts pipeline.GroupFacts
	rel   *ir.Aggregate
	width int // The codes follow this many columns of input.
	// stored has, for each key, a chunk's form of its origin, with Keys only if all chunks share them.
	stored []catalog.Form
	// pinned has those Keys, for one run.
	pinned []*column.Column
	// For each key that was replaced: its position, its column of the input, and the strings.
	positions, columns []int
	strings            []*column.Column
}

// plainKeys returns the keys of rel as they are.
func plainKeys(rel *ir.Aggregate, facts pipeline.GroupFacts) groupKeys {
	k := groupKeys{exprs: rel.Keys, facts: facts, rel: rel, width: len(rel.Input.Fields())}
	for _, key := range rel.Keys {
		k.stored = append(k.stored, originOf(rel.Input, key).codedAlike())
	}
	return k
}

// codedAlike returns the column's form in some chunk. It has keys only if all chunks share them, and no flow lacks it.
func (o origin) codedAlike() (stored catalog.Form) {
	if o.scan == nil || o.padded || o.learn() != nil { // The run meets that error again.
		return stored
	}
	for i, source := range storedChunks(o.scan) {
		if i > 0 && source.Form(o.position).Keys != stored.Keys {
			return catalog.Form{}
		}
		stored = *source.Form(o.position)
	}
	return stored
}

// learn reads the column if some chunk has no form for it, as after a restart.
func (o origin) learn() (err error) {
	if slices.ContainsFunc(storedChunks(o.scan), func(c *catalog.Chunk) bool { return c.Form(o.position) == nil }) {
		_, err = o.scan.Table.Statistics(o.position)
	}
	return err
}

// whilePinned calls use with the shared keys held on the device, so that every flow has the same.
func (k groupKeys) whilePinned(r *run, use func(groupKeys) error) (err error) {
	k.pinned = make([]*column.Column, len(k.stored))
	defer column.ReleaseAll(k.pinned)
	for i, stored := range k.stored {
		if stored.Keys == nil {
			continue
		}
		if k.pinned[i], err = stored.Keys.Get(r.s); err != nil {
			return err
		}
	}
	return use(k)
}

// codedIn replaces the keys that the first flow still reads as they are stored. Every later flow then does.
func (k groupKeys) codedIn(first pipeline.Flow) groupKeys {
	k.exprs, k.facts.Keys = slices.Clone(k.exprs), slices.Clone(k.facts.Keys)
	for i, keys := range k.pinned {
		bare, ok := k.exprs[i].(*expr.Column)
		if !ok || keys == nil || !first.IsCoded(bare.Index(), keys) {
			continue
		}
		count := int64(keys.Len())
		k.exprs[i] = expr.NewColumn(k.width+len(k.columns), types.Field{Type: k.stored[i].Code, Nullable: bare.Nullable()})
		k.facts.Keys[i] = pipeline.KeyFacts{Bounds: expr.Bounds{High: count - 1, Known: true}, Distinct: count}
		k.positions, k.columns, k.strings = append(k.positions, i), append(k.columns, bare.Index()), append(k.strings, keys)
	}
	return k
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
	return r.materialize(pipeline.FromPacked(columns, groups.rows), out)
}
