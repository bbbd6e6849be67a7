package pipeline

import (
	"context"
	"fmt"
	"slices"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// JoinKind says which rows and columns a join gives.
type JoinKind int

// The kinds of join. Unless noted, they give the left and then the right columns.
const (
	InnerJoin      JoinKind = iota
	LeftJoin                // Also the left rows without a partner, beside nulls.
	RightJoin               // Also the right rows without a partner, at the end.
	FullJoin                // Also both.
	LeftSingleJoin          // A left join in which a second partner is an error.
	LeftSemiJoin            // The left rows that have a partner.
	LeftAntiJoin            // The left rows that have none.
	LeftMarkJoin            // The left rows, and a boolean for whether they have one.
	RightSemiJoin           // The right rows that have a partner.
	RightAntiJoin           // The right rows that have none.
)

// Join describes a join. Its right side is built into a table, and its left side streams past.
type Join struct {
	Kind JoinKind
	// Partners have equal keys, each over its own side. Zeros are equal, as are NaNs,
	// and nulls inside a list or a struct. Without keys every pair is a candidate.
	LeftKeys, RightKeys []expr.Expr
	// NullsMatch says for each key whether null equals null. Nil means that none does.
	NullsMatch []bool
	// Residual, over the left and then the right columns, must be true too. It may be nil.
	Residual expr.Expr
	// NullAware, for a mark or a left anti join, compares the last key as IN does. A row
	// without a partner is marked null, or dropped, if only a null in that key, on either
	// side, keeps it from being sure.
	NullAware bool
	// Numbered gives the right side a last column of row numbers, as FromNumbered does.
	Numbered bool
	// SlicePairs is the most candidates that are listed at once where rows multiply. With
	// 0 they are listed together, and more than a column holds are ErrOverflow.
	SlicePairs int
}

// JoinTable is the built right side of a join. It is immutable.
type JoinTable struct {
	join    Join
	columns []buildColumn
	lists   []*rowList
	rows    int
	index   *index
	// indexed, if the table was built in place, has the position of the one key that the index knows.
	indexed []int
	// builtKeys holds the keys if one is a built string, which a probe cannot compute for a candidate.
	builtKeys *column.Table
	// For a null-aware join, on the other keys: the rows whose last key is null, and all rows. Either may be nil.
	nullRows, allRows *JoinTable
}

// Build indexes the n rows of right, which may be nil if it has no columns. The caller releases the table.
func (j Join) Build(ctx context.Context, s *cuda.Stream, right *column.Table, n int) (*JoinTable, error) {
	if t, err := j.BuildInPlace(ctx, s, From(right, n)); t != nil || err != nil {
		return t, err
	}
	t := &JoinTable{join: j.withDefaults(), rows: n}
	if right != nil {
		for _, c := range right.Columns() {
			own := Plain(c).Retain()
			own.Bounds = expr.Bounds(c.Bounds()) // They spare probes wide arithmetic.
			t.columns = append(t.columns, buildColumn{Packed: own})
		}
	}
	if err := t.build(ctx, s, right); err != nil {
		t.Release()
		return nil, err
	}
	return t, nil
}

func (t *JoinTable) build(ctx context.Context, s *cuda.Stream, right *column.Table) (err error) {
	keys := From(right, t.rows).Project(t.join.RightKeys...)
	if builds(keys.columns) {
		if t.builtKeys, _, err = keys.Materialize(ctx, s); err != nil {
			return err
		}
		keys = From(t.builtKeys, t.rows)
	}
	if t.index, err = newIndex(ctx, s, keys, t.join.NullsMatch, t.join.needs()); err != nil || !t.join.NullAware {
		return err
	}
	return t.buildForNulls(ctx, s, right)
}

func (j Join) withDefaults() Join {
	if j.NullsMatch == nil {
		j.NullsMatch = make([]bool, len(j.RightKeys))
	}
	return j
}

func (j Join) check() error {
	switch {
	case len(j.LeftKeys) != len(j.RightKeys) || len(j.NullsMatch) != len(j.RightKeys):
		return fmt.Errorf("%w: %d left keys and %d right keys", types.ErrSizeMismatch, len(j.LeftKeys), len(j.RightKeys))
	case j.Kind < InnerJoin || j.Kind > RightAntiJoin || j.SlicePairs < 0 || slices.Contains(slices.Concat(j.LeftKeys, j.RightKeys), nil):
		return fmt.Errorf("%w: a join of kind %d, in slices of %d, or with a nil key", types.ErrInvalidArgument, j.Kind, j.SlicePairs)
	case j.NullAware && (len(j.LeftKeys) == 0 || j.Kind != LeftMarkJoin && j.Kind != LeftAntiJoin):
		return fmt.Errorf("%w: only a mark or left anti join with a key can be null-aware", types.ErrInvalidArgument)
	}
	for i, key := range j.LeftKeys {
		if left, right := expr.ValueType(key.Type()), expr.ValueType(j.RightKeys[i].Type()); !left.Equal(right) {
			return fmt.Errorf("%w: key %d is %s on the left and %s on the right", types.ErrTypeMismatch, i, left, right)
		}
	}
	return nil
}

func (j Join) needs() detail {
	switch {
	case j.Residual != nil || j.Kind <= LeftSingleJoin:
		return everyRow
	case j.Kind == RightSemiJoin || j.Kind == RightAntiJoin:
		return oneRow
	default:
		return whetherAny
	}
}

// Release frees the table. A nil one is ignored.
func (t *JoinTable) Release() {
	if t != nil {
		for _, c := range t.columns {
			c.Release()
		}
		for _, list := range t.lists {
			list.rows.Release()
		}
		t.builtKeys.Release()
		t.index.release()
		t.nullRows.Release()
		t.allRows.Release()
	}
}

// Rebind returns a view of t, which needs no release, for another kind of join and
// other left keys. t must be of an inner join, whose table serves every kind.
func (t *JoinTable) Rebind(kind JoinKind, leftKeys []expr.Expr) (*JoinTable, error) {
	view := *t
	view.join.Kind, view.join.LeftKeys = kind, leftKeys
	if view.join.needs() > t.join.needs() {
		return nil, fmt.Errorf("%w: the table was built for a simpler kind of join", types.ErrInvalidArgument)
	}
	return &view, view.join.check()
}

// withColumns appends the table's columns, as read through a side.
func (t *JoinTable) withColumns(f Flow, from *side) Flow {
	sides, nodes := map[*rowList]*side{nil: from}, make([]*node, len(t.columns))
	for _, list := range t.lists {
		sides[list] = &side{mayMiss: from.mayMiss || list.mayMiss, parent: from, list: list.rows.Ptr()}
	}
	for i, c := range t.columns {
		nodes[i] = f.graph.packed(sides[c.via], c.Packed)
	}
	f = f.with(nodes...)
	for i, c := range t.columns {
		f.types[len(f.types)-len(nodes)+i] = c.Type
	}
	if t.join.Numbered {
		f = f.with(f.graph.rowNumber(from))
	}
	return f
}
