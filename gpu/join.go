package gpu

import (
	"context"
	"fmt"

	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/pipeline"
	"warpflight/gpu/types"
)

// HashJoin is the right side of joins on equal keys, built once for any number of left sides.
//
// Both sides are tables of keys alone, whose columns have equal types pairwise; a
// dictionary also pairs with a plain column of its keys' type. Results are Int32 row
// numbers for Gather, in the order of the left rows and then of the right rows.
// Once the stream that built it has been synchronised, any streams may probe it at once.
type HashJoin struct {
	table *pipeline.JoinTable
}

// NewHashJoin builds the right side, and keeps a reference to it. nulls says whether a
// null key equals another. The caller releases the result.
func NewHashJoin(ctx context.Context, s *Stream, right *Table, nulls types.NullEquality) (*HashJoin, error) {
	return buildJoin(ctx, s, right, nulls, pipeline.InnerJoin)
}

func buildJoin(ctx context.Context, s *Stream, right *Table, nulls types.NullEquality, kind pipeline.JoinKind) (*HashJoin, error) {
	return operator(ctx, "hash join", func() (*HashJoin, error) {
		if right.NumCols() == 0 || nulls != types.NullsEqual && nulls != types.NullsUnequal {
			return nil, fmt.Errorf("%w: %d keys with null equality %d", ErrInvalidArgument, right.NumCols(), nulls)
		}
		keys := joinKeys(right)
		matches := each(keys, func(expr.Expr) bool { return nulls == types.NullsEqual })
		table, err := pipeline.Join{Kind: kind, LeftKeys: keys, RightKeys: keys, NullsMatch: matches, Numbered: true}.
			Build(ctx, s, right, right.NumRows())
		if err != nil {
			return nil, err
		}
		return &HashJoin{table}, nil
	}, right)
}

func joinKeys(t *Table) []expr.Expr {
	keys := make([]expr.Expr, t.NumCols())
	for i, c := range t.Columns() {
		keys[i] = expr.NewColumn(i, types.Field{Type: c.Type(), Nullable: true})
	}
	return keys
}

// Release frees the join. A nil one is ignored.
func (h *HashJoin) Release() {
	if h != nil {
		h.table.Release()
	}
}

// Inner returns two columns, the left and the right row of each pair with equal keys.
// More pairs than a column holds are ErrOverflow.
func (h *HashJoin) Inner(ctx context.Context, s *Stream, left *Table) (*Table, error) {
	return h.probe(ctx, s, left, pipeline.InnerJoin)
}

// Left is Inner, but a left row without a partner is paired with null.
func (h *HashJoin) Left(ctx context.Context, s *Stream, left *Table) (*Table, error) {
	return h.probe(ctx, s, left, pipeline.LeftJoin)
}

// Full is Left, followed by null paired with each right row that has no partner.
func (h *HashJoin) Full(ctx context.Context, s *Stream, left *Table) (*Table, error) {
	return h.probe(ctx, s, left, pipeline.FullJoin)
}

// Semi returns the left rows that have a partner.
func (h *HashJoin) Semi(ctx context.Context, s *Stream, left *Table) (*Column, error) {
	return soleColumn(h.probe(ctx, s, left, pipeline.LeftSemiJoin))
}

// Anti returns the left rows that have no partner.
func (h *HashJoin) Anti(ctx context.Context, s *Stream, left *Table) (*Column, error) {
	return soleColumn(h.probe(ctx, s, left, pipeline.LeftAntiJoin))
}

func soleColumn(t *Table, err error) (*Column, error) {
	if err != nil {
		return nil, err
	}
	defer t.Release()
	return t.Column(0).Retain(), nil
}

func (h *HashJoin) probe(ctx context.Context, s *Stream, left *Table, kind pipeline.JoinKind) (*Table, error) {
	return operator(ctx, "hash join", func() (*Table, error) {
		table, err := h.table.Rebind(kind, joinKeys(left))
		if err != nil {
			return nil, err
		}
		// Each side has its keys and then its row numbers.
		number := types.Field{Type: types.Of(types.Int32), Nullable: true}
		outputs := []expr.Expr{expr.NewColumn(left.NumCols(), number), expr.NewColumn(2*left.NumCols()+1, number)}
		if kind == pipeline.LeftSemiJoin || kind == pipeline.LeftAntiJoin {
			outputs = outputs[:1]
		}
		var parts []*Table
		defer func() {
			for _, part := range parts {
				part.Release()
			}
		}()
		keep := func(f pipeline.Flow) error {
			part, _, err := f.Materialize(ctx, s)
			parts = append(parts, part)
			return err
		}
		err = table.Run(ctx, s, pipeline.Left{
			Types: append(each(left.Columns(), (*column.Column).Type), number.Type),
			Flows: func(out func(pipeline.Flow) error) error { return out(pipeline.FromNumbered(left, left.NumRows())) },
		}, func(f pipeline.Flow) error { return keep(f.Project(outputs...)) })
		if err == nil && len(parts) == 0 {
			err = keep(pipeline.From(nil, 0).Project(each(outputs, func(expr.Expr) expr.Expr { return expr.Int32(0) })...))
		}
		if err != nil {
			return nil, err
		}
		return Concatenate(ctx, s, parts...)
	}, left)
}

func joinOnce(ctx context.Context, s *Stream, left, right *Table, nulls types.NullEquality, kind pipeline.JoinKind) (*Table, error) {
	h, err := buildJoin(ctx, s, right, nulls, kind)
	if err != nil {
		return nil, err
	}
	defer h.Release()
	return h.probe(ctx, s, left, kind)
}

// InnerJoin is HashJoin.Inner for one left side. The smaller table is best on the right.
func InnerJoin(ctx context.Context, s *Stream, left, right *Table, nulls types.NullEquality) (*Table, error) {
	return joinOnce(ctx, s, left, right, nulls, pipeline.InnerJoin)
}

// LeftJoin is HashJoin.Left for one left side.
func LeftJoin(ctx context.Context, s *Stream, left, right *Table, nulls types.NullEquality) (*Table, error) {
	return joinOnce(ctx, s, left, right, nulls, pipeline.LeftJoin)
}

// FullJoin is HashJoin.Full for one left side.
func FullJoin(ctx context.Context, s *Stream, left, right *Table, nulls types.NullEquality) (*Table, error) {
	return joinOnce(ctx, s, left, right, nulls, pipeline.FullJoin)
}

// SemiJoin is HashJoin.Semi for one left side.
func SemiJoin(ctx context.Context, s *Stream, left, right *Table, nulls types.NullEquality) (*Column, error) {
	return soleColumn(joinOnce(ctx, s, left, right, nulls, pipeline.LeftSemiJoin))
}

// AntiJoin is HashJoin.Anti for one left side.
func AntiJoin(ctx context.Context, s *Stream, left, right *Table, nulls types.NullEquality) (*Column, error) {
	return soleColumn(joinOnce(ctx, s, left, right, nulls, pipeline.LeftAntiJoin))
}
