package window

import (
	"fmt"
	"slices"

	"warpflight/gpu"
	"warpflight/gpu/column"
	"warpflight/gpu/expr"
	"warpflight/gpu/internal/kernels"
	"warpflight/gpu/internal/rows"
	"warpflight/gpu/internal/sorting"
	"warpflight/gpu/types"
)

func (op *Operator) planAggregate(a *expr.Aggregate, f frame) (computation, error) {
	a, err := guarded(a)
	switch {
	case err != nil:
		return nil, err
	case f.isWhole():
		return op.planGrouped(a)
	case a.Distinct:
		return nil, fmt.Errorf("%w: distinct values over a frame other than the whole partition", types.ErrUnsupported)
	default:
		return op.planMoving(a, f)
	}
}

// guarded returns a with arguments that cannot fail on a row that its filter drops.
func guarded(a *expr.Aggregate) (_ *expr.Aggregate, err error) {
	if a.Filter == nil {
		return a, nil
	}
	args := slices.Clone(a.Args)
	for i, arg := range args {
		if expr.CanFail(arg) {
			if args[i], err = expr.NewCase([]expr.When{{If: a.Filter, Then: arg}}, nil); err != nil {
				return nil, err
			}
		}
	}
	return a.WithArgs(args)
}

// planGrouped plans an aggregate over whole partitions, which is a grouping by their numbers.
func (op *Operator) planGrouped(a *expr.Aggregate) (computation, error) {
	var read []*expr.Column
	a, err := a.Map(func(e expr.Expr) (expr.Expr, error) {
		if _, ok := e.(*expr.Literal); ok {
			return e, nil
		}
		operand := op.operand(e)
		read = append(read, operand)
		return expr.NewColumn(len(read), operand.Field()), nil
	})
	if err != nil {
		return nil, err
	}
	inOrder := len(op.order) > 0 && (a.Name == expr.StringAgg || a.Name == expr.Mode)
	return func(r *run) (*column.Column, error) {
		number := kernels.New("WindowPartitionOf").With(r.partitions.Term(), r.places.Data())
		numbers, err := r.keep(rows.Map(r.s, rows.All(r.s, r.n), number, types.Int32))
		if err != nil {
			return nil, err
		}
		columns := []*column.Column{numbers}
		for _, operand := range read {
			columns = append(columns, r.column(operand))
		}
		for i := 0; inOrder && i < len(columns); i++ {
			if columns[i], err = r.keep(r.gather(r.order, columns[i])); err != nil {
				return nil, err
			}
		}
		results, err := r.keep(r.group(columns, a))
		if err != nil {
			return nil, err
		}
		return r.gather(numbers, results)
	}, nil
}

// group returns the aggregate of each partition in turn. The first column holds their numbers.
func (r *run) group(columns []*column.Column, a *expr.Aggregate) (*column.Column, error) {
	table, err := column.NewTable(column.RetainAll(columns)...)
	if err != nil {
		return nil, err
	}
	defer table.Release()
	groups, err := gpu.GroupBy(r.ctx, r.s, table, []int{0}, a)
	if err != nil {
		return nil, err
	}
	defer groups.Release()
	groupOf, err := r.keep(sorting.Inverse(r.s, groups.Column(0)))
	if err != nil {
		return nil, err
	}
	return r.gather(groupOf, groups.Column(1))
}
