package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"warpflight/cuda"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/types"
)

// A null-aware join asks up to three plain questions of a left row: whether it has a
// partner; whether, the last key aside, it has one among the right rows whose last key
// is null; and, if its own is null, whether it so has one among all. Each has a table,
// so none takes longer than a plain join. Without other keys the last two have no index.

func (t *JoinTable) buildForNulls(ctx context.Context, s *cuda.Stream, right *column.Table) error {
	others, last := t.join, len(t.join.LeftKeys)-1
	others.NullAware = false
	others.LeftKeys, others.RightKeys, others.NullsMatch = others.LeftKeys[:last], others.RightKeys[:last], others.NullsMatch[:last]
	if t.join.NullsMatch[last] {
		return fmt.Errorf("%w: nulls cannot match in the last key of a null-aware join", types.ErrInvalidArgument)
	}
	var err error
	if t.allRows, err = others.Build(ctx, s, right, t.rows); err != nil || t.index.coded == t.rows {
		return err
	}
	isNull, err := expr.NewCall("is_null", t.join.RightKeys[last:])
	if err != nil {
		return err
	}
	nulls, n, err := From(right, t.rows).Filter(isNull).Materialize(ctx, s)
	if err != nil {
		return err
	}
	defer nulls.Release()
	t.nullRows, err = others.Build(ctx, s, nulls, n)
	return err
}

// questions returns m and then the matchers that look for a reason to doubt its "no".
func (r joinRun) questions(m matcher) ([]matcher, error) {
	all := []matcher{m}
	if !r.join.NullAware {
		return all, nil
	}
	last := len(m.keys) - 1
	others := m
	others.keys = m.keys[:last]
	if others.JoinTable = r.nullRows; r.nullRows != nil {
		all = append(all, others)
	}
	if !m.keys[last].nullable {
		return all, nil
	}
	// The key's own node, whatever its schema says of nulls.
	key := Flow{graph: m.left.graph}.with(m.keys[last])
	isNull, err := expr.NewCall("is_null", []expr.Expr{key.reference(0)})
	if err != nil {
		return nil, err
	}
	key = key.Project(isNull)
	if key.err != nil {
		return nil, key.err
	}
	others.JoinTable, others.only = r.allRows, test{gates: []gate{{key.columns[0], true}}}
	return append(all, others), nil
}

// mark runs a left anti or a mark join.
func (r joinRun) mark(m matcher, f Flow) error {
	questions, err := r.questions(m)
	if err != nil {
		return err
	}
	width := len(f.columns)
	var ask func(f Flow, questions []matcher) error
	ask = func(f Flow, questions []matcher) error {
		switch {
		case len(questions) == 0:
			return r.out(f.mergeMarks(width))
		case r.join.Kind == LeftAntiJoin:
			return questions[0].first(f, keepUnmatched, false, func(f Flow, _ *side) error { return ask(f, questions[1:]) })
		default:
			return questions[0].first(f, keepAll, false, func(f Flow, partners *side) error {
				return ask(f.with(f.graph.hasRow(partners)), questions[1:])
			})
		}
	}
	return ask(f, questions)
}

// mergeMarks makes one mark of the columns from width on: true if the first is, else null if another is.
func (f Flow) mergeMarks(width int) Flow {
	if len(f.columns) <= width+1 {
		return f
	}
	branches := []expr.When{{If: f.reference(width), Then: expr.Bool(true)}}
	for i := width + 1; i < len(f.columns); i++ {
		branches = append(branches, expr.When{If: f.reference(i), Then: expr.Null(types.Of(types.Bool8))})
	}
	mark, err := expr.NewCase(branches, expr.Bool(false))
	marks := f.Project(mark)
	if f.err = errors.Join(err, marks.err); f.err != nil {
		return f
	}
	f.columns, f.types = slices.Clip(f.columns[:width]), f.types[:width]
	return f.with(marks.columns...)
}

func (f Flow) reference(i int) expr.Expr {
	return expr.NewColumn(i, types.Field{Type: f.types[i], Nullable: f.columns[i].nullable})
}
